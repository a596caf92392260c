//! The backend for local disks and mounted file systems.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod sys;

// Never run on Linux, but kept compiling.
#[cfg(all(test, target_os = "linux"))]
#[expect(dead_code)]
mod portable;

mod direct;
mod list;
mod read;
mod write;

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use rayon::prelude::*;
use rustix::fs::{CWD, Mode, OFlags};
use rustix::process;

use super::{
    Access, Attributes, Blocks, Fetched, FileRef, Lock, Principal, Reader, Sink, Stat, Storage,
    Traits, Version, Visitor, Writer,
};
use crate::threads::descriptor_limit;
use crate::{Error, ErrorKind, Result, names, show};

/// With more paths than this, one sync of their file system beats a sync of each.
const SYNC_EACH_UP_TO: usize = 64;

/// The fewest files that one thread removes at a time.
const REMOVALS: usize = 128;

pub struct Local {
    traits: Traits,
    descriptors: read::Descriptors,
}

impl Local {
    pub fn new() -> Self {
        let spare = (descriptor_limit() / 4).min(16 * read::AT_ONCE);
        sys::reserve_descriptors(2 * spare);
        Self {
            traits: Traits {
                uri: String::new(),
                umask: sys::umask(),
                user: Principal::Id(process::geteuid().as_raw()),
                remote: false,
            },
            descriptors: read::Descriptors::new(spare),
        }
    }
}

/// Names the operation and the path in an I/O error.
fn failed<E: Into<io::Error>>(operation: &str, path: &Path) -> impl FnOnce(E) -> Error {
    move |error| {
        Error::from(error.into()).context(format_args!("cannot {operation} {}", show::name(path)))
    }
}

fn failed_rename(from: &Path, to: &Path) -> impl FnOnce(io::Error) -> Error {
    move |error| failed(&format!("rename {} to", show::name(from)), to)(error)
}

impl Storage for Local {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let absolute = std::path::absolute(path).map_err(failed("resolve", path))?;
        let mut resolved = PathBuf::new();
        for component in absolute.components() {
            if component == Component::ParentDir {
                resolved.pop();
                continue;
            }
            resolved.push(component);
            if resolved.is_symlink() {
                resolved = fs::canonicalize(&resolved).map_err(failed("follow", &resolved))?;
            }
        }
        Ok(resolved)
    }

    fn stat(&self, path: &Path) -> Result<Option<Stat>> {
        let stat = sys::stat_at(CWD, path).and_then(|mut stat| {
            stat.access.acl = sys::acl(path)?;
            Ok(stat)
        });
        match stat.map_err(failed("examine", path)) {
            Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
            stat => stat.map(Some),
        }
    }

    fn list(&self, dir: &Path, visitor: &dyn Visitor) -> Result<()> {
        list::list(dir, visitor).map_err(failed("list", dir))
    }

    fn read_many(&self, files: &[FileRef], check_writers: bool) -> Vec<Result<Fetched>> {
        read::read_many(files, check_writers, &self.descriptors)
    }

    fn open(&self, path: &Path) -> Result<Box<dyn Reader>> {
        Ok(Box::new(read::OpenFile::open(path)?))
    }

    fn inspect_many(&self, paths: &[PathBuf]) -> Vec<Result<(Version, Writer)>> {
        read::inspect_many(paths)
    }

    fn create(&self, path: &Path, _blocks: Blocks) -> Result<Box<dyn Sink>> {
        Ok(Box::new(write::NewFile::create(path)?))
    }

    fn set_attributes(&self, path: &Path, attributes: &Attributes) -> Result<()> {
        File::open(path)
            .and_then(|file| write::set_attributes(&file, attributes))
            .map_err(failed("set the owner and mode of", path))
    }

    fn can_assign(&self, dir: &Path, access: &Access) -> Result<bool> {
        let (Principal::Id(_), &Principal::Id(gid)) = (&access.owner, &access.group) else {
            return Ok(false);
        };
        if process::geteuid().is_root() {
            return Ok(true);
        }
        let dir = fs::metadata(dir);
        let inherited = dir.is_ok_and(|dir| dir.mode() & 0o2000 != 0 && dir.gid() == gid);
        let mut groups = process::getgroups().map_err(io::Error::from)?;
        groups.push(process::getegid());
        let ours = groups.iter().any(|group| group.as_raw() == gid);
        Ok(access.owner == self.traits.user && (inherited || ours))
    }

    /// An ACL is a version, and then entries of a tag, permission bits and an id.
    fn granted_by_all(&self, acl: &[u8]) -> u32 {
        let entries = acl.get(4..).unwrap_or_default().chunks_exact(8);
        entries.fold(0o7, |all, entry| all & u32::from(entry[2]))
    }

    fn create_dirs(&self, dir: &Path) -> Result<()> {
        fs::create_dir_all(dir).map_err(failed("create the directory", dir))
    }

    fn rename_many(&self, moves: &[(PathBuf, PathBuf)]) -> Vec<Result<()>> {
        let rename = |(from, to): &(PathBuf, PathBuf)| {
            rename_without_replacing(from, to).map_err(failed_rename(from, to))
        };
        // One after another: renames in a directory wait for each other.
        moves.iter().map(rename).collect()
    }

    fn replace(&self, from: &Path, to: &Path) -> Result<()> {
        fs::rename(from, to).map_err(failed_rename(from, to))
    }

    fn remove_many(&self, paths: &[PathBuf]) -> Vec<Result<()>> {
        let remove = |path: &PathBuf| match fs::remove_file(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(_) if path.is_dir() => fs::remove_dir(path).map_err(failed("remove", path)),
            removed => removed.map_err(failed("remove", path)),
        };
        if paths.len() <= REMOVALS {
            return paths.iter().map(remove).collect();
        }
        // Side by side, since freeing a file's blocks may wait for the disk.
        paths
            .par_iter()
            .with_min_len(REMOVALS)
            .map(remove)
            .collect()
    }

    fn sync_many(&self, paths: &[PathBuf]) -> Result<()> {
        let mut synced_devices = HashSet::new();
        // A staged file is on the device of its directory, so one look serves all that are there.
        let mut covered_dir = None;
        let mut sync = |path: &Path| {
            let is_staged = path.file_name().is_some_and(names::is_staged);
            if is_staged && path.parent() == covered_dir.as_deref() {
                return Ok(());
            }
            let device = fs::metadata(path)?.dev();
            if synced_devices.contains(&device) {
                covered_dir = path.parent().filter(|_| is_staged).map(PathBuf::from);
                return Ok(());
            }
            let file = File::open(path)?;
            if paths.len() > SYNC_EACH_UP_TO && sys::sync_file_system(&file)? {
                synced_devices.insert(device);
                return Ok(());
            }
            file.sync_all()
        };
        (paths.iter()).try_for_each(|path| sync(path).map_err(failed("sync", path)))
    }

    fn drop_cached(&self, paths: &[PathBuf]) {
        let files = paths.par_iter().with_min_len(REMOVALS).flat_map(File::open);
        files.for_each(|file| sys::drop_cached(&file));
    }

    fn lock(&self, path: &Path) -> Result<Box<dyn Lock>> {
        let flags = OFlags::CREATE | OFlags::CLOEXEC | OFlags::NOFOLLOW;
        let open = |access| rustix::fs::open(path, flags | access, Mode::from(0o666));
        // NFS locks only a file that is open for writing; a local disk locks anyone's file.
        let file = open(OFlags::RDWR).or_else(|_| open(OFlags::RDONLY));
        let file = File::from(file.map_err(failed("lock", path))?);
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(failed("lock", path)(error)),
            Err(TryLockError::WouldBlock) => return Err(lock_lost("is held by another run", path)),
        }
        let path = path.to_owned();
        let lock = HeldLock { file, path };
        lock.check()?;
        Ok(Box::new(lock))
    }

    fn block_size(&self, _dir: &Path) -> Result<Option<u64>> {
        Ok(None)
    }

    fn trash_root(&self, _path: &Path) -> Result<Option<PathBuf>> {
        Ok(None)
    }
}

fn rename_without_replacing(from: &Path, to: &Path) -> io::Result<()> {
    if sys::rename_exclusive(from, to)? {
        return Ok(());
    }
    // NFS and some FUSE mounts have no exclusive rename. A link and an unlink would leave both
    // names after a crash, which recovery cannot tell from a rename not yet made.
    match fs::symlink_metadata(to) {
        Ok(_) => Err(io::ErrorKind::AlreadyExists.into()),
        Err(_) => fs::rename(from, to),
    }
}

struct HeldLock {
    file: File,
    path: PathBuf,
}

impl Lock for HeldLock {
    fn check(&self) -> Result<()> {
        let held = self.file.metadata().map_err(failed("check", &self.path))?;
        match fs::metadata(&self.path) {
            Ok(named) if named.ino() == held.ino() => Ok(()),
            _ => Err(lock_lost("was removed while we held it", &self.path)),
        }
    }
}

impl Drop for HeldLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that has forked but not yet started shares the file.
        let _ = self.file.unlock();
    }
}

fn lock_lost(what: &str, path: &Path) -> Error {
    let message = format!("the lock {} {what}", show::name(path));
    Error::new(ErrorKind::Locked, message)
}
