//! Listing a directory that has a stand-in, or is one.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::storage::{FileKind, Location, Version};
use crate::{Error, ErrorKind, Result, names};

/// What a directory has, together with the ledger in it.
#[derive(Default)]
pub struct Contents {
    pub files: HashMap<PathBuf, Version>,
    /// All but the ledger's.
    pub subdirs: Vec<PathBuf>,
}

impl Contents {
    pub fn of(dir: &Location, left_out: &HashSet<OsString>) -> Result<Self> {
        let mut contents = Self::default();
        contents.add(dir, Path::new(""), left_out)?;
        Ok(contents)
    }

    /// A directory that has gone lists as empty, which must not pass for the removal of its files.
    pub fn of_dir_with_id(dir: &Location, id: u64, left_out: &HashSet<OsString>) -> Result<Self> {
        let contents = Self::of(dir, left_out)?;
        let moved = || Error::new(ErrorKind::Changed, format!("{dir} was moved during a swap"));
        (dir.stat()?.map(|stat| stat.version.id) == Some(id))
            .then_some(contents)
            .ok_or_else(moved)
    }

    pub fn has(&self, path: &Path, id: u64) -> bool {
        self.files.get(path).is_some_and(|file| file.id == id)
    }

    pub fn ids(&self) -> HashSet<u64> {
        self.files.values().map(|file| file.id).collect()
    }

    /// A directory cannot be linked to, so none could be seen through a stand-in for `dir`.
    pub fn refuse_subdirs(&self, dir: &Location) -> Result<()> {
        let refusal =
            |subdir| Error::unsupported(format!("it holds the directory {}", dir.join(subdir)));
        self.subdirs.first().map(refusal).map_or(Ok(()), Err)
    }

    fn add(&mut self, dir: &Location, below: &Path, left_out: &HashSet<OsString>) -> Result<()> {
        let entries = dir.join(below).entries(|name| !left_out.contains(name))?;
        for entry in entries
            .into_iter()
            .filter(|it| !left_out.contains(&it.name))
        {
            let path = below.join(entry.name);
            let stat = match (entry.kind, entry.stat) {
                (FileKind::Dir, _) if path == Path::new(names::LEDGER) => {
                    self.add(dir, &path, &HashSet::new())?;
                    continue;
                }
                (FileKind::Dir, _) => {
                    self.subdirs.push(path);
                    continue;
                }
                (_, Some(stat)) => Some(stat?),
                (_, None) => dir.join(&path).stat()?,
            };
            self.files.extend(stat.map(|stat| (path, stat.version)));
        }
        Ok(())
    }
}
