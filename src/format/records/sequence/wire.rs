//! How a SequenceFile spells its header, records and blocks.

use std::sync::Arc;

use bytes::Bytes;

use crate::Result;
use crate::format::records::cursor::{self, unsigned};
use crate::format::records::metadata::{self, Metadata};
use crate::format::records::synced::Gapped;
use crate::format::records::{AnySignature, Signature, UNIT_LIMIT, damaged, within};
use crate::format::{Codec, FormatOptions, codec};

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
    /// What outputs start with, less the marker.
    pub bytes: Bytes,
    pub compression: Compression,
    /// `None` for one that we cannot decompress, whose data can still be copied.
    pub codec: Option<Codec>,
    pub signature: Arc<AnySignature>,
    /// How keys and values say their own length.
    sizes: [Size; 2],
}

/// How long the encoding of a class is.
#[derive(Clone, Copy)]
enum Size {
    Fixed(u64),
    AfterVint,
    AfterInt,
    Unknown,
}

impl Size {
    fn of(class: &[u8]) -> Self {
        match class.strip_prefix(b"org.apache.hadoop.io.") {
            Some(b"Text") => Self::AfterVint,
            Some(b"BytesWritable") => Self::AfterInt,
            Some(b"IntWritable" | b"FloatWritable") => Self::Fixed(4),
            Some(b"LongWritable" | b"DoubleWritable") => Self::Fixed(8),
            _ => Self::Unknown,
        }
    }

    fn check(self, mut encoded: &[u8]) -> Result<()> {
        let size = match self {
            Self::Fixed(size) => size,
            Self::AfterVint => read_vint(&mut encoded)?,
            Self::AfterInt => read_length(&mut encoded)?,
            Self::Unknown => return Ok(()),
        };
        match size == encoded.len() as u64 {
            true => Ok(()),
            false => Err(damaged("a key or value does not fit its class")),
        }
    }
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

    pub fn parse(bytes: &[u8], options: &FormatOptions) -> Result<Self> {
        let mut pairs = Vec::new();
        let (classes, compression) = read_header(&mut &*bytes, |k, v| pairs.push((k, v)))?;
        pairs.retain(|(key, _)| !metadata::is_dropped(key, options));
        let [key, value, class] = classes.map(String::from_utf8_lossy);
        let class = class.trim_start_matches(CODEC_PACKAGE);
        let known = CODEC_CLASSES.iter().find(|(_, name)| *name == class);
        let (codec, how) = match compression {
            Compression::None => (Some(Codec::None), "uncompressed"),
            Compression::Record => (known.map(|known| known.0), "record-compressed by "),
            Compression::Block => (known.map(|known| known.0), "block-compressed by "),
        };
        let columns = format!("{key} to {value}").replace("org.apache.hadoop.io.", "");
        let details = format!("{how}{class:.80}");
        let bytes = spell_header(classes, compression, &pairs);
        let keys = Metadata::from_iter(pairs);
        Ok(Self {
            bytes,
            compression,
            codec,
            signature: Signature::shared(&columns, &details, (classes, how), keys),
            sizes: [Size::of(classes[0]), Size::of(classes[1])],
        })
    }

    /// Checks a record as far as its classes are Hadoop's own.
    pub fn check_record(&self, key: &[u8], value: &[u8]) -> Result<()> {
        self.sizes[0].check(key).and(self.sizes[1].check(value))
    }
}

/// A header without its marker. Any codec but `None` makes the file block-compressed.
pub fn write_header(key_class: &str, value_class: &str, codec: Codec) -> Bytes {
    let (class, compression) = match CODEC_CLASSES.iter().find(|(known, _)| *known == codec) {
        Some((_, class)) => (format!("{CODEC_PACKAGE}{class}"), Compression::Block),
        None => (String::new(), Compression::None),
    };
    spell_header(
        [key_class, value_class, &class].map(str::as_bytes),
        compression,
        &[],
    )
}

fn spell_header(classes: Classes, compression: Compression, pairs: &[(&[u8], &[u8])]) -> Bytes {
    let ([key, value, codec], mut header) = (classes, b"SEQ\x06".to_vec());
    write_text(&mut header, key);
    write_text(&mut header, value);
    let is_compressed = compression != Compression::None;
    header.extend([is_compressed, compression == Compression::Block].map(u8::from));
    if is_compressed {
        write_text(&mut header, codec);
    }
    header.extend((pairs.len() as u32).to_be_bytes());
    for text in pairs.iter().flat_map(|&(key, value)| [key, value]) {
        write_text(&mut header, text);
    }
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
    limit: u64,
    mut each: impl FnMut(&[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    let records = read_vint(&mut block)?;
    let mut section = || codec::decompress(codec, read_text(&mut block)?, limit);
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
