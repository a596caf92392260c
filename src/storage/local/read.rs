//! Reading files. Nothing is mapped: mapping a small file costs more than copying it, and a
//! source that is truncated meanwhile would kill the process with SIGBUS.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Errno;

use super::list::open_dir;
use super::{failed, sys};
use crate::storage::buffer::Buffer;
use crate::storage::{Fetched, FileRef, Reader, Version, Writer};
use crate::{Error, ErrorKind, Result, show};

/// The most files that one thread has open at a time.
pub const AT_ONCE: usize = 128;
/// The kernel copies fastest to a place that is aligned as its source is.
const ALIGNMENT: usize = 64;

/// The descriptors that all threads together may keep open, beyond one each.
pub struct Descriptors(AtomicUsize);

impl Descriptors {
    pub fn new(count: usize) -> Self {
        Self(AtomicUsize::new(count))
    }

    /// Takes at most half of what is left, so that other threads get some.
    fn take_up_to(&self, wanted: usize) -> usize {
        let share = |left: usize| wanted.min(left / 2);
        let before = self
            .0
            .fetch_update(Relaxed, Relaxed, |left| Some(left - share(left)));
        before.map_or(0, share)
    }

    fn give_back(&self, count: usize) {
        self.0.fetch_add(count, Relaxed);
    }
}

/// Never follows a link or waits on a FIFO, even if one has just taken the file's place.
fn open_at(dir: impl AsFd, name: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let open = |flags| rustix::fs::openat(&dir, name, flags, Mode::empty());
    match open(flags | sys::NO_ACCESS_TIME) {
        Err(Errno::PERM) => Ok(open(flags)?.into()),
        opened => Ok(opened?.into()),
    }
}

/// Opens files relative to the directory last used, which spares the kernel a walk down each path.
#[derive(Default)]
struct Opener<'a> {
    last: Option<(&'a Path, File)>,
}

impl<'a> Opener<'a> {
    /// `alone` says that no other file of `dir` follows, so that a handle would not pay.
    fn open(&mut self, dir: &'a Path, name: &Path, alone: bool) -> io::Result<File> {
        let (_, handle) = match &mut self.last {
            Some(last) if last.0.as_os_str() == dir.as_os_str() => last,
            _ if alone => return open_at(CWD, &dir.join(name)),
            stale => {
                *stale = None;
                let Ok(handle) = open_dir(dir) else {
                    // A directory that may be entered but not listed.
                    return open_at(CWD, &dir.join(name));
                };
                stale.insert((dir, handle))
            }
        };
        open_at(handle, name)
    }
}

/// The writer is looked for first: one that has gone by then has left its mark on the version.
/// That may take a lease, so the file is closed.
fn inspect(file: File) -> io::Result<(Version, Writer)> {
    let writer = match sys::is_private(&file) {
        true => sys::writer(&file),
        false => Writer::Unknown,
    };
    Ok((sys::stat(&file)?.version, writer))
}

/// A file's writer and ACL.
type Found = (Writer, Option<Arc<[u8]>>);

/// One file of a batch, where its bytes go, and how that went.
struct Reading<'a> {
    file: &'a FileRef<'a>,
    into: &'a mut [u8],
    outcome: &'a mut Result<Found>,
}

/// Reads files in the order in which they lie on the disk, and asks for many before it waits.
pub fn read_many(
    files: &[FileRef],
    check_writers: bool,
    descriptors: &Descriptors,
) -> Vec<Result<Fetched>> {
    let size = |file: &FileRef| file.version.size as usize;
    let room = |file: &FileRef| size(file).next_multiple_of(ALIGNMENT);
    let mut buffer = Buffer::new(files.iter().map(room).sum());
    let mut outcomes = vec![Ok((Writer::Unknown, None)); files.len()];

    let mut rest = &mut buffer[..];
    let readings = files.iter().zip(&mut outcomes).map(|(file, outcome)| {
        let room = rest
            .split_off_mut(..room(file))
            .expect("the buffer holds them all");
        let into = &mut room[..size(file)];
        Reading {
            file,
            into,
            outcome,
        }
    });
    let mut readings: Vec<_> = readings.collect();
    for neighbours in readings.chunk_by_mut(share_dir) {
        neighbours.sort_unstable_by_key(|reading| reading.file.rank);
    }
    let (spare, mut opener) = (
        descriptors.take_up_to(files.len().min(AT_ONCE).saturating_sub(1)),
        Opener::default(),
    );
    for readings in readings.chunks_mut(spare + 1) {
        read_together(readings, &mut opener, check_writers);
    }
    descriptors.give_back(spare);

    let (all, mut start) = (buffer.freeze(), 0);
    let fetched = |(outcome, file): (Result<Found>, &FileRef)| {
        let bytes = all.slice(start..start + size(file));
        start += room(file);
        outcome.map(|(writer, acl)| Fetched { bytes, writer, acl })
    };
    outcomes.into_iter().zip(files).map(fetched).collect()
}

fn share_dir(a: &Reading, b: &Reading) -> bool {
    std::ptr::eq(a.file.dir, b.file.dir) || a.file.dir.as_os_str() == b.file.dir.as_os_str()
}

/// A file that is in the cache is done with at once. From the first that is not, the disk gets all
/// the others together.
fn read_together<'a>(readings: &mut [Reading<'a>], opener: &mut Opener<'a>, check_writers: bool) {
    let mut uncached = Vec::new();
    for neighbours in readings.chunk_by_mut(share_dir) {
        let alone = neighbours.len() == 1;
        for reading in neighbours {
            match opener.open(reading.file.dir, reading.file.name.as_ref(), alone) {
                Ok(file) if uncached.is_empty() && sys::read_cached(&file, reading.into) => {
                    reading.conclude(Ok(file), check_writers);
                }
                Ok(file) => uncached.push((file, reading)),
                Err(error) => reading.conclude(Err(error), check_writers),
            }
        }
    }
    let reads = uncached
        .iter_mut()
        .map(|(file, reading)| (&*file, &mut *reading.into));
    let filled = sys::begin_reads(&mut Vec::from_iter(reads));
    for ((file, reading), is_filled) in uncached.into_iter().zip(filled) {
        let read = if is_filled {
            Ok(())
        } else {
            file.read_exact_at(reading.into, 0)
        };
        reading.conclude(read.map(|()| file), check_writers);
    }
}

impl Reading<'_> {
    /// Looks at a file that has been read.
    fn conclude(&mut self, file: io::Result<File>, check_writers: bool) {
        let state = file.and_then(|file| {
            let acl = sys::acl_of(&file)?;
            let (version, writer) = match check_writers || !self.into.ends_with(b"\n") {
                true => inspect(file)?,
                false => (sys::stat(&file)?.version, Writer::Unknown),
            };
            Ok((version, (writer, acl)))
        });
        let path = || self.file.dir.join(self.file.name);
        *self.outcome = match state {
            Ok((version, found)) if version == self.file.version => Ok(found),
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
                Err(failed("read", &path())(error))
            }
            _ => Err(changed(&path())),
        };
    }
}

fn changed(path: &Path) -> Error {
    let message = format!("{} changed while it was read", show::name(path));
    Error::new(ErrorKind::Changed, message)
}

pub fn inspect_many(paths: &[PathBuf]) -> Vec<Result<(Version, Writer)>> {
    let mut opener = Opener::default();
    let mut states = Vec::with_capacity(paths.len());
    for path in paths {
        let dir = path.parent().unwrap_or(path);
        let state = opener
            .open(
                dir,
                path.file_name().unwrap_or_default().as_ref(),
                paths.len() == 1,
            )
            .and_then(inspect);
        states.push(state.map_err(failed("examine", path)));
    }
    states
}

pub struct OpenFile {
    file: File,
    size: u64,
    path: PathBuf,
}

impl OpenFile {
    pub fn open(path: &Path) -> Result<Self> {
        let file = open_at(CWD, path).map_err(failed("open", path))?;
        let size = file.metadata().map_err(failed("open", path))?.len();
        let path = path.to_owned();
        Ok(Self { file, size, path })
    }
}

impl Reader for OpenFile {
    fn size(&self) -> u64 {
        self.size
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if range.end > self.size {
            return Err(changed(&self.path));
        }
        let mut buffer = Buffer::new((range.end - range.start) as usize);
        match self.file.read_exact_at(&mut buffer, range.start) {
            Ok(()) => Ok(buffer.freeze()),
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(changed(&self.path)),
            Err(error) => Err(failed("read", &self.path)(error)),
        }
    }

    fn inspect(&self) -> Result<(Version, Writer)> {
        // A second descriptor, so that the lease ends with it.
        let state = open_at(CWD, &self.path).and_then(inspect);
        let ours = sys::stat(&self.file).map_err(failed("examine", &self.path))?;
        let writer = state.ok().filter(|state| state.0.id == ours.version.id);
        Ok((
            ours.version,
            writer.map_or(Writer::Unknown, |state| state.1),
        ))
    }
}
