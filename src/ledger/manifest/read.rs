//! Reading a manifest.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::lines::Lines;
use super::{DirRecord, Entry, Header, OutputRecord, SourceRecord, Trailer};
use super::{check_version, damaged};
use crate::Result;
use crate::storage::Location;

/// Picks sources by name, so that the lines of the others need not be parsed.
pub type Sift<'a> = Option<&'a dyn Fn(&OsStr) -> bool>;

/// The name on a source's line, if it can be had without parsing.
fn plain_name(line: &[u8]) -> Option<&OsStr> {
    let rest = line.strip_prefix(br#"{"source":""#)?;
    let end = memchr::memchr2(b'"', b'\\', rest)?;
    (rest[end] == b'"').then(|| OsStr::from_bytes(&rest[..end]))
}

/// Calls `each` with every entry. Damage may show only at the end, after the last of them.
pub fn read(file: &Location, sift: Sift, each: &mut dyn FnMut(Entry) -> Result<()>) -> Result<()> {
    let input = file.input()?;
    let mut lines = Lines::new(input.stream(0));
    let (mut output, mut dir) = (None::<OutputRecord>, None::<DirRecord>);
    for number in 1.. {
        let line = lines.next()?;
        let bad = |cause: &dyn std::fmt::Display| damaged(file, format!("line {number}: {cause}"));
        let name = sift.and_then(|_| plain_name(line));
        if sift.zip(name).is_some_and(|(wants, name)| !wants(name)) {
            continue;
        }
        let text = str::from_utf8(line).map_err(|error| bad(&error))?;
        if !text.ends_with('\n') {
            return Err(bad(&"it is cut short"));
        } else if number == 1 {
            let header: Header = serde_json::from_str(text).map_err(|error| bad(&error))?;
            check_version(header.combiner_manifest, file)?;
        } else if text.starts_with(r#"{"source""#) {
            let mut source: SourceRecord =
                serde_json::from_str(text).map_err(|error| bad(&error))?;
            let context = output.as_ref().zip(dir.as_ref());
            let (output, dir) = context.ok_or_else(|| bad(&"a source has no output"))?;
            if name.is_some() || sift.is_none_or(|wants| wants(&source.name)) {
                each(Entry::Source(output, dir, &mut source))?;
            }
        } else if text.starts_with(r#"{"dir""#) {
            dir = Some(serde_json::from_str(text).map_err(|error| bad(&error))?);
        } else if text.starts_with(r#"{"output""#) {
            let record: OutputRecord = serde_json::from_str(text).map_err(|error| bad(&error))?;
            if !crate::names::stays_below(&record.path) || record.path.file_name().is_none() {
                return Err(bad(&"an output lies outside the directory"));
            }
            each(Entry::Output(output.insert(record)))?;
        } else {
            let trailer: Trailer = serde_json::from_str(text).map_err(|error| bad(&error))?;
            // The input has summed the whole file as it went, this line included.
            let mut expected = crc32fast::Hasher::new_with_initial(trailer.end_crc32);
            expected.update(line);
            if !lines.next()?.is_empty() || expected.finalize() != input.crc()? {
                return Err(bad(&"the checksum does not match"));
            }
            break;
        }
    }
    Ok(())
}
