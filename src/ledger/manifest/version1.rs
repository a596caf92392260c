//! Reading version 1, which is JSON Lines, as the records of today.

use std::ffi::OsString;
use std::io::{BufRead, Read};
use std::path::PathBuf;

use serde::Deserialize;

use crate::Result;
use crate::format::{self, Codec, Edits, Format, Heading, Span, Unit};
use crate::ledger::json::damaged;
use crate::ledger::record::{
    DirRecord, Entry, OutputRecord, Presence, Purpose, Seen, SourceRecord, Visit,
};
use crate::storage::{Location, Version};

pub const HEADER: &[u8] = b"{\"combiner_manifest\":1}\n";
const LINE_LIMIT: u64 = 64 << 20;

#[derive(Deserialize)]
struct Output {
    #[serde(with = "crate::spell::path")]
    output: PathBuf,
    id: String,
    size: u64,
    crc32: u32,
    format: Format,
    #[serde(default)]
    codec: Codec,
    heading: Option<Heading>,
    #[serde(default)]
    in_place: bool,
    #[serde(default)]
    superseded: bool,
    #[serde(default)]
    delivered: bool,
}

#[derive(Deserialize)]
struct Source {
    #[serde(with = "crate::spell::path")]
    source: OsString,
    size: u64,
    mtime: i64,
    ctime: i64,
    id: u64,
    mode: u32,
    crc32: u32,
    offset: u64,
    #[serde(default)]
    from: u64,
    to: Option<u64>,
    #[serde(default)]
    more: bool,
    length: Option<u64>,
    part_crc32: Option<u32>,
    edits: Option<Box<Edits>>,
    #[serde(default)]
    gone: bool,
    seen: Option<Box<Seen>>,
}

#[derive(Deserialize)]
struct Trailer {
    end_crc32: u32,
}

impl Output {
    fn into_record(self) -> OutputRecord {
        OutputRecord {
            path: self.output,
            id: self.id,
            size: self.size,
            crc32: self.crc32,
            format: self.format,
            codec: self.codec,
            heading: self.heading,
            purpose: match (self.in_place, self.delivered) {
                (true, _) => Purpose::InPlace,
                (_, true) => Purpose::Delivered,
                _ => Purpose::Packed,
            },
            superseded: self.superseded.then_some(0),
            etag: None,
            held_by: Vec::new(),
        }
    }
}

impl Source {
    /// Version 1 does not say what a span counts, so that is told from the name and the lengths.
    fn unit(&self, format: Format) -> Unit {
        let may_be_decoded = match format {
            _ if format.is_container() => return Unit::Stored,
            _ if format.merges_records() => return Unit::Rows,
            Format::Raw => self.to.is_some() || (self.from == 0 && self.part_crc32.is_some()),
            _ => true,
        };
        let is_other_length = self.to.is_some_and(|to| !self.more || to > self.size);
        match may_be_decoded && (is_other_length || format::is_named_compressed(&self.source)) {
            true => Unit::Decoded,
            false => Unit::Stored,
        }
    }

    fn into_record(self, output: &OutputRecord) -> SourceRecord {
        let span = Span::new(
            self.unit(output.format),
            self.from,
            self.to.unwrap_or(self.size),
        );
        let Self {
            size,
            mtime,
            ctime,
            id,
            ..
        } = self;
        let stem = |name: &std::ffi::OsStr| {
            let bytes = name.as_encoded_bytes().iter().copied();
            Vec::from_iter(bytes.take_while(|byte| !byte.is_ascii_digit()))
        };
        SourceRecord {
            span,
            more: self.more,
            span_crc32: self.part_crc32.unwrap_or(self.crc32),
            offset: self.offset,
            length: self.length.unwrap_or(span.length()),
            edits: self.edits,
            presence: if self.gone {
                Presence::Gone
            } else {
                Presence::Kept
            },
            // Nor does it say this, so any source that is named like its output may have been one.
            was_output: output.purpose == Purpose::InPlace
                && output.path.file_name().map(stem) == Some(stem(&self.source)),
            seen: self.seen,
            ..SourceRecord::whole(
                self.source,
                Version {
                    size,
                    mtime,
                    ctime,
                    id,
                },
                self.mode,
                self.crc32,
            )
        }
    }
}

/// `stream` stands after the header.
pub fn read(file: &Location, mut stream: impl BufRead, each: &mut Visit) -> Result<()> {
    // A manifest was private if any of its sources, or their directories, was.
    let is_private = file
        .stat()?
        .is_some_and(|stat| stat.access.mode & 0o044 == 0);
    let (mut output, mut dir) = (None::<OutputRecord>, None::<DirRecord>);
    let (mut hasher, mut line) = (crc32fast::Hasher::new(), HEADER.to_vec());
    for number in 2.. {
        hasher.update(&line);
        line.clear();
        (&mut stream)
            .take(LINE_LIMIT)
            .read_until(b'\n', &mut line)?;
        let bad = |cause: &dyn std::fmt::Display| damaged(file, format!("line {number}: {cause}"));
        if !line.ends_with(b"\n") {
            return Err(bad(&"it is cut short"));
        } else if line.starts_with(br#"{"source""#) {
            let source: Source = serde_json::from_slice(&line).map_err(|error| bad(&error))?;
            let context = output.as_ref().zip(dir.as_ref());
            let (output, dir) = context.ok_or_else(|| bad(&"a source has no output"))?;
            each(Entry::Source(output, dir, &mut source.into_record(output)))?;
        } else if line.starts_with(br#"{"dir""#) {
            let record = serde_json::from_slice(&line).map_err(|error| bad(&error))?;
            dir = Some(DirRecord {
                closed: is_private,
                ..record
            });
        } else if line.starts_with(br#"{"output""#) {
            let record: Output = serde_json::from_slice(&line).map_err(|error| bad(&error))?;
            each(Entry::Output(output.insert(record.into_record())))?;
        } else {
            let trailer: Trailer = serde_json::from_slice(&line).map_err(|error| bad(&error))?;
            if !stream.fill_buf()?.is_empty() || trailer.end_crc32 != hasher.finalize() {
                return Err(bad(&"the checksum does not match"));
            }
            break;
        }
    }
    Ok(())
}
