//! Which text files are known to be runs of records, and so may be replaced by a joined one.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::csv::Table;
use super::json;
use crate::format::Format;
use crate::{Error, Result, names};

/// Names that are documents wherever they lie.
const DOCUMENT_NAMES: [&str; 10] = [
    "AUTHORS",
    "CHANGELOG",
    "COPYING",
    "Dockerfile",
    "LICENCE",
    "LICENSE",
    "Makefile",
    "NOTICE",
    "README",
    "VERSION",
];

/// Refuses a file of `format` that starts with `head`, unless it is known to be a run of records.
pub fn require_records(
    base: &OsStr,
    format: Format,
    head: &[u8],
    table: Option<&Table>,
) -> Result<()> {
    let has_header = table.is_some_and(|table| table.signature.is_settled());
    let stem = base.as_bytes().split(|&byte| byte == b'.').next();
    let is_named_so = |name: &&str| stem == Some(name.as_bytes());
    let is_log = names::has_part(base, "log");
    let what = match format {
        Format::Raw => {
            return Err(Error::refused(
                "not a run of records, so no reader could use it joined (--format raw joins it)",
            ));
        }
        _ if is_markup(head, is_log) => "a document",
        Format::Jsonl if is_feature_collection(head) => "a document",
        Format::Text if has_header => return Ok(()),
        Format::Text if DOCUMENT_NAMES.iter().any(is_named_so) => "a document",
        Format::Text if !names::is_for_records(base) => "not known to be a run of records",
        Format::Text if !is_log && is_structured(head) => "a document",
        _ => return Ok(()),
    };
    Err(Error::refused(format!(
        "{what}, which joining could break (--format text joins it)"
    )))
}

/// XML and HTML. A log may have an element on each line, and syslog starts its lines with `<34>`.
fn is_markup(head: &[u8], is_log: bool) -> bool {
    match head.trim_ascii_start() {
        [b'<', b'?' | b'!', ..] => true,
        [b'<', letter, ..] => letter.is_ascii_alphabetic() && !is_log,
        _ => false,
    }
}

/// GeoJSON, which its readers take only one to a file.
fn is_feature_collection(head: &[u8]) -> bool {
    memchr::memmem::find(&head[..head.len().min(40)], b"\"FeatureCollection\"").is_some()
}

/// YAML, indented JSON, INI files, scripts, mail, certificates and printable documents.
fn is_structured(head: &[u8]) -> bool {
    let starts: [&[u8]; 14] = [
        b"---\n",
        b"---\r",
        b"%YAML",
        b"%PDF-",
        b"%!PS",
        b"{\\rtf",
        b"#!/",
        b"-----BEGIN ",
        b"Delivered-To:",
        b"From: ",
        b"Message-ID:",
        b"Received: from",
        b"Return-Path:",
        b"MIME-Version:",
    ];
    let head = head[..head.len().min(4096)].trim_ascii_start();
    let lines = head
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii_end);
    let mut lines = lines.filter(|line| !matches!(line, [] | [b'#' | b';', ..]));
    let first = lines.next().unwrap_or_default();
    let is_section = matches!(first, [b'[', name @ .., b']'] if is_key(name));
    let colon = first.iter().position(|&byte| byte == b':');
    let is_mapping = colon
        .is_some_and(|at| is_key(&first[..at]) && matches!(first[at..], [b':'] | [b':', b' ', ..]));
    let is_nested = |line: &[u8]| line.starts_with(b"  ") || line.starts_with(b"- ");
    starts.iter().any(|start| head.starts_with(start))
        || json::is_indented(head)
        || is_section && lines.clone().next().is_some_and(|l| l.contains(&b'='))
        || is_mapping && first[0].is_ascii_lowercase() && lines.any(is_nested)
}

fn is_key(word: &[u8]) -> bool {
    let fits = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    word.first().is_some_and(u8::is_ascii_alphabetic) && word.iter().all(fits)
}
