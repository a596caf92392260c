//! A cluster gives what a single machine gives.

use std::io::{Read, Write};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};

use crate::cluster::Cluster;
use crate::site::{IN_CLIENT, ON_YARN, Site};

/// Which source is where, with its checksum.
fn manifest(site: &Site, dir: &str) -> String {
    let listed = site.run(&format!("ls @/{dir} --json")).exits(0).stdout;
    assert!(listed.contains("crc32"), "{listed}");
    listed
}

#[test]
#[ignore = "needs Java and Maven"]
fn text_gives_the_outputs_and_manifest_of_a_single_machine() {
    let site = Site::new();
    site.logs("in/day=1", 60);
    site.logs("in/day=${user.name},{2};`id`#é", 30);
    site.local.write("in/day=1/unended.log", "no line feed");
    site.upload("in");
    let pack = "-size 8k -path @/in -a --json -opath";
    // Hadoop would expand this name, or cut it at the comma.
    let out = "out,$HOME#'x";
    let single = site.run(&format!("{pack} @/single")).exits(0).json();
    let job = "-Dmapreduce.job.name=same -Dmapreduce.job.queuename=etl";
    let command = format!("{pack} @/{out} {ON_YARN} {job}");
    let spread = site.run(&command).exits(0).json();

    assert_eq!(
        (&spread["packed"], &single["packed"]),
        (&91.into(), &91.into())
    );
    assert_eq!(site.visible(out), site.visible("single"));
    assert_eq!(manifest(&site, out), manifest(&site, "single"));
    assert_eq!(site.run(&command).exits(0).json()["already_packed"], 91);
    assert_eq!(site.jobs("same"), ["root.etl SUCCEEDED"]);
    site.assert_tidy();
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_stream_of_text_is_cut_only_where_one_writer_ends_an_output() {
    let site = Site::new();
    // Eight files fill an output exactly, which makes one stream, until one gains a line feed.
    for file in 0..96 {
        let end = if file == 29 { "x" } else { "\n" };
        site.local
            .write(format!("in/{file}.log"), format!("{file:0127}{end}"));
    }
    site.upload("in");
    site.run("-size 1k -path @/in -opath @/single").exits(0);
    site.run(&format!("-size 1k -path @/in -opath @/out {IN_CLIENT}"))
        .exits(0);
    assert_eq!(site.visible("out").len(), 13);
    assert_eq!(site.visible("out"), site.visible("single"));
    site.assert_tidy();
}

#[test]
#[ignore = "needs Java and Maven"]
fn compaction_in_batches_keeps_the_records_of_compressed_text() {
    let site = Site::new();
    let mut lines = Vec::new();
    for file in 0..120u32 {
        let line = format!(
            "{file} {:x?}",
            [file; 24].map(|_| fastrand::Rng::with_seed(file.into()).u64(..))
        );
        let mut gzip = GzEncoder::new(Vec::new(), Compression::none());
        writeln!(gzip, "{line}").unwrap();
        let path = format!("table/day={}/{file}.log.gz", file / 100);
        site.local.write(path, gzip.finish().unwrap());
        lines.push((file / 100, line));
    }
    site.upload("table");
    let compact = "-size 2k -path @/table -a --in-place --batch-files 100 --json";
    let summary = site.run(&format!("{compact} {IN_CLIENT}")).exits(0).json();
    assert_eq!(summary["disposed"], 120);

    let mut found = Vec::new();
    for (path, gzip) in site.visible("table") {
        let mut text = String::new();
        MultiGzDecoder::new(&gzip[..])
            .read_to_string(&mut text)
            .unwrap();
        let day = u32::from(path.starts_with("day=1"));
        found.extend(text.lines().map(|line| (day, line.to_owned())));
        assert!(gzip.len() <= 2048);
    }
    found.sort();
    lines.sort();
    assert_eq!(found, lines);
    site.assert_tidy();
}

#[test]
#[ignore = "needs Java and Maven"]
fn on_a_kerberos_cluster_the_maps_copy_with_the_jobs_tokens() {
    let cluster = Cluster::start("kerberos-yarn");
    let site = Site::on(&cluster);
    site.logs("in/small", 30);
    site.local.write("in/large", vec![7; 3 << 20]);
    site.upload("in");
    // A map's environment has no ticket cache.
    let copy = format!("copy {ON_YARN} -Dmapreduce.job.name=copy -update -delete -pt @/in @/out");
    site.run(&copy).exits(0).says("Copied 31 files");
    assert_eq!(site.visible("out"), site.local.visible("in"));
    let owner = cluster.fs(&["-stat", "%u", &format!("{}/out/large", site.dir)]);
    assert_eq!(owner, "alice\n");
    assert_eq!(site.jobs("copy"), ["root.default SUCCEEDED"]);
    assert_eq!(site.find(".combiner"), [""; 0]);
    site.assert_tidy();
}
