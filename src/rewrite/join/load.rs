//! Reading a task's sources and encoding them, on any thread.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;

use super::encoder::OutputEncoder;
use super::source::{Opened, Rejected, next_piece, open_large, open_small, unlisted_acl, why_wait};
use super::writer::Writer;
use crate::format::{self, Block, Kind, Piece, Stored};
use crate::memory::Reader;
use crate::outcome::{Outcome, Reason};
use crate::plan::Task;
use crate::rewrite::result::Omission;
use crate::rewrite::settings::QUIET_PERIOD;
use crate::storage::{self, Fetched};
use crate::threads::cores;
use crate::{ErrorKind, Progress, Result};

/// A file up to this size, or up to its format's block size, is read whole.
const SMALL: u64 = 2 << 20;
/// A run ends after this many files, however small they are.
const RUN_FILES: usize = 1024;
/// The most that one streamed source holds in memory to have its blocks encoded side by side.
const WINDOW: u64 = 16 << 20;
/// What a run of compressed sources may decompress to, as a multiple of its size and in bytes.
/// The rest of it is streamed.
const EXPANSION: (u64, u64) = (24, 24 << 20);
/// How many unreadable files are tried in the search for a task's kind.
const KIND_TRIES: usize = 16;

/// What a run of sources comes to. Sources are given by their index in the task.
pub enum Step {
    Batch(Batch, Block),
    /// Too large to hold.
    Large(usize),
    Omitted(usize, Omission),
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
    pub mode_with_acl: Option<u16>,
}

pub struct Loader<'a> {
    pub writer: &'a Writer<'a>,
    pub task: &'a Task,
    /// `None` if no source settles the kind: then all are only looked at, to be planned again.
    pub encoder: Option<OutputEncoder<'a>>,
    /// Why sources could not give the kind, which still holds if they can be read a moment later.
    unfit: HashMap<usize, Omission>,
    /// The first source's bytes, so that it is not read twice.
    peeked: Mutex<Option<(usize, Fetched)>>,
}

impl<'a> Loader<'a> {
    pub fn new(writer: &'a Writer<'a>, task: &'a Task) -> Result<Self> {
        let mut loader = Self {
            writer,
            task,
            encoder: None,
            unfit: HashMap::new(),
            peeked: Mutex::default(),
        };
        // An empty file fits anywhere, so it gives the kind only if all are empty.
        let all = 0..task.items.len();
        let filled = all.clone().filter(|&index| loader.size(index) > 0);
        let candidates = filled.chain(all.filter(|&index| loader.size(index) == 0));
        let (mut encoder, mut unfit) = (None, HashMap::new());
        for index in candidates.take(if task.confirmed {
            usize::MAX
        } else {
            KIND_TRIES
        }) {
            writer.check()?;
            match loader.peek(index) {
                // Unless the kind is confirmed, a table with rows may yet turn up for it to join.
                Ok(Some(blank)) if blank.kind.is_blank() => {
                    encoder = encoder.or(task.confirmed.then_some(blank));
                }
                Ok(None) => {}
                Ok(found) => {
                    encoder = found;
                    break;
                }
                Err(rejected) => drop(unfit.insert(index, rejected.into_omission()?)),
            }
        }
        (loader.encoder, loader.unfit) = (encoder, unfit);
        Ok(loader)
    }

    fn peek(&self, index: usize) -> Result<Option<OutputEncoder<'a>>, Rejected> {
        let fetched = (self.size(index) <= SMALL).then(|| self.fetch(&[index]).remove(0));
        let source = match fetched.filter(|fetched| !self.may_have_grown(fetched)) {
            None => self.open_large(index, false, Reader::Alone)?.source,
            Some(fetched) => {
                let fetched = fetched.map_err(Rejected::from)?;
                *self.peeked.lock().unwrap() = Some((index, fetched.clone()));
                self.open_small(index, fetched)?.source
            }
        };
        let kind = source.kind().clone();
        if !kind.is_settled() && !self.task.confirmed {
            return Ok(None);
        }
        let merger = source.merger().map_err(Rejected::from)?;
        Ok(Some(OutputEncoder {
            kind,
            merger,
            expands: source.expands(),
            pool: self.writer.pool,
        }))
    }

    /// Streaming a source that has changed finds out whether it has only grown.
    fn may_have_grown(&self, fetched: &Result<Fetched>) -> bool {
        let has_changed = fetched
            .as_ref()
            .is_err_and(|error| error.is(ErrorKind::Changed));
        has_changed && !self.writer.settings.closed_only
    }

    pub fn size(&self, index: usize) -> u64 {
        let file = self.task.items[index].file;
        self.writer.listing.file(file).version.size
    }

    pub fn block_bytes(&self) -> u64 {
        let preferred = self
            .encoder
            .as_ref()
            .map(|encoder| encoder.merger.block_bytes());
        let affordable = self.writer.memory.batches.total() / 6;
        // The block that does not fit in an output is encoded twice.
        let cap = self.writer.settings.cap;
        let share = (cap / 5).max(8 << 20).min(cap.max(4096));
        preferred.unwrap_or(SMALL).min(affordable).min(share)
    }

    /// Encoding local sources keeps a core busy, so more runs than cores only take memory.
    pub fn most_ahead(&self) -> usize {
        let first = &self.writer.listing.dir_of(self.task.items[0].file).location;
        match self.is_verbatim() || first.storage.traits().remote {
            true => usize::MAX,
            false => cores(),
        }
    }

    fn is_verbatim(&self) -> bool {
        (self.encoder.as_ref()).is_none_or(|encoder| encoder.merger.is_verbatim())
    }

    pub fn window(&self) -> u64 {
        WINDOW.min(self.writer.memory.batches.total() / 12)
    }

    /// What the pieces of a run of small sources may take, whose stored size is `bytes`.
    fn room_for(&self, run: Range<usize>, bytes: u64) -> u64 {
        let name = |index: usize| &self.writer.listing.file(self.task.items[index].file).name;
        let is_recompressed = self.writer.settings.formats.compress.is_some();
        let expands = self.encoder.as_ref().is_some_and(|encoder| encoder.expands)
            || is_recompressed && run.map(name).any(|name| format::is_named_compressed(name));
        let most = EXPANSION.1.min(self.writer.memory.batches.total() / 4);
        match expands {
            true => bytes + (bytes * EXPANSION.0).clamp(SMALL, most),
            // UTF-16 and new line ends add a little.
            false => bytes + bytes / 2 + (64 << 10),
        }
    }

    fn is_large(&self, index: usize) -> bool {
        self.size(index) > SMALL.max(self.block_bytes())
    }

    /// The sources from `start` on that make one block, and how much memory they need.
    pub fn next_run(&self, start: usize) -> (Range<usize>, u64) {
        let verbatim = self.is_verbatim();
        let most = if verbatim { RUN_FILES } else { 8 * RUN_FILES };
        let limit = self.task.items.len().min(start + most);
        let (mut end, mut bytes, enough) = (start, 0, self.block_bytes());
        while end < limit && bytes < enough && !self.is_large(end) {
            bytes += self.size(end);
            end += 1;
        }
        let needed = match (end > start, verbatim) {
            (true, true) => self.room_for(start..end, bytes),
            (true, false) => self.room_for(start..end, bytes) + bytes,
            (false, true) => 2 * enough,
            (false, false) => 2 * self.window().max(enough),
        };
        (start..end.max(start + 1), needed)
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
        let mut room = self.room_for(run.clone(), stored_bytes);
        let (mut files, mut bytes) = (0, 0);
        for index in run {
            let next = (!streamed(index)).then(|| fetched.next()).flatten();
            let added = match next.filter(|fetched| !self.may_have_grown(fetched)) {
                Some(Ok(fetched)) => self.add(index, fetched, &mut batch, &mut room),
                Some(Err(error)) => Err(error.into()),
                None => Ok(false),
            };
            let whole = batch.sources.last().map_or(0, |ready| ready.pieces.end);
            batch.pieces.truncate(whole);
            let added = match added {
                Err(rejected) if is_too_large(&rejected) => Ok(false),
                added => added,
            };
            match added {
                Ok(true) => {}
                Ok(false) => {
                    self.encode(std::mem::take(&mut batch), &mut steps)?;
                    steps.push(Step::Large(index));
                    continue;
                }
                Err(rejected) => steps.push(Step::Omitted(index, rejected.into_omission()?)),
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
            fetched.extend(storage(&files[0]).read_many(&refs, self.writer.settings.thorough));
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
        let id = self.task.items[index].file;
        let file = self.writer.listing.file(id);
        let known = file.version.size == 0
            && file.access.mode & 0o444 == 0o444
            && !settings.closed_only
            && why_wait(writer, file.version.mtime, QUIET_PERIOD).is_none();
        let acl = known
            .then(|| unlisted_acl(&self.writer.listing.location(id)))?
            .ok()?;
        let bytes = Bytes::new();
        Some(Fetched { bytes, writer, acl })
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
        let encoder = self.admit(index, opened.source.kind())?;
        let start = batch.pieces.len();
        while let Some(piece) = next_piece(&mut opened, encoder)? {
            let Some(left) = room.checked_sub(piece.data.len() as u64) else {
                return Ok(false);
            };
            *room = left;
            batch.pieces.push(piece);
        }
        let pieces = start..batch.pieces.len();
        let stored = opened.source.finish().map_err(Rejected::from)?;
        if stored.held_back && batch.pieces[start..].iter().all(|p| p.span.is_empty()) {
            return Err(Rejected::Source(Omission::skipped(
                opened.growing.unwrap_or(Reason::Open),
            )));
        }
        batch.sources.push(Ready {
            index,
            pieces,
            stored,
            mode_with_acl: opened.mode_with_acl,
        });
        Ok(true)
    }

    /// The encoder, if it takes a source of this kind.
    pub fn admit(&self, index: usize, kind: &Kind) -> Result<&OutputEncoder<'a>, Rejected> {
        let fits = |encoder: &&OutputEncoder| {
            let both_text = !(kind.format.merges_records() || encoder.kind.format.merges_records());
            kind.fits(&encoder.kind) || (self.size(index) == 0 && both_text)
        };
        self.encoder.as_ref().filter(fits).ok_or_else(|| {
            Rejected::Source(match self.task.confirmed {
                true => {
                    (self.unfit.get(&index).cloned()).unwrap_or(Omission::skipped(Reason::Changed))
                }
                false => Omission::Replan(kind.clone()),
            })
        })
    }

    /// Encodes a batch, without any source that turns out to be damaged inside.
    fn encode(&self, batch: Batch, steps: &mut Vec<Step>) -> Result<()> {
        let Some(encoder) = self.encoder.as_ref().filter(|_| !batch.sources.is_empty()) else {
            return Ok(());
        };
        let error = match encoder.encode(&batch.pieces) {
            Ok(block) => {
                steps.push(Step::Batch(batch, block));
                return Ok(());
            }
            Err(error) => error,
        };
        let mut sound = Batch::default();
        for ready in &batch.sources {
            let pieces = &batch.pieces[ready.pieces.clone()];
            match encoder.encode(pieces) {
                Err(error) => steps.push(Step::Omitted(ready.index, Omission::from_error(error)?)),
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
        open_small(self.writer, self.task.items[index], fetched, self.known())
    }

    pub fn open_large(&self, index: usize, cut: bool, reader: Reader) -> Result<Opened, Rejected> {
        open_large(
            self.writer,
            self.task.items[index],
            self.known(),
            cut,
            reader,
        )
    }
}

/// Whether the source may yet be read by itself, with more memory than it gets among others.
fn is_too_large(rejected: &Rejected) -> bool {
    matches!(rejected, Rejected::Source(Omission::LeftOut(Outcome::Failed(e))) if e.needs().is_some())
}
