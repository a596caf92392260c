//! `combiner watch` and `combiner copy --watch`, and the flags that all watchers share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use combiner::{Copies, CopyOptions, Existing, Layout, Pace, PackOptions, Result};
use combiner::{Error, ErrorKind, Sources, Stores, WatchOptions, show};

use super::console::Console;
use super::flags::ErrorDirArgs;
use super::log::Log;
use super::pack::PackArgs;
use super::values;

/// Whether a flag of packing is one that a watcher refuses.
fn is_refused(flag: &clap::Arg) -> bool {
    let refused = [
        "in-place",
        "overwrite",
        "replace",
        "append",
        "small-below",
        "report",
        "run-id",
        "report-database",
        "engine",
        "streaming-jar",
        "node-binary",
        "maps",
    ];
    flag.get_long().is_some_and(|long| refused.contains(&long))
}

#[derive(Args)]
#[command(mut_args = |flag| if is_refused(&flag) { flag.hide(true) } else { flag })]
#[command(mut_arg("dry_run", |flag| flag.help("Check the flags and the paths, and write nothing")))]
pub struct WatchArgs {
    #[command(flatten)]
    pack: PackArgs,
    /// Write an output that is not full once a file has waited this long [default: 5m]
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "Watching")]
    max_wait: Option<Duration>,
    #[command(flatten)]
    folder: FolderArgs,
    #[command(flatten)]
    pace: PaceArgs,
}

/// What a configuration file would say.
#[derive(Args)]
#[command(next_help_heading = "Watching")]
pub struct FolderArgs {
    /// The shortest pause between two looks at the folder [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    pub poll: Option<Duration>,
}

#[derive(Args)]
#[command(next_help_heading = "Watching")]
pub struct PaceArgs {
    /// Take a file once it is closed and has been unchanged for this long [default: 5s]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    settle: Option<Duration>,
    /// Deliver what is there, and exit
    #[arg(long)]
    once: bool,
}

/// The flags of the watchers that do not take those of packing.
#[derive(Args)]
#[command(next_help_heading = "Watching")]
pub struct DaemonArgs {
    #[command(flatten)]
    pub pace: PaceArgs,
    /// Take only files this old [default: 0, and 10m if the system cannot tell whether one is open]
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    min_age: Option<Duration>,
    /// Write Prometheus metrics to this file, for the node exporter
    #[arg(long, value_name = "FILE")]
    pub metrics_file: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Watching")]
#[group(id = "watching", multiple = true, requires = "watch")]
#[group(args = ["sources", "error_dir", "poll", "settle", "once", "min_age", "metrics_file"])]
pub struct CopyWatchArgs {
    /// Keep running, and copy files as they arrive; a directory's contents land in the target itself
    #[arg(long, conflicts_with_all = ["delete", "list", "filters", "preserve", "atomic", "tmp"])]
    #[arg(conflicts_with_all = ["log", "report_dir", "engine"])]
    pub watch: bool,
    /// What becomes of copied sources: keep, delete, trash, move:DIR or rename:SUFFIX [default: keep]
    #[arg(long, value_name = "WHAT", value_parser = values::sources())]
    sources: Option<Sources>,
    #[command(flatten)]
    errors: ErrorDirArgs,
    #[command(flatten)]
    folder: FolderArgs,
    #[command(flatten)]
    common: DaemonArgs,
}

impl CopyWatchArgs {
    pub fn run(&self, copy: CopyOptions, stores: &Stores, console: &Console) -> Result<bool> {
        let mut options = WatchOptions::default();
        options.pace = self.common.pace.pace(None, self.folder.poll);
        let mut copies = Copies::default();
        copies.replace = copy.existing != Existing::Keep;
        copies.replace_only_copy = copy.existing == Existing::Overwrite;
        options.copies = Some(copies);
        let pack = &mut options.pack;
        pack.error_dir = self.errors.error_dir.clone();
        pack.memory = copy.memory;
        pack.bandwidth = copy.total_bandwidth(usize::MAX);
        (pack.selection.paths, pack.selection.recursive) = (copy.sources, true);
        (pack.output, pack.layout) = (Some(copy.target), Layout::KeepDirs);
        (pack.sources, pack.threads) = (self.sources.clone(), copy.copiers);
        self.common.run(options, copy.dry_run, stores, console)
    }
}

impl DaemonArgs {
    pub fn run(
        &self,
        mut options: WatchOptions,
        dry_run: bool,
        stores: &Stores,
        console: &Console,
    ) -> Result<bool> {
        self.apply(&mut options.pack, dry_run);
        follow(&options, self.metrics_file.as_deref(), stores, console)
    }

    pub fn apply(&self, pack: &mut PackOptions, dry_run: bool) {
        (pack.dry_run, pack.selection.min_age) = (dry_run, self.min_age);
    }
}

impl PaceArgs {
    pub fn pace(&self, max_wait: Option<Duration>, poll: Option<Duration>) -> Pace {
        let usual = Pace::default();
        let mut pace = Pace::default();
        pace.settle = self.settle.unwrap_or(usual.settle);
        pace.max_wait = max_wait.unwrap_or(usual.max_wait);
        pace.poll = poll.unwrap_or(usual.poll);
        pace.once = self.once;
        pace
    }
}

pub fn run(mut args: WatchArgs, stores: &Stores, console: &Console) -> Result<bool> {
    if args.pack.report.report_dir.is_some() {
        return Err(Error::new(
            ErrorKind::Usage,
            "--report is of one run; a watcher has --json and --metrics-file",
        ));
    }
    let metrics_file = args.pack.metrics_file.take();
    let mut options = WatchOptions::default();
    options.pack = args.pack.into_options();
    options.pace = args.pace.pace(args.max_wait, args.folder.poll);
    follow(&options, metrics_file.as_deref(), stores, console)
}

/// Runs one watcher, with its log.
fn follow(
    options: &WatchOptions,
    metrics_file: Option<&Path>,
    stores: &Stores,
    console: &Console,
) -> Result<bool> {
    let log = Log::new(console, metrics_file, &options.pack.selection.paths, 1);
    let control = console.control_without_bar();
    let end = combiner::watch(options, stores, &control, &|event| log.tell(0, event));
    log.conclude(vec![end], options.pace.once, options.pack.dry_run)
}

/// Prints how a configuration file was understood.
pub fn explain(console: &Console, lines: &[String]) -> Result<()> {
    console.result(
        &serde_json::json!({ "event": "understood", "lines": lines }),
        |out| {
            lines
                .iter()
                .try_for_each(|line| writeln!(out, "{}", show::name(line)))
        },
    )
}
