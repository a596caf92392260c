//! Lines of text, and bytes that are joined as they are.

use std::sync::Arc;

use bytes::Bytes;

use super::{
    Assembler, Block, CHUNK, Edits, Format, FormatOptions, Input, Kind, Merger, Out, Piece,
    Reading, Source, Stored,
};
use crate::{Error, ErrorKind, Result};

pub fn open(input: Input, options: &FormatOptions, reading: Reading) -> Result<Box<dyn Source>> {
    let binary = memchr::memchr(0, &input.head(8192)?).is_some();
    let format = (options.format).unwrap_or(if binary { Format::Raw } else { Format::Text });
    if reading.growing && format == Format::Raw {
        return Err(Error::new(ErrorKind::Changed, "it is open for writing"));
    }
    Ok(Box::new(Lines {
        kind: Kind::plain(format),
        at: reading.wanted.0,
        end: reading.wanted.1.min(input.size()),
        aligned: format == Format::Text && (reading.growing || reading.cut_under.is_some()),
        growing: reading.growing,
        started: false,
        held_back: false,
        whole_crc: None,
        input,
    }))
}

struct Lines {
    kind: Kind,
    input: Input,
    at: u64,
    end: u64,
    aligned: bool,
    growing: bool,
    started: bool,
    held_back: bool,
    whole_crc: Option<u32>,
}

impl Source for Lines {
    fn kind(&self) -> &Kind {
        &self.kind
    }

    fn merger(&self) -> Result<Arc<dyn Merger>> {
        Ok(Arc::new(Verbatim))
    }

    fn next_piece(&mut self) -> Result<Option<Piece>> {
        if std::mem::replace(&mut self.started, true) && self.at == self.end {
            return Ok(None);
        }
        let step = match self.input {
            Input::Memory(_) => self.end - self.at,
            Input::Ranged(_) => CHUNK,
        };
        let mut data = self.input.read(self.at..self.end.min(self.at + step))?;
        let last = self.at + data.len() as u64 == self.end;
        if self.aligned && (!last || self.growing) {
            let whole_lines = memchr::memrchr(b'\n', &data).map_or(0, |end| end + 1);
            if last {
                self.held_back = whole_lines < data.len();
                self.end = self.at + whole_lines as u64;
            } else if whole_lines == 0 {
                return Err(Error::bad_data("a line is too long to cut the file at"));
            }
            data.truncate(whole_lines);
        }
        let mut edits = Edits::default();
        if last && self.kind.format == Format::Text && data.last().is_some_and(|&b| b != b'\n') {
            let crlf = memchr::memrchr(b'\n', &data).is_some_and(|at| data[..at].ends_with(b"\r"));
            edits.added = Bytes::from_static(if crlf { b"\r\n" } else { b"\n" });
        }
        let piece = piece(self.at, data, edits);
        self.at = piece.span.end;
        if piece.span == (0..self.input.size()) {
            self.whole_crc = Some(piece.crc);
        }
        Ok(Some(piece))
    }

    fn finish(self: Box<Self>) -> Result<Stored> {
        Ok(Stored {
            crc: self.whole_crc.map_or_else(|| self.input.crc(), Ok)?,
            held_back: self.held_back,
        })
    }
}

fn piece(start: u64, data: Bytes, edits: Edits) -> Piece {
    Piece {
        span: start..start + data.len() as u64,
        crc: crc32fast::hash(&data),
        extent: (data.len() + edits.added.len()) as u64,
        data,
        edits,
        detail: None,
    }
}

struct Verbatim;

impl Merger for Verbatim {
    fn is_verbatim(&self) -> bool {
        true
    }

    fn encode(&self, pieces: &[Piece]) -> Result<Block> {
        let chunks = pieces.iter().flat_map(|p| [&p.data, &p.edits.added]);
        Ok(Block {
            chunks: chunks.filter(|chunk| !chunk.is_empty()).cloned().collect(),
            ..Block::default()
        })
    }

    fn split(&self, whole: &Piece, limit: u64) -> Option<(Piece, Piece)> {
        let within = &whole.data[..whole.data.len().min(limit as usize)];
        let at = 1 + memchr::memrchr(b'\n', within).or(memchr::memchr(b'\n', &whole.data))?;
        let start = whole.span.start;
        (at < whole.data.len()).then(|| {
            let head = piece(start, whole.data.slice(..at), Edits::default());
            let edits = whole.edits.clone();
            (
                head,
                piece(start + at as u64, whole.data.slice(at..), edits),
            )
        })
    }

    fn start(&self) -> Result<Box<dyn Assembler>> {
        Ok(Box::new(Joined(0)))
    }
}

struct Joined(u64);

impl Assembler for Joined {
    fn size_with(&self, block: &Block) -> u64 {
        self.0 + block.size()
    }

    fn append(&mut self, block: Block, out: &mut dyn Out) -> Result<u64> {
        out.put(&block.chunks, block.crc)?;
        let end = self.size_with(&block);
        Ok(std::mem::replace(&mut self.0, end))
    }

    fn finish(self: Box<Self>, _out: &mut dyn Out) -> Result<()> {
        Ok(())
    }
}
