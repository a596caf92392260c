//! From a typed path to the directories where a scan starts.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::{Filter, NameSet};
use crate::storage::{FileKind, Location, Stores};
use crate::{Error, ErrorKind, Result, names, show};

/// One path as the user typed it.
#[derive(Clone, Debug)]
pub struct Root {
    /// The directory itself, a file's parent, or the part of a glob before its first wildcard.
    pub base: Location,
    below: Below,
}

#[derive(Clone, Debug)]
enum Below {
    Everything,
    File(OsString),
    Glob(Vec<String>),
}

/// What to take from a directory.
#[derive(Clone, Debug)]
pub enum Pick {
    Everything,
    File(OsString),
    Matching(NameSet),
    /// Only the rotations of the files with these names.
    RotationsOf(HashSet<OsString>),
}

impl Root {
    /// A path that does not exist is not yet an error: recovery may be about to put it back.
    pub fn new(typed: &OsStr, stores: &Stores) -> Result<Self> {
        let (storage, path) = stores.split(typed)?;
        let locate = |path: &Path| {
            let path = storage.resolve(&Path::new(".").join(path))?;
            let storage = storage.clone();
            Ok::<_, Error>(Location { storage, path })
        };
        let whole = locate(&path)?;
        let kind = whole.stat()?.map(|stat| stat.kind);
        let mut prefix = PathBuf::new();
        let mut parts = path.iter().peekable();
        while let Some(part) = parts.peek() {
            let is_glob = part.as_bytes().iter().any(|b| b"*?[{".contains(b));
            if is_glob && kind.is_none() && !locate(&prefix.join(part))?.exists()? {
                let glob = parts.map(|part| part.to_string_lossy().into_owned());
                let (base, below) = (locate(&prefix)?, Below::Glob(glob.collect()));
                return Ok(Self { base, below });
            }
            prefix.extend(parts.next());
        }
        Ok(Self::exactly(whole, kind == Some(FileKind::Dir)))
    }

    /// One file or directory, whatever characters its name has.
    pub fn exactly(whole: Location, is_dir: bool) -> Self {
        match (whole.path.parent(), whole.path.file_name()) {
            (Some(parent), Some(name)) if !is_dir => Self {
                base: whole.at(parent),
                below: Below::File(name.to_owned()),
            },
            _ => Self {
                base: whole,
                below: Below::Everything,
            },
        }
    }

    /// The files and directories that the path itself stands for.
    pub fn matches(&self, filter: &Filter) -> Result<Vec<Location>> {
        let mut matches = Vec::new();
        for (dir, pick) in self.expand(filter)? {
            match pick {
                Pick::Everything => matches.push(dir),
                Pick::File(name) => matches.push(dir.join(name)),
                Pick::RotationsOf(_) => {}
                Pick::Matching(glob) => {
                    let names = dir.entries(|_| false)?.into_iter().map(|entry| entry.name);
                    matches.extend(
                        names
                            .filter(|name| glob.has(name))
                            .map(|name| dir.join(name)),
                    );
                }
            }
        }
        Ok(matches)
    }

    pub fn is_file(&self) -> bool {
        matches!(self.below, Below::File(_))
    }

    pub fn is_glob(&self) -> bool {
        matches!(self.below, Below::Glob(_))
    }

    /// The directories to list, each with what to take from it.
    pub(super) fn expand(&self, filter: &Filter) -> Result<Vec<(Location, Pick)>> {
        let needed = match &self.below {
            Below::File(name) => self.base.join(name),
            _ => self.base.clone(),
        };
        if !needed.exists()? {
            let hint = match needed.storage.traits().remote {
                true => "",
                false => " on local disk (a path on HDFS starts with hdfs://)",
            };
            let message = format!("cannot scan {needed}: it does not exist{hint}");
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        let pick = match &self.below {
            Below::Everything => Pick::Everything,
            Below::File(name) => Pick::File(name.clone()),
            Below::Glob(parts) => return expand_glob(&self.base, parts, filter),
        };
        Ok(vec![(self.base.clone(), pick)])
    }
}

fn expand_glob(
    base: &Location,
    parts: &[String],
    filter: &Filter,
) -> Result<Vec<(Location, Pick)>> {
    let glob = |part: &String| {
        let context = || format!("in the path {}", show::name(parts.join("/")));
        NameSet::new(std::slice::from_ref(part)).map_err(|error| error.context(context()))
    };
    let (last, leading) = parts.split_last().expect("a glob has a wildcard");
    let mut dirs = vec![base.clone()];
    for part in leading {
        let glob = glob(part)?;
        let mut matched = Vec::new();
        while let Some(dir) = dirs.pop() {
            let mut entries = dir.entries(|_| false)?;
            entries.retain(|entry| entry.kind == FileKind::Dir && glob.has(&entry.name));
            entries.retain(|entry| entry.name != names::LEDGER);
            entries.retain(|entry| !filter.hides_dir(&entry.name, Some(&glob)));
            let children = entries.iter().map(|entry| dir.join(&entry.name));
            if part == "**" {
                dirs.extend(children);
                matched.push(dir);
            } else {
                matched.extend(children);
            }
        }
        dirs = matched;
    }
    let pick = Pick::Matching(glob(last)?);
    Ok(dirs.into_iter().map(|dir| (dir, pick.clone())).collect())
}
