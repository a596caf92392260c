//! Reading a task's sources and encoding them, on any thread.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::source::{Opened, Rejected, next_piece, open, open_large, why_wait};
use super::{Aside, QUIET_PERIOD, Writer};
use crate::format::{Block, Input, Kind, Merger, Piece, Stored};
use crate::plan::Task;
use crate::storage::{self, Fetched};
use crate::{Progress, Result};

/// A file up to this size, or up to its format's block size, is read whole.
const SMALL: u64 = 2 << 20;
/// A run ends after this many files, however small they are.
const RUN_FILES: usize = 1024;
/// What a run's sources may decompress to, beyond their stored size, before the rest are streamed.
const EXPANSION: u64 = 24 << 20;
/// How many unreadable files are tried in the search for a task's kind.
const LEAD_TRIES: usize = 16;

/// The kind of a task's outputs, from its first source.
pub struct Lead<'a> {
    pub kind: Kind,
    pub merger: Arc<dyn Merger>,
    pool: &'a rayon::ThreadPool,
}

impl Lead<'_> {
    /// A format may spread its work over the pool that it is called in.
    pub fn encode(&self, pieces: &[Piece]) -> Result<Block> {
        match self.kind.format.merges_records() {
            true => self.pool.install(|| self.merger.encode(pieces)),
            false => self.merger.encode(pieces),
        }
    }
}

/// What a run of sources comes to. Sources are given by their index in the task.
pub enum Step {
    Batch(Batch, Block),
    /// Too large to hold.
    Large(usize),
    Aside(usize, Aside),
}

/// Whole sources, in order.
#[derive(Default)]
pub struct Batch {
    pub sources: Vec<Ready>,
    pub pieces: Vec<Piece>,
}

pub struct Ready {
    pub index: usize,
    /// Its range of the batch's pieces.
    pub pieces: Range<usize>,
    pub stored: Stored,
}

pub struct Loader<'a> {
    pub writer: &'a Writer<'a>,
    pub task: &'a Task,
    /// `None` if no source settles the kind: then all are only looked at, to be planned again.
    pub lead: Option<Lead<'a>>,
    /// Why sources could not lead, which still holds if they can be read a moment later.
    unfit: HashMap<usize, Aside>,
    /// The lead's bytes, so that it is not read twice.
    peeked: Mutex<Option<(usize, Fetched)>>,
}

impl<'a> Loader<'a> {
    pub fn new(writer: &'a Writer<'a>, task: &'a Task) -> Result<Self> {
        let mut loader = Self {
            writer,
            task,
            lead: None,
            unfit: HashMap::new(),
            peeked: Mutex::default(),
        };
        // An empty file fits anywhere, so it leads only if all are empty.
        let all = 0..task.items.len();
        let filled = all.clone().filter(|&index| loader.size(index) > 0);
        let candidates = filled.chain(all.filter(|&index| loader.size(index) == 0));
        let (mut lead, mut unfit) = (None, HashMap::new());
        for index in candidates.take(if task.confirmed {
            usize::MAX
        } else {
            LEAD_TRIES
        }) {
            writer.check()?;
            match loader.peek(index) {
                // Unless the kind is confirmed, a table with rows may yet turn up for it to join.
                Ok(Some(blank)) if blank.kind.is_blank() => {
                    lead = lead.or(task.confirmed.then_some(blank));
                }
                Ok(None) => {}
                Ok(found) => {
                    lead = found;
                    break;
                }
                Err(rejected) => drop(unfit.insert(index, rejected?)),
            }
        }
        (loader.lead, loader.unfit) = (lead, unfit);
        Ok(loader)
    }

    fn peek(&self, index: usize) -> Result<Option<Lead<'a>>, Rejected> {
        let source = if self.size(index) > SMALL {
            self.open_large(index, false)?.source
        } else {
            let fetched = self.fetch(&[index]).remove(0).map_err(Aside::from_error)?;
            *self.peeked.lock().unwrap() = Some((index, fetched.clone()));
            self.open_small(index, fetched)?.source
        };
        let kind = source.kind().clone();
        if !kind.is_settled() && !self.task.confirmed {
            return Ok(None);
        }
        let merger = source.merger().map_err(Aside::from_error)?;
        let pool = self.writer.pool;
        Ok(Some(Lead { kind, merger, pool }))
    }

    pub fn size(&self, index: usize) -> u64 {
        let file = self.task.items[index].file;
        self.writer.listing.file(file).version.size
    }

    pub fn block_bytes(&self) -> u64 {
        let preferred = self.lead.as_ref().map(|lead| lead.merger.block_bytes());
        (preferred.unwrap_or(SMALL)).min(self.writer.settings.cap.max(4096))
    }

    fn is_large(&self, index: usize) -> bool {
        self.size(index) > SMALL.max(self.block_bytes())
    }

    /// The sources from `start` on that make one block, and how many bytes reading them takes.
    pub fn next_run(&self, start: usize) -> (Range<usize>, u64) {
        let verbatim = self.lead.as_ref().is_none_or(|l| l.merger.is_verbatim());
        let most = if verbatim { RUN_FILES } else { 8 * RUN_FILES };
        let limit = self.task.items.len().min(start + most);
        let (mut end, mut bytes, enough) = (start, 0, self.block_bytes());
        while end < limit && bytes < enough && !self.is_large(end) {
            bytes += self.size(end);
            end += 1;
        }
        (start..end.max(start + 1), bytes)
    }

    /// Reads and encodes a run. `streamed` sources are left to the lane.
    pub fn load(&self, run: Range<usize>, streamed: impl Fn(usize) -> bool) -> Result<Vec<Step>> {
        self.writer.check()?;
        let streamed = |index| streamed(index) || self.is_large(index);
        let small: Vec<_> = run.clone().filter(|&index| !streamed(index)).collect();
        let stored_bytes = small.iter().map(|&index| self.size(index)).sum();
        (self.writer.read_pace).spend(stored_bytes, self.writer.control)?;
        let mut fetched = self.fetch(&small).into_iter();

        let (mut steps, mut batch) = (Vec::new(), Batch::default());
        let mut room = stored_bytes + EXPANSION;
        let (mut files, mut bytes) = (0, 0);
        for index in run {
            let added = match (!streamed(index)).then(|| fetched.next()).flatten() {
                Some(Ok(fetched)) => self.add(index, fetched, &mut batch, &mut room),
                Some(Err(error)) => Err(Aside::from_error(error)),
                None => Ok(false),
            };
            let whole = batch.sources.last().map_or(0, |ready| ready.pieces.end);
            batch.pieces.truncate(whole);
            match added {
                Ok(true) => {}
                Ok(false) => {
                    self.encode(std::mem::take(&mut batch), &mut steps)?;
                    steps.push(Step::Large(index));
                    continue;
                }
                Err(rejected) => steps.push(Step::Aside(index, rejected?)),
            }
            (files, bytes) = (files + 1, bytes + self.size(index));
        }
        self.encode(batch, &mut steps)?;
        self.writer.control.report(Progress::Read { files, bytes });
        Ok(steps)
    }

    fn fetch(&self, indexes: &[usize]) -> Vec<Result<Fetched>> {
        let is_wanted = |peeked: &mut (usize, _)| indexes.contains(&peeked.0);
        let mut peeked = self.peeked.lock().unwrap().take_if(is_wanted);
        let at_hand = indexes.iter().map(|&index| {
            let peeked = peeked.take_if(|peeked| peeked.0 == index);
            (peeked.map(|(_, fetched)| fetched)).or_else(|| self.long_empty(index))
        });
        let (at_hand, listing): (Vec<_>, _) = (at_hand.collect(), self.writer.listing);
        let unread = indexes
            .iter()
            .zip(&at_hand)
            .filter(|(_, at_hand)| at_hand.is_none());
        let files: Vec<_> = unread
            .map(|(&index, _)| self.task.items[index].file)
            .collect();
        let storage = |&file: &u32| &listing.dir_of(file).location.storage;
        let mut fetched = Vec::with_capacity(indexes.len());
        for files in files.chunk_by(|a, b| Arc::ptr_eq(storage(a), storage(b))) {
            let refs: Vec<_> = files
                .iter()
                .map(|&file| self.writer.file_ref(file))
                .collect();
            fetched.extend(
                storage(&files[0]).read_many(&refs, self.writer.settings.needs_closed_sources()),
            );
        }
        let mut fetched = fetched.into_iter();
        let all = at_hand
            .into_iter()
            .filter_map(|at_hand| at_hand.map(Ok).or_else(|| fetched.next()));
        all.collect()
    }

    /// A file that stays, is open to all and has long been empty needs no opening: whatever it
    /// gains meanwhile is a new tail.
    fn long_empty(&self, index: usize) -> Option<Fetched> {
        let (settings, writer) = (self.writer.settings, storage::Writer::Unknown);
        let file = self.writer.listing.file(self.task.items[index].file);
        let known = file.version.size == 0
            && file.access.mode & 0o444 == 0o444
            && !settings.needs_closed_sources()
            && why_wait(writer, file.version.mtime, QUIET_PERIOD).is_none();
        let bytes = Bytes::new();
        known.then_some(Fetched { bytes, writer })
    }

    /// Adds a source's pieces to the batch. False if they take more than `room`.
    fn add(
        &self,
        index: usize,
        fetched: Fetched,
        batch: &mut Batch,
        room: &mut u64,
    ) -> Result<bool, Rejected> {
        let mut opened = self.open_small(index, fetched)?;
        let lead = self.admit(index, opened.source.kind())?;
        let start = batch.pieces.len();
        while let Some(piece) = next_piece(&mut opened, lead)? {
            let Some(left) = room.checked_sub(piece.data.len() as u64) else {
                return Ok(false);
            };
            *room = left;
            batch.pieces.push(piece);
        }
        let pieces = start..batch.pieces.len();
        let stored = opened.source.finish().map_err(Aside::from_error)?;
        if stored.held_back && batch.pieces[start..].iter().all(|p| p.span.is_empty()) {
            return Err(Ok(Aside::Skipped(opened.growing.unwrap_or_default())));
        }
        batch.sources.push(Ready {
            index,
            pieces,
            stored,
        });
        Ok(true)
    }

    /// The lead, if a source of this kind can follow it.
    pub fn admit(&self, index: usize, kind: &Kind) -> Result<&Lead<'a>, Rejected> {
        let fits = |lead: &&Lead| {
            let both_text = !(kind.format.merges_records() || lead.kind.format.merges_records());
            kind.fits(&lead.kind) || (self.size(index) == 0 && both_text)
        };
        self.lead
            .as_ref()
            .filter(fits)
            .ok_or_else(|| match self.task.confirmed {
                true => Ok((self.unfit.get(&index).cloned())
                    .unwrap_or_else(|| Aside::Skipped(Aside::CHANGED.into()))),
                false => Ok(Aside::Stray(kind.clone())),
            })
    }

    /// Encodes a batch, without any source that turns out to be damaged inside.
    fn encode(&self, batch: Batch, steps: &mut Vec<Step>) -> Result<()> {
        let Some(lead) = self.lead.as_ref().filter(|_| !batch.sources.is_empty()) else {
            return Ok(());
        };
        let error = match lead.encode(&batch.pieces) {
            Ok(block) => {
                steps.push(Step::Batch(batch, block));
                return Ok(());
            }
            Err(error) => error,
        };
        let mut sound = Batch::default();
        for ready in &batch.sources {
            let pieces = &batch.pieces[ready.pieces.clone()];
            match lead.encode(pieces) {
                Err(error) => steps.push(Step::Aside(ready.index, Aside::from_error(error)?)),
                Ok(_) => {
                    let start = sound.pieces.len();
                    sound.pieces.extend_from_slice(pieces);
                    let pieces = start..sound.pieces.len();
                    sound.sources.push(Ready { pieces, ..*ready });
                }
            }
        }
        if sound.sources.len() == batch.sources.len() {
            return Err(error);
        }
        self.encode(sound, steps)
    }

    fn known(&self) -> Option<&Kind> {
        self.task.confirmed.then_some(&self.task.kind)
    }

    fn open_small(&self, index: usize, fetched: Fetched) -> Result<Opened, Rejected> {
        let looked = self.writer.settings.needs_closed_sources() || !fetched.bytes.ends_with(b"\n");
        let state = if looked {
            fetched.writer
        } else {
            storage::Writer::None
        };
        let (item, input) = (self.task.items[index], Input::Memory(fetched.bytes));
        open(self.writer, item, input, state, self.known(), false)
    }

    pub fn open_large(&self, index: usize, cut: bool) -> Result<Opened, Rejected> {
        open_large(self.writer, self.task.items[index], self.known(), cut)
    }
}
