//! Moving bad files to the error directory, each with its reason beside it.

use std::ffi::OsStr;

use super::{Feed, Verdict};
use crate::ledger::{Disposal, Role, Unit};
use crate::pipeline::Run;
use crate::pipeline::claiming::Claimed;
use crate::scan::FileId;
use crate::storage::Location;
use crate::{Error, ErrorKind, Result, names};

impl Run<'_, '_> {
    /// A closed destination denies a whole task, which is no fault of its sources.
    pub(super) fn is_at_fault(&self, file: FileId, error: &Error) -> bool {
        let source = self.listing.location(file);
        let unreadable =
            || (source.storage.open(&source.path)).is_err_and(|e| e.is(ErrorKind::Denied));
        error.is(ErrorKind::BadData) || (error.is(ErrorKind::Denied) && unreadable())
    }

    pub(super) fn reject(&mut self, feed: &Feed, verdicts: &mut [Verdict]) -> Result<()> {
        let Some(error_dir) = &feed.error_dir else {
            return Ok(());
        };
        for (file, verdict) in (0..).zip(verdicts) {
            if let Verdict::Bad(error, moved) = verdict {
                self.job.control.check()?;
                *moved = self.move_away(file, error, error_dir)?;
            }
        }
        Ok(())
    }

    /// `None` if the file has changed meanwhile, or cannot be moved.
    fn move_away(
        &mut self,
        file: FileId,
        error: &Error,
        to: &Location,
    ) -> Result<Option<Location>> {
        let (source, dir) = (
            self.listing.file(file),
            to.join(&self.listing.dir_of(file).relative),
        );
        dir.storage.create_dirs(&dir.path)?;
        // The move picks the first free name too.
        let place = free_place(&dir, &source.name)?;
        let mut claimed = Claimed::default();
        let mut claims = self.claim(&[file], Role::Member, &mut claimed)?;
        claims[0].disposal = Disposal::Move(dir.uri());
        if self.family.own.is_none() {
            self.family.lock()?;
        }
        let ledger = self.family.own.as_ref().expect("it has just been locked");
        let unit = Unit {
            outputs: Vec::new(),
            claims,
        };
        let outcomes = ledger.commit(vec![unit], Vec::new(), true, |_, _| Ok(()))?;
        if outcomes[0].disposed.is_empty() {
            return Ok(None);
        }
        leave_reason(&place, error, source.access.mode & 0o004 != 0);
        Ok(Some(place))
    }
}

/// The first of the [alternatives](names::alternatives) to `name` that `dir` lacks.
pub fn free_place(dir: &Location, name: &OsStr) -> Result<Location> {
    let mut places = names::alternatives(name).map(|name| dir.join(name));
    loop {
        let place = places.next().expect("there is always another number");
        if !place.exists()? {
            return Ok(place);
        }
    }
}

/// A reason may quote its file. The log has it too, so one that cannot be written is no loss.
pub fn leave_reason(file: &Location, error: &Error, public: bool) {
    let reason = file.at(file.path.with_added_extension("reason"));
    let _ = reason.write(
        format!("{error}\n").into(),
        if public { 0o644 } else { 0o600 },
    );
}
