//! Avro container files: their blocks are copied under one header and one sync marker.

mod schema;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;

use schema::Schema;
pub use schema::canonical;

use super::cursor::{self, Cursor, unsigned, zigzag};
use super::signature::{self, Recent, SPARK_VERSION};
use super::synced::{self, Gapped, MARKER};
use super::{UNIT_LIMIT, Units, damaged, keep_codec, raw, unit, within};
use crate::format::codec;
use crate::format::{Assembler, Block, Codec, Format, FormatOptions, Input, Merger, Piece};
use crate::{Error, Result};

const MAGIC: &[u8] = b"Obj\x01";

thread_local!(static HEADERS: Recent<Header> = Recent::default());

struct Header {
    /// As stored, without the marker.
    bytes: Bytes,
    schema: Schema,
    /// `None` for one that we cannot decompress, whose blocks can still be copied.
    codec: Option<Codec>,
    signature: Arc<str>,
}

/// Calls `each` with every key and value of a header's metadata.
fn read_metadata<'a>(from: &mut &'a [u8], mut each: impl FnMut(&'a [u8], &'a [u8])) -> Result<()> {
    cursor::bytes(from, MAGIC.len() as u64)?;
    schema::read_items(from, |from| {
        each(schema::read_bytes(from)?, schema::read_bytes(from)?);
        Ok(())
    })
}

impl Header {
    fn parse(bytes: &[u8]) -> Result<Self> {
        let mut metadata = BTreeMap::new();
        read_metadata(&mut &*bytes, |key, value| {
            let value = match key {
                SPARK_VERSION => signature::spark_era(value),
                _ => value,
            };
            metadata.insert(key, value);
        })?;
        let codec = metadata.remove(&b"avro.codec"[..]).unwrap_or(b"null");
        let json = metadata.remove(&b"avro.schema"[..]);
        let json = canonical(json.ok_or_else(|| damaged("its header has no schema"))?)?;
        metadata.remove(&b"avro.codec.compression_level"[..]);
        let keys = signature::list_keys(metadata.keys().copied());
        let details = format!(
            "codec {}{keys}",
            codec[..codec.len().min(20)].escape_ascii()
        );
        let identity = (json.to_string(), codec, &metadata);
        Ok(Self {
            bytes: Bytes::copy_from_slice(bytes),
            signature: signature::describe(&schema::outline(&json), details, identity),
            schema: Schema::compile(&json)?,
            codec: match codec {
                b"null" => Some(Codec::None),
                b"deflate" => Some(Codec::Deflate),
                b"snappy" => Some(Codec::Snappy),
                b"bzip2" => Some(Codec::Bzip2),
                b"zstandard" => Some(Codec::Zstd),
                _ => None,
            },
        })
    }

    /// Checks that a block's data is exactly `records` records of the schema.
    fn check(&self, stored: &[u8], records: u64) -> Result<()> {
        let mut content = Vec::new();
        let content: Cow<[u8]> = match self.codec {
            None => return Ok(()),
            Some(Codec::None) => stored.into(),
            Some(Codec::Deflate) => {
                raw::inflate(stored, UNIT_LIMIT, &mut content)?;
                content.into()
            }
            Some(Codec::Snappy) => {
                let (stored, crc) = stored.split_last_chunk().ok_or_else(cursor::cut_short)?;
                raw::unsnap(stored, UNIT_LIMIT, &mut content)?;
                if crc32fast::hash(&content) != u32::from_be_bytes(*crc) {
                    return Err(damaged("a block fails its checksum"));
                }
                content.into()
            }
            Some(codec) => codec::decompress(codec, stored, UNIT_LIMIT)?.into(),
        };
        self.schema.check(&content, records)
    }
}

impl Merger for Header {
    fn is_verbatim(&self) -> bool {
        false
    }

    fn encode(&self, pieces: &[Piece]) -> Result<Block> {
        let mut block = Gapped::with_capacity(pieces.iter().map(|p| p.data.len() + MARKER).sum());
        for piece in pieces.iter().filter(|piece| piece.extent > 0) {
            block.data.extend_from_slice(&piece.data);
            block.leave_gap();
            block.records += piece.extent;
        }
        Ok(block.into_block())
    }

    fn start(&self) -> Result<Box<dyn Assembler>> {
        Ok(synced::start(self.bytes.clone()))
    }
}

pub struct Blocks {
    header: Arc<Header>,
    marker: Bytes,
    cursor: Cursor,
    thorough: bool,
}

impl Blocks {
    pub fn open(input: &Input, options: &FormatOptions, thorough: bool) -> Result<Self> {
        let mut cursor = Cursor::new(input);
        if !cursor.peek(MAGIC.len() as u64)?.starts_with(MAGIC) {
            return Err(Error::bad_data("it does not start as an Avro file does"));
        }
        let stored = cursor.header(|from| read_metadata(from, |_, _| ()))?;
        let header = signature::remembered(&HEADERS, &[&stored], || Header::parse(&stored))?;
        keep_codec(Format::Avro, header.codec, options)?;
        Ok(Self {
            header,
            marker: cursor.take(MARKER)?,
            cursor,
            thorough,
        })
    }
}

impl Units for Blocks {
    fn signature(&self) -> Arc<str> {
        self.header.signature.clone()
    }

    fn merger(&self) -> Result<Arc<dyn Merger>> {
        Ok(self.header.clone())
    }

    fn next_unit(&mut self, _most: u64) -> Result<Option<Piece>> {
        if self.cursor.left() == 0 {
            return Ok(None);
        }
        let mut rest = self.cursor.peek(20)?;
        let seen = rest.len();
        let records = unsigned(zigzag(&mut rest)?)?;
        let size = within(unsigned(zigzag(&mut rest)?)?, UNIT_LIMIT, "a block")?;
        let prefix = seen - rest.len();
        let data = self.cursor.take(prefix + size)?;
        self.cursor.pass(&self.marker)?;
        // A block that claims no records is left out, so it had better be right.
        if self.thorough || records == 0 {
            self.header.check(&data[prefix..], records)?;
        }
        unit(records, data, None).map(Some)
    }
}
