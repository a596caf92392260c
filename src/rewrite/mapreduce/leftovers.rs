//! Finished work that no commit has taken, mostly that of a driver that was killed.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::spool::{self, Spool};
use super::wire::Receipt;
use crate::rewrite::Omission;
use crate::storage::{Location, Writer};
use crate::{ErrorKind, Result, names};

pub struct Leftovers {
    root: Location,
    spools: Vec<Spool>,
    receipts: HashMap<u128, Receipt>,
    paths: HashSet<PathBuf>,
    /// How many sources the order had that began with the source of this id.
    pub extents: HashMap<u64, usize>,
}

impl Leftovers {
    /// Shuts the root's spools. Unless they are `wanted`, their outputs count as litter.
    pub fn take(root: &Location, wanted: bool) -> Result<Self> {
        let mut leftovers = Self {
            root: root.clone(),
            spools: Vec::new(),
            receipts: HashMap::new(),
            paths: HashSet::new(),
            extents: HashMap::new(),
        };
        for spool in Spool::all(root)? {
            let spool = spool.shut(root)?;
            let done = match spool.contents() {
                // Another user's, who alone can remove it.
                Err(error) if error.is(ErrorKind::Denied) => continue,
                contents => contents?.done,
            };
            if !wanted {
                spool.remove()?;
                continue;
            }
            for shard in done {
                let receipts: Vec<Receipt> = match spool.read(&spool::done(shard)) {
                    Err(error) if error.is(ErrorKind::BadData) => continue,
                    receipts => receipts?.unwrap_or_default(),
                };
                for receipt in receipts {
                    if leftovers.is_sound(&receipt) {
                        leftovers.add(receipt);
                    }
                }
            }
            leftovers.spools.push(spool);
        }
        Ok(leftovers)
    }

    /// Whether its outputs are as they were written. A source that failed or was skipped then
    /// deserves another try.
    fn is_sound(&self, receipt: &Receipt) -> bool {
        let mut omitted = receipt.results.iter().flat_map(|result| &result.omitted);
        let states = self.root.storage.inspect_many(&receipt.paths(&self.root));
        let mut outputs = receipt.outputs().zip(states);
        omitted.all(|(_, omission)| matches!(omission, Omission::Replan(_)))
            && outputs.all(|(output, state)| state.ok() == Some((output.version, Writer::None)))
    }

    pub fn add(&mut self, receipt: Receipt) {
        self.paths.extend(receipt.paths(&self.root));
        self.extents.insert(receipt.extent.0, receipt.extent.1);
        self.receipts.insert(receipt.key, receipt);
    }

    pub fn paths(&self) -> HashSet<PathBuf> {
        self.paths.clone()
    }

    pub fn holds(&self, staged: &Path) -> bool {
        self.paths.contains(staged)
    }

    pub fn get(&self, key: u128) -> Option<&Receipt> {
        self.receipts.get(&key)
    }

    /// Takes out a receipt. Its outputs get new names, out of reach of a driver that lost its lock
    /// but lives on.
    pub fn adopt(&mut self, key: u128) -> Result<Option<Receipt>> {
        let Some(mut receipt) = self.receipts.remove(&key) else {
            return Ok(None);
        };
        let dir = self.root.join(&receipt.dir);
        for output in receipt
            .results
            .iter_mut()
            .flat_map(|result| &mut result.outputs)
        {
            let old = dir.join(names::staged(&output.id));
            output.id = names::output_id(&self.root.path, &dir.path);
            old.rename_to(&dir.join(names::staged(&output.id)).path)?;
            self.paths.remove(&old.path);
        }
        Ok(Some(receipt))
    }

    pub fn discard(self) -> Result<()> {
        let paths: Vec<_> = self.paths.into_iter().collect();
        self.root.remove_all(&paths)?;
        self.spools.into_iter().try_for_each(Spool::remove)
    }
}
