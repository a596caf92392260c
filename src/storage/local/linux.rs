//! The calls that only Linux has. `portable.rs` has the same functions for other systems.

mod ring;

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{self, Advice, AtFlags, CWD, FileType, OFlags, StatxFlags, StatxTimestamp};
use rustix::io::{Errno, ReadWriteFlags};

use super::list::kind_of;
use crate::storage::{Access, Blocks, Principal, Stat, Version, Writer};

/// Spares the disk an inode update for every file read. Only a file's owner may ask for it.
pub const NO_ACCESS_TIME: OFlags = OFlags::NOATIME;

const ACL: &CStr = c"system.posix_acl_access";

/// `fcntl`'s command to choose the signal for a broken lease; the `libc` crate leaves it out.
const F_SETSIG: libc::c_int = 10;

/// `statfs` types of file systems that other machines or a daemon can write to unseen:
/// NFS, SMB, CIFS, SMB2, FUSE, 9p, Ceph, Lustre, GPFS, GFS2, OCFS2, AFS and BeeGFS.
const SHARED_FILE_SYSTEMS: [u32; 13] = [
    0x6969, 0x517b, 0xff534d42, 0xfe534d42, 0x65735546, 0x01021997, 0x00c36400, 0x0bd00bd0,
    0x47504653, 0x01161970, 0x7461636f, 0x5346414f, 0x19830326,
];

pub fn umask() -> u32 {
    // The umask call can only read by setting, which other threads would see.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let field = status.lines().find_map(|line| line.strip_prefix("Umask:"));
    field.map_or(0o077, |mask| {
        u32::from_str_radix(mask.trim(), 8).unwrap_or(0o077)
    })
}

pub fn stat_at(dir: impl AsFd, path: &Path) -> io::Result<Stat> {
    statx(dir, path, AtFlags::SYMLINK_NOFOLLOW)
}

pub fn stat(file: &File) -> io::Result<Stat> {
    statx(file, c"", AtFlags::EMPTY_PATH)
}

fn statx(dir: impl AsFd, path: impl rustix::path::Arg, flags: AtFlags) -> io::Result<Stat> {
    let found = fs::statx(
        dir,
        path,
        flags,
        StatxFlags::BASIC_STATS | StatxFlags::BTIME,
    )?;
    let nanos = |time: StatxTimestamp| {
        (time.tv_sec.saturating_mul(1_000_000_000)).saturating_add(time.tv_nsec.into())
    };
    // ext4 hands a freed inode number to the very next file, so the birth time is mixed in.
    let has_birth = found.stx_mask & StatxFlags::BTIME.bits() != 0;
    let birth = if has_birth { nanos(found.stx_btime) } else { 0 };
    Ok(Stat {
        kind: kind_of(FileType::from_raw_mode(found.stx_mode.into())),
        version: Version {
            size: found.stx_size,
            mtime: nanos(found.stx_mtime),
            ctime: nanos(found.stx_ctime),
            id: found.stx_ino ^ (birth as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15),
        },
        access: Access {
            mode: u32::from(found.stx_mode) & 0o7777,
            owner: Principal::Id(found.stx_uid),
            group: Principal::Id(found.stx_gid),
            acl: None,
        },
        rank: found.stx_ino as u16,
        writer: Writer::Unknown,
        blocks: Blocks::default(),
        atime: nanos(found.stx_atime),
    })
}

/// Calls `each` with every name in `dir`, `.` and `..` included.
pub fn read_dir(dir: &File, mut each: impl FnMut(&OsStr, FileType)) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(64 << 10);
    let mut entries = fs::RawDir::new(dir, buffer.spare_capacity_mut());
    while let Some(entry) = entries.next() {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        each(name, entry.file_type());
    }
    Ok(())
}

pub fn acl(path: &Path) -> io::Result<Option<Arc<[u8]>>> {
    read_acl(|value| fs::lgetxattr(path, ACL, value))
}

pub fn acl_of(file: &File) -> io::Result<Option<Arc<[u8]>>> {
    read_acl(|value| fs::fgetxattr(file, ACL, value))
}

fn read_acl(get: impl Fn(&mut [u8]) -> rustix::io::Result<usize>) -> io::Result<Option<Arc<[u8]>>> {
    const LARGEST_ATTRIBUTE: usize = 64 << 10;
    // The kernel allocates as much as we offer, and nearly every file has no ACL at all.
    let found = get(&mut []).and_then(|_| {
        let mut value = vec![0; LARGEST_ATTRIBUTE];
        get(&mut value).map(|length| value[..length].into())
    });
    match found {
        Err(Errno::NODATA | Errno::NOTSUP) => Ok(None),
        found => Ok(Some(found?)),
    }
}

pub fn set_acl(file: &File, acl: Option<&[u8]>) -> io::Result<()> {
    match acl {
        Some(acl) => Ok(fs::fsetxattr(file, ACL, acl, fs::XattrFlags::empty())?),
        None => match fs::fremovexattr(file, ACL) {
            Err(Errno::NODATA | Errno::NOTSUP) => Ok(()),
            removed => Ok(removed?),
        },
    }
}

/// Whether this kernel sees every writer of the file system that holds `file`.
pub fn is_private(file: &File) -> bool {
    fs::fstatfs(file).is_ok_and(|found| !SHARED_FILE_SYSTEMS.contains(&(found.f_type as u32)))
}

/// Asks for a read lease, which is refused while the file is open for writing.
/// Writers wait while a lease is held, so the caller closes `file` at once.
pub fn writer(file: &File) -> Writer {
    let descriptor = file.as_raw_fd();
    // SAFETY: both commands take an integer and touch no memory of ours. A broken lease raises
    // SIGIO, which kills; SIGURG is ignored by default.
    let leased = unsafe {
        libc::fcntl(descriptor, F_SETSIG, libc::SIGURG) == 0
            && libc::fcntl(descriptor, libc::F_SETLEASE, libc::F_RDLCK) == 0
    };
    match io::Error::last_os_error().raw_os_error() {
        _ if leased => Writer::None,
        Some(libc::EAGAIN) => Writer::Active,
        _ => Writer::Unknown,
    }
}

/// Fills a buffer from the start of its file, if that needs no waiting for the disk.
pub fn read_cached(file: &File, into: &mut [u8]) -> bool {
    let (wanted, into) = (into.len(), &mut [IoSliceMut::new(into)]);
    wanted == 0 || rustix::io::preadv2(file, into, 0, ReadWriteFlags::NOWAIT) == Ok(wanted)
}

/// Fills buffers from the start of their files, and tells which. The disk is started on the others.
pub fn begin_reads(files: &mut [(&File, &mut [u8])]) -> Vec<bool> {
    let filled = ring::read(files).unwrap_or_else(|| vec![false; files.len()]);
    for ((file, _), _) in files.iter().zip(&filled).filter(|(_, filled)| !**filled) {
        let _ = fs::fadvise(file, 0, None, Advice::WillNeed);
    }
    filled
}

/// Makes room for `count` descriptors. Once there are threads, each growth stalls them all.
pub fn reserve_descriptors(count: usize) {
    let _ = rustix::io::fcntl_dupfd_cloexec(io::stderr(), count as _);
}

/// Has writes to `file` pass the page cache by, or not. False if its file system refuses.
pub fn set_direct(file: &File, is_direct: bool) -> bool {
    let flags = if is_direct {
        OFlags::DIRECT
    } else {
        OFlags::empty()
    };
    fs::fcntl_setfl(file, flags).is_ok()
}

/// Takes the pages of `file` that are on the disk out of the cache, and starts writing the others.
pub fn drop_cached(file: &File) {
    let _ = fs::fadvise(file, 0, None, Advice::DontNeed);
}

/// Syncs the whole file system that holds `file`. False if that would not be reliable.
pub fn sync_file_system(file: &File) -> io::Result<bool> {
    let reliable = is_private(file);
    if reliable {
        fs::syncfs(file)?;
    }
    Ok(reliable)
}

/// Renames unless `to` exists. False if the file system has no such call.
pub fn rename_exclusive(from: &Path, to: &Path) -> io::Result<bool> {
    match fs::renameat_with(CWD, from, CWD, to, fs::RenameFlags::NOREPLACE) {
        Ok(()) => Ok(true),
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
        Err(error) => Err(error.into()),
    }
}
