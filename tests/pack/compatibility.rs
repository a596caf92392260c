//! Every release must work with `fixtures/manifest-1`, whose `packed` was written by
//! `combiner -size 400b -path /srv/sources -a -opath /srv/packed`. Never write it again.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::Scratch;

fn with_fixture() -> Scratch {
    let s = Scratch::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/manifest-1");
    s.shell(&format!("cp -r '{fixture}'/* .")).exits(0);
    s
}

#[test]
fn outputs_of_manifest_version_1_verify_and_give_back_their_sources() {
    let s = with_fixture();
    s.ok("verify packed").says("5 outputs").says("all intact");
    s.ok("extract packed --to back");
    s.shell("gunzip sources/old.log.gz").exits(0);
    assert_eq!(s.tree("back"), s.tree("sources"));
    let restored = fs::metadata(s.path("back/b.log")).unwrap();
    assert_eq!(restored.mtime(), 1_767_225_600);
    assert_eq!(restored.mode() & 0o777, 0o640);

    s.write("packed/bigfile3", s.read("packed/bigfile3").to_uppercase());
    s.run("verify packed").exits(1).says("cut.log");
}

#[test]
fn a_ledger_of_manifest_version_1_is_continued() {
    let s = with_fixture();
    let mut expected = s.visible("packed");
    for (source, output, content) in [
        ("new/c.log", "bigfile5", "later\n"),
        ("new/dt=1/c.csv", "dt=1/bigfile2.csv", "id,name\n4,elm\n"),
    ] {
        s.write(source, content);
        expected.insert(output.into(), content.into());
    }
    s.ok("-size 400b -path new -a -opath packed");
    assert_eq!(s.visible("packed"), expected);
    s.ok("verify packed").says("7 outputs");
    let both = s.ok("extract packed --to - -name [bc].log").stdout;
    assert_eq!(both, "stopped\nlater\n");
}

#[test]
#[ignore = "needs root"]
fn as_root_sources_in_a_manifest_of_version_1_are_not_packed_again() {
    let s = with_fixture();
    let job = "mount -t tmpfs none /srv; cp -r sources /srv; echo more >> /srv/sources/b.log; \
        combiner -size 400b -path /srv/sources -a -opath packed";
    s.shell(&format!("unshare --mount sh -ec '{job}'")).exits(0);
    assert_eq!(s.read("packed/bigfile5"), "more\n");
    assert_eq!(s.visible("packed").len(), 6);
}

#[test]
fn the_first_run_that_writes_brings_manifests_of_version_1_up_to_date() {
    let s = with_fixture();
    let listed = s.ok("ls packed --json").stdout;
    s.shell("mkdir empty; combiner -path empty -opath packed")
        .exits(0);
    let names = s.ls_all("packed/.combiner");
    assert!(
        !names.iter().any(|name| name.ends_with(".jsonl")),
        "{names:?}"
    );
    assert_eq!(s.ok("ls packed --json").stdout, listed);
    s.ok("extract packed --to back");
    s.shell("gunzip sources/old.log.gz").exits(0);
    assert_eq!(s.tree("back"), s.tree("sources"));
}

/// `fixtures/commit-1` has tables whose compaction was killed before and after it published.
#[test]
fn a_commit_that_version_1_was_killed_in_is_recovered() {
    let s = Scratch::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/commit-1");
    s.shell(&format!("cp -r '{fixture}'/* .")).exits(0);
    for table in ["before", "after"] {
        s.ok(&format!("-path {table} -a --in-place"));
        assert_eq!(s.ls_all(format!("{table}/dt=1")), ["bigfile1.log"]);
        assert_eq!(s.lines(table), ["r1", "r2"]);
        s.ok(&format!("verify {table}")).says("2 sources");
    }
}

/// `fixtures/state-1` is the `/srv` of a watcher whose outputs were taken, a job with
/// `--state-dir`, and a Slurper that was killed before it moved its source.
#[test]
#[ignore = "needs root"]
fn as_root_the_state_of_version_1_carries_on() {
    let s = Scratch::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/state-1");
    s.shell(&format!(
        "cp -r '{fixture}' srv; mkdir srv/slurper/{{work,done,error}}"
    ))
    .exits(0);
    s.append("srv/drop/a.log", "c\n");
    s.append("srv/kept/k.log", "l\n");
    let jobs = "mount --bind srv /srv; cd /srv; \
        combiner watch --once --settle 0 -path drop -opath delivered; \
        combiner -path kept -opath packed; \
        combiner slurper --config-file slurper.conf --once --settle 0";
    s.shell(&format!("unshare --mount sh -ec '{jobs}'"))
        .exits(0);
    assert_eq!(s.lines("srv/delivered"), ["c"]);
    assert_eq!(s.lines("srv/packed"), ["k", "l"]);
    for dir in ["srv/slurper/dest", "srv/slurper/done"] {
        assert_eq!(s.ls_all(dir), ["s.log"]);
    }
    assert!(s.ls_all("srv/slurper/in").is_empty());
}
