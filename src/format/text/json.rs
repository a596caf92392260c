//! Telling JSON Lines from documents.

use crate::format::Format;
use crate::{Error, Result};

/// [`Format::Jsonl`] or [`Format::Json`], for content named as `named` that starts with `head`.
/// Documents are refused unless the user asked for them to be joined: from documents put end to
/// end, Spark reads the first and silently drops the rest.
pub fn classify(head: &[u8], named: Format, asked: Option<Format>) -> Result<Format> {
    if is_lines(head.trim_ascii_start(), named) {
        Ok(Format::Jsonl)
    } else if asked == Some(Format::Json) {
        Ok(Format::Json)
    } else {
        Err(Error::refused(
            "it is a JSON document, not JSON Lines, and readers such as Spark see only the first \
             of joined documents; pass --format json to join them all the same",
        ))
    }
}

fn is_lines(head: &[u8], named: Format) -> bool {
    let (first, rest) = head.split_at(memchr::memchr2(b'\n', b'\r', head).unwrap_or(head.len()));
    let alone = rest.trim_ascii_start().is_empty();
    match first.first() {
        Some(b'[') if alone => named == Format::Jsonl,
        Some(b'{' | b'[') => alone || closes_its_brackets(first),
        // A comment above a document.
        Some(b'/') => named == Format::Jsonl,
        _ => true,
    }
}

fn closes_its_brackets(line: &[u8]) -> bool {
    let (mut depth, mut quoted) = (0i64, false);
    let mut bytes = line.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => quoted = !quoted,
            b'{' | b'[' if !quoted => depth += 1,
            b'}' | b']' if !quoted => depth -= 1,
            _ => {}
        }
    }
    depth <= 0
}
