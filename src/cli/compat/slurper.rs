//! `combiner slurper`: an HDFS-Slurper configuration, translated into a watcher that copies.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use combiner::storage::Location;
use combiner::{Copies, Layout, Result, Sources, Stores, WatchOptions};

use super::properties::Properties;
use super::script;
use crate::cli::console::Console;
use crate::cli::watch::{self, DaemonArgs};

#[derive(Args)]
pub struct SlurperArgs {
    /// The slurper.conf
    #[arg(long, value_name = "FILE")]
    config_file: PathBuf,
    #[arg(long = "log4j-file", hide = true)]
    _log4j_file: Option<PathBuf>,
    /// Show how the file was understood, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    common: DaemonArgs,
}

pub fn run(args: &SlurperArgs, stores: &Stores, console: &Console) -> Result<bool> {
    let file = Properties::read(&args.config_file)?;
    let options = translate(&file, &args.common)?;
    let dirs = source_side(&file, stores)?;
    watch::explain(console, &describe(&file, &options))?;
    if !args.dry_run {
        (dirs.iter()).try_for_each(|dir| dir.storage.create_dirs(&dir.path))?;
    } else if dirs
        .iter()
        .any(|dir| matches!(dir.storage.stat(&dir.path), Ok(None)))
    {
        return Ok(true);
    }
    args.common.run(options, args.dry_run, stores, console)
}

fn dir<'a>(file: &'a Properties, key: &str) -> Result<Option<&'a str>> {
    match file.get(key) {
        Some(dir) if !script::has_scheme(dir.as_bytes()) => {
            Err(file.fault(key, "give a URI, as in file:/data or hdfs:/data"))
        }
        dir => Ok(dir),
    }
}

fn translate(file: &Properties, flags: &DaemonArgs) -> Result<WatchOptions> {
    let required = |key| dir(file, key).and_then(|_| file.require(key));
    let sources = match (dir(file, "COMPLETE_DIR")?, file.flag("REMOVE_AFTER_COPY")?) {
        (Some(dir), false) => Sources::Move(dir.into()),
        (None, true) => Sources::Delete,
        _ => {
            return Err(file.fault(
                "COMPLETE_DIR",
                "give either this or REMOVE_AFTER_COPY = true",
            ));
        }
    };
    let mut copies = Copies::default();
    copies.dir = dir(file, "DEST_DIR")?.map(Into::into);
    copies.work_dir = Some(required("WORK_DIR")?.into());
    copies.prepare = file.parse("WORK_SCRIPT", script::step)?;
    copies.choose = file.parse("SCRIPT", script::step)?;
    if copies.dir.is_some() == copies.choose.is_some() {
        return Err(file.fault("DEST_DIR", "give either this or SCRIPT"));
    }
    // Every copy is read back before its source goes, and an index is only ever of LZO files.
    for key in ["VERIFY", "CREATE_LZO_INDEX"] {
        file.flag(key)?;
    }
    file.get("DATASOURCE_NAME");
    let poll = file
        .number::<u64>("POLL_MILLIS")?
        .map(|millis| Duration::from_millis(millis.max(1)));
    let mut options = WatchOptions::default();
    options.pace = flags.pace.pace(None, poll);
    options.copies = Some(copies);
    let pack = &mut options.pack;
    pack.selection.paths = vec![required("SRC_DIR")?.into(), required("WORK_DIR")?.into()];
    // Names that start with _ are taken, and unfinished uploads still wait.
    pack.selection.names = vec!["*".into(), "_*".into()];
    pack.layout = Layout::Flatten;
    pack.output = Some(required("DEST_STAGING_DIR")?.into());
    pack.sources = Some(sources);
    pack.error_dir = Some(required("ERROR_DIR")?.into());
    pack.formats.compress = file.codec("COMPRESSION_CODEC")?;
    pack.threads = Some(
        file.number::<std::num::NonZeroUsize>("THREADS")?
            .map_or(1, usize::from),
    );
    Ok(options)
}

/// The directories between which sources move. They must be apart, and on one file system.
fn source_side(file: &Properties, stores: &Stores) -> Result<Vec<Location>> {
    let mut dirs = Vec::<Location>::new();
    for key in ["SRC_DIR", "WORK_DIR", "ERROR_DIR", "COMPLETE_DIR"] {
        let Some(dir) = file.get(key) else { continue };
        let dir = stores.locate(dir)?;
        if dirs
            .iter()
            .any(|other| other.storage.traits().uri != dir.storage.traits().uri)
        {
            return Err(file.fault(key, "it must be on the file system of SRC_DIR"));
        } else if dirs.iter().take(2).any(|other| other.path == dir.path) {
            return Err(file.fault(key, "it must differ from SRC_DIR and WORK_DIR"));
        }
        dirs.push(dir);
    }
    Ok(dirs)
}

fn describe(file: &Properties, options: &WatchOptions) -> Vec<String> {
    let line = |key: &str, text: &str| file.get(key).map(|value| text.replace("{}", value));
    let deletes = options.pack.sources == Some(Sources::Delete);
    let codec = options.pack.formats.compress;
    let known = [
        line("SRC_DIR", "copies the files in {}"),
        line("WORK_DIR", "  and finishes any in {}"),
        line("WORK_SCRIPT", "  prepares each with {}"),
        line("DEST_DIR", "  to {}"),
        line("SCRIPT", "  to where {} says"),
        codec.map(|codec| format!("  compressed with {codec}")),
        line("DEST_STAGING_DIR", "  keeps its ledger in {}"),
        line(
            "COMPLETE_DIR",
            "  reads each copy back, and moves the source to {}",
        ),
        deletes.then(|| "  reads each copy back, and deletes the source".into()),
        line("ERROR_DIR", "  moves bad files to {}"),
        line("THREADS", "  copies {} at once"),
        line("POLL_MILLIS", "  looks every {} ms"),
    ];
    let unknown = file
        .unread("")
        .map(|key| format!("  ignores {key}, as Slurper does"));
    known.into_iter().flatten().chain(unknown).collect()
}
