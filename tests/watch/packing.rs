use std::io::Write;
use std::time::Duration;
use std::{fs, thread};

use crate::support::numbered_lines;
use crate::{ONCE, Running, Scratch, eventually};

const WATCH: &str = "watch -path in -opath out --poll 10ms";

#[test]
fn what_was_delivered_stays_delivered_and_no_name_comes_twice() {
    for policy in ["keep", "delete", "move:done", "rename:.done"] {
        let s = Scratch::new();
        for round in ["1", "2", "3"] {
            let _ = fs::remove_file(s.path("in/reused.log"));
            s.write("in/reused.log", format!("r{round}\n"))
                .write(format!("in/{round}.log"), round);
            s.ok(&format!("{WATCH} {ONCE} --sources {policy}"))
                .says("delivered 2 files");
            s.consume();
        }
        assert_eq!(
            s.lines("taken"),
            ["1", "2", "3", "r1", "r2", "r3"],
            "{policy}"
        );
    }
}

#[test]
fn a_compaction_of_the_table_makes_the_watcher_repeat_nothing() {
    let s = Scratch::new();
    for name in ["a", "b", "c"] {
        s.write(format!("in/{name}"), name)
            .ok(&format!("{WATCH} {ONCE}"));
    }
    fs::remove_file(s.path("out").join(&s.ls("out")[0])).unwrap();
    let watcher = s.watcher(&format!("{WATCH} --settle 0 --max-wait 0"));
    s.ok("-path out --in-place").says("Packed 2 files");
    watcher.stop();
    s.write("in/d", "d")
        .run(&format!("{WATCH} {ONCE} --sources delete"))
        .exits(1)
        .says("only copy");
    assert_eq!(s.lines("out"), ["b", "c", "d"]);
    assert_eq!(s.ls("in"), ["a"]);
    s.ok(&format!("{WATCH} {ONCE} --sources move:done"));
    assert_eq!((s.count("in"), s.ls("done")), (0, vec!["a".into()]));
    assert_eq!(s.lines("out"), ["b", "c", "d"]);
}

#[test]
fn grown_and_rotated_logs_are_delivered_once() {
    let s = Scratch::new();
    s.write("in/app.log", "1\n");
    let watcher = s.watcher(&format!("{WATCH} --settle 50ms --max-wait 0"));
    eventually(|| s.count("out") == 1);
    s.append("in/app.log", "2\n");
    eventually(|| s.count("out") == 2);
    s.consume();
    s.append("in/app.log", "3\n");
    fs::rename(s.path("in/app.log"), s.path("in/app.log.1")).unwrap();
    s.write("in/app.log", "4\n");
    eventually(|| s.count("out") > 0);
    watcher.stop();
    s.ok(&format!("{WATCH} {ONCE}"));
    s.consume();
    assert_eq!(s.lines("taken"), ["1", "2", "3", "4"]);
}

#[test]
fn only_full_outputs_are_written_before_max_wait() {
    for flags in ["", "--ordered", "--compress snappy"] {
        let s = Scratch::new();
        let mut random = fastrand::Rng::with_seed(1);
        for file in 0..25 {
            let line: String = (0..1023).map(|_| random.alphanumeric()).collect();
            s.write(format!("in/{file}"), line + "\n");
        }
        let watcher = s.watcher(&format!(
            "{WATCH} -size 10.5k --settle 0 --max-wait 1h --sources delete {flags}"
        ));
        s.until_metric("backlog_files", 5);
        watcher.stop();
        assert_eq!((s.count("in"), s.count("out")), (5, 2), "{flags}");
    }
}

#[test]
fn a_steady_trickle_does_not_put_off_max_wait() {
    let s = Scratch::new();
    s.write("in/first", "x\n");
    let watcher = s.watcher(&format!("{WATCH} --settle 0 --max-wait 500ms"));
    eventually(|| {
        s.write(format!("in/{}", s.count("in")), "x\n");
        s.count("out") > 0
    });
    assert!(watcher.stop().contains("delivered"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_slow_upload_that_is_to_go_is_taken_only_when_it_is_closed() {
    let s = Scratch::new();
    s.write("in/quick", "quick\n");
    let mut upload = s.open_for_append("in/slow");
    upload.write_all(b"first\n").unwrap();
    let watcher = s.watcher(&format!("{WATCH} --settle 0 --max-wait 0 --sources delete"));
    thread::sleep(Duration::from_millis(200));
    assert_eq!(s.lines("out"), ["quick"]);
    drop(upload);
    eventually(|| s.count("out") == 2);
    assert_eq!(watcher.stop().matches("open for writing").count(), 1);
}

#[test]
fn escapes_follow_the_mtime_in_the_given_zone() {
    let s = Scratch::new();
    s.write("in/a", "a\n").write("in/b", "b\n");
    s.shell("touch -d 2026-03-01T14:59:00Z in/a; touch -d 2026-03-01T15:00:00Z in/b")
        .exits(0);
    s.ok(&format!(
        "watch -path in -opath 100%%/dt=%Y-%m-%d --time-zone GMT+9 {ONCE}"
    ));
    assert_eq!(s.lines("100%/dt=2026-03-01"), ["a"]);
    assert_eq!(s.lines("100%/dt=2026-03-02"), ["b"]);
    s.ok("verify 100%");
}

#[test]
fn a_bad_file_goes_to_the_error_directory_or_is_told_once() {
    let s = Scratch::new();
    s.write("in/bad.gz", "not gzip").write("in/a", "a\n");
    let watcher = s.watcher(&format!("{WATCH} --settle 0 --max-wait 0"));
    s.write("in/b", "b\n");
    eventually(|| s.count("out") == 2);
    assert_eq!(watcher.stop().matches("bad.gz").count(), 1);

    s.run(&format!("{WATCH} {ONCE} -a --error-dir in/errors"))
        .exits(1);
    assert_eq!(s.read("in/errors/bad.gz"), "not gzip");
    assert!(s.read("in/errors/bad.gz.reason").contains("named as gzip"));
    s.ok(&format!("{WATCH} {ONCE} -a --error-dir in/errors"));
    assert_eq!(s.lines("out"), ["a", "b"]);
}

#[test]
fn an_outage_of_the_destination_is_waited_out() {
    let s = Scratch::new();
    s.write("in/a", "a\n");
    let watcher = s.watcher(&format!(
        "{WATCH} --settle 0 --max-wait 0 --sources delete --error-dir errors"
    ));
    s.shell("mv out away; touch out").exits(0);
    s.write("in/b", "b\n").until_metric("stalled", 1);
    s.shell("rm out; mv -T away out").exits(0);
    eventually(|| s.count("out") == 2);
    assert!(watcher.stop().contains("trying again"));
    assert_eq!((s.lines("out").len(), s.count("errors")), (2, 0));
}

#[test]
fn two_watchers_that_are_killed_again_and_again_double_nothing() {
    for policy in ["keep", "delete"] {
        let (s, mut random) = (Scratch::new(), fastrand::Rng::with_seed(7));
        let command = format!("{WATCH} -size 1k --settle 0 --max-wait 0 --sources {policy}");
        for round in 0..12 {
            for file in 0..10 {
                s.write(
                    format!("in/{round}-{file}"),
                    numbered_lines(format!("{round}-{file}"), 20),
                );
            }
            let _both = [(); 2].map(|()| Running::start(s.command(&command)));
            thread::sleep(Duration::from_millis(random.u64(5..150)));
        }
        s.ok(&format!("{command} --once"));
        let mut lines = s.lines("out");
        assert_eq!(lines.len(), 2400, "{policy}");
        lines.dedup();
        assert_eq!(lines.len(), 2400, "{policy}");
    }
}

#[test]
fn the_ledger_forgets_what_can_never_matter_again() {
    let s = Scratch::new();
    s.write("in/kept", "kept\n");
    let watcher = s.watcher(&format!("{WATCH} --settle 0 --max-wait 0"));
    for file in 0..66 {
        eventually(|| s.count("out") == 1);
        fs::remove_file(s.path("out").join(&s.ls("out")[0])).unwrap();
        let _ = fs::remove_file(s.path(format!("in/{}", file - 1)));
        s.write("new", "x\n");
        fs::rename(s.path("new"), s.path(format!("in/{file}"))).unwrap();
    }
    eventually(|| s.count("out") == 1);
    watcher.stop();
    assert!(ledger_bytes(&s) < 2500, "{}", ledger_bytes(&s));
    assert_eq!(s.ok(&format!("{WATCH} {ONCE}")).stdout, "");
}

#[test]
fn a_header_that_deleted_sources_showed_is_still_known() {
    let s = Scratch::new();
    let command = format!("{WATCH} {ONCE} --sources delete");
    s.write("in/1.csv", "who,where\nann,rome\n")
        .write("in/2.csv", "who,where\nbob,oslo\n")
        .ok(&format!("{command} --header yes"));
    s.consume();
    s.write("in/3.csv", "who,where\ncy,bern\n").ok(&command);
    // The header is dropped from the source's place in its output.
    let listed = s.ok("ls out -name 3.csv --json").stdout;
    assert!(listed.contains(r#""length":8"#), "{listed}");
}

#[test]
fn mistakes_end_the_watcher_at_once() {
    let s = Scratch::new();
    s.write("in/a", "a\n");
    s.run("watch -path in").exits(2).says("-opath is missing");
    s.run("watch -path in -opath in")
        .exits(2)
        .says("taken for new files");
    s.run("watch -path in -opath out/%E")
        .exits(2)
        .says("write %%");
    s.run("watch -path typo -opath out")
        .exits(1)
        .says("does not exist");
    s.ok("watch -path in -opath out --dry-run");
    assert_eq!(s.ls_all("."), ["in"]);
}

#[test]
fn an_error_directory_that_cannot_be_made_holds_up_no_other_file() {
    let s = Scratch::new();
    s.write("in/sub/bad.gz", "not gzip").write("errors/sub", "");
    let watcher = s.watcher(&format!(
        "{WATCH} -a --settle 0 --max-wait 0 --error-dir errors"
    ));
    s.write("in/a", "a\n").until_metric("files_delivered", 1);
    fs::remove_file(s.path("errors/sub")).unwrap();
    eventually(|| s.path("errors/sub/bad.gz.reason").exists());
    assert!(!watcher.stop().contains("trying again"));
}

#[test]
fn verify_checks_the_deliveries_that_are_still_there() {
    let s = Scratch::new();
    let copy = format!("copy --watch -update {ONCE} in out");
    s.write("in/a", "1\n").write("in/b", "b\n").ok(&copy);
    s.append("in/a", "2\n");
    s.ok(&copy);
    fs::remove_file(s.path("out/b")).unwrap();
    s.ok("verify out")
        .says("Checked 1 output")
        .says("Not checked: 2 outputs");
    s.write("out/a", "1\n3\n")
        .run("verify out")
        .exits(1)
        .says("checksum");
}

#[test]
fn a_signal_ends_the_wait_for_a_watchers_lock() {
    let s = Scratch::new();
    s.write("in/a", "a\n").ok(&format!("{WATCH} {ONCE}"));
    let lock = fs::File::options()
        .write(true)
        .open(s.path("out/.combiner/.lock"))
        .unwrap();
    lock.lock().unwrap();
    s.shell("timeout --foreground --preserve-status -k 20 1 combiner -path in -opath out")
        .says("interrupted");
}

#[test]
fn kept_sources_that_were_compacted_in_place_are_not_delivered_again() {
    let s = Scratch::new();
    let watch = format!("watch {ONCE} -path t -a -opath out");
    s.write("t/x/a", "a\n").write("t/x/b", "b\n").ok(&watch);
    s.ok("-path t -a --in-place");
    // Enough commits for a review of the ledger, which must not forget the merged sources.
    let mut expected = vec!["a".to_owned(), "b".into()];
    for number in 100..170 {
        s.write(format!("t/y/{number}"), format!("c{number}\n"))
            .ok(&watch);
        expected.push(format!("c{number}"));
    }
    assert_eq!(s.lines("out"), expected);
}

#[test]
fn a_source_whose_output_was_removed_is_not_deleted() {
    let s = Scratch::new();
    s.write("in/a", "a\n").ok("-path in -opath out");
    fs::remove_file(s.path("out/bigfile1")).unwrap();
    s.run(&format!("{WATCH} {ONCE} --sources delete"));
    assert_eq!([s.lines("in"), s.lines("out")].concat(), ["a"]);
}

fn ledger_bytes(s: &Scratch) -> usize {
    s.tree("out/.combiner").values().map(Vec::len).sum()
}

#[test]
fn a_growing_log_and_a_directory_that_is_away_outlast_the_ledgers_review() {
    let (s, command) = (Scratch::new(), format!("{WATCH} {ONCE} -a"));
    s.write("in/sub/kept", "kept\n").ok(&command);
    s.shell("mv in/sub away; mkdir in/sub; echo other > in/sub/other")
        .exits(0);
    let mut sizes = Vec::new();
    for line in 0..200 {
        s.consume();
        s.append("in/app.log", format!("{line}\n"));
        s.ok(&command);
        sizes.push(ledger_bytes(&s));
    }
    let (early, late) = (sizes[..70].iter().max(), sizes[130..].iter().max());
    assert!(*late.unwrap() < early.unwrap() * 3 / 2, "{sizes:?}");
    s.shell("mv away/kept in/sub").exits(0);
    s.ok(&command);
    s.ok(&format!("watch -path in/sub -opath out/sub {ONCE}"));
    s.consume();
    assert_eq!(s.lines("taken"), s.lines("in"));
}

#[test]
fn a_keeping_watcher_without_its_ledger_refuses_to_deliver_again() {
    let (s, command) = (Scratch::new(), format!("{WATCH} {ONCE}"));
    s.write("in/a", "a\n").ok(&command);
    s.shell("rm -r out/.combiner").exits(0);
    s.run(&command).exits(1).says("no ledger knows it");
    assert_eq!(s.lines("out"), ["a"]);
}
