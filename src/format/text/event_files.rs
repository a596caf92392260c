//! Flume's outputs: lines as text or as a SequenceFile's records, rolled by their number too.

use memchr::memchr_iter;

use super::event_options::{EventOptions, EventValue};
use super::merge::Joiner;
use crate::Result;
use crate::format::records::sequence::build::{Class, Records};
use crate::format::records::sequence::wire;
use crate::format::records::synced;
use crate::format::{Assembler, Block, Codec, Cut, Format, Kind, Merger, Out, Piece};

pub struct Events {
    text: Joiner,
    codec: Codec,
    level: Option<i32>,
    options: EventOptions,
    /// Every record's key: milliseconds since 1970.
    key: [u8; 8],
}

fn count(piece: &Piece) -> u64 {
    (memchr_iter(b'\n', &piece.data).count() + piece.edits.added.len()) as u64
}

impl Events {
    pub fn new(kind: &Kind, level: Option<i32>, options: &EventOptions) -> Self {
        let text = Kind {
            codec: kind.codec,
            ..Kind::plain(Format::Text)
        };
        Self {
            text: Joiner::new(&text, level, Codec::None, None),
            codec: kind.codec,
            level,
            options: options.clone(),
            key: jiff::Timestamp::now().as_millisecond().to_be_bytes(),
        }
    }

    fn records(&self, pieces: &[Piece], class: EventValue) -> Result<Block> {
        let class = match class {
            EventValue::Bytes => Class::Bytes,
            EventValue::Text => Class::Text,
        };
        let size = pieces.iter().map(|piece| piece.data.len()).sum();
        let mut records = Records::new(class, self.codec, self.level, size);
        for piece in pieces {
            for line in piece.data.split_inclusive(|&byte| byte == b'\n') {
                records.push(&self.key, line.strip_suffix(b"\n").unwrap_or(line));
            }
        }
        records.finish()
    }

    fn measure(&self, piece: &mut Piece) {
        if self.options.sequence.is_some() {
            (piece.extent, piece.crc) = (count(piece), 0);
        }
    }
}

impl Merger for Events {
    fn block_bytes(&self) -> u64 {
        self.text.block_bytes()
    }

    fn is_verbatim(&self) -> bool {
        false
    }

    fn adapt(&self, piece: &mut Piece) -> Result<()> {
        self.measure(piece);
        Ok(())
    }

    fn encode(&self, pieces: &[Piece]) -> Result<Block> {
        let inner = match self.options.sequence {
            Some(class) => self.records(pieces, class)?,
            None => self.text.encode(pieces)?,
        };
        let lines = pieces.iter().map(count).sum();
        Ok(Block {
            chunks: inner.chunks.clone(),
            crc: inner.crc,
            detail: Some(Box::new(Counted { inner, lines })),
        })
    }

    fn split(&self, piece: &Piece, limit: u64, how: Cut) -> Option<(Piece, Piece)> {
        // A lone CR ends no event.
        let halves = self.text.split(piece, limit, how);
        let (mut head, mut tail) = halves.filter(|(head, _)| head.data.ends_with(b"\n"))?;
        self.measure(&mut head);
        self.measure(&mut tail);
        Some((head, tail))
    }

    fn start(&self) -> Result<Box<dyn Assembler>> {
        let header =
            |value| wire::write_header("org.apache.hadoop.io.LongWritable", value, self.codec);
        Ok(Box::new(Rolled {
            inner: match self.options.sequence {
                Some(EventValue::Bytes) => {
                    synced::start(header("org.apache.hadoop.io.BytesWritable"))
                }
                Some(EventValue::Text) => synced::start(header("org.apache.hadoop.io.Text")),
                None => self.text.start()?,
            },
            lines: 0,
            most_bytes: self.options.most_bytes,
            most_lines: self.options.most_lines.unwrap_or(u64::MAX),
        }))
    }
}

struct Counted {
    inner: Block,
    lines: u64,
}

struct Rolled {
    inner: Box<dyn Assembler>,
    lines: u64,
    most_bytes: u64,
    most_lines: u64,
}

impl Assembler for Rolled {
    /// Too many lines count as too many bytes, in proportion, so that the writer cuts there.
    fn size_with(&self, block: &Block) -> u64 {
        let counted = block
            .detail
            .as_ref()
            .and_then(|detail| detail.downcast_ref());
        let Counted { inner, lines } = counted.expect("blocks come from `Events`");
        let (size, lines) = (self.inner.size_with(inner), self.lines + lines);
        let share =
            (u128::from(self.most_bytes) * u128::from(lines)).div_ceil(self.most_lines.into());
        match lines {
            0 | 1 => size.min(self.most_bytes),
            _ => size.max(share.try_into().unwrap_or(u64::MAX)),
        }
    }

    fn append(&mut self, block: Block, out: &mut dyn Out) -> Result<u64> {
        drop(block.chunks);
        let counted = block.detail.and_then(|detail| detail.downcast().ok());
        let counted: Box<Counted> = counted.expect("blocks come from `Events`");
        self.lines += counted.lines;
        self.inner.append(counted.inner, out)
    }

    fn finish(self: Box<Self>, out: &mut dyn Out) -> Result<()> {
        self.inner.finish(out)
    }
}
