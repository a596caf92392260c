//! Finding the listed files that are outputs, of the root's ledger or of another.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::Path;

use super::options::Scope;
use crate::destination::commit::{NestedLedgers, OwnedOutput};
use crate::ledger::{Entry, History, Ledger, OutputRecord, Purpose};
use crate::scan::{FileId, Index};
use crate::storage::Location;
use crate::{ErrorKind, Result, names};

pub type Outputs = HashMap<FileId, Recognised>;

/// An output of any ledger that the run has met.
pub struct Recognised {
    pub owner: OwnedOutput,
    pub in_place: bool,
    /// As it was written.
    pub size: u64,
    /// Whether the listing has sources of it too, so that packing it would double them.
    pub doubles: bool,
}

impl Recognised {
    fn new(root: &Location, record: &OutputRecord, doubles: bool) -> Self {
        let (root, id) = (root.uri(), record.id.clone());
        Self {
            owner: OwnedOutput { root, id },
            in_place: record.purpose == Purpose::InPlace,
            size: record.size,
            doubles,
        }
    }
}

/// The outputs of other roots' ledgers, by URI.
pub fn outputs_of_others<'a, 'l: 'a>(
    ledgers: impl Iterator<Item = &'a Ledger<'l>>,
    index: &Index,
) -> Result<HashMap<OsString, Recognised>> {
    let mut outputs = HashMap::new();
    for ledger in ledgers {
        let mut uri = OsString::new();
        let read = ledger.read(None, &mut |entry| {
            match entry {
                Entry::Output(record) if record.has_file() => {
                    uri = ledger.root.join(&record.path).uri();
                    outputs.insert(uri.clone(), Recognised::new(&ledger.root, record, false));
                }
                Entry::Source(record, dir, source) if record.has_file() && !source.is_gone() => {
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

pub fn recognise(scope: Scope, ledgers: &NestedLedgers, history: &History) -> Result<Outputs> {
    let (options, root) = (scope.options, &scope.options.root);
    // Only a ledger in or above the scanned directories can have outputs among the sources.
    let scanned: HashSet<_> = scope.listing.ledgers.iter().map(Location::uri).collect();
    let is_near = |ledger: &&Ledger| {
        let mut bases = options.roots.iter().map(|root| &root.base);
        scanned.contains(&ledger.root.uri())
            || bases.any(|base| ledger.root.contains(base) && base.contains(root))
    };
    let mut outputs = outputs_of_others(ledgers.others.values().filter(is_near), scope.index)?;
    let mut compacted = HashSet::new();
    for past in history.outputs.iter().filter(|past| past.is_own()) {
        let file = root.join(&past.record.path);
        let doubles = !options.is_in_place() || past.sources_here > 0;
        let own = || Recognised::new(root, &past.record, doubles);
        if past.record.superseded.is_some() {
            compacted.insert(file.parent().uri());
        } else if past.present().is_some() {
            outputs.insert(file.uri(), own());
        } else if past.found.is_some() && !past.record.purpose.outlasts_file() {
            outputs.entry(file.uri()).or_insert_with(own);
        }
    }
    let listed = outputs.into_iter().filter_map(|(uri, mut output)| {
        let (dir, name) = names::split(Path::new(&uri));
        let file = scope.index.at(dir.as_os_str(), name)?;
        // What a compaction from above made of our outputs holds our sources just the same.
        output.doubles |=
            !options.is_in_place() && output.in_place && compacted.contains(dir.as_os_str());
        Some((file, output))
    });
    Ok(listed.collect())
}
