//! Going over what has been packed: checking it, listing it, and getting the sources back.

mod extract;
mod list;
mod originals;
mod restored;
mod verify;

use std::ffi::OsStr;
use std::io::{self, Read};

pub use extract::{ExtractTo, Extracted, extract};
pub use list::{Listed, list};
pub use verify::{Damage, Verified, verify};

use crate::ledger::{Entry, Ledger, NameFilter};
use crate::scan::{self, Filter, Root};
use crate::storage::{FileKind, Location, Stores};
use crate::{Control, Error, ErrorKind, Result, threads};

/// The outputs at or below one path, whichever ledgers record them.
struct Packed<'a> {
    at: Location,
    ledgers: Vec<Ledger<'a>>,
}

impl<'a> Packed<'a> {
    fn find(path: &OsStr, stores: &'a Stores, control: &Control) -> Result<Self> {
        let at = stores.locate(path)?;
        let missing = |why| Error::new(ErrorKind::NotFound, format!("cannot read {at}: {why}"));
        let stat = at.stat()?.ok_or_else(|| missing("it does not exist"))?;
        let mut roots: Vec<_> = at.path.ancestors().skip(1).map(|dir| at.at(dir)).collect();
        roots.reverse();
        if stat.kind == FileKind::Dir {
            let start = [Root::new(&at.uri(), stores)?];
            let mut below = scan::scan(&start, &Filter::directories_only()?, control)?.ledgers;
            below.sort_by_key(Location::uri);
            roots.extend(below);
        }
        let mut ledgers = Vec::new();
        for root in roots {
            match Ledger::find(stores, &root) {
                Err(error) if error.is(ErrorKind::Denied) && !at.contains(&root) => {}
                found => ledgers.extend(found?),
            }
        }
        let mut within = ledgers.iter().filter(|ledger| at.contains(&ledger.root));
        within.try_for_each(Ledger::check_state)?;
        let packed = Self {
            at: at.clone(),
            ledgers,
        };
        let mut any = packed
            .ledgers
            .iter()
            .any(|ledger| at.contains(&ledger.root));
        if !any {
            packed.read(Some(&|_| false), &mut |_, _| {
                any = true;
                Ok(())
            })?;
        }
        any.then_some(packed).ok_or_else(|| {
            missing("no ledger records any output there; give a directory that was an -opath")
        })
    }

    /// Calls `each` with every entry of an output that should exist, and its ledger's root.
    fn read(
        &self,
        filter: NameFilter,
        each: &mut dyn FnMut(&Location, Entry) -> Result<()>,
    ) -> Result<()> {
        for ledger in &self.ledgers {
            let mut wanted = false;
            ledger.read(filter, &mut |entry| {
                if let Entry::Output(output) = &entry {
                    wanted = output.has_file() && self.at.contains(&ledger.root.join(&output.path));
                }
                if wanted {
                    each(&ledger.root, entry)
                } else {
                    Ok(())
                }
            })?;
        }
        Ok(())
    }

    fn warnings(&self) -> Result<Vec<String>> {
        let mut warnings = Vec::new();
        for ledger in &self.ledgers {
            warnings.extend(ledger.is_interrupted()?.then(|| {
                format!(
                    "a run in {} is committing or has died; its outputs are left out until it is repeated",
                    ledger.root
                )
            }));
        }
        Ok(warnings)
    }
}

fn in_pool<T: Send>(
    path: &OsStr,
    stores: &Stores,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    let remote = stores.split(path)?.0.traits().remote;
    threads::thread_pool(threads::thread_count(None, remote))?.install(work)
}

/// Sums what is read through it.
struct Summed<R>(R, crc32fast::Hasher);

impl<R: Read> Summed<R> {
    fn new(inner: R) -> Self {
        Self(inner, crc32fast::Hasher::new())
    }

    fn crc(self) -> u32 {
        self.1.finalize()
    }
}

impl<R: Read> Read for Summed<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(into)?;
        self.1.update(&into[..read]);
        Ok(read)
    }
}
