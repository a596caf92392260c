//! Names and figures as people read them.

use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;

/// A name made safe for a terminal or a log line: control characters, direction overrides and
/// bytes that are not UTF-8 appear as escapes.
pub fn name(name: impl AsRef<OsStr>) -> String {
    let mut shown = String::new();
    for chunk in name.as_ref().as_bytes().utf8_chunks() {
        for c in chunk.valid().chars() {
            if c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
                shown.extend(c.escape_default());
            } else {
                shown.push(c);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(shown, "\\x{byte:02x}");
        }
    }
    shown
}

/// A size such as `512 B` or `63.9 MB`, where a MB is 1,048,576 bytes as in `-size`.
pub fn size(bytes: u64) -> String {
    let step = (bytes.max(1).ilog2() / 10).min(5);
    let unit = ["B", "KB", "MB", "GB", "TB", "PB"][step as usize];
    let digits = usize::from(step > 0);
    let scaled = bytes as f64 / (1u64 << (10 * step)) as f64;
    format!("{scaled:.digits$} {unit}")
}

/// A count with its noun, such as `1 file` or `2,000 files`.
pub fn count(count: u64, noun: &str) -> String {
    let number = indicatif::HumanCount(count);
    match noun.strip_suffix('y') {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{number} {stem}ies"),
        None => format!("{number} {noun}s"),
    }
}

/// A length of time such as `10m` or `1h 30m`.
pub fn duration(duration: std::time::Duration) -> String {
    let duration = jiff::SignedDuration::try_from(duration);
    format!("{:#}", duration.unwrap_or(jiff::SignedDuration::MAX))
}

/// Text quoted so that a shell takes it as one word and expands nothing in it.
pub fn shell_word(word: impl AsRef<OsStr>) -> String {
    let (word, bytes) = (word.as_ref(), word.as_ref().as_bytes());
    let is_plain = |b: &u8| b.is_ascii_alphanumeric() || b"/._-:=,+@%".contains(b);
    match word.to_str() {
        Some(text) if !text.is_empty() && bytes.iter().all(is_plain) => text.into(),
        Some(text) if name(text) == text => format!("'{}'", text.replace('\'', r"'\''")),
        _ => format!("$'{}'", bytes.escape_ascii()),
    }
}
