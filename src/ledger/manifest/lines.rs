//! A manifest's lines. There are millions, so each is lent from the read buffer where it can be.

use std::io::{self, BufRead, Read};

/// Far above any real line, and low enough that a damaged file is refused quickly.
const LINE_LIMIT: u64 = 64 << 20;

pub struct Lines<R> {
    stream: R,
    lent: usize,
    straddling: Vec<u8>,
}

impl<R: BufRead> Lines<R> {
    pub fn new(stream: R) -> Self {
        let (lent, straddling) = Default::default();
        Self {
            stream,
            lent,
            straddling,
        }
    }

    /// The next line with its line feed, which only the last or an overlong one lacks.
    /// Empty at the end.
    pub fn next(&mut self) -> io::Result<&[u8]> {
        self.stream.consume(std::mem::take(&mut self.lent));
        if let Some(end) = memchr::memchr(b'\n', self.stream.fill_buf()?) {
            self.lent = end + 1;
            return Ok(&self.stream.fill_buf()?[..=end]);
        }
        self.straddling.clear();
        (&mut self.stream)
            .take(LINE_LIMIT)
            .read_until(b'\n', &mut self.straddling)?;
        Ok(&self.straddling)
    }
}
