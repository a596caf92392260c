//! Earlier outputs that are missing or have changed, and what to tell the user about them.

use super::options::Scope;
use super::recognise::Outputs;
use crate::ledger::{History, PastOutput, Purpose};
use crate::run::Summary;
use crate::{names, show};

/// For how many nanoseconds it stays on record that a file was seen and not packed.
const SIGHTINGS_KEPT: i128 = 30 * 24 * 3600 * 1_000_000_000;

/// Takes the outputs that went missing during a commit as lost, so that they no longer count.
pub fn give_up_unconfirmed(history: &mut History) {
    for past in &mut history.outputs {
        if past.record.purpose == Purpose::Unconfirmed && past.found.is_none() {
            past.record.purpose = Purpose::Packed;
        }
    }
}

/// Has the ledger forget the outputs that are gone, but not those that are damaged.
pub fn forget_missing(
    scope: Scope,
    outputs: &Outputs,
    history: &mut History,
    summary: &mut Summary,
) {
    let options = scope.options;
    let own = || history.outputs.iter().filter(|past| past.is_own());
    let (mut repacked, mut forgotten) = (0, 0);
    for past in own().filter(|past| !past.counts()) {
        let is_file = u64::from(past.record.has_file());
        let file = options.root.join(&past.record.path);
        let listed = scope
            .index
            .at(&file.parent().uri(), names::split(&file.path).1);
        let recognised = listed.and_then(|file| outputs.get(&file));
        match past
            .found
            .filter(|_| recognised.is_none_or(|output| output.owner.id == past.record.id))
        {
            Some(found) => summary.warnings.push(format!(
                "{file} has {} bytes, and was written with {}; `combiner verify` names its sources",
                found.size, past.record.size
            )),
            None => {
                history.amendments.forgotten.insert(past.record.id.clone());
                repacked += is_file * u64::from(past.sources_here > 0);
                forgotten += is_file * u64::from(past.sources_here == 0);
            }
        }
    }
    let now = jiff::Timestamp::now().as_nanosecond();
    let is_old_sighting = |past: &&PastOutput| {
        let made = names::time_of(&past.record.id).map_or(now, i128::from);
        past.record.purpose == Purpose::Known && !past.has_content && now - made > SIGHTINGS_KEPT
    };
    let spent = own()
        .filter(is_old_sighting)
        .map(|past| past.record.id.clone());
    history.amendments.forgotten.extend(spent);
    for (count, what) in [
        (repacked, "their sources are packed again"),
        (forgotten, "the ledger forgets them"),
    ] {
        if count > 0 {
            let outputs = show::count(count, "earlier output");
            summary.note(format!("{outputs} removed since the last run: {what}"));
        }
    }
}
