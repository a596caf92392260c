//! From what is in an output back to a source's own bytes.

use std::borrow::Cow;
use std::io::{self, BufReader, Read};

use bytes::Bytes;

use super::csv;
use super::lines::LONGEST_RECORD;
use crate::format::codec::Decoder;
use crate::format::input::Stream;
use crate::format::{CHUNK, Codec, Edits, Input, Piece, Place};
use crate::{Error, Result};

/// A converted place is one piece, which conversion and reading ahead can make this long.
const LONGEST_CONVERTED: u64 = 8 * LONGEST_RECORD as u64;

/// The piece of a source that starts at `start` and has become `data` through `edits`.
pub fn piece(start: u64, data: Bytes, edits: Edits) -> Piece {
    let body = unconverted(&data, &edits);
    let mut crc = crc32fast::Hasher::new();
    if !edits.dropped.is_empty() {
        crc.update(&edits.dropped);
    }
    crc.update(&body);
    if !edits.footer.is_empty() {
        crc.update(&edits.footer);
    }
    Piece {
        span: start..start + (edits.dropped.len() + body.len() + edits.footer.len()) as u64,
        crc: crc.finalize(),
        extent: (data.len() + edits.added.len()) as u64,
        data,
        edits,
        detail: None,
    }
}

fn unconverted<'a>(data: &'a [u8], edits: &Edits) -> Cow<'a, [u8]> {
    let mut body = Cow::Borrowed(data);
    if let Some(line_ends) = &edits.line_ends {
        body = csv::put_back(&body, line_ends).into();
    }
    if let Some(utf16) = edits.utf16 {
        body = utf16.encode(&body).into();
    }
    body
}

pub fn restore(
    codec: Codec,
    output: Input,
    places: &[&Place],
    each: &mut dyn FnMut(usize, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let mut content = Forward::new(codec, output);
    for (index, place) in places.iter().enumerate() {
        let edits = &place.edits;
        let kept = place.length.saturating_sub(edits.added.len() as u64);
        content.skip_to(place.offset)?;
        let mut body = content.by_ref().take(kept);
        let (before, after) = (edits.dropped.as_ref(), edits.footer.as_ref());
        if edits.converts() {
            let mut data = Vec::new();
            body.take(LONGEST_CONVERTED).read_to_end(&mut data)?;
            let body = unconverted(&data, edits);
            each(index, &mut before.chain(&body[..]).chain(after))?;
        } else {
            each(index, &mut before.chain(&mut body).chain(after))?;
        }
    }
    Ok(())
}

/// An output's content, decoded once from front to back.
struct Forward {
    codec: Codec,
    output: Input,
    reader: BufReader<Decoder<Stream>>,
    at: u64,
}

impl Forward {
    fn new(codec: Codec, output: Input) -> Self {
        Self {
            reader: BufReader::new(Decoder::new(codec, output.stream(0))),
            codec,
            output,
            at: 0,
        }
    }

    fn skip_to(&mut self, offset: u64) -> Result<()> {
        match offset.checked_sub(self.at) {
            Some(gap) if self.codec != Codec::None || gap < CHUNK => {
                io::copy(&mut self.take(gap), &mut io::sink())?;
            }
            _ if self.codec == Codec::None => {
                self.reader = BufReader::new(Decoder::new(self.codec, self.output.stream(offset)));
                self.at = offset;
            }
            _ => return Err(Error::bad_data("the manifest's places overlap")),
        }
        Ok(())
    }
}

impl Read for Forward {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let read = self.reader.read(into)?;
        self.at += read as u64;
        Ok(read)
    }
}
