//! Something goes wrong at the Nth storage call, for every N, and the job is run again.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use combiner::{Control, PackOptions, Result, Size, Sources, Stores, Summary};

use crate::intercept::{Fault, Verdict, intercepted};
use crate::*;

type Job = fn(&Scratch) -> PackOptions;

fn to_out(s: &Scratch) -> PackOptions {
    let mut options = in_place(s);
    (options.in_place, options.output) = (false, Some(s.path("out").into()));
    options
}

fn in_place(s: &Scratch) -> PackOptions {
    let mut options = PackOptions::default();
    options.selection.paths = vec![s.path("t").into()];
    options.selection.recursive = true;
    (options.in_place, options.threads) = (true, Some(1));
    options.size = Some(Size::Bytes(60));
    options
}

fn one_partition(s: &Scratch) -> PackOptions {
    let mut options = in_place(s);
    options.selection.paths = vec![s.path("t/dt=0").into()];
    options
}

fn deleting(s: &Scratch) -> PackOptions {
    let sources = Some(Sources::Delete);
    let mut options = to_out(s);
    options.sources = sources;
    options
}

fn pack(options: &PackOptions, stores: &Stores) -> Result<Summary> {
    combiner::pack(options, stores, &Control::default())
}

fn unsynced() -> Stores {
    intercepted(Stores::default(), |_, _| Verdict::Pass)
}

#[track_caller]
fn finish(options: &PackOptions, case: &str) {
    let summary = pack(options, &unsynced()).expect(case);
    assert!(summary.succeeded(), "{case}: {summary:?}");
}

/// Two partitions of small files, and one file that has to be cut.
fn table() -> Scratch {
    let s = Scratch::new();
    add_table(&s, 2, 3, 2);
    s.write("t/dt=1/wide.log", numbered_lines("wide", 8));
    s
}

/// After `before`, `job` meets each fault at each call. `rerun` must then leave every row once in
/// `result`, and `left` sources.
fn sweep(before: &[Job], job: Job, rerun: Job, result: &str, left: Option<usize>) {
    for fault in Fault::ALL {
        for at in 0.. {
            let (s, case) = (table(), format!("{fault:?} at call {at}"));
            let rows = s.rows("t");
            before.iter().for_each(|job| finish(&job(&s), &case));
            let (stores, calls) = fault.at(at);
            let _ = pack(&job(&s), &stores);
            // Whatever is in view must be whole, and there no more than once.
            let seen = s.lines(result);
            assert!(
                seen.windows(2).all(|pair| pair[0] != pair[1]),
                "{case}: {seen:?}"
            );

            finish(&rerun(&s), &case);
            assert_eq!(s.rows(result), rows, "{case}");
            finish(&job(&s), &case);
            assert_eq!(s.rows(result), rows, "{case}");
            assert!(left.is_none_or(|left| s.tree("t").len() == left), "{case}");
            assert_no_litter(&s);
            let verified = combiner::verify(s.path(result), &unsynced(), &Control::default());
            assert!(verified.expect(&case).damaged.is_empty(), "{case}");
            if calls.load(SeqCst) <= at {
                assert!(at > 30, "the job made only {at} calls");
                break;
            }
        }
    }
}

#[test]
fn packing_survives_a_fault_at_every_call() {
    sweep(&[], to_out, to_out, "out", Some(7));
}

#[test]
fn deleting_survives_a_fault_at_every_call() {
    sweep(&[], deleting, deleting, "out", Some(0));
}

#[test]
fn deleting_what_was_packed_earlier_survives_a_fault_at_every_call() {
    sweep(&[to_out], deleting, deleting, "out", Some(0));
}

#[test]
fn overwriting_survives_a_fault_at_every_call() {
    let overwriting: Job = |s| {
        let mut options = to_out(s);
        options.overwrite = true;
        options.size = Some(Size::Bytes(100));
        options
    };
    sweep(&[to_out], overwriting, to_out, "out", Some(7));
}

#[test]
fn replacing_survives_a_fault_at_every_call() {
    let yesterday: Job = |s| {
        s.write("old/dt=0/part", "yesterday\n")
            .write("old/dt=9/part", "yesterday too\n");
        let mut options = to_out(s);
        options.selection.paths = vec![s.path("old").into()];
        options
    };
    let replacing: Job = |s| {
        let mut options = to_out(s);
        options.replace = true;
        options
    };
    let and_deleting: Job = |s| {
        let mut options = deleting(s);
        options.replace = true;
        options
    };
    sweep(&[yesterday], replacing, replacing, "out", Some(7));
    sweep(&[yesterday], and_deleting, and_deleting, "out", Some(0));
}

#[test]
fn compaction_survives_a_fault_at_every_call() {
    sweep(&[], in_place, in_place, "t", None);
}

#[test]
fn a_partitions_run_recovers_from_the_tables_and_the_other_way_round() {
    sweep(&[], in_place, one_partition, "t", None);
    sweep(&[], one_partition, in_place, "t", None);
}

#[test]
fn compacting_outputs_survives_a_fault_at_every_call() {
    let to_sub: Job = |s| {
        let mut options = one_partition(s);
        options.output = Some(s.path("out/dt=0").into());
        options.in_place = false;
        options.size = Some(Size::Bytes(25));
        options
    };
    let compacting: Job = |s| {
        let mut options = in_place(s);
        options.selection.paths = vec![s.path("out").into()];
        options
    };
    for at in 0.. {
        let (s, (stores, calls)) = (table(), Fault::Crash.at(at));
        finish(&to_sub(&s), "first");
        let _ = pack(&compacting(&s), &stores);
        finish(&to_sub(&s), "again");
        assert_eq!(s.lines("out"), s.lines("t/dt=0"), "at call {at}");
        if calls.load(SeqCst) <= at {
            break;
        }
    }
}

#[test]
fn moving_across_file_systems_survives_a_crash_at_every_call() {
    for at in 0.. {
        let (s, (stores, calls)) = (table(), Fault::Crash.at(at));
        let (other, sources) = (tempfile::tempdir_in("/dev/shm").unwrap(), s.tree("t"));
        let mut options = to_out(&s);
        options.sources = Some(Sources::Move(other.path().into()));
        let _ = pack(&options, &stores);
        finish(&options, "again");
        assert_eq!(s.tree(other.path()), sources, "at call {at}");
        assert_eq!(s.rows("out"), s.rows(other.path()), "at call {at}");
        if calls.load(SeqCst) <= at {
            break;
        }
    }
}

/// Runs `job` with `act` done just before the Nth call, for every N, and then again.
fn interfere(job: Job, act: fn(&Path), check: impl Fn(&Scratch, Vec<String>, &str)) {
    for at in 0.. {
        let (s, calls) = (table(), Arc::new(AtomicUsize::new(0)));
        let (lines, root, counter) = (s.lines("t"), s.path(""), calls.clone());
        let stores = intercepted(Stores::default(), move |_, _| {
            if counter.fetch_add(1, SeqCst) == at {
                act(&root);
            }
            Verdict::Pass
        });
        let _ = pack(&job(&s), &stores);
        if calls.load(SeqCst) <= at {
            break;
        }
        let case = format!("at call {at}");
        let _ = pack(&job(&s), &unsynced());
        check(&s, lines, &case);
    }
}

#[test]
fn a_line_appended_at_any_moment_is_kept_once() {
    let append: fn(&Path) = |root| {
        let mut options = std::fs::File::options();
        let file = options
            .create(true)
            .append(true)
            .open(root.join("t/dt=0/part-1.log"));
        std::io::Write::write_all(&mut file.unwrap(), b"late\n").unwrap();
    };
    for (job, result) in [(in_place as Job, "t"), (deleting, "out"), (to_out, "out")] {
        interfere(job, append, |s, mut lines, case| {
            lines.push("late".into());
            lines.sort();
            assert_eq!(s.lines(result), lines, "{case}");
        });
    }
}

#[test]
fn a_name_taken_at_any_moment_is_not_replaced() {
    let take: fn(&Path) = |root| {
        if let Ok(mut file) = std::fs::File::create_new(root.join("t/dt=0/bigfile1.log")) {
            std::io::Write::write_all(&mut file, b"intruder\n").unwrap();
            std::fs::write(root.join("intruded"), "").unwrap();
        }
    };
    interfere(in_place, take, |s, mut lines, case| {
        lines.extend(s.path("intruded").exists().then(|| "intruder".into()));
        lines.sort();
        assert_eq!(s.lines("t"), lines, "{case}");
        assert!(s.ok("verify t").stdout.contains("intact"), "{case}");
    });
}

#[test]
fn recovery_puts_sources_back_if_their_output_is_damaged() {
    let s = with_files(&[("t/a.log", "a\n"), ("t/b.log", "b\n")]);
    let published = s.path("out/bigfile1");
    let stores = intercepted(Stores::default(), move |_, _| match published.exists() {
        true => Verdict::Fail,
        false => Verdict::Pass,
    });
    pack(&deleting(&s), &stores).unwrap_err();
    assert_eq!(s.ls("t"), [""; 0]);
    s.write("out/bigfile1", "X\nY\n").write("t/a.log", "new\n");
    assert!(!pack(&deleting(&s), &unsynced()).unwrap().succeeded());
    assert_eq!([s.read("t/a-1.log"), s.read("t/b.log")], ["a\n", "b\n"]);
}

#[test]
fn nothing_is_published_or_removed_before_what_it_rests_on_is_durable() {
    let s = with_files(&[("t/a.log", "a\n"), ("t/b.log", "b\n")]);
    let log = Arc::new(Mutex::new(Vec::<(String, PathBuf)>::new()));
    let calls = log.clone();
    let stores = intercepted(Stores::default(), move |operation, path| {
        calls.lock().unwrap().push((operation.into(), path.into()));
        Verdict::Pass
    });
    pack(&deleting(&s), &stores).unwrap();
    let log = log.lock().unwrap();
    assert_eq!(
        log.iter()
            .filter(|(operation, _)| operation == "read")
            .count(),
        2
    );
    let mut rest = log.iter();
    for (operation, dir, part) in [
        ("read_range", "out", ".new"),
        ("sync", "out", ".new"),
        ("replace", "out/.combiner", ".intent"),
        ("sync", "out", ".combiner"),
        ("rename", "t", ".claim"),
        ("inspect", "t", ".claim"),
        ("rename", "out", "bigfile1"),
        ("sync", "", "out"),
        ("remove", "t", ".claim"),
        ("sync", "", "t"),
        ("rename", "out/.combiner", ".manifest"),
        ("sync", "out", ".combiner"),
        ("remove", "out/.combiner", ".intent"),
    ] {
        let found = rest.any(|(op, path)| {
            op == operation
                && path.parent() == Some(&s.path(dir))
                && path.file_name().unwrap().to_string_lossy().contains(part)
        });
        assert!(
            found,
            "no {operation} of {dir}/*{part}* in its place in {log:#?}"
        );
    }
}
