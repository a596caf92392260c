//! Something goes wrong, and the copy is run again.

use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;

use combiner::{Control, CopyOptions, CopySummary, Existing, Result, Stores};

use crate::intercept::{Fault, Verdict, intercepted};
use crate::*;

fn mirroring(s: &Scratch) -> CopyOptions {
    let mut options = plain(s);
    options.existing = Existing::Update;
    options.delete = true;
    options
}

fn plain(s: &Scratch) -> CopyOptions {
    let mut options = CopyOptions::default();
    options.sources = vec![s.path("d").into()];
    options.target = s.path("T").into();
    options.copiers = Some(1);
    options
}

fn copy_with(
    options: &CopyOptions,
    hook: impl Fn(&str, &Path) -> Verdict + Send + Sync + 'static,
) -> Result<CopySummary> {
    let stores = intercepted(Stores::default(), hook);
    combiner::copy(options, &stores, &Control::default())
}

/// Calls `case` with stores that suffer each fault at each call.
fn sweep(case: impl Fn(&Scratch, &Stores, &str)) {
    for fault in Fault::ALL {
        for at in 0.. {
            let (stores, calls) = fault.at(at);
            case(&sample(), &stores, &format!("{fault:?} at call {at}"));
            if calls.load(SeqCst) <= at {
                break;
            }
        }
    }
}

#[test]
fn after_any_fault_files_are_old_or_new_and_a_rerun_finishes() {
    sweep(|s, stores, case| {
        s.write("T/x", "old").write("T/extra/z", "");
        let first = combiner::copy(&mirroring(s), stores, &Control::default());
        assert!(["old", "ex"].contains(&&*s.read("T/x")), "{case}");
        let claims_success = first.as_ref().is_ok_and(|summary| summary.succeeded());
        assert!(
            !claims_success || s.tree("T") == s.tree("d"),
            "{case}: {first:?}"
        );

        let second = copy_with(&mirroring(s), |_, _| Verdict::Pass);
        assert!(second.expect(case).succeeded(), "{case}");
        assert_eq!(entries(s, "T"), "T/ T/empty/ T/sub/ T/sub/.y T/x", "{case}");
        assert_eq!(s.tree("T"), s.tree("d"), "{case}");
    });
}

#[test]
fn after_any_fault_an_atomic_target_is_absent_or_complete() {
    sweep(|s, stores, case| {
        let mut options = plain(s);
        options.atomic = true;
        let _ = combiner::copy(&options, stores, &Control::default());
        if !s.path("T").exists() {
            copy_with(&options, |_, _| Verdict::Pass).expect(case);
        }
        assert_eq!(entries(s, "T"), "T/ T/empty/ T/sub/ T/sub/.y T/x", "{case}");
        assert_eq!(s.ls_all(""), ["T", "d", "f"], "{case}");
    });
}

#[test]
fn delete_removes_nothing_if_a_source_cannot_be_listed() {
    let s = sample();
    s.write("T/sub/.y", "why\n").write("T/extra", "");
    let summary = copy_with(&mirroring(&s), |call, path| match call {
        "list" if path.ends_with("d/sub") => Verdict::Fail,
        _ => Verdict::Pass,
    });
    assert_eq!(summary.unwrap().unlisted.len(), 1);
    assert_eq!(entries(&s, "T"), "T/ T/empty/ T/extra T/sub/ T/sub/.y T/x");
}

#[test]
fn an_unreadable_source_stops_no_other_and_i_excuses_it() {
    for ignore_unreadable in [false, true] {
        let s = sample();
        let mut options = plain(&s);
        options.ignore_unreadable = ignore_unreadable;
        let summary = copy_with(&options, |call, path| match call {
            "read" | "open" if path.ends_with("d/x") => Verdict::Fail,
            _ => Verdict::Pass,
        });
        let summary = summary.unwrap();
        assert_eq!((summary.copied, summary.failed.len()), (1, 1));
        assert_eq!(summary.succeeded(), ignore_unreadable);
    }
}

#[test]
fn a_copy_that_reads_back_wrong_is_not_published() {
    let s = sample();
    let summary = copy_with(&plain(&s), |call, path| {
        if call == "finish" && path.parent().unwrap().ends_with("sub") {
            std::fs::write(path, "WHY\n").unwrap();
        }
        Verdict::Pass
    });
    assert!(summary.unwrap().failed[0].error.contains("read back"));
    assert_eq!(entries(&s, "T"), "T/ T/empty/ T/sub/ T/x");
}

#[test]
fn a_file_that_appears_meanwhile_is_not_replaced() {
    let s = sample();
    let summary = copy_with(&plain(&s), |call, path| {
        if call == "rename" && path.ends_with("T/x") {
            std::fs::write(path, "theirs").unwrap();
        }
        Verdict::Pass
    });
    assert_eq!(summary.unwrap().failed.len(), 1);
    assert_eq!(s.read("T/x"), "theirs");
    assert_eq!(entries(&s, "T"), "T/ T/empty/ T/sub/ T/sub/.y T/x");
}

#[test]
fn a_running_copy_holds_the_lock_and_a_killed_one_resumes() {
    let s = sample();
    s.write("d/large", vec![1; 3 << 20]);
    let mut slow = s
        .command("copy -update -m 1 -bandwidth 0.1 d T")
        .spawn()
        .unwrap();
    while !s.path("T/sub/.y").exists() {
        assert!(slow.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    s.run("copy -update d T").exits(3);
    slow.kill().unwrap();
    slow.wait().unwrap();
    assert!(!s.path("T/large").exists());
    s.ok("copy -update d T").says("Copied 1 file");
    assert!(s.tree("T") == s.tree("d"));
}
