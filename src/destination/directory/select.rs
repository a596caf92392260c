//! Which listed files, or parts of them, a directory lacks.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;

use rayon::prelude::*;

use super::options::{Scope, Sources};
use super::recognise::Outputs;
use crate::destination::commit::{Intent, NestedLedgers};
use crate::ledger::lineage::Lineage;
use crate::ledger::{History, Ledger};
use crate::outcome::{Outcome, Reason};
use crate::plan::{Group, Item};
use crate::run::Account;
use crate::scan::protected::Protected;
use crate::scan::{Dir, FileId, tables};
use crate::storage::{DirEntry, FileKind, Location};
use crate::{Error, ErrorKind, Result, names};

const UNCLEAR_OVERLAP: &str = "another job merged it from files of which some are packed here \
    already, and those cannot be left out of it; pack before that job runs, and give a new -opath \
    to take everything";
const PART_IN_CONTAINER: &str = "its start was packed under another --format, and a container \
    takes only whole files; give that --format again, or another -opath";

pub fn leave_out_refused(scope: Scope, account: &mut Account) {
    let (listing, refused) = (scope.listing, scope.options.refused.lock().unwrap());
    let is_refused = |dir: &Dir| refused.reason_for(&dir.location).is_some();
    let is_refused = Vec::from_iter(listing.dirs.iter().map(is_refused));
    for file in listing
        .ids()
        .filter(|&file| is_refused[listing.file(file).dir as usize])
    {
        account.skip(file, Reason::RefusedTable);
    }
}

/// Leaves out the files that are no sources, or that are not ours to take.
pub fn leave_out(
    scope: Scope,
    outputs: &Outputs,
    protected: &Protected,
    account: &mut Account,
) -> Result<()> {
    for file in scope.listing.ids() {
        if let Some(reason) = why_no_source(scope, outputs, file).filter(|_| account.is_open(file))
        {
            account.skip(file, reason);
        }
    }
    if scope.options.disposes() {
        for file in tables::newest_of_kafka_partitions(scope.listing) {
            account.skip(file, Reason::NewestOfKafkaPartition);
        }
    }
    for (&file, protection) in protected {
        if protection.even_if_kept && account.is_open(file) {
            account.record(file, Outcome::from_error(protection.error.clone())?);
        }
    }
    for (&file, output) in outputs.iter().filter(|_| scope.options.disposes()) {
        let is_ours = output.owner.root == scope.options.root.uri();
        if is_ours && scope.listing.file(file).version.size < output.size && account.is_open(file) {
            let cause = "it is shorter than it was written, and merging it would hide that; \
                         restore it, or rename it to take it as it is";
            account.fail(file, Error::unsupported(cause));
        }
    }
    Ok(())
}

fn why_no_source(scope: Scope, outputs: &Outputs, file: FileId) -> Option<Reason> {
    let (options, name) = (scope.options, &*scope.listing.file(file).name);
    let dir = &scope.listing.dir_of(file).location;
    let is_renamed = matches!(&options.sources, Sources::Rename(suffix) if name.as_bytes().ends_with(suffix.as_bytes()));
    let is_in = |place: &Option<Location>| place.as_ref().is_some_and(|place| place.contains(dir));
    if outputs.get(&file).is_some_and(|output| output.doubles) {
        Some(Reason::EarlierOutput)
    } else if is_renamed || is_in(&options.archive) {
        Some(Reason::Disposed)
    } else if is_in(&options.error_dir) {
        Some(Reason::InErrorDir)
    } else if is_in(&options.state_dir) && name.as_bytes().starts_with(b".") {
        Some(Reason::WorkingFile)
    } else if options.is_in_place() && (name == "_SUCCESS" || names::sidecar_owner(name).is_some())
    {
        Some(Reason::HadoopMarker)
    } else {
        scope.listing.why_later(file)
    }
}

/// The other ledgers in and above the scanned directories.
pub fn ledgers_of_sources<'a, 'l>(
    scope: Scope,
    ledgers: &'a NestedLedgers<'l>,
) -> Vec<&'a Ledger<'l>> {
    let scanned: HashSet<_> = scope.listing.ledgers.iter().map(Location::uri).collect();
    let is_above = |ledger: &Ledger| {
        scope
            .options
            .roots
            .iter()
            .any(|root| ledger.root.contains(&root.base))
    };
    let others = ledgers.others.values();
    others
        .filter(|ledger| scanned.contains(&ledger.root.uri()) || is_above(ledger))
        .collect()
}

/// Recovers the ledgers in the directories that mirror those of the sources, even where this run
/// would put the outputs elsewhere.
pub fn recover_mirrored(scope: Scope, ledgers: &mut NestedLedgers, groups: &[Group]) -> Result<()> {
    let (listing, root) = (scope.listing, &scope.options.root);
    let mut unmirrored = Vec::new();
    for group in groups {
        let same_dir = |a: &Item, b: &Item| listing.file(a.file).dir == listing.file(b.file).dir;
        let dirs = group.items.chunk_by(same_dir);
        let dirs = dirs.map(|items| (&listing.dir_of(items[0].file).relative, &group.target.dir));
        unmirrored.extend(dirs.filter(|(dir, target)| dir.as_os_str() != target.as_os_str()));
    }
    if unmirrored.is_empty() {
        return Ok(());
    }
    let is_listed = |entry: DirEntry| (entry.kind != FileKind::File).then_some(entry.name);
    let subdirs: HashSet<_> = match root.entries(|_| false) {
        Err(error) if error.is(ErrorKind::Denied) => return Ok(()),
        entries => entries?.into_iter().filter_map(is_listed).collect(),
    };
    let mut mirrored = HashSet::new();
    for (dir, target) in unmirrored {
        if dir.iter().next().is_some_and(|top| subdirs.contains(top)) {
            mirrored.extend(dir.ancestors().take_while(|dir| !target.starts_with(dir)));
        }
    }
    let dirs = mirrored.into_par_iter().map(|dir| root.join(dir));
    let with_ledger: Vec<_> = dirs
        .filter(|dir| dir.join(names::LEDGER).exists().unwrap_or(true))
        .collect();
    with_ledger
        .iter()
        .try_for_each(|dir| ledgers.recover_other(dir))
}

/// Adds to the history what it has of the files that other jobs have merged from its sources.
pub fn follow_merges(
    scope: Scope,
    ledgers: &NestedLedgers,
    history: &mut History,
    account: &mut Account,
) -> Result<()> {
    let mut lineage = Lineage::new(scope.listing, scope.index);
    for ledger in ledgers_of_sources(scope, ledgers) {
        let is_new = |file| {
            account.is_open(file) && !history.is_packed(file) && !history.has_known_part(file)
        };
        lineage.add_ledger(ledger, &is_new)?;
    }
    if lineage.is_empty() {
        return Ok(());
    }
    let lost = history.settle_lost();
    lineage.add_ours(&lost, |each| {
        ledgers.own().map_or(Ok(()), |own| own.read(None, each))?;
        ledgers.read_nested(each)
    })?;
    for (file, overlap) in lineage.overlaps()? {
        match overlap {
            Some(known) => history.add_known(file, scope.listing.file(file).version.size, known),
            None => account.fail(file, Error::unsupported(UNCLEAR_OVERLAP)),
        }
    }
    Ok(())
}

/// An output is in view a moment before the manifest that says what it holds, and may yet be
/// rolled back.
pub fn defer_uncommitted(scope: Scope, ledger: &Ledger, account: &mut Account) -> Result<()> {
    let intents = match ledger.files() {
        Err(error) if error.is(ErrorKind::Denied) => return Ok(()),
        files => files?.intents,
    };
    for name in intents {
        let files: Vec<_> = match Intent::read(&ledger.state.join(name)) {
            Err(error) if error.is(ErrorKind::Denied) => {
                let is_below =
                    |&file: &FileId| ledger.root.contains(&scope.listing.dir_of(file).location);
                scope.listing.ids().filter(is_below).collect()
            }
            intent => {
                let outputs = intent?
                    .into_iter()
                    .flat_map(|intent| intent.swaps)
                    .flat_map(|swap| swap.outputs);
                let listed = outputs.filter_map(|output| {
                    scope
                        .index
                        .at(&ledger.root.join(&output.dir).uri(), &output.name.spelled())
                });
                listed.collect()
            }
        };
        files
            .into_iter()
            .for_each(|file| account.skip(file, Reason::BeingCommitted));
    }
    Ok(())
}

/// What is left to write of the open files, unless it `starts_over`.
pub fn items(
    scope: Scope,
    history: &History,
    starts_over: bool,
    account: &mut Account,
) -> Vec<Item> {
    let (options, mut items) = (scope.options, Vec::new());
    for file in scope.listing.ids() {
        let before = items.len();
        if !account.is_open(file) {
            continue;
        } else if starts_over {
            items.push(Item::whole(file));
        } else {
            history.remaining(file, &mut items);
        }
        match items.get(before) {
            None => account.record(file, Outcome::AlreadyDone),
            // A container's member is a whole file, so one that has grown goes in again.
            Some(first) if options.whole_files && !first.is_whole() => {
                items.truncate(before);
                match history
                    .holders(file)
                    .all(|at| history.outputs[at].record.format.is_container())
                {
                    true => items.push(Item::whole(file)),
                    false => account.fail(file, Error::unsupported(PART_IN_CONTAINER)),
                }
            }
            Some(_) => {}
        }
    }
    items
}
