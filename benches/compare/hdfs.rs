//! HDFS on loopback, against Hadoop's own tools and Spark.

use combiner::Stores;

use crate::cluster::{Cluster, HADOOP};
use crate::formats::PEERS;
use crate::local::{pack_call, warm};
use crate::race::Track;
use crate::workloads::*;

const FEW: Workload = logs("few", 200, H10K.mean_size, 100);
const CLEAR: &str = "$HADOOP fs -rm -r -f -skipTrash /out > /dev/null";

fn start(track: &mut Track, mode: &str) -> Cluster {
    let cluster = Cluster::start(mode);
    track
        .environment
        .extend(cluster.environment.iter().cloned());
    track.environment.push(("HADOOP".into(), HADOOP.into()));
    cluster
}

fn upload(name: &str) -> String {
    format!("combiner copy -q -update -skipcrccheck {name} hdfs:///{name}")
}

pub fn pack(track: &mut Track) {
    let cluster = start(track, "plain");
    let stores = Stores::new(cluster.options());
    let ours = |from: &str, to: &str| format!("combiner -size 64 -path {from} -opath {to} -a -q");
    for workload @ Workload { name, .. } in [TEN, SMALL] {
        (track
            .race(format!("{name}, local to HDFS"), ours(name, "hdfs:///out"))
            .on(workload))
        .setup(warm(name))
        .reset(CLEAR)
        .peer(
            "fs -put",
            format!("find {name} -type f -print0 | xargs -0 cat | $HADOOP fs -put - /out"),
        )
        .beside("library", || {
            pack_call(name, "hdfs:///out", &stores, |_| {})
        })
        .rounds(3)
        .run();
    }
    for (workload @ Workload { name, .. }, rounds) in [(TEN, 3), (H10K, 3), (H100K, 1)] {
        let source = format!("hdfs:///{name}");
        let race = |job: &str, to: &str| {
            let race = track
                .race(format!("{name}, {job}"), ours(&source, to))
                .on(workload);
            race.setup(upload(name)).rounds(rounds)
        };
        race("HDFS to local", "out")
            .peer(
                "fs -getmerge",
                format!("$HADOOP fs -getmerge '/{name}/*' out/all"),
            )
            .run();
        race("HDFS to HDFS", "hdfs:///out")
            .reset(CLEAR)
            .peer(
                "fs -cat, -put",
                format!("$HADOOP fs -cat '/{name}/*/*' | $HADOOP fs -put - /out"),
            )
            .peer("Spark", format!("{PEERS} coalesce {source} hdfs:///out"))
            .run();
    }
    (track.race(
        "in place, 100 partitions of 100 files",
        "combiner -path hdfs:///out -a --in-place --json > swap-hdfs.json",
    ))
    .on(logs("hundred", 10_000, 4096, 100))
    .setup("test -e hundred/d=0 || for d in hundred/*; do mv $d hundred/d=${d#hundred/d}; done")
    .reset(format!("{CLEAR}; combiner copy -q hundred hdfs:///out"))
    .peer("Spark", format!("{PEERS} rewrite hdfs:///out"))
    .rounds(3)
    .run();
}

/// `flags` are for both, and `engine` for us.
fn against_distcp(track: &Track, small: Workload, flags: &str, engine: &str) {
    let files = combiner::show::count(small.files as u64, "small file");
    let big = "test -e big || { mkdir big; cat medium/*/* medium/*/* medium/*/* | head -c 2G | split -b 256M - big/ || true; }";
    for (label, workload, make, name) in [
        (files.as_str(), small, "true", small.name),
        ("8 files of 256 MB", MEDIUM, big, "big"),
    ] {
        let race = |label: String, mode: &str| {
            let paths = format!("{flags} {mode} hdfs:///{name} hdfs:///out");
            let race = track
                .race(label, format!("combiner copy -q {engine} {paths}"))
                .on(workload);
            race.setup(make)
                .setup(upload(name))
                .peer("DistCp", format!("$HADOOP distcp {paths}"))
                .rounds(1)
        };
        race(label.into(), "").reset(CLEAR).run();
        race(format!("{label}, -update with nothing changed"), "-update")
            .setup(format!(
                "combiner copy -q -update -delete hdfs:///{name} hdfs:///out"
            ))
            .run();
    }
}

pub fn copy(track: &mut Track) {
    let _cluster = start(track, "plain");
    // The local job runner has one map, which takes about half an hour over 10,000 small files.
    against_distcp(track, FEW, "", "");
    let update = "-update hdfs:///h10k hdfs:///out";
    (track.race(
        "10,000 small files, -update with nothing changed",
        format!("combiner copy -q {update}"),
    ))
    .on(H10K)
    .setup(upload("h10k"))
    .setup("combiner copy -q -update -delete -skipcrccheck h10k hdfs:///out")
    .peer("DistCp", format!("$HADOOP distcp {update}"))
    .rounds(1)
    .run();
}

pub fn yarn(track: &mut Track) {
    let _cluster = start(track, "yarn");
    against_distcp(track, FEW, "-m 3", "--engine mapreduce");
    // One map's costs: for a job, a file and a byte.
    for workload @ Workload { name, .. } in [
        TEN,
        logs("h4k", 4000, H10K.mean_size, 500),
        logs("h512", 512, 1 << 20, 128),
    ] {
        let pack = format!("combiner -size 128 -path hdfs:///{name} -opath hdfs:///out -a -q");
        (track.race(
            format!("{name}, packed by one map"),
            format!("{pack} --engine mapreduce -m 1"),
        ))
        .on(workload)
        .setup(upload(name))
        .reset(CLEAR)
        .peer("one machine", pack)
        .rounds(1)
        .run();
    }
}
