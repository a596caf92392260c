//! Packing to, from and within HDFS.

use std::fs;

use crate::scene::{Scene, assert_same, assert_says, exits, own_ha_cluster, sorted_lines};

#[test]
#[ignore = "needs Java and Maven"]
fn every_direction_keeps_every_line() {
    let s = Scene::new();
    let lines = s.logs("in", 30, 100);
    s.run("-size 1 -path in -opath hdfs://@/up");
    s.run("-size 1 -path hdfs://@/in -opath hdfs://@/across");
    s.run("-size 1 -path hdfs://@/in -opath down");
    for dir in ["up", "across"] {
        assert_eq!(s.visible(dir), ["bigfile1", "bigfile2", "bigfile3"]);
        assert_same(&s.lines(dir), &lines);
    }
    assert_same(&s.local_lines("down"), &lines);
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_large_file_is_cut_at_line_ends() {
    let s = Scene::new();
    let lines = s.logs("in", 1, 11_000);
    s.run("-size 4 -path hdfs://@/in -opath hdfs://@/out");
    assert_eq!(s.visible("out").len(), 3);
    assert_same(&s.lines("out"), &lines);
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_rerun_packs_only_what_is_new_however_the_cluster_is_spelled() {
    let s = Scene::new();
    s.cluster.write(&s.at("in/a.log"), "a\n");
    s.cluster.write(&s.at("in/b.txt"), "not asked for\n");
    s.run("-path hdfs://@/in/*.log -opath hdfs://@/out");
    let settings = s.cluster.options().settings;
    let (_, default) = settings
        .iter()
        .find(|(key, _)| key == "fs.defaultFS")
        .unwrap();
    for cluster in ["hdfs:", default, &default.replace("localhost", "127.0.0.1")] {
        s.run(&format!(
            "-path {cluster}@/in/ -name *.log -opath {cluster}@/out"
        ));
        assert_eq!(s.visible("out"), ["bigfile1"], "{cluster}");
    }
    s.fs("-mv @/in/a.log @/in/rotated.log");
    s.cluster.write(&s.at("in/a.log"), "new\n");
    s.run("-path hdfs://@/in/*.log -opath hdfs://@/out");
    assert_eq!(s.lines("out"), ["a", "new"]);
}

#[test]
#[ignore = "needs Java and Maven"]
fn without_settings_two_names_for_a_namenode_are_one_cluster() {
    let s = Scene::new();
    let settings = s.cluster.options().settings;
    let default = settings.iter().find(|(key, _)| key == "fs.defaultFS");
    let by_name = &default.unwrap().1;
    let by_number = &by_name.replace("localhost", "127.0.0.1");
    let bare =
        |status, words: String| exits(status, s.combiner(&words).env_remove("HADOOP_CONF_DIR"));
    let mut expected = Vec::new();
    for (cluster, line) in [(by_name, "a"), (by_number, "b"), (by_name, "c")] {
        s.cluster
            .write(&s.at(&format!("in/{line}")), format!("{line}\n"));
        bare(0, format!("-path {cluster}@/in -opath {cluster}@/out"));
        expected.push(line);
        assert_eq!(s.lines("out"), expected);
    }
    let onto_itself = bare(1, format!("copy -update {by_name}@/in {by_number}@/in/sub"));
    assert_says(&onto_itself, &["lies inside it"]);
}

#[test]
#[ignore = "needs Java and Maven"]
fn outputs_can_be_listed_verified_and_extracted() {
    let s = Scene::new();
    let lines = s.logs("in", 3, 2);
    s.run("-path hdfs://@/in -opath hdfs://@/out");
    assert_says(&s.run("ls hdfs://@/out"), &["2.log", "bigfile1"]);
    s.run("verify hdfs://@/out");
    s.run("extract hdfs://@/out --to back");
    assert_same(&s.local_lines("back"), &lines);
    s.run("extract hdfs://@/out --to hdfs://@/back");
    assert_same(&s.lines("back"), &lines);
    assert_eq!(
        s.fs("-stat %n,%a,%Y @/back/*.log"),
        s.fs("-stat %n,%a,%Y @/in/*")
    );

    let mut damaged = s.cluster.read(&s.at("out/bigfile1"));
    damaged[3000] ^= 1;
    s.cluster.write(&s.at("out/bigfile1"), damaged);
    assert_says(
        &exits(1, &mut s.combiner("verify hdfs://@/out")),
        &["1.log"],
    );
}

#[test]
#[ignore = "needs Java and Maven"]
fn every_output_is_one_block() {
    let s = Scene::new();
    let lines = s.local_logs("in", 20, 256);
    let pack = |flags: &str, out: &str| {
        let said = s.run(&format!("{flags} -path in -opath hdfs://@/{out}"));
        assert_same(&s.lines(out), &lines);
        for name in s.visible(out) {
            assert_eq!(s.ask(&format!("blocks @/{out}/{name}")), "1");
        }
        (s.fs(&format!("-stat %b,%o,%r @/{out}/bigfile1")), said)
    };
    let (layout, said) = pack("-Ddfs.blocksize=1m -size 3", "above");
    assert_eq!(layout, "3145728,3145728,1\n");
    assert_says(&said, &["block size"]);
    assert_eq!(
        pack("-Ddfs.blocksize=2m -size block", "asked").0,
        "2097152,2097152,1\n"
    );
    assert_eq!(pack("-size block", "server").0, "5242880,134217728,1\n");
    assert_eq!(
        pack("-size 1 --block-size 4 --replication 2", "given").0,
        "1048576,4194304,2\n"
    );
    pack("-Ddfs.blocksize=1m -size 1.3", "odd");
    exits(
        2,
        &mut s.combiner("-size 4 --block-size 2 -path in -opath hdfs://@/never"),
    );
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_file_held_open_by_a_java_writer_waits_for_a_later_run() {
    let s = Scene::new();
    s.cluster.write(&s.at("in/closed"), "closed\n");
    s.cluster.write(&s.at("in/reopened"), "old\n");
    s.cluster.ask(&["hold", &s.at("in/reopened"), "appended\n"]);
    s.cluster.ask(&["hold", &s.at("in/new"), "flushed\n"]);
    let words = "-path hdfs://@/in -opath hdfs://@/out --sources delete";
    assert_says(&s.run(words), &["writ"]);
    assert_eq!(s.lines("out"), ["closed"]);

    s.cluster.ask(&["hold", &s.at("in/new"), "late\n"]);
    s.ask("release @/in/new");
    s.ask("release @/in/reopened");
    s.run(words);
    assert_eq!(
        s.lines("out"),
        sorted_lines("closed\nold\nappended\nflushed\nlate")
    );
}

#[test]
#[ignore = "needs Java and Maven"]
fn outputs_belong_to_the_hadoop_user_and_stay_as_private_as_their_sources() {
    let s = Scene::new();
    s.logs("in", 2, 1);
    s.fs("-chown -R alice:etl @/in");
    s.fs("-chmod 640 @/in/0.log");
    s.fs("-setfacl -m default:user:bob:rwx @");
    let mut pack = s.combiner("-path hdfs://@/in -opath hdfs://@/out");
    exits(0, pack.env("HADOOP_USER_NAME", "alice"));
    assert_eq!(s.fs("-stat %u,%g,%a @/out/bigfile1"), "alice,etl,640\n");
    assert!(!s.fs("-getfacl @/out/bigfile1").contains("bob"));
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_dry_run_writes_nothing() {
    let s = Scene::new();
    s.logs("in", 3, 1);
    let before = s.fs("-ls -R @");
    s.run("-path hdfs://@/in -opath hdfs://@/out --dry-run");
    s.run("-path hdfs://@/in --in-place --sources trash --dry-run");
    assert_eq!(s.fs("-ls -R @"), before);
}

#[test]
#[ignore = "needs Java and Maven"]
fn settings_are_found_through_hadoop_home() {
    let s = Scene::new();
    let lines = s.local_logs("in", 2, 1);
    let conf = s.local.path().join("home/etc/hadoop");
    fs::create_dir_all(&conf).unwrap();
    fs::copy(
        s.cluster.dir.join("conf/core-site.xml"),
        conf.join("core-site.xml"),
    )
    .unwrap();
    let mut pack = s.combiner("-path in -opath hdfs://@/out");
    pack.env_remove("HADOOP_CONF_DIR").env_remove("HADOOP_HOME");
    assert_says(&exits(2, &mut pack), &["HADOOP_CONF_DIR"]);
    exits(0, pack.env("HADOOP_HOME", "home"));
    assert_same(&s.lines("out"), &lines);
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_viewfs_path_and_its_target_are_one_place() {
    let cluster = own_ha_cluster();
    let s = Scene::on(&cluster);
    cluster.write("/behind-viewfs/in/a", "a\n");
    s.run("-path viewfs://all/mounted/i* -opath viewfs://all/mounted/out");
    s.run("-path hdfs://pair/behind-viewfs/in -opath hdfs://pair/behind-viewfs/out");
    assert_eq!(s.fs("-cat viewfs://all/mounted/out/bigfile*"), "a\n");
}

#[test]
#[ignore = "needs Java and Maven"]
fn erasure_coded_files_are_read_but_not_written() {
    let cluster = own_ha_cluster();
    let s = Scene::on(&cluster);
    s.ask("erasure-code @/ec");
    let lines = [s.logs("ec/large", 1, 3000), s.logs("ec/small", 3, 1)].concat();
    s.run("-path hdfs://@/ec -a -opath hdfs://@/out");
    assert_same(&s.lines("out"), &lines);
    s.run("copy -p hdfs://@/ec/small hdfs://@/preserved");
    s.run("copy hdfs://@/ec/small hdfs://@/plain");
    let replicas = |dir| s.fs(&format!("-stat %r @/{dir}/0.log"));
    assert_eq!(replicas("preserved"), replicas("plain"));
    assert_ne!(replicas("preserved"), "1\n");

    let before = s.fs("-ls -R @/ec");
    for words in [
        "-path ec/small -opath hdfs://@/ec/out",
        "-path hdfs://@/ec -a --in-place",
    ] {
        assert_says(
            &exits(1, &mut s.combiner(words)),
            &["erasure-coded", "RS-2-1"],
        );
    }
    assert_eq!(s.fs("-ls -R @/ec"), before);
}

#[test]
#[ignore = "needs Java and Maven"]
fn encryption_zones_are_refused_by_name() {
    let cluster = own_ha_cluster();
    let s = Scene::on(&cluster);
    s.ask("encrypt @/zone");
    s.logs("zone/in", 2, 1);
    let before = s.fs("-ls -R @/zone");
    for words in [
        "-path zone/in -opath hdfs://@/zone/out",
        "-path hdfs://@/zone/in -opath out --sources delete",
        "-path hdfs://@/zone/in --in-place",
    ] {
        assert_says(&exits(1, &mut s.combiner(words)), &["encryption zone"]);
    }
    let raw = format!("hdfs:///.reserved/raw{}", s.at("zone/in"));
    for words in [
        format!("-path {raw} -opath out --sources delete"),
        format!("copy {raw} hdfs://@/copy"),
    ] {
        assert_says(&exits(1, &mut s.combiner(&words)), &["/.reserved"]);
    }
    assert_eq!(s.fs("-ls -R @/zone"), before);
}
