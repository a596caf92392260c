//! Text as Flume delivers it: every line is an event, in UTF-8, whatever the file is called.
//!
//! Spans count the bytes of the decoded text.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use encoding_rs::{Decoder, DecoderResult, Encoding};
use serde::{Deserialize, Serialize};

use super::event_files::Events;
use super::restore::piece;
use super::source::LONGEST_RECORD;
use crate::format::input::Stream;
use crate::format::{
    CHUNK, Edits, Format, FormatOptions, Input, Kind, Merger, Piece, Reading, Source, Stored,
};
use crate::{Error, Result};

const LATIN_1: [&str; 5] = [
    "iso-8859-1",
    "iso8859-1",
    "iso8859_1",
    "iso_8859_1",
    "latin1",
];

/// How to read and write lines as events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EventOptions {
    /// The sources' character set, by its Java name.
    pub charset: String,
    /// What stands for bytes that are not of that set. `None` fails the file.
    pub replacement: Option<String>,
    /// Write SequenceFiles with values of this class, and not text.
    pub sequence: Option<EventValue>,
    /// The cap. A line that is longer gets an output to itself.
    pub most_bytes: u64,
    /// The most lines in an output.
    pub most_lines: Option<u64>,
}

/// The class that holds a line in a SequenceFile, under a `LongWritable` time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EventValue {
    /// `BytesWritable`.
    Bytes,
    /// `Text`.
    Text,
}

impl EventOptions {
    pub(in crate::format) fn kind(&self, options: &FormatOptions) -> Kind {
        Kind {
            codec: options.compress.unwrap_or_default(),
            ..Kind::plain(self.sequence.map_or(Format::Text, |_| Format::SequenceFile))
        }
    }

    /// `None` for Latin-1, which the web's encodings take for Windows-1252.
    pub(in crate::format) fn decoder(&self) -> Result<Option<Decoder>> {
        let encoding = match self.charset.to_ascii_lowercase().as_str() {
            name if LATIN_1.contains(&name) => return Ok(None),
            // Its mark gives the byte order, and without one Java takes it to be big-endian.
            "utf-16" => return Ok(Some(encoding_rs::UTF_16BE.new_decoder())),
            "us-ascii" | "ascii" => Some(encoding_rs::UTF_8),
            name => Encoding::for_label_no_replacement(name.as_bytes()),
        };
        let unknown = || Error::usage(format!("the charset {:?} is not supported", self.charset));
        Ok(Some(
            encoding.ok_or_else(unknown)?.new_decoder_with_bom_removal(),
        ))
    }
}

pub fn open(
    events: &EventOptions,
    input: Input,
    options: &FormatOptions,
    reading: Reading,
) -> Result<Box<dyn Source>> {
    let mut lines = Lines {
        kind: events.kind(options),
        decoder: events.decoder()?,
        events: events.clone(),
        level: options.level,
        stream: input.stream(0),
        unread: input.size(),
        input,
        pending: Vec::new(),
        at: 0,
        end: reading.wanted.1,
        own_line_end: false,
        finished: false,
    };
    lines.skip_to(reading.wanted.0)?;
    Ok(Box::new(lines))
}

struct Lines {
    kind: Kind,
    events: EventOptions,
    level: Option<i32>,
    decoder: Option<Decoder>,
    input: Input,
    stream: Stream,
    unread: u64,
    /// Decoded, and not yet in a piece. It starts at `at`.
    pending: Vec<u8>,
    at: u64,
    end: u64,
    own_line_end: bool,
    finished: bool,
}

impl Lines {
    fn read_more(&mut self) -> Result<()> {
        let mut stored = vec![0; self.unread.min(CHUNK) as usize];
        self.stream.read_exact(&mut stored)?;
        self.unread -= stored.len() as u64;
        let Some(decoder) = &mut self.decoder else {
            self.pending
                .extend(encoding_rs::mem::decode_latin1(&stored).as_bytes());
            return Ok(());
        };
        let (mut rest, mut text) = (&stored[..], String::new());
        loop {
            text.reserve(rest.len() + 16);
            let (result, read) =
                decoder.decode_to_string_without_replacement(rest, &mut text, self.unread == 0);
            rest = &rest[read..];
            match (result, &self.events.replacement) {
                (DecoderResult::InputEmpty, _) => break,
                (DecoderResult::OutputFull, _) => {}
                (DecoderResult::Malformed(..), Some(replacement)) => text += replacement,
                (DecoderResult::Malformed(..), None) => {
                    let at = self.input.size() - self.unread - rest.len() as u64;
                    return Err(Error::bad_data(format!(
                        "it is not {} near byte {at}; see inputCharset and decodeErrorPolicy",
                        self.events.charset
                    )));
                }
            }
        }
        self.pending.extend(text.as_bytes());
        Ok(())
    }

    fn skip_to(&mut self, start: u64) -> Result<()> {
        let mut last = b'\n';
        while self.at < start && (self.unread > 0 || !self.pending.is_empty()) {
            if self.pending.is_empty() {
                self.read_more()?;
            }
            let length = (start - self.at).min(self.pending.len() as u64);
            last = self
                .pending
                .drain(..length as usize)
                .next_back()
                .unwrap_or(last);
            self.at += length;
        }
        if self.pending.is_empty() && self.unread > 0 && last != b'\n' {
            self.read_more()?;
        }
        // The line before was ended for it when it was delivered. This is its own line end.
        self.own_line_end = last != b'\n' && self.pending.starts_with(b"\n");
        Ok(())
    }
}

impl Source for Lines {
    fn kind(&self) -> &Kind {
        &self.kind
    }

    fn merger(&self) -> Result<Arc<dyn Merger>> {
        Ok(Arc::new(Events::new(&self.kind, self.level, &self.events)))
    }

    fn next_piece(&mut self) -> Result<Option<Piece>> {
        let length = loop {
            let wanted = (self.end - self.at).min(self.pending.len() as u64);
            match memchr::memrchr(b'\n', &self.pending) {
                _ if self.finished => return Ok(None),
                _ if self.unread == 0 || self.at + wanted == self.end => {
                    self.finished = true;
                    break wanted as usize;
                }
                Some(last) => break last + 1,
                None if self.pending.len() >= LONGEST_RECORD => {
                    return Err(Error::unsupported("a line is longer than 64 MB"));
                }
                None => self.read_more()?,
            }
        };
        let rest = self.pending.split_off(length);
        let mut data = Bytes::from(std::mem::replace(&mut self.pending, rest));
        let dropped =
            data.split_to(usize::from(std::mem::take(&mut self.own_line_end)).min(length));
        let unended = data.last().is_some_and(|&last| last != b'\n');
        let added = Bytes::from_static(if unended { b"\n" } else { b"" });
        let piece = piece(
            self.at,
            data,
            Edits {
                dropped,
                added,
                ..Edits::default()
            },
        );
        self.at = piece.span.end;
        Ok(Some(piece))
    }

    fn finish(self: Box<Self>) -> Result<Stored> {
        self.input.stored()
    }
}
