//! Compressed text, CSV, and record formats, on local disk.

use combiner::{Codec, Format, FormatOptions};

use crate::calls::{Library, pack_command};
use crate::local::{piped, warm};
use crate::race::{Race, Track};
use crate::workloads::*;

/// Runs `peers.py` with the readers that the tests install.
pub const PEERS: &str =
    "${COMBINER_READERS:-$PROJECT/target/readers}/bin/python $PROJECT/benches/peers.py";

pub const fn table(
    name: &'static str,
    format: &'static str,
    files: usize,
    schemas: usize,
) -> Workload {
    logs(name, files, 0, 0).of(name, Content::Records(format, schemas))
}

fn race<'a>(track: &'a Track, job: &str, workload: Workload, formats: FormatOptions) -> Race<'a> {
    let mut ours = pack_command(workload.name, "out");
    ours.extend(formats.compress.map(|codec| format!(" --compress {codec}")));
    ours.extend(formats.format.map(|format| format!(" --format {format}")));
    let call = move || {
        Library::default().pack_with(workload.name, "out", |options| {
            options.formats = formats.clone()
        })
    };
    (track.race(workload.label(job), ours).on(workload))
        .setup(warm(workload.name))
        .with_sizes()
        .beside("library", call)
        .rounds(workload.rounds())
}

pub fn text(track: &mut Track) {
    let found = FormatOptions::default;
    let to = |codec| {
        let mut formats = found();
        formats.compress = Some(codec);
        formats
    };
    let within = |container| {
        let mut formats = found();
        formats.format = Some(container);
        formats
    };
    for (plain, [gzipped, csv, json]) in [
        (TEN, ["ten-gz", "ten-csv", "ten-json"]),
        (H10K, ["h10k-gz", "h10k-csv", "h10k-json"]),
        (H100K, ["h100k-gz", "h100k-csv", "h100k-json"]),
    ] {
        let (gzipped, csv) = (
            plain.of(gzipped, Content::GzippedLog),
            plain.of(csv, Content::Csv(1)),
        );
        for (job, workload, formats, through) in [
            ("plain text", plain, found(), "cat"),
            (
                "JSON Lines",
                plain.of(json, Content::JsonLines),
                found(),
                "cat",
            ),
            ("CSV", csv, found(), "awk 'FNR>1 || NR==1'"),
            ("to gzip", plain, to(Codec::Gzip), "cat | pigz"),
            ("gzip to gzip", gzipped, found(), "zcat | pigz"),
            ("to deflate", plain, to(Codec::Deflate), "cat | pigz -z"),
            ("to zstd", plain, to(Codec::Zstd), "cat | zstd -T0"),
            ("to bzip2", plain, to(Codec::Bzip2), "cat | lbzip2"),
            ("to LZ4", plain, to(Codec::Lz4), "cat | lz4"),
            ("to Snappy", plain, to(Codec::Snappy), "cat | lz4"),
        ] {
            let tool = through.rsplit_once(" | ").map_or(through, |(_, last)| last);
            let tool = tool.split(' ').next().unwrap_or(tool);
            let race = race(track, job, workload, formats);
            race.peer(tool, piped(workload.name, through)).run();
        }
        for container in [Format::Sequence, Format::Har] {
            race(
                track,
                &format!("into {container}"),
                plain,
                within(container),
            )
            .peer(
                "tar",
                format!("tar cf out/all {}; sync out/all", plain.name),
            )
            .run();
        }
    }
    let by_header = r#"awk 'FNR==1 {close(f); f="out/" $0; next} {print >> f}'"#;
    race(
        track,
        "CSV under 1,000 headers",
        H10K.of("headers", Content::Csv(1000)),
        found(),
    )
    .peer("awk", piped("headers", by_header) + "; sync -f out")
    .run();
}

pub fn parquet(track: &mut Track) {
    for (name, files, rows) in [
        ("events-100", 10_000, 100),
        ("events-1k", 2000, 1000),
        ("events-50k", 100, 50_000),
    ] {
        let events = logs(name, files, 0, 0).of(name, Content::Events(rows));
        let duckdb = |dir| format!("{PEERS} duckdb {name} {dir}/all.parquet");
        (race(track, "Parquet", events, FormatOptions::default()))
            .peer("DuckDB", duckdb("out"))
            .rounds(5)
            .run();
        (track.race(
            events.label("DuckDB scans the output"),
            format!("{PEERS} scan ours"),
        ))
        .on(events)
        .setup(format!(
            "rm -rf ours theirs; mkdir theirs; {}",
            pack_command(name, "ours")
        ))
        .setup(duckdb("theirs"))
        .peer("its own", format!("{PEERS} scan theirs"))
        .run();
    }
}

pub fn records(track: &mut Track) {
    let race = |job, workload| race(track, job, workload, FormatOptions::default());
    for (name, files) in [
        ("parquet-ten", 10),
        ("parquet", 5000),
        ("parquet-50k", 50_000),
    ] {
        race("Parquet", table(name, "parquet", files, 1))
            .peer("DuckDB", format!("{PEERS} duckdb {name} out/all.parquet"))
            .run();
    }
    race(
        "Parquet of 500 schemas",
        table("schemas", "parquet", 5000, 500),
    )
    .peer(
        "DuckDB",
        format!("{PEERS} duckdb schemas out/all.parquet union"),
    )
    .run();
    for (job, format, [ten, many]) in [
        ("ORC", "orc", ["orc-ten", "orc-50k"]),
        ("Avro", "avro", ["avro-ten", "avro-50k"]),
        ("SequenceFile", "sequence", ["sequence-ten", "sequence-50k"]),
    ] {
        for (name, files) in [(ten, 10), (format, 5000), (many, 50_000)] {
            race(job, table(name, format, files, 1))
                .peer("cat", piped(name, "cat"))
                .run();
        }
    }
}
