//! The hidden names that we give our own files. All start with a dot and have no `=`, so that
//! Hadoop and Spark pass over them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Component, Path};

/// The ledger's directory, at the output root.
pub const LEDGER: &str = ".combiner";

const PREFIX: &str = ".cmb-";
const STAGED: &str = ".new";
const CLAIM: &str = ".claim";
/// The most bytes in a name.
const LONGEST: usize = 255;

/// An id that no other file of ours has, and that sorts by time.
pub fn fresh_id() -> String {
    let micros = jiff::Timestamp::now().as_microsecond();
    format!("{micros:013x}{:08x}", fastrand::u32(..))
}

/// An id that is the same whenever `uri` is.
pub fn id_of(uri: &OsStr) -> String {
    format!("{:032x}", twox_hash::XxHash3_128::oneshot(uri.as_bytes()))
}

/// A fresh id for an output in `dir`, which names the ledger in `root` as its owner.
pub fn output_id(root: &Path, dir: &Path) -> String {
    fresh_id() + &owner_tag(root, dir)
}

/// Whether `file` is an unfinished output of the ledger in `root`. No other ledger may remove it:
/// its owner's recovery would take it for published.
pub fn is_staged_by(root: &Path, file: &Path) -> bool {
    let (Some(dir), Some(name)) = (file.parent(), file.file_name()) else {
        return false;
    };
    is_ours(name, &(owner_tag(root, dir) + STAGED))
}

/// Where it can, the tag says how many levels up the ledger is, which holds when the tree is moved.
fn owner_tag(root: &Path, dir: &Path) -> String {
    match dir.strip_prefix(root) {
        Ok(below) => format!("-up{}", below.iter().count()),
        Err(_) => format!("-{}", id_of(root.as_os_str())),
    }
}

/// The name of a file that is not yet complete.
pub fn staged(id: &str) -> String {
    format!("{PREFIX}{id}{STAGED}")
}

/// The ledger's root that the tag in an [`output_id`] points to from `dir`, if it lies above.
pub fn owner_above<'a>(dir: &'a Path, id: &str) -> Option<&'a Path> {
    dir.ancestors().nth(id.rsplit_once("-up")?.1.parse().ok()?)
}

/// The name of a source on its way out. It holds the id of its swap and the source's own name, so
/// that the source can be put back without a ledger. Format version 1 gives no name.
pub fn claim(id: &str, number: usize, name: Option<&OsStr>) -> OsString {
    let mut claim = format!("{PREFIX}{id}-{number}").into_bytes();
    if let Some(name) = name.map(OsStr::as_bytes) {
        claim.push(b'.');
        let excess = (claim.len() + name.len() + CLAIM.len()).saturating_sub(LONGEST);
        let start = (excess..name.len()).find(|&at| excess == 0 || name[at] & 0xc0 != 0x80);
        claim.extend(&name[start.unwrap_or(excess)..]);
    }
    claim.extend(CLAIM.bytes());
    OsString::from_vec(claim)
}

/// The id and the source's name in a [`claim`]. A very long name lacks its start.
pub fn parse_claim(claim: &OsStr) -> Option<(&str, &OsStr)> {
    let inside = claim.as_bytes().strip_prefix(PREFIX.as_bytes())?;
    let inside = inside.strip_suffix(CLAIM.as_bytes())?;
    let (numbered, name) = inside.split_at(memchr::memchr(b'.', inside)?);
    let (id, _) = str::from_utf8(numbered).ok()?.rsplit_once('-')?;
    Some((id, OsStr::from_bytes(&name[1..])))
}

/// When a [`fresh_id`] was made, in nanoseconds since 1970.
pub fn time_of(id: &str) -> Option<i64> {
    i64::from_str_radix(id.get(..13)?, 16)
        .ok()?
        .checked_mul(1000)
}

/// A path's directory and its base name.
pub fn split(path: &Path) -> (&Path, &OsStr) {
    (
        path.parent().unwrap_or(Path::new("")),
        path.file_name().unwrap_or_default(),
    )
}

pub fn is_staged(name: &OsStr) -> bool {
    is_ours(name, STAGED)
}

pub fn is_claim(name: &OsStr) -> bool {
    is_ours(name, CLAIM)
}

fn is_ours(name: &OsStr, suffix: &str) -> bool {
    name.as_bytes().starts_with(PREFIX.as_bytes()) && name.as_bytes().ends_with(suffix.as_bytes())
}

/// The name of the checksum file that Hadoop keeps beside a local file.
pub fn sidecar(name: &OsStr) -> OsString {
    [".".as_ref(), name, ".crc".as_ref()].into_iter().collect()
}

/// The file that `name` is the [`sidecar`] of.
pub fn sidecar_owner(name: &OsStr) -> Option<&OsStr> {
    let owner = name.as_bytes().strip_prefix(b".")?.strip_suffix(b".crc")?;
    Some(OsStr::from_bytes(owner))
}

/// Whether Hadoop and Spark pass over this name.
pub fn is_hidden(name: &OsStr) -> bool {
    matches!(name.as_bytes(), [b'.' | b'_', ..])
}

/// Whether they, or Kafka Connect, keep no finished data in a directory of this name.
pub fn is_hidden_dir(name: &OsStr) -> bool {
    let is_read = name.as_bytes().starts_with(b"_") && is_partition(name);
    is_hidden(name) && !is_read || name == "+tmp"
}

/// Whether a directory's name is a partition's `key=value`.
pub fn is_partition(name: &OsStr) -> bool {
    matches!(name.as_bytes().iter().position(|&b| b == b'='), Some(1..))
}

/// Whether joining `path` to a directory gives a place inside that directory.
pub fn stays_below(path: &Path) -> bool {
    (path.components()).all(|component| matches!(component, Component::Normal(_)))
}

/// `name` itself, then `name` with `-1`, `-2`, ... before its extension.
pub fn alternatives(name: &OsStr) -> impl Iterator<Item = OsString> {
    (0..).map(move |number| alternative(name, number))
}

/// One of the [`alternatives`].
pub fn alternative(name: &OsStr, number: u64) -> OsString {
    if number == 0 {
        return name.to_owned();
    }
    let extension = extension(name);
    let stem = &name.as_bytes()[..name.len() - extension.len()];
    let mut numbered = OsStr::from_bytes(stem).to_owned();
    numbered.push(format!("-{number}{extension}"));
    suffixed(&numbered, "")
}

/// `name` and then `suffix`. If no file can have so long a name, it is shortened near its start,
/// which keeps its number and its extension.
pub fn suffixed(name: &OsStr, suffix: &str) -> OsString {
    const HEAD: usize = 32;
    let mut name = [name.as_bytes(), suffix.as_bytes()].concat();
    if name.len() > LONGEST {
        let starts_character = |&at: &usize| name[at] & 0xc0 != 0x80;
        let tail = name.len() - (LONGEST - HEAD);
        let from = (HEAD - 3..=HEAD).rfind(starts_character).unwrap_or(HEAD);
        let to = (tail..=tail + 3).find(starts_character).unwrap_or(tail);
        name.drain(from..to);
    }
    OsString::from_vec(name)
}

/// The extensions of text that is a run of records.
const RECORD_EXTENSIONS: [&str; 16] = [
    "csv", "dat", "data", "del", "err", "json", "jsonl", "log", "ndjson", "out", "psv", "tab",
    "tbl", "text", "tsv", "txt",
];

/// Extensions that look like ids, or say what became of the log that they follow.
const ODD_EXTENSIONS: [&str; 22] = [
    "bak",
    "base64",
    "completed",
    "crc",
    "done",
    "f90",
    "idx",
    "index",
    "lock",
    "m3u8",
    "md5",
    "mt940",
    "offset",
    "old",
    "p12",
    "pos",
    "sha1",
    "sha256",
    "sha512",
    "swp",
    "x12",
    "x509",
];

fn is_among(word: &[u8], known: &[&str]) -> bool {
    (known.iter()).any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
}

/// A file's extension as readers glob for it, such as `.log` or `.csv.gz`; empty if it has none.
/// A number or an id, as in `app.log.1`, `access.log.web07` or `E2AB.cfcd2084`, is no extension.
pub fn extension(name: &OsStr) -> &str {
    let name = name.as_bytes();
    let mut start = last_extension(name);
    let before = last_extension(&name[..start]);
    if start < name.len() && (is_codec(&name[start..]) || is_codec(&name[before..start])) {
        start = before;
    }
    str::from_utf8(&name[start..]).unwrap_or_default()
}

/// Where the last extension starts, with its dot; the end if there is none.
fn last_extension(name: &[u8]) -> usize {
    let dot = name.iter().rposition(|&b| b == b'.').unwrap_or(0);
    let word = name.get(dot + 1..).unwrap_or_default();
    let is_word = word.first().is_some_and(u8::is_ascii_alphabetic)
        && word.len() <= 10
        && word.iter().all(u8::is_ascii_alphanumeric);
    let is_id = || {
        word.iter().filter(|byte| byte.is_ascii_digit()).count() > 1
            || word.len() >= 6 && word.iter().all(u8::is_ascii_hexdigit)
            // A host's name.
            || name[..dot].ends_with(b".log")
    };
    let is_known = || {
        is_among(word, &RECORD_EXTENSIONS)
            || is_among(word, &ODD_EXTENSIONS)
            || is_among(
                word,
                &["avro", "html", "orc", "parquet", "seq", "xml", "xz", "zip"],
            )
            || is_codec(&name[dot..])
    };
    if dot > 0 && is_word && (!is_id() || is_known()) {
        dot
    } else {
        name.len()
    }
}

/// Whether a text file of this name is taken to be a run of records: a log, a table, or a job's
/// part with no extension.
pub fn is_for_records(name: &OsStr) -> bool {
    let extension = without_codec(extension(name));
    (extension.strip_prefix('.')).is_none_or(|word| is_among(word.as_bytes(), &RECORD_EXTENSIONS))
}

/// Whether `word` stands after one of a name's dots.
pub fn has_part(name: &OsStr, word: &str) -> bool {
    let mut parts = name.as_bytes().split(|&byte| byte == b'.').skip(1);
    parts.any(|part| is_among(without_date(part), &[word]))
}

/// A word of a name without what logrotate's `dateext` adds, as in `log-20260131`.
pub fn without_date(word: &[u8]) -> &[u8] {
    let is_date = |rest: &[u8]| rest.iter().all(|b| b.is_ascii_digit() || *b == b'-');
    match memchr::memchr(b'-', word) {
        Some(dash) if is_date(&word[dash..]) => &word[..dash],
        _ => word,
    }
}

/// An [`extension`] without a codec that only describes what is inside, as in `.snappy.parquet`.
pub fn without_inner_codec(extension: &str) -> &str {
    match extension.rfind('.') {
        Some(last) if is_codec(&extension.as_bytes()[..last]) => &extension[last..],
        _ => extension,
    }
}

/// An [`extension`] without the part that names a codec.
pub fn without_codec(extension: &str) -> String {
    let parts = extension.split('.').skip(1).map(|part| format!(".{part}"));
    parts.filter(|part| !is_codec(part.as_bytes())).collect()
}

fn is_codec(extension: &[u8]) -> bool {
    [
        ".gz", ".gzip", ".bz2", ".zst", ".zstd", ".snappy", ".lz4", ".deflate", ".zlib",
    ]
    .iter()
    .any(|codec| extension.eq_ignore_ascii_case(codec.as_bytes()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn extensions_are_what_readers_glob_for() {
        for (name, extension) in [
            ("app.2027-01-02.log", ".log"),
            ("a.csv.gz", ".csv.gz"),
            ("a.gz", ".gz"),
            ("part-0-x.c000.snappy.parquet", ".snappy.parquet"),
            ("host.example.parquet", ".parquet"),
            ("000000_0", ""),
            ("FlumeData.1700000000", ""),
            (".profile", ""),
            ("E2AB.2026-01-01-00.cfcd2084.gz", ".gz"),
            ("E2AB.2026-01-01-00.abcdefab.gz", ".gz"),
            ("access.log.web07", ""),
            ("access.log.alpha", ""),
            ("access.log.gz", ".log.gz"),
            ("access.log.sha256", ".sha256"),
            ("song.mp3", ".mp3"),
        ] {
            assert_eq!(super::extension(name.as_ref()), extension, "{name}");
        }
    }
}
