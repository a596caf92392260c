//! `combiner watch`: its flags, and the log and metrics of every kind of watcher.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use clap::Args;
use combiner::{Backlog, Clock, Event, Pace, PackOptions, Result, Stores, WatchOptions, show};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::console::{Console, complain};
use super::metrics::{self, Sample};
use super::pack::PackArgs;
use super::values;

const METRICS_EVERY: Duration = Duration::from_secs(1);

#[derive(Args)]
#[command(mut_arg("in_place", |flag| flag.hide(true)), mut_arg("overwrite", |flag| flag.hide(true)))]
#[command(mut_arg("small_below", |flag| flag.hide(true)))]
#[command(mut_arg("opath", |flag| flag.help("Where the outputs go; %Y, %m, %d, %H and so on follow a file's mtime")))]
#[command(mut_arg("dry_run", |flag| flag.help("Check the flags and the paths, and write nothing")))]
pub struct WatchArgs {
    #[command(flatten)]
    pack: PackArgs,
    /// Write an output that is not full once a file has waited this long [default: 5m]
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "Watching")]
    max_wait: Option<Duration>,
    /// The zone of the time escapes, as in UTC or Europe/Paris [default: the system's]
    #[arg(long, value_name = "ZONE", value_parser = time_zone, help_heading = "Watching")]
    time_zone: Option<TimeZone>,
    #[command(flatten)]
    folder: FolderArgs,
    #[command(flatten)]
    pace: PaceArgs,
}

/// What a configuration file would say.
#[derive(Args)]
#[command(next_help_heading = "Watching")]
pub struct FolderArgs {
    /// Move bad files here, each with its reason [default: report them once, and leave them]
    #[arg(long, value_name = "DIR")]
    pub error_dir: Option<OsString>,
    /// The shortest pause between two looks at the folder [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    pub poll: Option<Duration>,
}

#[derive(Args)]
#[command(next_help_heading = "Watching")]
pub struct PaceArgs {
    /// Take a file once it is closed and has been unchanged for this long [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    settle: Option<Duration>,
    /// Deliver what is there, and exit
    #[arg(long)]
    once: bool,
}

/// The flags of the commands that run another tool's configuration.
#[derive(Args)]
#[command(next_help_heading = "Watching")]
pub struct TranslatorArgs {
    #[command(flatten)]
    pub pace: PaceArgs,
    /// Take only files this old [default: 0, and 10m if the system cannot tell whether one is open]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    min_age: Option<Duration>,
    /// Show how the file was understood, and write nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Write Prometheus metrics to this file, for the node exporter
    #[arg(long, value_name = "FILE")]
    pub metrics_file: Option<PathBuf>,
}

impl TranslatorArgs {
    pub fn apply(&self, pack: &mut PackOptions) {
        (pack.dry_run, pack.selection.min_age) = (self.dry_run, self.min_age);
    }
}

impl PaceArgs {
    pub fn pace(&self, max_wait: Option<Duration>, poll: Option<Duration>) -> Pace {
        let usual = Pace::default();
        Pace {
            settle: self.settle.unwrap_or(usual.settle),
            max_wait: max_wait.unwrap_or(usual.max_wait),
            poll: poll.unwrap_or(usual.poll),
            once: self.once,
        }
    }
}

/// A zone's name, or an offset as Java spells it: `GMT+8`, `GMT-05:30`.
pub fn time_zone(text: &str) -> Result<TimeZone, String> {
    let offset = || {
        let offset = text
            .strip_prefix("GMT")
            .or(text.strip_prefix("UTC"))
            .unwrap_or(text);
        let (sign, digits) = offset.split_at_checked(1)?;
        let (hours, minutes) = digits
            .split_once(':')
            .unwrap_or_else(|| match digits.len() {
                3 | 4 if digits.is_ascii() => digits.split_at(digits.len() - 2),
                _ => (digits, "00"),
            });
        let parser = jiff::fmt::temporal::DateTimeParser::new();
        parser
            .parse_time_zone(format!("{sign}{hours:0>2}:{minutes}"))
            .ok()
    };
    (TimeZone::get(text).ok().or_else(offset))
        .ok_or_else(|| "give a zone such as UTC, Europe/Paris or GMT+8".into())
}

pub fn run(mut args: WatchArgs, stores: &Stores, console: &Console) -> Result<bool> {
    let metrics_file = args.pack.metrics_file.take();
    let options = WatchOptions {
        pack: args.pack.into_options(),
        pace: args.pace.pace(args.max_wait, args.folder.poll),
        clock: Clock {
            zone: args.time_zone,
            ..Clock::default()
        },
        error_dir: args.folder.error_dir,
        ..WatchOptions::default()
    };
    let log = Log::new(
        console,
        metrics_file.as_deref(),
        &options.pack.selection.paths,
        1,
    );
    let backlog = combiner::watch(&options, stores, &console.control_without_bar(), &|event| {
        log.tell(0, event)
    });
    log.conclude(vec![backlog], options.pace.once, options.pack.dry_run)
}

/// A line for each event of one or more watchers, and their metrics together.
pub struct Log<'a> {
    console: &'a Console,
    metrics_file: Option<&'a Path>,
    paths: &'a [OsString],
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    backlogs: Vec<Backlog>,
    last_commit: Option<Timestamp>,
    metrics_written: Option<Instant>,
    metrics_failing: bool,
}

impl<'a> Log<'a> {
    pub fn new(
        console: &'a Console,
        metrics_file: Option<&'a Path>,
        paths: &'a [OsString],
        watchers: usize,
    ) -> Self {
        let backlogs = vec![Backlog::default(); watchers];
        let state = Mutex::new(State {
            backlogs,
            ..State::default()
        });
        Self {
            console,
            metrics_file,
            paths,
            state,
        }
    }

    pub fn tell(&self, watcher: usize, event: Event) {
        let (state, now) = (&mut *self.state.lock().unwrap(), Timestamp::now());
        match &event {
            Event::Committed { .. } => state.last_commit = Some(now),
            Event::Looked(backlog) => {
                state.backlogs[watcher] = *backlog;
                if state
                    .metrics_written
                    .is_none_or(|at| at.elapsed() >= METRICS_EVERY)
                {
                    self.write_metrics(state);
                }
            }
            _ => {}
        }
        let Some((level, line)) = describe(&event) else {
            return;
        };
        if level == "error" || (level == "warning" && !self.console.quiet) {
            complain(level, &line);
        }
        // A log that cannot be written is no reason to stop delivering.
        let _ = self
            .console
            .result(&event, |out: &mut dyn Write| match level {
                "" => writeln!(out, "{now:.0} {line}"),
                _ => Ok(()),
            });
    }

    fn write_metrics(&self, state: &mut State) {
        let Some(file) = self.metrics_file else {
            return;
        };
        let written = metrics::write(file, self.paths, &samples(state));
        if let (Err(error), false) = (&written, state.metrics_failing) {
            complain("warning", error);
        }
        (state.metrics_written, state.metrics_failing) = (Some(Instant::now()), written.is_err());
    }

    /// A watcher that was told to stop has succeeded, whatever files it met.
    pub fn conclude(&self, ends: Vec<Result<Backlog>>, once: bool, dry_run: bool) -> Result<bool> {
        let state = &mut *self.state.lock().unwrap();
        for (backlog, end) in state.backlogs.iter_mut().zip(&ends) {
            backlog.stalled |= end.is_err();
        }
        if !dry_run {
            self.write_metrics(state);
        }
        let ends: Vec<_> = ends.into_iter().collect::<Result<_>>()?;
        Ok(!once || ends.iter().all(|backlog| backlog.failed == 0))
    }
}

/// An event's level, which is empty for a result, and its line.
fn describe(event: &Event) -> Option<(&'static str, String)> {
    Some(match event {
        Event::Committed { outputs } => {
            let files = show::count(outputs.iter().map(|output| output.files).sum(), "file");
            let size = show::size(outputs.iter().map(|output| output.bytes).sum());
            let more = match outputs.len() - 1 {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            (
                "",
                format!(
                    "delivered {files} ({size}) to {}{more}",
                    outputs.first()?.path
                ),
            )
        }
        Event::Skipped { path, reason } => ("warning", format!("{path}: {reason}")),
        Event::Failed {
            path,
            error,
            moved_to,
        } => {
            let moved = moved_to.as_ref().map(|to| format!("; moved to {to}"));
            (
                "error",
                format!("{path}: {error}{}", moved.unwrap_or_default()),
            )
        }
        Event::Stalled {
            error,
            retry_seconds,
        } => {
            let pause = show::duration(Duration::from_secs_f64(*retry_seconds));
            ("warning", format!("{error}; trying again in {pause}"))
        }
        _ => return None,
    })
}

fn samples(state: &State) -> Vec<Sample> {
    let all = || state.backlogs.iter();
    let sum = |of: fn(&Backlog) -> u64| all().map(of).sum::<u64>() as f64;
    let oldest = all()
        .map(|backlog| backlog.oldest_seconds)
        .fold(0.0, f64::max);
    let now = Timestamp::now().as_second() as f64;
    let last_commit = state.last_commit.map_or(0, Timestamp::as_second) as f64;
    vec![
        ("backlog_files", "Files that wait.", sum(|b| b.files)),
        ("backlog_bytes", "Their size.", sum(|b| b.bytes)),
        ("oldest_waiting_seconds", "The oldest one's age.", oldest),
        ("files_delivered", "Since the start.", sum(|b| b.delivered)),
        ("files_failed", "Since the start.", sum(|b| b.failed)),
        ("stalled", "1 during an outage.", sum(|b| b.stalled.into())),
        ("last_look_timestamp_seconds", "The last scan.", now),
        ("last_commit_timestamp_seconds", "0 if none.", last_commit),
    ]
}
