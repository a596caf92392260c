//! From a watcher's options to those of its cycles.

use super::options::{Order, WatchOptions};
use crate::command::pack::{IN_PLACE_CAP, Job};
use crate::command::route;
use crate::storage::Location;
use crate::{Error, Format, PackOptions, Result, Size, Sources};

/// The options of each cycle, and the pattern of the directories below their output root.
pub fn pack_options(options: &WatchOptions) -> Result<(PackOptions, String)> {
    if options.pack.engine.is_some() || options.pack.batch_files.is_some() {
        return Err(Error::usage(
            "--engine mapreduce and --batch-files do not go with watch",
        ));
    }
    let mut pack = options.pack.clone();
    if pack.in_place || pack.overwrite || pack.replace || pack.append {
        return Err(Error::usage(
            "a watcher only adds outputs, so it takes no --in-place, --overwrite, --replace or --append",
        ));
    }
    if pack.formats.format == Some(Format::Har) {
        return Err(Error::usage(
            "a Hadoop Archive cannot be read while it grows; give --format sequence",
        ));
    }
    if options.pace.poll.is_zero() {
        return Err(Error::usage("--poll must be above zero"));
    }
    let output = pack.output.as_ref();
    let output =
        output.ok_or_else(|| Error::usage("-opath is missing: it says where to deliver"))?;
    if pack.formats.events.is_some() {
        // A spooling directory is a queue by Flume's own contract.
        (pack.not_bucketed, pack.not_managed) = (true, true);
    }
    if options.copies.is_some() {
        pack.formats.format = Some(Format::Raw);
        pack.size = None;
        // Copies keep their names, and an index is copied like any other file.
        (pack.not_bucketed, pack.not_managed) = (true, true);
        return Ok((pack, String::new()));
    }
    let (root, pattern) = route::split(output)?;
    pack.output = Some(root);
    pack.size.get_or_insert(Size::Bytes(IN_PLACE_CAP));
    pack.ordered |= options.order != Order::Path;
    if let Some(Sources::Rename(suffix)) = &pack.sources {
        // Passed over by name, they cost a scan next to nothing.
        let literal = globset::escape(suffix).replace('\\', r"\\");
        (pack.selection.exclude).extend((!suffix.contains('/')).then(|| format!("*{literal}")));
    }
    Ok((pack, pattern))
}

pub fn check_places(job: &Job) -> Result<()> {
    for base in job.directory.roots.iter().map(|root| &root.base) {
        if base.uri() == job.directory.root.uri() {
            return Err(Error::usage(format!(
                "outputs in {base} would be taken for new files; deliver to another directory"
            )));
        }
    }
    Ok(())
}

/// Whether the watcher itself puts files into `dir`.
pub fn is_ours(job: &Job, dir: &Location) -> bool {
    let above_sources = job
        .directory
        .roots
        .iter()
        .any(|root| job.directory.root.contains(&root.base));
    let outputs = Some(&job.directory.root).filter(|_| !above_sources);
    let places = [
        outputs,
        job.directory.error_dir.as_ref(),
        job.directory.archive.as_ref(),
    ];
    places
        .into_iter()
        .flatten()
        .any(|place| place.contains(dir))
}
