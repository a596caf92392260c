//! Listing one directory.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;

use rayon::prelude::*;
use rustix::fs::{FileType, Mode, OFlags};

use super::{failed, sys};
use crate::storage::{DirEntry, FileKind, Visitor};

/// Names held before they are examined, so that a huge directory needs little memory.
const BATCH: usize = 32_768;
/// Names examined by one thread at a time. A smaller directory stays on the calling thread.
const SHARE: usize = 2048;

pub fn kind_of(file_type: FileType) -> FileKind {
    match file_type {
        FileType::RegularFile => FileKind::File,
        FileType::Directory => FileKind::Dir,
        FileType::Symlink => FileKind::Symlink,
        _ => FileKind::Special,
    }
}

pub fn open_dir(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

pub fn list(path: &Path, visitor: &dyn Visitor) -> io::Result<()> {
    let dir = open_dir(path)?;
    let deliver = |names: &mut [(OsString, FileType)]| {
        let examine = |(name, file_type): &mut _| {
            examine(path, &dir, std::mem::take(name), *file_type, visitor)
        };
        visitor.found(names.iter_mut().filter_map(examine).collect());
    };
    let flush = |names: &mut Vec<_>| {
        if names.len() > SHARE {
            names.par_chunks_mut(SHARE).for_each(deliver);
        } else {
            deliver(names);
        }
        names.clear();
    };
    let mut names = Vec::new();
    sys::read_dir(&dir, |name, file_type| {
        if name != "." && name != ".." {
            names.push((name.to_owned(), file_type));
        }
        if names.len() == BATCH {
            flush(&mut names);
        }
    })?;
    flush(&mut names);
    Ok(())
}

fn examine(
    path: &Path,
    dir: &File,
    name: OsString,
    file_type: FileType,
    visitor: &dyn Visitor,
) -> Option<DirEntry> {
    let kind = match file_type {
        FileType::Unknown => FileKind::File,
        FileType::RegularFile if visitor.wants(&name) => FileKind::File,
        known => {
            let (kind, stat) = (kind_of(known), None);
            return Some(DirEntry { name, kind, stat });
        }
    };
    let stat = sys::stat_at(dir, name.as_ref()).and_then(|mut stat| {
        if visitor.wants_acls() {
            stat.access.acl = sys::acl(&path.join(&name))?;
        }
        Ok(stat)
    });
    if matches!(&stat, Err(error) if error.kind() == io::ErrorKind::NotFound) {
        return None;
    }
    Some(DirEntry {
        kind: stat.as_ref().map_or(kind, |stat| stat.kind),
        stat: Some(stat.map_err(|error| failed("examine", &path.join(&name))(error))),
        name,
    })
}
