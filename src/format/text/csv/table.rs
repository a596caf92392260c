//! One table as it is read: its header, and the checks on its rows.

use bytes::Bytes;

use super::line_ends::rewrite;
use super::names::is_trailer_label;
use super::quotes::Dialect;
use super::rows::Rules;
use super::signature::Signature;
use super::whole_rows::Rows;
use super::{settle, trailer};
use crate::Result;
use crate::format::LineEnd;

/// What the top of a table shows.
pub struct Table {
    pub signature: Signature,
    /// The line end of outputs that start with this file.
    pub ending: LineEnd,
    /// How many bytes precede the records. A first row that is in doubt counts as a header.
    pub preamble: usize,
    /// The lines above the names, in which quotes mean nothing.
    pub(super) title: Bytes,
    /// The rows of names and units.
    pub(super) names: Bytes,
    pub(super) dialect: Dialect,
    pub(super) rules: Rules,
    /// Whether only the top has been seen, so that the rest has yet to be checked.
    pub(super) is_partly_seen: bool,
    pub(super) looks_for_trailer: bool,
}

impl Table {
    /// What every output starts with. A title stays, so that outputs read as their sources did.
    pub fn header(&self) -> Bytes {
        let title = rewrite(&self.title, Dialect::unquoted(0), |_| self.ending);
        let names = rewrite(&self.names, self.dialect, |_| self.ending);
        self.ended([title, names].concat())
    }

    /// A file's `footer` as outputs end in it.
    pub fn footer(&self, footer: &[u8]) -> Bytes {
        self.ended(rewrite(footer, Dialect::unquoted(0), |_| self.ending))
    }

    fn ended(&self, mut text: Vec<u8>) -> Bytes {
        if !matches!(text.last(), None | Some(b'\n' | b'\r')) {
            text.extend(self.ending.spelling());
        }
        text.into()
    }

    /// The whole rows at the start of `text`, checked. If it is the `last` of the file, its end ends
    /// a row too. They may change the signature.
    pub fn rows(&mut self, text: &[u8], last: bool) -> Result<Rows> {
        if self.is_partly_seen
            && last
            && self.looks_for_trailer
            && let Some(found) = trailer::find(text, self.dialect, self.rules.width)
            && is_trailer_label(&found.label)
        {
            return Err(settle::trailer(&found.label, found.lines));
        }
        let rows = self.rules.rows(text, last)?;
        self.signature.is_utf8 &= !self.is_partly_seen || is_utf8(&text[..rows.length], true);
        Ok(rows)
    }
}

/// Unless `text` is `whole`, it may end in part of a character.
pub(super) fn is_utf8(text: &[u8], whole: bool) -> bool {
    match simdutf8::compat::from_utf8(text) {
        Ok(_) => true,
        Err(error) => !whole && error.error_len().is_none(),
    }
}
