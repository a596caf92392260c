//! Reading files. Nothing is mapped: mapping a small file costs more than copying it, and a
//! source that is truncated meanwhile would kill the process with SIGBUS.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Errno;

use super::list::open_dir;
use super::{failed, sys};
use crate::storage::buffer::Buffer;
use crate::storage::{Fetched, FileRef, Reader, Version, Writer};
use crate::{Error, ErrorKind, Result, show};

/// The descriptors that all threads together may keep open while the disk fetches their files.
pub struct Descriptors(AtomicUsize);

impl Descriptors {
    pub fn new(count: usize) -> Self {
        Self(AtomicUsize::new(count))
    }

    fn try_take(&self) -> bool {
        let fewer = |left: usize| left.checked_sub(1);
        self.0.fetch_update(Relaxed, Relaxed, fewer).is_ok()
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
    last: Option<(&'a Path, File, bool)>,
}

impl<'a> Opener<'a> {
    fn open(&mut self, dir: &'a Path, name: &Path) -> io::Result<Opened> {
        let (_, handle, private) = match &mut self.last {
            Some(last) if last.0.as_os_str() == dir.as_os_str() => last,
            stale => {
                *stale = None;
                let Ok(handle) = open_dir(dir) else {
                    // A directory that may be entered but not listed.
                    return Opened::open(&dir.join(name));
                };
                let private = sys::is_private(&handle);
                stale.insert((dir, handle, private))
            }
        };
        let (file, private) = (open_at(handle, name)?, *private);
        Ok(Opened { file, private })
    }
}

struct Opened {
    file: File,
    private: bool,
}

impl Opened {
    fn open(path: &Path) -> io::Result<Self> {
        let file = open_at(CWD, path)?;
        let private = sys::is_private(&file);
        Ok(Self { file, private })
    }

    /// The writer is looked for first: one that has gone by then has left its mark on the version.
    fn close(self, check_writer: bool) -> io::Result<(Version, Writer)> {
        let look = check_writer && self.private;
        let writer = look.then(|| sys::writer(&self.file));
        let version = sys::stat(&self.file)?.version;
        Ok((version, writer.unwrap_or(Writer::Unknown)))
    }
}

/// Files that are not in the page cache are all asked for before any is waited on, which lets the
/// disk work on many at once.
pub fn read_many(
    files: &[FileRef],
    check_writers: bool,
    descriptors: &Descriptors,
) -> Vec<Result<Fetched>> {
    let mut end = 0;
    let next_range = |file: &FileRef| {
        let start = end;
        end += file.version.size as usize;
        start..end
    };
    let ranges: Vec<_> = files.iter().map(next_range).collect();
    let mut buffer = Buffer::new(end);
    let mut writers = vec![Ok(Writer::Unknown); files.len()];

    let mut finish = |index: usize, opened: io::Result<Opened>, filled, into: &mut [u8]| {
        writers[index] = complete(&files[index], opened, filled, into, check_writers);
    };
    let mut opener = Opener::default();
    let mut waiting = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let into = &mut buffer[ranges[index].clone()];
        let opened = match files {
            [_] => Opened::open(&file.dir.join(file.name)),
            _ => opener.open(file.dir, file.name.as_ref()),
        };
        let filled = (opened.as_ref()).is_ok_and(|o| sys::read_if_cached(&o.file, into));
        let mut full = false;
        if filled || opened.is_err() {
            finish(index, opened, filled, into);
        } else {
            waiting.push((index, opened));
            full = !descriptors.try_take();
        }
        if full || index + 1 == files.len() {
            let taken = waiting.len() - usize::from(full);
            for (index, opened) in waiting.drain(..) {
                finish(index, opened, false, &mut buffer[ranges[index].clone()]);
            }
            descriptors.give_back(taken);
        }
    }

    let all = buffer.freeze();
    let fetched = |(writer, range): (Result<Writer>, Range<usize>)| {
        let bytes = all.slice(range);
        writer.map(|writer| Fetched { bytes, writer })
    };
    writers.into_iter().zip(ranges).map(fetched).collect()
}

fn complete(
    file: &FileRef,
    opened: io::Result<Opened>,
    filled: bool,
    into: &mut [u8],
    check_writer: bool,
) -> Result<Writer> {
    let path = || file.dir.join(file.name);
    let read = || {
        let opened = opened?;
        if !filled {
            opened.file.read_exact_at(into, 0)?;
        }
        opened.close(check_writer || !into.ends_with(b"\n"))
    };
    match read() {
        Ok((version, writer)) if version == file.version => Ok(writer),
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
            Err(failed("read", &path())(error))
        }
        _ => Err(changed(&path())),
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
        let opened = opener.open(dir, path.file_name().unwrap_or_default().as_ref());
        let state = opened.and_then(|opened| opened.close(true));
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
        let state = Opened::open(&self.path).and_then(|opened| opened.close(true));
        let ours = sys::stat(&self.file).map_err(failed("examine", &self.path))?;
        let writer = state.ok().filter(|state| state.0.id == ours.version.id);
        Ok((
            ours.version,
            writer.map_or(Writer::Unknown, |state| state.1),
        ))
    }
}
