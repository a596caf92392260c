//! How to read and write lines as events.

use encoding_rs::{Decoder, Encoding};
use serde::{Deserialize, Serialize};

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
