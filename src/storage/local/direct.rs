//! Writing past the page cache. Filling the cache costs more than all else in packing, and evicts
//! other people's data.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{self, SyncSender};
use std::thread::{self, JoinHandle};

use super::sys;
use crate::storage::buffer::{Buffer, PAGE};

/// How much goes to the disk at a time.
const STRETCH: usize = 2 << 20;

/// Gathers bytes in aligned buffers, and has a thread of its own wait for the disk.
pub struct DirectWriter {
    buffer: Buffer,
    filled: usize,
    /// Both are `None` once the thread has ended.
    stretches: Option<SyncSender<(Buffer, usize)>>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

impl DirectWriter {
    /// Appends to `file` from `offset`, which is at the start of a page.
    pub fn start(file: &File, offset: u64) -> io::Result<Self> {
        let (file, (sender, stretches)) = (file.try_clone()?, mpsc::sync_channel(0));
        let write = move || write_stretches(&file, offset, stretches.into_iter());
        Ok(Self {
            thread: Some(thread::Builder::new().spawn(write)?),
            stretches: Some(sender),
            buffer: Buffer::new(STRETCH),
            filled: 0,
        })
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            let head;
            (head, bytes) = bytes.split_at(bytes.len().min(STRETCH - self.filled));
            self.buffer[self.filled..][..head.len()].copy_from_slice(head);
            self.filled += head.len();
            if self.filled == STRETCH {
                self.send()?;
                self.buffer = Buffer::new(STRETCH);
            }
        }
        Ok(())
    }

    fn send(&mut self) -> io::Result<()> {
        let stretch = (
            std::mem::take(&mut self.buffer),
            std::mem::take(&mut self.filled),
        );
        match self.stretches.as_ref().map(|sender| sender.send(stretch)) {
            Some(Ok(())) => Ok(()),
            _ => self
                .join()
                .and(Err(io::Error::other("an earlier write failed"))),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.send().and_then(|()| self.join())
    }

    fn join(&mut self) -> io::Result<()> {
        self.stretches = None;
        let thread = self.thread.take();
        thread.map_or(Ok(()), |thread| {
            thread.join().expect("writing does not panic")
        })
    }
}

impl Drop for DirectWriter {
    fn drop(&mut self) {
        let _ = self.join();
    }
}

fn write_stretches(
    file: &File,
    mut offset: u64,
    stretches: impl Iterator<Item = (Buffer, usize)>,
) -> io::Result<()> {
    let mut is_direct = sys::set_direct(file, true);
    for (buffer, length) in stretches {
        let (pages, rest) = buffer[..length].split_at(length - length % PAGE);
        for (bytes, is_aligned) in [(pages, true), (rest, false)] {
            if bytes.is_empty() {
                continue;
            }
            // Some file systems refuse only when they are written to, or want larger blocks.
            let is_refusal = |written: &io::Result<()>| {
                (written.as_ref()).is_err_and(|error| error.kind() == io::ErrorKind::InvalidInput)
            };
            let direct = (is_direct && is_aligned).then(|| file.write_all_at(bytes, offset));
            match direct.filter(|written| !is_refusal(written)) {
                Some(written) => written?,
                None => {
                    is_direct = is_direct && !sys::set_direct(file, false);
                    file.write_all_at(bytes, offset)?;
                    sys::drop_cached(file);
                }
            }
            offset += bytes.len() as u64;
        }
    }
    Ok(())
}
