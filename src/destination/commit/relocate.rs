//! Pointing an intent at the tree that it is found in, if that was moved or copied after a crash.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::intent::{Claim, ClaimSet, Disposal, Intent, Swap, Uri};
use crate::ledger::Ledger;
use crate::storage::Location;
use crate::{Error, Result, show};

/// Returns the new URIs of the sources' directories, by their old ones.
pub fn relocate(ledger: &Ledger, intent: &mut Intent) -> Result<HashMap<OsString, OsString>> {
    let (mut moved, new_root) = (HashMap::new(), ledger.root.uri());
    let old_root = match &intent.root {
        Some(root) => Some(root.0.clone()),
        None => infer_root(ledger, intent)?,
    };
    let Some(old_root) = old_root.filter(|old| *old != new_root) else {
        return recognise_claims(ledger, intent).map(|()| moved);
    };
    let is_copy = has_original(ledger, &old_root, intent)?;
    // The sources' directory may have moved along with the root, as part of a larger tree.
    let (old_top, new_top) = without_common_end(Path::new(&old_root), Path::new(&new_root));
    let follow_root = |uri: &mut OsString| {
        if let Some(new) = rebased(uri, old_root.as_ref(), new_root.as_ref()) {
            *uri = new;
        }
    };
    let mut swaps = std::mem::take(&mut intent.swaps);
    for swap in &mut swaps {
        for mut set in std::mem::take(&mut swap.claims) {
            let is_inside = Path::new(&set.dir).starts_with(&old_root);
            match rebased(&set.dir, old_top, new_top) {
                Some(dir) if is_inside || holds_claims(ledger, &dir, intent, swap, &set)? => {
                    moved.insert(std::mem::replace(&mut set.dir, dir.clone()), dir);
                }
                // Those sources are for the original's recovery.
                _ if is_copy => continue,
                _ => {}
            }
            if let Disposal::Move(to) = &mut set.disposal {
                match rebased(to, old_top, new_top) {
                    Some(new) if ledger.stores.locate_resolved(&new)?.exists()? => *to = new,
                    _ => follow_root(to),
                }
            }
            for output in set
                .files
                .iter_mut()
                .filter_map(|claim| claim.output.as_mut())
            {
                follow_root(&mut output.root);
            }
            swap.claims.push(set);
        }
    }
    intent
        .related
        .iter_mut()
        .for_each(|root| follow_root(&mut root.0));
    (intent.swaps, intent.root) = (swaps, Some(Uri(new_root)));
    recognise_claims(ledger, intent).map(|()| moved)
}

/// Whether the ledger that wrote the intent is still where it was, and still has it.
fn has_original(ledger: &Ledger, old_root: &OsStr, intent: &Intent) -> Result<bool> {
    let old_root = ledger.stores.locate_resolved(old_root);
    let Ok(Some(original)) = old_root.and_then(|root| Ledger::find(ledger.stores, &root)) else {
        return Ok(false);
    };
    let (ours, theirs) = (ledger.root.stat()?, original.root.stat()?);
    // A cluster has several names, and a directory can be mounted twice.
    if ours.map(|stat| stat.version.id) == theirs.map(|stat| stat.version.id) {
        return Ok(false);
    } else if original.state.uri() == ledger.state.uri() {
        return Err(Error::refused(format!(
            "{} is a copy of {}, whose last run died, and shares its --state-dir {}; repeat that \
             run, and copy it again",
            ledger.root,
            original.root,
            show::name(ledger.state.uri())
        )));
    }
    original.state.join(intent.file_name()).exists()
}

/// Version 1 does not name its root. A compaction shows it: its claims lie beside its outputs.
fn infer_root(ledger: &Ledger, intent: &Intent) -> Result<Option<OsString>> {
    for swap in &intent.swaps {
        let (Some(output), Some(set)) = (swap.outputs.first(), swap.claims.first()) else {
            continue;
        };
        let (here, there) = (ledger.root.join(&output.dir).uri(), Path::new(&set.dir));
        if there.ends_with(&output.dir) && holds_claims(ledger, &here, intent, swap, set)? {
            let root = there.ancestors().nth(output.dir.iter().count());
            return Ok(root.map(|root| root.as_os_str().to_owned()));
        }
    }
    Ok(None)
}

fn holds_claims(
    ledger: &Ledger,
    dir: &OsStr,
    intent: &Intent,
    swap: &Swap,
    set: &ClaimSet,
) -> Result<bool> {
    let dir = ledger.stores.locate_resolved(dir)?;
    for claim in &set.files {
        if dir.join(intent.claim_name(swap, claim)).exists()? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A copied or restored claim has a new id and time, and would otherwise count as changed.
fn recognise_claims(ledger: &Ledger, intent: &mut Intent) -> Result<()> {
    let mut swaps = std::mem::take(&mut intent.swaps);
    for swap in &mut swaps {
        let mut sets = std::mem::take(&mut swap.claims);
        for set in &mut sets {
            let dir = ledger.stores.locate_resolved(&set.dir)?;
            for claim in &mut set.files {
                recognise(&dir.join(intent.claim_name(swap, claim)), claim)?;
            }
        }
        swap.claims = sets;
    }
    intent.swaps = swaps;
    Ok(())
}

fn recognise(hidden: &Location, claim: &mut Claim) -> Result<()> {
    let Some(now) = hidden.stat()?.map(|stat| stat.version) else {
        return Ok(());
    };
    let is_copy = now.id != claim.version.id && now.size == claim.version.size;
    if is_copy
        && claim
            .crc32
            .map_or(Ok(true), |crc32| hidden.matches(now.size, crc32))?
    {
        claim.version = now;
    }
    Ok(())
}

fn without_common_end<'a>(mut old: &'a Path, mut new: &'a Path) -> (&'a Path, &'a Path) {
    while let Some(parents) = old
        .parent()
        .zip(new.parent())
        .filter(|_| old.file_name() == new.file_name())
    {
        (old, new) = parents;
    }
    (old, new)
}

fn rebased(uri: &OsStr, old: &Path, new: &Path) -> Option<OsString> {
    let mut rebased = PathBuf::from(new);
    rebased.extend(Path::new(uri).strip_prefix(old).ok()?);
    Some(rebased.into())
}
