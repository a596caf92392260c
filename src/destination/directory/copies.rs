//! What differs when each source makes an output of its own.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::options::Scope;
use crate::ledger::Entry;
use crate::outcome::Outcome;
use crate::plan::{Group, IfTaken};
use crate::run::Account;
use crate::storage::{FileKind, Location};
use crate::{Error, ErrorKind, Result};

/// What becomes of a file that has a copy's name.
#[derive(Clone, Copy, PartialEq)]
pub enum CopyRule {
    /// It stays, and the copy gets a number.
    Renumber,
    /// It is replaced, unless its own source has been destroyed.
    Update,
    Overwrite,
}

impl CopyRule {
    pub fn replaces(self) -> bool {
        self != Self::Renumber
    }

    pub fn if_taken(self) -> IfTaken {
        if self.replaces() {
            IfTaken::Replace
        } else {
            IfTaken::Renumber
        }
    }
}

/// Where copies are replaced, a record counts only for the very file that it is of. One that has
/// changed or moved is copied whole.
pub fn is_current(scope: Scope, entry: &Entry) -> bool {
    let Entry::Source(_, dir, source) = entry else {
        return true;
    };
    let (dir, name, version) = source.latest(dir);
    (scope.index.at(dir, name)).is_some_and(|file| scope.listing.file(file).version == version)
}

/// Gives each file a group of its own, unless it stays and its copy is there already. Fails the
/// files that have something in the way of their copy: later, that would fail them all.
pub fn one_by_one(
    scope: Scope,
    rule: CopyRule,
    groups: &[Group],
    account: &mut Account,
) -> Result<Vec<Group>> {
    let root = &scope.options.root;
    let dirs: HashSet<_> = groups.iter().map(|group| &group.target.dir).collect();
    let create = |dir| (dir, root.storage.create_dirs(&root.join(dir).path));
    let dirs: HashMap<_, _> = dirs.into_par_iter().map(create).collect();
    let singles = groups.iter().flat_map(|group| {
        group.items.iter().map(|&item| Group {
            items: vec![item],
            target: group.target.clone(),
            kind: group.kind.clone(),
            ..*group
        })
    });
    let singles: Vec<_> = singles.collect();
    let examine = |group: &Group| {
        dirs[&group.target.dir]
            .clone()
            .and_then(|()| is_there(scope, rule, group))
    };
    let verdicts: Vec<_> = singles.par_iter().map(examine).collect();
    let mut missing = Vec::new();
    for (group, verdict) in singles.into_iter().zip(verdicts) {
        match verdict {
            Ok(false) => missing.push(group),
            Ok(true) => account.record(group.items[0].file, Outcome::AlreadyDone),
            Err(error) if error.is(ErrorKind::Unavailable) || error.is(ErrorKind::NoSpace) => {
                return Err(error);
            }
            Err(error) => account.fail(group.items[0].file, error),
        }
    }
    Ok(missing)
}

fn is_there(scope: Scope, rule: CopyRule, group: &Group) -> Result<bool> {
    let (options, file) = (scope.options, group.items[0].file);
    let Some((name, _)) = group
        .target
        .exact
        .as_ref()
        .filter(|_| rule.replaces() || !options.disposes())
    else {
        return Ok(false);
    };
    let copy = options.root.join(&group.target.dir).join(name);
    let Some(stat) = copy.stat()? else {
        return Ok(false);
    };
    if stat.kind == FileKind::Dir && rule.replaces() {
        return Err(Error::new(
            ErrorKind::AlreadyExists,
            format!("{copy} is a directory"),
        ));
    }
    let source = scope.listing.location(file);
    if !options.disposes() {
        return Ok(stat.version.size == scope.listing.file(file).version.size
            && starts_with(&source, &copy));
    }
    if copy.shares_storage(&source) && stat.version.id == scope.listing.file(file).version.id {
        return Err(Error::refused(format!(
            "{copy} is a link to it, and no copy"
        )));
    }
    if rule == CopyRule::Update && options.destroys() && !starts_with(&source, &copy) {
        return Err(Error::refused(format!(
            "{copy} exists with other content, and may be the only copy of a source that is gone; \
             give -overwrite to replace it, or neither flag to keep both"
        )));
    }
    Ok(false)
}

/// Whether all of `copy` is the start of `source`. What cannot be read is not.
fn starts_with(source: &Location, copy: &Location) -> bool {
    let compare = || {
        let ((size, crc32), source) = (copy.checksum()?, source.input()?);
        Result::<_>::Ok(size <= source.size() && source.crc_of_start(size)? == crc32)
    };
    compare().unwrap_or(false)
}
