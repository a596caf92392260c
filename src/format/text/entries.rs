//! Where a log's entries start. An entry is a line with the stack trace that follows it.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::lines;

/// Lines that go on for longer than this are no stack trace.
const LONGEST_ENTRY: usize = 512 << 10;
/// How many lines of a message, not indented, may stand between its time stamp and its trace.
const LONGEST_MESSAGE: usize = 50;

/// A line that Java, Python or Go print within a trace.
static CONTINUATION: LazyLock<Regex> = LazyLock::new(|| {
    let phrases = r"Caused by:|Traceback \(|During handling of|The above exception|goroutine \d";
    let exception = r"[\w.$]*(Error|Exception|Throwable|Interrupt|Exit)(:|\r?\n)";
    let qualified = r"[a-z_]\w*(\.[A-Za-z_][\w$]*)+(: |\r?\n)";
    Regex::new(&format!(
        r"(?-u)\A([ \t\r\n]|{phrases}|{exception}|{qualified})"
    ))
    .unwrap()
});
static STAMPED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)\A\S.{0,40}\d\d:\d\d:\d\d|\A\d\d:\d\d:\d\d").unwrap());

/// As [`lines::cut`], at the start of an entry. `None` if the first entry is longer than `limit`.
pub fn cut(text: &[u8], limit: usize) -> Option<usize> {
    let line = lines::cut(text, limit)?;
    match start_of_entry(text, line) {
        0 => None,
        start => Some(start),
    }
}

/// Where the last entry of `text`, which may go on, starts; or its last line, if it has one entry.
pub fn last_start(text: &[u8]) -> Option<usize> {
    let end = lines::last_end(text)?;
    let start = start_of_entry(&text[..end], lines::last_start(&text[..end]));
    Some(if start > 0 { start } else { end })
}

/// The start of the entry that has the line at `at`.
fn start_of_entry(text: &[u8], at: usize) -> usize {
    let floor = at.saturating_sub(LONGEST_ENTRY);
    let previous = |&line: &usize| (line > floor).then(|| lines::last_start(&text[..line]));
    let is_stamped = |line: usize| STAMPED.is_match(&text[line..]);
    let upwards = std::iter::successors(Some(at), previous);
    let mut starts =
        upwards.filter(|&line| is_stamped(line) || !CONTINUATION.is_match(&text[line..]));
    let Some(nearest) = starts.next() else {
        return at;
    };
    if is_stamped(nearest) {
        return nearest;
    }
    // An exception's message can have lines of any kind, but no time stamp.
    let Some(stamped) = starts.take(LONGEST_MESSAGE).find(|&line| is_stamped(line)) else {
        return nearest;
    };
    let above = text[stamped..at].split_inclusive(|&byte| byte == b'\n');
    let below = text[at..].split_inclusive(|&byte| byte == b'\n');
    let below = below
        .take(LONGEST_MESSAGE)
        .take_while(|line| !STAMPED.is_match(line));
    let has_trace = above
        .chain(below)
        .any(|line| matches!(line, [b' ' | b'\t', ..]));
    if has_trace { stamped } else { nearest }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_never_falls_inside_a_trace() {
        let java = "java.lang.IllegalStateException: no\n\tat a.B.c(B.java:1)\n\
                    Caused by: a.b.Bad: no\n\t... 3 more\n";
        let python = "Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 1\n\n\
                      During handling of the above exception, another exception occurred:\n\n\
                      Traceback (most recent call last):\n  File \"a.py\"\nsocket.timeout: late\n";
        let message = "org.x.SqlException: bad query\nSELECT 1\nFROM t\n\tat a.B.c(B.java:1)\n";
        for (stamp, trace) in [("", java), ("", python), ("2027-01-04 10:00:00 ", message)] {
            let (first, second) = (
                format!("{stamp}INFO a\n"),
                format!("{stamp}ERROR b\n{trace}"),
            );
            let text = format!("{first}{second}{stamp}INFO c\n");
            for limit in first.len()..text.len() {
                let is_past = limit >= first.len() + second.len();
                let expected = first.len() + if is_past { second.len() } else { 0 };
                assert_eq!(
                    cut(text.as_bytes(), limit),
                    Some(expected),
                    "{limit} of {text}"
                );
            }
            let unfinished = format!("{first}{second}");
            assert_eq!(last_start(unfinished.as_bytes()), Some(first.len()));
        }
    }

    #[test]
    fn text_that_is_all_indented_is_cut_at_any_line() {
        assert_eq!(cut(b" a\n b\n c\n", 7), Some(6));
    }
}
