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

/// Where the last line of `text` starts.
pub fn last_start(text: &[u8]) -> usize {
    let endings = [LineEnd::Crcrlf, LineEnd::Crlf, LineEnd::Lf, LineEnd::Cr];
    let mut unended = endings
        .iter()
        .filter_map(|end| text.strip_suffix(end.spelling()));
    let text = unended.next().unwrap_or(text);
    (memrchr(b'\n', text).or_else(|| memrchr(b'\r', text))).map_or(0, |at| at + 1)
}

/// Where the last `count` lines of `text` start, if it has that many.
pub fn start_of_last(text: &[u8], count: usize) -> Option<usize> {
    (0..count).try_fold(text.len(), |end, _| {
        (end > 0).then(|| last_start(&text[..end]))
    })
}

/// The longest CSV row, and the longest line of a file that is cut or still growing.
pub const LONGEST_RECORD: usize = 64 << 20;
