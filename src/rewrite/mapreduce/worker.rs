//! One map: taking shards until none is left, and handing in their results.

use std::io::Write;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use rayon::prelude::*;

use super::spool::{self, Spool};
use super::streaming::COUNTER;
use super::wire::{DoneOutput, DoneResult, JobConfig, Order, Receipt, decode};
use crate::rewrite::{Rewritten, Settings, Staging, Writer, Written, join};
use crate::scan::{FileId, Listing};
use crate::storage::{HdfsOptions, Stores, Temporary};
use crate::threads::thread_pool;
use crate::{Control, Error, ErrorKind, Result, read_back};

/// Hadoop kills a map that has said nothing for ten minutes.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// Hadoop cuts a counter's name after 64 characters.
const COUNTER_NAME: usize = 60;

/// Does the work of map number `map` in a job of `--engine mapreduce`, which ships `config`.
/// An error means that Hadoop should try the map again; the driver hears of all others.
#[doc(hidden)]
pub fn run_map(config: &Path, map: usize, control: &Control) -> Result<()> {
    let config: JobConfig = decode(&std::fs::read(config)?)?;
    let stores = Stores::new(HdfsOptions {
        settings: config.hdfs,
        ..HdfsOptions::default()
    });
    let root = match stores.locate_resolved(&config.root) {
        Ok(root) => root,
        Err(error) => return tell_hadoop(&error),
    };
    let worker = Worker {
        spool: Spool(root.at(config.spool)),
        staging: Staging {
            home: root.at(config.home),
            root,
        },
        pool: thread_pool(config.settings.threads)?,
        control: control.clone(),
        settings: config.settings,
        stores,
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

struct Worker {
    stores: Stores,
    staging: Staging,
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
                results: Vec::new(),
            });
            tasks.push(task);
        }
        let (staging, control) = (&self.staging, &self.control);
        let mut outputs = Vec::new();
        let writer = Writer::new(&listing, staging, &self.settings, control, &self.pool);
        join::run(&writer, &tasks, &mut |result| {
            let first = tasks[result.task].items[0].file;
            let results = &mut receipts[result.task].results;
            results.push(self.describe(result, first, &mut outputs)?);
            Ok(())
        })?;
        Ok((receipts, outputs))
    }

    /// Counts files from the task's `first`, and moves the result's hidden files to `files`.
    fn describe(
        &self,
        result: Rewritten,
        first: FileId,
        files: &mut Vec<Temporary>,
    ) -> Result<DoneResult> {
        let describe = |mut output: Written| {
            let read_back = self.settings.reads_back;
            // Left to the driver, reading back would draw every byte through its one link.
            if read_back {
                read_back::check(&output.staged, output.expected(result.kind.format))?;
            }
            let version = output.staged.stat()?.map(|stat| stat.version);
            let version = version.filter(|version| version.size == output.size);
            let version = version.ok_or_else(|| read_back::mismatch(&output.staged))?;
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
        let described = result.outputs.into_par_iter().map(describe);
        let (outputs, staged): (Vec<_>, Vec<_>) = described.collect::<Result<_>>()?;
        files.extend(staged);
        let (kind, mut omitted) = (result.kind, result.omitted);
        omitted.iter_mut().for_each(|(item, _)| item.file -= first);
        Ok(DoneResult {
            kind,
            outputs,
            omitted,
        })
    }

    /// The outputs are removed only if the driver surely has not heard of them.
    fn hand_in(&self, shard: usize, receipts: &[Receipt], outputs: Vec<Temporary>) -> Result<()> {
        let paths: Vec<_> = outputs.iter().map(|file| file.path.clone()).collect();
        self.staging.root.storage.sync_many(&paths)?;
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
        let name = match error.is_inconclusive() {
            true => spool::TROUBLE,
            false => spool::FAILED,
        };
        let told = (self.spool.stage(&error)).and_then(|file| self.spool.publish(&file, name));
        match told {
            _ if error.is_inconclusive() => Err(error),
            Ok(_) => Ok(()),
            Err(_) => tell_hadoop(&error),
        }
    }
}
