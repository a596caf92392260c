//! Writing files.

use std::fs::{File, FileTimes, OpenOptions, Permissions};
use std::io::{self, IoSlice, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bytes::Bytes;

use super::{failed, sys};
use crate::Result;
use crate::storage::{Attributes, Principal, Sink};

/// How much is written before the disk is started on it.
const WRITEBACK_STEP: u64 = 2 << 20;

pub struct NewFile {
    file: File,
    path: PathBuf,
    written: u64,
    started: u64,
}

impl NewFile {
    pub fn create(path: &Path) -> Result<Self> {
        let mut options = OpenOptions::new();
        let file = options.write(true).create_new(true).mode(0o600).open(path);
        Ok(Self {
            file: file.map_err(failed("create", path))?,
            path: path.to_owned(),
            written: 0,
            started: 0,
        })
    }

    fn append(&mut self, chunks: &[Bytes]) -> io::Result<()> {
        let filled = chunks.iter().filter(|chunk| !chunk.is_empty());
        let mut slices: Vec<_> = filled.map(|chunk| IoSlice::new(chunk)).collect();
        let mut rest = &mut slices[..];
        while !rest.is_empty() {
            let written = self.file.write_vectored(rest)?;
            IoSlice::advance_slices(&mut rest, written);
            self.written += written as u64;
        }
        if self.written - self.started >= WRITEBACK_STEP {
            sys::start_writeback(&self.file, self.started);
            self.started = self.written;
        }
        Ok(())
    }
}

impl Sink for NewFile {
    fn write(&mut self, chunks: &[Bytes]) -> Result<()> {
        self.append(chunks).map_err(failed("write", &self.path))
    }

    fn finish(self: Box<Self>, attributes: &Attributes) -> Result<()> {
        set_attributes(&self.file, attributes)
            .map_err(failed("set the owner and mode of", &self.path))?;
        // Once write-back has begun, only this descriptor is sure to hear of its errors.
        if self.started > 0 || !sys::is_private(&self.file) {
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
