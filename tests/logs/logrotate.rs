//! The real logrotate, in every mix of its settings.

use std::io::Write;

use crate::*;

const SETTINGS: [&[&str]; 3] = [
    &["create", "copytruncate"],
    &["", "compress", "compress\ndelaycompress"],
    &["", "dateext\ndateformat -%Y%m%d-%s", "extension .log"],
];

fn mixes() -> Vec<String> {
    SETTINGS.iter().fold(vec![String::new()], |mixes, choices| {
        let with_each =
            |mix: &String| Vec::from_iter(choices.iter().map(|one| format!("{mix}{one}\n")));
        mixes.iter().flat_map(with_each).collect()
    })
}

/// An application that keeps its log open, and opens it again after each rotation.
fn four_days(settings: &str, job: &str) {
    let s = Scratch::new();
    let log = s.path("log/app.log");
    s.write("log/app.log", "");
    s.write(
        "conf",
        format!("{} {{\nrotate 3\n{settings}}}\n", log.display()),
    );
    let mut written = Vec::new();
    let mut write = |count: usize| {
        let mut file = s.open_for_append(&log);
        for _ in 0..count {
            let line = written.push_mut(format!("line {:03}", written.len()));
            writeln!(file, "{line}").unwrap();
        }
        file
    };
    // The number of lines before each rotation of a day.
    for rotations in [&[10][..], &[0], &[10, 5], &[10]] {
        let open = write(100);
        s.ok(job);
        drop(open);
        for &lines in rotations {
            write(lines);
            if settings.contains("dateext") {
                std::thread::sleep(std::time::Duration::from_secs(1));
            }
            s.shell("PATH=$PATH:/usr/sbin logrotate -f -s state conf")
                .exits(0);
        }
        s.ok(job);
    }
    let mut lines = delivered(&s);
    lines.sort();
    assert_eq!(lines, written, "{job} with {settings}");
    s.shell("test -z \"$(find out -name 'bigfile*' -size -21c)\"")
        .exits(0);
    s.ok("verify out");
}

fn in_every_mix(job: &str) {
    std::thread::scope(|scope| {
        for settings in mixes() {
            scope.spawn(move || four_days(&settings, job));
        }
    });
}

#[test]
#[ignore = "needs logrotate"]
fn packing_delivers_each_line_once() {
    for job in [ALL, NAMED, "-path log/app.log -opath out"] {
        in_every_mix(job);
    }
}

#[test]
#[ignore = "needs logrotate"]
fn watching_delivers_each_line_once() {
    for job in [ALL, NAMED] {
        in_every_mix(&format!("watch --once --settle 0 {job}"));
    }
}
