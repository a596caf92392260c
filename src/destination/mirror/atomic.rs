//! `-atomic`: building the target under a hidden name, and renaming it once.

use super::options::CopyOptions;
use crate::storage::{Attributes, Location, Stores};
use crate::{Error, ErrorKind, Result, names};

/// Where an atomic copy is built. The same target gives the same place, so that a copy resumes.
pub struct WorkDir {
    pub location: Location,
    pub target: Location,
}

impl WorkDir {
    pub fn new(options: &CopyOptions, target: &Location, stores: &Stores) -> Result<Self> {
        let parent = match &options.work_dir {
            Some(dir) => stores.locate(dir)?,
            None => target.parent(),
        };
        if !parent.shares_storage(target) || target.contains(&parent) {
            return Err(Error::usage(format!(
                "-tmp must be on the file system of {target}, and outside it"
            )));
        }
        let id = names::id_of(&target.uri());
        Ok(Self {
            location: parent.join(format!("._WIP_{id}")),
            target: target.clone(),
        })
    }

    /// Keeps others out until the copy is done: the place may be more public than the target's.
    pub fn close(&self) -> Result<()> {
        self.target.parent().create_durably()?;
        self.set_mode(0o700)
    }

    /// Gives the directory the mode of a new one again.
    pub fn open(&self) -> Result<()> {
        self.set_mode(0o777 & !self.location.storage.traits().umask)
    }

    fn set_mode(&self, mode: u32) -> Result<()> {
        let Location { storage, path } = &self.location;
        let special = (self.location.stat()?).map_or(0, |stat| stat.access.mode & 0o7000);
        storage.set_attributes(path, &Attributes::with_mode(special | mode))
    }

    pub fn publish(&self) -> Result<()> {
        match self.location.rename_to(&self.target.path) {
            Err(error) if error.is(ErrorKind::CrossesDevices) => {
                Err(error.context("-tmp must be on the target's file system"))
            }
            renamed => renamed.and_then(|()| self.target.parent().sync()),
        }
    }
}
