//! Reading lengths and the bytes that they announce, without trusting them.

use bytes::{Buf, Bytes};

use super::damaged;
use crate::format::{CHUNK, Input};
use crate::{Error, Result};

/// Walks a file from front to back, handing out slices of what it has fetched.
pub struct Cursor {
    input: Input,
    at: u64,
    window: Bytes,
}

impl Cursor {
    pub fn new(input: &Input) -> Self {
        let window = match input {
            Input::Memory(bytes) => bytes.clone(),
            Input::Ranged(_) => Bytes::new(),
        };
        Self {
            input: input.clone(),
            at: 0,
            window,
        }
    }

    pub fn left(&self) -> u64 {
        self.input.size() - self.at
    }

    /// What follows: at least `least` bytes, or all that are left.
    pub fn peek(&mut self, least: u64) -> Result<&[u8]> {
        if (self.window.len() as u64) < least.min(self.left()) {
            let length = least.max(CHUNK).min(self.left());
            self.window = self.input.read(self.at..self.at + length)?;
        }
        Ok(&self.window)
    }

    pub fn take(&mut self, length: usize) -> Result<Bytes> {
        if length as u64 > self.left() {
            return Err(cut_short());
        }
        self.peek(length as u64)?;
        self.at += length as u64;
        Ok(self.window.split_to(length))
    }

    /// Takes `marker`, which must come next.
    pub fn pass(&mut self, marker: &[u8]) -> Result<()> {
        if bytes(&mut self.peek(marker.len() as u64)?, marker.len() as u64)? != marker {
            return Err(damaged("a sync marker is missing"));
        }
        self.at += marker.len() as u64;
        self.window.advance(marker.len());
        Ok(())
    }

    /// Takes a header of unknown length, which `skip` passes over.
    pub fn header(&mut self, skip: impl Fn(&mut &[u8]) -> Result<()>) -> Result<Bytes> {
        let mut least = 1;
        loop {
            let mut rest = self.peek(least)?;
            let seen = rest.len();
            match skip(&mut rest) {
                Ok(()) => {
                    let length = seen - rest.len();
                    return self.take(length);
                }
                Err(error) if seen as u64 >= self.left().min(super::METADATA_LIMIT) => {
                    return Err(error.context("its header cannot be read"));
                }
                Err(_) => least = (seen as u64 * 8).min(super::METADATA_LIMIT),
            }
        }
    }
}

pub fn cut_short() -> Error {
    Error::bad_data("it is cut short or damaged")
}

/// Takes `length` bytes off the front of `from`.
pub fn bytes<'a>(from: &mut &'a [u8], length: u64) -> Result<&'a [u8]> {
    let length = usize::try_from(length).map_err(|_| cut_short())?;
    from.split_off(..length).ok_or_else(cut_short)
}

pub fn array<const N: usize>(from: &mut &[u8]) -> Result<[u8; N]> {
    let (first, rest) = from.split_first_chunk().ok_or_else(cut_short)?;
    *from = rest;
    Ok(*first)
}

/// Takes a base-128 integer, as Thrift, Avro and Protocol Buffers write them.
pub fn varint(from: &mut &[u8]) -> Result<u64> {
    prost::encoding::decode_varint(from).map_err(|_| cut_short())
}

/// Takes a signed base-128 integer.
pub fn zigzag(from: &mut &[u8]) -> Result<i64> {
    varint(from).map(|n| (n >> 1) as i64 ^ -((n & 1) as i64))
}

/// A count or a length, which a negative number cannot be.
pub fn unsigned(number: i64) -> Result<u64> {
    u64::try_from(number).map_err(|_| damaged("a length is negative"))
}
