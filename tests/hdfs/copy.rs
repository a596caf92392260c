//! `combiner copy` on HDFS, with Hadoop's own DistCp as the judge.

use std::path::PathBuf;

use combiner::Stores;

use crate::cluster::Cluster;
use crate::scene::{Scene, assert_says, exits};

const SOURCES: &[(&str, &str)] = &[
    ("d/same", "same"),
    ("d/edited", "new!"),
    ("d/a.tmp", "temporary"),
    ("d/sub/.hidden", ""),
    ("e/other", "other"),
    ("f", "file"),
];

const OLD: &[(&str, &str)] = &[
    ("T/same", "same"),
    ("T/edited", "old!"),
    ("T/d/edited", "older"),
    ("T/extra/z", "extra"),
    ("T/b.tmp", "kept by a filter"),
];
const MISSING: &[(&str, &str)] = &[];
const FILE: &[(&str, &str)] = &[("T", "in the way")];

fn write(scene: &Scene, dir: &str, files: &[(&str, &str)]) {
    scene.fs(&format!("-mkdir -p @/{dir}"));
    for (path, content) in files {
        (scene.cluster).write(&scene.at(&format!("{dir}/{path}")), content);
    }
}

/// Every entry below `dir`, with its content if it is a file.
fn tree(scene: &Scene, dir: &str) -> Vec<String> {
    let listing = scene.fs(&format!("-ls -R @/{dir}"));
    let entry = |line: &str| {
        let path = &line[line.find('/').unwrap()..];
        let content = line.starts_with('-').then(|| scene.cluster.read(path));
        let content = content.map(|bytes| String::from_utf8(bytes).unwrap());
        format!("{} {content:?}", &path[scene.at(dir).len()..])
    };
    listing.lines().map(entry).collect()
}

/// Runs both tools with `arguments`, in which `S` is the sources' directory, on equal targets.
fn assert_same_as_distcp(cases: &[(&[(&str, &str)], &str)]) {
    let scene = Scene::new();
    write(&scene, "in", SOURCES);
    scene.fs("-mkdir @/in/d/empty");
    let filters = scene.local.path().join("filters");
    std::fs::write(&filters, ".*\\.tmp\n.*/sub\n").unwrap();
    let list = format!("hdfs://{0}/in/d\nhdfs://{0}/in/f\n", scene.dir);
    scene.cluster.write(&scene.at("in/list"), list);
    for (number, (before, arguments)) in cases.iter().enumerate() {
        let arguments = arguments.replace("S/", &format!("hdfs://{}/in/", scene.dir));
        let arguments = arguments.replace("FILTERS", filters.to_str().unwrap());
        let [theirs, ours] = ["theirs", "ours"].map(|tool| format!("{tool}{number}"));
        let words = |dir: &str| {
            write(&scene, dir, before);
            format!("{arguments} hdfs://{}/{dir}/T", scene.dir)
        };
        let quick = "distcp -Dmapreduce.client.completion.pollinterval=20 \
            -Dmapreduce.client.progressmonitor.pollinterval=20";
        let distcp = format!("{quick} {}", words(&theirs));
        let distcp = (scene.cluster).try_ask(&Vec::from_iter(distcp.split_whitespace()));
        let mut copy = scene.combiner(&format!("copy {}", words(&ours)));
        exits(distcp.is_err().into(), &mut copy);
        assert_eq!(tree(&scene, &ours), tree(&scene, &theirs), "{arguments}");
    }
}

#[test]
#[ignore = "needs Java and Maven"]
fn files_land_where_distcp_puts_them() {
    assert_same_as_distcp(&[
        (MISSING, "S/f"),
        (MISSING, "-update S/f"),
        (OLD, "S/f"),
        (OLD, "-overwrite S/f"),
        (FILE, "-update S/f"),
        (MISSING, "S/d"),
        (MISSING, "-update S/d"),
        (MISSING, "-atomic S/d"),
        (OLD, "S/d"),
        (MISSING, "S/d S/f"),
        (OLD, "-f S/list"),
        (MISSING, "-update S/[de] S/f"),
        (MISSING, "S/d/*"),
        (FILE, "S/d"),
        (FILE, "S/f S/d/same"),
        (MISSING, "S/nothing*"),
    ]);
}

#[test]
#[ignore = "needs Java and Maven"]
fn update_overwrite_and_delete_end_as_distcps_do() {
    assert_same_as_distcp(&[
        (OLD, "-update S/d"),
        (OLD, "-update -skipcrccheck S/d"),
        (OLD, "-overwrite S/d"),
        (OLD, "-update -delete S/d"),
        (OLD, "-overwrite -delete S/d S/e S/f"),
        (OLD, "-update -delete S/f"),
        (OLD, "-update -delete -filters FILTERS S/d"),
    ]);
}

#[test]
#[ignore = "needs Java and Maven"]
fn datanodes_give_a_checksum_that_block_sizes_do_not_change() {
    let scene = Scene::new();
    scene.local_logs("in", 1, 2500);
    scene.run("copy -Ddfs.blocksize=1048576 in hdfs://@/small");
    scene.run("copy hdfs://@/small hdfs://@/large");
    assert_eq!(scene.ask("blocks @/small/0.log"), "3");
    assert_eq!(scene.ask("blocks @/large/0.log"), "1");

    let local = scene.local.path().join("in/0.log");
    let mut content = std::fs::read(&local).unwrap();
    let hdfs = Stores::new(scene.cluster.options()).locate("hdfs:///");
    let files = ["small/0.log", "large/0.log"].map(|file| PathBuf::from(scene.at(file)));
    let sums = hdfs.unwrap().storage.stored_checksums(&files);
    assert_eq!(sums, [Some(crc32c::crc32c(&content)); 2]);

    let updates = ["in hdfs://@/small", "hdfs://@/small hdfs://@/large"];
    let update = |paths| scene.run(&format!("copy -update {paths}"));
    (updates.iter()).for_each(|paths| assert_says(&update(paths), &["Unchanged: 1 file"]));
    content[2 << 20] ^= 1;
    std::fs::write(&local, &content).unwrap();
    (updates.iter()).for_each(|paths| assert_says(&update(paths), &["Copied 1 file"]));
    assert!(scene.cluster.read(&scene.at("large/0.log")) == content);
}

#[test]
#[ignore = "needs Java and Maven"]
fn p_keeps_what_hdfs_knows_of_a_file() {
    let scene = Scene::new();
    scene.local_logs("in/sub", 1, 1);
    scene.run("copy -Ddfs.blocksize=2097152 -Ddfs.replication=2 in/sub/0.log hdfs://@/in/sub/x");
    scene.fs("-chown -R alice:analysts @/in");
    scene.fs("-chmod -R 750 @/in");
    scene.fs("-setfacl -m user:bob:r-- @/in/sub/x");
    scene.fs("-touch -t 20200102:030405 @/in/sub/x");
    let facts = |dir: &str| {
        let file = scene.fs(&format!("-stat %r,%o,%u,%g,%a,%X,%Y @/{dir}/sub/x"));
        let dirs = scene.fs(&format!("-stat %u,%g,%a,%Y @/{dir}/sub @/{dir}"));
        let acl = scene.fs(&format!("-getfacl @/{dir}/sub/x"));
        file + &dirs + acl.split_once('\n').unwrap().1
    };
    // Reading the source moves its access time.
    let before = facts("in");
    scene.run("copy -prbugpat hdfs://@/in hdfs://@/out");
    assert_eq!(facts("out"), before);
    assert_says(
        &facts("out"),
        &["2,2097152,alice,analysts,750", "user:bob:r--"],
    );
}

#[test]
#[ignore = "needs Java and Maven"]
fn open_files_wait_deleted_ones_go_to_the_trash_and_bad_names_stop_the_run() {
    let scene = Scene::new();
    write(&scene, "", &[("in/a", "a"), ("out/old/b", "b")]);
    scene.ask("hold @/in/open unfinished");
    let said = scene.run("copy -update -delete hdfs://@/in hdfs://@/out");
    scene.ask("release @/in/open");
    assert_says(&said, &["open for writing", "in/open", "Deleted 1 file"]);
    assert_eq!(scene.cluster.names(&scene.at("out")), ["a"]);
    assert_eq!(
        scene.fs(&format!("-cat /user/*/.Trash/*{}/out/old/b", scene.dir)),
        "b"
    );

    scene.local_logs("local", 1, 1);
    std::fs::write(scene.local.path().join("local/12:30"), "").unwrap();
    let said = exits(1, &mut scene.combiner("copy local hdfs://@/new"));
    assert_says(&said, &["12:30", "colon"]);
    assert_eq!(scene.cluster.names(&scene.dir), ["in", "out"]);
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_second_cluster_is_kept_equal_to_the_first_through_a_compaction() {
    let (first, cluster) = (Scene::new(), Cluster::start("plain"));
    // The same path on both, so that only the cluster tells source from target.
    let mut second = Scene::on(&cluster);
    second.dir.clone_from(&first.dir);
    let address = &cluster.options().settings;
    let address = address.iter().find(|(key, _)| key == "fs.defaultFS");
    let target = format!("{}{}/t", address.unwrap().1, second.dir);
    let mirror = || first.run(&format!("copy -update -delete -p hdfs://@/t {target}"));

    write(&first, "t", &[("a.log", "one\n"), ("b.log", "two\n")]);
    assert_says(&mirror(), &["Copied 2 files"]);
    write(&first, "t", &[("b.log", "owt\n"), ("c.log", "three\n")]);
    assert_says(&mirror(), &["Copied 2 files", "Unchanged: 1 file"]);
    assert_eq!(tree(&second, "t"), tree(&first, "t"));

    first.run("-path hdfs://@/t --in-place");
    assert_says(&mirror(), &["Deleted 3 files"]);
    assert_eq!(second.lines("t"), ["one", "owt", "three"]);
    assert_says(&first.run(&format!("verify {target}")), &["3 sources"]);
    assert_says(&mirror(), &["No file to copy"]);
}
