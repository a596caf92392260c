//! Running a plan: reading sources and writing outputs under hidden names, in parallel and under
//! a memory budget. Nothing here makes an output visible.
//!
//! Each task has a lane, a thread that places sources in order. When there are fewer tasks than
//! threads, the spare threads read and encode ahead of the lanes.

mod access;
mod fit;
mod large;
mod limits;
mod load;
mod output;
mod place;
mod source;
mod task;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use access::Gates;
pub use output::{Member, Written};
pub use source::why_wait;

use crate::format::{FormatOptions, Kind};
use crate::plan::{Item, Task};
use crate::scan::{FileId, Listing};
use crate::storage::{Blocks, Location};
use crate::{Control, Error, ErrorKind, Result};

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

/// Why a source was not written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Aside {
    /// It belongs in another output, and should be planned again as this kind.
    Stray(Kind),
    Skipped(String),
    Failed(Error),
}

impl Aside {
    pub const CHANGED: &str = "changed during the run; left for a later run";
    pub const VANISHED: &str = "vanished during the run";
    pub const OPEN: &str = "open for writing; left for a later run";

    /// What becomes of a file over the cap that is not to be written.
    pub fn oversize(policy: Oversize) -> Self {
        let cause = "it is larger than -size";
        match policy {
            Oversize::Skip => Self::Skipped("larger than -size".into()),
            Oversize::Split => Self::Failed(Error::bad_data(format!(
                "{cause} and cannot be cut under it at a record's end; raise -size, or give \
                 --oversize alone or --oversize skip"
            ))),
            _ => Self::Failed(Error::bad_data(format!("{cause}, and --oversize is fail"))),
        }
    }

    /// What a source's error means for that source. `Err` if it is not about the source.
    pub fn from_error(error: Error) -> Result<Self> {
        Ok(match error.kind() {
            ErrorKind::Unavailable | ErrorKind::Interrupted => return Err(error),
            ErrorKind::Changed => Self::Skipped(Self::CHANGED.into()),
            ErrorKind::NotFound => Self::Skipped(Self::VANISHED.into()),
            ErrorKind::Refused => Self::Skipped(error.to_string()),
            _ => Self::Failed(error),
        })
    }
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
    read_pace: limits::Pace,
    write_pace: limits::Pace,
    gates: access::Gates,
    unfinished_tasks: AtomicUsize,
    abandoned: AtomicBool,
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
            memory: limits::Budget::default(),
            read_pace: limits::Pace::new(settings.bandwidth),
            write_pace: limits::Pace::new(settings.bandwidth),
            gates: access::Gates::default(),
            unfinished_tasks: AtomicUsize::new(0),
            abandoned: AtomicBool::new(false),
        }
    }

    /// For a root that will be moved into the directory `home`.
    pub fn bound_for(self, home: &'a Location) -> Self {
        Self { home, ..self }
    }

    /// Runs `tasks`, and calls `deliver` on this thread with their units, in plan order.
    /// After an error, every output that was not delivered has been removed.
    pub fn run(&self, tasks: &[Task], deliver: &mut dyn FnMut(Unit) -> Result<()>) -> Result<()> {
        let lanes = self.settings.threads.min(tasks.len());
        self.unfinished_tasks.store(tasks.len(), Relaxed);
        let (post, tickets) = mpsc::channel::<(usize, mpsc::Sender<Result<Unit>>)>();
        let tickets = Mutex::new(tickets);
        let lane = || {
            while let Ok((index, units)) = { tickets.lock().unwrap().recv() } {
                let send = &mut |unit| drop(units.send(Ok(unit)));
                if let Err(error) = task::write(self, index, &tasks[index], send) {
                    let _ = units.send(Err(error));
                }
                self.unfinished_tasks.fetch_sub(1, Relaxed);
            }
        };
        std::thread::scope(|scope| {
            let post = post;
            for _ in 0..lanes {
                scope.spawn(lane);
            }
            // Only a few tasks run ahead of the oldest, which bounds the space that staging takes.
            let mut issued = (0..tasks.len()).map(|index| {
                let (units, receiver) = mpsc::channel();
                let _ = post.send((index, units));
                receiver
            });
            let mut running: VecDeque<_> = issued.by_ref().take(4 * lanes).collect();
            while let Some(units) = running.pop_front() {
                let delivered = units.iter().try_for_each(|unit| deliver(unit?));
                delivered.inspect_err(|_| self.abandoned.store(true, Relaxed))?;
                running.extend(issued.next());
            }
            Ok(())
        })
    }

    /// The kind of one source, if it can be read.
    pub fn kind_of(&self, file: FileId) -> Option<Kind> {
        let opened = source::open_large(self, Item::whole(file), None, false);
        opened.ok().map(|opened| opened.source.kind().clone())
    }

    fn check(&self) -> Result<()> {
        if self.abandoned.load(Relaxed) {
            return Err(Error::new(ErrorKind::Interrupted, "the run has failed"));
        }
        self.control.check()
    }

    /// How many runs a lane may have read ahead: the threads that other lanes leave idle.
    fn spare_threads(&self) -> usize {
        match self.settings.threads / self.unfinished_tasks.load(Relaxed).max(1) {
            0 | 1 => 0,
            share => share,
        }
    }
}
