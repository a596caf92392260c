//! Putting the manifests' records back together into the files that they came from.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use super::Packed;
use crate::format::{self, Place, Unit};
use crate::ledger::{Entry, OutputRecord};
use crate::scan::NameSet;
use crate::storage::Location;
use crate::{Result, names};

/// A source as it was when last read.
pub struct Original {
    /// Unique among the originals, and not yet checked to be harmless.
    pub path: PathBuf,
    pub mode: u32,
    pub mtime: i64,
    /// Its directory kept out users whom its mode lets in.
    pub was_shielded: bool,
    /// In order.
    pub parts: Vec<Part>,
}

pub struct Part {
    /// An index into [`Originals::outputs`].
    pub output: usize,
    pub place: Place,
    pub span: (u64, u64),
    pub crc: u32,
}

#[derive(Default)]
pub struct Originals {
    pub outputs: Vec<(Location, OutputRecord)>,
    pub files: Vec<Original>,
    /// How many have a number in their name because a later source had the same path.
    pub renumbered: u64,
}

impl Original {
    pub fn size(&self) -> u64 {
        self.parts.last().map_or(0, |part| part.span.1)
    }

    /// Whether no part is missing before its last.
    pub fn is_unbroken(&self) -> bool {
        let ends = std::iter::once(0).chain(self.parts.iter().map(|part| part.span.1));
        self.parts
            .iter()
            .zip(ends)
            .all(|(part, end)| part.span.0 == end)
    }
}

impl Originals {
    pub fn read(packed: &Packed, wanted: &NameSet) -> Result<Self> {
        let mut all = Self::default();
        // The parts of one file agree on how it was last seen. Each ledger knows it separately.
        let mut in_parts = HashMap::new();
        // What an empty file gains is recorded as if it were all of it.
        let mut once_empty = HashSet::new();
        packed.read(Some(&|name| wanted.admits(name)), &mut |root, entry| {
            let (decoded, dir, source) = match entry {
                Entry::Source(_, dir, source) => (source.span.unit == Unit::Decoded, dir, source),
                Entry::Output(record) => {
                    all.outputs.push((root.join(&record.path), record.clone()));
                    return Ok(());
                }
            };
            let (last_dir, last_name, version) = source.latest(dir);
            let name = if last_dir == dir.uri {
                last_name
            } else {
                &source.name
            };
            let name = if decoded || source.content_size().is_some() {
                format::decompressed_name(name)
            } else {
                name
            };
            let mut index = all.files.len();
            once_empty
                .extend((source.version.size == 0 && source.seen.is_some()).then_some(version));
            let is_part = source.span.start > 0 || source.more || source.seen.is_some();
            if is_part || once_empty.contains(&version) {
                let key = (
                    root.uri(),
                    last_dir.to_owned(),
                    last_name.to_owned(),
                    version,
                );
                index = *in_parts.entry(key).or_insert(index);
            }
            let mut parts = all
                .files
                .get_mut(index)
                .map_or(Vec::new(), |file| std::mem::take(&mut file.parts));
            parts.reserve_exact(1);
            parts.push(Part {
                output: all.outputs.len() - 1,
                place: source.place(),
                span: source.span.bounds(),
                crc: source.span_crc32,
            });
            let original = Original {
                path: dir.relative.join(name),
                mode: source.mode,
                mtime: source.version.mtime,
                was_shielded: dir.closed,
                parts,
            };
            match all.files.get_mut(index) {
                Some(file) => *file = original,
                None => all.files.push(original),
            }
            Ok(())
        })?;
        (all.files.iter_mut()).for_each(|file| file.parts.sort_by_key(|part| part.span));
        all.make_paths_unique();
        Ok(all)
    }

    /// Of sources that had one path at different times, the last keeps it.
    fn make_paths_unique(&mut self) {
        let mut taken = HashSet::with_capacity(self.files.len());
        let indexes = (0..self.files.len()).rev();
        let clashing: Vec<_> = indexes
            .filter(|&i| !taken.insert(self.files[i].path.as_os_str()))
            .collect();
        let (mut alternatives, mut renamed) = (HashMap::new(), Vec::new());
        for index in clashing {
            let path = &self.files[index].path;
            let name = path.file_name().unwrap_or_default();
            let names = alternatives
                .entry(path)
                .or_insert_with(|| names::alternatives(name));
            let mut paths = names.map(|name| path.with_file_name(name));
            renamed.extend(
                paths
                    .find(|path| !taken.contains(path.as_os_str()))
                    .map(|path| (index, path)),
            );
        }
        drop(alternatives);
        self.renumbered = renamed.len() as u64;
        for (index, path) in renamed {
            self.files[index].path = path;
        }
    }
}
