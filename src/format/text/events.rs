//! Text as Flume delivers it: every line is an event, in UTF-8, whatever the file is called.
//!
//! Spans count the bytes of the decoded text.

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use encoding_rs::{Decoder, DecoderResult};

use super::event_files::Events;
use super::event_options::EventOptions;
use super::lines::LONGEST_RECORD;
use super::restore::piece;
use crate::format::input::Stream;
use crate::format::{
    CHUNK, Edits, Format, FormatOptions, Input, Kind, Merger, Piece, Reading, Source, Stored, Unit,
};
use crate::{Error, Result};

pub fn kind(events: &EventOptions, options: &FormatOptions) -> Kind {
    Kind {
        codec: options.compress.unwrap_or_default(),
        ..Kind::plain(
            events
                .sequence
                .map_or(Format::Text, |_| Format::SequenceFile),
        )
    }
}

pub fn open(
    events: &EventOptions,
    input: Input,
    options: &FormatOptions,
    reading: Reading,
) -> Result<Box<dyn Source>> {
    let (start, end) = reading.wanted.bounds_in(Unit::Stored)?;
    let mut lines = Lines {
        kind: kind(events, options),
        decoder: events.decoder()?,
        events: events.clone(),
        level: options.level,
        stream: input.stream(0),
        unread: input.size(),
        input,
        pending: Vec::new(),
        at: 0,
        end,
        own_line_end: false,
        finished: false,
    };
    lines.skip_to(start)?;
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
        self.input.stored(Unit::Stored)
    }
}
