//! Changes that are made of several calls: those that must outlast a power cut, and those that
//! look for a free name.

use std::ffi::{OsStr, OsString};

use bytes::Bytes;

use super::{Attributes, Location, Temporary};
use crate::{ErrorKind, Result, names};

impl Location {
    /// Creates this directory, and syncs the directories that gained an entry.
    pub(crate) fn create_durably(&self) -> Result<()> {
        let mut changed = Vec::new();
        for path in self.path.ancestors() {
            if self.at(path).exists()? {
                break;
            }
            changed.extend(path.parent().map(ToOwned::to_owned));
        }
        if !changed.is_empty() {
            self.storage.create_dirs(&self.path)?;
            self.storage.sync_many(&changed)?;
        }
        Ok(())
    }

    /// Writes `content` under a hidden name beside this file, unsynced.
    pub(crate) fn stage(&self, content: Bytes, attributes: &Attributes) -> Result<Temporary> {
        let staged = Temporary::within(&self.parent());
        staged.write(content, attributes)?;
        Ok(staged)
    }

    /// Puts a synced file in this one's place, durably.
    pub(crate) fn install(&self, mut staged: Temporary) -> Result<()> {
        self.storage.replace(&staged.path, &self.path)?;
        staged.keep();
        self.parent().sync()
    }

    /// Creates or replaces this file. A crash leaves it whole, old or new.
    pub(crate) fn put(&self, content: Bytes, attributes: &Attributes) -> Result<()> {
        let staged = self.stage(content, attributes)?;
        staged.sync()?;
        self.install(staged)
    }

    /// Moves into `dir` as the first of the [alternatives](names::alternatives) to `name` that is
    /// free with `suffix` after it, and gives that name.
    pub(crate) fn move_to_free_name(
        &self,
        dir: &Self,
        name: &OsStr,
        suffix: &str,
    ) -> Result<OsString> {
        let mut names = names::alternatives(name).map(|name| names::suffixed(&name, suffix));
        loop {
            let name = names.next().expect("there is always another number");
            match self.rename_to(&dir.path.join(&name)) {
                Err(error) if error.is(ErrorKind::AlreadyExists) => {}
                renamed => return renamed.map(|()| name),
            }
        }
    }

    /// The first of the [alternatives](names::alternatives) to `name` that this directory lacks.
    pub(crate) fn free_place(&self, name: &OsStr) -> Result<Self> {
        let mut places = names::alternatives(name).map(|name| self.join(name));
        loop {
            let place = places.next().expect("there is always another number");
            if !place.exists()? {
                return Ok(place);
            }
        }
    }

    /// Creates this directory, and fails unless files can be put into it. The trial file is named
    /// for the locked `root` and the directory that they come `from`, so that no rival has the name
    /// and the next run removes a crash's.
    pub(crate) fn prove_writable(&self, root: &Self, from: &Self) -> Result<()> {
        self.create_durably()?;
        let trial = self.join(names::staged(&names::id_of(&OsString::from_iter([
            root.uri(),
            from.uri(),
        ]))));
        trial.remove()?;
        trial.write(Bytes::new(), &Attributes::default())?;
        trial.remove()
    }
}
