//! One map: taking shards until none is left, and handing in their results.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rayon::prelude::*;

use super::spool::{self, Spool};
use super::streaming::COUNTER;
use super::wire::{Brief, DoneOutput, DoneUnit, Order, Receipt, decode};
use crate::scan::{FileId, Listing};
use crate::storage::{HdfsOptions, Location, Stores, Temporary};
use crate::threads::thread_pool;
use crate::write::{Settings, Unit, Writer, Written};
use crate::{Control, Error, ErrorKind, Result};

/// Hadoop kills a map that has said nothing for ten minutes.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// Hadoop cuts a counter's name after 64 characters.
const COUNTER_NAME: usize = 60;

/// Does the work of map number `map` in a job of `--engine mapreduce`, which ships `brief`.
/// An error means that Hadoop should try the map again; the driver hears of all others.
#[doc(hidden)]
pub fn run_map(brief: &Path, map: usize, control: &Control) -> Result<()> {
    let brief: Brief = decode(&std::fs::read(brief)?)?;
    let stores = Stores::new(HdfsOptions {
        settings: brief.hdfs,
        ..HdfsOptions::default()
    });
    let root = match stores.locate_resolved(&brief.root) {
        Ok(root) => root,
        Err(error) => return tell_hadoop(&error),
    };
    let worker = Worker {
        spool: Spool(root.at(brief.spool)),
        home: root.at(brief.home),
        read_back: brief.read_back,
        pool: thread_pool(brief.settings.threads)?,
        control: control.clone(),
        settings: brief.settings,
        stores,
        root,
        map,
    };
    let (working, ended) = mpsc::channel::<()>();
    let outcome = std::thread::scope(|scope| {
        let (_working, worker) = (working, &worker);
        scope.spawn(move || {
            while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                worker.beat();
            }
        });
        worker.pool.install(|| worker.work())
    });
    outcome.or_else(|error| worker.report(error))
}

/// With no way to write to HDFS, a counter's name takes the error's cause to the driver.
fn tell_hadoop(error: &Error) -> Result<()> {
    let message = error.to_string();
    let mut clauses = message.split(": ");
    let cause = clauses.find(|clause| !clause.contains('/'));
    let cause = cause.unwrap_or(&message).replace([',', '\n'], " ");
    let cause: String = cause.chars().take(COUNTER_NAME).collect();
    let report = format!("{message}\nreporter:counter:{COUNTER},{cause},1\n");
    Ok(std::io::stderr().write_all(report.as_bytes())?)
}

/// Whether a call may have taken effect all the same, and whether another try may work.
fn is_passing(error: &Error) -> bool {
    error.is(ErrorKind::Unavailable) || error.is(ErrorKind::Io)
}

struct Worker {
    stores: Stores,
    root: Location,
    home: Location,
    read_back: bool,
    spool: Spool,
    settings: Settings,
    control: Control,
    pool: rayon::ThreadPool,
    map: usize,
}

impl Worker {
    /// Every call to HDFS has a deadline, so a map that lives is not stuck.
    fn beat(&self) {
        let _ = writeln!(std::io::stderr(), "reporter:status:writing");
        if self.is_shut_out() {
            self.control.stop.store(true, Relaxed);
        }
    }

    fn is_shut_out(&self) -> bool {
        self.spool.0.exists().is_ok_and(|exists| !exists)
    }

    fn work(&self) -> Result<()> {
        while let Some(shard) = self.next_shard()? {
            if let Some(orders) = self.spool.read(&spool::shard(shard, Some(self.map)))? {
                let (receipts, outputs) = self.write(orders)?;
                self.hand_in(shard, &receipts, outputs)?;
            }
        }
        Ok(())
    }

    fn next_shard(&self) -> Result<Option<usize>> {
        let contents = self.spool.contents()?;
        if contents.failed {
            return Ok(None);
        }
        let held_by = |map| contents.shards.iter().filter(move |shard| shard.1 == map);
        let is_unfinished = |shard: &usize| contents.done.binary_search(shard).is_err();
        if let Some(shard) = held_by(Some(self.map)).map(|s| s.0).find(is_unfinished) {
            return Ok(Some(shard));
        }
        let mut open: Vec<_> = held_by(None).map(|shard| shard.0).collect();
        // The first is best, but maps that start together must not all walk the same way.
        let mut reach = 1;
        while !open.is_empty() {
            let shard = open.remove(fastrand::usize(..reach.min(open.len())));
            let file = self.spool.0.join(spool::shard(shard, None));
            if (self.spool).publish(&file, &spool::shard(shard, Some(self.map)))? {
                return Ok(Some(shard));
            }
            reach = (2 * reach).min(open.len());
        }
        Ok(None)
    }

    fn write(&self, orders: Vec<(u128, Order)>) -> Result<(Vec<Receipt>, Vec<Temporary>)> {
        let mut listing = Listing::default();
        let (mut tasks, mut receipts) = (Vec::new(), Vec::new());
        for (key, order) in orders {
            let task = order.unpack(&mut listing, &self.stores)?;
            receipts.push(Receipt {
                key,
                extent: (
                    listing.file(task.items[0].file).version.id,
                    task.items.len(),
                ),
                dir: task.target.dir.clone(),
                units: Vec::new(),
            });
            tasks.push(task);
        }
        let (root, control) = (&self.root, &self.control);
        let mut outputs = Vec::new();
        let writer = Writer::new(&listing, root, &self.settings, control, &self.pool);
        writer.bound_for(&self.home).run(&tasks, &mut |unit| {
            let first = tasks[unit.task].items[0].file;
            let units = &mut receipts[unit.task].units;
            units.push(self.describe(unit, first, &mut outputs)?);
            Ok(())
        })?;
        Ok((receipts, outputs))
    }

    /// Counts files from the task's `first`, and moves the unit's hidden files to `files`.
    fn describe(&self, unit: Unit, first: FileId, files: &mut Vec<Temporary>) -> Result<DoneUnit> {
        let describe = |mut output: Written| {
            let (file, read_back) = (&output.staged, self.read_back);
            let version = file.stat()?.map(|stat| stat.version);
            // Left to the driver, reading back would draw every byte through its one link.
            let intact = !read_back || file.matches(output.size, output.crc)?;
            let Some(version) = version.filter(|v| v.size == output.size && intact) else {
                let message = format!("{} does not read back as it was written", **file);
                return Err(Error::new(ErrorKind::Io, message));
            };
            (output.members.iter_mut()).for_each(|member| member.file -= first);
            let done = DoneOutput {
                id: output.id,
                version,
                crc: output.crc,
                public: output.public,
                read_back,
                members: output.members,
            };
            Ok((done, output.staged))
        };
        let described = unit.outputs.into_par_iter().map(describe);
        let (outputs, staged): (Vec<_>, Vec<_>) = described.collect::<Result<_>>()?;
        files.extend(staged);
        let (kind, mut aside) = (unit.kind, unit.aside);
        aside.iter_mut().for_each(|(item, _)| item.file -= first);
        Ok(DoneUnit {
            kind,
            outputs,
            aside,
        })
    }

    /// The outputs are removed only if the driver surely has not heard of them.
    fn hand_in(&self, shard: usize, receipts: &[Receipt], outputs: Vec<Temporary>) -> Result<()> {
        let paths: Vec<_> = outputs.iter().map(|file| file.path.clone()).collect();
        self.root.storage.sync_many(&paths)?;
        let file = self.spool.stage(&receipts)?;
        let published = self.spool.publish(&file, &spool::done(shard));
        // A rename that was repeated after a lost reply finds its own result in the way.
        if !matches!(published, Ok(false)) || self.may_be_ours(shard, receipts) {
            outputs.into_iter().for_each(|mut output| output.keep());
        }
        published.map(drop)
    }

    fn may_be_ours(&self, shard: usize, receipts: &[Receipt]) -> bool {
        let first = |receipts: &[Receipt]| {
            let mut outputs = receipts.iter().flat_map(Receipt::outputs);
            outputs.next().map(|output| output.id.clone())
        };
        match self.spool.read::<Vec<Receipt>>(&spool::done(shard)) {
            Ok(found) => found.is_some_and(|found| first(&found) == first(receipts)),
            Err(_) => true,
        }
    }

    fn report(&self, error: Error) -> Result<()> {
        if self.is_shut_out() {
            return Ok(());
        }
        if error.is(ErrorKind::Interrupted) {
            return Err(error);
        }
        let name = match is_passing(&error) {
            true => spool::TROUBLE,
            false => spool::FAILED,
        };
        let told = (self.spool.stage(&error)).and_then(|file| self.spool.publish(&file, name));
        match told {
            _ if is_passing(&error) => Err(error),
            Ok(_) => Ok(()),
            Err(_) => tell_hadoop(&error),
        }
    }
}
