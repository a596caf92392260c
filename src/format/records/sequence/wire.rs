//! How a SequenceFile spells its header, records and blocks.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use crate::Result;
use crate::format::records::cursor::{self, unsigned};
use crate::format::records::synced::Gapped;
use crate::format::records::{UNIT_LIMIT, damaged, signature, within};
use crate::format::{Codec, codec};

/// Stands where a record's length would, before a sync marker.
pub const SYNC_ESCAPE: [u8; 4] = [0xff; 4];
/// How many bytes of records Hadoop puts between sync points.
pub const SYNC_INTERVAL: usize = 102_400;

const CODEC_PACKAGE: &str = "org.apache.hadoop.io.compress.";
const CODEC_CLASSES: [(Codec, &str); 7] = [
    (Codec::Deflate, "DefaultCodec"),
    (Codec::Deflate, "DeflateCodec"),
    (Codec::Gzip, "GzipCodec"),
    (Codec::Bzip2, "BZip2Codec"),
    (Codec::Zstd, "ZStandardCodec"),
    (Codec::Snappy, "SnappyCodec"),
    (Codec::Lz4, "Lz4Codec"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compression {
    None,
    /// Each value by itself.
    Record,
    /// Many keys and values together.
    Block,
}

pub struct Header {
    /// As stored, without the marker.
    pub bytes: Bytes,
    pub compression: Compression,
    /// `None` for one that we cannot decompress, whose data can still be copied.
    pub codec: Option<Codec>,
    pub signature: Arc<str>,
}

/// The key, value and codec classes.
type Classes<'a> = [&'a [u8]; 3];

fn read_header<'a>(
    from: &mut &'a [u8],
    mut metadata: impl FnMut(&'a [u8], &'a [u8]),
) -> Result<(Classes<'a>, Compression)> {
    cursor::bytes(from, 4)?;
    let (key, value) = (read_text(from)?, read_text(from)?);
    let (compression, codec) = match cursor::array(from)? {
        [0, 0] => (Compression::None, &[][..]),
        [1, 0] => (Compression::Record, read_text(from)?),
        [1, 1] => (Compression::Block, read_text(from)?),
        _ => return Err(damaged("its kind of compression is unknown")),
    };
    for _ in 0..read_length(from)? {
        metadata(read_text(from)?, read_text(from)?);
    }
    Ok(([key, value, codec], compression))
}

impl Header {
    pub fn skip(from: &mut &[u8]) -> Result<()> {
        read_header(from, |_, _| ()).map(drop)
    }

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut metadata = BTreeMap::new();
        let (classes, compression) = read_header(&mut &*bytes, |key, value| {
            metadata.insert(key, value);
        })?;
        let [key, value, class] = classes.map(String::from_utf8_lossy);
        let class = class.trim_start_matches(CODEC_PACKAGE);
        let known = CODEC_CLASSES.iter().find(|(_, name)| *name == class);
        let (codec, how) = match compression {
            Compression::None => (Some(Codec::None), "uncompressed"),
            Compression::Record => (known.map(|known| known.0), "record-compressed by "),
            Compression::Block => (known.map(|known| known.0), "block-compressed by "),
        };
        let columns = format!("{key} to {value}").replace("org.apache.hadoop.io.", "");
        let keys = signature::list_keys(metadata.keys().copied());
        let details = format!("{how}{class:.80}{keys}");
        Ok(Self {
            bytes: Bytes::copy_from_slice(bytes),
            compression,
            codec,
            signature: signature::describe(&columns, details, (classes, how, &metadata)),
        })
    }
}

/// A header without its marker. Any codec but `None` makes the file block-compressed.
pub fn write_header(key_class: &str, value_class: &str, codec: Codec) -> Bytes {
    let mut header = b"SEQ\x06".to_vec();
    write_text(&mut header, key_class.as_bytes());
    write_text(&mut header, value_class.as_bytes());
    let class = CODEC_CLASSES.iter().find(|(known, _)| *known == codec);
    header.extend([u8::from(class.is_some()); 2]);
    if let Some((_, class)) = class {
        write_text(&mut header, format!("{CODEC_PACKAGE}{class}").as_bytes());
    }
    header.extend(0u32.to_be_bytes());
    header.into()
}

/// Whether a file is one of Hive's early RCFiles, which borrow the header but not the records.
pub fn is_rcfile(head: &[u8]) -> bool {
    let class = b"org.apache.hadoop.hive.ql.io.RCFile";
    head.get(5..).is_some_and(|key| key.starts_with(class))
}

/// Adds a sync point where a reader needs one, or where Hadoop would.
pub fn sync_if_due(block: &mut Gapped, compression: Compression) {
    let due = block.since_gap().is_none_or(|bytes| bytes >= SYNC_INTERVAL);
    if due || compression == Compression::Block {
        block.data.extend_from_slice(&SYNC_ESCAPE);
        block.leave_gap();
    }
}

/// Takes one of Hadoop's variable-length integers, which must not be negative.
pub fn read_vint(from: &mut &[u8]) -> Result<u64> {
    match cursor::array(from)? {
        [small @ 0..=0x7f] => Ok(small.into()),
        [first @ 0x88..=0x8f] => {
            let digits = cursor::bytes(from, (0x90 - first).into())?;
            Ok(digits.iter().fold(0, |n, &digit| n << 8 | u64::from(digit)))
        }
        _ => unsigned(-1),
    }
}

pub fn write_vint(to: &mut Vec<u8>, number: usize) {
    let digits = (number as u64).to_be_bytes();
    let skipped = (number as u64 | 1).leading_zeros() as usize / 8;
    if number > 0x7f {
        to.push(0x88 + skipped as u8);
    }
    to.extend_from_slice(&digits[skipped..]);
}

pub fn read_text<'a>(from: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = read_vint(from)?;
    cursor::bytes(from, length)
}

pub fn write_text(to: &mut Vec<u8>, text: &[u8]) {
    write_vint(to, text.len());
    to.extend_from_slice(text);
}

fn read_length(from: &mut &[u8]) -> Result<u64> {
    unsigned(i32::from_be_bytes(cursor::array(from)?).into())
}

/// The lengths of the key and the value of the record that `from` starts with.
fn read_lengths(from: &mut &[u8]) -> Result<(u64, u64)> {
    let (both, key) = (read_length(from)?, read_length(from)?);
    let value = both.checked_sub(key);
    Ok((
        key,
        value.ok_or_else(|| damaged("a key outruns its record"))?,
    ))
}

/// The size of the record that `data` starts with, going by its first 8 bytes.
pub fn record_size(mut data: &[u8]) -> Result<usize> {
    let (key, value) = read_lengths(&mut data)?;
    within(8 + key + value, UNIT_LIMIT, "a record")
}

/// Takes a record's key and value.
pub fn read_record<'a>(from: &mut &'a [u8]) -> Result<(&'a [u8], &'a [u8])> {
    let (key, value) = read_lengths(from)?;
    Ok((cursor::bytes(from, key)?, cursor::bytes(from, value)?))
}

/// Calls `each` with the keys and values of a compressed block.
pub fn each_in_block(
    codec: Codec,
    mut block: &[u8],
    mut each: impl FnMut(&[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    let records = read_vint(&mut block)?;
    let mut section = || codec::decompress(codec, read_text(&mut block)?, UNIT_LIMIT);
    let sections = [section()?, section()?, section()?, section()?];
    let mut rest = sections.each_ref().map(Vec::as_slice);
    for _ in 0..records {
        let [key_lengths, keys, value_lengths, values] = &mut rest;
        let key = cursor::bytes(keys, read_vint(key_lengths)?)?;
        each(key, cursor::bytes(values, read_vint(value_lengths)?)?)?;
    }
    if rest.iter().any(|section| !section.is_empty()) {
        return Err(damaged("a block holds more than its records"));
    }
    Ok(())
}
