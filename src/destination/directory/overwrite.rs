//! `--overwrite` replaces the earlier outputs only if no data would be lost or doubled.

use std::ffi::OsStr;

use super::options::Scope;
use crate::ledger::{History, PastOutput, Purpose};
use crate::run::Change;
use crate::{Error, Result, show};

/// Fails if some sources are in outputs that the run cannot replace.
pub fn check_reach(scope: Scope, history: &History) -> Result<()> {
    for past in &history.outputs {
        let output = scope.options.root.join(&past.record.path);
        let is_beyond_reach = !past.record.has_file() || (!past.is_own() && past.counts());
        if is_beyond_reach && past.sources_here > 0 {
            let cause = match past.record.purpose {
                Purpose::Known => "some sources reached it by way of other files".into(),
                _ if past.is_own() => format!("{output} has been compacted into another file"),
                _ => format!("{output} was written by a job with another -opath"),
            };
            return Err(Error::refused(format!(
                "cannot overwrite: {cause}, so packing its sources again would double them; pack \
                 to another -opath"
            )));
        }
    }
    Ok(())
}

/// Before anything is written.
pub fn check_history(scope: Scope, history: &History) -> Result<()> {
    let mut own = history
        .outputs
        .iter()
        .filter(|past| past.is_own() && past.present().is_some());
    match own.find_map(|past| Some((past, past.absent_source.as_ref()?))) {
        Some((past, source)) => Err(would_lose(scope, past, source)),
        None => Ok(()),
    }
}

/// Once all is written.
pub fn check_changes(scope: Scope, history: &History, changes: &[Change]) -> Result<()> {
    let outputs = changes.iter().flat_map(|change| &change.outputs);
    let mut complete = vec![false; scope.listing.files.len()];
    for member in outputs.flat_map(|output| &output.members) {
        complete[member.file as usize] |= member.last;
    }
    let mut missing = scope.listing.ids().filter(|&file| !complete[file as usize]);
    match missing.find_map(|file| Some((file, history.holders(file).next()?))) {
        None => Ok(()),
        Some((file, holder)) => Err(would_lose(
            scope,
            &history.outputs[holder],
            &scope.listing.location(file).uri(),
        )),
    }
}

fn would_lose(scope: Scope, output: &PastOutput, source: &OsStr) -> Error {
    Error::refused(format!(
        "cannot overwrite: {} holds data of {} that this run would not pack; \
         restore it with `combiner extract`, pack to another -opath, or give --replace to drop it",
        scope.options.root.join(&output.record.path),
        show::name(source)
    ))
}
