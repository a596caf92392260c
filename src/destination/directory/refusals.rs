//! Jobs that are refused before anything is changed.

use std::collections::HashSet;
use std::path::Path;

use super::options::{DirectoryOptions, Rerun, Scope, Sources};
use super::output_dirs::OutputDirs;
use super::recognise::outputs_of_others;
use crate::destination::commit::NestedLedgers;
use crate::plan::Group;
use crate::scan::Listing;
use crate::scan::tables::RefusedTables;
use crate::{Error, Result, names, show};

/// A compaction goes on without the `refused` tables below its root, and adds to them.
pub fn check_sources(
    options: &DirectoryOptions,
    listing: &Listing,
    refused: &mut RefusedTables,
) -> Result<()> {
    if !options.is_in_place() {
        // A watcher goes on once the cause has gone.
        *refused = RefusedTables::default();
    }
    let bases = || options.roots.iter().map(|root| &root.base);
    // A glob reaches a table's files without listing the table.
    let by_glob = options.roots.iter().any(|root| root.is_glob());
    let reached = listing
        .dirs
        .iter()
        .filter(|_| by_glob)
        .map(|dir| &dir.location);
    refused.add_managed(bases().chain([&options.root]).chain(reached), listing)?;
    if options.disposes() {
        refused.add_bucketed(listing);
    }
    let reason = match options.is_in_place() {
        true => refused.reason_for(&options.root),
        false => refused.first_reason(),
    };
    if let Some(reason) = reason {
        return Err(reason.clone());
    }

    let sources_stay = matches!(options.sources, Sources::Keep | Sources::Rename(_));
    if !sources_stay || !bases().any(|base| base.uri() == options.root.uri()) {
        return Ok(());
    }
    let dirs = listing.dirs.iter().map(|dir| &dir.location);
    let mut partitions = dirs.filter(|dir| dir.path.iter().any(names::is_partition));
    let success = options.root.join("_SUCCESS");
    let success = success.exists()?.then_some(&success);
    match success
        .or(listing.dataset_sign.as_ref())
        .or_else(|| partitions.next())
    {
        None => Ok(()),
        Some(sign) => Err(Error::refused(format!(
            "{} is a dataset (see {sign}), and outputs beside the sources would double its rows; \
             give -opath to write elsewhere, or --in-place to replace the sources",
            options.root
        ))),
    }
}

/// Files named like our outputs that no ledger knows may hold the very data about to be packed.
/// `known` are the paths of those that the root's ledger knows, and numbers start at `lowest`.
pub fn check_lookalikes(
    scope: Scope,
    ledgers: &NestedLedgers,
    dirs: &OutputDirs,
    groups: &[Group],
    known: &HashSet<&Path>,
    lowest: u64,
) -> Result<()> {
    let targets: HashSet<_> = groups.iter().map(|group| &group.target).collect();
    let alike = targets
        .into_iter()
        .flat_map(|target| dirs.lookalikes(target, lowest));
    let unknown = alike.filter(|path| !known.contains(&**path));
    let mut unknown: Vec<_> = unknown
        .map(|path| scope.options.root.join(path).uri())
        .collect();
    // Another job's outputs would stay beside those that replace ours, and may hold the same rows.
    if !unknown.is_empty() && !matches!(scope.options.rerun, Rerun::Replace { .. }) {
        let others = outputs_of_others(ledgers.others.values(), scope.index)?;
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
