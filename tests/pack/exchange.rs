//! A partition is compacted at one stroke, whatever its readers and writers do meanwhile.

use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use combiner::{Control, PackOptions, Size, Stores, Summary};

use crate::intercept::{Fault, Verdict, intercepted};
use crate::*;

const ROWS: [&str; 6] = ["a", "b", "c", "d", "large", "x"];
const ROOTS: [&str; 2] = ["t", "t/p=1"];

/// Two outputs' worth of sources, and two files that stay.
fn table() -> Arc<Scratch> {
    let s = with_files(&[
        ("t/p=1/large.log", "large\n"),
        ("t/p=1/_SUCCESS", ""),
        ("t/p=2/x.log", "x\n"),
    ]);
    for row in ["a", "b", "c", "d"] {
        s.write(format!("t/p=1/{row}.log"), format!("{row}\n"));
    }
    Arc::new(s)
}

fn compact(s: &Scratch, root: &str, stores: &Stores) -> combiner::Result<Summary> {
    let mut options = PackOptions::default();
    options.selection.paths = vec![s.path(root).into()];
    (options.selection.recursive, options.in_place) = (true, true);
    (options.size, options.threads) = (Some(Size::Bytes(4)), Some(1));
    combiner::pack(&options, stores, &Control::default())
}

fn inode(s: &Scratch) -> u64 {
    s.path("t/p=1").metadata().unwrap().ino()
}

/// Runs a job that dies just before the real directory returns.
fn crash_behind_stand_in(s: &Scratch, root: &str) {
    let (exchanges, before) = (AtomicUsize::new(0), inode(s));
    let stores = intercepted(Stores::default(), move |operation, _| {
        exchanges.fetch_add(usize::from(operation == "exchange"), SeqCst);
        if exchanges.load(SeqCst) > 1 {
            Verdict::Fail
        } else {
            Verdict::Pass
        }
    });
    compact(s, root, &stores).unwrap_err();
    assert_ne!(inode(s), before);
}

#[test]
fn every_row_is_in_view_once_after_a_kill_at_any_call() {
    for root in ROOTS {
        for at in 0.. {
            let (s, (stores, calls)) = (table(), Fault::Crash.at(at));
            let before = inode(&s);
            let outcome = compact(&s, root, &stores);
            assert_eq!(s.lines("t"), ROWS, "killed at call {at}");
            // A glob that enters hidden directories finds no more.
            s.shell("test $(find t -name '*.log' -exec cat {} + | wc -l) = 6")
                .exits(0);
            if calls.load(SeqCst) <= at {
                assert!(outcome.unwrap().swapped_file_by_file.is_empty());
                break;
            }
            assert!(compact(&s, root, &Stores::default()).unwrap().succeeded());
            assert_eq!(
                (s.lines("t"), inode(&s)),
                (ROWS.map(String::from).into(), before)
            );
            assert_eq!(s.ls("t/p=1").len(), 4, "killed at call {at}");
            assert_no_litter(&s);
        }
    }
}

#[test]
fn what_a_writer_does_at_any_call_is_kept() {
    let script = "cd t/p=1; echo new > .upload; mv .upload new.txt; mv large.log moved.log
        echo more >> moved.log; rm _SUCCESS; echo late >> a.log";
    let mut expected = [&ROWS[..], &["new", "more", "late"]].concat();
    expected.sort_unstable();
    for at in 0.. {
        let (s, calls) = (table(), Arc::new(Mutex::new(0)));
        let (writer, counter) = (s.clone(), calls.clone());
        let stores = intercepted(Stores::default(), move |_, _| {
            let mut calls = counter.lock().unwrap();
            if *calls == at {
                writer.shell(script).exits(0);
            }
            *calls += 1;
            Verdict::Pass
        });
        compact(&s, "t", &stores).unwrap();
        if *calls.lock().unwrap() <= at {
            break;
        }
        assert_eq!(s.lines("t"), expected, "at call {at}");
        assert!(!s.path("t/p=1/_SUCCESS").exists());
        assert_no_litter(&s);
    }
}

#[test]
fn what_a_writer_does_between_a_crash_and_the_rerun_is_kept() {
    for root in ROOTS {
        let s = table();
        let (before, mut open) = (inode(&s), s.open_for_append("t/p=1/large.log"));
        crash_behind_stand_in(&s, root);
        std::io::Write::write_all(&mut open, b"more\n").unwrap();
        s.shell("cd t/p=1; mv large.log moved.log; mv bigfile1.log ../p=2/first.log; mkdir sub; echo e > sub/e.log; echo f > c.log").exits(0);
        // The moved output leaves a doubt, which is reported.
        assert!(!compact(&s, root, &Stores::default()).unwrap().succeeded());
        assert_eq!(
            s.lines("t"),
            ["a", "b", "c", "d", "e", "f", "large", "more", "x"]
        );
        assert_eq!(inode(&s), before);
    }
}

#[test]
fn a_table_with_a_stand_in_can_be_copied_and_moved() {
    for root in ROOTS {
        let s = table();
        crash_behind_stand_in(&s, root);
        s.shell("cp -a t copy; mkdir elsewhere; mv t elsewhere/u")
            .exits(0);
        for table in ["copy", "elsewhere/u"] {
            assert!(compact(&s, table, &Stores::default()).unwrap().succeeded());
            assert_eq!(s.lines(table), ROWS);
        }
        assert_no_litter(&s);
    }
}

#[test]
fn a_stand_in_is_enough_if_the_hidden_files_are_removed() {
    for cleaning in ["rm -r .cmb-*.swap", "rm .cmb-*.swap/own/dir/large.log"] {
        let s = table();
        crash_behind_stand_in(&s, "t");
        s.shell(cleaning).exits(0);
        assert!(compact(&s, "t", &Stores::default()).unwrap().succeeded());
        assert_eq!(s.lines("t"), ROWS);
        assert_no_litter(&s);
    }
}

#[test]
fn a_partition_that_is_replaced_after_a_crash_is_left_as_it_is() {
    let s = table();
    crash_behind_stand_in(&s, "t");
    s.shell("rm -r t/p=1; mkdir t/p=1; echo new > t/p=1/a.log")
        .exits(0);
    s.run("-path t -a --in-place").exits(1).says(".swap");
    s.shell("rm -r .cmb-*.swap").exits(0);
    s.ok("-path t -a --in-place");
    assert_eq!(s.lines("t"), ["new", "x"]);
}

#[test]
#[ignore = "needs setfacl"]
fn a_stand_in_lets_in_the_same_users() {
    let s = table();
    s.shell("setfacl -dm u:2:rwx .; chmod 2750 t/p=1; setfacl -m u:1:rx -m d:u:1:r t/p=1")
        .exits(0);
    let before = s.shell("getfacl t/p=1").exits(0).stdout;
    crash_behind_stand_in(&s, "t");
    assert_eq!(s.shell("getfacl t/p=1").stdout, before);
    assert_eq!(s.shell("stat -c %a .cmb-*.swap").stdout, "700\n");
}

#[test]
fn a_directory_with_a_subdirectory_is_swapped_file_by_file_and_named() {
    let s = with_files(&[
        ("t/a.log", "a\n"),
        ("t/b.log", "b\n"),
        ("t/sub/c.log", "c\n"),
    ]);
    s.ok("-path t -a --in-place")
        .says("Swapped file by file")
        .says("t/sub");
    assert_eq!(s.lines("t"), ["a", "b", "c"]);
}

/// Runs a job in which `script` runs just before exchange number `at`, and which dies after it.
fn crash_after_exchange(s: &Arc<Scratch>, at: usize, script: &'static str) {
    let (exchanges, writer) = (AtomicUsize::new(0), s.clone());
    let stores = intercepted(Stores::default(), move |operation, _| {
        if exchanges.load(SeqCst) >= at {
            return Verdict::Fail;
        }
        if operation == "exchange" && exchanges.fetch_add(1, SeqCst) + 1 == at {
            writer.shell(script).exits(0);
        }
        Verdict::Pass
    });
    compact(s, "t", &stores).unwrap_err();
}

#[test]
fn a_rename_just_before_an_exchange_and_a_crash_is_not_doubled() {
    for at in [1, 2] {
        let s = table();
        crash_after_exchange(&s, at, "mv t/p=1/large.log t/p=1/moved.log");
        s.ok("compact t -size 4b");
        assert_eq!(s.lines("t"), ROWS);
        assert!(s.path("t/p=1/moved.log").exists());
    }
}

#[test]
fn a_file_that_is_renamed_between_two_recoveries_is_not_doubled() {
    for at in (0..).step_by(2) {
        let (s, (stores, calls)) = (table(), Fault::Crash.at(at));
        crash_behind_stand_in(&s, "t");
        s.write("t/p=1/new.txt", "y\n");
        let _ = compact(&s, "t", &stores);
        s.shell("mv t/p=1/new.txt t/p=1/renamed.txt").exits(0);
        s.ok("compact t -size 4b");
        assert_eq!(s.lines("t"), [&ROWS[..], &["y"]].concat(), "at call {at}");
        if calls.load(SeqCst) <= at {
            break;
        }
    }
}

#[test]
fn an_output_that_has_grown_in_the_stand_in_is_not_rolled_back() {
    let s = table();
    crash_after_exchange(&s, 1, "echo grown >> t/p=1/a.log");
    s.append("t/p=1/bigfile1.log", "appended\n");
    s.run("compact t -size 4b").exits(1);
    let lines = s.lines("t");
    assert!(
        ["appended", "grown"]
            .iter()
            .all(|row| lines.iter().any(|line| line == row))
    );
}

#[test]
fn a_subpartition_that_both_directories_get_keeps_its_name() {
    let s = table();
    crash_after_exchange(&s, 1, "mkdir t/p=1/h=5; echo e > t/p=1/h=5/e.log");
    s.write("t/p=1/h=5/f.txt", "f\n");
    s.ok("compact t -size 4b");
    assert_eq!(s.ls("t/p=1/h=5"), ["e.log", "f.txt"]);
}

#[test]
fn a_partition_that_is_closed_after_a_crash_stays_closed() {
    let s = table();
    crash_behind_stand_in(&s, "t");
    let script = "chmod 700 t/p=1; combiner compact t -q -size 4b; stat -c %a t/p=1";
    assert_eq!(s.shell(script).exits(0).stdout, "700\n");
}

#[test]
fn the_stand_in_for_a_dated_directory_lies_outside_its_table() {
    let s = table();
    s.shell("mkdir t/2027; mv t/p=1 t/2027/01; ln -s 2027/01 t/p=1")
        .exits(0);
    crash_behind_stand_in(&s, "t/2027/01");
    assert_eq!(s.shell("find t -name '*.swap'").stdout, "");
}

#[test]
#[ignore = "needs root and setpriv"]
fn a_table_whose_parent_is_closed_is_still_swapped_at_one_stroke() {
    let s = table();
    let script = "chmod 755 .; chown -R 65534:65534 t; cp $(which combiner) .
        setpriv --reuid 65534 --regid 65534 --clear-groups ./combiner compact t --json";
    let summary = s.shell(script).exits(0).json();
    assert_eq!(summary["swapped_file_by_file"], serde_json::json!({}));
    assert_eq!(
        (s.lines("t"), s.ls("t/p=1").len()),
        (ROWS.map(String::from).into(), 2)
    );
    assert_eq!(s.ls_all("t"), [".combiner", "p=1", "p=2"]);
}

/// Renames or adds a file that stays, and keeps the `rows` that the table should have.
fn meddle(s: &Scratch, rng: &mut fastrand::Rng, rows: &mut Vec<String>) {
    let name = format!("t/p=1/{}.x{}", rng.u32(..), rng.alphabetic());
    let mut staying = s.ls("t/p=1");
    staying.retain(|name| name.contains(".x") || name == "large.log");
    match rng.choice(staying).filter(|_| rng.u8(..3) > 0) {
        Some(old) => std::fs::rename(s.path("t/p=1").join(old), s.path(name)).unwrap(),
        None => drop(s.write(
            name,
            format!("{}\n", rows.push_mut(format!("row {}", rows.len()))),
        )),
    }
}

#[test]
fn no_mix_of_writers_and_kills_loses_or_doubles_a_row() {
    for seed in 0..100 {
        let s = table();
        let state = Arc::new(Mutex::new((
            fastrand::Rng::with_seed(seed),
            ROWS.map(String::from).to_vec(),
        )));
        for _ in 0..3 {
            let (writer, shared, is_dead) = (s.clone(), state.clone(), Mutex::new(false));
            let stores = intercepted(Stores::default(), move |operation, _| {
                let ((rng, rows), is_dead) =
                    (&mut *shared.lock().unwrap(), &mut *is_dead.lock().unwrap());
                if !*is_dead && ["exchange", "link", "remove", "replace"].contains(&operation) {
                    if rng.u8(..if operation == "exchange" { 2 } else { 8 }) == 0 {
                        meddle(&writer, rng, rows);
                    }
                    *is_dead = rng.u8(..14) == 0;
                }
                if *is_dead {
                    Verdict::Fail
                } else {
                    Verdict::Pass
                }
            });
            let _ = compact(&s, ROOTS[seed as usize % 2], &stores);
            let (rng, rows) = &mut *state.lock().unwrap();
            meddle(&s, rng, rows);
        }
        s.ok("compact t -size 4b");
        let rows = &mut state.lock().unwrap().1;
        rows.sort();
        assert_eq!(&s.lines("t"), rows, "seed {seed}");
    }
}
