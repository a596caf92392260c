//! What stands in for `linux.rs` on other Unix systems: slower, and blind to writers and ACLs.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{self, AtFlags, FileType, Mode, OFlags};

use super::list::kind_of;
use crate::storage::{Access, Blocks, Principal, Stat, Version, Writer};

pub const NO_ACCESS_TIME: OFlags = OFlags::empty();

pub fn umask() -> u32 {
    let mask = rustix::process::umask(Mode::from(0o077));
    rustix::process::umask(mask);
    mask.bits() as _
}

pub fn stat_at(dir: impl AsFd, path: &Path) -> io::Result<Stat> {
    Ok(convert(fs::statat(dir, path, AtFlags::SYMLINK_NOFOLLOW)?))
}

pub fn stat(file: &File) -> io::Result<Stat> {
    Ok(convert(fs::fstat(file)?))
}

fn convert(found: fs::Stat) -> Stat {
    let nanos = |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000_000) + nanos;
    Stat {
        kind: kind_of(FileType::from_raw_mode(found.st_mode)),
        version: Version {
            size: found.st_size as _,
            mtime: nanos(found.st_mtime as _, found.st_mtime_nsec as _),
            ctime: nanos(found.st_ctime as _, found.st_ctime_nsec as _),
            id: found.st_ino as _,
        },
        access: Access {
            mode: (found.st_mode & 0o7777) as _,
            owner: Principal::Id(found.st_uid),
            group: Principal::Id(found.st_gid),
            acl: None,
        },
        rank: found.st_ino as u16,
        writer: Writer::Unknown,
        blocks: Blocks::default(),
        atime: nanos(found.st_atime as _, found.st_atime_nsec as _),
    }
}

pub fn read_dir(dir: &File, mut each: impl FnMut(&OsStr, FileType)) -> io::Result<()> {
    for entry in fs::Dir::read_from(dir)? {
        let entry = entry?;
        each(
            OsStr::from_bytes(entry.file_name().to_bytes()),
            entry.file_type(),
        );
    }
    Ok(())
}

pub fn acl(_path: &Path) -> io::Result<Option<Arc<[u8]>>> {
    Ok(None)
}

pub fn set_acl(_file: &File, _acl: Option<&[u8]>) -> io::Result<()> {
    Ok(())
}

pub fn is_private(_file: &File) -> bool {
    false
}

pub fn writer(_file: &File) -> Writer {
    Writer::Unknown
}

pub fn begin_reads(files: &mut [(&File, &mut [u8])]) -> Vec<bool> {
    vec![false; files.len()]
}

pub fn read_cached(_file: &File, _into: &mut [u8]) -> bool {
    false
}

pub fn acl_of(_file: &File) -> io::Result<Option<Arc<[u8]>>> {
    Ok(None)
}

pub fn reserve_descriptors(_count: usize) {}

pub fn set_direct(_file: &File, _is_direct: bool) -> bool {
    false
}

pub fn drop_cached(_file: &File) {}

pub fn sync_file_system(_file: &File) -> io::Result<bool> {
    Ok(false)
}

pub fn rename_exclusive(_from: &Path, _to: &Path) -> io::Result<bool> {
    Ok(false)
}
