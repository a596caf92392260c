//! Where plain lines end. A lone CR ends a line only where no LF is in sight.

use memchr::{memchr, memrchr};

use crate::format::LineEnd;

/// The end of the last line in `text`, which may go on.
pub fn last_end(text: &[u8]) -> Option<usize> {
    let lone_cr = || memrchr(b'\r', &text[..text.len().saturating_sub(1)]);
    memrchr(b'\n', text).or_else(lone_cr).map(|at| at + 1)
}

/// The last line end within `limit` bytes, or else the first; never the end of `text`.
pub fn cut(text: &[u8], limit: usize) -> Option<usize> {
    let inside = &text[..text.len().checked_sub(1)?];
    let find = |end, inside: &[u8]| {
        memrchr(end, &inside[..limit.min(inside.len())]).or_else(|| memchr(end, inside))
    };
    let at = match memchr(b'\n', text) {
        Some(_) => find(b'\n', inside),
        None => find(b'\r', inside),
    };
    at.map(|at| at + 1)
}

/// Follows which kind of line end a text used last.
#[derive(Default)]
pub struct Style {
    crlf: bool,
    last_byte: Option<u8>,
}

impl Style {
    pub fn see(&mut self, text: &[u8]) {
        if let Some(at) = memrchr(b'\n', text) {
            self.crlf = text[..at].last().copied().or(self.last_byte) == Some(b'\r');
        }
        self.last_byte = text.last().copied().or(self.last_byte);
    }

    /// What would end the text seen so far. A last CR gets its LF, or else it would pair up with
    /// an LF at the start of the next file, and a line would be lost.
    pub fn terminator(&self) -> LineEnd {
        match self.crlf && self.last_byte != Some(b'\r') {
            true => LineEnd::Crlf,
            false => LineEnd::Lf,
        }
    }
}
