//! Reading a manifest of any version.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read};

use bytes::Bytes;
use prost::Message;

use super::version1;
use super::wire::{Block, MAGIC, Previous, VERSION, optional_json};
use crate::ledger::json::damaged;
use crate::ledger::record::{DirRecord, Entry, OutputRecord, Visit};
use crate::storage::Location;
use crate::{Error, Result, names};

/// Far above any real block, and low enough that a damaged file is refused quickly.
const BLOCK_LIMIT: u32 = 64 << 20;
const HEADER_LIMIT: u64 = 64;

/// Picks sources by name.
pub type NameFilter<'a> = Option<&'a dyn Fn(&OsStr) -> bool>;

/// Calls `each` with every entry. Damage may show only at the end, after the last of them.
pub fn read(file: &Location, filter: NameFilter, each: &mut Visit) -> Result<()> {
    let checked = &mut |entry: Entry| match &entry {
        Entry::Output(OutputRecord { path, .. })
            if !names::stays_below(path) || path.file_name().is_none() =>
        {
            Err(damaged(file, "an output lies outside the directory"))
        }
        Entry::Source(_, _, source) if filter.is_some_and(|wants| !wants(&source.name)) => Ok(()),
        _ => each(entry),
    };
    let input = file.input()?;
    let (mut stream, mut header) = (input.stream(0), Vec::new());
    (&mut stream)
        .take(HEADER_LIMIT)
        .read_until(b'\n', &mut header)?;
    if header == version1::HEADER {
        return version1::read(file, stream, checked);
    }
    let version = str::from_utf8(&header).ok();
    let version =
        version.and_then(|line| line.strip_prefix(MAGIC)?.strip_suffix('\n')?.parse().ok());
    let version = version.filter(|&version| version >= VERSION);
    check_version(
        version.ok_or_else(|| damaged(file, "it is no manifest"))?,
        file,
    )?;
    read_blocks(
        file,
        BufReader::new(zstd::Decoder::with_buffer(stream)?),
        checked,
    )
}

fn read_blocks(file: &Location, mut stream: impl BufRead, each: &mut Visit) -> Result<()> {
    let bad = |cause: &dyn std::fmt::Display| damaged(file, cause);
    // An error of the storage passes through the decoder, and is no damage.
    let unreadable = |error: io::Error| {
        error
            .downcast::<Error>()
            .unwrap_or_else(|error| bad(&error))
    };
    let (mut output, mut dir) = (None::<OutputRecord>, None::<DirRecord>);
    let mut previous = Previous::default();
    while let Some(block) = next_block(&mut stream).map_err(unreadable)? {
        if let Some(next) = optional_json(&block.output).map_err(|error| bad(&error))? {
            each(Entry::Output(output.insert(next)))?;
        }
        dir = optional_json(&block.dir)
            .map_err(|error| bad(&error))?
            .or(dir);
        let context = output.as_ref().zip(dir.as_ref());
        let (output, dir) = context.ok_or_else(|| bad(&"a source has no output"))?;
        for source in block.sources {
            let source = source.into_record(&mut previous);
            let mut source = source.ok_or_else(|| bad(&"a source cannot be read"))?;
            each(Entry::Source(output, dir, &mut source))?;
        }
    }
    Ok(())
}

fn next_block(stream: &mut impl BufRead) -> io::Result<Option<Block>> {
    if stream.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length);
    if length > BLOCK_LIMIT {
        return Err(io::Error::other("a block is too long"));
    }
    let mut bytes = vec![0; length as usize];
    stream.read_exact(&mut bytes)?;
    Ok(Some(Block::decode(Bytes::from(bytes))?))
}

pub fn check_version(found: u32, file: &Location) -> Result<()> {
    if found > VERSION {
        return Err(Error::refused(format!(
            "{file} has format version {found}, and this combiner reads up to {VERSION}; \
             use a newer combiner"
        )));
    }
    Ok(())
}
