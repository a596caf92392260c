//! The last step of a commit: recording how it went, in its own ledger and in others.

use std::collections::HashMap;
use std::ffi::OsString;

use rayon::prelude::*;

use super::intent::{Intent, Role, SwapResult};
use crate::ledger::{
    Amendments, Entry, Ledger, Presence, Purpose, SourceKey, manifest, manifest_name,
};
use crate::{Result, names};

/// Tells each ledger which of its outputs and sources have gone.
pub fn leave_notes(ledger: &Ledger, intent: &Intent, results: &[SwapResult]) -> Result<()> {
    let mut notes = HashMap::<OsString, Amendments>::new();
    let own = ledger.root.uri();
    let recorders = || intent.related.iter().map(|root| &root.0).chain([&own]);
    for (swap, result) in intent.swaps.iter().zip(results) {
        let claims = swap
            .claims
            .iter()
            .flat_map(|set| set.files.iter().map(move |claim| (set, claim)));
        for (set, claim) in claims {
            let Some(&presence) = result.disposed.get(&claim.number) else {
                continue;
            };
            for root in recorders().filter(|_| set.role == Role::PackedEarlier) {
                let note = notes.entry(root.clone()).or_default();
                let key = SourceKey::new(&set.dir, &claim.name, claim.version.id);
                match presence {
                    Presence::Gone => note.gone.insert(key),
                    _ => note.unsure.insert(key),
                };
            }
            if let Some(output) = &claim.output {
                let note = notes.entry(output.root.clone()).or_default();
                match set.role {
                    Role::Overwritten => note.forgotten.insert(output.id.clone()),
                    _ => note.superseded.insert(output.id.clone()),
                };
            }
        }
    }
    let stores = ledger.stores;
    notes.par_iter().try_for_each(|(root, note)| {
        let ledger = Ledger::find(stores, &stores.locate_resolved(root)?)?;
        ledger.map_or(Ok(()), |ledger| ledger.leave_note(&intent.id, note))
    })
}

/// The manifest was written as if all would go well. It is corrected if not all did, or if names
/// may `have_changed`. `moved` has the new URIs of directories.
pub fn publish_manifest(
    ledger: &Ledger,
    intent: &Intent,
    results: &[SwapResult],
    have_changed: bool,
    moved: &HashMap<OsString, OsString>,
) -> Result<()> {
    let (mut published, mut stayed) = (HashMap::new(), HashMap::new());
    let mut as_planned = !have_changed;
    for (swap, result) in intent.swaps.iter().zip(results) {
        as_planned &= result.published.len() == swap.outputs.len();
        let outputs = swap.outputs.iter().zip(&result.published);
        published.extend(outputs.map(|(output, path)| (&output.id, (path, result.is_unconfirmed))));
        for set in swap.claims.iter().filter(|set| set.role == Role::Member) {
            for claim in &set.files {
                let presence = *result
                    .disposed
                    .get(&claim.number)
                    .unwrap_or(&Presence::Kept);
                if presence != Presence::Gone {
                    stayed.insert((&*set.dir, &*claim.name), presence);
                }
            }
        }
    }
    let Some(number) = intent.number.filter(|_| !published.is_empty()) else {
        return Ok(());
    };
    let hidden = ledger.state.join(names::staged(&intent.id));
    let file = ledger.state.join(manifest_name(number, number));
    if as_planned && stayed.is_empty() {
        hidden.rename_to(&file.path)?;
        return ledger.state.sync();
    }
    let mut writer = ledger.new_manifest(&names::fresh_id())?;
    manifest::read(&hidden, None, &mut |entry| match entry {
        Entry::Output(output) => {
            if let Some(&(path, is_unconfirmed)) = published.get(&output.id) {
                output.path = path.clone();
                if is_unconfirmed && output.purpose != Purpose::Delivered {
                    output.purpose = Purpose::Unconfirmed;
                }
            }
            writer.entry(Entry::Output(output))
        }
        Entry::Source(output, dir, source) if published.contains_key(&output.id) => {
            let mut dir = dir.clone();
            dir.uri = moved.get(&dir.uri).cloned().unwrap_or(dir.uri);
            if let Some(&presence) = stayed.get(&(&*dir.uri, &*source.name)) {
                source.presence = presence;
            }
            writer.source(&dir, source)
        }
        Entry::Source(..) => Ok(()),
    })?;
    let corrected = writer.finish(intent.manifest_mode)?;
    corrected.sync()?;
    file.install(corrected)
}
