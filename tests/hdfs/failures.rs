//! Servers that stop, limits that are reached, and runs that are killed.

use std::net::TcpListener;
use std::thread;
use std::time::{Duration, Instant};

use crate::scene::{Scene, assert_same, assert_says, ends, exits, own_ha_cluster};

#[test]
#[ignore = "needs Java and Maven"]
fn a_datanode_that_stops_in_mid_write_loses_nothing() {
    let cluster = own_ha_cluster();
    let s = Scene::on(&cluster);
    let lines = s.local_logs("in", 48, 256);
    // With a second replica the pipeline is mended; with none the output is redone.
    for replicas in [2, 1] {
        let out = format!("out{replicas}");
        let words =
            format!("-path in -opath hdfs://@/{out} --bandwidth 4 --replication {replicas}");
        let run = s.start_writing(&words, &out);
        let datanode = s.ask(&format!("receiver @/{out}"));
        s.ask(&format!("stop-datanode {datanode}"));
        let outcome = run.wait_with_output().unwrap();
        let found = outcome.status.success().then(|| s.lines(&out));
        s.ask("restart-datanode");
        assert_same(&found.unwrap_or_else(|| panic!("{outcome:?}")), &lines);
    }
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_run_goes_on_through_a_namenode_failover() {
    let cluster = own_ha_cluster();
    let s = Scene::on(&cluster);
    let lines = s.logs("in", 64, 128);
    let words =
        "-size 4 -path hdfs://pair@/in -opath hdfs://pair@/out --sources delete --bandwidth 2";
    let mut run = s.start_writing(words, "out");
    assert!(run.try_wait().unwrap().is_none());
    s.ask("fail-over");
    ends(0, run);
    assert_same(&s.lines("out"), &lines);
    assert_eq!(s.visible("in"), [""; 0]);
    // The first NameNode of the settings is now the standby.
    s.run("verify hdfs://pair@/out");
}

#[test]
#[ignore = "needs Java and Maven"]
fn safe_mode_is_named() {
    let cluster = own_ha_cluster();
    let s = Scene::on(&cluster);
    s.local_logs("in", 2, 1);
    s.ask("dfsadmin -safemode enter");
    let outcome = s.combiner("-path in -opath hdfs://@/out").output().unwrap();
    s.ask("dfsadmin -safemode leave");
    assert_eq!(outcome.status.code(), Some(1));
    assert_says(
        &String::from_utf8_lossy(&outcome.stderr),
        &["safe mode", "dfsadmin"],
    );
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_full_quota_is_named_and_a_rerun_finishes_the_job() {
    for (set, clear) in [
        ("-setSpaceQuota 2500k", "-clrSpaceQuota"),
        ("-setQuota 5", "-clrQuota"),
    ] {
        let s = Scene::new();
        let lines = s.logs("in", 16, 256);
        s.fs("-mkdir @/out");
        s.ask(&format!("dfsadmin {set} @/out"));
        let words = "-size 1 --block-size 1 -path hdfs://@/in -opath hdfs://@/out --sources delete";
        assert_says(&exits(1, &mut s.combiner(words)), &["quota"]);
        s.ask(&format!("dfsadmin {clear} @/out"));
        s.run(words);
        assert_same(&s.lines("out"), &lines);
        assert_eq!(s.cluster.names(&s.at("in")), [""; 0]);
    }
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_missing_permission_is_named_and_spares_the_other_files() {
    let s = Scene::new();
    s.cluster.write(&s.at("in/open"), "open\n");
    s.cluster.write(&s.at("in/secret"), "secret\n");
    s.fs("-chmod 600 @/in/secret");
    s.fs("-chmod 755 @/in");
    for (out, culprit) in [("in/out", "WRITE"), ("out", "secret")] {
        let mut pack = s.combiner(&format!("-path hdfs://@/in -opath hdfs://@/{out}"));
        let said = exits(1, pack.env("HADOOP_USER_NAME", "bob"));
        assert_says(&said, &["Permission denied", "user=bob", culprit]);
    }
    assert_eq!(s.lines("out"), ["open"]);
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_mistyped_address_fails_within_seconds() {
    let s = Scene::new();
    let closed = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    for address in [closed.to_string(), s.ask("web-address")] {
        let start = Instant::now();
        let said = exits(
            1,
            &mut s.combiner(&format!("-path hdfs://{address}/in -opath out")),
        );
        assert_says(&said, &["no NameNode answers", &address, "RPC port"]);
        assert!(start.elapsed() < Duration::from_secs(10));
    }
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_live_run_keeps_its_lock_and_a_killed_one_loses_it_at_once() {
    let s = Scene::new();
    let lines = s.local_logs("in", 32, 256);
    let words = "-path in -opath hdfs://@/out";
    let mut first = s.start_writing(&format!("{words} --bandwidth 1"), "out");
    let said = exits(3, &mut s.combiner(words));
    assert_says(&said, &[&format!("process {}", first.id())]);
    first.kill().unwrap();
    first.wait().unwrap();
    s.run(words);
    assert_same(&s.lines("out"), &lines);
    assert_eq!(s.cluster.names(&s.at("out")), [".combiner", "bigfile1"]);
}

#[test]
#[ignore = "needs Java and Maven"]
fn compaction_killed_at_any_moment_keeps_every_line_once() {
    let s = Scene::new();
    let days = ["day=1", "day=2", "day=3"];
    let lines = days.map(|day| s.logs(&format!("model/{day}"), 6, 1));
    let compact = |round| {
        s.fs(&format!("-cp -d -t 16 @/model @/table{round}"));
        format!("-path hdfs://@/table{round} -a --in-place")
    };
    let words = compact(0);
    let start = Instant::now();
    s.run(&words);
    let whole_run = start.elapsed();
    for round in 1..12 {
        let words = compact(round);
        // Twice, so that some recoveries are killed too.
        for share in [round, 12 - round] {
            let mut run = s.combiner(&words).spawn().unwrap();
            thread::sleep(whole_run * share / 12);
            run.kill().unwrap();
            run.wait().unwrap();
        }
        s.run(&words);
        for (day, lines) in days.iter().zip(&lines) {
            let dir = format!("table{round}/{day}");
            assert_same(&s.lines(&dir), lines);
            assert_eq!(s.cluster.names(&s.at(&dir)).len(), 1, "{dir}");
        }
    }
}
