//! Where each source lands, by DistCp's rules.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::lists;
use super::options::{CopyOptions, Existing};
use crate::scan::{Filter, Root};
use crate::storage::{FileKind, Location, Stores};
use crate::{Error, ErrorKind, Result, show};

/// A file or directory that was named, or that a glob matched.
pub struct Source {
    pub location: Location,
    pub is_dir: bool,
    /// Its copy's name in the root. Empty for a directory whose contents land in the root itself.
    pub lands: PathBuf,
}

pub struct Landing {
    pub sources: Vec<Source>,
    /// The deepest directory that holds every copy. Its lock is the one that the run takes.
    pub root: Location,
    /// Whether the target is the name of the one file's copy.
    pub onto_file: bool,
}

impl Landing {
    pub fn new(options: &CopyOptions, filter: &Filter, stores: &Stores) -> Result<Self> {
        let mut sources = sources(options, filter, stores)?;
        let target = stores.locate(&options.target)?;
        let kind = target.stat()?.map(|stat| stat.kind);
        if options.atomic && kind.is_some() {
            return Err(Error::refused(format!(
                "-atomic makes a new target, and {target} exists"
            )));
        }
        let (mut root, mut onto_file) = (target.clone(), false);
        match (&mut sources[..], kind) {
            ([file], _) if !file.is_dir && kind != Some(FileKind::Dir) => {
                file.lands = target.path.file_name().unwrap_or_default().into();
                (root, onto_file) = (target.parent(), true);
            }
            (_, Some(kind)) if kind != FileKind::Dir => {
                return Err(Error::refused(format!(
                    "cannot copy a directory or several files to {target}: it is not a directory"
                )));
            }
            (all, _) if options.existing != Existing::Keep => {
                let dirs = all.iter_mut().filter(|source| source.is_dir);
                dirs.for_each(|dir| dir.lands.clear());
            }
            ([dir], _) if dir.is_dir => {
                let name = std::mem::take(&mut dir.lands);
                if kind.is_some() {
                    root = target.join(name);
                }
            }
            _ => {}
        }
        let landing = Self {
            sources,
            root,
            onto_file,
        };
        landing.check(options)?;
        Ok(landing)
    }

    fn check(&self, options: &CopyOptions) -> Result<()> {
        let root = &self.root;
        for Source {
            location, lands, ..
        } in &self.sources
        {
            let copy = root.join(lands);
            if location.contains(&copy) {
                return Err(Error::refused(format!(
                    "cannot copy {location} to {copy}: the target is the source or lies inside it"
                )));
            }
            if options.delete && !self.onto_file && root.contains(location) {
                return Err(Error::refused(format!(
                    "-delete would remove the source {location}, which lies inside the target"
                )));
            }
        }
        match root.stat()? {
            Some(stat) if stat.kind != FileKind::Dir => Err(Error::refused(format!(
                "cannot copy into {root}: it is not a directory"
            ))),
            _ => Ok(()),
        }
    }
}

fn sources(options: &CopyOptions, filter: &Filter, stores: &Stores) -> Result<Vec<Source>> {
    let expanded: Vec<_> = match &options.source_list {
        None => (options.sources.par_iter())
            .map(|typed| expand(typed, filter, stores))
            .collect(),
        Some(list) => (lists::lines("-f", list, stores)?.into_par_iter())
            .map(|(place, line)| {
                expand(line.as_ref(), filter, stores).map_err(|error| error.context(place))
            })
            .collect(),
    };
    let expanded = expanded.into_iter().collect::<Result<Vec<_>>>()?;
    if expanded.is_empty() {
        return Err(Error::refused("-f: the list names no source"));
    }
    Ok(expanded.into_iter().flatten().collect())
}

fn expand(typed: &OsStr, filter: &Filter, stores: &Stores) -> Result<Vec<Source>> {
    let root = Root::new(typed, stores)?;
    let mut matches = match root.matches(filter) {
        Err(error) if error.is(ErrorKind::NotFound) => Vec::new(),
        matches => matches?,
    };
    if matches.is_empty() {
        return Err(missing(typed, &root));
    }
    matches.sort_by(|a, b| a.path.cmp(&b.path));
    // A link that is named is followed, and its copy has the link's name.
    let (_, typed_path) = stores.split(typed)?;
    let typed_name = typed_path.file_name().filter(|_| !root.is_glob());
    let source = |found: Location| {
        let name = typed_name.or(found.path.file_name()).map(OsString::from);
        let location = found.at(found.storage.resolve(&found.path)?);
        Ok(Source {
            is_dir: (location.stat()?).is_some_and(|stat| stat.kind == FileKind::Dir),
            lands: name.unwrap_or_default().into(),
            location,
        })
    };
    matches.into_par_iter().map(source).collect()
}

fn missing(typed: &OsStr, root: &Root) -> Error {
    let cause = match root.is_glob() {
        true => "nothing matches it",
        false => "it does not exist",
    };
    let is_bare = !root.base.storage.traits().remote && !Path::new(typed).starts_with("file:");
    let hint = match is_bare {
        true => "; a path with no scheme is local, so write hdfs:///path for one on HDFS",
        false => "",
    };
    let message = format!("cannot copy '{}': {cause}{hint}", show::name(typed));
    Error::new(ErrorKind::NotFound, message)
}
