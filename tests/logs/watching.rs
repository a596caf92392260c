//! A running watcher and a log that stays open.

use std::io::Write;
use std::time::Duration;

use crate::running::{Running, eventually};
use crate::*;

fn watcher(s: &Scratch, flags: &str) -> Running {
    Running::start(s.command(&format!("watch {NAMED} --poll 20ms {flags}")))
}

#[test]
fn the_lines_of_a_log_that_never_settles_arrive_whole() {
    let s = Scratch::new();
    let mut log = s.write("log/a.log", "0\nhal").open_for_append("log/a.log");
    let watcher = watcher(&s, "--settle 1h --max-wait 200ms");
    eventually(|| {
        log.write_all(b"f\nhal").unwrap();
        s.visible("out").len() >= 3
    });
    watcher.stop();
    assert!(delivered(&s)[1..].iter().all(|line| line == "half"));
}

#[test]
fn an_unfinished_line_arrives_once_the_log_is_closed() {
    let s = Scratch::new();
    let log = s.write("log/a.log", "1\n2").open_for_append("log/a.log");
    let watcher = watcher(&s, "--settle 0 --max-wait 0");
    eventually(|| delivered(&s) == ["1"]);
    drop(log);
    eventually(|| delivered(&s) == ["1", "2"]);
    watcher.stop();
}

#[test]
fn a_log_that_is_rotated_before_it_is_first_due_is_followed() {
    let s = Scratch::new();
    s.shell("mkdir log").exits(0);
    let first = watcher(&s, "--max-wait 1h");
    std::thread::sleep(Duration::from_millis(200));
    s.write("log/a.log", "1\n");
    eventually(|| {
        s.tree("out")
            .keys()
            .any(|path| path.to_string_lossy().contains(".manifest"))
    });
    drop(first);
    s.shell("cd log; echo 2 >> a.log; gzip a.log").exits(0);
    s.ok(&format!("watch {NAMED} --once --settle 0"));
    assert_eq!(delivered(&s), ["1", "2"]);
}

#[test]
fn a_watcher_follows_rotations_as_they_happen() {
    let s = Scratch::new();
    s.write("log/a.log", "0\n");
    let watcher = watcher(&s, "--settle 50ms --max-wait 50ms");
    eventually(|| delivered(&s) == ["0"]);
    s.shell(
        "cd log
         for n in $(seq 1 40); do
             echo $n >> a.log
             case $((n % 8)) in
                 2) mv a.log a.log-2027$n; sleep 0.1; gzip a.log-2027$n;;
                 5) (cat a.log; : > a.log) > a.log-2027$n;;
             esac
             sleep 0.03
         done",
    )
    .exits(0);
    eventually(|| delivered(&s).len() > 40);
    watcher.stop();
    s.ok(&format!("watch {NAMED} --once --settle 0"));
    let mut numbers: Vec<u32> = delivered(&s)
        .iter()
        .map(|line| line.parse().unwrap())
        .collect();
    numbers.sort_unstable();
    assert_eq!(numbers, Vec::from_iter(0..=40));
}
