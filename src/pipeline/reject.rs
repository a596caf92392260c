//! Moving damaged files to the error directory, each with its reason beside it.

use super::claiming::Claimed;
use super::{Run, Verdict};
use crate::ledger::{Disposal, Role, Unit};
use crate::scan::FileId;
use crate::storage::{Attributes, Location};
use crate::write::Aside;
use crate::{Error, ErrorKind, Result, names};

impl Run<'_, '_> {
    pub(super) fn reject(&mut self, verdicts: &mut [Verdict]) -> Result<()> {
        let Some(error_dir) = &self.job.error_dir else {
            return Ok(());
        };
        for (file, verdict) in (0..).zip(verdicts) {
            if let Verdict::Bad(error, _) = verdict {
                self.job.control.check()?;
                *verdict = self.set_aside(file, error.clone(), error_dir)?;
            }
        }
        Ok(())
    }

    /// The same for a single run, which tells of it in its summary.
    pub(super) fn reject_failed(&mut self) -> Result<()> {
        let failed = self.accounts.failed();
        let bad = failed.filter(|(_, error)| error.is(ErrorKind::BadData));
        let bad: Vec<_> = bad.map(|(file, error)| (file, error.clone())).collect();
        let Some(error_dir) = &self.job.error_dir else {
            if !bad.is_empty() {
                let note = "every run tries damaged files again; --error-dir DIR moves them aside";
                self.accounts.summary.note(note.into());
            }
            return Ok(());
        };
        for (file, error) in bad {
            self.job.control.check()?;
            let error = match self.set_aside(file, error, error_dir)? {
                Verdict::Bad(error, Some(to)) => {
                    Error::new(error.kind(), format!("{error}; moved to {to}"))
                }
                Verdict::Failed(error) => error,
                _ => continue,
            };
            self.accounts.restate(file, Aside::Failed(error));
        }
        Ok(())
    }

    fn set_aside(&mut self, file: FileId, error: Error, to: &Location) -> Result<Verdict> {
        let source = self.listing.file(file);
        if self.protected.contains_key(&file) {
            let cause = format!("{error}; it stays, since its table or index counts on it");
            return Ok(Verdict::Failed(Error::unsupported(cause)));
        }
        let dir = to.join(&self.listing.dir_of(file).relative);
        let stays = |cause: Error| match cause.is(ErrorKind::Unavailable) {
            true => Err(cause),
            false => Ok(Verdict::Failed(
                cause.context(format!("{error}; it cannot go to the error directory")),
            )),
        };
        // A commit that cannot finish its move holds up all others.
        let place = match dir
            .prove_writable(&self.job.root, &self.listing.dir_of(file).location)
            .and_then(|()| dir.free_place(&source.name))
        {
            Ok(place) => place,
            Err(cause) => return stays(cause),
        };
        let moved = self.move_away(file, &dir)?;
        if moved {
            leave_reason(&place, &error, source.access.mode & 0o004 != 0);
        }
        Ok(Verdict::Bad(error, moved.then_some(place)))
    }

    /// Moves it to the first free name. False if it has changed meanwhile, or cannot be claimed.
    fn move_away(&mut self, file: FileId, dir: &Location) -> Result<bool> {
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
        Ok(!outcomes[0].disposed.is_empty())
    }
}

/// A reason may quote its file. The log has it too, so one that cannot be written is no loss.
pub fn leave_reason(file: &Location, error: &Error, public: bool) {
    let reason = file.parent().join(names::suffixed(
        file.path.file_name().unwrap_or_default(),
        ".reason",
    ));
    let _ = reason.write(
        format!("{error}\n").into(),
        &Attributes::with_mode(if public { 0o644 } else { 0o600 }),
    );
}
