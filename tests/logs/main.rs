//! Logs that grow and are rotated, from cron and from a watcher.

#[path = "../support/intercept.rs"]
mod intercept;
#[path = "../support/running.rs"]
mod running;
#[path = "../support/mod.rs"]
mod support;

mod cutting;
mod identity;
mod logrotate;
mod mid_run;
mod watching;

use support::{Scratch, numbered_lines};

const ALL: &str = "-path log -opath out";
const NAMED: &str = "-path log -name *.log -opath out";

/// The outputs' lines in the order of their numbers, decompressed.
fn delivered(s: &Scratch) -> Vec<String> {
    let script = "test ! -d out || (cd out; ls -v | xargs -r zcat -f)";
    s.shell(script)
        .exits(0)
        .stdout
        .lines()
        .map(String::from)
        .collect()
}

/// Runs each script and then `job`, which must add exactly these lines, in any order.
#[track_caller]
fn story(job: &str, steps: &[(&str, &str)]) -> Scratch {
    let (s, mut expected) = (Scratch::new(), Vec::new());
    for (script, new) in steps {
        s.shell(&format!("mkdir -p log; cd log; {script}")).exits(0);
        expected.extend(new.split_whitespace());
        expected.sort_unstable();
        for _ in 0..2 {
            s.ok(&format!("{job} --json")).json();
            let mut lines = delivered(&s);
            lines.sort();
            assert_eq!(lines, expected, "{job} after {script}");
        }
    }
    s
}
