//! Hadoop SequenceFiles: their records or blocks are copied under one header and one sync marker.

pub mod build;
pub mod wire;

use std::sync::Arc;

use bytes::Bytes;

use super::cursor::{self, Cursor};
use super::signature::{self, Recent};
use super::synced::{self, Gapped, MARKER};
use super::{AnySignature, Decoding, UNIT_LIMIT, Units};
use super::{keep_codec, metadata, unit, unknown_codec, within};
use crate::format::{
    Assembler, Block, Codec, Cut, Format, FormatOptions, Input, Merger, Piece, codec,
};
use crate::memory::Lease;
use crate::{Error, Result};
use wire::{Compression, Header, SYNC_ESCAPE, SYNC_INTERVAL};

thread_local!(static HEADERS: Recent<Header> = Recent::default());

/// Reads blocks, or runs of records without a sync point in them.
pub struct Runs {
    pub header: Arc<Header>,
    marker: Bytes,
    cursor: Cursor,
    decoding: Decoding,
}

impl Runs {
    pub fn open(input: &Input, options: &FormatOptions, decoding: Decoding) -> Result<Self> {
        let mut cursor = Cursor::new(input);
        match cursor.peek(4)? {
            [b'S', b'E', b'Q', 6, ..] => {}
            [b'S', b'E', b'Q', version, ..] => {
                return Err(Error::unsupported(format!(
                    "it is a SequenceFile of version {version}, and only version 6 is supported"
                )));
            }
            _ => return Err(Error::bad_data("it does not start as a SequenceFile does")),
        }
        if wire::is_rcfile(cursor.peek(128)?) {
            return Err(Error::refused("it is an RCFile, which cannot be merged"));
        }
        let stored = cursor.header(Header::skip)?;
        let source = [&stored[..], &metadata::dropped_keys(options)];
        let header = signature::remembered(&HEADERS, &source, || Header::parse(&stored, options))?;
        if header.codec.is_none() && decoding == Decoding::Required {
            return Err(unknown_codec());
        }
        keep_codec(Format::SequenceFile, header.codec, options)?;
        Ok(Self {
            header,
            marker: cursor.take(MARKER)?,
            cursor,
            decoding,
        })
    }

    /// The next block, or at most `most` records, and how many records that is.
    pub fn next_run(&mut self, most: u64) -> Result<Option<(u64, Bytes)>> {
        let mut synced = false;
        while self.cursor.peek(4)?.starts_with(&SYNC_ESCAPE) {
            self.cursor.pass(&SYNC_ESCAPE)?;
            self.cursor.pass(&self.marker)?;
            synced = true;
        }
        match self.header.compression {
            // Hadoop writes a sync point before each block, so data must follow one.
            Compression::Block if synced => self.next_block().map(Some),
            _ if self.cursor.left() == 0 => Ok(None),
            Compression::Block => Err(super::damaged("a sync marker is missing")),
            _ => self.next_records(most).map(Some),
        }
    }

    fn next_block(&mut self) -> Result<(u64, Bytes)> {
        let (records, mut length) = self.number_at(0)?;
        for _ in 0..4 {
            let (size, end) = self.number_at(length)?;
            length = within(size.saturating_add(end as u64), UNIT_LIMIT, "a block")?;
        }
        Ok((records, self.cursor.take(length)?))
    }

    /// The number that lies `offset` bytes ahead, and where it ends.
    fn number_at(&mut self, offset: usize) -> Result<(u64, usize)> {
        let ahead = self.cursor.peek(offset as u64 + 9)?;
        let mut rest = ahead.get(offset..).ok_or_else(cursor::cut_short)?;
        Ok((wire::read_vint(&mut rest)?, ahead.len() - rest.len()))
    }

    fn next_records(&mut self, most: u64) -> Result<(u64, Bytes)> {
        let (mut records, mut length) = (0, 0);
        let ahead = self.cursor.peek(SYNC_INTERVAL as u64 + 8)?;
        while records < most && length < SYNC_INTERVAL.min(ahead.len()) {
            let rest = &ahead[length..];
            if rest.starts_with(&SYNC_ESCAPE) {
                break;
            }
            length += wire::record_size(rest)?;
            records += 1;
        }
        Ok((records, self.cursor.take(length)?))
    }

    fn check(&self, data: &[u8], records: u64, limit: u64) -> Result<()> {
        let Some(codec) = self.header.codec else {
            return Ok(());
        };
        let check = |key: &[u8], value: &[u8]| self.header.check_record(key, value);
        if self.header.compression == Compression::Block {
            return wire::each_in_block(codec, data, limit, check);
        }
        let mut rest = data;
        (0..records).try_for_each(|_| match (wire::read_record(&mut rest)?, codec) {
            ((key, value), Codec::None) => check(key, value),
            ((key, value), _) => check(key, &codec::decompress(codec, value, limit)?),
        })
    }
}

impl Units for Runs {
    fn signature(&self) -> Arc<AnySignature> {
        self.header.signature.clone()
    }

    fn merger(&self, _signature: &AnySignature) -> Result<Arc<dyn Merger>> {
        Ok(self.header.clone())
    }

    fn next_unit(&mut self, most: u64, lease: &Lease) -> Result<Option<Piece>> {
        let Some((records, data)) = self.next_run(most)? else {
            return Ok(None);
        };
        // A block that claims no records is left out, so it had better be right.
        if self.decoding != Decoding::Never || records == 0 {
            lease.decode(|limit| self.check(&data, records, limit))?;
        }
        unit(records, data, None).map(Some)
    }
}

impl Merger for Header {
    fn is_verbatim(&self) -> bool {
        false
    }

    fn encode(&self, pieces: &[Piece]) -> Result<Block> {
        let mut block = Gapped::with_capacity(pieces.iter().map(|p| p.data.len() + 20).sum());
        for piece in pieces.iter().filter(|piece| piece.extent > 0) {
            wire::sync_if_due(&mut block, self.compression);
            block.data.extend_from_slice(&piece.data);
            block.records += piece.extent;
        }
        Ok(block.into_block())
    }

    fn split(&self, whole: &Piece, limit: u64, _how: Cut) -> Option<(Piece, Piece)> {
        if self.compression == Compression::Block || whole.extent < 2 {
            return None;
        }
        let (mut records, mut at) = (0, 0);
        while records + 1 < whole.extent {
            let end = at + wire::record_size(&whole.data[at..]).ok()?;
            if records > 0 && end as u64 > limit {
                break;
            }
            (records, at) = (records + 1, end);
        }
        let part = |span: std::ops::Range<u64>, data| Piece {
            extent: span.end - span.start,
            span,
            data,
            ..Piece::default()
        };
        let middle = whole.span.start + records;
        Some((
            part(whole.span.start..middle, whole.data.slice(..at)),
            part(middle..whole.span.end, whole.data.slice(at..)),
        ))
    }

    fn start(&self) -> Result<Box<dyn Assembler>> {
        Ok(synced::start(self.bytes.clone()))
    }
}
