//! A ledger with its lock.

use std::ops::Deref;
use std::time::{Duration, Instant};

use crate::ledger::{Amendments, LOCK, Ledger, put_json};
use crate::storage::{Location, Lock, Stores};
use crate::{Error, ErrorKind, Result, names};

/// Says that a watcher takes the lock now and then, for a moment each time.
const WATCHED: &str = ".watched";

pub struct LockedLedger<'a> {
    pub ledger: Ledger<'a>,
    pub lock: Box<dyn Lock>,
}

impl<'a> Deref for LockedLedger<'a> {
    type Target = Ledger<'a>;

    fn deref(&self) -> &Ledger<'a> {
        &self.ledger
    }
}

impl<'a> LockedLedger<'a> {
    /// Takes the lock of `root`. [`ErrorKind::NotFound`] if it has no ledger, or no longer.
    /// A passing look by a run above or below is waited out for `wait`.
    pub fn acquire(stores: &'a Stores, root: &Location, wait: Duration) -> Result<Self> {
        let home = root.join(names::LEDGER);
        let start = Instant::now();
        let lock = loop {
            match home.storage.lock(&home.join(LOCK).path) {
                Err(error) if error.is(ErrorKind::Locked) && start.elapsed() < wait => {
                    std::thread::sleep(Duration::from_millis(fastrand::u64(10..60)));
                }
                Err(error) if error.is(ErrorKind::Locked) => {
                    return Err(error.context(format!("another run is at work in {root}")));
                }
                lock => break lock?,
            }
        };
        let vanished = || Error::new(ErrorKind::NotFound, format!("{home} was removed meanwhile"));
        let ledger = Ledger::find(stores, root)?.ok_or_else(vanished)?;
        Ok(Self { ledger, lock })
    }

    /// Releases the lock, and removes the ledger if it holds nothing else.
    ///
    /// The lock file goes while it is still held. A rival that had opened it finds that its name
    /// is gone, and one that has made a new one keeps the directory from being removed.
    pub fn discard(self) -> Result<()> {
        let home = self.root.join(names::LEDGER);
        if home
            .entries(|_| false)?
            .iter()
            .any(|entry| entry.name != LOCK)
        {
            return Ok(());
        }
        self.lock.check()?;
        home.join(LOCK).remove()?;
        drop(self);
        match home.remove() {
            Err(error) if home.entries(|_| false)?.is_empty() => Err(error),
            _ => home.parent().sync(),
        }
    }

    /// Tells other runs that this root's lock is worth waiting for.
    pub fn mark_watched(&self) -> Result<()> {
        let marker = self.root.join(names::LEDGER).join(WATCHED);
        match marker.exists()? {
            true => Ok(()),
            false => put_json(&marker, &true, self.public_mode()),
        }
    }

    /// As [`Ledger::compact`].
    pub fn amend(&self, amendments: Amendments) -> Result<()> {
        self.compact(amendments, &*self.lock)
    }
}

pub fn is_watched(root: &Location) -> Result<bool> {
    root.join(names::LEDGER).join(WATCHED).exists()
}
