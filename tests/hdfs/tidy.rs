//! Compacting in place, disposing of sources, and the survey.

use crate::scene::{Scene, assert_same, assert_says, exits};

#[test]
#[ignore = "needs Java and Maven"]
fn compaction_keeps_rows_in_their_partitions_and_then_changes_nothing() {
    let s = Scene::new();
    let days = ["t/day=1", "t/day=2"];
    let lines = days.map(|day| s.logs(day, 10, 4));
    s.fs("-touchz @/t/day=1/_SUCCESS");
    s.run("-path hdfs://@/t -a --in-place");
    for (day, lines) in days.iter().zip(&lines) {
        assert!(matches!(&s.visible(day)[..], [only] if only.ends_with(".log")));
        assert_same(&s.lines(day), lines);
    }
    s.fs("-test -e @/t/day=1/_SUCCESS");
    let state = || s.fs("-stat %n,%b,%Y @/t/day*/*");
    let before = state();
    s.run("-path hdfs://@/t -a --in-place");
    assert_eq!(state(), before);
}

#[test]
#[ignore = "needs Java and Maven"]
fn compaction_keeps_owner_group_mode_and_acl() {
    let s = Scene::new();
    let lines = s.logs("t", 6, 1);
    s.fs("-chown alice:etl @/t/[01].log");
    s.fs("-chmod 640 @/t/[01].log");
    s.fs("-setfacl -m user:bob:rw-,group::---,group:sales:r-- @/t/[23].log");
    // New files would inherit this.
    s.fs("-setfacl -m default:user:mallory:rwx @/t");
    let accesses = || {
        let describe = |name| {
            let text = s.fs(&format!("-getfacl @/t/{name}"));
            text.split_once('\n').unwrap().1.to_owned()
        };
        let mut all: Vec<_> = s.visible("t").into_iter().map(describe).collect();
        all.sort();
        all
    };
    let mut expected = accesses();
    expected.dedup();
    s.run("-path hdfs://@/t --in-place");
    assert_eq!((accesses(), expected.len()), (expected, 3));
    assert_same(&s.lines("t"), &lines);
}

#[test]
#[ignore = "needs Java and Maven"]
fn files_whose_ownership_could_not_be_kept_are_left() {
    let s = Scene::new();
    let lines = s.logs("t", 6, 1);
    s.fs("-chmod 777 @/t");
    s.fs("-chown alice:analysts @/t/[01].log");
    s.fs("-chown alice:sales @/t/[23].log");
    s.fs("-chown bob:etl @/t/[45].log");
    let mut compact = s.combiner("-path hdfs://@/t --in-place --sources delete");
    assert_says(
        &exits(0, compact.env("HADOOP_USER_NAME", "alice")),
        &["owner"],
    );
    let names = s.visible("t");
    assert_eq!(names[..4], ["2.log", "3.log", "4.log", "5.log"]);
    assert_eq!(
        s.fs(&format!("-stat %u,%g @/t/{}", names[4])),
        "alice,analysts\n"
    );
    assert_same(&s.lines("t"), &lines);
}

#[test]
#[ignore = "needs Java and Maven"]
fn sources_go_where_they_are_told() {
    let s = Scene::new();
    let pack = |dir: &str, fate: &str| {
        let lines = s.logs(dir, 3, 1);
        s.run(&format!(
            "-path hdfs://@/{dir} -opath hdfs://@/{dir}-out --sources {fate}"
        ));
        assert_same(&s.lines(&format!("{dir}-out")), &lines);
        lines
    };
    pack("deleted", "delete");
    let lines = pack("moved", "move:hdfs://@/archive");
    assert_same(&s.lines("archive"), &lines);
    let lines = pack("fetched", "move:local-archive");
    assert_same(&s.local_lines("local-archive"), &lines);
    for dir in ["deleted", "moved", "fetched"] {
        assert_eq!(s.cluster.names(&s.at(dir)), [""; 0]);
    }
    pack("renamed", "rename:.done");
    assert_eq!(
        s.visible("renamed"),
        ["0.log.done", "1.log.done", "2.log.done"]
    );
}

#[test]
#[ignore = "needs Java and Maven"]
fn trashed_sources_lie_where_hadoop_would_put_them_and_stay_private() {
    let s = Scene::new();
    s.fs("-mkdir -p /user/carol");
    s.fs("-chown carol /user/carol");
    for content in ["first\n", "second\n"] {
        s.cluster.write(&s.at("in/a.log"), content);
        s.fs("-chown -R carol @/in");
        let mut pack = s.combiner("-path hdfs://@/in -opath hdfs://@/out --sources trash");
        exits(0, pack.env("HADOOP_USER_NAME", "carol"));
    }
    assert_eq!(s.fs("-cat /user/carol/.Trash/Current@/in/a.log"), "first\n");
    assert_eq!(
        s.fs("-cat /user/carol/.Trash/Current@/in/*").len(),
        "first\nsecond\n".len()
    );
    assert_eq!(s.fs("-stat %a /user/carol/.Trash"), "700\n");
    assert_eq!(s.lines("out"), ["first", "second"]);
    assert_eq!(s.visible("in"), [""; 0]);
}

#[test]
#[ignore = "needs Java and Maven"]
fn compaction_uses_the_trash_or_says_why_it_cannot() {
    let s = Scene::new();
    let lines = s.logs("t", 3, 1);
    s.fs("-chown -R dave @/t");
    let compact = |status| {
        exits(
            status,
            s.combiner("compact hdfs://@/t")
                .env("HADOOP_USER_NAME", "dave"),
        )
    };
    assert_says(&compact(1), &["--sources delete"]);
    assert_eq!(s.visible("t").len(), 3);
    s.fs("-mkdir -p /user/dave");
    s.fs("-chown dave /user/dave");
    assert_says(&compact(0), &["moved to the trash"]);
    assert_same(&s.lines("t"), &lines);
    let trashed = s.fs("-cat /user/dave/.Trash/Current@/t/*");
    assert_eq!(
        (trashed.lines().count(), s.visible("t").len()),
        (lines.len(), 1)
    );
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_source_reopened_in_mid_run_loses_no_line() {
    let s = Scene::new();
    let mut lines = s.logs("t", 24, 256);
    let run = s.start_writing("-path hdfs://@/t --in-place --bandwidth 2", "t");
    s.cluster.ask(&["hold", &s.at("t/0.log"), "z early\n"]);
    crate::scene::ends(0, run);
    s.cluster.ask(&["hold", &s.at("t/0.log"), "z late\n"]);
    s.ask("release @/t/0.log");
    lines.extend(["z early".into(), "z late".into()]);
    assert_same(&s.lines("t"), &lines);
    assert_eq!(s.visible("t").len(), 2);
}

#[test]
#[ignore = "needs Java and Maven"]
fn the_survey_names_the_worst_directory_first() {
    let s = Scene::new();
    s.logs("t/few", 3, 1);
    s.logs("t/many", 12, 1);
    let said = s.run("survey hdfs://@/t");
    assert_says(&said, &["15 files", "--in-place"]);
    assert!(
        said.find("many").unwrap() < said.find("few").unwrap(),
        "{said}"
    );
}

#[test]
#[ignore = "needs Java and Maven"]
fn compaction_keeps_the_highest_replication() {
    let s = Scene::new();
    s.logs("t", 4, 1);
    s.fs("-setrep 5 @/t/2.log");
    s.run("-path hdfs://@/t --in-place");
    assert_eq!(s.fs("-stat %r @/t/*.log"), "5\n");
}
