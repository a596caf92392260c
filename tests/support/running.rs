//! A command that keeps running.

// Each test binary uses a different part of this module.
#![allow(dead_code)]

use std::io::{Read, Seek};
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{fs, thread};

use rustix::process::{Pid, Signal, kill_process};

/// Dropping it is `kill -9`.
pub struct Running {
    pub child: Child,
    log: fs::File,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let log = tempfile::tempfile().unwrap();
        let copy = || log.try_clone().unwrap();
        let child = command.stdout(copy()).stderr(copy()).spawn().unwrap();
        Self { child, log }
    }

    /// Sends SIGTERM, after which it must exit with 0, and gives all that it printed.
    #[track_caller]
    pub fn stop(mut self) -> String {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        let (status, mut log) = (self.child.wait().unwrap(), String::new());
        self.log.rewind().unwrap();
        self.log.read_to_string(&mut log).unwrap();
        assert_eq!(status.code(), Some(0), "{log}");
        log
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never held");
        thread::sleep(Duration::from_millis(5));
    }
}
