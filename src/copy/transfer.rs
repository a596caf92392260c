//! Handing the copies to the writer, one task each, and its outputs to the ledger.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::summary::Tally;
use super::target::Pair;
use super::{Existing, Job, compare};
use crate::format::{Format, FormatOptions, Kind};
use crate::ledger::{self, IfTaken, Ledger, OutputName, Staged};
use crate::mapreduce::Engine;
use crate::plan::{Item, Target, Task};
use crate::storage::{Blocks, Location};
use crate::threads::thread_count;
use crate::write::{Aside, Oversize, Settings, Unit, Writer, Written};
use crate::{Error, ErrorKind, Progress, Result, names};

/// A commit is made once it holds this much, so that a crash loses no more work than that.
const COMMIT_BYTES: u64 = 1 << 30;
/// No more than the writer runs ahead, so that it goes on while a commit waits for the disk.
const COMMIT_FILES: usize = 8000;
const COMMIT_AGE: Duration = Duration::from_secs(10);

/// Up to this size, a file on HDFS costs round trips rather than memory or bandwidth.
const TINY: u64 = 1 << 20;
const TINY_REMOTE_LANES: usize = 64;

/// Files are copied class by class, in this order.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Tiny,
    Large,
    /// A ledger with a gap counts as damaged, so its files come last, and one by one.
    Ledger,
}

struct Batch<'a> {
    files: Vec<(&'a Pair, Written)>,
    bytes: u64,
    began: Instant,
}

impl Batch<'_> {
    fn new() -> Self {
        Self {
            files: Vec::new(),
            bytes: 0,
            began: Instant::now(),
        }
    }

    fn is_due(&self) -> bool {
        self.bytes >= COMMIT_BYTES
            || self.files.len() >= COMMIT_FILES
            || self.began.elapsed() >= COMMIT_AGE
    }
}

impl Job<'_> {
    pub(super) fn transfer(
        &self,
        pairs: &[Pair],
        ledger: &Ledger,
        engine: &mut Engine,
        tally: &mut Tally,
    ) -> Result<()> {
        self.control.report(Progress::Planned {
            files: pairs.len() as u64,
            bytes: pairs.iter().map(|pair| self.origin(pair).1).sum(),
        });
        // On a cluster, one job takes both sizes.
        let is_large = |pair| self.class(pair) == Class::Large;
        let together = self.options.engine.is_some() && pairs.iter().any(is_large);
        let class_of = |pair| match self.class(pair) {
            Class::Tiny if together => Class::Large,
            class => class,
        };
        for class in [Class::Tiny, Class::Large, Class::Ledger] {
            let of_class: Vec<_> = (pairs.iter()).filter(|p| class_of(p) == class).collect();
            let (tasks, settings) = (self.tasks(&of_class), self.settings(class, of_class.len()));
            let writer = Writer::new(self.listing, self.root, &settings, self.control, self.pool);
            let mut batch = Batch::new();
            let written = engine.run(&writer.bound_for(self.home), &tasks, &mut |unit| {
                self.take(of_class[unit.task], unit, &mut batch, tally);
                match batch.is_due() || class == Class::Ledger {
                    true => self.commit(std::mem::replace(&mut batch, Batch::new()), ledger, tally),
                    false => Ok(()),
                }
            });
            // Whatever ended the run, the files that are complete need not be copied again.
            let committed = self.commit(batch, ledger, tally);
            written.and(committed)?;
        }
        Ok(())
    }

    fn class(&self, pair: &Pair) -> Class {
        match self.origin(pair).1 {
            _ if pair.dir.ends_with(names::LEDGER) => Class::Ledger,
            ..=TINY => Class::Tiny,
            _ => Class::Large,
        }
    }

    fn tasks(&self, pairs: &[&Pair]) -> Vec<Task> {
        let mut last = Arc::new(Target::default());
        let task = |pair: &&Pair| {
            let preserved = self.preserved_by_new_file(pair.file).map(Box::new);
            if last.dir.as_os_str() != pair.dir.as_os_str() || last.preserved != preserved {
                last = Arc::new(Target {
                    dir: pair.dir.to_path_buf(),
                    preserved,
                    ..Target::default()
                });
            }
            Task {
                target: last.clone(),
                kind: Kind::plain(Format::Raw),
                confirmed: true,
                items: vec![Item::whole(pair.file)],
                spills: true,
            }
        };
        pairs.iter().map(task).collect()
    }

    fn settings(&self, class: Class, files: usize) -> Settings {
        let (options, remote) = (self.options, self.is_remote());
        let many = (remote && class == Class::Tiny).then_some(TINY_REMOTE_LANES);
        Settings {
            cap: u64::MAX,
            oversize: Oversize::Alone,
            formats: FormatOptions {
                format: Some(Format::Raw),
                ..FormatOptions::default()
            },
            blocks: Blocks::default(),
            disposing: false,
            closed_only: true,
            in_place: false,
            not_managed: true,
            quiet_period: Duration::ZERO,
            bandwidth: options.total_bandwidth(files),
            threads: thread_count(options.copiers.or(many), remote),
        }
    }

    fn take<'a>(&self, pair: &'a Pair, unit: Unit, batch: &mut Batch<'a>, tally: &mut Tally) {
        for written in unit.outputs {
            batch.bytes += written.size;
            batch.files.push((pair, written));
        }
        for (_, aside) in unit.aside {
            let passing = [Aside::OPEN, Aside::CHANGED, Aside::VANISHED];
            let error = match aside {
                Aside::Skipped(reason) if passing.contains(&reason.as_str()) => {
                    tally.skipped(pair, &reason, true);
                    continue;
                }
                Aside::Skipped(reason) => Error::refused(reason),
                Aside::Failed(error) => error,
                Aside::Stray(_) => unreachable!("a confirmed task that spills has no strays"),
            };
            tally.failed(pair, &error);
            let read = || self.listing.location(pair.file).checksum();
            if self.options.ignore_unreadable && read().is_err() {
                tally.summary.ignored += 1;
            }
        }
    }

    fn commit(&self, batch: Batch, ledger: &Ledger, tally: &mut Tally) -> Result<()> {
        let if_taken = match self.existing {
            Existing::Keep => IfTaken::Yield,
            _ => IfTaken::Replace,
        };
        // Reading back uses the cores while the disk is busy, which leaves the ledger's sync little.
        let paths = Vec::from_iter(batch.files.iter().map(|(_, copy)| copy.staged.path.clone()));
        let sync = || self.root.storage.sync_many(&paths);
        let (synced, verdicts) = rayon::join(sync, || self.verify(&batch.files));
        // A copy that we may not open has failed by itself.
        if let Err(error) = synced
            && !error.is(ErrorKind::Denied)
        {
            return Err(error);
        }
        let (mut units, mut staged, mut facts) = (Vec::new(), Vec::new(), Vec::new());
        for ((pair, written), verdict) in batch.files.into_iter().zip(verdicts) {
            if let Err(error) = verdict {
                tally.failed(pair, &error);
                continue;
            }
            let output = Staged {
                id: written.id,
                dir: pair.dir.to_path_buf(),
                name: OutputName::exact(pair.name.clone(), if_taken),
                size: written.size,
                crc32: written.crc,
                read_back: written.read_back,
            };
            units.push(ledger::Unit {
                outputs: vec![output],
                ..ledger::Unit::default()
            });
            staged.push(written.staged);
            facts.push((pair, written.crc));
        }
        if units.is_empty() {
            return Ok(());
        }
        let outcomes = ledger.commit_unrecorded(units, staged)?;
        for ((pair, crc), outcome) in facts.into_iter().zip(outcomes) {
            match outcome.refusal {
                Some(error) => tally.failed(pair, &error),
                None => tally.copied(pair, Some(crc)),
            }
        }
        Ok(())
    }

    /// Checks each copy, as the storage has it, against its source, or the size and sum that it had.
    fn verify(&self, files: &[(&Pair, Written)]) -> Vec<Result<()>> {
        if self.options.skip_checksums || files.iter().all(|(_, copy)| copy.read_back) {
            return vec![Ok(()); files.len()];
        }
        let batches = compare::batches(files, |(pair, _)| self.origin(pair)).into_par_iter();
        let verdicts = batches.flat_map_iter(|batch| {
            let mut known = self.verify_remotely(batch).into_iter();
            batch.iter().map(move |(pair, written)| {
                let (size, crc) = (self.origin(pair).1, written.members[0].stored_crc);
                let sound =
                    known.next() == Some(Some(true)) || written.staged.matches(size, crc)?;
                sound.then_some(()).ok_or_else(|| {
                    let target = pair.target(self.root);
                    let message = format!("{target} does not read back as its source");
                    Error::new(ErrorKind::Io, message)
                })
            })
        });
        verdicts.collect()
    }

    fn verify_remotely(&self, batch: &[(&Pair, Written)]) -> Vec<Option<bool>> {
        if !self.root.storage.traits().remote {
            return Vec::new();
        }
        let source = |(pair, _): &(&Pair, _)| self.listing.location(pair.file);
        let sources: Vec<Location> = batch.iter().map(source).collect();
        let copies = batch.iter().map(|(_, written)| &*written.staged);
        compare::by_checksum(&Vec::from_iter(sources.iter().zip(copies)), self.control)
    }
}
