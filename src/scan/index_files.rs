//! Which files an index names. Its format does not matter: any word or quoted text may be a path.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bytes::Bytes;
use rayon::prelude::*;

use crate::format::{Codec, codec};
use crate::storage::{FileKind, Location};
use crate::{ErrorKind, Result};

/// How much of an index is read.
const LIMIT: u64 = 256 << 20;
const LONGEST_PATH: usize = 4096;

/// The paths that the indexes of one directory mention.
#[derive(Default)]
pub struct Mentions {
    indexes: Vec<Location>,
    /// Each path and each of its ends, with the number of an index that has it.
    paths: HashMap<Bytes, usize>,
}

impl Mentions {
    /// The index that names the file at `relative` below the directory, other than that file itself.
    pub fn index_naming(&self, relative: &Path) -> Option<&Location> {
        let index = &self.indexes[*self.paths.get(relative.as_os_str().as_bytes())?];
        (index.path.file_name() != Some(relative.as_os_str())).then_some(index)
    }
}

pub fn read(indexes: Vec<Location>) -> Result<Mentions> {
    let contents: Vec<_> = indexes.par_iter().map(text_of).collect::<Result<_>>()?;
    let mut paths = HashMap::new();
    for (number, text) in contents.iter().enumerate() {
        paths.extend(mentioned(text).map(|path| (text.slice_ref(path), number)));
        // `a.parquet.md5` may hold only the checksum of `a.parquet`.
        let owner = indexes[number].path.file_stem().unwrap_or_default();
        if Path::new(owner).extension().is_some() {
            paths.insert(Bytes::copy_from_slice(owner.as_bytes()), number);
        }
    }
    Ok(Mentions { indexes, paths })
}

/// The start of a file that describes others; nothing if it has gone or is closed to us.
pub fn content(file: &Location) -> Result<Bytes> {
    match file.input().and_then(|input| input.head(LIMIT)) {
        Err(error) if !error.is(ErrorKind::Unavailable) => Ok(Bytes::new()),
        content => content,
    }
}

/// An index as UTF-8, without compression or JSON's escapes.
fn text_of(index: &Location) -> Result<Bytes> {
    let mut content = content(index)?;
    if content.starts_with(b"\x1f\x8b") {
        content = codec::decompress(Codec::Gzip, &content, LIMIT).map_or(content, Bytes::from);
    }
    if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(&content) {
        content = encoding.decode(&content).0.into_owned().into();
    }
    if content.contains(&b'\\') {
        let unescape = |quoted: &[u8]| {
            let text = serde_json::from_slice::<String>(&[b"\"", quoted, b"\""].concat());
            text.map_or_else(|_| quoted.to_vec(), String::into_bytes)
        };
        let parts: Vec<_> = content.split(|&byte| byte == b'"').map(unescape).collect();
        content = parts.join(&b'"').into();
    }
    Ok(content)
}

/// The files in and below a directory of indexes.
pub fn files_below(dir: &Location) -> Result<Vec<Location>> {
    let mut files = Vec::new();
    let entries = match dir.entries(|_| false) {
        Err(error) if error.is(ErrorKind::Denied) => Vec::new(),
        entries => entries?,
    };
    for entry in entries {
        match entry.kind {
            FileKind::Dir => files.extend(files_below(&dir.join(entry.name))?),
            FileKind::File => files.push(dir.join(entry.name)),
            _ => {}
        }
    }
    Ok(files)
}

fn mentioned(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let fields = text.split(|byte| byte.is_ascii_control() || b"\"',;|<>".contains(byte));
    let fields = fields
        .map(<[u8]>::trim_ascii)
        .filter(|field| field.len() <= LONGEST_PATH);
    let paths = fields.flat_map(|field| {
        let is_gap = |byte: &u8| b" *()[]".contains(byte);
        // A name may have spaces, as after the checksum on a line of SHA256SUMS.
        let rest = &field[field.iter().position(is_gap).unwrap_or(0)..];
        let rest = &rest[rest.iter().take_while(|byte| is_gap(byte)).count()..];
        // YAML has `name: value`, and a properties file `key=name`.
        let key = field.split(|&byte| byte == b':').next().unwrap_or_default();
        let value = &field[memchr::memchr(b'=', field).map_or(0, |at| at + 1)..];
        field
            .split(is_gap)
            .chain([field, rest, key, value.trim_ascii()])
    });
    paths.filter(|path| !path.is_empty()).flat_map(|path| {
        let below = memchr::memchr_iter(b'/', path).map(move |slash| &path[slash + 1..]);
        below.chain([path])
    })
}
