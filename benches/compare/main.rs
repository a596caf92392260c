//! Times combiner beside the tools it replaces, and prints a Markdown table.
//!
//! `cargo bench -- [SUITE | SUITE/TEXT]...` runs whole suites, or the races whose names hold TEXT
//! (several are separated by `|`).
//! docs/benchmarks.md has the method and what each suite needs.

mod calls;
#[path = "../../tests/support/cluster.rs"]
mod cluster;
mod commands;
mod formats;
mod hdfs;
mod local;
mod race;
mod workloads;
mod yardstick;

use race::Track;

type Suite = (&'static str, fn(&mut Track));

const SUITES: [Suite; 11] = [
    ("pack", local::pack),
    ("scale", local::scale),
    ("shapes", local::shapes),
    ("commands", commands::commands),
    ("watch", commands::watch),
    ("text", formats::text),
    ("parquet", formats::parquet),
    ("records", formats::records),
    ("hdfs", hdfs::pack),
    ("distcp", hdfs::copy),
    ("yarn", hdfs::yarn),
];

fn main() {
    let mut wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|word| word != "--bench")
        .collect();
    if wanted.is_empty() {
        wanted.push("pack".into());
    }
    for wanted in wanted {
        let (name, filter) = wanted.split_once('/').unwrap_or((&wanted, ""));
        let Some((_, suite)) = SUITES.iter().find(|(suite, _)| *suite == name) else {
            eprintln!("the suites are {:?}", SUITES.map(|(name, _)| name));
            std::process::exit(2);
        };
        suite(&mut Track::new(name, filter));
    }
}
