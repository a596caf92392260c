//! Writing files.

use std::fs::{File, FileTimes, OpenOptions, Permissions};
use std::io::{self, IoSlice, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytes::Bytes;

use super::direct::DirectWriter;
use super::{failed, sys};
use crate::Result;
use crate::storage::buffer::PAGE;
use crate::storage::{Attributes, Principal, Sink};

/// A file's first bytes go through the page cache, since a small file is not worth waiting for.
const CACHED: usize = 256 << 10;

pub struct NewFile {
    file: File,
    path: PathBuf,
    cached: usize,
    direct: Option<DirectWriter>,
}

impl NewFile {
    pub fn create(path: &Path) -> Result<Self> {
        let mut options = OpenOptions::new();
        let file = options.write(true).create_new(true).mode(0o600).open(path);
        Ok(Self {
            file: file.map_err(failed("create", path))?,
            path: path.to_owned(),
            cached: 0,
            direct: None,
        })
    }

    fn append(&mut self, chunks: &[Bytes]) -> io::Result<()> {
        let mut slices: Vec<_> = chunks.iter().map(|chunk| IoSlice::new(chunk)).collect();
        let mut rest = &mut slices[..];
        IoSlice::advance_slices(&mut rest, 0);
        let size: usize = chunks.iter().map(Bytes::len).sum();
        if self.direct.is_none() && self.cached + size > CACHED {
            // What is in the cache ends with a page, and the rest can follow it directly.
            while !self.cached.is_multiple_of(PAGE) {
                let head = &rest[0][..rest[0].len().min(PAGE - self.cached % PAGE)];
                self.file.write_all(head)?;
                self.cached += head.len();
                let length = head.len();
                IoSlice::advance_slices(&mut rest, length);
                if rest.is_empty() {
                    return Ok(());
                }
            }
            // Under a limit on threads, the cache does the job.
            self.direct = DirectWriter::start(&self.file, self.cached as u64).ok();
        }
        if let Some(direct) = &mut self.direct {
            return rest.iter().try_for_each(|slice| direct.write(slice));
        }
        while !rest.is_empty() {
            let written = self.file.write_vectored(rest)?;
            IoSlice::advance_slices(&mut rest, written);
            self.cached += written;
        }
        Ok(())
    }
}

impl Sink for NewFile {
    fn write(&mut self, chunks: &[Bytes]) -> Result<()> {
        self.append(chunks).map_err(failed("write", &self.path))
    }

    fn finish(mut self: Box<Self>, attributes: &Attributes) -> Result<()> {
        let written = self.direct.take().map(DirectWriter::finish);
        let is_large = written
            .transpose()
            .map_err(failed("write", &self.path))?
            .is_some();
        set_attributes(&self.file, attributes)
            .map_err(failed("set the owner and mode of", &self.path))?;
        // Once write-back has begun, only this descriptor is sure to hear of its errors.
        if is_large || !sys::is_private(&self.file) {
            self.file.sync_all().map_err(failed("sync", &self.path))?;
        }
        Ok(())
    }
}

pub fn set_attributes(file: &File, attributes: &Attributes) -> io::Result<()> {
    let id = |principal: &Option<Principal>| match principal {
        Some(Principal::Id(id)) => Some(*id),
        _ => None,
    };
    let (owner, group) = (id(&attributes.owner), id(&attributes.group));
    if owner.or(group).is_some() {
        fchown(file, owner, group)?;
    }
    if let Some(acl) = &attributes.acl {
        sys::set_acl(file, acl.as_deref())?;
    }
    if let Some(mode) = attributes.mode {
        file.set_permissions(Permissions::from_mode(mode))?;
    }
    let time = |nanos: i64| {
        let time = jiff::Timestamp::from_nanosecond(nanos.into()).map_err(io::Error::other)?;
        SystemTime::try_from(time).map_err(io::Error::other)
    };
    if let Some(mtime) = attributes.mtime {
        file.set_modified(time(mtime)?)?;
    }
    if let Some(atime) = attributes.atime {
        file.set_times(FileTimes::new().set_accessed(time(atime)?))?;
    }
    Ok(())
}
