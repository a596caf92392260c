//! Hadoop Archives, version 3: parts that hold files end to end, and two indexes of them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Write;
use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::format::{Assembler, Block, Merger, Out, Piece};
use crate::{Error, Result};

/// The name of the index of files and directories.
pub const INDEX: &str = "_index";
/// The name of the index of that index.
pub const MASTER_INDEX: &str = "_masterindex";

const LINES_PER_RANGE: usize = 1000;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'.')
    .remove(b'-')
    .remove(b'*')
    .remove(b'_');

/// A file in an archive.
#[derive(Clone, Debug)]
pub struct Entry {
    /// Its path below the archive's root, without a leading slash.
    pub path: String,
    /// The name of the part that holds it.
    pub part: Arc<str>,
    /// Where it starts in that part.
    pub offset: u64,
    /// Its size.
    pub length: u64,
    /// When it was last changed, in milliseconds since 1970.
    pub mtime: i64,
    /// Its permission bits.
    pub mode: u32,
}

/// Fails for a relative path that Hadoop could not open a member by.
pub(super) fn check_path(path: &[u8]) -> Result<()> {
    // One colon makes Hadoop fail to list the whole directory.
    if str::from_utf8(path).is_err() || path.contains(&b':') {
        return Err(Error::unsupported(
            "Hadoop cannot read an archive with a path that has a colon or is not UTF-8; \
             --format sequence can hold it",
        ));
    }
    Ok(())
}

/// The content of [`INDEX`] and of [`MASTER_INDEX`], for entries that come oldest first.
///
/// An entry whose path is taken, by a later one or by a directory, is listed as `path.~N~`.
pub fn indexes(mut entries: Vec<Entry>) -> (String, String) {
    make_unique(&mut entries);
    let mut lines = Vec::new();
    let mut directories = BTreeMap::from([("", Directory::default())]);
    for entry in &entries {
        let Entry {
            part,
            offset,
            length,
            ..
        } = entry;
        let properties = properties(entry.mtime, entry.mode);
        lines.push(line(
            &entry.path,
            format!("file {part} {offset} {length} {properties}"),
        ));
        enter(&mut directories, entry);
    }
    for (path, directory) in &directories {
        let mut rest = format!("dir {} 0 0", properties(directory.mtime, 0o755));
        for child in &directory.children {
            let _ = write!(rest, " {}", encode(child));
        }
        lines.push(line(path, rest));
    }
    lines.sort_unstable();

    let (mut index, mut master, mut first_hash) = (String::new(), "3 \n".to_owned(), 0);
    for range in lines.chunks(LINES_PER_RANGE) {
        let (start, last_hash) = (index.len(), range[range.len() - 1].0);
        index.extend(range.iter().map(|(_, line)| &line[..]));
        let _ = writeln!(master, "{first_hash} {last_hash} {start} {} ", index.len());
        first_hash = last_hash;
    }
    (index, master)
}

fn make_unique(entries: &mut [Entry]) {
    let mut taken = HashSet::new();
    for Entry { path, .. } in &*entries {
        for (slash, _) in path.rmatch_indices('/') {
            if !taken.insert(path[..slash].to_owned()) {
                break;
            }
        }
    }
    let losers = entries.iter_mut().rev();
    let losers: Vec<_> = losers.filter(|e| !taken.insert(e.path.clone())).collect();
    let mut counts = BTreeMap::new();
    for entry in losers.into_iter().rev() {
        let count = counts.entry(entry.path.clone()).or_insert(0);
        entry.path = loop {
            *count += 1;
            let numbered = format!("{}.~{count}~", entry.path);
            if taken.insert(numbered.clone()) {
                break numbered;
            }
        };
    }
}

#[derive(Default)]
struct Directory<'a> {
    children: BTreeSet<&'a str>,
    /// That of the newest file below it.
    mtime: i64,
}

/// Notes an entry in every directory above it.
fn enter<'a>(directories: &mut BTreeMap<&'a str, Directory<'a>>, entry: &'a Entry) {
    let mut path = &entry.path[..];
    while !path.is_empty() {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        let directory = directories.entry(parent).or_default();
        directory.children.insert(name);
        directory.mtime = directory.mtime.max(entry.mtime);
        path = parent;
    }
}

/// A line of the index, after the hash that it is sorted by: Java's, of the absolute path.
fn line(path: &str, rest: String) -> (u32, String) {
    let path = format!("/{path}");
    let step = |hash: u32, unit| hash.wrapping_mul(31).wrapping_add(u32::from(unit));
    let hash = path.encode_utf16().fold(0, step) & 0x7fff_ffff;
    (hash, format!("{} {rest} \n", encode(&path)))
}

/// Hadoop reports the owner and group of the index for every member, and never reads these.
fn properties(mtime: i64, mode: u32) -> String {
    format!("{mtime}+{mode}+nobody+nobody")
}

/// As Java's `URLEncoder` does.
fn encode(text: &str) -> String {
    let encoded = utf8_percent_encode(text, ESCAPED).to_string();
    encoded.replace("%20", "+")
}

pub(super) struct Parts;

impl Merger for Parts {
    fn is_verbatim(&self) -> bool {
        true
    }

    fn encode(&self, pieces: &[Piece]) -> Result<Block> {
        Ok(Block {
            chunks: pieces.iter().map(|piece| piece.data.clone()).collect(),
            ..Block::default()
        })
    }

    fn start(&self) -> Result<Box<dyn Assembler>> {
        Ok(Box::new(Part { size: 0 }))
    }
}

struct Part {
    size: u64,
}

impl Assembler for Part {
    fn size_with(&self, block: &Block) -> u64 {
        self.size + block.size()
    }

    fn append(&mut self, block: Block, out: &mut dyn Out) -> Result<u64> {
        out.put(&block.chunks, block.crc)?;
        self.size += block.size();
        Ok(self.size - block.size())
    }

    fn finish(self: Box<Self>, _out: &mut dyn Out) -> Result<()> {
        Ok(())
    }
}
