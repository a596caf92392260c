//! A root's ledger together with those above and below it.
//!
//! A run takes its own lock first and then tries each relative's for a moment. Of two runs whose
//! roots nest, the later one therefore always finds the other's lock taken, and no run needs to
//! hold more than one.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::{Duration, Instant};

use super::{Ledger, WATCHED};
use crate::storage::{Location, Stores};
use crate::{Control, ErrorKind, Result, names};

/// When a run on a table and one on its partition meet head on, the partition's gives way first.
const PATIENCE_OWN: Duration = Duration::from_millis(250);
const PATIENCE_ABOVE: Duration = Duration::from_millis(500);
const PATIENCE_BELOW: Duration = Duration::from_millis(1000);
/// A watcher holds the lock for one cycle, and must not make a nightly run fail.
const PATIENCE_WATCHED: Duration = Duration::from_secs(60);

pub struct Family<'a> {
    stores: &'a Stores,
    control: &'a Control,
    pub root: Location,
    state_dir: Option<Location>,
    /// Take no lock and change nothing.
    read_only: bool,
    /// A watcher tries again by itself, so it does not wait for another.
    watching: bool,
    /// `None` until there is something to record.
    pub own: Option<Ledger<'a>>,
    /// The other ledgers met so far, by root.
    pub others: BTreeMap<OsString, Ledger<'a>>,
    /// Whether any recovery has been run since this was last cleared.
    pub recovered: bool,
}

impl<'a> Family<'a> {
    /// Locks and recovers what exists, and creates nothing.
    pub fn open(
        stores: &'a Stores,
        control: &'a Control,
        root: Location,
        state_dir: Option<Location>,
        read_only: bool,
    ) -> Result<Self> {
        Self::enter(stores, control, root, state_dir, read_only, false)
    }

    /// The same for one cycle of a watcher.
    pub fn watch(
        stores: &'a Stores,
        control: &'a Control,
        root: Location,
        state_dir: Option<Location>,
    ) -> Result<Self> {
        Self::enter(stores, control, root, state_dir, false, true)
    }

    fn enter(
        stores: &'a Stores,
        control: &'a Control,
        root: Location,
        state_dir: Option<Location>,
        read_only: bool,
        watching: bool,
    ) -> Result<Self> {
        let mut family = Self {
            watching,
            own: Ledger::find(stores, &root)?,
            stores,
            control,
            root,
            state_dir,
            read_only,
            others: BTreeMap::new(),
            recovered: false,
        };
        match family.own.is_some() && !read_only {
            true => family.lock()?,
            false => family.meet_ancestors()?,
        }
        Ok(family)
    }

    /// Takes the root's lock, creating its ledger if need be.
    pub fn lock(&mut self) -> Result<()> {
        let acquire = || {
            self.root.join(names::LEDGER).create_durably()?;
            self.acquire(&self.root, PATIENCE_OWN)
        };
        let mut own = match acquire() {
            // The run that we waited for has discarded the ledger.
            Err(error) if error.is(ErrorKind::NotFound) => acquire()?,
            own => own?,
        };
        self.others.clear();
        self.meet_ancestors()?;
        self.recovered |= own.recover()?;
        (self.state_dir.iter()).try_for_each(|dir| own.keep_state_in(dir))?;
        self.own = Some(own);
        Ok(())
    }

    fn acquire(&self, root: &Location, patience: Duration) -> Result<Ledger<'a>> {
        let watched = || root.join(names::LEDGER).join(WATCHED).exists();
        let waits = !self.watching && !patience.is_zero();
        let start = Instant::now();
        loop {
            match Ledger::acquire(self.stores, root, patience) {
                Err(error)
                    if error.is(ErrorKind::Locked)
                        && waits
                        && start.elapsed() < PATIENCE_WATCHED
                        && watched()? =>
                {
                    self.control.check()?
                }
                acquired => return acquired,
            }
        }
    }

    fn meet_ancestors(&mut self) -> Result<()> {
        let root = self.root.clone();
        (root.path.ancestors().skip(1)).try_for_each(|dir| self.meet(&root.at(dir)))
    }

    /// Respects the lock of the ledger in `dir`, if there is one, and finishes its recovery.
    pub fn meet(&mut self, dir: &Location) -> Result<()> {
        if dir.uri() == self.root.uri() || self.others.contains_key(&dir.uri()) {
            return Ok(());
        }
        let ledger = match Ledger::find(self.stores, dir) {
            Ok(Some(ledger)) => ledger,
            Err(error) if !error.is(ErrorKind::Denied) => return Err(error),
            _ => return Ok(()),
        };
        let patience = match () {
            () if dir.contains(&self.root) => Some(PATIENCE_ABOVE),
            () if self.root.contains(dir) => Some(PATIENCE_BELOW),
            () => None,
        };
        // A ledger among the sources matters only if its last run died with some of them hidden.
        if !self.read_only && (patience.is_some() || ledger.is_interrupted()?) {
            match self.acquire(dir, patience.unwrap_or_default()) {
                Ok(locked) => self.recovered |= locked.is_interrupted()? && locked.recover()?,
                Err(error) if error.is(ErrorKind::NotFound) => return Ok(()),
                Err(error) if error.is(ErrorKind::Locked) && patience.is_none() => {}
                Err(error) if error.is(ErrorKind::Denied) && !ledger.is_interrupted()? => {}
                Err(error) => return Err(error),
            }
        }
        self.others.insert(dir.uri(), ledger);
        Ok(())
    }
}
