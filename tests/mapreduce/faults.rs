//! Maps and drivers that die, and errors that must reach the user.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::site::{IN_CLIENT, ON_YARN, Site, eventually};
use crate::support::Ran;

/// With this, a shard takes about two seconds.
const SLOWLY: &str = "--bandwidth 16k";
const PACK: &str = "-size 16k -path @/in -opath";

/// A site with the sources, and with a single machine's outputs.
fn site() -> Site<'static> {
    let site = Site::new();
    site.logs("in", 160);
    site.upload("in");
    site.run(&format!("{PACK} @/single")).exits(0);
    site
}

/// A stand-in for the nodes' binary.
fn script(site: &Site, body: &str) -> String {
    site.local.write("node.sh", format!("#!/bin/sh\n{body}\n"));
    let path = site.local.path("node.sh");
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    format!("--node-binary {}", path.display())
}

/// Has every map add its process id to the file `pids`.
fn recording_pids(site: &Site) -> String {
    let (pids, binary) = (site.local.path("pids"), env!("CARGO_BIN_EXE_combiner"));
    site.local.write("pids", "");
    script(
        site,
        &format!("[ $1 = map ] && echo $$ >>{pids:?}\nexec {binary:?} \"$@\""),
    )
}

fn pids(site: &Site) -> Vec<Pid> {
    let pid = |line: &str| Pid::from_raw(line.parse().unwrap()).unwrap();
    site.local.read("pids").lines().map(pid).collect()
}

fn await_path(site: &Site, driver: &mut Child, text: &str, count: usize) {
    eventually(|| {
        assert_eq!(driver.try_wait().unwrap(), None, "the driver has ended");
        (site.find(text).len() >= count).then_some(())
    });
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_killed_map_is_tried_again_and_leaves_nothing() {
    let site = site();
    let command = format!("{PACK} @/out {ON_YARN} {SLOWLY} {}", recording_pids(&site));
    let mut driver = site.command(&command).spawn().unwrap();
    await_path(&site, &mut driver, "out/.cmb-", 1);
    (pids(&site).into_iter()).for_each(|map| kill_process(map, Signal::KILL).unwrap());
    Ran::from(driver.wait_with_output().unwrap()).exits(0);
    assert!(pids(&site).len() > 2, "no map was tried again");
    assert_eq!(site.visible("out"), site.visible("single"));
    site.assert_tidy();
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_killed_drivers_shards_are_not_done_again_and_its_job_does_no_harm() {
    let site = site();
    let job = "-Dmapreduce.job.name=orphan";
    let command = format!("{PACK} @/out {ON_YARN} {SLOWLY} {job}");
    let mut driver = site.command(&command).spawn().unwrap();
    await_path(&site, &mut driver, "/.done-", 3);
    driver.kill().unwrap();
    driver.wait().unwrap();

    let spool = site.find("/.job-").swap_remove(0);
    assert_eq!(site.cluster.fs(&["-stat", "%a", &spool]), "700\n");
    let outputs_of = |done: &String| {
        let receipts: serde_json::Value = serde_json::from_slice(&site.cluster.read(done)).unwrap();
        let id = receipts[0]["results"][0]["outputs"][0]["id"]
            .as_str()
            .unwrap();
        format!("{}/out/.cmb-{id}.new", site.dir)
    };
    let finished: Vec<_> = site.find("/.done-").iter().map(outputs_of).collect();
    let stamp = |path: &str| site.cluster.fs(&["-stat", "%Y %b", path]);
    let reusable = stamp(&finished[0]);
    site.cluster.write(&finished[1], "damaged\n");

    // The first job is still at work, and the second is cut for another number of maps.
    let rerun = format!("{PACK} @/out {}", IN_CLIENT.replace("-m 2", "-m 1"));
    site.run(&rerun).exits(0).says("Packed 160 files");
    assert!(stamp(&format!("{}/out/bigfile*", site.dir)).contains(&reusable));
    eventually(|| (site.jobs("orphan") == ["root.default SUCCEEDED"]).then_some(()));
    assert_eq!(site.visible("out"), site.visible("single"));
    site.assert_tidy();
}

#[test]
#[ignore = "needs Java and Maven"]
fn ctrl_c_kills_the_job() {
    let site = site();
    let command = format!("{PACK} @/out {ON_YARN} {SLOWLY} -Dmapreduce.job.name=stopped");
    let driver = site.command(&command).spawn().unwrap();
    eventually(|| site.jobs("stopped").pop());
    kill_process(Pid::from_child(&driver), Signal::INT).unwrap();
    Ran::from(driver.wait_with_output().unwrap()).says("interrupted");
    eventually(|| (site.jobs("stopped") == ["root.default KILLED"]).then_some(()));
    site.assert_tidy();
}

#[test]
#[ignore = "needs Java and Maven"]
fn errors_on_the_nodes_reach_the_user() {
    let site = Site::new();
    site.logs("in", 4);
    site.local
        .write("in/cut.log.gz", b"\x1f\x8b\x08\0\0\0\0\0\0\x03cut");
    site.upload("in");
    let pack = |more: &str| {
        site.run(&format!("{PACK} @/out {IN_CLIENT} {more}"))
            .exits(1)
    };

    let loader = "./combiner: /lib64/libc.so.6: version \\`GLIBC_2.34' not found (required by x)";
    let old_library = script(&site, &format!("echo \"{loader}\" >&2; exit 1"));
    pack(&old_library)
        .says("cannot run on the nodes")
        .says("GLIBC_2.34' not found");
    site.assert_tidy();

    // Room for the job's files, but not for an output's block.
    let out = format!("{}/out", site.dir);
    site.cluster
        .ask(&["dfsadmin", "-setSpaceQuota", "2g", &out]);
    pack("--block-size 4GB").says("a map of job_").says("quota");
    site.assert_tidy();

    pack("").says("Packed 4 files").says("in/cut.log.gz");
    site.assert_tidy();
}
