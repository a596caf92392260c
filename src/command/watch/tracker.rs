//! What a watcher knows about each listed file, from one look to the next.

use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use hashbrown::{DefaultHashBuilder, HashMap};
use jiff::Timestamp;

use super::options::{Backlog, Pace};
use crate::scan::{FileId, Listing};
use crate::storage::Version;

const LONGEST_RETRY: Duration = Duration::from_secs(300);

/// What a cycle is to do with a listed file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readiness {
    NotReady,
    /// It goes into a full output, if there is one for it.
    Ready,
    /// It goes into an output, however small.
    Due,
    /// It is still being written, and its complete lines are due.
    Unsettled,
}

impl Readiness {
    pub fn is_due(self) -> bool {
        matches!(self, Self::Due | Self::Unsettled)
    }
}

/// A file's version and a hash of its path. A file that changes or moves is a new one.
type Key = (Version, u64);

/// Seconds since the watcher started, on a clock that cannot be set.
pub type Moment = f64;

#[derive(Clone, Copy)]
pub struct Waiting {
    /// When it last changed.
    changed: Moment,
    /// When it first had anything that waits.
    since: Moment,
    /// When it may be offered.
    ready: Moment,
    /// How often a cycle has left it.
    setbacks: u8,
}

pub struct Tracker {
    start: Instant,
    pace: Pace,
    hasher: DefaultHashBuilder,
    keys: Vec<Key>,
    /// For each listed file; `None` if nothing more is to be done about it.
    pub states: Vec<Option<Waiting>>,
    /// When the scan before this one began.
    previous_scan: Moment,
}

impl Tracker {
    pub fn new(pace: Pace) -> Self {
        Self {
            start: Instant::now(),
            pace,
            hasher: DefaultHashBuilder::default(),
            keys: Vec::new(),
            states: Vec::new(),
            previous_scan: f64::NEG_INFINITY,
        }
    }

    pub fn has_seen(&self) -> bool {
        self.previous_scan.is_finite()
    }

    pub fn now(&self) -> Moment {
        self.start.elapsed().as_secs_f64()
    }

    /// Takes in a listing that was begun at `began`. `accepts` judges the new files and versions.
    /// Returns the accepted files that were not there before in any version.
    pub fn see(
        &mut self,
        listing: &Listing,
        began: Moment,
        accepts: impl Fn(FileId) -> bool,
    ) -> Vec<FileId> {
        let mut arrived = Vec::new();
        let dirs = listing
            .dirs
            .iter()
            .map(|dir| self.hasher.hash_one(dir.location.uri()));
        let dirs: Vec<_> = dirs.collect();
        let keys = listing.files.iter().map(|file| {
            (
                file.version,
                self.hasher.hash_one((dirs[file.dir as usize], &file.name)),
            )
        });
        let keys: Vec<_> = keys.collect();
        if keys != self.keys {
            let known: HashMap<_, _> = self.keys.iter().zip(&self.states).collect();
            let by_id: HashMap<_, _> = known
                .iter()
                .map(|(key, state)| (key.0.id, **state))
                .collect();
            let (now, wall) = (self.now(), Timestamp::now().as_nanosecond());
            let arrival = |version: Version| {
                let age = (wall - i128::from(version.mtime.max(version.ctime))) as f64 / 1e9;
                // The storage's clock may be off, but the last scan did not show this version.
                let changed = (now - age).clamp(self.previous_scan, now);
                let ready = changed + self.pace.settle.as_secs_f64();
                let earlier = by_id.get(&version.id).copied().flatten();
                let earlier = earlier.filter(|earlier| earlier.setbacks == 0);
                Waiting {
                    changed,
                    since: earlier.map_or(changed, |earlier| earlier.since),
                    ready,
                    setbacks: 0,
                }
            };
            let state = |(file, key): (FileId, &Key)| match known.get(key) {
                Some(&&state) => state,
                None => accepts(file).then(|| arrival(key.0)),
            };
            let states: Vec<_> = (0..).zip(&keys).map(state).collect();
            let is_new = |&file: &FileId| {
                states[file as usize].is_some() && !by_id.contains_key(&keys[file as usize].0.id)
            };
            arrived.extend(listing.ids().filter(is_new));
            drop(known);
            (self.states, self.keys) = (states, keys);
        }
        self.previous_scan = began;
        arrived
    }

    /// Whether the file waits, and no cycle has left it yet.
    pub fn is_new(&self, file: FileId) -> bool {
        self.states[file as usize].is_some_and(|waiting| waiting.setbacks == 0)
    }

    /// Lets a new file go without settling.
    pub fn hurry(&mut self, file: FileId) {
        let state = self.states[file as usize].as_mut();
        if let Some(waiting) = state.filter(|waiting| waiting.setbacks == 0) {
            waiting.ready = waiting.changed;
        }
    }

    pub fn readiness(&self) -> Vec<Readiness> {
        let now = self.now();
        let ready = |state: &Option<Waiting>| match state {
            Some(waiting) if now >= self.due(waiting) => Readiness::Due,
            Some(waiting) if now >= waiting.ready => Readiness::Ready,
            _ => Readiness::NotReady,
        };
        self.states.iter().map(ready).collect()
    }

    fn max_wait(&self) -> Moment {
        match self.pace.once {
            true => 0.0,
            false => self.pace.max_wait.as_secs_f64(),
        }
    }

    fn due(&self, waiting: &Waiting) -> Moment {
        waiting.ready + self.max_wait()
    }

    /// For how long something of a file has waited beyond the longest wait, since the file has
    /// kept changing or has yet to settle.
    pub fn overdue(&self, file: FileId) -> Option<Duration> {
        let waiting = self.states[file as usize].filter(|waiting| waiting.setbacks == 0)?;
        Duration::try_from_secs_f64(self.now() - waiting.since - self.max_wait()).ok()
    }

    /// How long until the next file is [overdue](Self::overdue).
    pub fn until_overdue(&self) -> Duration {
        let new = self.waiting().filter(|waiting| waiting.setbacks == 0);
        self.until(new.map(|waiting| waiting.since + self.max_wait()))
    }

    fn until(&self, moments: impl Iterator<Item = Moment>) -> Duration {
        let next = moments.fold(f64::MAX, f64::min);
        Duration::try_from_secs_f64((next - self.now()).max(0.0)).unwrap_or(Duration::MAX)
    }

    fn waiting(&self) -> impl Iterator<Item = &Waiting> {
        self.states.iter().flatten()
    }

    /// How long until the next file is due.
    pub fn until_due(&self) -> Duration {
        self.until(self.waiting().map(|waiting| self.due(waiting)))
    }

    /// How long until every new file has settled.
    pub fn until_settled(&self) -> Duration {
        let last = self
            .waiting()
            .filter(|waiting| waiting.setbacks == 0)
            .map(|waiting| waiting.ready)
            .fold(0.0, f64::max);
        Duration::from_secs_f64((last - self.now()).max(0.0))
    }

    /// Has a file wait for a poll or, after a `setback`, for longer each time.
    pub fn defer(&mut self, file: FileId, setback: bool) {
        let now = self.now();
        if let Some(waiting) = &mut self.states[file as usize] {
            let doublings = if setback { waiting.setbacks.min(20) } else { 0 };
            let pause = self
                .pace
                .poll
                .saturating_mul(1 << doublings)
                .min(LONGEST_RETRY);
            waiting.ready = now + pause.as_secs_f64();
            waiting.setbacks = waiting.setbacks.saturating_add(setback.into());
        }
    }

    /// Has the unfinished end of a file wait until the file has settled, and is closed or grows.
    pub fn wait_for_rest(&mut self, file: FileId) {
        let settle = self.pace.settle.as_secs_f64();
        self.defer(file, true);
        if let Some(waiting) = &mut self.states[file as usize] {
            waiting.ready = waiting.ready.max(waiting.changed + settle);
        }
    }

    pub fn measure(&self, backlog: &mut Backlog) {
        let waiting = self
            .keys
            .iter()
            .zip(&self.states)
            .filter(|(_, state)| state.is_some());
        (backlog.files, backlog.bytes) = waiting.fold((0, 0), |(files, bytes), (key, _)| {
            (files + 1, bytes + key.0.size)
        });
        let now = self.now();
        backlog.oldest_seconds = now - self.waiting().map(|w| w.changed).fold(now, f64::min);
    }
}
