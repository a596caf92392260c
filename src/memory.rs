//! The one memory budget of a run, in three pools.
//!
//! A thread takes from them in the order of [`Memory`]'s fields and never waits for an earlier
//! pool while it holds a later one, so no two threads wait for each other.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, LazyLock, Mutex};

use crate::{Error, Result, show};

pub const DEFAULT_MEMORY: u64 = 512 << 20;
pub const LEAST_MEMORY: u64 = 32 << 20;

/// Each pool's share of the budget, in eighths.
const BATCH_SHARE: u64 = 3;
const LARGE_PIECE_SHARE: u64 = 3;
const SCRATCH_SHARE: u64 = 2;
/// What any thread may decode without asking.
const FREE_SCRATCH: u64 = 2 << 20;

pub struct Memory {
    /// Batches of small files and windows of large ones, with the blocks that they become.
    pub batches: Pool,
    /// Row groups, stripes, blocks and rows that are too large for a window.
    large_pieces: Pool,
    /// What is decompressed or decoded for a moment.
    scratch: Pool,
}

impl Memory {
    pub fn new(total: u64) -> Arc<Self> {
        Arc::new(Self {
            batches: Pool::new(total / 8 * BATCH_SHARE),
            large_pieces: Pool::new(total / 8 * LARGE_PIECE_SHARE),
            scratch: Pool::new(total / 8 * SCRATCH_SHARE),
        })
    }

    /// The largest piece that counts as part of a window.
    pub fn small_piece(&self) -> u64 {
        self.batches.total() / 48
    }
}

/// How a source is read, which decides what it may do about a large piece.
#[derive(Clone, Copy, PartialEq)]
pub enum Reader {
    /// Among other small files, on a thread that must not wait. A large piece is an error.
    Batched,
    /// By itself, on a thread that may wait for room.
    Streaming,
    /// Only looked at, or read while nothing else is.
    Alone,
}

/// One source's claim on the budget.
pub struct Lease {
    memory: Arc<Memory>,
    reader: Reader,
    held: Mutex<Option<Permit>>,
}

impl Lease {
    pub fn new(memory: &Arc<Memory>, reader: Reader) -> Arc<Self> {
        Arc::new(Self {
            memory: memory.clone(),
            reader,
            held: Mutex::default(),
        })
    }

    /// For a source that is read outside any run.
    pub fn by_default() -> Arc<Self> {
        static MEMORY: LazyLock<Arc<Memory>> = LazyLock::new(|| Memory::new(DEFAULT_MEMORY));
        Lease::new(&MEMORY, Reader::Alone)
    }

    /// Makes room for `what`, a piece of `size` bytes. Room for the `most` that any piece of the
    /// source may take is reserved at once, since a holder must not wait for more.
    pub fn hold(&self, what: &str, size: u64, most: u64) -> Result<()> {
        let pool = &self.memory.large_pieces;
        if size <= self.memory.small_piece() {
            return Ok(());
        } else if size > pool.total() || self.reader == Reader::Batched {
            return Err(needs_more(what, size, LARGE_PIECE_SHARE));
        }
        if self.reader == Reader::Streaming {
            (self.held.lock().unwrap()).get_or_insert_with(|| pool.take(most));
        }
        Ok(())
    }

    /// Room to decode `what`, which takes `size` bytes. The holder must not use a thread pool.
    pub fn scratch(&self, what: &str, size: u64) -> Result<Option<Permit>> {
        let pool = &self.memory.scratch;
        if size > pool.total() {
            return Err(needs_more(what, size, SCRATCH_SHARE));
        }
        Ok((size > FREE_SCRATCH).then(|| pool.take(size)))
    }

    /// Runs `work`, whose need shows only as it goes, under ever higher limits until one is enough.
    /// It must not use a thread pool.
    pub fn decode<T>(&self, work: impl Fn(u64) -> Result<T>) -> Result<T> {
        let most = self.memory.scratch.total();
        let mut limit = FREE_SCRATCH;
        loop {
            let _permit = self.scratch("", limit)?;
            let error = match work(limit) {
                Err(error) => error,
                done => return done,
            };
            match error.needs() {
                None => return Err(error),
                Some(size) if limit < most => limit = size.max(limit * 8).min(most),
                Some(size) => {
                    let what = "decompressed, a block, or its start,";
                    return Err(needs_more(what, size, SCRATCH_SHARE));
                }
            }
        }
    }
}

fn needs_more(what: &str, size: u64, share: u64) -> Error {
    let total = (size.saturating_mul(8) / share).div_ceil(1 << 20) + 1;
    let message = format!(
        "{what} takes at least {}, which needs --memory {total} or more",
        show::size(size)
    );
    Error::too_large(message, size)
}

/// An amount that threads share.
#[derive(Clone)]
pub struct Pool(Arc<Shared>);

struct Shared {
    total: u64,
    held: Mutex<u64>,
    freed: Condvar,
    /// Changed only while `held` is locked.
    waiting: AtomicUsize,
}

/// A part of a pool, returned when dropped.
pub struct Permit(Arc<Shared>, u64);

impl Pool {
    pub fn new(total: u64) -> Self {
        let (held, freed, waiting) = Default::default();
        Self(Arc::new(Shared {
            total,
            held,
            freed,
            waiting,
        }))
    }

    pub fn total(&self) -> u64 {
        self.0.total
    }

    /// Waits for room, or for the whole pool if that is less. The caller must hold none of it.
    pub fn take(&self, amount: u64) -> Permit {
        let (pool, amount) = (&self.0, amount.min(self.total()));
        let held = pool.held.lock().unwrap();
        pool.waiting.fetch_add(1, Relaxed);
        let is_full = |held: &mut u64| *held + amount > pool.total;
        let mut held = pool.freed.wait_while(held, is_full).unwrap();
        pool.waiting.fetch_sub(1, Relaxed);
        *held += amount;
        Permit(pool.clone(), amount)
    }

    pub fn try_take(&self, amount: u64) -> Option<Permit> {
        let mut held = self.0.held.lock().unwrap();
        (*held + amount <= self.total()).then(|| {
            *held += amount;
            Permit(self.0.clone(), amount)
        })
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        *self.0.held.lock().unwrap() -= self.1;
        // Waking nobody still costs a system call.
        if self.0.waiting.load(Relaxed) > 0 {
            self.0.freed.notify_all();
        }
    }
}
