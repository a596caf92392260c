//! Which sources that are in outputs already may be disposed of.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use rayon::prelude::*;

use super::options::Scope;
use crate::destination::commit::NestedLedgers;
use crate::ledger::{Entry, History, OutputRecord, Purpose};
use crate::memory::{Lease, Memory, Reader};
use crate::outcome::{Outcome, Reason};
use crate::read_back::{Expected, is_sound};
use crate::rewrite::why_wait;
use crate::run::Account;
use crate::scan::FileId;
use crate::{Error, Result, format};

/// Keeps the `files` that are closed, and whose outputs read back as they were written. The others
/// go into the account.
pub fn retain_disposable(
    scope: Scope,
    ledgers: &NestedLedgers,
    history: &History,
    files: &mut Vec<FileId>,
    account: &mut Account,
) -> Result<()> {
    let holders: BTreeSet<_> = files
        .iter()
        .flat_map(|&file| history.holders(file))
        .collect();
    let counts = record_counts(ledgers, history, &holders)?;
    let lease = Lease::new(&Memory::new(scope.options.memory), Reader::Alone);
    // A watcher's copy may get the name of one that a consumer has taken.
    let newest: HashMap<_, _> = history
        .outputs
        .iter()
        .map(|past| (&past.record.path, &past.record.id))
        .collect();
    let check = |holder: usize| {
        scope.control.check()?;
        let record = &history.outputs[holder].record;
        Ok((
            holder,
            why_sources_stay(
                scope,
                record,
                newest[&record.path] == &record.id,
                counts.get(&record.id).copied(),
                &lease,
            )?,
        ))
    };
    let verdicts: HashMap<_, _> = holders.into_par_iter().map(check).collect::<Result<_>>()?;
    for &file in &*files {
        if let Some(outcome) = history
            .holders(file)
            .find_map(|holder| verdicts[&holder].as_ref())
        {
            account.record(file, outcome.clone());
        }
    }
    files.retain(|&file| account.is_taken(file));

    // A file that is open is best not renamed even for a moment.
    let listing = scope.listing;
    for files in files.chunk_by(|&a, &b| listing.file(a).dir == listing.file(b).dir) {
        let paths: Vec<_> = files
            .iter()
            .map(|&file| listing.location(file).path)
            .collect();
        let states = listing
            .dir_of(files[0])
            .location
            .storage
            .inspect_many(&paths);
        for (&file, state) in files.iter().zip(states) {
            match state.map(|(version, writer)| {
                why_wait(writer, version.mtime, scope.options.quiet_period)
            }) {
                Ok(None) => {}
                Ok(Some(reason)) => account.skip(file, reason),
                Err(error) => account.record(file, Outcome::from_error(error)?),
            }
        }
    }
    files.retain(|&file| account.is_taken(file));
    Ok(())
}

/// How many records went into each of the `holders` that is made of records, by its id.
fn record_counts(
    ledgers: &NestedLedgers,
    history: &History,
    holders: &BTreeSet<usize>,
) -> Result<HashMap<String, u64>> {
    let outputs = holders.iter().map(|&at| &history.outputs[at].record);
    let outputs = outputs.filter(|output| output.format.counts_records());
    let mut counts: HashMap<_, _> = outputs.map(|output| (output.id.clone(), 0u64)).collect();
    if counts.is_empty() {
        return Ok(counts);
    }
    let add = &mut |entry: Entry| {
        if let Entry::Source(output, _, source) = entry
            && let Some(count) = counts.get_mut(&output.id)
        {
            *count = count.saturating_add(source.length);
        }
        Ok(())
    };
    ledgers.own().map_or(Ok(()), |own| own.read(None, add))?;
    ledgers.read_nested(add)?;
    Ok(counts)
}

/// The outcome of the sources of an output, which should have `count` records, if they must stay.
/// It `has_name` unless a later output has taken that.
fn why_sources_stay(
    scope: Scope,
    record: &OutputRecord,
    has_name: bool,
    count: Option<u64>,
    lease: &Arc<Lease>,
) -> Result<Option<Outcome>> {
    let output = scope.options.root.join(&record.path);
    let stays = |cause: String| Ok(Some(Outcome::Failed(Error::unsupported(cause))));
    let expected = Expected {
        size: record.size,
        crc: record.crc32,
        records: count.map(|count| (record.format, count)),
    };
    if record.purpose != Purpose::Known && is_sound(&output, expected)? {
        // A run that keeps its sources does not check them as closely.
        return match format::check_output(record.format, record.codec, output.input()?, lease) {
            Err(error) if error.is_about_content() => stays(format!(
                "it stays, since its output {output} cannot be read ({error}); remove that to \
                 pack it again"
            )),
            checked => checked.map(|()| None),
        };
    }
    if record.has_file() && has_name && output.exists()? {
        return stays(format!(
            "it stays, since its output {output} is damaged; remove that to pack it again"
        ));
    }
    // A missing output does not show that anyone received it, so its sources may be the only copy.
    let destroys = scope.options.destroys();
    match record.purpose {
        Purpose::Delivered if record.superseded.is_some() || !destroys => Ok(None),
        Purpose::Known if !destroys => Ok(None),
        _ if !record.has_file() => Ok(Some(Outcome::Skipped(Reason::OutputCompacted))),
        Purpose::Unconfirmed => stays(unconfirmed(&output)),
        _ => stays(format!(
            "it stays, since its output {output} has gone and this may be the only copy; if that \
             output was received, give --sources move:DIR, and if not, deliver to another -opath"
        )),
    }
}

fn unconfirmed(output: &impl std::fmt::Display) -> String {
    format!(
        "it stays, since a run died while publishing {output}, which is not there now; if that \
         output was received or moved, remove this file, and if it is lost, give --repack-missing"
    )
}
