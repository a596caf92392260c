//! Jobs that are refused before anything is changed.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

use super::history::{History, outputs_of_others};
use super::setup::Job;
use super::{Run, Sources};
use crate::plan::Group;
use crate::scan::{Listing, tables};
use crate::{Error, Result, names, show};

pub fn of_sources(job: &Job, listing: &Listing) -> Result<()> {
    let bases = || job.roots.iter().map(|root| &root.base);
    // A glob reaches a table's files without listing the table.
    let by_glob = job.roots.iter().any(|root| root.is_glob());
    let reached = listing
        .dirs
        .iter()
        .filter(|_| by_glob)
        .map(|dir| &dir.location);
    tables::refuse_managed(bases().chain([&job.root]).chain(reached), listing)?;
    if job.settings.disposing {
        tables::refuse_bucketed(listing)?;
    }

    let sources_stay = matches!(job.options.sources(), Sources::Keep | Sources::Rename(_));
    if !sources_stay || !bases().any(|base| base.uri() == job.root.uri()) {
        return Ok(());
    }
    let dirs = listing.dirs.iter().map(|dir| &dir.location);
    let mut partitions = dirs.filter(|dir| dir.path.iter().any(names::is_partition));
    let success = job.root.join("_SUCCESS");
    let success = success.exists()?.then_some(&success);
    match success
        .or(listing.dataset_sign.as_ref())
        .or_else(|| partitions.next())
    {
        None => Ok(()),
        Some(sign) => Err(Error::refused(format!(
            "{} is a dataset (see {sign}), and outputs beside the sources would double its rows; \
             give -opath to write elsewhere, or --in-place to replace the sources",
            job.root
        ))),
    }
}

pub fn of_overwrite(job: &Job, history: &History) -> Result<()> {
    for known in &history.outputs {
        let output = job.root.join(&known.record.path);
        if known.record.superseded && known.sources_here > 0 {
            return Err(Error::refused(format!(
                "cannot overwrite: {output} has been compacted into another file, so packing its \
                 sources again would double them; pack to another -opath"
            )));
        }
        if let (Some(orphan), Some(_)) = (&known.orphan, known.present) {
            return Err(would_lose(&output.to_string(), orphan));
        }
    }
    Ok(())
}

pub fn would_lose(output: &str, source: &OsString) -> Error {
    Error::refused(format!(
        "cannot overwrite: {output} holds data of {} that this run would not pack; \
         restore it with `combiner extract`, or pack to another -opath",
        show::name(source)
    ))
}

impl Run<'_, '_> {
    /// Files named like our outputs that no ledger knows may hold the very data about to be packed.
    pub(super) fn refuse_strangers(&self, groups: &[Group]) -> Result<()> {
        // A watcher's names are never given twice, and other writers share its directories.
        if self.job.options.in_place || self.job.feed.is_some() {
            return Ok(());
        }
        let present = self
            .history
            .outputs
            .iter()
            .filter(|known| known.present.is_some());
        let known: HashSet<&Path> = present.map(|known| &*known.record.path).collect();
        let targets: HashSet<_> = groups.iter().map(|group| &group.target).collect();
        let alike = targets
            .into_iter()
            .flat_map(|target| self.destination.lookalikes(target));
        let unknown = alike.filter(|path| !known.contains(&**path));
        let mut unknown: Vec<_> = unknown.map(|path| self.job.root.join(path).uri()).collect();
        if !unknown.is_empty() {
            let others = outputs_of_others(self.family.others.values(), self.index)?;
            unknown.retain(|uri| !others.contains_key(uri));
        }
        let Some(first) = unknown.iter().min() else {
            return Ok(());
        };
        Err(Error::refused(format!(
            "{} is named like an output, but no ledger knows it as it is now, and it may hold the \
             same data; move or remove it{}, or give another -opath or --prefix",
            show::name(first),
            match unknown.len() - 1 {
                0 => String::new(),
                more => format!(" and {} like it", show::count(more as u64, "other")),
            }
        )))
    }
}
