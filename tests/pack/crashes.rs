//! The real binary: killed, interrupted, out of space, and twice at once.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::Ran;
use crate::*;

const JOBS: [(&str, &str); 3] = [
    ("-path t -a -opath out -size 8k", "out"),
    ("-path t -a -opath out -size 8k --sources delete", "out"),
    ("-path t -a --in-place -size 8k", "t"),
];

fn table() -> Scratch {
    let s = Scratch::new();
    add_table(&s, 6, 40, 30);
    s
}

#[test]
fn killing_at_random_moments_leaves_each_row_once() {
    let mut rng = fastrand::Rng::with_seed(1);
    for (job, result) in JOBS {
        let start = Instant::now();
        table().ok(job);
        let (whole_run, mut killed) = (start.elapsed(), 0);
        for _ in 0..12 {
            let s = table();
            let rows = s.rows("t");
            for _ in 0..3 {
                let mut child = s.command(job).spawn().unwrap();
                sleep(whole_run.mul_f64(rng.f64() * rng.f64()));
                child.kill().unwrap();
                killed += usize::from(child.wait().unwrap().code().is_none());
            }
            s.ok(job);
            assert_eq!(s.rows(result), rows, "{job}");
            assert_no_litter(&s);
            s.ok(&format!("verify {result}"));
        }
        assert!(killed > 0);
    }
}

#[test]
fn runs_at_once_leave_each_row_once() {
    let [keep, delete, whole] = JOBS.map(|(job, _)| job);
    for (jobs, results) in [
        ([keep; 3], &["out"][..]),
        ([delete; 3], &["out"]),
        (
            [whole, "-path t/dt=0 --in-place", "-path t/dt=1 --in-place"],
            &["t"],
        ),
        (
            [delete, "-path t -a -opath other --sources delete", delete],
            &["out", "other"],
        ),
    ] {
        for _ in 0..4 {
            let s = table();
            let lines = s.lines("t");
            for child in jobs.map(|job| s.command(job).spawn().unwrap()) {
                let ran = Ran::from(child.wait_with_output().unwrap());
                assert!(matches!(ran.status, Some(0 | 3)), "{}", ran.stderr);
            }
            s.ok(jobs[0]);
            let mut found: Vec<_> = results.iter().flat_map(|dir| s.lines(dir)).collect();
            found.sort();
            assert!(found == lines, "{jobs:?}");
            assert_no_litter(&s);
        }
    }
}

#[test]
fn a_run_in_progress_holds_the_lock_and_stops_cleanly_on_ctrl_c() {
    let s = table();
    let rows = s.rows("t");
    let slow = s
        .command("-path t -a --in-place --bandwidth 1k")
        .spawn()
        .unwrap();
    while !s.path("t/.combiner/.lock").exists() {
        sleep(Duration::from_millis(5));
    }
    sleep(Duration::from_millis(100));
    for job in [
        "-path t -a --in-place",
        "-path t/dt=1 --in-place",
        "-path . -a --in-place",
    ] {
        s.run(job).exits(3).says("another run");
    }
    kill_process(Pid::from_child(&slow), Signal::INT).unwrap();
    assert_eq!(
        Ran::from(slow.wait_with_output().unwrap())
            .says("interrupted")
            .status,
        None
    );
    assert_no_litter(&s);
    assert_eq!(s.rows("t"), rows);
}

#[test]
fn writers_that_append_throughout_lose_no_line() {
    let (s, done) = (table(), AtomicBool::new(false));
    let mut rows = s.rows("t");
    let written = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let (mut held, mut lines) = (s.open_for_append("t/dt=0/part-0.log"), Vec::new());
            while !done.load(SeqCst) {
                let [a, b] = ["held", "reopened"].map(|how| format!("{how} {}", lines.len()));
                writeln!(held, "{a}").unwrap();
                s.append(
                    format!("t/dt=0/part-{}.log", 1 + lines.len() / 2 % 7),
                    format!("{b}\n"),
                );
                lines.extend([a, b]);
                sleep(Duration::from_millis(lines.len() as u64 / 2 % 5));
            }
            lines
        });
        let ran: Vec<_> = (0..25).map(|_| s.run(JOBS[2].0)).collect();
        done.store(true, SeqCst);
        ran.into_iter().for_each(|ran| drop(ran.exits(0)));
        writer.join().unwrap()
    });
    s.ok(JOBS[2].0);
    let partition = rows.get_mut(std::path::Path::new("dt=0")).unwrap();
    partition.extend(written);
    partition.sort();
    assert!(s.rows("t") == rows);
}

#[test]
fn a_file_size_limit_is_an_ordinary_error() {
    let s = table();
    s.shell("ulimit -f 4; combiner -path t -a --in-place")
        .exits(1)
        .says("File too large");
    assert_no_litter(&s);
}

#[test]
#[ignore = "needs root, to mount a small file system"]
fn as_root_a_full_disk_loses_nothing_and_a_rerun_finishes() {
    let s = table();
    let script = r#"
        rows() { find "$@" -type f -not -path '*/.*' -exec cat {} + | sort | cksum; }
        expected=$(rows t); mkdir disk; failures=0
        for spare in 0 4 8 24 60 100 120 140 160; do
            mount -t tmpfs -o size=64m tmpfs disk; cp -r t disk; cd disk
            mount -o remount,size=$(($(df -k --output=used . | tail -1) + spare))k .
            combiner -path t -a --in-place -q 2> ../error || { grep -q 'No space' ../error; failures=$((failures + 1)); }
            test "$(rows t)" = "$expected"
            mount -o remount,size=64m .
            combiner -path t -a --in-place -q; combiner verify t -q
            test "$(rows t)" = "$expected"; test "$(ls -A t/dt=3)" = bigfile1.log
            cd ..; umount disk
        done
        test $failures -ge 5"#;
    s.write("script", script);
    s.shell("unshare --mount bash -ex script").exits(0);
}

#[test]
#[ignore = "needs root, to mount small file systems"]
fn as_root_outputs_need_only_their_own_size_with_or_without_direct_writes() {
    let s = Scratch::new();
    let script = r#"
        mkdir in disk; for n in 1 2 3 4 5 6 7 8; do seq $n 450000 > in/$n.log; done
        for kind in 'tmpfs -o size=30m' ramfs; do
            mount -t $kind none disk
            combiner -path in -opath disk -size 4 -q
            cat in/* | cmp - <(cat disk/bigfile*)
            umount disk
        done"#;
    s.write("script", script);
    s.shell("unshare --mount bash -ex script").exits(0);
}
