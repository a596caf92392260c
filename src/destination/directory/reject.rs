//! Moving damaged files to the error directory, each with its reason beside it.

use std::collections::HashSet;

use super::disposal::{Claims, check_can_hide, prepare_move};
use super::options::Scope;
use super::recognise::Outputs;
use crate::destination::commit::{Disposal, NestedLedgers, Role, Swap, commit};
use crate::outcome::Outcome;
use crate::run::Account;
use crate::scan::FileId;
use crate::scan::protected::Protected;
use crate::storage::{Attributes, Location};
use crate::{Error, ErrorKind, Result, access, names};

pub fn reject_damaged(
    scope: Scope,
    ledgers: &mut NestedLedgers,
    outputs: &Outputs,
    protected: &Protected,
    account: &mut Account,
) -> Result<()> {
    let damaged = account.failed().filter(|(file, error)| {
        error.is(ErrorKind::BadData) && scope.listing.file(*file).has_selected_name()
    });
    let damaged: Vec<_> = damaged.map(|(file, error)| (file, error.clone())).collect();
    let Some(error_dir) = &scope.options.error_dir else {
        if !damaged.is_empty() {
            let note = "every run tries damaged files again; --error-dir DIR moves them aside";
            account.summary.note(note.into());
        }
        return Ok(());
    };
    for (file, error) in damaged {
        scope.control.check()?;
        if protected.contains_key(&file) {
            let cause = format!("{error}; it stays, since its table or index counts on it");
            account.replace(file, Outcome::Failed(Error::unsupported(cause)));
            continue;
        }
        let dir = error_dir.join(&scope.listing.dir_of(file).relative);
        // A commit that cannot finish its move holds up all others.
        let (place, is_exposed) = match prepare(scope, file, &dir) {
            Ok(prepared) => prepared,
            Err(cause) if cause.is(ErrorKind::Unavailable) => return Err(cause),
            Err(cause) => {
                let error = cause.context(format!("{error}; it cannot go to the error directory"));
                account.replace(file, Outcome::Failed(error));
                continue;
            }
        };
        let mut claims = Claims::new(scope, outputs, &HashSet::new())
            .of_sources(&[(file, None)], Role::Member)?;
        (claims[0].disposal, claims[0].makes_private) = (Disposal::Move(dir.uri()), is_exposed);
        let swap = Swap {
            claims,
            ..Swap::default()
        };
        let results = commit(ledgers.lock()?, vec![swap], Vec::new(), None, Vec::new())?;
        if !results[0].disposed.is_empty() {
            let mode = access::effective_mode(&*dir.storage, &scope.listing.file(file).access);
            leave_reason(&place, &error, mode & 0o044 == 0o044 && !is_exposed);
            account.moved.insert(file, place);
        }
    }
    Ok(())
}

/// The file's place in `dir`, and whether more users can reach it there.
fn prepare(scope: Scope, file: FileId, dir: &Location) -> Result<(Location, bool)> {
    let is_exposed = prepare_move(
        &scope.options.root,
        &scope.listing.dir_of(file).location,
        dir,
    )?;
    if is_exposed {
        check_can_hide(scope, file)?;
    }
    Ok((dir.free_place(&scope.listing.file(file).name)?, is_exposed))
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
