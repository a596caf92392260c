//! `combiner copy`: DistCp's flags, and the summary.

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::Path;

use clap::Args;
use combiner::{Control, Log, Stores, show};
use combiner::{CopyOptions, CopySummary, Error, ErrorKind, Existing, Preserve, Result};

use super::console::{Console, complain};
use super::engine::EngineArgs;
use super::report::ReportArgs;
use super::summary::{write_left_out, write_some};
use super::values;

/// DistCp's settings that would change the result.
const UNSUPPORTED_SETTINGS: [&str; 2] = ["distcp.filters.class", "distcp.copy.listing.class"];

/// What `-h` shows, so that it fits a screen.
const EVERYDAY: [&str; 9] = [
    "paths",
    "update",
    "overwrite",
    "delete",
    "preserve",
    "atomic",
    "copiers",
    "dry_run",
    "watch",
];

#[derive(Args)]
#[command(
    override_usage = "combiner copy [FLAGS] SRC... DST  |  combiner copy [FLAGS] -f LIST DST",
    mut_args = |flag| {
        let is_everyday = EVERYDAY.contains(&flag.get_id().as_str());
        flag.hide_short_help(!is_everyday)
    }
)]
pub struct CopyArgs {
    /// Files, directories or quoted globs, and last the target. With no scheme a path is local
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<OsString>,
    /// Replace files that differ; a directory's contents land in the target itself
    #[arg(long, conflicts_with = "overwrite")]
    update: bool,
    /// Replace all files; a directory's contents land in the target itself
    #[arg(long)]
    overwrite: bool,
    /// Remove what the target has and the sources lack, through the trash if there is one
    #[arg(long)]
    delete: bool,
    /// Read the sources from this file, one a line
    #[arg(short = 'f', value_name = "LIST")]
    list: Option<OsString>,
    /// Leave out the URIs that a regular expression in this file matches, one a line
    #[arg(long, value_name = "FILE")]
    filters: Option<OsString>,
    /// Keep (r)eplication, (b)lock size, (u)ser, (g)roup, (p)ermissions, (a)CLs and (t)imes, as in
    /// -pugp; alone, all but ACLs
    #[arg(short = 'p', value_name = "LETTERS", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "rbugpt")]
    preserve: Option<Preserve>,
    /// Make the new target appear complete, in one step
    #[arg(long)]
    atomic: bool,
    /// Where -atomic builds it [default: beside the target]
    #[arg(long, value_name = "DIR")]
    tmp: Option<OsString>,
    /// Exit with 0 even if some sources cannot be read
    #[arg(short = 'i')]
    ignore: bool,
    /// Compare lengths only, and do not check the copies
    #[arg(long)]
    skipcrccheck: bool,
    /// How many files to copy at once [default: as many as pay off], or how many maps [default: 20]
    #[arg(short = 'm', long = "threads", value_name = "N")]
    copiers: Option<NonZeroUsize>,
    /// The most memory for buffers: MB, or a size such as 2g [default: 512]
    #[arg(long, value_name = "SIZE", value_parser = values::bytes, hide_short_help = true)]
    memory: Option<u64>,
    /// MB a second for each of -m copiers, or of 20
    #[arg(long, value_name = "SIZE", value_parser = values::bytes)]
    bandwidth: Option<u64>,
    /// Print the plan and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Write a line for each skipped or failed file into this directory
    #[arg(long, value_name = "DIR")]
    log: Option<OsString>,
    /// Log the copied files too
    #[arg(short, requires = "log")]
    verbose: bool,
    #[command(flatten)]
    report: ReportArgs,
    #[command(flatten)]
    engine: EngineArgs,
    #[command(flatten)]
    needless: Needless,
    #[command(flatten)]
    unsupported: Unsupported,
    #[command(flatten)]
    watching: super::watch::CopyWatchArgs,
}

/// DistCp's flags that do not change the result.
#[derive(Args)]
struct Needless {
    #[arg(long, hide = true)]
    append: bool,
    #[arg(long = "async", hide = true)]
    detach: bool,
    #[arg(long, hide = true)]
    direct: bool,
    #[arg(long, hide = true)]
    useiterator: bool,
    #[arg(long, hide = true)]
    strategy: Option<String>,
    #[arg(long = "numListstatusThreads", hide = true)]
    listing_threads: Option<String>,
    #[arg(long, hide = true)]
    blocksperchunk: Option<String>,
    #[arg(long, hide = true)]
    copybuffersize: Option<String>,
    #[arg(long, hide = true)]
    filelimit: Option<String>,
    #[arg(long, hide = true)]
    sizelimit: Option<String>,
}

/// DistCp's flags that would.
#[derive(Args)]
struct Unsupported {
    #[arg(long, hide = true, num_args = 2)]
    diff: Vec<OsString>,
    #[arg(long, hide = true, num_args = 2)]
    rdiff: Vec<OsString>,
    #[arg(long, hide = true)]
    xtrack: Option<OsString>,
    #[arg(long = "updateRoot", hide = true)]
    update_root: bool,
}

impl Needless {
    fn given(&self) -> impl Iterator<Item = &str> {
        let flags = [
            ("-append", self.append),
            ("-async", self.detach),
            ("-direct", self.direct),
            ("-useiterator", self.useiterator),
            ("-strategy", self.strategy.is_some()),
            ("-numListstatusThreads", self.listing_threads.is_some()),
            ("-blocksperchunk", self.blocksperchunk.is_some()),
            ("-copybuffersize", self.copybuffersize.is_some()),
            ("-filelimit", self.filelimit.is_some()),
            ("-sizelimit", self.sizelimit.is_some()),
        ];
        (flags.into_iter()).filter_map(|(flag, given)| given.then_some(flag))
    }
}

impl Unsupported {
    fn check(&self, settings: &[(String, String)]) -> Result<()> {
        let snapshots = "-update -delete from the snapshot's directory gives the same files";
        let flags = [
            ("-diff", !self.diff.is_empty(), snapshots),
            ("-rdiff", !self.rdiff.is_empty(), snapshots),
            (
                "-xtrack",
                self.xtrack.is_some(),
                "-delete --dry-run lists the missing files",
            ),
            (
                "-updateRoot",
                self.update_root,
                "set the target's own attributes afterwards",
            ),
        ];
        let is_set = |key| settings.iter().any(|(set, _)| set == key);
        let settings = UNSUPPORTED_SETTINGS.map(|key| (key, is_set(key), "use -filters or -f"));
        match flags.into_iter().chain(settings).find(|flag| flag.1) {
            None => Ok(()),
            Some((name, _, way_out)) => Err(usage(format!("{name} is not supported; {way_out}"))),
        }
    }
}

fn usage(message: String) -> Error {
    Error::new(ErrorKind::Usage, message)
}

impl CopyArgs {
    /// Making their directories inside the target would change where the sources land.
    fn check_reports_lie_apart(&self, target: &OsString, stores: &Stores) -> Result<()> {
        for (flag, dir) in [("-log", &self.log), ("--report", &self.report.report_dir)] {
            let Some(dir) = dir else { continue };
            let (dir, target) = (stores.locate(dir)?, stores.locate(target)?);
            let is_new = target.storage.stat(&target.path)?.is_none();
            if Path::new(&dir.uri()).starts_with(target.uri()) && (is_new || self.delete) {
                return Err(usage(format!(
                    "{flag} needs a directory outside {target} if that is new or -delete is given"
                )));
            }
        }
        Ok(())
    }

    fn copy(
        &self,
        options: &CopyOptions,
        stores: &Stores,
        control: &Control,
    ) -> Result<CopySummary> {
        let Some(dir) = self.log.as_ref().filter(|_| !self.dry_run) else {
            return combiner::copy(options, stores, control);
        };
        let (log, mut control) = (Log::create(dir, self.verbose, stores)?, control.clone());
        control.on_file.push(log.listener());
        let (copied, logged) = (combiner::copy(options, stores, &control), log.finish());
        copied.and_then(|summary| logged.map(|()| summary))
    }

    fn options(&self) -> CopyOptions {
        let (target, sources) = self.paths.split_last().expect("a path is required");
        let copiers = self.copiers.map(usize::from);
        let engine = self.engine.options(copiers);
        let mut options = CopyOptions::default();
        options.sources = sources.to_vec();
        options.source_list = self.list.clone();
        options.target = target.clone();
        options.existing = match (self.update, self.overwrite) {
            (true, _) => Existing::Update,
            (_, true) => Existing::Overwrite,
            _ => Existing::Keep,
        };
        options.delete = self.delete;
        options.filters = self.filters.clone();
        options.preserve = self.preserve.unwrap_or_default();
        options.atomic = self.atomic;
        options.work_dir = self.tmp.clone();
        options.ignore_unreadable = self.ignore;
        options.skip_checksums = self.skipcrccheck;
        options.copiers = copiers.filter(|_| engine.is_none());
        options.engine = engine;
        options.bandwidth = self.bandwidth;
        options.memory = self.memory;
        options.dry_run = self.dry_run;
        options
    }
}

pub fn run(
    args: &CopyArgs,
    settings: &[(String, String)],
    stores: &Stores,
    console: &Console,
) -> Result<bool> {
    args.unsupported.check(settings)?;
    for flag in args.needless.given().filter(|_| !console.quiet) {
        complain(
            "note",
            format_args!("{flag} is ignored; the result is the same without it"),
        );
    }
    if args.watching.watch {
        if args.log.is_some() || args.report.report_dir.is_some() {
            return Err(usage("-log and --report cannot go with --watch".into()));
        }
        return args.watching.run(args.options(), stores, console);
    }
    let options = args.options();
    args.check_reports_lie_apart(&options.target, stores)?;
    let copy = |control: &Control| args.copy(&options, stores, control);
    let summary = (args.report).around(args.dry_run, stores, &console.control, copy)?;
    let failures = [&summary.failed, &summary.unlisted, &summary.unfinished];
    console.problems(&summary.warnings, failures.into_iter().flatten());
    console.result(&summary, |out| write_summary(out, &summary))?;
    Ok(summary.succeeded())
}

fn write_summary(out: &mut dyn Write, summary: &CopySummary) -> io::Result<()> {
    let files = |count| show::count(count, "file");
    let (copied, deleted) = match summary.dry_run {
        true => ("Would copy", "Would delete"),
        false => ("Copied", "Deleted"),
    };
    match (summary.copied, show::size(summary.copied_bytes)) {
        (0, _) if summary.succeeded() => writeln!(out, "No file to copy.")?,
        (count, size) => writeln!(out, "{copied} {} ({size}).", files(count))?,
    }
    write_some(out, &summary.to_copy)?;
    if summary.unchanged > 0 {
        writeln!(out, "Unchanged: {}", files(summary.unchanged))?;
    }
    if summary.deleted + summary.deleted_dirs > 0 {
        let dirs = show::count(summary.deleted_dirs, "directory");
        writeln!(out, "{deleted} {} and {dirs}.", files(summary.deleted))?;
        write_some(out, &summary.to_delete)?;
    }
    write_left_out(out, &summary.skipped, &summary.failed)
}
