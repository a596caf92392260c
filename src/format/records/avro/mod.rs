//! Avro container files: their blocks are copied under one header and one sync marker.

mod schema;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use prost::encoding::encode_varint;

use schema::Schema;
pub use schema::canonical;

use super::cursor::{self, Cursor, unsigned, zigzag};
use super::metadata::{self, Metadata};
use super::signature::{self, Recent, Signature};
use super::synced::{self, Gapped, MARKER};
use super::{AnySignature, Decoding, UNIT_LIMIT, Units};
use super::{damaged, keep_codec, raw, unit, unknown_codec, within};
use crate::format::codec;
use crate::format::{Assembler, Block, Codec, Format, FormatOptions, Input, Merger, Piece};
use crate::memory::Lease;
use crate::{Error, Result};

const MAGIC: &[u8] = b"Obj\x01";
/// Enough for the highest preset of xz.
const XZ_MEMORY_KB: u32 = 128 << 10;

thread_local!(static HEADERS: Recent<Header> = Recent::default());

struct Header {
    /// What outputs start with, less the marker.
    bytes: Bytes,
    schema: Schema,
    /// `None` for one that we cannot decompress, whose blocks can still be copied.
    codec: Option<BlockCodec>,
    signature: Arc<AnySignature>,
    has_field_ids: bool,
}

#[derive(Clone, Copy)]
enum BlockCodec {
    /// One that `--compress` can name.
    Common(Codec),
    Xz,
    /// As only fastavro writes it.
    Lz4,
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
    fn parse(bytes: &[u8], options: &FormatOptions) -> Result<Self> {
        let mut pairs = Vec::new();
        read_metadata(&mut &*bytes, |key, value| pairs.push((key, value)))?;
        pairs.retain(|(key, _)| !metadata::is_dropped(key, options));
        let mut keys = BTreeMap::from_iter(pairs.iter().copied());
        let codec = keys.remove(&b"avro.codec"[..]).unwrap_or(b"null");
        let json = keys.remove(&b"avro.schema"[..]);
        let json = canonical(json.ok_or_else(|| damaged("its header has no schema"))?)?;
        keys.remove(&b"avro.codec.compression_level"[..]);
        let details = format!("codec {}", codec[..codec.len().min(20)].escape_ascii());
        let (identity, keys) = ((json.to_string(), codec), Metadata::essence(keys));
        Ok(Self {
            bytes: write_metadata(&pairs),
            signature: Signature::shared(&schema::outline(&json), &details, identity, keys),
            schema: Schema::compile(&json)?,
            has_field_ids: json["fields"][0].get("field-id").is_some(),
            codec: match codec {
                b"null" => Some(BlockCodec::Common(Codec::None)),
                b"deflate" => Some(BlockCodec::Common(Codec::Deflate)),
                b"snappy" => Some(BlockCodec::Common(Codec::Snappy)),
                b"bzip2" => Some(BlockCodec::Common(Codec::Bzip2)),
                b"zstandard" => Some(BlockCodec::Common(Codec::Zstd)),
                b"xz" => Some(BlockCodec::Xz),
                b"lz4" => Some(BlockCodec::Lz4),
                _ => None,
            },
        })
    }

    /// Checks that a block's data is exactly `records` records of the schema, in at most `limit` bytes.
    fn check(&self, stored: &[u8], records: u64, limit: u64) -> Result<()> {
        let mut content = Vec::new();
        match self.codec {
            None => return Ok(()),
            Some(BlockCodec::Common(Codec::None)) => return self.schema.check(stored, records),
            Some(BlockCodec::Common(Codec::Deflate)) => {
                raw::inflate(stored, limit, &mut content)?;
            }
            Some(BlockCodec::Common(Codec::Snappy)) => {
                let (stored, crc) = stored.split_last_chunk().ok_or_else(cursor::cut_short)?;
                raw::unsnap(stored, limit, &mut content)?;
                if crc32fast::hash(&content) != u32::from_be_bytes(*crc) {
                    return Err(damaged("a block fails its checksum"));
                }
            }
            Some(BlockCodec::Common(codec)) => {
                content = codec::decompress(codec, stored, limit)?;
            }
            Some(BlockCodec::Xz) => {
                let reader = lzma_rust2::XzReader::new_mem_limit(stored, true, XZ_MEMORY_KB);
                let length = reader.take(limit + 1).read_to_end(&mut content);
                within(length.map_err(damaged)? as u64, limit, "a block's content")?;
            }
            Some(BlockCodec::Lz4) => {
                let (size, stored) = stored.split_first_chunk().ok_or_else(cursor::cut_short)?;
                let size = u64::from(u32::from_le_bytes(*size)).min(stored.len() as u64 * 255);
                within(size, limit, "a block's content")?;
                raw::unlz4(stored, size, &mut content)?;
            }
        }
        self.schema.check(&content, records)
    }
}

fn write_metadata(pairs: &[(&[u8], &[u8])]) -> Bytes {
    let mut header = MAGIC.to_vec();
    encode_varint((pairs.len() as u64) << 1, &mut header);
    for text in pairs.iter().flat_map(|&(key, value)| [key, value]) {
        encode_varint((text.len() as u64) << 1, &mut header);
        header.extend(text);
    }
    header.push(0);
    header.into()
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
    decoding: Decoding,
}

impl Blocks {
    pub fn open(input: &Input, options: &FormatOptions, decoding: Decoding) -> Result<Self> {
        let mut cursor = Cursor::new(input);
        if !cursor.peek(MAGIC.len() as u64)?.starts_with(MAGIC) {
            return Err(Error::bad_data("it does not start as an Avro file does"));
        }
        let stored = cursor.header(|from| read_metadata(from, |_, _| ()))?;
        let source = [&stored[..], &metadata::dropped_keys(options)];
        let header = signature::remembered(&HEADERS, &source, || Header::parse(&stored, options))?;
        let named = match header.codec {
            Some(BlockCodec::Common(codec)) => Some(codec),
            None if decoding == Decoding::Required => return Err(unknown_codec()),
            _ => None,
        };
        keep_codec(Format::Avro, named, options)?;
        Ok(Self {
            header,
            marker: cursor.take(MARKER)?,
            cursor,
            decoding,
        })
    }
}

impl Units for Blocks {
    fn signature(&self) -> Arc<AnySignature> {
        self.header.signature.clone()
    }

    fn has_field_ids(&self) -> bool {
        self.header.has_field_ids
    }

    fn merger(&self, _signature: &AnySignature) -> Result<Arc<dyn Merger>> {
        Ok(self.header.clone())
    }

    fn next_unit(&mut self, _most: u64, lease: &Lease) -> Result<Option<Piece>> {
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
        if self.decoding != Decoding::Never || records == 0 {
            lease.decode(|limit| self.header.check(&data[prefix..], records, limit))?;
        }
        unit(records, data, None).map(Some)
    }
}
