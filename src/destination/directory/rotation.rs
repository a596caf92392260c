//! The directory's part in following logs: which rotations it takes, and which files must wait.

use std::slice;

use super::options::Scope;
use crate::ledger::{Amendments, DirRecord, History, Known, OutputRecord, SourceRecord};
use crate::outcome::{Outcome, Reason};
use crate::rewrite::why_wait;
use crate::run::Account;
use crate::scan::{FileId, rotation};
use crate::storage::Version;
use crate::{Result, access, format};

/// For how many nanoseconds after its last change a file may be a copy that rotation is making.
const LONGEST_COPY: i128 = 600 * 1_000_000_000;
/// How many first bytes show that one file is being copied from another.
const COMPARED_BYTES: u64 = 4096;

/// Leaves out the files that no name selects, unless they continue a log that one did.
pub fn leave_out_unselected(scope: Scope, history: &History, account: &mut Account) {
    let listing = scope.listing;
    for file in listing
        .ids()
        .filter(|&file| !listing.file(file).has_selected_name())
    {
        let is_wanted = scope.options.rerun.replaces_outputs() || !history.is_packed(file);
        let is_followed = history.missed.contains(&file) || history.knows(file) && is_wanted;
        if !is_followed
            && !matches!(
                account.outcome(file),
                Some(Outcome::Skipped(Reason::Changed))
            )
        {
            account.replace(file, Outcome::Skipped(Reason::Unselected));
        }
    }
}

/// Defers the files that were listed in the middle of a rotation, when a log is there twice.
pub fn defer_rotating(scope: Scope, history: &History, account: &mut Account) -> Result<()> {
    let (listing, index) = (scope.listing, scope.index);
    let now = jiff::Timestamp::now().as_nanosecond();
    let is_fresh = |&file: &FileId| {
        let Version { mtime, ctime, .. } = listing.file(file).version;
        now - i128::from(mtime.max(ctime)) < LONGEST_COPY && !history.knows(file)
    };
    for id in listing.ids().filter(is_fresh) {
        let file = listing.file(id);
        let is_old_name = |other| history.knows(other) || account.is_left_out(other);
        let was_renamed = !history.outputs.is_empty()
            && (index.with_same_id(id))
                .any(|other| listing.file(other).version != file.version && is_old_name(other));
        if was_renamed {
            account.skip(id, Reason::Changed);
        }
        let logs = rotation::earlier_names(&file.name);
        for log in logs.filter_map(|name| index.in_dir(file.dir, &name)) {
            defer_if_copying(scope, log, id, account)?;
        }
    }
    Ok(())
}

fn defer_if_copying(scope: Scope, log: FileId, copy: FileId, account: &mut Account) -> Result<()> {
    let listing = scope.listing;
    let inspect = |file: FileId| {
        let file = listing.location(file);
        file.storage
            .inspect_many(slice::from_ref(&file.path))
            .remove(0)
    };
    // In this order, since a rotation closes the copy only when it has dealt with the log.
    let (copy_state, log_state) = (inspect(copy), inspect(log));
    let listed = listing.file(log).version;
    let has_moved_on = match log_state {
        Ok((now, _)) => now.id != listed.id || now.size < listed.size,
        Err(error) => matches!(Outcome::from_error(error)?, Outcome::Skipped(_)),
    };
    let is_open = copy_state
        .ok()
        .and_then(|(version, writer)| why_wait(writer, version.mtime, scope.options.quiet_period));
    if has_moved_on {
        account.skip(copy, Reason::Changed);
    } else if let Some(reason) = is_open.filter(|_| starts_alike(scope, log, copy)) {
        // What the log has gained since it was copied would be packed, and not be in the copy.
        if reason == Reason::Open && account.is_open(log) {
            account.skip(log, Reason::Changed);
        }
        account.skip(copy, reason);
    }
    Ok(())
}

/// A compressed file is never read while it is open, so it need not be compared.
fn starts_alike(scope: Scope, log: FileId, copy: FileId) -> bool {
    let (listing, size) = (scope.listing, scope.listing.file(copy).version.size);
    let head = |file| listing.input(file)?.head(size.min(COMPARED_BYTES));
    let is_plain = size > 0 && !format::is_named_compressed(&listing.file(copy).name);
    is_plain && head(log).is_ok_and(|log| head(copy).is_ok_and(|copy| log == copy))
}

/// Records for the selected files of which nothing could be packed yet. Without one, a file would
/// be lost from sight if it were rotated out of the selection before the next run.
pub fn sightings(scope: Scope, history: &History, account: &Account) -> Amendments {
    let listing = scope.listing;
    let waits = |&id: &FileId| {
        use Reason::{Disposed, EarlierOutput, InErrorDir, Unselected, WorkingFile};
        match account.outcome(id) {
            None | Some(Outcome::Done | Outcome::AlreadyDone) => false,
            Some(Outcome::Skipped(Disposed | EarlierOutput | InErrorDir | WorkingFile)) => false,
            Some(Outcome::Skipped(Unselected)) => false,
            _ if history.knows(id) => false,
            _ => rotation::may_be_log(listing, id) || history.missed.contains(&id),
        }
    };
    let dirs = access::DirAccessCache::beside(None);
    let record = |id: FileId| {
        let (file, dir) = (listing.file(id), listing.dir_of(id));
        let version = Version {
            size: 0,
            ..file.version
        };
        let stat = listing.location(id).stat().ok().flatten();
        let mode = stat.map_or(0o600, |stat| {
            access::effective_mode(&*dir.location.storage, &stat.access)
        });
        let dir = DirRecord {
            uri: dir.location.uri(),
            relative: dir.relative.clone(),
            closed: !dirs.is_open(&dir.location).unwrap_or(false),
            id: None,
        };
        let mut source = SourceRecord::whole(file.name.to_os_string(), version, mode, 0);
        source.more = file.version.size > 0;
        (dir, source)
    };
    let sources: Vec<_> = listing.ids().filter(waits).map(record).collect();
    let output = OutputRecord::known(Vec::new());
    Amendments {
        known: Vec::from_iter((!sources.is_empty()).then_some(Known { output, sources })),
        ..Amendments::default()
    }
}
