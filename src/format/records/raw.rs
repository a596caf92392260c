//! Compressed data without framing, as Avro and ORC store it. Each function appends the content of
//! `stored` to `into`, and fails if that is longer than `limit`.

use std::cell::RefCell;
use std::fmt::Display;

use flate2::{Decompress, FlushDecompress, Status};

use super::{damaged, within};
use crate::{Error, Result};

thread_local!(static INFLATER: RefCell<Decompress> = RefCell::new(Decompress::new(false)));

fn undecodable(cause: impl Display) -> Error {
    damaged(format_args!("a block cannot be decompressed ({cause})"))
}

pub fn inflate(stored: &[u8], limit: u64, into: &mut Vec<u8>) -> Result<()> {
    INFLATER.with_borrow_mut(|inflater| {
        inflater.reset(false);
        loop {
            let done = within(inflater.total_out(), limit, "a block's content")?;
            let room = (limit as usize - done).saturating_add(1);
            into.reserve_exact(done.max(stored.len() * 2).min(room).max(512));
            let rest = &stored[inflater.total_in() as usize..];
            let status = inflater.decompress_vec(rest, into, FlushDecompress::None);
            match status.map_err(undecodable)? {
                Status::StreamEnd => return Ok(()),
                _ if into.len() < into.capacity() => return Err(undecodable("it ends early")),
                _ => {}
            }
        }
    })
}

pub fn unsnap(stored: &[u8], limit: u64, into: &mut Vec<u8>) -> Result<()> {
    let size = snap::raw::decompress_len(stored).map_err(undecodable)?;
    // Snappy's densest element turns 3 bytes into 64.
    if size > stored.len() * 22 {
        return Err(undecodable("it claims more than it can hold"));
    }
    let start = into.len();
    into.resize(start + within(size as u64, limit, "a block's content")?, 0);
    let done = snap::raw::Decoder::new().decompress(stored, &mut into[start..]);
    done.map(drop).map_err(undecodable)
}

pub fn unlz4(stored: &[u8], limit: u64, into: &mut Vec<u8>) -> Result<()> {
    // LZ4 does not state its length, but a byte gives at most 255.
    let start = into.len();
    into.resize(start + (limit as usize).min(stored.len() * 255), 0);
    let size = lz4_flex::block::decompress_into(stored, &mut into[start..]);
    into.truncate(start + size.map_err(undecodable)?);
    Ok(())
}
