//! Opening a source and cutting it into pieces.

use std::ffi::OsStr;
use std::sync::Arc;

use bytes::Bytes;

use super::content::{Content, Converter};
use super::lines::LONGEST_RECORD;
use super::merge::Joiner;
use super::recognise::{Claim, MAGIC_BYTES, is_binary};
use super::restore::piece;
use super::{csv, document, entries, json, lines};
use crate::format::{
    CHUNK, Codec, Edits, Format, FormatOptions, Input, Kind, LineEnd, Merger, Name, Piece, Reading,
    Signature, Source, Span, Stored, Unit, Utf16,
};
use crate::memory::Lease;
use crate::{Error, ErrorKind, Result, names};

const MARK: &[u8] = "\u{feff}".as_bytes();

pub fn open(
    name: Name,
    input: Input,
    options: &FormatOptions,
    reading: Reading,
) -> Result<Box<dyn Source>> {
    Ok(Box::new(Text::open(name.base, input, options, reading)?))
}

fn still_open() -> Error {
    Error::new(ErrorKind::Changed, "it is open for writing")
}

fn unit_of(codec: Codec) -> Unit {
    match codec {
        Codec::None => Unit::Stored,
        _ => Unit::Decoded,
    }
}

struct Text {
    lease: Arc<Lease>,
    kind: Kind,
    level: Option<i32>,
    table: Option<csv::Table>,
    content: Content,
    converter: Option<Converter>,
    /// Read and converted, but not yet in a piece.
    pending: Bytes,
    /// What the first piece leaves out, as it is in the source.
    dropped: Bytes,
    /// Where the next piece starts.
    at: u64,
    style: lines::Style,
    whole_lines: bool,
    growing: bool,
    thorough: bool,
    /// It is plain text by its name, and starts as JSON does.
    may_be_json: bool,
    footer_lines: usize,
    /// Whether the wanted part ends where the file does.
    reaches_end: bool,
    started: bool,
    finished: bool,
    /// The stored file's checksum, if one piece was all of it.
    crc: Option<u32>,
}

impl Text {
    fn open(base: &OsStr, input: Input, options: &FormatOptions, reading: Reading) -> Result<Self> {
        let claim = Claim::of(base);
        let codec = match (options.format, &input) {
            (Some(Format::Raw), _) => Codec::None,
            (_, Input::Memory(bytes)) => claim.stored_codec(bytes)?,
            _ => claim.stored_codec(&input.head(MAGIC_BYTES)?)?,
        };
        if reading.growing && codec != Codec::None {
            return Err(still_open());
        }
        let wanted = reading.wanted.bounds_in(unit_of(codec))?;
        let mut text = Self::new(input, codec, options, reading)?;
        if codec != Codec::None {
            claim.check_inside(&text.pending)?;
        }
        let marks = text.recognise(claim, options)?;
        // Which lines are a file's last shows only once it is closed.
        if reading.growing && (!text.kind.format.can_cut() || text.footer_lines > 0) {
            return Err(still_open());
        }
        let header = text.examine_table(base, marks, options, reading)?;
        if reading.records_only && options.format.is_none() {
            let head = &text.pending[marks..];
            document::require_records(base, text.kind.format, head, text.table.as_ref())?;
        }
        text.start(marks + header, wanted)?;
        Ok(text)
    }

    fn new(input: Input, codec: Codec, options: &FormatOptions, reading: Reading) -> Result<Self> {
        let mut content = Content::new(input, codec, Span::WHOLE.bounds())?;
        Ok(Self {
            kind: Kind {
                codec: options.compress.unwrap_or(codec),
                ..Kind::plain(Format::Raw)
            },
            lease: reading.lease(),
            level: options.level,
            table: None,
            pending: content.next(CHUNK)?,
            content,
            converter: None,
            dropped: Bytes::new(),
            at: reading.wanted.start,
            style: lines::Style::default(),
            whole_lines: reading.growing || reading.cut_under.is_some(),
            growing: reading.growing,
            thorough: reading.thorough,
            may_be_json: false,
            footer_lines: 0,
            reaches_end: reading.wanted.reaches_end(),
            started: false,
            finished: false,
            crc: None,
        })
    }

    /// Settles the format from the first stretch. Returns the length of its byte-order marks.
    fn recognise(&mut self, claim: Claim, options: &FormatOptions) -> Result<usize> {
        if options.format == Some(Format::Raw) {
            return Ok(0);
        }
        self.convert_if_marked();
        let mut head = &self.pending[..];
        self.kind.format = (options.format).map_or_else(|| claim.format_of(head), Ok)?;
        if self.kind.format == Format::Raw {
            return Ok(0);
        }
        while let Some(rest) = head.strip_prefix(MARK) {
            head = rest;
        }
        let marks = self.pending.len() - head.len();
        if self.kind.format.may_be_table() {
            self.footer_lines = options.footer_lines.unwrap_or(0);
            self.may_be_json = options.format.is_none() && head.starts_with(b"{\"");
        } else {
            self.kind.format = json::classify(head, claim.format, options.format)?;
        }
        self.whole_lines |= self.kind.format == Format::Jsonl;
        Ok(marks)
    }

    /// Looks for a table from `start` on. Returns the length of its header.
    fn examine_table(
        &mut self,
        base: &OsStr,
        start: usize,
        options: &FormatOptions,
        reading: Reading,
    ) -> Result<usize> {
        if !self.kind.format.may_be_table() {
            return Ok(0);
        }
        let whole = self.content.is_done() && !self.growing;
        let end = start + self.before_footer(&self.pending[start..])?;
        let head = self.pending.slice(start..end);
        let is_log = names::has_part(base, "log");
        self.table = csv::examine(head, whole, self.kind.format, is_log, options, reading)?;
        self.sign();
        Ok(self.table.as_ref().map_or(0, |table| table.preamble))
    }

    /// Brings the kind up to what is known of the table.
    fn sign(&mut self) {
        let signature = self.table.as_ref().map(|table| &table.signature);
        if signature != self.kind.table() {
            self.kind = self.kind.signed(signature.cloned().map(Signature::Table));
        }
    }

    /// How much of `text`, which is the last that has been read, is sure to be no footer.
    fn before_footer(&self, text: &[u8]) -> Result<usize> {
        match lines::start_of_last(text, self.footer_lines) {
            Some(start) => Ok(start),
            None if text.is_empty() || !self.content.is_done() => Ok(0),
            None => Err(Error::unsupported("it has fewer lines than --footer-lines")),
        }
    }

    /// What outputs that start with this file end in, so that readers skip the same lines in them.
    fn footer(&self) -> Result<Bytes> {
        if self.footer_lines == 0 {
            return Ok(Bytes::new());
        }
        let (input, codec) = (self.content.input.clone(), self.content.codec);
        let mut content = Content::new(input, codec, Span::WHOLE.bounds())?;
        let mut converter = self.utf16().map(Converter::new);
        let mut last = Vec::new();
        while !content.is_done() {
            let stretch = content.next(CHUNK)?;
            last.extend(match &mut converter {
                Some(converter) => converter.convert(&stretch, content.is_done())?,
                None => stretch,
            });
            last.drain(..lines::start_of_last(&last, self.footer_lines).unwrap_or(0));
            if last.len() > LONGEST_RECORD {
                return Err(self.too_long());
            }
        }
        Ok(match &self.table {
            Some(table) => table.footer(&last),
            None => last.into(),
        })
    }

    /// Binary data can start like a mark, so the first stretch must also convert to text.
    fn convert_if_marked(&mut self) {
        if let Some(mut converter) = Utf16::marked(&self.pending).map(Converter::new)
            && let Ok(text) = converter.convert(&self.pending, false)
            && !is_binary(&text)
        {
            self.pending = text;
            self.converter = Some(converter);
        }
    }

    fn utf16(&self) -> Option<Utf16> {
        self.converter.as_ref().map(|converter| converter.from)
    }

    /// `text` as the source spells it.
    fn spelled(&self, text: Bytes) -> Bytes {
        match self.utf16() {
            Some(utf16) => utf16.encode(&text).into(),
            None => text,
        }
    }

    /// Moves to the first wanted record.
    fn start(&mut self, preamble: usize, wanted: (u64, u64)) -> Result<()> {
        if preamble > 0 {
            let preamble = self.pending.split_to(preamble);
            self.dropped = self.spelled(preamble);
        }
        if wanted != Span::WHOLE.bounds() {
            self.style.see(&self.pending);
            return self.seek(wanted);
        }
        if self.converter.is_some() && self.content.is_done() {
            // Reports half a character at the end.
            self.convert(Bytes::new())?;
        }
        Ok(())
    }

    fn seek(&mut self, (start, end): (u64, u64)) -> Result<()> {
        let spell = |ending: LineEnd| self.spelled(ending.bytes());
        let [lf, cr, crlf] = [LineEnd::Lf, LineEnd::Cr, LineEnd::Crlf].map(spell);
        let back = start.min(lf.len() as u64);
        let input = self.content.input.clone();
        self.content = Content::new(input, self.content.codec, (start - back, end))?;
        let before = self.content.next(back)?;
        let mut stretch = self.content.next(CHUNK + self.dropped.len() as u64)?;
        let mut skip = (self.dropped.len() as u64).saturating_sub(start) as usize;
        if skip == 0 && start > 0 && before != lf && self.kind.format != Format::Raw {
            // The line before was ended for it when it was packed. This is its own line end.
            let own = if before == cr {
                &[lf][..]
            } else {
                &[crlf, lf, cr]
            };
            let found = own.iter().find(|ending| stretch.starts_with(ending));
            skip = found.map_or(0, Bytes::len);
        }
        self.dropped = stretch.split_to(skip.min(stretch.len()));
        self.converter = self.utf16().map(Converter::new);
        self.pending = self.convert(stretch)?;
        Ok(())
    }

    fn convert(&mut self, stretch: Bytes) -> Result<Bytes> {
        let last = self.content.is_done() && !self.growing;
        match &mut self.converter {
            Some(converter) => converter.convert(&stretch, last),
            None => Ok(stretch),
        }
    }

    fn read_more(&mut self) -> Result<()> {
        // The old text, the new stretch and the two joined are all held for a moment.
        let size = 3 * self.pending.len() as u64;
        self.lease.hold("to be read, a line", size, u64::MAX)?;
        // Doubling keeps the search for the end of a long record linear.
        let stretch = (self.content).next(CHUNK.max(self.pending.len() as u64))?;
        let more = self.convert(stretch)?;
        self.pending = match self.pending.is_empty() {
            true => more,
            false => [&self.pending[..], &more].concat().into(),
        };
        Ok(())
    }

    /// How much of what is pending can go into a piece, and for a CSV what those rows are like.
    fn ready(&mut self) -> Result<(usize, Option<csv::Rows>)> {
        let end = match self.reaches_end {
            true => self.before_footer(&self.pending)?,
            false => self.pending.len(),
        };
        let (text, done) = (&self.pending[..end], self.content.is_done());
        if let Some(table) = &mut self.table {
            let rows = table.rows(text, done && !self.growing)?;
            self.sign();
            return Ok((rows.length, Some(rows)));
        }
        let length = match done {
            true if self.growing => memchr::memrchr(b'\n', text).map_or(0, |at| at + 1),
            false if self.whole_lines && self.kind.format == Format::Text => {
                entries::last_start(text).unwrap_or(0)
            }
            false if self.whole_lines && self.kind.format.can_cut() => {
                lines::last_end(text).unwrap_or(0)
            }
            _ => text.len(),
        };
        Ok((length, None))
    }

    fn terminator(&mut self, data: &[u8]) -> Bytes {
        if self.kind.format == Format::Raw {
            return Bytes::new();
        }
        let ended = match data.last() {
            None | Some(b'\n') => true,
            Some(last) => *last == b'\r' && self.table.is_some(),
        };
        if ended && self.finished {
            return Bytes::new();
        }
        self.style.see(data);
        match self.finished {
            true => self.style.terminator().bytes(),
            false => Bytes::new(),
        }
    }

    /// What is left after the last `data`. The flag holds for every file, and some may have none.
    fn take_footer(&self, data: &[u8]) -> Result<Bytes> {
        let line = self.pending.split(|&byte| byte == b'\n').next();
        let line = line.unwrap_or_default();
        if csv::is_like_data(&data[lines::last_start(data)..], line) {
            return Err(Error::unsupported(format!(
                "--footer-lines would drop a line ({}) that is like those above it; choose the \
                 files that have a trailer with -name",
                csv::excerpt(line.trim_ascii())
            )));
        }
        Ok(self.spelled(self.pending.clone()))
    }

    fn check_json(&self, data: &[u8]) -> Result<()> {
        if self.kind.format == Format::Jsonl {
            json::check_lines(data, self.at == 0, self.thorough)
        } else if self.may_be_json && self.finished && !data.ends_with(b"\n") {
            json::check_end(data)
        } else {
            Ok(())
        }
    }

    fn too_long(&self) -> Error {
        Error::unsupported(match self.table {
            Some(_) => "a row is longer than 64 MB, or a quote is never closed",
            None => "a line is longer than 64 MB, so the file cannot be cut or checked",
        })
    }
}

impl Source for Text {
    fn kind(&self) -> &Kind {
        &self.kind
    }

    fn expands(&self) -> bool {
        self.content.codec != Codec::None
    }

    fn merger(&self) -> Result<Arc<dyn Merger>> {
        let joiner = Joiner::new(
            &self.kind,
            self.level,
            self.content.codec,
            self.table.as_ref(),
        );
        Ok(Arc::new(joiner.ending_in(self.footer()?)))
    }

    fn next_piece(&mut self) -> Result<Option<Piece>> {
        if self.finished {
            return Ok(None);
        }
        if std::mem::replace(&mut self.started, true) {
            self.read_more()?;
        }
        let (length, rows) = loop {
            match self.ready()? {
                ready if ready.0 > 0 || self.content.is_done() => break ready,
                _ if self.pending.len() >= LONGEST_RECORD => return Err(self.too_long()),
                _ => self.read_more()?,
            }
        };
        self.finished = self.content.is_done();
        let data = self.pending.split_to(length);
        self.check_json(&data)?;
        let footer = match self.finished && self.footer_lines > 0 {
            true => self.take_footer(&data)?,
            false => Bytes::new(),
        };
        let edits = Edits {
            footer,
            added: self.terminator(&data),
            dropped: std::mem::take(&mut self.dropped),
            utf16: self.utf16(),
            line_ends: None,
        };
        let mut piece = piece(self.at, data, edits);
        piece.detail = rows.map(|rows| Arc::new(rows) as _);
        self.at = piece.span.end;
        if self.content.codec == Codec::None && piece.span == (0..self.content.input.size()) {
            self.crc = Some(piece.crc);
        }
        Ok(Some(piece))
    }

    fn finish(self: Box<Self>) -> Result<Stored> {
        Ok(Stored {
            crc: self.crc.map_or_else(|| self.content.input.crc(), Ok)?,
            held_back: self.growing && self.at < self.content.end(),
            unit: unit_of(self.content.codec),
        })
    }
}
