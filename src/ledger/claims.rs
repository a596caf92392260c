//! Taking sources out of view, and then either disposing of them or putting them back.

use std::path::PathBuf;

use super::{Claim, ClaimSet, Disposal, Trouble};
use crate::format::CHUNK;
use crate::names::suffixed;
use crate::storage::{Attributes, Blocks, Location, Stores, Temporary, Writer};
use crate::{Error, ErrorKind, Result, names};

/// Some of the claims of a set.
pub struct Held<'a> {
    pub set: &'a ClaimSet,
    pub dir: Location,
    pub claims: Vec<&'a Claim>,
    /// Why the others were let go, by their numbers.
    pub troubles: Vec<(usize, Trouble)>,
    commit_id: &'a str,
}

/// After these errors nobody knows whether the call took effect.
fn is_inconclusive(error: &Error) -> bool {
    error.is(ErrorKind::Unavailable) || error.is(ErrorKind::Io)
}

impl<'a> Held<'a> {
    pub fn new(set: &'a ClaimSet, commit_id: &'a str, stores: &Stores) -> Result<Self> {
        Ok(Self {
            set,
            dir: stores.locate_resolved(&set.dir)?,
            claims: set.files.iter().collect(),
            troubles: Vec::new(),
            commit_id,
        })
    }

    pub fn hidden_name(&self, claim: &Claim) -> String {
        names::claim(self.commit_id, claim.number)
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
                Err(error) if is_inconclusive(&error) => return Err(error),
                Err(error) => self.troubles.push((claim.number, Trouble::Error(error))),
            }
        }
        Ok(())
    }

    /// Puts back the files that are open, or no longer as they were read.
    pub fn release_changed(&mut self) -> Result<()> {
        let states = self.dir.storage.inspect_many(&self.hidden_paths());
        let (mut sound, mut changed) = (Vec::new(), Vec::new());
        for (&claim, state) in self.claims.iter().zip(states) {
            let trouble = match state {
                Ok((_, Writer::Active)) => Trouble::Open,
                Ok((version, _)) if !claim.version.survives_as(&version) => Trouble::Changed,
                Ok(_) => {
                    sound.push(claim);
                    continue;
                }
                Err(error) if is_inconclusive(&error) => return Err(error),
                Err(error) => Trouble::Error(error),
            };
            self.troubles.push((claim.number, trouble));
            changed.push(claim);
        }
        self.claims = changed;
        self.put_back()?;
        self.claims = sound;
        Ok(())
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
                self.commit_id, claim.number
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
