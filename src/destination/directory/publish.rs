//! From the loop's changes to a commit's outputs, and from those to the summary.

use std::path::Path;

use super::describe::Describer;
use super::output_dirs::OutputDirs;
use crate::Result;
use crate::destination::commit::{self, Manifest, NestedLedgers, Staged, Swap, SwapResult};
use crate::ledger::ManifestWriter;
use crate::rewrite::Written;
use crate::run::{Account, Change, Committed, OutputSummary};
use crate::scan::FileId;
use crate::storage::Location;

/// Gives a change's outputs their names.
pub fn stage(dirs: &mut OutputDirs, change: &Change) -> Vec<Staged> {
    let staged = |output: &Written| Staged {
        id: output.id.clone(),
        dir: change.target.dir.clone(),
        name: dirs.name(&change.target, &change.kind),
        size: output.size,
        crc32: output.crc,
    };
    change.outputs.iter().map(staged).collect()
}

/// The sources that are in a change from start to end, each with its CRC-32.
pub fn whole_sources(change: &Change) -> Vec<(FileId, Option<u32>)> {
    let mut members = change.outputs.iter().flat_map(|output| &output.members);
    let whole = Written::items(&change.outputs)
        .into_iter()
        .filter(|item| item.is_whole());
    let with_crc = whole.map(|item| {
        (
            item.file,
            members
                .find(|member| member.file == item.file)
                .map(|member| member.stored_crc),
        )
    });
    with_crc.collect()
}

pub fn publish(
    ledgers: &mut NestedLedgers,
    describer: &Describer,
    swaps: Vec<Swap>,
    changes: &mut [Change],
) -> Result<Vec<SwapResult>> {
    let outputs = changes.iter_mut().flat_map(|change| &mut change.outputs);
    let mut files: Vec<_> = outputs.map(|output| output.staged.take()).collect();
    let outputs = || {
        changes
            .iter()
            .flat_map(|change| change.outputs.iter().map(|output| (&change.kind, output)))
    };
    let describe = |manifest: &mut ManifestWriter, swaps: &[Swap]| {
        let staged = swaps.iter().flat_map(|swap| &swap.outputs);
        staged
            .zip(outputs())
            .try_for_each(|(staged, (kind, output))| {
                describer.describe(manifest, staged, kind, output)
            })
    };
    let manifest = Manifest {
        is_public: outputs().all(|(_, output)| output.public),
        describe: &describe,
    };
    let ledger = ledgers.lock()?;
    let results = commit::commit(
        ledger,
        swaps,
        files.iter_mut().collect(),
        Some(manifest),
        Vec::new(),
    )?;
    ledger.compact_if_crowded(&*ledger.lock)?;
    Ok(results)
}

/// Adds a published change, whose outputs have these `paths`, to the summary.
pub fn summarise<'p>(
    root: &Location,
    change: &Change,
    paths: impl Iterator<Item = &'p Path>,
    account: &mut Account,
) -> Committed {
    let places: Vec<_> = paths.map(|path| root.join(path)).collect();
    for (output, place) in change.outputs.iter().zip(&places) {
        let named = output.sources().take_while(|_| account.summary.dry_run);
        let sources = named
            .map(|member| account.listing.location(member.file).to_string())
            .collect();
        account
            .summary
            .changed_dirs
            .insert(place.parent().to_string());
        account.summary.outputs.push(OutputSummary {
            path: place.to_string(),
            bytes: output.size,
            files: output.sources().count() as u64,
            format: change.kind.format,
            codec: change.kind.codec,
            sources,
        });
    }
    Committed::Published(places)
}
