//! The watchers, on local disk.

#[path = "../support/intercept.rs"]
mod intercept;
#[path = "../support/running.rs"]
mod running;
#[path = "../support/mod.rs"]
mod support;

mod copy;
mod faults;
mod flume;
mod hardship;
mod packing;
mod slurper;

use running::{Running, eventually};
use support::Scratch;

const ONCE: &str = "--once --settle 0";

impl Scratch {
    /// Starts a watcher, and waits for its first look.
    fn watcher(&self, arguments: &str) -> Running {
        let _ = std::fs::remove_file(self.path("metrics"));
        let running = Running::start(self.command(&format!("{arguments} --metrics-file metrics")));
        eventually(|| self.path("metrics").exists());
        running
    }

    /// Waits for a line in the metrics, given without its prefix and label.
    #[track_caller]
    fn until_metric(&self, name: &str, value: u32) {
        let is_it = |line: &str| {
            line.starts_with(&format!("combiner_{name}{{")) && line.ends_with(&format!(" {value}"))
        };
        eventually(|| self.read("metrics").lines().any(is_it));
    }

    /// The number of visible files in a directory that is being written to.
    fn count(&self, dir: &str) -> usize {
        if self.path(dir).is_dir() {
            self.ls(dir).len()
        } else {
            0
        }
    }

    /// Moves the outputs to `taken`, as a consumer would.
    fn consume(&self) {
        self.shell(
            "mkdir -p taken; for f in out/*; do test ! -e taken/${f#out/}; mv $f taken; done",
        )
        .exits(0);
    }
}
