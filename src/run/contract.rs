//! What the loop needs of a destination and of a planner.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::account::Account;
use crate::format::{Heading, Kind};
use crate::ledger::fingerprint::Fingerprint;
use crate::plan::{Group, Item, Target, Task};
use crate::rewrite::{Rewritten, Settings, Staging, Writer, Written};
use crate::scan::FileId;
use crate::storage::Location;
use crate::{Error, Result};

/// Why a pass over a listing ends early.
pub enum Halt {
    /// Recovery or another run has changed things since the listing was made. Nothing has been
    /// written, and the caller scans again.
    Stale,
    Error(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

pub type Attempt<T> = Result<T, Halt>;

/// What a destination lacks.
#[derive(Default)]
pub struct Pending {
    pub items: Vec<Item>,
    /// How the tables that it has start, by directory.
    pub headings: HashMap<PathBuf, Vec<Heading>>,
    /// The listed files that a compaction made.
    pub compacted: HashSet<FileId>,
}

/// Outputs that are published all together or not at all, because they share a source.
pub struct Change {
    pub target: Arc<Target>,
    pub kind: Kind,
    pub outputs: Vec<Written>,
}

/// What became of a [`Change`].
pub enum Committed {
    /// Where its outputs now are.
    Published(Vec<Location>),
    /// The account has the sources that were the cause. The others are planned again.
    RolledBack,
}

/// When changes are committed.
#[derive(Clone, Copy)]
pub enum Batching {
    /// When any of these is reached, so that a crash loses no more work than that.
    UpTo {
        bytes: u64,
        sources: usize,
        changes: usize,
        age: Duration,
    },
    /// All at once, at the end.
    Whole,
}

/// Owns locks, names, commits, recovery and what becomes of sources. It lives for one listing, and
/// is called in the order of its methods. A file that it leaves out goes into the account.
pub trait Destination {
    /// Recovers, and says what is still to do.
    fn pending(&mut self, account: &mut Account) -> Attempt<Pending>;

    /// Refuses what it cannot take. Nothing but recovery has changed anything yet.
    fn check(&mut self, _groups: &[Group], _account: &mut Account) -> Attempt<()> {
        Ok(())
    }

    /// Makes sure of its lock. False if it has nothing to do, and has taken none.
    fn lock(&mut self, groups: &[Group], account: &mut Account) -> Attempt<bool>;

    /// Gets ready for outputs, and removes the unfinished ones of earlier runs, except `in_use`.
    fn begin(
        &mut self,
        groups: &mut Vec<Group>,
        in_use: &HashSet<PathBuf>,
        account: &mut Account,
    ) -> Result<()>;

    fn staging(&self) -> Staging;

    /// What the sources that it has a part of start with.
    fn known_starts(&self) -> HashMap<FileId, Fingerprint> {
        HashMap::new()
    }

    fn batching(&self) -> Batching;

    /// Gives one result for each change.
    fn commit(&mut self, changes: &mut [Change], account: &mut Account) -> Result<Vec<Committed>>;

    /// Called once nothing is left to write, even if it took no lock.
    fn finish(&mut self, account: &mut Account) -> Result<()>;
}

/// A source to plan again, now that its kind is known.
pub struct Replanned {
    /// Its output directory.
    pub dir: PathBuf,
    pub kind: Kind,
    pub item: Item,
}

/// Decides which sources share an output. A file that it leaves out goes into the account.
pub trait Planner {
    /// Groups the sources by what their names suggest.
    fn group(&mut self, pending: Pending, account: &mut Account) -> Result<Vec<Group>>;

    /// The settings to write those groups with.
    fn settings(&self) -> Settings;

    /// Takes the next round's work out of `groups`.
    fn next_round(
        &mut self,
        groups: &mut Vec<Group>,
        writer: &Writer,
        account: &mut Account,
    ) -> Vec<Task>;

    /// Sees each result before it is committed, and may drop its outputs.
    fn review(&mut self, task: &Task, result: &mut Rewritten, account: &mut Account);

    fn regroup(&mut self, sources: Vec<Replanned>, account: &mut Account) -> Result<Vec<Group>>;
}
