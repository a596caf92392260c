//! What all lanes share.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::pace::Pace;
use crate::access::DirAccessCache;
use crate::ledger::fingerprint::Fingerprint;
use crate::memory::{Lease, Memory, Permit, Pool, Reader};
use crate::plan::Task;
use crate::rewrite::settings::{Settings, Staging};
use crate::scan::{FileId, Listing};
use crate::storage::{FileRef, Location, Version};
use crate::threads::cores;
use crate::{Control, Error, ErrorKind, Result};

/// A task with this many sources keeps all threads busy by itself.
const CROWDED: usize = 8192;

/// Writes the outputs of one listing under one root.
pub struct Writer<'a> {
    pub listing: &'a Listing,
    /// As in [`Staging`].
    pub root: &'a Location,
    pub home: &'a Location,
    pub settings: &'a Settings,
    pub control: &'a Control,
    pub(super) pool: &'a rayon::ThreadPool,
    pub(super) memory: Arc<Memory>,
    /// The one lease of all small sources, which holds nothing.
    pub(super) batch_lease: Arc<Lease>,
    /// How many tasks of very many tiny files are read at once.
    turns: Pool,
    pub(super) read_pace: Pace,
    pub(super) write_pace: Pace,
    /// Permissions of the directories above the sources, and of those above the outputs.
    pub(super) source_dirs: DirAccessCache,
    pub(super) output_dirs: DirAccessCache,
    pub(super) unfinished_tasks: AtomicUsize,
    pub(super) abandoned: AtomicBool,
    put_back: HashMap<FileId, Version>,
    /// What sources that have been packed in part are known to start with.
    pub starts: HashMap<FileId, Fingerprint>,
}

impl<'a> Writer<'a> {
    pub fn new(
        listing: &'a Listing,
        staging: &'a Staging,
        settings: &'a Settings,
        control: &'a Control,
        pool: &'a rayon::ThreadPool,
    ) -> Self {
        let memory = Memory::new(settings.memory);
        Self {
            listing,
            root: &staging.root,
            home: &staging.home,
            settings,
            control,
            pool,
            batch_lease: Lease::new(&memory, Reader::Batched),
            memory,
            turns: Pool::new(cores().div_ceil(2) as u64),
            read_pace: Pace::new(settings.bandwidth),
            write_pace: Pace::new(settings.bandwidth),
            source_dirs: DirAccessCache::beside(Some(staging.home.clone())),
            output_dirs: DirAccessCache::beside(None),
            unfinished_tasks: AtomicUsize::new(0),
            abandoned: AtomicBool::new(false),
            put_back: HashMap::new(),
            starts: HashMap::new(),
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
    pub(super) fn file_ref(&self, file: FileId) -> FileRef<'a> {
        let listed = self.listing.file_ref(file);
        let version = *self.put_back.get(&file).unwrap_or(&listed.version);
        FileRef { version, ..listed }
    }

    pub(super) fn check(&self) -> Result<()> {
        if self.abandoned.load(Relaxed) {
            return Err(Error::new(ErrorKind::Interrupted, "the run has failed"));
        }
        self.control.check()
    }

    /// Waits for a crowded task's turn. Side by side, such tasks would all end together, and leave
    /// the cores idle while they are synced and recorded; in turn, that overlaps with reading,
    /// and saves 5 to 10% on 200,000 tiny files.
    pub(super) fn take_turn(&self, task: &Task) -> Option<Permit> {
        let crowded = task.items.len() >= CROWDED && !self.root.storage.traits().remote;
        crowded.then(|| self.turns.take(1))
    }

    /// How many batches a lane may have read ahead: the threads that other lanes leave idle.
    pub(super) fn spare_threads(&self, has_turn: bool) -> usize {
        let most = if has_turn {
            self.turns.total() as usize
        } else {
            usize::MAX
        };
        match self.settings.threads / self.unfinished_tasks.load(Relaxed).clamp(1, most) {
            0 | 1 => 0,
            share => share,
        }
    }
}
