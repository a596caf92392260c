//! The log and the metrics of every kind of watcher.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use combiner::{Backlog, Event, Result, show};
use jiff::Timestamp;

use super::console::{Console, complain};
use super::metrics::{self, Sample};

const METRICS_EVERY: Duration = Duration::from_secs(1);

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
                if state.backlogs[watcher].delivered != backlog.delivered {
                    super::process::release_memory();
                }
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
