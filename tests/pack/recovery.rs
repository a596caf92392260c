//! Things are moved, copied or lost between a crash and the rerun, or a stalled run wakes up.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Once};

use combiner::{Control, PackOptions, Sources, Stores};

use crate::intercept::{Verdict, intercepted};
use crate::*;

/// Options for `t`: in place, or to `out` with the sources deleted.
fn options(s: &Scratch, path: &str, in_place: bool) -> PackOptions {
    let mut options = PackOptions::default();
    options.selection.paths = vec![s.path(path).into()];
    options.selection.recursive = true;
    (options.in_place, options.sources) = (in_place, Some(Sources::Delete));
    options.output = (!in_place).then(|| s.path("out").into());
    options
}

/// Runs a job that dies at the first `operation` on a path with `part` in its name.
fn crash(options: &PackOptions, operation: &'static str, part: &'static str) {
    let is_dead = AtomicBool::new(false);
    let stores = intercepted(Stores::default(), move |found, path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        is_dead.fetch_or(found == operation && name.contains(part), SeqCst);
        if is_dead.load(SeqCst) {
            Verdict::Fail
        } else {
            Verdict::Pass
        }
    });
    combiner::pack(options, &stores, &Control::default()).unwrap_err();
}

fn two_logs() -> Scratch {
    with_files(&[("t/p=1/a.log", "a\n"), ("t/p=1/b.log", "b\n")])
}

const BEFORE_PUBLISHING: (&str, &str) = ("rename", "bigfile");
const AFTER_PUBLISHING: (&str, &str) = ("remove", ".claim");

#[test]
fn a_moved_or_copied_table_recovers_by_itself() {
    for (operation, part) in [BEFORE_PUBLISHING, AFTER_PUBLISHING] {
        let s = two_logs();
        crash(&options(&s, "t", true), operation, part);
        s.shell("cp -r t copy").exits(0);
        let original = s.tree("t");
        s.ok("-path copy -a --in-place");
        assert_eq!(s.tree("t"), original);
        s.shell("mv t moved").exits(0);
        s.ok("-path moved -a --in-place");
        for table in ["copy", "moved"] {
            assert_eq!(s.lines(table), ["a", "b"]);
        }
        assert_no_litter(&s);
    }
}

#[test]
fn sources_are_put_back_without_their_ledger_or_the_run_fails() {
    let s = two_logs();
    crash(
        &options(&s, "t", true),
        BEFORE_PUBLISHING.0,
        BEFORE_PUBLISHING.1,
    );
    s.shell("rm -r t/.combiner").exits(0);
    s.ok("-path t -a --in-place");
    assert_eq!(s.lines("t"), ["a", "b"]);

    let s = two_logs();
    crash(
        &options(&s, "t", true),
        AFTER_PUBLISHING.0,
        AFTER_PUBLISHING.1,
    );
    s.shell("rm -r t/.combiner").exits(0);
    s.run("-path t -a --in-place").exits(1).says("set aside");
    assert_eq!(s.lines("t"), ["a", "b"]);
}

#[test]
fn an_output_that_is_taken_after_a_crash_is_not_written_again() {
    let s = two_logs();
    crash(
        &options(&s, "t", false),
        AFTER_PUBLISHING.0,
        AFTER_PUBLISHING.1,
    );
    s.shell("mv out/p=1 taken").exits(0);
    for sources in ["delete", "move:done"] {
        s.run(&format!("-path t -a -opath out --sources {sources}"))
            .exits(1)
            .says("is not there now");
    }
    assert_eq!((s.lines("t").len(), s.lines("out").len()), (2, 0));
}

#[test]
fn sources_do_not_return_beside_an_output_that_is_moved_or_changed_after_a_crash() {
    for change in [
        "mkdir t/p=2; mv t/p=1/bigfile1.log t/p=2",
        "sed -i '1{h;d};2G' t/p=1/bigfile1.log",
    ] {
        let s = two_logs();
        let (operation, part) = AFTER_PUBLISHING;
        crash(&options(&s, "t", true), operation, part);
        s.shell(change).exits(0);
        s.run("-path t -a --in-place").exits(1).says("a.log.claim");
        assert_eq!(s.lines("t"), ["a", "b"]);

        s.shell("rm t/*/bigfile1.log").exits(0);
        s.run("-path t -a --in-place").exits(1);
        let repacked = s.ok("-path t -a --in-place --repack-missing --json");
        assert_eq!(repacked.json()["packed"], 2);
        assert_eq!(s.lines("t"), ["a", "b"]);
        assert_no_litter(&s);
    }
}

#[test]
fn only_the_rows_of_a_lost_output_are_packed_again() {
    let s = with_files(&[("t/a.log", &numbered_lines("a", 300))]);
    let (mut job, (operation, part)) = (options(&s, "t", false), AFTER_PUBLISHING);
    job.size = Some(combiner::Size::Bytes(1024));
    let mut expected = s.lines("t");
    crash(&job, operation, part);
    s.shell("rm out/bigfile2").exits(0);
    let command = "-path t -opath out -size 1k --sources delete";
    s.run(command).exits(1).says("--repack-missing");
    s.append("t/a.log", "late\n");
    expected.push("late".into());
    s.run(command).exits(1).says("--repack-missing");
    s.ok(&format!("{command} --repack-missing"));
    assert_eq!((s.lines("out"), s.lines("t").len()), (expected, 0));
}

#[test]
fn a_packed_source_that_is_moved_after_a_crash_is_not_packed_again() {
    let s = two_logs();
    s.ok("-path t -a -opath out");
    crash(&options(&s, "t", false), "rename", ".claim");
    s.shell("mkdir t/p=1/sub; mv t/p=1/a.log t/p=1/sub")
        .exits(0);
    s.ok("-path t -a -opath out --sources delete");
    assert_eq!(s.lines("out"), ["a", "b"]);
    assert!(s.lines("t").is_empty());
}

#[test]
fn a_keeping_job_first_recovers_a_compaction_above_its_sources() {
    let s = two_logs();
    s.ok("-path t/p=1 -opath out");
    crash(&options(&s, "t", true), "rename", ".manifest");
    s.ok("-path t/p=1 -opath out");
    assert_eq!(s.lines("out"), ["a", "b"]);
}

/// Removing the lock file stands for an expired lease: another run can take a new one.
#[test]
fn a_run_that_wakes_after_losing_its_lock_hides_nothing_for_good() {
    for dies_on_waking in [false, true] {
        let (s, stall, is_dead) = (Arc::new(two_logs()), Once::new(), AtomicBool::new(false));
        let rival = s.clone();
        let stores = intercepted(Stores::default(), move |operation, path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if operation == "rename" && name.ends_with(".claim") {
                stall.call_once(|| {
                    rival
                        .shell("rm t/.combiner/.lock; combiner -path t -a --in-place -name none")
                        .exits(0);
                });
            }
            is_dead.fetch_or(
                dies_on_waking && operation == "rename" && name.contains("bigfile"),
                SeqCst,
            );
            if is_dead.load(SeqCst) {
                Verdict::Fail
            } else {
                Verdict::Pass
            }
        });
        let woken = combiner::pack(&options(&s, "t", true), &stores, &Control::default());
        assert!(!woken.is_ok_and(|summary| summary.succeeded()));
        assert_eq!(s.lines("t").is_empty(), dies_on_waking);
        s.ok("-path t -a --in-place");
        assert_eq!(s.lines("t"), ["a", "b"]);
        assert_no_litter(&s);
    }
}

#[test]
fn an_output_that_is_renamed_after_a_crash_still_replaces_its_sources() {
    let s = two_logs();
    crash(
        &options(&s, "t", true),
        AFTER_PUBLISHING.0,
        AFTER_PUBLISHING.1,
    );
    s.shell("mv t/p=1/bigfile1.log t/p=1/x.log").exits(0);
    s.ok("-path t -a --in-place");
    assert_eq!(s.ls_all("t/p=1"), ["x.log"]);
}

#[test]
fn sources_follow_their_archive_when_all_is_moved_after_a_crash() {
    let s = with_files(&[("x/t/a.log", "a\n")]);
    let mut job = options(&s, "x/t", false);
    job.output = Some(s.path("x/out").into());
    job.sources = Some(Sources::Move(s.path("x/done").into()));
    let (archive, is_dead) = (s.path("x/done/a.log"), AtomicBool::new(false));
    let stores = intercepted(Stores::default(), move |_, path| {
        is_dead.fetch_or(path == archive, SeqCst);
        if is_dead.load(SeqCst) {
            Verdict::Fail
        } else {
            Verdict::Pass
        }
    });
    combiner::pack(&job, &stores, &Control::default()).unwrap_err();
    s.shell("mv x y").exits(0);
    s.ok("-path y/t -opath y/out --sources move:y/done");
    assert_eq!([s.lines("y/out"), s.lines("y/done")], [["a"], ["a"]]);
}

#[test]
fn a_tables_run_recovers_a_partitions_even_with_nothing_to_write_there() {
    let s = two_logs();
    let mut partition = options(&s, "t/p=1", false);
    partition.output = Some(s.path("out/p=1").into());
    crash(&partition, BEFORE_PUBLISHING.0, BEFORE_PUBLISHING.1);
    s.ok("-path t -a -opath out --sources delete");
    assert_eq!(s.lines("out"), ["a", "b"]);
}
