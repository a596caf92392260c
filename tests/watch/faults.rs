//! Something goes wrong at a watcher's Nth storage call, for every N, and it is started again.

use std::fs;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use combiner::{Backlog, Control, Copies, Result, Size, Sources, Stores, WatchOptions};

use crate::intercept::{Fault, Verdict, intercepted};
use crate::support::{Scratch, numbered_lines};

fn options(s: &Scratch, copies: Option<Copies>, sources: Sources) -> WatchOptions {
    let mut options = WatchOptions::default();
    options.pack.selection.paths = vec![s.path("in").into()];
    options.pack.output = Some(s.path("out").into());
    (options.pack.size, options.pack.threads) = (Some(Size::Bytes(60)), Some(1));
    (options.pack.sources, options.copies) = (Some(sources), copies);
    (options.pace.once, options.pace.settle) = (true, Duration::ZERO);
    options
}

fn watch(options: &WatchOptions, stores: &Stores) -> Result<Backlog> {
    combiner::watch(options, stores, &Control::default(), &|_| {})
}

#[track_caller]
fn finish(options: &WatchOptions, case: &str) {
    let unsynced = intercepted(Stores::default(), |_, _| Verdict::Pass);
    let backlog = watch(options, &unsynced).expect(case);
    assert_eq!((backlog.files, backlog.failed), (0, 0), "{case}");
}

/// Moves the outputs to `taken`, as a consumer would. A copy's name may come more than once.
fn take_outputs(s: &Scratch) {
    fs::create_dir_all(s.path("taken")).unwrap();
    for output in s.visible("out").into_keys() {
        let place = s.path(format!("taken/{}", s.ls("taken").len()));
        fs::rename(s.path("out").join(output), place).unwrap();
    }
}

fn delivered(s: &Scratch) -> Vec<String> {
    let mut lines = [s.lines("out"), s.lines("taken")].concat();
    lines.sort();
    lines
}

/// A watcher that has delivered one file finds more of that name, and a new file that is over the
/// cap. It meets a failure or a crash at each call, and must then deliver every line once.
fn sweep(copies: Option<Copies>, sources: Sources) {
    let parts = [("old", 2), ("more", 2), ("wide", 6)];
    let [old, more, wide] = parts.map(|(label, count)| numbered_lines(label, count));
    let mut lines: Vec<_> = [&old, &more, &wide]
        .iter()
        .flat_map(|part| part.lines())
        .collect();
    lines.sort();
    for fault in [Fault::Once, Fault::Crash] {
        for at in 0.. {
            let (s, case) = (Scratch::new(), format!("{fault:?} at call {at}"));
            let options = options(&s, copies.clone(), sources.clone());
            s.write("in/a.log", &old);
            finish(&options, &case);
            s.write("in/b.log", &wide).append("in/a.log", &more);

            let (stores, calls) = fault.at(at);
            let outcome = watch(&options, &stores);
            let seen = delivered(&s);
            let is_sound = seen.windows(2).all(|pair| pair[0] != pair[1])
                && seen.iter().all(|line| lines.contains(&line.as_str()));
            assert!(is_sound, "{case}: {seen:?}");
            if outcome.is_ok_and(|backlog| backlog.files + backlog.failed == 0) {
                assert_eq!(seen, lines, "{case}: the watcher reported success");
            }

            // A source whose output goes before recovery has seen it would stay, and be reported.
            if sources == Sources::Keep {
                take_outputs(&s);
            }
            finish(&options, &case);
            assert_eq!(delivered(&s), lines, "{case}");
            let left = if sources == Sources::Keep { 2 } else { 0 };
            assert_eq!(s.ls_all("in").len(), left, "{case}");
            for path in s.tree("out").keys().map(|path| path.to_string_lossy()) {
                let is_litter = path.contains(".cmb-") || path.contains(".intent");
                assert!(!is_litter, "{case}: {path} is left");
            }
            if calls.load(SeqCst) <= at {
                assert!(at > 30, "the watcher made only {at} calls");
                break;
            }
        }
    }
}

#[test]
fn packing_kept_sources_survives_a_fault_at_every_call() {
    sweep(None, Sources::Keep);
}

#[test]
fn packing_and_deleting_survives_a_fault_at_every_call() {
    sweep(None, Sources::Delete);
}

#[test]
fn copying_kept_sources_survives_a_fault_at_every_call() {
    sweep(Some(Copies::default()), Sources::Keep);
}

#[test]
fn copying_and_deleting_survives_a_fault_at_every_call() {
    sweep(Some(Copies::default()), Sources::Delete);
}
