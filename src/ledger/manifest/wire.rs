//! Version 2 as it is stored: a line with the version, and then one zstd frame of blocks.
//!
//! A source's fields are given as differences from what is likely, so that most are left out.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use bytes::Bytes;
use prost::Message;

use crate::Result;
use crate::format::{Span, Unit};
use crate::ledger::json::to_json;
use crate::ledger::record::{Presence, SourceRecord};
use crate::storage::Version;

/// The format version of manifests and intents.
pub const VERSION: u32 = 2;
pub const MAGIC: &str = "combiner manifest ";

const UNITS: [Unit; 3] = [Unit::Stored, Unit::Decoded, Unit::Rows];
const PRESENCES: [Presence; 3] = [Presence::Kept, Presence::Unsure, Presence::Gone];

/// Sources of one output that lie in one directory. Its length stands before it, in four bytes.
#[derive(Message)]
pub struct Block {
    /// JSON. Empty if the output of the block before goes on.
    #[prost(bytes = "bytes", tag = "1")]
    pub output: Bytes,
    /// Likewise.
    #[prost(bytes = "bytes", tag = "2")]
    pub dir: Bytes,
    #[prost(message, repeated, tag = "3")]
    pub sources: Vec<Source>,
}

#[derive(Message)]
pub struct Source {
    #[prost(bytes = "vec", tag = "1")]
    name: Vec<u8>,
    #[prost(uint64, tag = "2")]
    size: u64,
    #[prost(sint64, tag = "3")]
    mtime_after_previous: i64,
    #[prost(sint64, optional, tag = "4")]
    ctime_after_mtime: Option<i64>,
    #[prost(fixed64, tag = "5")]
    id: u64,
    #[prost(fixed32, tag = "6")]
    crc32: u32,
    #[prost(uint32, tag = "7")]
    mode_xor_previous: u32,
    #[prost(sint64, tag = "8")]
    offset_after_previous: i64,
    #[prost(sint64, tag = "9")]
    length_over_span: i64,
    #[prost(uint64, tag = "10")]
    start: u64,
    #[prost(sint64, tag = "11")]
    end_after_size: i64,
    #[prost(uint32, tag = "12")]
    unit: u32,
    #[prost(fixed32, tag = "13")]
    span_crc32_xor_crc32: u32,
    #[prost(bytes = "bytes", tag = "14")]
    edits: Bytes,
    #[prost(uint32, tag = "15")]
    presence: u32,
    #[prost(bool, tag = "16")]
    more: bool,
    #[prost(bool, tag = "17")]
    was_output: bool,
    #[prost(bytes = "bytes", tag = "18")]
    seen: Bytes,
    #[prost(int64, optional, tag = "19")]
    away_since: Option<i64>,
    #[prost(string, optional, tag = "20")]
    etag: Option<String>,
    #[prost(fixed32, optional, tag = "21")]
    sample: Option<u32>,
}

/// What the next source of a manifest is told against.
#[derive(Default)]
pub struct Previous {
    mtime: i64,
    mode: u32,
    end: u64,
}

impl Previous {
    fn follow(&mut self, record: &SourceRecord) {
        self.mtime = record.version.mtime;
        self.mode = record.mode;
        self.end = record.offset.wrapping_add(record.length);
    }
}

impl Source {
    pub fn size_hint(&self) -> usize {
        64 + self.name.len() + self.edits.len() + self.seen.len()
    }

    pub fn new(record: &SourceRecord, previous: &mut Previous) -> Result<Self> {
        let (version, span) = (record.version, record.span);
        let source = Self {
            name: record.name.as_bytes().to_vec(),
            size: version.size,
            mtime_after_previous: version.mtime.wrapping_sub(previous.mtime),
            ctime_after_mtime: (version.ctime != 0)
                .then(|| version.ctime.wrapping_sub(version.mtime)),
            id: version.id,
            crc32: record.crc32,
            mode_xor_previous: record.mode ^ previous.mode,
            offset_after_previous: record.offset.wrapping_sub(previous.end) as i64,
            length_over_span: record.length.wrapping_sub(span.length()) as i64,
            start: span.start,
            end_after_size: span.end.wrapping_sub(version.size) as i64,
            unit: span.unit as u32,
            span_crc32_xor_crc32: record.span_crc32 ^ record.crc32,
            edits: record
                .edits
                .as_ref()
                .map(to_json)
                .transpose()?
                .unwrap_or_default(),
            presence: record.presence as u32,
            more: record.more,
            was_output: record.was_output,
            seen: record
                .seen
                .as_ref()
                .map(to_json)
                .transpose()?
                .unwrap_or_default(),
            away_since: record.away_since,
            etag: record.etag.clone(),
            sample: record.sample,
        };
        previous.follow(record);
        Ok(source)
    }

    /// `None` if a field has a value that no release writes.
    pub fn into_record(self, previous: &mut Previous) -> Option<SourceRecord> {
        let mtime = previous.mtime.wrapping_add(self.mtime_after_previous);
        let end = self.size.wrapping_add_signed(self.end_after_size);
        let span = Span::new(*UNITS.get(self.unit as usize)?, self.start, end);
        let record = SourceRecord {
            name: OsString::from_vec(self.name),
            version: Version {
                size: self.size,
                mtime,
                ctime: self
                    .ctime_after_mtime
                    .map_or(0, |after| mtime.wrapping_add(after)),
                id: self.id,
            },
            etag: self.etag,
            mode: self.mode_xor_previous ^ previous.mode,
            crc32: self.crc32,
            sample: self.sample,
            span,
            more: self.more,
            span_crc32: self.span_crc32_xor_crc32 ^ self.crc32,
            offset: previous.end.wrapping_add_signed(self.offset_after_previous),
            length: span.length().wrapping_add_signed(self.length_over_span),
            edits: optional_json(&self.edits).ok()?,
            presence: *PRESENCES.get(self.presence as usize)?,
            was_output: self.was_output,
            seen: optional_json(&self.seen).ok()?,
            away_since: self.away_since,
        };
        previous.follow(&record);
        Some(record)
    }
}

pub fn optional_json<T: serde::de::DeserializeOwned>(
    bytes: &[u8],
) -> serde_json::Result<Option<T>> {
    (!bytes.is_empty())
        .then(|| serde_json::from_slice(bytes))
        .transpose()
}
