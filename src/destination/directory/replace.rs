//! `--replace` makes the outputs exactly the sources that are there now, or changes nothing.

use std::os::unix::ffi::OsStrExt;

use super::options::{Rerun, Scope};
use super::overwrite;
use crate::ledger::{History, PastOutput, Purpose};
use crate::outcome::{Outcome, Reason};
use crate::rewrite::Written;
use crate::run::{Account, Change};
use crate::scan::FileId;
use crate::{Error, Result, names};

/// The indexes of the outputs that go, if the run is to pack everything again.
pub fn plan(scope: Scope, history: &History, account: &mut Account) -> Result<Option<Vec<usize>>> {
    let earlier = match scope.options.rerun {
        Rerun::Add | Rerun::Append => return Ok(None),
        Rerun::Overwrite => {
            overwrite::check_history(scope, history)?;
            (0..history.outputs.len())
                .filter(|&at| history.outputs[at].is_own())
                .collect()
        }
        Rerun::Replace { .. } => {
            let earlier = earlier_outputs(scope, history, account);
            if !is_due(scope, history, &earlier, account)? {
                return Ok(None);
            }
            earlier
        }
    };
    overwrite::check_reach(scope, history)?;
    Ok(Some(earlier))
}

/// The outputs with the job's prefix, where it would write.
fn earlier_outputs(scope: Scope, history: &History, account: &Account) -> Vec<usize> {
    let areas = scope.areas(scope.listing.ids().filter(|&file| account.is_open(file)));
    let naming = &scope.options.names;
    let is_numbered = |name: &[u8]| {
        let rest = name.strip_prefix(naming.prefix.as_bytes());
        rest.and_then(<[u8]>::first).is_some_and(u8::is_ascii_digit)
    };
    let is_ours = |past: &PastOutput| {
        let name = names::split(&past.record.path).1.as_bytes();
        let mut after_capture = memchr::memchr_iter(b'-', name).map(|dash| &name[dash + 1..]);
        past.is_own()
            && past.present().is_some()
            && areas.has(&past.record.path)
            && (is_numbered(name) || naming.has_captures && after_capture.any(is_numbered))
    };
    (0..history.outputs.len())
        .filter(|&at| is_ours(&history.outputs[at]))
        .collect()
}

/// Whether the `earlier` outputs are to be replaced now. If the sources are not all there yet, the
/// others wait for them.
fn is_due(
    scope: Scope,
    history: &History,
    earlier: &[usize],
    account: &mut Account,
) -> Result<bool> {
    let (listing, root) = (scope.listing, &scope.options.root);
    let open: Vec<_> = listing
        .ids()
        .filter(|&file| account.is_open(file))
        .collect();
    let is_late = |reason: &Reason| matches!(reason, Reason::TooYoung | Reason::UnfinishedUpload);
    let has_waiting_files = listing
        .ids()
        .any(|file| listing.dir_of(file).waits.is_some());
    let has_no_marker = open.is_empty() && listing.dirs.iter().any(|dir| dir.waits.is_some());
    if has_waiting_files
        || has_no_marker
        || !listing.job_staging.is_empty()
        || listing.skipped.keys().any(is_late)
    {
        open.into_iter()
            .for_each(|file| account.skip(file, Reason::AwaitsOthers));
        (account.summary).note("nothing was replaced, since not all the sources are ready".into());
        return Ok(false);
    }
    let earlier = || earlier.iter().map(|&at| &history.outputs[at]);
    // A source that a run of ours has disposed of is missing by design.
    let is_outdated = earlier().any(|past| !past.vacated_dirs.is_empty());
    let is_there = |&file: &FileId| listing.file(file).version.size == 0 || history.is_packed(file);
    if !is_outdated && open.iter().all(is_there) && !scope.options.rerun.is_forced() {
        return Ok(false);
    }
    if let Some(past) = earlier().find(|past| past.record.purpose != Purpose::Packed) {
        return Err(Error::refused(format!(
            "cannot replace: {} was made by a compaction or a watcher, and may hold other rows; \
             remove it, or give another -opath",
            root.join(&past.record.path)
        )));
    }
    check_complete(scope, account, |_| true)?;
    match open.is_empty() && earlier().next().is_some() {
        true => Err(nothing(scope)),
        false => Ok(true),
    }
}

/// Once all is written.
pub fn check_changes(
    scope: Scope,
    changes: &[Change],
    has_earlier: bool,
    account: &Account,
) -> Result<()> {
    let members = || {
        changes
            .iter()
            .flat_map(|change| &change.outputs)
            .flat_map(|output: &Written| &output.members)
    };
    let mut is_written = vec![false; scope.listing.files.len()];
    members().for_each(|member| is_written[member.file as usize] |= member.last);
    check_complete(scope, account, |file| is_written[file as usize])?;
    match has_earlier && members().all(|member| member.length == 0) {
        true => Err(nothing(scope)),
        false => Ok(()),
    }
}

/// Fails if a source is left out that a later run may take.
fn check_complete(
    scope: Scope,
    account: &Account,
    is_written: impl Fn(FileId) -> bool,
) -> Result<()> {
    let listing = scope.listing;
    let cause_of = |file| match account.outcome(file) {
        None if !is_written(file) => Some(Reason::Open.to_string()),
        Some(Outcome::Failed(error)) => Some(error.to_string()),
        Some(Outcome::Skipped(reason)) if reason.is_deferral() || *reason == Reason::Vanished => {
            Some(reason.to_string())
        }
        _ => None,
    };
    let listed = listing.ids().find_map(|file| {
        cause_of(file).map(|cause| format!("{}: {cause}", listing.location(file)))
    });
    let mut unlisted = listing.failed.iter().chain(&listing.unlisted);
    let open = (listing.skipped.contains_key(&Reason::Open))
        .then(|| "a source is open for writing".into());
    match listed
        .or(unlisted.next().map(|(_, error)| error.to_string()))
        .or(open)
    {
        Some(cause) => Err(Error::refused(format!(
            "nothing was replaced, since the new outputs would lack rows: {cause}"
        ))),
        None => Ok(()),
    }
}

fn nothing(scope: Scope) -> Error {
    Error::refused(format!(
        "nothing was replaced, since the sources have no rows; if that is right, remove the \
         outputs in {}",
        scope.options.root
    ))
}
