//! The terminal and the signals: results on stdout, and progress, warnings and errors on stderr.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use combiner::{Control, Error, Failure, Progress, Result};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use serde::Serialize;
use signal_hook::consts::{SIGINT, SIGPIPE, SIGTERM, SIGXFSZ};
use signal_hook::{flag, low_level};

use super::flags::Common;

/// A scan of this many files leaves much freed memory with the threads that made it.
const WORTH_TRIMMING: u64 = 250_000;

pub struct Console {
    pub json: bool,
    pub quiet: bool,
    pub control: Control,
    bar: ProgressBar,
    /// The signal that asked us to stop, or 0.
    signal: Arc<AtomicUsize>,
}

pub fn complain(level: &str, message: impl Display) {
    let _ = io::stderr().write_all(format!("{level}: {message}\n").as_bytes());
}

impl Console {
    pub fn new(common: &Common) -> Self {
        // The bar draws nothing unless stderr is a terminal.
        let bar = if common.quiet {
            ProgressBar::hidden()
        } else {
            ProgressBar::new(0)
        };
        let template = "{wide_bar} {bytes}/{total_bytes}  {msg} files  {bytes_per_sec}  {eta} left";
        bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        let mut control = Control::default();
        let show = (!bar.is_hidden()).then(|| follow(bar.clone()));
        control.on_progress = Some(Arc::new(move |progress| {
            if let Progress::Planned {
                files: WORTH_TRIMMING..,
                ..
            } = progress
            {
                super::process::trim_memory();
            }
            show.iter().for_each(|show| show(progress));
        }));
        let console = Self {
            json: common.json,
            quiet: common.quiet,
            control,
            bar,
            signal: Arc::default(),
        };
        if let Err(error) = console.catch_signals() {
            complain("warning", format_args!("cannot catch signals: {error}"));
        }
        console
    }

    /// The first signal stops the run cleanly, and a second one at once.
    fn catch_signals(&self) -> io::Result<()> {
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, self.control.stop.clone())?;
            flag::register_usize(signal, self.signal.clone(), signal as usize)?;
            flag::register(signal, self.control.stop.clone())?;
        }
        // Caught, it becomes an ordinary error of the write that went past `ulimit -f`.
        flag::register(SIGXFSZ, Arc::default()).map(drop)
    }

    /// For a run that has no end to show the way to.
    pub fn control_without_bar(&self) -> Control {
        let stop = self.control.stop.clone();
        Control {
            stop,
            ..Control::default()
        }
    }

    pub fn stdout(&self) -> impl Write + Send {
        self.bar.finish_and_clear();
        BufWriter::with_capacity(64 << 10, Stdout)
    }

    pub fn print(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let mut out = self.stdout();
        let printed = write(&mut out).and_then(|()| out.flush());
        printed
            .map_err(|error| Error::new(combiner::ErrorKind::Io, format!("cannot print: {error}")))
    }

    /// Prints a result as JSON, as text, or not at all.
    pub fn result(
        &self,
        value: &impl Serialize,
        text: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<()> {
        self.print(|out| match (self.json, self.quiet) {
            (true, _) => {
                serde_json::to_writer(&mut *out, value)?;
                writeln!(out)
            }
            (_, true) => Ok(()),
            _ => text(out),
        })
    }

    pub fn problems<'a>(
        &self,
        warnings: &[String],
        failures: impl IntoIterator<Item = &'a Failure>,
    ) {
        self.bar.finish_and_clear();
        for warning in warnings.iter().filter(|_| !self.quiet) {
            complain("warning", warning);
        }
        for Failure { path, error, .. } in failures {
            match error.contains(path.as_str()) {
                true => complain("error", error),
                false => complain("error", format_args!("{path}: {error}")),
            }
        }
    }

    /// Reports a run that could not go on. One that a signal stopped ends by that signal, so that a
    /// calling script stops too.
    pub fn conclude(&self, result: &Result<bool>) {
        self.bar.finish_and_clear();
        let Err(error) = result else { return };
        complain("error", error);
        if self.json {
            let _ = self.result(&serde_json::json!({ "error": error.to_string() }), |_| {
                Ok(())
            });
        }
        if let signal @ 1.. = self.signal.load(Relaxed) {
            let _ = low_level::emulate_default_handler(signal as i32);
        }
    }
}

fn follow(bar: ProgressBar) -> Arc<dyn Fn(Progress) + Send + Sync> {
    let (planned, read) = (AtomicU64::new(0), AtomicU64::new(0));
    Arc::new(move |progress| {
        match progress {
            Progress::Planned { files, bytes } => {
                planned.fetch_add(files, Relaxed);
                bar.inc_length(bytes);
            }
            Progress::Read { files, bytes } => {
                read.fetch_add(files, Relaxed);
                bar.inc(bytes);
            }
            _ => {}
        }
        let (read, planned) = (read.load(Relaxed), planned.load(Relaxed));
        bar.set_message(format!(
            "{}/{}",
            HumanCount(read.min(planned)),
            HumanCount(planned)
        ));
    })
}

/// Ends the process quietly when its reader has gone, as `cat` does.
struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = rustix::io::write(io::stdout(), bytes);
        if written == Err(rustix::io::Errno::PIPE) {
            low_level::emulate_default_handler(SIGPIPE)?;
        }
        Ok(written?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
