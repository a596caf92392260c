//! Compressed text, CSV, and record formats, on local disk.

use combiner::{Codec, Stores};

use crate::local::{pack_call, warm};
use crate::race::{Race, Track};
use crate::workloads::*;

/// Runs `peers.py` with the readers that the tests install.
pub const PEERS: &str =
    "${COMBINER_READERS:-$PROJECT/target/readers}/bin/python $PROJECT/benches/peers.py";

fn race<'a>(track: &'a Track, job: &str, workload: Workload, codec: Option<Codec>) -> Race<'a> {
    let (name, files) = (
        workload.name,
        combiner::show::count(workload.files as u64, "file"),
    );
    let flag = codec
        .map(|codec| format!("--compress {codec}"))
        .unwrap_or_default();
    let ours = format!("combiner -size 64 -path {name} -opath out -a -q {flag}");
    let call = move || {
        pack_call(name, "out", &Stores::default(), |options| {
            options.formats.compress = codec
        })
    };
    let race = track
        .race(format!("{job}, {files}"), ours)
        .on(workload)
        .setup(warm(name));
    race.with_sizes()
        .beside("library", call)
        .rounds(if workload.files > 20_000 { 1 } else { 3 })
}

fn piped(name: &str, through: &str) -> String {
    format!("find {name} -type f -print0 | xargs -0 {through} > out/all; sync out/all")
}

pub fn text(track: &mut Track) {
    for (plain, gzipped, csv) in [
        (TEN, "ten-gz", "ten-csv"),
        (H10K, "h10k-gz", "h10k-csv"),
        (H100K, "h100k-gz", "h100k-csv"),
    ] {
        let name = plain.name;
        race(track, "plain text", plain, None)
            .peer("cat", piped(name, "cat"))
            .run();
        race(track, "to gzip", plain, Some(Codec::Gzip))
            .peer("pigz", piped(name, "cat | pigz"))
            .run();
        race(
            track,
            "gzip to gzip",
            plain.of(gzipped, Content::GzippedLog),
            None,
        )
        .peer("zcat, pigz", piped(gzipped, "zcat | pigz"))
        .run();
        race(track, "to zstd", plain, Some(Codec::Zstd))
            .peer("zstd", piped(name, "cat | zstd -T0"))
            .run();
        race(track, "CSV", plain.of(csv, Content::Csv(1)), None)
            .peer("awk", piped(csv, "awk 'FNR>1 || NR==1'"))
            .run();
    }
    race(track, "CSV under 1,000 headers", H10K.of("headers", Content::Csv(1000)), None)
        .peer("awk", "find headers -type f -print0 | xargs -0 awk 'FNR==1 {close(f); f=\"out/\" $0; next} {print >> f}'; sync -f out")
        .run();
}

pub fn records(track: &mut Track) {
    let table = |name, format, files, schemas| {
        logs(name, files, 0, 0).of(name, Content::Records(format, schemas))
    };
    for (name, files) in [
        ("parquet-ten", 10),
        ("parquet", 5000),
        ("parquet-50k", 50_000),
    ] {
        race(track, "Parquet", table(name, "parquet", files, 1), None)
            .peer("DuckDB", format!("{PEERS} duckdb {name} out/all.parquet"))
            .run();
    }
    race(
        track,
        "Parquet of 500 schemas",
        table("schemas", "parquet", 5000, 500),
        None,
    )
    .run();
    for format in ["orc", "avro", "sequence"] {
        race(track, format, table(format, format, 5000, 1), None)
            .peer(
                "as raw bytes",
                format!("combiner -size 64 -path {format} -opath out -q --format raw"),
            )
            .run();
    }
    for container in ["sequence", "har"] {
        let ours =
            format!("combiner -size 64 -path h10k -opath out/all.har -a -q --format {container}");
        (track
            .race(format!("container {container}, 10,000 files"), ours)
            .on(H10K))
        .peer("tar", "tar cf out/all.tar h10k; sync out/all.tar")
        .run();
    }
}
