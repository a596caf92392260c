//! ORC files: their stripes are copied, under a new footer with the statistics of them all.
//!
//! A stripe carries its own indexes, encodings and time zone, and holds no offset into its file.

mod chunks;
mod decode;
mod merge;
mod proto;
mod runs;
mod statistics;

use std::sync::Arc;

use bytes::Bytes;
use prost::Message;

use super::metadata::{self, Metadata};
use super::signature::{self, Recent, Signature};
use super::{AnySignature, METADATA_LIMIT, UNIT_LIMIT, Units, damaged, keep_codec, unit, within};
use crate::format::{Format, FormatOptions, Input, Merger, Piece};
use crate::memory::Lease;
use crate::{Error, Result};
use chunks::Chunking;
use proto::{Footer, List, PostScript, Stripe, Type, UserMetadata};

const MAGIC: &[u8] = b"ORC";
const ACID_COLUMNS: &str = "operation originalTransaction bucket rowId currentTransaction row";
const TYPE_NAMES: &str = "boolean tinyint smallint int bigint float double string binary \
    timestamp array map struct uniontype decimal date varchar char instant";

thread_local!(static TABLES: Recent<Table> = Recent::default());

/// What an output's tail takes from its first source.
struct Table {
    postscript: PostScript,
    /// Without stripes, rows and statistics.
    footer: Footer,
    types: Vec<Type>,
    signature: Arc<AnySignature>,
}

/// A piece's detail.
struct Copied {
    stripe: Stripe,
    /// Of each column; empty if the file has none.
    statistics: Bytes,
    block_size: u64,
}

fn decode<T: Message + Default>(bytes: Bytes) -> Result<T> {
    T::decode(bytes).map_err(|_| damaged("its ORC metadata cannot be read"))
}

struct Tail {
    postscript: PostScript,
    chunking: Chunking,
    footer: Footer,
    /// Where the stripes' statistics lie. The stripes end before them.
    metadata: std::ops::Range<u64>,
}

impl Tail {
    fn read(input: &Input) -> Result<Self> {
        if input.head(3)? != MAGIC {
            return Err(Error::bad_data("it does not start as an ORC file does"));
        }
        let lost = || Error::bad_data("it has no ORC footer: it is cut short or not finished");
        let before = |end: u64, length: u64| Ok(end.checked_sub(length).ok_or_else(lost)?..end);
        let last = input.size() - 1;
        let at: Result<_> = before(last, input.read(last..last + 1)?[0].into());
        let at = at?;
        let postscript = PostScript::decode(input.read(at.clone())?).map_err(|_| lost())?;
        // Hive 0.11 wrote no magic here.
        let marked = postscript.magic() == MAGIC || postscript.version == [0, 11];
        if !marked || postscript.footer_length() == 0 {
            return Err(lost());
        }
        if !matches!(postscript.version[..], [] | [0, _]) {
            return Err(Error::unsupported("its ORC version is not supported"));
        }
        let chunking = Chunking::of(&postscript)?;
        let footer = before(at.start, postscript.footer_length())?;
        let metadata = before(footer.start, postscript.metadata_length())?;
        within(footer.end - footer.start, METADATA_LIMIT, "its footer")?;
        within(metadata.end - metadata.start, METADATA_LIMIT, "its footer")?;
        let footer: Footer = decode(chunking.read(input.read(footer)?)?)?;
        let mut rows = footer.stripes.iter().map(|stripe| stripe.rows);
        if footer.types.is_empty() || rows.try_fold(0, u64::checked_add) != Some(footer.rows()) {
            return Err(damaged("its stripes do not add up to its rows"));
        }
        Ok(Self {
            postscript,
            chunking,
            footer,
            metadata,
        })
    }
}

pub fn count(output: &Input) -> Result<u64> {
    Ok(Tail::read(output)?.footer.rows())
}

impl Table {
    fn new(
        postscript: PostScript,
        mut footer: Footer,
        chunking: Chunking,
        options: &FormatOptions,
    ) -> Result<Self> {
        if footer.encryption.is_some() {
            return Err(Error::unsupported("it has encrypted columns"));
        }
        let mut pairs = Vec::new();
        for item in std::mem::take(&mut footer.metadata) {
            let pair: UserMetadata = decode(item.clone())?;
            if pair.name.starts_with(b"hive.acid.") {
                return Err(acid());
            } else if !metadata::is_dropped(&pair.name, options) {
                footer.metadata.push(item);
                pairs.push(pair);
            }
        }
        let types = footer.types.iter().cloned().map(decode);
        let types: Vec<Type> = types.collect::<Result<_>>()?;
        let names = types[0].field_names.iter().map(|name| &name[..]);
        if names.eq(ACID_COLUMNS.split(' ').map(str::as_bytes)) {
            return Err(acid());
        }
        // Readers work around the faults of a writer by these, in data as well as in statistics.
        let writer = (footer.writer(), postscript.writer_version());
        // They also distrust the bloom filters of the C++ writer before 1.7.2, by its version.
        let version = footer.software_version();
        let early = [&b"1.6"[..], b"1.7"].iter().any(|v| version.starts_with(v));
        let release = (writer.0 == 1 && (early || version.is_empty())).then_some(version);
        let calendar = ["", ", hybrid calendar", ", proleptic calendar"];
        let details = format!(
            "codec {}, writer {}.{}{}",
            chunking.codec,
            writer.0,
            writer.1,
            calendar.get(footer.calendar() as usize).unwrap_or(&""),
        );
        let layout = (&postscript.version, footer.row_index_stride());
        let reading = (writer, release, footer.calendar());
        let keys = Metadata::essence(pairs.iter().map(|pair| (&pair.name[..], &pair.value[..])));
        let identity = (&footer.types, postscript.compression(), layout, reading);
        Ok(Self {
            signature: Signature::shared(&outline(&types), &details, identity, keys),
            types,
            postscript,
            footer,
        })
    }
}

fn acid() -> Error {
    Error::refused("it belongs to a Hive ACID table, which only Hive can compact")
}

fn outline(types: &[Type]) -> String {
    let name_of = |id: u32| {
        let kind = types.get(id as usize).map(|of| of.kind as usize);
        (kind.and_then(|kind| TYPE_NAMES.split(' ').nth(kind))).unwrap_or("?")
    };
    let columns = types[0].field_names.iter().zip(&types[0].subtypes);
    let columns =
        columns.map(|(name, id)| format!("{} {}", String::from_utf8_lossy(name), name_of(*id)));
    columns.collect::<Vec<_>>().join(", ")
}

pub struct Stripes {
    input: Input,
    table: Arc<Table>,
    chunking: Chunking,
    stripes: std::vec::IntoIter<Stripe>,
    statistics: std::vec::IntoIter<Bytes>,
    /// The part of the file in which the next stripe must lie.
    unread: std::ops::Range<u64>,
}

impl Stripes {
    pub fn open(input: &Input, options: &FormatOptions) -> Result<Self> {
        if input.size() == 0 {
            return Err(Error::refused(
                "it is empty, which is how Hive marks a bucket without rows",
            ));
        }
        let Tail {
            mut postscript,
            chunking,
            mut footer,
            metadata,
        } = Tail::read(input)?;
        keep_codec(Format::Orc, Some(chunking.codec), options)?;
        let stripes = std::mem::take(&mut footer.stripes);
        let items = std::mem::take(&mut footer.statistics);
        let mut statistics = decode::<List>(chunking.read(input.read(metadata.clone())?)?)?.items;
        if statistics.len() != stripes.len() {
            let whole = (stripes.len() == 1).then(|| List { items }.encode_to_vec().into());
            statistics = whole.into_iter().collect();
        }
        (footer.content_length, footer.rows) = (None, None);
        (postscript.footer_length, postscript.metadata_length) = (None, None);
        let shared = (postscript.encode_to_vec(), footer.encode_to_vec());
        let source = [&shared.0[..], &shared.1, &metadata::dropped_keys(options)];
        let parse = || Table::new(postscript, footer, chunking, options);
        Ok(Self {
            input: input.clone(),
            table: signature::remembered(&TABLES, &source, parse)?,
            chunking,
            stripes: stripes.into_iter(),
            statistics: statistics.into_iter(),
            unread: MAGIC.len() as u64..metadata.start,
        })
    }
}

impl Units for Stripes {
    fn signature(&self) -> Arc<AnySignature> {
        self.table.signature.clone()
    }

    fn has_field_ids(&self) -> bool {
        let mut attributes = self
            .table
            .types
            .iter()
            .flat_map(|column| &column.attributes);
        attributes.any(|pair| pair.name == "iceberg.id")
    }

    fn merger(&self, _signature: &AnySignature) -> Result<Arc<dyn Merger>> {
        Ok(Arc::new(merge::Stacker(self.table.clone())))
    }

    fn next_unit(&mut self, _most: u64, lease: &Lease) -> Result<Option<Piece>> {
        let Some(stripe) = self.stripes.next() else {
            return Ok(None);
        };
        let parts = [
            stripe.index_length,
            stripe.data_length,
            stripe.footer_length,
        ];
        let size = parts.into_iter().fold(0, u64::saturating_add);
        let end = stripe.offset.saturating_add(size);
        if stripe.offset < self.unread.start || end > self.unread.end {
            return Err(damaged("a stripe is out of place"));
        }
        within(size, UNIT_LIMIT, "a stripe")?;
        self.unread.start = end;
        let data = self.input.read(stripe.offset..end)?;
        let (types, chunking) = (&self.table.types, self.chunking);
        lease.decode(|limit| decode::check(types, chunking, &stripe, &data, limit))?;
        let copied = Copied {
            stripe,
            statistics: self.statistics.next().unwrap_or_default(),
            block_size: self.chunking.block_size,
        };
        unit(stripe.rows, data, Some(Arc::new(copied))).map(Some)
    }
}
