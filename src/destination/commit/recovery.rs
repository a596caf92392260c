//! Making a commit, and finishing or undoing one that was cut short by looking at what it got done.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::PathBuf;

use super::claims::HeldClaims;
use super::intent::{Claim, Intent, Role, Staged, Swap, SwapResult, Uri};
use super::lock::LockedLedger;
use super::relocate::relocate;
use super::transaction::{Describe, Swapped, Transaction, sync_all};
use crate::ledger::{Ledger, PRIVATE, Presence, manifest, put_json, read_json};
use crate::storage::{Location, Temporary, Version};
use crate::{ErrorKind, Result, names};

/// The ids of the latest swaps that recovery has rolled back. A run that had only stalled may yet
/// set their sources aside.
const ABORTED: &str = ".aborted";
const MOST_ABORTED: usize = 4096;

/// What a commit is to record.
pub struct Manifest<'a> {
    /// Whether everyone may read it.
    pub is_public: bool,
    pub describe: &'a Describe<'a>,
}

/// Publishes the swaps' outputs, whose files are `staged`, and disposes of their claims. The
/// ledgers in the `related` roots hear of sources that go.
pub fn commit(
    ledger: &LockedLedger,
    swaps: Vec<Swap>,
    staged: Vec<&mut Temporary>,
    manifest: Option<Manifest>,
    related: Vec<OsString>,
) -> Result<Vec<SwapResult>> {
    let next = |_| ledger.files().map(|files| files.next_commit());
    let intent = Intent {
        version: manifest::VERSION,
        id: names::fresh_id(),
        root: Some(Uri(ledger.root.uri())),
        related: related.into_iter().map(Uri).collect(),
        number: manifest.as_ref().map(next).transpose()?,
        manifest_mode: match &manifest {
            Some(manifest) if manifest.is_public => ledger.public_mode(),
            _ => PRIVATE,
        },
        swaps,
    };
    let transaction = Transaction::new(ledger, &intent, None);
    let recorded = transaction.record(staged, manifest.map(|manifest| manifest.describe));
    let results = recorded.and_then(|()| transaction.carry_out());
    // Sources should not stay hidden until the next run. But a call that timed out may yet take
    // effect, so then it is safer to look later.
    let has_failed = results
        .as_ref()
        .is_err_and(|error| !error.is(ErrorKind::Unavailable));
    if has_failed && ledger.lock.check().is_ok() {
        let _ = recover(ledger);
    }
    results
}

/// True if there was a commit to deal with.
pub fn recover(ledger: &LockedLedger) -> Result<bool> {
    let mut files = ledger.files()?;
    let intents = std::mem::take(&mut files.intents);
    for file in intents.iter().map(|name| ledger.state.join(name)) {
        match Intent::read(&file)? {
            Some(intent)
                if intent
                    .number
                    .is_none_or(|number| number >= files.next_commit()) =>
            {
                resume(ledger, intent)?;
            }
            _ => file.remove().and_then(|()| ledger.state.sync())?,
        }
        files = ledger.files()?;
    }
    let leftovers = files
        .leftovers
        .iter()
        .map(|name| ledger.state.path.join(name));
    ledger.state.remove_all(&Vec::from_iter(leftovers))?;
    Ok(!intents.is_empty())
}

pub fn aborted_swaps(ledger: &Ledger) -> Result<Vec<String>> {
    Ok(read_json(&ledger.state.join(ABORTED))?.unwrap_or_default())
}

fn resume(ledger: &LockedLedger, mut intent: Intent) -> Result<()> {
    let moved = relocate(ledger, &mut intent)?;
    let transaction = Transaction::new(ledger, &intent, Some(moved));
    let mut dirs = HashMap::new();
    let swapped = intent
        .swaps
        .iter()
        .map(|swap| resume_swap(&transaction, swap, &mut dirs));
    let swapped: Vec<_> = swapped.collect::<Result<_>>()?;

    let undone = intent.swaps.iter().zip(&swapped);
    let undone =
        undone.filter(|(swap, (result, _))| result.published.is_empty() && !swap.claims.is_empty());
    let mut aborted: Vec<_> = undone
        .map(|(swap, _)| intent.id_of(swap).to_owned())
        .collect();
    if !aborted.is_empty() {
        aborted.dedup();
        aborted.extend(aborted_swaps(ledger)?);
        aborted.truncate(MOST_ABORTED);
        put_json(&ledger.state.join(ABORTED), &aborted, ledger.public_mode())?;
    }
    transaction.conclude(swapped).map(drop)
}

/// Takes the first output from a run that may yet wake up. False if it had left its hidden name.
fn withdraw(root: &Location, first: &Staged) -> Result<bool> {
    let withdrawn = root.join(first.withdrawn_path());
    match root.join(first.hidden_path()).rename_to(&withdrawn.path) {
        Ok(()) => sync_all([withdrawn.parent()]).map(|()| true),
        Err(error) if error.is(ErrorKind::NotFound) => withdrawn.exists(),
        Err(error) => Err(error),
    }
}

fn resume_swap<'a>(
    transaction: &Transaction<'a>,
    swap: &'a Swap,
    dirs: &mut HashMap<OsString, Contents>,
) -> Result<Swapped<'a>> {
    let root = &transaction.ledger.root;
    let mut held = HeldClaims::all(transaction.intent, swap, transaction.ledger.stores)?;
    let mut is_committed = match swap.outputs.first() {
        Some(first) => !withdraw(root, first)?,
        None => false,
    };
    for set in &held {
        if !dirs.contains_key(&set.set.dir) {
            dirs.insert(set.set.dir.clone(), Contents::of(&set.dir)?);
        }
    }
    if is_committed && !root.join(swap.outputs[0].path()).exists()? {
        // Every source is set aside first, so one that never was shows that the output was lost.
        let is_untouched = |set: &HeldClaims| {
            set.claims
                .iter()
                .any(|claim| dirs[&set.set.dir].has_untouched(claim))
        };
        is_committed = !held.iter().any(is_untouched);
    }

    let mut result = SwapResult::default();
    let mut may_dispose = is_committed && !swap.claims.is_empty();
    for output in swap.outputs.iter().filter(|_| is_committed) {
        if root.join(output.hidden_path()).exists()? {
            transaction.publish(output)?;
        }
        let path = find_published(root, output)?;
        let file = root.join(&path);
        result.published.push(path);
        may_dispose = may_dispose && file.matches(output.size, output.crc32)?;
    }
    result.is_unconfirmed = is_committed && !swap.claims.is_empty() && !may_dispose;
    for set in &mut held {
        let contents = &dirs[&set.set.dir];
        for claim in std::mem::take(&mut set.claims) {
            if contents.names.contains(&set.hidden_name(claim)) {
                set.claims.push(claim);
            } else if !contents.versions.contains_key(&claim.version.id)
                && (is_committed || swap.outputs.is_empty())
            {
                // With no output to show that it was ever set aside, its owner may have moved it.
                let presence = if is_committed {
                    Presence::Gone
                } else {
                    Presence::Unsure
                };
                result.disposed.insert(claim.number, presence);
                if claim.has_sidecar && !contents.names.contains(&claim.name) {
                    set.dir.join(names::sidecar(&claim.name)).remove()?;
                }
            }
        }
        if may_dispose {
            continue;
        }
        // Where an output has taken its sources' place, nothing shows whether it was then moved or
        // lost. Putting them back could double its rows, so they stay set aside, to be reported.
        let is_beside = |output: &Staged| root.join(&output.dir).contains(&set.dir);
        if is_committed && set.set.role == Role::Member && swap.outputs.iter().any(is_beside) {
            let left = set.claims.drain(..);
            (result.disposed).extend(left.map(|claim| (claim.number, Presence::Unsure)));
        }
        set.put_back()?;
    }
    Ok((result, held))
}

/// An output's path below the root, even if someone has renamed it within its directory.
fn find_published(root: &Location, output: &Staged) -> Result<PathBuf> {
    if root.join(output.path()).exists()? {
        return Ok(output.path());
    }
    // An older file with the same content is another's output. A file's clock may lag by a tick.
    let began = names::time_of(&output.id).map_or(i64::MAX, |time| time - 10_000_000);
    let dir = root.join(&output.dir);
    for entry in dir.entries(|name| !names::is_hidden(name))? {
        let version = entry.stat.and_then(Result::ok).map(|stat| stat.version);
        let may_be_it =
            version.is_some_and(|version| version.size == output.size && version.mtime >= began);
        if may_be_it
            && !names::is_hidden(&entry.name)
            && dir.join(&entry.name).matches(output.size, output.crc32)?
        {
            return Ok(output.dir.join(entry.name));
        }
    }
    Ok(output.path())
}

/// A directory of sources.
#[derive(Default)]
struct Contents {
    names: HashSet<OsString>,
    /// Of the files that are not claims, by id.
    versions: HashMap<u64, Version>,
}

impl Contents {
    fn of(dir: &Location) -> Result<Self> {
        let mut contents = Self::default();
        for entry in dir.entries(|name| !names::is_claim(name))? {
            if let Some(stat) = entry.stat.filter(|_| !names::is_claim(&entry.name)) {
                let version = stat?.version;
                contents.versions.insert(version.id, version);
            }
            contents.names.insert(entry.name);
        }
        Ok(contents)
    }

    fn has_untouched(&self, claim: &Claim) -> bool {
        claim.version.ctime != 0 && self.versions.get(&claim.version.id) == Some(&claim.version)
    }
}
