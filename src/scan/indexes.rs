//! Which files an index names. Its format does not matter: any word or quoted text may be a path.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bytes::Bytes;
use rayon::prelude::*;

use crate::storage::Location;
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
    let contents: Vec<_> = indexes.par_iter().map(content).collect::<Result<_>>()?;
    let mut paths = HashMap::new();
    for (number, text) in contents.iter().enumerate() {
        paths.extend(mentioned(text).map(|path| (text.slice_ref(path), number)));
    }
    Ok(Mentions { indexes, paths })
}

/// The start of a file that describes others; nothing if it has gone or is closed to us.
pub fn content(file: &Location) -> Result<Bytes> {
    match file.input().and_then(|input| input.head(LIMIT)) {
        Err(error) if !error.is(ErrorKind::Unavailable) => Ok(Bytes::new()),
        // JSON may escape the slashes of a path.
        Ok(text) if text.contains(&b'\\') => Ok(text.into_iter().filter(|&b| b != b'\\').collect()),
        text => text,
    }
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
        field.split(is_gap).chain([field, rest])
    });
    paths.filter(|path| !path.is_empty()).flat_map(|path| {
        let below = memchr::memchr_iter(b'/', path).map(move |slash| &path[slash + 1..]);
        below.chain([path])
    })
}
