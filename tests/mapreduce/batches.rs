//! Batches of directories, and refusals. These need no cluster.

use crate::support::{Scratch, numbered_lines};

fn table() -> Scratch {
    let scratch = Scratch::new();
    for day in 1..=11 {
        for file in 0..4 {
            // Two directories below a partition share its outputs.
            let path = format!("in/day={day}/host{}/{file}.log", file % 2);
            scratch.write(&path, numbered_lines(&path, 20));
        }
    }
    scratch.write("in/loose.log", "loose\n");
    scratch.write("in/zoo/loose.log", "also loose\n");
    scratch.write("in/day=3/.hidden", "passed over\n");
    scratch
}

#[test]
fn batches_give_the_outputs_and_totals_of_one_listing() {
    for layout in ["", "--keep-dirs", "--flatten"] {
        let scratch = table();
        let pack = |to: &str| format!("-size 2k -path in -a --json {layout} -opath {to}");
        let whole = scratch.ok(&pack("whole")).json();
        let batched = scratch.ok(&pack("batched --batch-files 5")).json();
        assert_eq!(scratch.visible("batched"), scratch.visible("whole"));
        for total in ["matched", "packed", "packed_bytes", "skipped"] {
            assert_eq!(batched[total], whole[total], "{total}");
        }
        let again = scratch.ok(&pack("batched --batch-files 9")).json();
        assert_eq!(again["already_packed"], 46);
        scratch.ok("verify batched");
    }
}

#[test]
fn each_batch_is_committed_by_itself() {
    let scratch = table();
    scratch.ok("-path in -a -opath out --batch-files 24");
    let ledger = scratch.ls_all("out/.combiner");
    let manifests = ledger.iter().filter(|name| name.starts_with(".manifest"));
    assert_eq!(manifests.count(), 2, "{ledger:?}");
}

#[test]
fn a_source_moved_to_another_batch_is_not_packed_again() {
    let scratch = table();
    let pack = "-path in -a -opath out --batch-files 4 --json";
    scratch.ok(pack);
    scratch
        .shell("mv in/day=1/host0/0.log in/day=9/moved.log")
        .exits(0);
    assert_eq!(scratch.ok(pack).json()["packed"], 0);
}

#[test]
fn a_refusal_in_the_last_batch_comes_before_any_change() {
    let scratch = table();
    scratch.write("out/day=11/bigfile1", "a stranger\n");
    let before = scratch.tree("");
    let strangers = scratch.run("-path in -a -opath out --batch-files 4");
    strangers.exits(1).says("is named like an output");
    assert_eq!(scratch.tree(""), before);

    scratch.write("in/zoo/_delta_log/00000000000000000000.json", "{}");
    let before = scratch.tree("");
    let managed = scratch.run("-path in -a -opath other --batch-files 4");
    managed.exits(1).says("Delta");
    assert_eq!(scratch.tree(""), before);
}

#[test]
fn another_roots_outputs_are_not_packed_with_their_sources() {
    let scratch = table();
    let lines = scratch.lines("in");
    scratch.ok("-path in/day=1 -a -opath in/day=9/packed");
    scratch.ok("-path in -a -opath out --batch-files 4");
    assert_eq!(scratch.lines("out"), lines);
}

#[test]
fn local_paths_are_refused_on_a_cluster() {
    let scratch = table();
    for command in ["-path in -opath out", "copy in out"] {
        let ran = scratch.run(&format!("{command} --engine mapreduce"));
        ran.exits(2).says("the cluster's nodes cannot see");
        assert_eq!(scratch.ls_all(""), ["in"]);
    }
}
