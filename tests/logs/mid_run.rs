//! A log that grows or is rotated while a run is at work.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use combiner::{Control, PackOptions, Stores};

use crate::intercept::{Verdict, intercepted};
use crate::*;

/// Packs `log` with `hook` before each storage call, and must succeed.
fn pack(
    s: &Scratch,
    names: &[&str],
    hook: impl Fn(&str, &std::path::Path) + Send + Sync + 'static,
) {
    let mut options = PackOptions::default();
    options.selection.paths = vec![s.path("log").into()];
    options.selection.names = names.iter().map(|&name| name.into()).collect();
    (options.output, options.threads) = (Some(s.path("out").into()), Some(1));
    let stores = intercepted(Stores::default(), move |operation, path| {
        hook(operation, path);
        Verdict::Pass
    });
    let summary = combiner::pack(&options, &stores, &Control::default()).unwrap();
    assert!(summary.succeeded(), "{summary:?}");
}

#[test]
fn a_rotation_before_any_call_is_no_failure() {
    for rotate in ["mv a.log a.log.1", "cp a.log a.log.1", "gzip a.log"] {
        for names in [&[][..], &["*.log"]] {
            for at in 0.. {
                let s = Arc::new(Scratch::new());
                pack(s.write("log/a.log", "1\n"), names, |_, _| {});
                s.append("log/a.log", "2\n");
                let (calls, script) = (
                    Arc::new(AtomicUsize::new(0)),
                    format!("cd log; echo 3 >> a.log; {rotate}; seq 4 9 > a.log"),
                );
                let (shared, count) = (s.clone(), calls.clone());
                pack(&s, names, move |_, _| {
                    if count.fetch_add(1, SeqCst) == at {
                        shared.shell(&script).exits(0);
                    }
                });
                if calls.load(SeqCst) <= at {
                    break;
                }
                pack(&s, names, |_, _| {});
                let mut lines = delivered(&s);
                lines.sort();
                assert_eq!(
                    lines.concat(),
                    "123456789",
                    "{rotate} at call {at} with {names:?}"
                );
            }
        }
    }
}

#[test]
fn a_copy_that_is_being_made_waits() {
    for job in [ALL, NAMED] {
        let s = story(job, &[("echo 1 > a.log", "1")]);
        let copy = s.write("log/a.log.1", "1\n").open_for_append("log/a.log.1");
        s.append("log/a.log", "never copied\n");
        s.ok(job);
        s.write("log/a.log", "2\n");
        drop(copy);
        s.ok(job);
        assert_eq!(delivered(&s), ["1", "2"]);
    }
}

#[test]
fn a_log_that_grows_all_the_time_is_packed_as_far_as_it_was_listed() {
    for lines in [10, 400_000] {
        let s = Arc::new(Scratch::new());
        s.write("log/a.log", numbered_lines("old", lines) + "hal");
        let shared = s.clone();
        pack(&s, &[], move |_, _| shared.append("log/a.log", "f\nhal"));
        assert!(delivered(&s).len() >= lines);
        s.append("log/a.log", "f\n");
        pack(&s, &[], |_, _| {});
        assert_eq!(s.lines("out"), s.lines("log"));
    }
}

#[test]
fn a_large_log_costs_its_new_bytes_until_it_is_to_go() {
    let s = Scratch::new();
    s.write("log/a.log", "a line of some length\n".repeat(3_000_000));
    s.ok(ALL);
    for line in ["one\n", "two\n"] {
        s.append("log/a.log", line);
        let reads = Arc::new(AtomicUsize::new(0));
        let count = reads.clone();
        pack(&s, &[], move |operation, path| {
            count.fetch_add(
                usize::from(operation == "read_range" && path.ends_with("a.log")),
                SeqCst,
            );
        });
        // All of it would take 63 reads.
        assert!((1..45).contains(&reads.load(SeqCst)), "{reads:?}");
    }
    assert_eq!(
        [s.read("out/bigfile2"), s.read("out/bigfile3")],
        ["one\n", "two\n"]
    );
    s.ok(&format!("{ALL} --sources delete")).says("Nothing new");
    assert_eq!(s.ls("log"), [""; 0]);
}

#[test]
fn a_large_log_that_is_truncated_and_outgrows_itself_is_new() {
    let s = Scratch::new();
    s.write("log/a.log", numbered_lines("old", 400_000)).ok(ALL);
    s.write("log/a.log", numbered_lines("new", 400_001)).ok(ALL);
    assert_eq!(s.read("out/bigfile2"), s.read("log/a.log"));
}
