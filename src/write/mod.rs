//! Running a plan: reading sources and writing outputs under hidden names, in parallel and under
//! a memory budget. Nothing here makes an output visible.
//!
//! Each task has a lane, a thread that places sources in order. When there are fewer tasks than
//! threads, the spare threads read and encode ahead of the lanes.

mod access;
mod aside;
mod fit;
mod large;
mod limits;
mod load;
mod output;
mod place;
mod source;
mod task;

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use access::Gates;
pub use aside::Aside;
pub use output::{Member, Written};
pub use source::why_wait;

use crate::format::{FormatOptions, Kind};
use crate::plan::{Item, Task};
use crate::scan::{FileId, Listing};
use crate::storage::{Blocks, FileRef, Location, Version};
use crate::threads::cores;
use crate::{Control, Error, ErrorKind, Result};

/// How long a file must be unchanged where its writers cannot be seen, without `--min-age`.
pub const QUIET_PERIOD: Duration = Duration::from_secs(600);
/// Tasks of one source up to this size go to a lane together, up to this many.
const TINY: u64 = 64 << 10;
const LONGEST_SHARE: usize = 256;

/// The source bytes that all threads together hold.
const MEMORY: u64 = 96 << 20;
/// A task with this many sources keeps all threads busy by itself.
const CROWDED: usize = 8192;

/// What becomes of a file that is larger than the cap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Oversize {
    /// It is cut at record ends over several outputs.
    #[default]
    Split,
    /// It gets one output to itself, which is then over the cap.
    Alone,
    /// It is left out and named.
    Skip,
    /// It is left out and named, and the run fails.
    Fail,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// `u64::MAX` for none.
    pub cap: u64,
    pub oversize: Oversize,
    pub formats: FormatOptions,
    pub blocks: Blocks,
    /// Whether the sources will go, so that only closed ones may be taken.
    pub disposing: bool,
    /// Whether only closed sources may be taken even if they stay.
    pub closed_only: bool,
    /// Whether the outputs take their sources' place, so that readers must get the same from them.
    pub in_place: bool,
    /// As [`Reading::not_managed`](crate::format::Reading::not_managed).
    pub not_managed: bool,
    /// How long a file must have been unchanged where its writers cannot be seen.
    pub quiet_period: Duration,
    /// Bytes per second, read and written each.
    pub bandwidth: Option<u64>,
    pub threads: usize,
}

impl Settings {
    fn needs_closed_sources(&self) -> bool {
        self.disposing || self.closed_only
    }
}

/// Outputs that must be committed together, because they share a source. Usually there is one.
pub struct Unit {
    /// The task's index.
    pub task: usize,
    pub kind: Kind,
    pub outputs: Vec<Written>,
    /// Sources that are in none of the outputs.
    pub aside: Vec<(Item, Aside)>,
}

/// Writes the outputs of one listing under one root.
pub struct Writer<'a> {
    pub listing: &'a Listing,
    pub root: &'a Location,
    /// Where the outputs end up, which decides who can reach them.
    pub home: &'a Location,
    pub settings: &'a Settings,
    pub control: &'a Control,
    pool: &'a rayon::ThreadPool,
    memory: limits::Budget,
    /// How many tasks of very many tiny files are read at once.
    turns: limits::Budget,
    read_pace: limits::Pace,
    write_pace: limits::Pace,
    /// Those on the way from `home` to the sources, and those on the way to `home`.
    gates: Gates,
    home_gates: Gates,
    unfinished_tasks: AtomicUsize,
    abandoned: AtomicBool,
    put_back: HashMap<FileId, Version>,
}

impl<'a> Writer<'a> {
    pub fn new(
        listing: &'a Listing,
        root: &'a Location,
        settings: &'a Settings,
        control: &'a Control,
        pool: &'a rayon::ThreadPool,
    ) -> Self {
        Self {
            listing,
            root,
            home: root,
            settings,
            control,
            pool,
            memory: limits::Budget::new(MEMORY),
            turns: limits::Budget::new(cores().div_ceil(2) as u64),
            read_pace: limits::Pace::new(settings.bandwidth),
            write_pace: limits::Pace::new(settings.bandwidth),
            gates: Gates::beside(Some(root.clone())),
            home_gates: Gates::beside(None),
            unfinished_tasks: AtomicUsize::new(0),
            abandoned: AtomicBool::new(false),
            put_back: HashMap::new(),
        }
    }

    /// For a root that will be moved into the directory `home`.
    pub fn bound_for(self, home: &'a Location) -> Self {
        let gates = Gates::beside(Some(home.clone()));
        Self {
            home,
            gates,
            ..self
        }
    }

    /// Takes note of sources that a commit renamed and put back, which must not count as a change.
    pub fn note_put_back(&mut self, files: &[FileId]) {
        let listing = self.listing;
        let examine = |&file: &FileId| {
            let now = listing.location(file).stat().ok()??.version;
            (listing.file(file).version.survives_as(&now)).then_some((file, now))
        };
        self.put_back
            .par_extend(files.par_iter().filter_map(examine));
    }

    /// A source in the version that is to be read.
    fn file_ref(&self, file: FileId) -> FileRef<'a> {
        let listed = self.listing.file_ref(file);
        let version = *self.put_back.get(&file).unwrap_or(&listed.version);
        FileRef { version, ..listed }
    }

    /// Runs `tasks`, and calls `deliver` on this thread with their units, in plan order.
    /// After an error, every output that was not delivered has been removed.
    pub fn run(&self, tasks: &[Task], deliver: &mut dyn FnMut(Unit) -> Result<()>) -> Result<()> {
        let shares = self.shares(tasks);
        let lanes = self.settings.threads.min(shares.len());
        self.unfinished_tasks.store(tasks.len(), Relaxed);
        let (post, tickets) = mpsc::channel::<(Range<usize>, mpsc::Sender<Vec<Result<Unit>>>)>();
        let tickets = Mutex::new(tickets);
        let lane = || {
            while let Ok((share, units)) = { tickets.lock().unwrap().recv() } {
                let (count, mut held) = (share.len(), Vec::new());
                let send = &mut |unit| match count {
                    1 => drop(units.send(vec![Ok(unit)])),
                    _ => held.push(Ok(unit)),
                };
                let write = |index| task::write(self, index, &tasks[index], send);
                let failure = share.into_iter().try_for_each(write).err();
                held.extend(failure.map(Err));
                let _ = units.send(held);
                self.unfinished_tasks.fetch_sub(count, Relaxed);
            }
        };
        std::thread::scope(|scope| {
            let post = post;
            for _ in 0..lanes {
                scope.spawn(lane);
            }
            // Only a few tasks run ahead of the oldest, which bounds the space that staging takes.
            let mut issued = shares.into_iter().map(|share| {
                let (units, receiver) = mpsc::channel();
                let _ = post.send((share, units));
                receiver
            });
            let mut running: VecDeque<_> = issued.by_ref().take(4 * lanes).collect();
            while let Some(units) = running.pop_front() {
                let delivered = units.iter().flatten().try_for_each(|unit| deliver(unit?));
                delivered.inspect_err(|_| self.abandoned.store(true, Relaxed))?;
                running.extend(issued.next());
            }
            Ok(())
        })
    }

    /// The tasks that a lane takes at a time. On local disk, a tiny file costs less to copy than
    /// to hand from thread to thread.
    fn shares(&self, tasks: &[Task]) -> Vec<Range<usize>> {
        let is_local = |place: &Location| !place.storage.traits().remote;
        let is_tiny = |task: &Task| match task.items[..] {
            [item] => {
                item.size(self.listing) <= TINY
                    && is_local(&self.listing.dir_of(item.file).location)
            }
            _ => false,
        };
        let may_share = is_local(self.root) && self.settings.bandwidth.is_none();
        let most = (tasks.len() / (4 * self.settings.threads)).min(LONGEST_SHARE);
        let (mut shares, mut start) = (Vec::new(), 0);
        while start < tasks.len() {
            let tiny = tasks[start..].iter().take(most);
            let count = tiny.take_while(|task| may_share && is_tiny(task)).count();
            shares.push(start..start + count.max(1));
            start += count.max(1);
        }
        shares
    }

    /// The kind of one source, or why it would not be written.
    pub fn inspect(&self, item: Item) -> Result<Result<Kind, Aside>> {
        match source::inspect(self, item) {
            Ok(kind) => Ok(Ok(kind)),
            Err(rejected) => rejected.map(Err),
        }
    }

    fn check(&self) -> Result<()> {
        if self.abandoned.load(Relaxed) {
            return Err(Error::new(ErrorKind::Interrupted, "the run has failed"));
        }
        self.control.check()
    }

    /// Waits for a crowded task's turn. Side by side, such tasks would all end together, and leave
    /// the cores idle while they are synced and recorded; in turn, that overlaps with reading,
    /// and saves 5 to 10% on 200,000 tiny files.
    fn take_turn(&self, task: &Task) -> Option<limits::Permit<'_>> {
        let crowded = task.items.len() >= CROWDED && !self.root.storage.traits().remote;
        crowded.then(|| self.turns.take(1))
    }

    /// How many runs a lane may have read ahead: the threads that other lanes leave idle.
    fn spare_threads(&self, has_turn: bool) -> usize {
        let most = if has_turn {
            self.turns.total as usize
        } else {
            usize::MAX
        };
        match self.settings.threads / self.unfinished_tasks.load(Relaxed).clamp(1, most) {
            0 | 1 => 0,
            share => share,
        }
    }
}
