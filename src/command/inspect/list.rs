//! Telling which source is where.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Packed;
use crate::ledger::Entry;
use crate::scan::NameSet;
use crate::storage::Stores;
use crate::{Control, Result};

/// A source, or a part of one, in an output.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Listed {
    /// The output, relative to the directory that was listed.
    #[serde(with = "crate::spell::path")]
    pub output: PathBuf,
    /// Where the source starts in it: in decompressed bytes, or in records if it has those.
    pub offset: u64,
    /// How much of the output it takes, in the same unit.
    pub length: u64,
    /// The source's path or URI when it was packed.
    #[serde(with = "crate::spell::path")]
    pub source: PathBuf,
    /// Its stored size then.
    pub size: u64,
    /// The CRC-32 of those bytes.
    pub crc32: u32,
    /// Whether this is all of it.
    pub whole: bool,
}

/// Calls `each` for the sources of the outputs at or below `path` whose base names match one of
/// the globs in `names`, or for all if there is none.
pub fn list(
    path: impl AsRef<OsStr>,
    names: &[String],
    stores: &Stores,
    control: &Control,
    mut each: impl FnMut(Listed) -> Result<()>,
) -> Result<()> {
    let (packed, names) = (
        Packed::find(path.as_ref(), stores, control)?,
        NameSet::new(names)?,
    );
    // Nothing is shown from a manifest that turns out to be damaged.
    packed.read(Some(&|_| false), &mut |_, _| control.check())?;
    let mut output = PathBuf::new();
    packed.read(
        Some(&|name| names.admits(name)),
        &mut |root, entry| match entry {
            Entry::Output(record) => {
                let file = root.path.join(&record.path);
                let base = if file == packed.at.path {
                    packed.at.parent()
                } else {
                    packed.at.clone()
                };
                output = file.strip_prefix(&base.path).unwrap_or(&file).to_owned();
                control.check()
            }
            Entry::Source(_, dir, source) => each(Listed {
                output: output.clone(),
                offset: source.offset,
                length: source.length,
                source: Path::new(&dir.uri).join(&source.name),
                size: source.version.size,
                crc32: source.crc32,
                whole: source.span.start == 0 && !source.more,
            }),
        },
    )
}
