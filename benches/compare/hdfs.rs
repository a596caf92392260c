//! HDFS on loopback, against Hadoop's own tools and Spark.

use combiner::{Codec, Stores};

use crate::calls::{Library, pack_command};
use crate::cluster::{Cluster, HADOOP};
use crate::commands::one_name;
use crate::formats::{PEERS, table};
use crate::local::warm;
use crate::race::{Race, Track};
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
    let library = Library {
        stores: Stores::new(cluster.options()),
        ..Library::default()
    };
    for workload in [TEN, H10K, H100K] {
        from_local_disk(track, &library, workload);
    }
    formats(track, &library);
    for (partitions, rounds) in [(TEN, 3), (PARTITIONS, 1)] {
        let ours =
            "combiner -path hdfs:///out -a --in-place --sources delete --json > swap-hdfs.json";
        (track
            .race(partitions.label("in place"), ours)
            .on(partitions))
        .reset(format!(
            "for d in {0}/*; do cp -rl $d out/d=${{d#{0}/d}}; done",
            partitions.name
        ))
        .reset(format!(
            "{CLEAR}; combiner copy -q -skipcrccheck out hdfs:///out"
        ))
        .peer("Spark", format!("{PEERS} rewrite hdfs:///out"))
        .beside("library", || library.compact("hdfs:///out"))
        .rounds(rounds)
        .run();
    }
    for workload in [TEN, H10K, H100K] {
        from_hdfs(track, &library, workload);
        commands(track, &library, workload);
    }
}

fn from_local_disk(track: &Track, library: &Library, workload: Workload) {
    let name = workload.name;
    let put = |dir| format!("find {dir} -type f -print0 | xargs -0 cat | $HADOOP fs -put - /out");
    let race = |job, ours| {
        let race = track.race(workload.label(job), ours).on(workload);
        race.reset(CLEAR).rounds(workload.rounds())
    };
    race("local to HDFS", pack_command(name, "hdfs:///out"))
        .reset(warm(name))
        .peer("fs -put", put(name))
        .rounds(5)
        .beside("library", || library.pack(name, "hdfs:///out"))
        .run();
    let flags = "-size 64 -path out/in -opath hdfs:///out -a -q --sources delete";
    race(
        "watch, to HDFS",
        format!("combiner watch {flags} --once --settle 0"),
    )
    .reset(format!("cp -r {name} out/in; sync"))
    .peer("fs -put, rm", put("out/in") + "; rm -r out/in")
    .beside("library", || library.drain("out/in", "hdfs:///out"))
    .run();
}

/// A race on a workload that lies on HDFS.
fn uploaded<'a>(track: &'a Track, job: &str, workload: Workload, ours: String) -> Race<'a> {
    let race = track.race(workload.label(job), ours).on(workload);
    race.setup(upload(workload.name)).rounds(workload.rounds())
}

fn from_hdfs(track: &Track, library: &Library, workload: Workload) {
    let (name, source) = (workload.name, &format!("hdfs:///{}", workload.name));
    uploaded(
        track,
        "HDFS to local",
        workload,
        pack_command(source, "out"),
    )
    .peer(
        "fs -getmerge",
        format!("$HADOOP fs -getmerge '/{name}/*' out/all"),
    )
    .beside("library", || library.pack(source, "out"))
    .run();
    uploaded(
        track,
        "HDFS to HDFS",
        workload,
        pack_command(source, "hdfs:///out"),
    )
    .reset(CLEAR)
    .peer(
        "fs -cat, -put",
        format!("$HADOOP fs -cat '/{name}/*/*' | $HADOOP fs -put - /out"),
    )
    .beside("library", || library.pack(source, "hdfs:///out"))
    .run();
}

fn formats(track: &Track, library: &Library) {
    let csv = Content::Csv(1);
    let records = |name, format, files| table(name, format, files, 1);
    for (job, workload, kind, codec) in [
        ("text", TEN, "text", None),
        ("text", H10K, "text", None),
        ("to gzip", TEN, "text", Some(Codec::Gzip)),
        ("to gzip", H10K, "text", Some(Codec::Gzip)),
        ("CSV", TEN.of("ten-csv", csv), "csv", None),
        ("CSV", H10K.of("h10k-csv", csv), "csv", None),
        (
            "Parquet",
            records("parquet-ten", "parquet", 10),
            "parquet",
            None,
        ),
        (
            "Parquet",
            records("parquet", "parquet", 5000),
            "parquet",
            None,
        ),
        ("ORC", records("orc-ten", "orc", 10), "orc", None),
        ("ORC", records("orc", "orc", 5000), "orc", None),
    ] {
        let source = &format!("hdfs:///{}", workload.name);
        let mut ours = pack_command(source, "hdfs:///out");
        let mut spark = format!("{PEERS} coalesce {source} hdfs:///out {kind}");
        ours.extend(codec.map(|codec| format!(" --compress {codec}")));
        spark.extend(codec.map(|codec| format!(" {codec}")));
        let call = || {
            library.pack_with(source, "hdfs:///out", |options| {
                options.formats.compress = codec
            })
        };
        let race = uploaded(track, job, workload, ours).reset(CLEAR).rounds(1);
        race.peer("Spark", spark).beside("library", call).run();
    }
}

fn commands(track: &Track, library: &Library, workload: Workload) {
    let name = workload.name;
    let (source, packed) = (
        &format!("hdfs:///{name}"),
        &format!("hdfs:///{name}-packed"),
    );
    let race = |job, ours| uploaded(track, job, workload, ours).setup(pack_command(source, packed));
    let list = format!("$HADOOP fs -ls -R {source} > /dev/null");
    race("rerun", pack_command(source, packed))
        .peer("fs -ls -R", &list)
        .beside("library", || library.pack(source, packed))
        .run();
    race("survey", format!("combiner survey {source}"))
        .peer("fs -ls -R", &list)
        .beside("library", || library.survey(source))
        .run();
    race("ls", format!("combiner ls {packed} > /dev/null"))
        .peer("fs -ls -R", &list)
        .beside("library", || library.list(packed))
        .run();
    race("verify", format!("combiner verify {packed}"))
        .peer(
            "fs -cat, cksum",
            format!("$HADOOP fs -cat '{packed}/big*' | cksum"),
        )
        .beside("library", || library.verify(packed))
        .run();
    race(
        "extract one",
        format!("combiner extract {packed} --to out -name $(< one)"),
    )
    .setup(format!("ls {name}/d0 | tail -1 > one"))
    .peer(
        "fs -get",
        format!("$HADOOP fs -get {source}/d0/$(< one) out"),
    )
    .beside("library", || library.extract(packed, &[one_name()]))
    .run();
    race("extract", format!("combiner extract {packed} --to out"))
        .peer(
            "fs -get",
            format!("$HADOOP fs -get {source} out; sync -f out"),
        )
        .beside("library", || library.extract(packed, &[]))
        .rounds(1)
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
