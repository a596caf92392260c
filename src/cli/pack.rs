//! The bare command: its flags, and running it.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Instant;

use clap::Args;
use clap::builder::BoolishValueParser;
use combiner::{Codec, Format, Layout, Oversize, PackOptions, Result, Size};
use combiner::{SmallBelow, Sources, Stores};
use jiff::tz::TimeZone;

use super::console::Console;
use super::engine::EngineArgs;
use super::flags::{ErrorDirArgs, FilterArgs};
use super::report::ReportArgs;
use super::status::exit_status;
use super::summary::write_summary;
use super::{metrics, values};

#[derive(Args)]
pub struct PackArgs {
    /// A directory, a file or a quoted glob; repeatable
    #[arg(long = "path", value_name = "PATH")]
    paths: Vec<OsString>,
    /// Where the outputs go; takes %Y-%m-%d [default: -path]
    #[arg(long, value_name = "DIR")]
    opath: Option<OsString>,
    /// The cap on an output: MB, or 512k, 1GB, block
    #[arg(long, value_name = "SIZE", value_parser = values::size, allow_negative_numbers = true)]
    size: Option<Size>,
    #[command(flatten)]
    filter: FilterArgs,
    /// Descend into subdirectories
    #[arg(short, long)]
    all: bool,
    /// Replace each directory's small files where they lie
    #[arg(long)]
    in_place: bool,
    /// Print the plan and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    outputs: OutputArgs,
    #[command(flatten)]
    formats: FormatArgs,
    #[command(flatten)]
    running: RunArgs,
    #[command(flatten)]
    engine: EngineArgs,
    /// The most maps in a job of --engine mapreduce [default: 20]
    #[arg(short, long, value_name = "N", requires = "engine")]
    #[arg(hide_short_help = true, help_heading = "Cluster")]
    maps: Option<usize>,
    /// The outputs' block size [default: the cluster's, or one that holds -size]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes)]
    #[arg(hide_short_help = true, help_heading = "HDFS")]
    block_size: Option<u64>,
    /// The outputs' replication
    #[arg(long, value_name = "N", hide_short_help = true, help_heading = "HDFS")]
    replication: Option<u32>,
    /// Write Prometheus metrics to this file, for the node exporter
    #[arg(
        long,
        value_name = "FILE",
        hide_short_help = true,
        help_heading = "Reporting"
    )]
    pub metrics_file: Option<PathBuf>,
    #[command(flatten)]
    pub report: ReportArgs,
}

#[derive(Args)]
#[command(mut_args(|flag| match flag.get_long() {
    Some("path" | "opath" | "all" | "in-place") => flag.hide(true),
    _ => flag,
}))]
pub struct CompactArgs {
    /// A table or a partition, or a directory of them
    #[arg(value_name = "PATH", required_unless_present = "paths")]
    tables: Vec<OsString>,
    #[command(flatten)]
    pack: PackArgs,
}

impl CompactArgs {
    pub fn into_pack(self) -> PackArgs {
        let mut pack = self.pack;
        pack.paths.extend(self.tables);
        (pack.all, pack.in_place) = (true, true);
        pack
    }
}

#[derive(Args)]
#[command(next_help_heading = "Outputs")]
struct OutputArgs {
    /// What stands before an output's number [default: bigfile]
    #[arg(long, value_name = "TEXT", hide_short_help = true)]
    prefix: Option<String>,
    /// What stands after it [default: the format's extension]
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        hide_short_help = true
    )]
    suffix: Option<String>,
    /// Mirror every directory, not only key=value ones
    #[arg(long, conflicts_with = "flatten", hide_short_help = true)]
    keep_dirs: bool,
    /// Mirror no directory, even if that drops partition values
    #[arg(long, hide_short_help = true)]
    flatten: bool,
    /// Keep files together whose relative paths give equal captures, and name outputs by them
    #[arg(
        long,
        value_name = "REGEX",
        allow_hyphen_values = true,
        hide_short_help = true
    )]
    group_by: Option<String>,
    /// Keep natural path order across outputs even if that makes more of them
    #[arg(long, hide_short_help = true)]
    ordered: bool,
    /// For a file over -size: split at record ends, alone (over the cap), skip or fail
    #[arg(long, value_name = "WHAT", value_parser = values::named::<Oversize>)]
    #[arg(default_value = "split", hide_short_help = true)]
    oversize: Oversize,
    /// Pack everything again, and replace our earlier outputs
    #[arg(long, hide_short_help = true)]
    overwrite: bool,
    /// Make the outputs exactly the sources that are there now, and drop what earlier runs packed
    #[arg(long, hide_short_help = true)]
    replace: bool,
    /// Add to the earlier outputs even if the sources are a dataset that has been written anew
    #[arg(long, hide_short_help = true)]
    append: bool,
    /// Say that an output that went missing after a crash is lost, and pack its rows again
    #[arg(long, hide_short_help = true)]
    repack_missing: bool,
    /// The zone of the escapes in -opath, as in UTC or Europe/Paris [default: the system's]
    #[arg(long, value_name = "ZONE", value_parser = values::time_zone, hide_short_help = true)]
    time_zone: Option<TimeZone>,
}

#[derive(Args)]
#[command(next_help_heading = "Formats")]
struct FormatArgs {
    /// Read every file as text, raw, csv, tsv, jsonl, json, parquet, orc, avro or sequence-file,
    /// or put each whole into a container: sequence or har. It converts nothing [default: recognise each file]
    #[arg(long, value_parser = values::named::<Format>, hide_short_help = true)]
    format: Option<Format>,
    /// none, gzip, bzip2, zstd, snappy, lz4 or deflate [default: the sources' codec]
    #[arg(long, value_name = "CODEC[:LEVEL]", value_parser = values::compression)]
    #[arg(hide_short_help = true)]
    compress: Option<(Codec, Option<i32>)>,
    /// Whether text files have a header [default: as the evidence shows]
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new())]
    #[arg(hide_possible_values = true, hide_short_help = true)]
    header: Option<bool>,
    /// How many lines a header takes, with any title above it
    #[arg(long, value_name = "N", hide_short_help = true)]
    header_lines: Option<usize>,
    /// How many lines at the end of each text file are a trailer, and no rows
    #[arg(long, value_name = "N", hide_short_help = true)]
    footer_lines: Option<usize>,
    /// Merge tables whose rows differ in their number of cells
    #[arg(long, hide_short_help = true)]
    ragged: bool,
    /// Drop this key from the metadata of record files, so that they may differ in it; repeatable
    #[arg(long, value_name = "KEY", hide_short_help = true)]
    ignore_metadata: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Running")]
struct RunArgs {
    /// What becomes of packed sources: keep, delete, trash, move:DIR or rename:SUFFIX
    /// [default: keep; in place, trash where there is one, and otherwise delete]
    #[arg(long, value_name = "WHAT", value_parser = values::sources(), hide_short_help = true)]
    sources: Option<Sources>,
    #[command(flatten)]
    errors: ErrorDirArgs,
    /// With --in-place, take files under this size or share of -size [default: 75%]
    #[arg(long, value_name = "SIZE", value_parser = values::small_below, hide_short_help = true)]
    small_below: Option<SmallBelow>,
    /// Say that files with Hive's names, such as 000000_0, are no buckets, and may be removed
    #[arg(long, hide_short_help = true)]
    not_bucketed: bool,
    /// Say that no catalog or index counts on the files, where something only suggests so
    #[arg(long, hide_short_help = true)]
    not_managed: bool,
    /// Keep the manifests under this directory, away from the outputs
    #[arg(long, value_name = "DIR", hide_short_help = true)]
    state_dir: Option<OsString>,
    /// How many files to work on at once [default: 8 or one per core; 16 with HDFS]
    #[arg(long, value_name = "N", hide_short_help = true)]
    threads: Option<usize>,
    /// The most memory for buffers and decoding: MB, or a size such as 2g [default: 512]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes, hide_short_help = true)]
    memory: Option<u64>,
    /// The most to read, and to write, in a second: MB, or a size such as 512k
    #[arg(long, value_name = "SIZE", value_parser = values::bytes, hide_short_help = true)]
    bandwidth: Option<u64>,
    /// Take a tree in batches of directories with about this many files, to bound memory
    /// [default: all at once; 2000000 with --engine mapreduce]
    #[arg(long, value_name = "N", hide_short_help = true)]
    batch_files: Option<usize>,
}

impl PackArgs {
    pub fn into_options(self) -> PackOptions {
        let Self {
            outputs,
            formats,
            running,
            ..
        } = self;
        let mut options = PackOptions::default();
        options.selection = self.filter.select(self.paths, self.all);
        options.output = self.opath;
        options.size = self.size;
        options.prefix = outputs.prefix;
        options.suffix = outputs.suffix;
        options.layout = match (outputs.keep_dirs, outputs.flatten) {
            (true, _) => Layout::KeepDirs,
            (_, true) => Layout::Flatten,
            _ => Layout::Partitions,
        };
        options.group_by = outputs.group_by;
        options.ordered = outputs.ordered;
        options.oversize = outputs.oversize;
        options.formats.format = formats.format;
        options.formats.compress = formats.compress.map(|(codec, _)| codec);
        options.formats.level = formats.compress.and_then(|(_, level)| level);
        options.formats.header = formats.header;
        options.formats.header_lines = formats.header_lines;
        options.formats.footer_lines = formats.footer_lines;
        options.formats.ragged = formats.ragged;
        options.formats.ignore_metadata = formats.ignore_metadata;
        options.sources = running.sources;
        options.error_dir = running.errors.error_dir;
        options.in_place = self.in_place;
        options.small_below = running.small_below;
        options.not_bucketed = running.not_bucketed;
        options.not_managed = running.not_managed;
        options.overwrite = outputs.overwrite;
        options.replace = outputs.replace;
        options.append = outputs.append;
        options.repack_missing = outputs.repack_missing;
        options.time_zone = outputs.time_zone;
        options.dry_run = self.dry_run;
        options.state_dir = running.state_dir;
        options.block_size = self.block_size;
        options.replication = self.replication;
        options.bandwidth = running.bandwidth;
        options.threads = running.threads;
        options.memory = running.memory;
        options.engine = self.engine.options(self.maps);
        options.batch_files = running.batch_files;
        options
    }
}

pub fn run(mut args: PackArgs, stores: &Stores, console: &Console) -> Result<bool> {
    let report = std::mem::take(&mut args.report);
    let (metrics_file, options) = (args.metrics_file.take(), args.into_options());
    let start = Instant::now();
    let packed = report.around(options.dry_run, stores, &console.control, |control| {
        combiner::pack(&options, stores, control)
    });
    let result = packed.as_ref().map_err(Clone::clone).and_then(|summary| {
        console.problems(
            &summary.warnings,
            (summary.refused.iter())
                .chain(&summary.failed)
                .chain(&summary.unlisted),
        );
        console.result(summary, |out| write_summary(out, summary, &options))?;
        Ok(summary.succeeded())
    });
    let Some(file) = metrics_file.filter(|_| !options.dry_run) else {
        return result;
    };
    let samples = metrics::of_run(packed.as_ref().ok(), exit_status(&result), start.elapsed());
    let written = metrics::write(&file, &options.selection.paths, &samples);
    result.and_then(|succeeded| written.map(|()| succeeded))
}
