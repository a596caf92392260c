//! Telling JSON Lines from documents, and checking their lines.

use serde::de::IgnoredAny;

use super::csv::excerpt;
use super::lines;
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

/// Whether text of any name starts as a document does that spreads over lines.
pub fn is_indented(head: &[u8]) -> bool {
    let first = head.split(|&byte| byte == b'\n').next().unwrap_or_default();
    matches!(first.trim_ascii(), b"{" | b"[" | b"[{")
}

/// Checks whole lines of JSON. Unless it is to be `thorough`, it parses only the first and last,
/// which finds a file that is cut short or is no JSON.
pub fn check_lines(text: &[u8], starts_file: bool, thorough: bool) -> Result<()> {
    let text = simdutf8::basic::from_utf8(text)
        .map_err(|_| Error::bad_data("it is not UTF-8, as JSON must be"))?;
    let mut lines = text.trim_ascii().split('\n');
    if let Some(first) = lines.next() {
        match parse(first) {
            Err(error) if starts_file && !error.is_eof() && !first.starts_with("{\"") => {
                return Err(Error::unsupported(format!(
                    "its first line ({}) is not JSON; pass --format text to join it as lines",
                    excerpt(first.as_bytes())
                )));
            }
            parsed => parsed.map_err(|error| damaged(first, &error))?,
        }
    }
    let check = |line| parse(line).map_err(|error| damaged(line, &error));
    match thorough {
        true => lines.try_for_each(check),
        false => lines.next_back().map_or(Ok(()), check),
    }
}

/// Fails if a file that is not named as JSON, but has lines of it, ends in the middle of one.
pub fn check_end(text: &[u8]) -> Result<()> {
    let last = &text[lines::last_start(text)..];
    if !last.starts_with(b"{\"") {
        return Ok(());
    }
    let last = String::from_utf8_lossy(last);
    match parse(&last) {
        Err(error) if error.is_eof() => Err(damaged(&last, &error)),
        _ => Ok(()),
    }
}

/// A line may hold several values, as Firehose writes them, and Python's NaN and Infinity.
fn parse(line: &str) -> serde_json::Result<()> {
    let strictly = |line: &str| {
        let mut values = serde_json::Deserializer::from_str(line).into_iter::<IgnoredAny>();
        values.try_for_each(|value| value.map(drop))
    };
    let leniently = |_| strictly(&line.replace("NaN", "0").replace("Infinity", "0"));
    serde_json::Result::or_else(strictly(line), leniently)
}

fn damaged(line: &str, error: &serde_json::Error) -> Error {
    let what = match error.is_eof() {
        true => "is cut short",
        false => "is damaged",
    };
    Error::bad_data(format!(
        "a line of JSON {what} ({}); pass --format text to join the file as it is",
        excerpt(line.trim_ascii().as_bytes())
    ))
}
