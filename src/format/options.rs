//! What the user can say about formats.

use serde::{Deserialize, Serialize};

use super::{Codec, Format};
use crate::{Error, Result};

/// The most lines that a header or a footer may take.
const MOST_LINES: usize = 1000;

/// The user's choices about formats. The default recognises each file and keeps its codec.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FormatOptions {
    /// Treat every file as this format, or put every file whole into this container.
    pub format: Option<Format>,
    /// The outputs' codec.
    pub compress: Option<Codec>,
    /// The codec's level.
    pub level: Option<i32>,
    /// Whether text files have a header.
    pub header: Option<bool>,
    /// How many lines a header takes, titles above it included.
    pub header_lines: Option<usize>,
    /// How many lines at the end of each text file are a trailer, and no rows.
    pub footer_lines: Option<usize>,
    /// Merge tables whose rows differ in their number of cells.
    pub ragged: bool,
    /// Keys of record files' metadata that may differ between files. Outputs leave them out.
    pub ignore_metadata: Vec<String>,
    /// Take every line of every file as an event, as Flume does.
    pub events: Option<super::EventOptions>,
}

impl FormatOptions {
    /// About how much a thread needs for its buffers and its codecs' tables.
    pub(crate) fn memory_per_thread(&self) -> u64 {
        match (self.compress, self.level) {
            (Some(Codec::Zstd), Some(10..)) => 64 << 20,
            (Some(Codec::Bzip2), _) => 16 << 20,
            _ => 8 << 20,
        }
    }

    /// Fails with [`Usage`](crate::ErrorKind::Usage) if the choices make no sense together.
    pub fn check(&self) -> Result<()> {
        (self.events.iter()).try_for_each(|events| events.decoder().map(drop))?;
        let codec = self.compress.unwrap_or_default();
        let about_rows = self.header.is_some()
            || self.header_lines.or(self.footer_lines).is_some()
            || self.ragged;
        if self.footer_lines > Some(MOST_LINES) {
            return Err(Error::usage(format!(
                "--footer-lines takes 0 to {MOST_LINES}"
            )));
        }
        if let Some(key) = (self.ignore_metadata.iter()).find(|key| super::records::is_vital(key)) {
            return Err(Error::usage(format!(
                "--ignore-metadata cannot drop {key}, without which the rows would read differently"
            )));
        }
        let problem = match (self.level, codec.levels(), self.header_lines, self.format) {
            (Some(_), None, ..) => format!("--compress {codec} takes no level"),
            (Some(level), Some(levels), ..) if !levels.contains(&level) => {
                let (low, high) = levels.into_inner();
                format!("--compress {codec} takes a level from {low} to {high}, not {level}")
            }
            (_, _, Some(lines), _) if !(1..=MOST_LINES).contains(&lines) => {
                format!("--header-lines takes 1 to {MOST_LINES}; for no header pass --header no")
            }
            (_, _, Some(_), _) if self.header == Some(false) => {
                "--header-lines contradicts --header no".into()
            }
            (.., Some(format)) if about_rows && !format.may_be_table() => format!(
                "--header, --header-lines, --footer-lines and --ragged are for CSV, TSV and text, \
                 not --format {format}"
            ),
            _ => return Ok(()),
        };
        Err(Error::usage(problem))
    }
}
