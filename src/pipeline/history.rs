//! What earlier runs have packed of the files that are here now.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::path::Path;

use rayon::prelude::*;

use super::index::Index;
use crate::format::Heading;
use crate::ledger::{Amendments, Entry, Ledger, OutputRecord, OwnedOutput, Seen, SourceKey};
use crate::plan::Item;
use crate::scan::{FileId, Listing};
use crate::storage::{Location, Version};
use crate::write::Aside;
use crate::{Control, ErrorKind, Result};

const NOWHERE: u32 = u32::MAX;

/// An output that the root's ledger records.
pub struct Known {
    pub record: OutputRecord,
    /// Its file, if that is still there. Filled in by the survey of the destination.
    pub present: Option<Version>,
    /// How many of its source records are of files in the listing.
    pub sources_here: u64,
    /// One of its sources that no listed file holds, if there is any.
    pub orphan: Option<OsString>,
}

impl Known {
    /// Whether its data is still in the destination, or has gone on from there.
    pub fn counts(&self) -> bool {
        self.present.is_some() || self.record.superseded || self.record.delivered
    }
}

/// A stretch of a listed file that an output holds.
#[derive(Clone, Copy)]
struct Part {
    output: u32,
    span: (u64, u64),
    /// Nothing of the file, as it is now, comes after it.
    last: bool,
}

/// A record that only the file's content can confirm.
struct Doubt {
    part: Part,
    key: (SourceKey, u64, u32),
    path: OsString,
    only_candidate: bool,
}

#[derive(Default)]
pub struct History {
    pub outputs: Vec<Known>,
    /// For each listed file, the output that holds all of it. Empty if the ledger is.
    whole: Vec<u32>,
    parts: HashMap<FileId, Vec<Part>>,
    /// Files that may have been packed, and could not be read to tell.
    pub unreadable: Vec<(FileId, Aside)>,
    pub amendments: Amendments,
}

impl History {
    /// `entries` goes over the ledger's records.
    pub fn read(
        entries: impl FnOnce(&mut dyn FnMut(Entry) -> Result<()>) -> Result<()>,
        listing: &Listing,
        index: &Index,
        control: &Control,
    ) -> Result<Self> {
        let mut history = Self::default();
        let mut doubts = BTreeMap::<FileId, Vec<Doubt>>::new();
        entries(&mut |entry| {
            let (dir, source) = match entry {
                Entry::Source(_, dir, source) => (dir, source),
                Entry::Output(record) => {
                    history.whole.resize(listing.files.len(), NOWHERE);
                    history.outputs.push(Known {
                        record: record.clone(),
                        present: None,
                        sources_here: 0,
                        orphan: None,
                    });
                    return control.check();
                }
            };
            let output = history.outputs.len() - 1;
            let (dir, name, version) = source.latest(dir);
            let path = || [dir, "/".as_ref(), name].into_iter().collect();
            let found = (!source.gone).then(|| index.successor(dir, name, version));
            let Some(id) = found
                .flatten()
                .filter(|&id| listing.file(id).version.size >= source.size)
            else {
                history.outputs[output].orphan.get_or_insert_with(path);
                return Ok(());
            };
            let file = listing.file(id);
            let part = Part {
                output: output as u32,
                span: source.span(),
                last: !source.more && file.version.size == source.size,
            };
            // HDFS has no ctime to show that a file was renamed.
            if file.version == version && (version.ctime != 0 || index.at(dir, name) == Some(id)) {
                history.add(id, part);
            } else {
                let key = (
                    SourceKey::new(dir, name, version.id),
                    source.size,
                    source.crc32,
                );
                // Nothing tells which of several hard links a renamed one has become.
                let renamed = index.at(dir, name) != Some(id);
                let links: Vec<_> = index.hard_links(id).take_while(|_| renamed).collect();
                for &file in links.iter().chain([&id]) {
                    doubts.entry(file).or_default().push(Doubt {
                        part,
                        key,
                        path: path(),
                        only_candidate: links.is_empty(),
                    });
                }
            }
            Ok(())
        })?;
        history.resolve(doubts, listing, control)?;
        Ok(history)
    }

    fn add(&mut self, file: FileId, part: Part) {
        self.outputs[part.output as usize].sources_here += 1;
        match &mut self.whole[file as usize] {
            whole @ &mut NOWHERE if part.span.0 == 0 && part.last => *whole = part.output,
            _ => self.parts.entry(file).or_default().push(part),
        }
    }

    /// A record holds if its file still starts with the bytes that were read then.
    fn resolve(
        &mut self,
        doubts: BTreeMap<FileId, Vec<Doubt>>,
        listing: &Listing,
        control: &Control,
    ) -> Result<()> {
        let check = |(file, mut doubts): (FileId, Vec<Doubt>)| {
            doubts.sort_by_key(|doubt| doubt.key.1);
            // A file that was packed whole as it is now has replaced whatever had its name before.
            let crcs = match self.whole[file as usize] {
                NOWHERE => control
                    .check()
                    .and_then(|()| prefix_crcs(&listing.location(file), &doubts)),
                _ => Ok(Vec::new()),
            };
            (file, doubts, crcs)
        };
        let checked: Vec<_> = doubts.into_par_iter().map(check).collect();
        for (file, doubts, crcs) in checked {
            let crcs = crcs.or_else(|error| {
                self.unreadable.push((file, Aside::from_error(error)?));
                Result::<_>::Ok(Vec::new())
            })?;
            for (at, doubt) in doubts.into_iter().enumerate() {
                if crcs.get(at) != Some(&doubt.key.2) {
                    (self.outputs[doubt.part.output as usize].orphan).get_or_insert(doubt.path);
                    continue;
                }
                self.add(file, doubt.part);
                let seen = Seen {
                    dir: listing.dir_of(file).location.uri(),
                    name: listing.file(file).name.to_os_string(),
                    version: listing.file(file).version,
                };
                if doubt.only_candidate {
                    self.amendments.seen.insert(doubt.key, seen);
                }
            }
        }
        Ok(())
    }

    fn parts_of(&self, file: FileId) -> impl Iterator<Item = Part> {
        let whole = self.whole.get(file as usize).filter(|&&o| o != NOWHERE);
        let whole = whole.map(|&output| Part {
            output,
            span: (0, u64::MAX),
            last: true,
        });
        let parts = (!self.parts.is_empty())
            .then(|| self.parts.get(&file))
            .flatten();
        let parts = whole
            .into_iter()
            .chain(parts.into_iter().flatten().copied());
        parts.filter(|part| self.outputs[part.output as usize].counts())
    }

    /// How the tables that earlier runs wrote start, by output directory.
    pub fn headings(&self) -> HashMap<&Path, Vec<Heading>> {
        let mut headings = HashMap::<_, Vec<_>>::new();
        for Known { record, .. } in &self.outputs {
            if let Some(heading) = &record.heading {
                let dir = record.path.parent().unwrap_or(Path::new(""));
                headings.entry(dir).or_default().push(heading.clone());
            }
        }
        headings
    }

    /// The indexes of the outputs that hold any of `file`.
    pub fn holders(&self, file: FileId) -> impl Iterator<Item = usize> {
        self.parts_of(file).map(|part| part.output as usize)
    }

    /// Adds the stretches of `file` that no output holds to `items`.
    pub fn remaining(&self, file: FileId, items: &mut Vec<Item>) {
        let mut parts: Vec<_> = self.parts_of(file).collect();
        parts.sort_by_key(|part| part.span);
        let mut reached = 0;
        for part in parts {
            if part.span.0 > reached {
                let wanted = (reached, part.span.0);
                items.push(Item { file, wanted });
            }
            if part.last {
                return;
            }
            reached = reached.max(part.span.1);
        }
        let wanted = (reached, u64::MAX);
        items.push(Item { file, wanted });
    }
}

/// The CRC-32 of the file's start, for the size of each doubt. The sizes ascend.
fn prefix_crcs(file: &Location, doubts: &[Doubt]) -> Result<Vec<u32>> {
    let input = file.input()?;
    doubts
        .iter()
        .map(|doubt| input.crc_of_start(doubt.key.1))
        .collect()
}

/// An output of any ledger that the run has met.
pub struct Recognised {
    pub owner: OwnedOutput,
    pub in_place: bool,
    /// Whether the listing has sources of it too, so that packing it would double them.
    pub doubles: bool,
}

/// The outputs of other roots' ledgers, by URI.
pub fn outputs_of_others<'a>(
    ledgers: impl Iterator<Item = &'a Ledger<'a>>,
    index: &Index,
) -> Result<HashMap<OsString, Recognised>> {
    let mut outputs = HashMap::new();
    for ledger in ledgers {
        let mut uri = OsString::new();
        let read = ledger.read(None, &mut |entry| {
            match entry {
                Entry::Output(record) if !record.superseded => {
                    uri = ledger.root.join(&record.path).uri();
                    outputs.insert(uri.clone(), Recognised::new(&ledger.root, record, false));
                }
                Entry::Source(record, dir, source) if !record.superseded && !source.gone => {
                    let (dir, name, version) = source.latest(dir);
                    let here = index.successor(dir, name, version).is_some();
                    (outputs.get_mut(&uri).into_iter()).for_each(|output| output.doubles |= here);
                }
                _ => {}
            }
            Ok(())
        });
        // Someone else's private manifests are of outputs that we cannot read either.
        read.or_else(|error| {
            if error.is(ErrorKind::Denied) {
                Ok(())
            } else {
                Err(error)
            }
        })?;
    }
    Ok(outputs)
}

impl Recognised {
    pub fn new(root: &Location, record: &OutputRecord, doubles: bool) -> Self {
        let (root, id) = (root.uri(), record.id.clone());
        Self {
            owner: OwnedOutput { root, id },
            in_place: record.in_place,
            doubles,
        }
    }
}
