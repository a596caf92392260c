//! A file's bytes, whether they are in memory or behind a reader.

use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};

use super::span::Unit;
use crate::{Error, Result};

/// How much of a large file is fetched at a time.
pub const CHUNK: u64 = 1 << 20;

type Fetch = dyn Fn(Range<u64>) -> Result<Bytes> + Send + Sync;

/// A file to read by range. Clones are cheap and share their checksum work.
#[derive(Clone)]
pub enum Input {
    /// A small file, read whole.
    Memory(Bytes),
    /// A large one, read as it is needed.
    Ranged(Arc<Ranged>),
}

/// A large file, summed as a side effect of reading it from front to back.
pub struct Ranged {
    size: u64,
    fetch: Box<Fetch>,
    summed: Mutex<(u64, crc32fast::Hasher)>,
}

/// A source file as it was stored when it was read.
#[derive(Clone, Copy, Debug)]
pub struct Stored {
    /// CRC-32 of the whole file.
    pub crc: u32,
    /// An unfinished last line was left for a later run.
    pub held_back: bool,
    /// What the spans of its pieces count.
    pub unit: Unit,
}

impl Input {
    /// A file of `size` bytes, where `fetch` gives exactly the bytes of a range.
    pub fn ranged(
        size: u64,
        fetch: impl Fn(Range<u64>) -> Result<Bytes> + Send + Sync + 'static,
    ) -> Self {
        Self::Ranged(Arc::new(Ranged {
            size,
            fetch: Box::new(fetch),
            summed: Mutex::default(),
        }))
    }

    /// The file's length.
    pub fn size(&self) -> u64 {
        match self {
            Self::Memory(bytes) => bytes.len() as u64,
            Self::Ranged(file) => file.size,
        }
    }

    /// Exactly the bytes of `range`. A range past the end means a truncated file.
    pub fn read(&self, range: Range<u64>) -> Result<Bytes> {
        if range.start > range.end || range.end > self.size() {
            return Err(Error::bad_data("the file is cut short"));
        }
        let file = match self {
            Self::Memory(bytes) => return Ok(bytes.slice(range.start as usize..range.end as usize)),
            Self::Ranged(file) => file,
        };
        let bytes = (file.fetch)(range.clone())?;
        let (upto, hasher) = &mut *file.summed.lock().unwrap();
        if range.contains(upto) {
            hasher.update(&bytes[(*upto - range.start) as usize..]);
            *upto = range.end;
        }
        Ok(bytes)
    }

    /// Up to `limit` bytes from the start.
    pub fn head(&self, limit: u64) -> Result<Bytes> {
        self.read(0..self.size().min(limit))
    }

    /// CRC-32 of the whole file. Reads whatever has not been read in order.
    pub fn crc(&self) -> Result<u32> {
        self.crc_of_start(self.size())
    }

    /// CRC-32 of the first `length` bytes. Asked for ascending lengths, it reads no byte twice.
    pub fn crc_of_start(&self, length: u64) -> Result<u32> {
        let file = match self {
            Self::Memory(_) => return Ok(crc32fast::hash(&self.read(0..length)?)),
            Self::Ranged(file) => file,
        };
        loop {
            let (upto, hasher) = file.summed.lock().unwrap().clone();
            if upto == length {
                return Ok(hasher.finalize());
            }
            match upto < length {
                true => drop(self.read(upto..length.min(upto + CHUNK))?),
                false => self.assume_start(0, 0),
            }
        }
    }

    /// Takes the CRC-32 of the first `length` bytes on trust, so that they need not be read.
    pub fn assume_start(&self, length: u64, crc: u32) {
        if let Self::Ranged(file) = self {
            let hasher = crc32fast::Hasher::new_with_initial_len(crc, length);
            *file.summed.lock().unwrap() = (length, hasher);
        }
    }

    /// What [`Source::finish`](super::Source::finish) reports when nothing was held back.
    pub fn stored(&self, unit: Unit) -> Result<Stored> {
        Ok(Stored {
            crc: self.crc()?,
            held_back: false,
            unit,
        })
    }

    /// A sequential reader from `start` to the end.
    pub fn stream(&self, start: u64) -> Stream {
        Stream {
            input: self.clone(),
            next: start,
            buffer: Bytes::new(),
        }
    }
}

/// Reads an [`Input`] from front to back.
pub struct Stream {
    input: Input,
    next: u64,
    buffer: Bytes,
}

impl BufRead for Stream {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.buffer.is_empty() && self.next < self.input.size() {
            let end = self.input.size().min(self.next + CHUNK);
            self.buffer = self.input.read(self.next..end)?;
            self.next = end;
        }
        Ok(&self.buffer)
    }

    fn consume(&mut self, amount: usize) {
        self.buffer.advance(amount);
    }
}

impl Read for Stream {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let read = self.fill_buf()?.read(into)?;
        self.consume(read);
        Ok(read)
    }
}
