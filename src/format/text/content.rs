//! A source's decompressed bytes, in stretches, and their conversion from UTF-16.

use std::io::{self, BufRead, BufReader, Read};

use bytes::Bytes;
use encoding_rs::{DecoderResult, UTF_16BE, UTF_16LE};

use crate::format::codec::Decoder;
use crate::format::input::Stream;
use crate::format::{Codec, Input, Utf16};
use crate::{Error, ErrorKind, Result};

/// Reads a range of a source's decompressed bytes from front to back.
pub struct Content {
    pub input: Input,
    pub codec: Codec,
    /// The buffer holds one byte, to learn of the end before the last stretch is handed out.
    decoder: Option<Box<BufReader<Decoder<Stream>>>>,
    at: u64,
    end: u64,
}

impl Content {
    pub fn new(input: Input, codec: Codec, (start, end): (u64, u64)) -> Result<Self> {
        let (decoder, skipped, end) = if codec == Codec::None {
            (None, start.min(input.size()), end.min(input.size()))
        } else {
            let mut decoder = Decoder::new(codec, input.stream(0));
            let skipped = match start {
                0 => 0,
                _ => io::copy(&mut decoder.by_ref().take(start), &mut io::sink())?,
            };
            let decoder = Box::new(BufReader::with_capacity(1, decoder));
            (Some(decoder), skipped, end)
        };
        if skipped < start {
            return Err(Error::new(ErrorKind::Changed, "it has become shorter"));
        }
        Ok(Self {
            input,
            codec,
            decoder,
            at: start,
            end: end.max(start),
        })
    }

    /// Whether the last byte has been handed out.
    pub fn is_done(&self) -> bool {
        self.at == self.end
    }

    /// Where the range ends. For a compressed source that is known once it is done.
    pub fn end(&self) -> u64 {
        self.end
    }

    /// The next `amount` bytes, or fewer at the end.
    pub fn next(&mut self, amount: u64) -> Result<Bytes> {
        let amount = amount.min(self.end - self.at);
        let Some(decoder) = &mut self.decoder else {
            self.at += amount;
            return self.input.read(self.at - amount..self.at);
        };
        let likely = self.input.size().saturating_mul(8);
        let mut bytes = Vec::with_capacity(amount.min(likely) as usize);
        self.at += decoder.by_ref().take(amount).read_to_end(&mut bytes)? as u64;
        if decoder.fill_buf()?.is_empty() {
            self.end = self.at;
        }
        bytes.shrink_to_fit();
        Ok(bytes.into())
    }
}

/// Turns the stretches of a UTF-16 source into UTF-8. Nothing is replaced, so it can be undone.
pub struct Converter {
    pub from: Utf16,
    decoder: encoding_rs::Decoder,
}

impl Converter {
    pub fn new(from: Utf16) -> Self {
        let encoding = match from {
            Utf16::Le => UTF_16LE,
            Utf16::Be => UTF_16BE,
        };
        let decoder = encoding.new_decoder_without_bom_handling();
        Self { from, decoder }
    }

    pub fn convert(&mut self, bytes: &[u8], last: bool) -> Result<Bytes> {
        // Two bytes become three at most, and part of a character may be waiting.
        let mut text = String::with_capacity(bytes.len() / 2 * 3 + 16);
        match (self.decoder).decode_to_string_without_replacement(bytes, &mut text, last) {
            (DecoderResult::InputEmpty, _) => Ok(text.into()),
            _ => Err(Error::bad_data(
                "it is marked as UTF-16 but is cut short or damaged",
            )),
        }
    }
}

impl Utf16 {
    /// The byte order that a mark at the start of `content` gives.
    pub(super) fn marked(content: &[u8]) -> Option<Self> {
        match content {
            [0xff, 0xfe, ..] => Some(Self::Le),
            [0xfe, 0xff, ..] => Some(Self::Be),
            _ => None,
        }
    }

    pub(super) fn encode(self, text: &[u8]) -> Vec<u8> {
        let spell = match self {
            Self::Le => u16::to_le_bytes,
            Self::Be => u16::to_be_bytes,
        };
        let text = String::from_utf8_lossy(text);
        text.encode_utf16().flat_map(spell).collect()
    }
}
