//! Writing extracted files, without replacing any or leaving their directory.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::originals::Original;
use crate::storage::{Attributes, Blocks, FileKind, Location, Sink, Temporary};
use crate::{Error, ErrorKind, Result};

/// A file on its way back. A small one is held until it has been checked; a large one is written
/// under a hidden name.
pub struct Restored {
    target: Location,
    held: Option<Vec<u8>>,
    staged: Option<(Box<dyn Sink>, Temporary)>,
    hasher: crc32fast::Hasher,
}

impl Restored {
    pub fn new(target: Location) -> Self {
        let (held, staged, hasher) = Default::default();
        Self {
            target,
            held,
            staged,
            hasher,
        }
    }

    pub fn write(&mut self, chunk: Vec<u8>) -> Result<()> {
        let Some(previous) = self.held.replace(chunk) else {
            return Ok(());
        };
        if self.staged.is_none() {
            let file = Temporary::within(&self.target.parent());
            self.staged = Some((file.storage.create(&file.path, Blocks::default())?, file));
        }
        self.hasher.update(&previous);
        self.staged
            .as_mut()
            .map_or(Ok(()), |(sink, _)| sink.write(&[previous.into()]))
    }

    /// False if the same content is there already.
    pub fn finish(mut self, file: &Original, mode_mask: u32) -> Result<bool> {
        let (target, rest) = (
            &self.target,
            bytes::Bytes::from(self.held.unwrap_or_default()),
        );
        let complete = |(mut sink, staged): (Box<dyn Sink>, Temporary)| {
            sink.write(std::slice::from_ref(&rest))?;
            sink.finish(&Attributes {
                mode: Some(file.mode & mode_mask),
                mtime: Some(file.mtime),
                ..Attributes::default()
            })?;
            Result::<_>::Ok(staged)
        };
        let placed = match self.staged {
            Some(staged) => {
                complete(staged).and_then(|staged| staged.rename_to(&target.path).map(|()| staged))
            }
            None => (target.storage.create(&target.path, Blocks::default()))
                .and_then(|sink| complete((sink, Temporary::new(target.clone())))),
        };
        match placed.map(|mut file| file.keep()) {
            Err(error) if error.is(ErrorKind::AlreadyExists) => {
                self.hasher.update(&rest);
                let same = target.matches(file.size(), self.hasher.finalize());
                let taken = || {
                    Error::refused(format!(
                        "{target} exists with other content, and is not overwritten"
                    ))
                };
                same.unwrap_or(false).then_some(false).ok_or_else(taken)
            }
            placed => placed.map(|()| true),
        }
    }
}

/// Creates `dir`, the `wanted` directories below it and those between, level by level.
/// Gives them all, and why some cannot be used.
pub fn create_inside<'a>(
    dir: &Location,
    wanted: &'a [PathBuf],
) -> (Vec<&'a Path>, HashMap<&'a Path, Error>) {
    let mut all = HashSet::new();
    for below in wanted {
        let above = below.ancestors().map(Path::as_os_str);
        above.take_while(|&path| all.insert(path)).for_each(drop);
    }
    let depth = |path: &Path| path.iter().count();
    let mut all: Vec<_> = all
        .into_iter()
        .map(Path::new)
        .map(|path| (depth(path), path))
        .collect();
    all.sort_unstable_by_key(|(depth, _)| *depth);
    let mut unusable = HashMap::<_, Error>::new();
    for level in all.chunk_by(|a, b| a.0 == b.0) {
        let create = |below: &Path| {
            if let Some(error) = below.parent().and_then(|above| unusable.get(above)) {
                return Err(error.clone());
            }
            let target = dir.join(below);
            if target
                .stat()?
                .is_some_and(|stat| stat.kind == FileKind::Symlink)
            {
                return Err(Error::refused(format!(
                    "{target} is a symbolic link, which could lead outside {dir}"
                )));
            }
            dir.storage.create_dirs(&target.path)
        };
        let failed = level
            .par_iter()
            .filter_map(|&(_, below)| Some((below, create(below).err()?)));
        let failed: Vec<_> = failed.collect();
        unusable.extend(failed);
    }
    (all.into_iter().map(|(_, path)| path).collect(), unusable)
}
