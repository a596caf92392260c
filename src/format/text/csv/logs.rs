//! Telling ordinary logs from tables without splitting them into cells, which would cost more than
//! packing a small file does.

use memchr::{memchr2, memrchr2};

use super::cells::SEPARATORS;

/// How much of a file is looked at.
const NEAR: usize = 4096;

/// Whether text that starts with `head` can have no header.
pub fn is_plainly_a_log(head: &[u8]) -> bool {
    match head.first() {
        Some(b'#') => return false,
        Some(b'[') if !head.get(1).is_some_and(u8::is_ascii_alphabetic) => return true,
        None | Some(b'0'..=b'9' | b'{' | b'<') => return true,
        _ => {}
    }
    let near = head[..head.len().min(NEAR)].trim_ascii_end();
    let first = line_at(near, 0);
    let has_number = || (first.windows(2)).any(|w| matches!(w, [b' ', b'0'..=b'9']));
    let has_separator = || (SEPARATORS.iter()).any(|&s| memchr::memchr(s, near).is_some());
    // A pivot's columns may be times, but then each has a cell to itself.
    let is_entry = has_time(first) && words(first) > separators(first) + 1;
    is_entry || is_all_messages(near, first) || has_number() && !has_separator()
}

/// Whether each of the first two lines starts with a time.
pub fn starts_with_entries(head: &[u8]) -> bool {
    let mut lines = head.split(|&byte| byte == b'\n').take(2);
    lines.all(|line| has_time(&line[..line.len().min(24)]))
}

fn has_time(line: &[u8]) -> bool {
    (line.windows(3)).any(|three| matches!(three, [b'0'..=b'9', b':', b'0'..=b'9']))
}

/// A title may be prose too, so the middle and the end are looked at as well.
fn is_all_messages(text: &[u8], first: &[u8]) -> bool {
    let below = text[first.len()..].trim_ascii_start();
    let is_spaced_table = || separators(first) == 0 && words(first) == words(line_at(below, 0));
    is_prose(first)
        && !below.is_empty()
        && is_prose(line_at(text, text.len() / 2))
        && is_prose(line_at(text, text.len()))
        && !is_spaced_table()
}

/// Whether its cells have four words each, on average.
fn is_prose(line: &[u8]) -> bool {
    words(line) >= 4 * (separators(line) + 1)
}

fn words(line: &[u8]) -> usize {
    let pairs = line.iter().zip(line.iter().skip(1));
    1 + pairs.filter(|&(&a, &b)| (a == b' ') & (b != b' ')).count()
}

fn separators(line: &[u8]) -> usize {
    let is_separator = |byte: &&u8| SEPARATORS.iter().fold(false, |is, s| is | (s == *byte));
    line.iter().filter(is_separator).count()
}

/// The line that byte `at` lies in.
fn line_at(text: &[u8], at: usize) -> &[u8] {
    let rest = &text[memrchr2(b'\n', b'\r', &text[..at]).map_or(0, |end| end + 1)..];
    &rest[..memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())]
}
