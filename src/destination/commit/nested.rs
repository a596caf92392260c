//! A root's ledger together with those above and below it.
//!
//! A run takes its own lock first and then tries each other's for a moment. Of two runs whose
//! roots nest, the later one therefore always finds the other's lock taken, and no run needs to
//! hold more than one.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::{Duration, Instant};

use super::lock::{LockedLedger, is_watched};
use super::recovery::recover;
use crate::ledger::{Amendments, Entry, Ledger, Purpose, Revision, Visit};
use crate::storage::{Location, Stores};
use crate::{Control, ErrorKind, Result, names};

/// When a run on a table and one on its partition meet head on, the partition's gives way first.
const WAIT_OWN: Duration = Duration::from_millis(250);
const WAIT_ABOVE: Duration = Duration::from_millis(500);
const WAIT_BELOW: Duration = Duration::from_millis(1000);
/// A watcher holds the lock for one cycle, and must not make a nightly run fail.
const WAIT_WATCHED: Duration = Duration::from_secs(60);

pub struct NestedLedgers<'a> {
    stores: &'a Stores,
    control: &'a Control,
    pub root: Location,
    state_dir: Option<Location>,
    /// Take no lock and change nothing.
    read_only: bool,
    /// How long to wait for a watcher's lock.
    wait_for_watcher: Duration,
    /// `None` until there is something to record.
    own: Option<Ledger<'a>>,
    pub locked: Option<LockedLedger<'a>>,
    /// The other ledgers met so far, by root.
    pub others: BTreeMap<OsString, Ledger<'a>>,
    /// Whether any recovery has been run since this was last cleared.
    pub recovered: bool,
}

impl<'a> NestedLedgers<'a> {
    pub fn new(
        stores: &'a Stores,
        control: &'a Control,
        root: Location,
        state_dir: Option<Location>,
    ) -> Self {
        Self {
            stores,
            control,
            root,
            state_dir,
            read_only: false,
            wait_for_watcher: WAIT_WATCHED,
            own: None,
            locked: None,
            others: BTreeMap::new(),
            recovered: false,
        }
    }

    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// For a caller that tries again by itself.
    pub fn without_waiting(self) -> Self {
        Self {
            wait_for_watcher: Duration::ZERO,
            ..self
        }
    }

    /// Locks and recovers what exists, and creates nothing.
    pub fn open(mut self) -> Result<Self> {
        self.own = Ledger::find(self.stores, &self.root)?;
        match self.own.is_some() && !self.read_only {
            true => self.lock().map(drop)?,
            false => self.recover_above(&self.root.clone())?,
        }
        Ok(self)
    }

    pub fn own(&self) -> Option<&Ledger<'a>> {
        self.own.as_ref()
    }

    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    pub fn all(&self) -> impl Iterator<Item = &Ledger<'a>> {
        self.own.iter().chain(self.others.values())
    }

    /// The root's ledger with its lock, created if need be.
    pub fn lock(&mut self) -> Result<&LockedLedger<'a>> {
        if self.locked.is_none() {
            let acquire = || {
                self.root.join(names::LEDGER).create_durably()?;
                self.acquire(&self.root, WAIT_OWN)
            };
            let mut locked = match acquire() {
                // The run that we waited for has discarded the ledger.
                Err(error) if error.is(ErrorKind::NotFound) => acquire()?,
                locked => locked?,
            };
            // The others' locks count only if they are tried while we hold ours.
            let met = std::mem::take(&mut self.others);
            self.recover_above(&self.root.clone())?;
            met.values()
                .try_for_each(|ledger| self.recover_other(&ledger.root))?;
            self.recovered |= recover(&locked)?;
            (self.state_dir.iter()).try_for_each(|dir| locked.ledger.keep_state_in(dir))?;
            (self.own, self.locked) = (Some(locked.ledger.clone()), Some(locked));
        }
        Ok(self.locked.as_ref().expect("it has just been locked"))
    }

    fn acquire(&self, root: &Location, wait: Duration) -> Result<LockedLedger<'a>> {
        let start = Instant::now();
        loop {
            match LockedLedger::acquire(self.stores, root, wait) {
                Err(error)
                    if error.is(ErrorKind::Locked)
                        && !wait.is_zero()
                        && start.elapsed() < self.wait_for_watcher
                        && is_watched(root)? =>
                {
                    self.control.check()?
                }
                acquired => return acquired,
            }
        }
    }

    /// Recovers the ledgers in `dir` and above it.
    pub fn recover_above(&mut self, dir: &Location) -> Result<()> {
        dir.path
            .ancestors()
            .try_for_each(|path| self.recover_other(&dir.at(path)))
    }

    /// Respects the lock of the ledger in `dir`, if there is one, and finishes its recovery.
    pub fn recover_other(&mut self, dir: &Location) -> Result<()> {
        if dir.uri() == self.root.uri() || self.others.contains_key(&dir.uri()) {
            return Ok(());
        }
        let ledger = match Ledger::find(self.stores, dir) {
            Ok(Some(ledger)) => ledger,
            Err(error) if !error.is(ErrorKind::Denied) => return Err(error),
            _ => return Ok(()),
        };
        let wait = match () {
            () if dir.contains(&self.root) => Some(WAIT_ABOVE),
            () if self.root.contains(dir) => Some(WAIT_BELOW),
            () => None,
        };
        // A ledger among the sources matters only if its last run died with some of them hidden.
        if !self.read_only && (wait.is_some() || ledger.is_interrupted().unwrap_or(false)) {
            let locked = match self.acquire(dir, wait.unwrap_or_default()) {
                Err(error) if error.is(ErrorKind::NotFound) => return Ok(()),
                locked => locked,
            };
            match locked.and_then(|locked| recover(&locked)) {
                Ok(recovered) => self.recovered |= recovered,
                Err(error) if error.is(ErrorKind::Locked) && wait.is_none() => {}
                Err(error) if error.is(ErrorKind::Denied) && !ledger.is_interrupted()? => {}
                Err(error) => return Err(error),
            }
        }
        self.others.insert(dir.uri(), ledger);
        Ok(())
    }

    /// The other ledgers whose roots lie above or below ours.
    pub fn nested(&self) -> impl Iterator<Item = &Ledger<'a>> {
        let nests =
            |other: &&Ledger| other.root.contains(&self.root) || self.root.contains(&other.root);
        self.others.values().filter(nests)
    }

    /// Changes when the root's own ledger or a nested one does, or another is met.
    pub fn revisions(&self) -> Result<Vec<Revision>> {
        let own = self.own.as_ref().map(Ledger::revision).transpose()?;
        let readable = self.nested().filter_map(|ledger| ledger.revision().ok());
        Ok(readable.chain([own.unwrap_or_default()]).collect())
    }

    /// Amends the ledger in `root`, above or below ours, if we may.
    pub fn amend_nested(&self, root: &OsStr, amendments: Amendments) -> Result<()> {
        let locked = self.acquire(&self.stores.locate_resolved(root)?, WAIT_BELOW);
        let amended = locked.and_then(|locked| {
            locked.mark_version()?;
            locked.amend(amendments)
        });
        match amended {
            Err(error) if error.is(ErrorKind::Denied) || error.is(ErrorKind::NotFound) => Ok(()),
            amended => amended,
        }
    }

    /// Calls `each` with what the nested ledgers record of outputs that readers of our root see.
    /// Their paths are made relative to it.
    pub fn read_nested(&self, each: &mut Visit) -> Result<()> {
        (self.nested()).try_for_each(|ledger| self.read_one_nested(ledger, each))
    }

    pub fn read_one_nested(&self, ledger: &Ledger, each: &mut Visit) -> Result<()> {
        let is_below = self.root.contains(&ledger.root);
        let deeper = if is_below { &ledger.root } else { &self.root };
        let (mut is_inside, mut must_mirror) = (false, false);
        let read = ledger.read(None, &mut |mut entry| {
            match &mut entry {
                Entry::Output(record) if record.purpose == Purpose::Known => {
                    (is_inside, must_mirror) = (true, true)
                }
                Entry::Output(record) => {
                    let path = ledger.root.path.join(&record.path);
                    let below = path.strip_prefix(&self.root.path).ok();
                    let below = below
                        .filter(|below| !names::split(below).0.iter().any(names::is_hidden_dir));
                    (is_inside, must_mirror) = (below.is_some(), is_below);
                    record.path = below.unwrap_or(&path).to_owned();
                }
                Entry::Source(_, dir, _) if must_mirror && !mirrors(deeper, &dir.uri) => {
                    return Ok(());
                }
                Entry::Source(..) => {}
            }
            if is_inside { each(entry) } else { Ok(()) }
        });
        match read {
            // Someone else's private manifests are of outputs that we cannot read either.
            Err(error) if error.is(ErrorKind::Denied) => Ok(()),
            read => read,
        }
    }
}

/// Whether a root within another is a partition, or is named for a directory of the sources. Any
/// other, such as `out/backup`, is meant as a second copy.
fn mirrors(root: &Location, source_dir: &OsStr) -> bool {
    let name = names::split(&root.path).1;
    names::is_partition(name) || Path::new(source_dir).iter().any(|part| part == name)
}
