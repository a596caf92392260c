//! Taking sources out of view, and then either disposing of them or putting them back.

use std::ffi::OsString;
use std::path::PathBuf;

use super::intent::{Claim, ClaimSet, Disposal, Intent, Swap};
use crate::access::make_private;
use crate::format::CHUNK;
use crate::names::suffixed;
use crate::outcome::{Outcome, Reason};
use crate::storage::{Attributes, Blocks, Location, Stores, Temporary, Version, Writer};
use crate::{Error, ErrorKind, Result, names};

/// The claims of a set that are still held.
pub struct HeldClaims<'a> {
    pub set: &'a ClaimSet,
    pub dir: Location,
    pub claims: Vec<&'a Claim>,
    /// Why the others were let go, by their numbers.
    pub failures: Vec<(usize, Outcome)>,
    intent: &'a Intent,
    swap: &'a Swap,
}

fn cannot_dispose(error: Error) -> Result<Outcome> {
    match error.is_inconclusive() {
        true => Err(error),
        false => Outcome::from_error(error.context("it cannot be disposed of")),
    }
}

impl<'a> HeldClaims<'a> {
    /// One for each set of `swap`.
    pub fn all(intent: &'a Intent, swap: &'a Swap, stores: &Stores) -> Result<Vec<Self>> {
        let held = |set: &'a ClaimSet| {
            Ok(Self {
                set,
                dir: stores.locate_resolved(&set.dir)?,
                claims: set.files.iter().collect(),
                failures: Vec::new(),
                intent,
                swap,
            })
        };
        swap.claims.iter().map(held).collect()
    }

    pub fn hidden_name(&self, claim: &Claim) -> OsString {
        self.intent.claim_name(self.swap, claim)
    }

    fn hidden_paths(&self) -> Vec<PathBuf> {
        let path = |claim: &&Claim| self.dir.path.join(self.hidden_name(claim));
        self.claims.iter().map(path).collect()
    }

    fn own_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.claims
            .iter()
            .map(|claim| self.dir.path.join(&claim.name))
    }

    /// Renames the files to their hidden names, and lets go of those that cannot be.
    pub fn take(&mut self) -> Result<()> {
        let moves: Vec<_> = self.own_paths().zip(self.hidden_paths()).collect();
        let results = self.dir.storage.rename_many(&moves);
        for (claim, result) in std::mem::take(&mut self.claims).into_iter().zip(results) {
            match result {
                Ok(()) => self.claims.push(claim),
                Err(error) => self.failures.push((claim.number, cannot_dispose(error)?)),
            }
        }
        Ok(())
    }

    /// Puts back the files that are open, or no longer as they were read.
    pub fn release_changed(&mut self) -> Result<()> {
        let states = self.dir.storage.inspect_many(&self.hidden_paths());
        let (mut sound, mut changed) = (Vec::new(), Vec::new());
        for (&claim, state) in self.claims.iter().zip(states) {
            let outcome = match state {
                Ok((_, Writer::Active)) => Outcome::Skipped(Reason::Open),
                Ok((version, _)) if !self.is_unchanged(claim, version)? => {
                    Outcome::Skipped(Reason::Changed)
                }
                Ok(_) => {
                    sound.push(claim);
                    continue;
                }
                Err(error) => cannot_dispose(error)?,
            };
            self.failures.push((claim.number, outcome));
            changed.push(claim);
        }
        self.claims = changed;
        self.put_back()?;
        self.claims = sound;
        Ok(())
    }

    /// On overlayfs a rename copies a file up, which gives it a new id.
    fn is_unchanged(&self, claim: &Claim, now: Version) -> Result<bool> {
        let was = claim.version;
        match claim.crc32 {
            Some(crc32) if now.id != was.id && (now.size, now.mtime) == (was.size, was.mtime) => {
                self.dir
                    .join(self.hidden_name(claim))
                    .matches(was.size, crc32)
            }
            _ => Ok(was.survives_as(&now)),
        }
    }

    /// A file whose name has been taken meanwhile comes back under a free one.
    pub fn put_back(&mut self) -> Result<()> {
        let moves: Vec<_> = self
            .hidden_paths()
            .into_iter()
            .zip(self.own_paths())
            .collect();
        let results = self.dir.storage.rename_many(&moves);
        for ((claim, (hidden, _)), result) in self.claims.drain(..).zip(moves).zip(results) {
            match result {
                Err(error) if error.is(ErrorKind::AlreadyExists) => {
                    self.dir
                        .at(hidden)
                        .move_to_free_name(&self.dir, &claim.name, "")?;
                }
                Err(error) if error.is(ErrorKind::NotFound) => {}
                result => result?,
            }
        }
        Ok(())
    }

    /// The directory that the files move to, if they move.
    pub fn destination(&self, stores: &Stores) -> Result<Option<Location>> {
        match &self.set.disposal {
            Disposal::Delete => Ok(None),
            Disposal::Move(dir) => stores.locate_resolved(dir).map(Some),
            Disposal::Rename(_) => Ok(Some(self.dir.clone())),
        }
    }

    /// `resumed` says that an earlier try may have got part of the way.
    pub fn dispose(&self, stores: &Stores, resumed: bool) -> Result<()> {
        if self.set.makes_private {
            (self.hidden_paths().into_iter())
                .try_for_each(|path| make_private(&self.dir.at(path)))?;
        }
        let mut spent = match self.destination(stores)? {
            Some(dir) => self.move_to(&dir, resumed)?,
            None => self.hidden_paths(),
        };
        let with_sidecar = self.claims.iter().filter(|claim| claim.has_sidecar);
        spent.extend(with_sidecar.map(|claim| self.dir.path.join(names::sidecar(&claim.name))));
        self.dir.remove_all(&spent)
    }

    /// Gives the paths of the files that had to be copied, and so are still to be removed.
    fn move_to(&self, dir: &Location, resumed: bool) -> Result<Vec<PathBuf>> {
        let suffix = match &self.set.disposal {
            Disposal::Rename(suffix) => suffix,
            _ => "",
        };
        if resumed && !self.claims.is_empty() {
            dir.create_durably()?;
        }
        let target = |claim: &&Claim| dir.path.join(suffixed(&claim.name, suffix));
        let moves: Vec<_> = (self.hidden_paths().into_iter())
            .zip(self.claims.iter().map(target))
            .collect();
        let results = match dir.shares_storage(&self.dir) {
            true => dir.storage.rename_many(&moves),
            false => vec![Err(Error::new(ErrorKind::CrossesDevices, "")); moves.len()],
        };
        let mut to_copy = Vec::new();
        for ((&claim, (hidden, _)), result) in self.claims.iter().zip(moves).zip(results) {
            let (hidden, mut name) = (self.dir.at(hidden), suffixed(&claim.name, suffix));
            match result {
                Err(error) if error.is(ErrorKind::CrossesDevices) => {
                    to_copy.push((hidden, claim));
                    continue;
                }
                Err(error) if error.is(ErrorKind::AlreadyExists) => {
                    name = hidden.move_to_free_name(dir, &claim.name, suffix)?;
                }
                result => result?,
            }
            if claim.has_sidecar {
                // A sidecar that cannot follow is removed, which Hadoop does not mind.
                let sidecar = self.dir.join(names::sidecar(&claim.name));
                let _ = sidecar.rename_to(&dir.path.join(names::sidecar(&name)));
            }
        }
        self.copy_to(dir, &to_copy, resumed)?;
        Ok(to_copy.into_iter().map(|(hidden, _)| hidden.path).collect())
    }

    /// Copies, syncs and checks the files, and then gives the copies their names.
    fn copy_to(&self, dir: &Location, files: &[(Location, &Claim)], resumed: bool) -> Result<()> {
        let mut copies = Vec::new();
        for (hidden, claim) in files {
            let size = claim.version.size;
            let copy = dir.join(names::staged(&format!(
                "{}-{}",
                self.intent.id, claim.number
            )));
            if resumed {
                copy.remove()?;
                if dir.join(&claim.name).matches(size, hidden.checksum()?.1)? {
                    continue;
                }
            }
            let copy = Temporary::new(copy);
            copies.push((copy_file(hidden, &copy)?, copy, claim));
        }
        let paths: Vec<_> = copies
            .iter()
            .map(|(_, copy, _)| copy.path.clone())
            .collect();
        dir.storage.sync_many(&paths)?;
        for (crc, mut copy, claim) in copies {
            if !copy.matches(claim.version.size, crc)? {
                return Err(Error::new(
                    ErrorKind::Io,
                    format!("{} reads back wrong", *copy),
                ));
            }
            copy.move_to_free_name(dir, &claim.name, "")?;
            copy.keep();
        }
        if files.is_empty() { Ok(()) } else { dir.sync() }
    }
}

/// Gives the CRC-32 of what was copied.
fn copy_file(from: &Location, to: &Location) -> Result<u32> {
    let (source, stat) = (from.input()?, from.stat()?);
    let mut sink = to.storage.create(&to.path, Blocks::default())?;
    for start in (0..source.size()).step_by(CHUNK as usize) {
        sink.write(&[source.read(start..source.size().min(start + CHUNK))?])?;
    }
    // The copy may have another group, which gets no more than everyone had.
    let narrowed = |mode: u32| mode & (0o707 | (mode & 0o7) << 3);
    sink.finish(&Attributes {
        mode: stat.as_ref().map(|stat| narrowed(stat.access.mode)),
        mtime: stat.map(|stat| stat.version.mtime),
        ..Attributes::default()
    })?;
    source.crc()
}
