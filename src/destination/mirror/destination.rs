//! The target's part in each step of the loop.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use rayon::prelude::*;

use super::atomic::WorkDir;
use super::attributes::{SourceDirs, create_dirs, narrow, preserve_dirs, preserve_staying};
use super::decide::{Decisions, decide, stale_sidecars};
use super::job::CopyJob;
use super::options::{Existing, Preserve};
use super::prune::prune;
use super::summary::CopySummary;
use super::target::{Findings, Inspector};
use crate::destination::commit::{self, LockedLedger, NestedLedgers, OutputName, Staged, Swap};
use crate::plan::{Group, IfTaken, Item};
use crate::rewrite::Staging;
use crate::run::{Account, Attempt, Batching, Change, Committed, Destination, Pending, Summary};
use crate::storage::{Location, Stores};
use crate::{Error, ErrorKind, Result};

/// No more files than the writer runs ahead, so that it goes on while a commit waits for the disk.
const BATCHING: Batching = Batching::UpTo {
    bytes: 1 << 30,
    sources: usize::MAX,
    changes: 8000,
    age: Duration::from_secs(10),
};

pub struct Mirror<'a> {
    job: &'a CopyJob<'a>,
    ledgers: NestedLedgers<'a>,
    sources: SourceDirs,
    is_new: bool,
    findings: Findings,
    decisions: Decisions,
    summary: CopySummary,
}

impl<'a> Mirror<'a> {
    /// Takes the lock, unless this is a dry run.
    pub fn open(job: &'a CopyJob, stores: &'a Stores) -> Result<Self> {
        let (sources, is_new, dry_run) =
            (source_dirs(job)?, !job.root.exists()?, job.options.dry_run);
        let ledgers = NestedLedgers::new(stores, job.control, job.root.clone(), None);
        let mut ledgers = ledgers.read_only(dry_run).open()?;
        if !dry_run {
            ledgers.lock()?;
        }
        Ok(Self {
            job,
            ledgers,
            sources,
            is_new,
            findings: Findings::default(),
            decisions: Decisions::default(),
            summary: CopySummary {
                dry_run,
                ..CopySummary::default()
            },
        })
    }

    /// Gives up the lock, and removes the ledger. To be called however the run has ended.
    pub fn unlock(&mut self) -> Result<()> {
        self.ledgers
            .locked
            .take()
            .map_or(Ok(()), LockedLedger::discard)
    }

    /// Removing the ledger changes the root's time, so the directories' attributes come after it.
    pub fn conclude(self, files: Summary) -> Result<CopySummary> {
        let (job, mut summary) = (self.job, self.summary);
        summary.add_files(files);
        if summary.dry_run {
            return Ok(summary);
        }
        if let Some(work_dir) = job.work_dir {
            if !summary.succeeded() || summary.has_postponed() {
                let error = Error::refused(format!(
                    "not created, because the copy is incomplete; the same command goes on in {}",
                    work_dir.location
                ));
                summary.add_unfinished(vec![(work_dir.target.clone(), error)])?;
                return Ok(summary);
            }
            work_dir.open()?;
            narrow(job, "".as_ref(), &self.sources)?;
        }
        let preserve = job.options.preserve;
        if preserve != Preserve::default() {
            let dirs = [self.findings.present_dirs, self.findings.missing_dirs].concat();
            summary.add_unfinished(preserve_dirs(job, &dirs, &self.sources))?;
            let mut sources = job.landing.sources.iter();
            if sources.any(|source| preserve.between(&source.location, job.root) != preserve) {
                let warning = "owners, groups and ACLs are not kept between local disk and HDFS";
                summary.warnings.push(warning.into());
            }
        }
        job.work_dir.map_or(Ok(()), WorkDir::publish)?;
        Ok(summary)
    }

    /// Looks at the target once the ledgers in it have been respected and recovered.
    fn inspect(&mut self) -> Result<Findings> {
        let CopyJob {
            root,
            tree,
            control,
            ..
        } = *self.job;
        loop {
            self.ledgers.recovered = false;
            let findings = Inspector {
                root,
                tree,
                control,
            }
            .inspect()?;
            (findings.ledgers.iter())
                .try_for_each(|dir| self.ledgers.recover_other(&root.join(dir)))?;
            if !self.ledgers.recovered {
                return Ok(findings);
            }
        }
    }
}

impl Destination for Mirror<'_> {
    fn pending(&mut self, account: &mut Account) -> Attempt<Pending> {
        let job = self.job;
        self.findings = self.inspect()?;
        job.tree
            .left_out
            .iter()
            .for_each(|(file, reason)| account.skip(*file, reason.clone()));
        self.decisions = decide(job, &mut self.findings, account)?;
        let blocked = self.findings.blocked_dirs.drain(..);
        self.summary.add_unfinished(
            blocked
                .map(|(dir, error)| (job.root.join(dir), error))
                .collect(),
        )?;
        Ok(Pending {
            items: self
                .decisions
                .to_copy
                .iter()
                .map(|pair| Item::whole(pair.file))
                .collect(),
            ..Pending::default()
        })
    }

    fn lock(&mut self, _: &[Group], _: &mut Account) -> Attempt<bool> {
        Ok(true)
    }

    fn begin(
        &mut self,
        _: &mut Vec<Group>,
        in_use: &HashSet<PathBuf>,
        _: &mut Account,
    ) -> Result<()> {
        let job = self.job;
        match job.work_dir {
            _ if self.summary.dry_run => return Ok(()),
            Some(work_dir) => work_dir.close()?,
            None if self.is_new => narrow(job, "".as_ref(), &self.sources)?,
            None => {}
        }
        let stale = stale_sidecars(job, &self.findings, &self.decisions.to_copy);
        let spent = self
            .findings
            .unfinished
            .iter()
            .chain(&stale)
            .map(|file| job.root.path.join(file));
        // What is not ours to remove does no harm under its hidden name.
        job.root
            .storage
            .remove_many(&Vec::from_iter(spent.filter(|file| !in_use.contains(file))));
        self.summary.add_unfinished(create_dirs(
            job,
            &self.findings.missing_dirs,
            &self.sources,
        )?)
    }

    fn staging(&self) -> Staging {
        Staging {
            root: self.job.root.clone(),
            home: self.job.home.clone(),
        }
    }

    fn batching(&self) -> Batching {
        BATCHING
    }

    fn commit(&mut self, changes: &mut [Change], account: &mut Account) -> Result<Vec<Committed>> {
        let job = self.job;
        let pairs: Vec<_> = changes
            .iter()
            .map(|change| job.pair(change.outputs[0].members[0].file))
            .collect();
        let published = |at: usize| Committed::Published(vec![pairs[at].target(&job.landing.root)]);
        if self.summary.dry_run {
            self.summary.to_copy.extend(
                pairs
                    .iter()
                    .map(|pair| pair.target(&job.landing.root).to_string()),
            );
            return Ok((0..pairs.len()).map(published).collect());
        }
        let if_taken = match job.existing {
            Existing::Keep => IfTaken::Yield,
            _ => IfTaken::Replace,
        };
        let (mut swaps, mut staged) = (Vec::new(), Vec::new());
        for (change, pair) in changes.iter_mut().zip(&pairs) {
            let copy = &mut change.outputs[0];
            let outputs = vec![Staged {
                id: copy.id.clone(),
                dir: pair.dir.to_path_buf(),
                name: OutputName::exact(pair.name.clone(), if_taken),
                size: copy.size,
                crc32: copy.crc,
            }];
            swaps.push(Swap {
                outputs,
                ..Swap::default()
            });
            staged.push(&mut copy.staged);
        }
        let results = commit::commit(self.ledgers.lock()?, swaps, staged, None, Vec::new())?;
        let committed = results
            .into_iter()
            .enumerate()
            .map(|(at, result)| match result.refusal {
                Some(error) => {
                    account.fail(pairs[at].file, error);
                    Committed::RolledBack
                }
                None => published(at),
            });
        Ok(committed.collect())
    }

    fn finish(&mut self, account: &mut Account) -> Result<()> {
        let (job, options, summary) = (self.job, self.job.options, &mut self.summary);
        if !summary.dry_run {
            summary.add_unfinished(preserve_staying(job, &self.decisions.staying))?;
        }
        let failed: HashSet<_> = account.failed().map(|(file, _)| file).collect();
        if options.ignore_unreadable {
            let tried = self
                .decisions
                .to_copy
                .iter()
                .filter(|pair| failed.contains(&pair.file));
            summary.ignored = tried
                .filter(|pair| job.listing.location(pair.file).checksum().is_err())
                .count() as u64;
        }
        let is_complete = failed.len() as u64 == summary.ignored
            && summary.unfinished.is_empty()
            && job.listing.failed.is_empty()
            && job.listing.unlisted.is_empty();
        if (options.delete || options.atomic) && !job.landing.onto_file {
            match is_complete {
                true => prune(job, &self.findings.extra, &mut self.ledgers, summary)?,
                false if options.atomic => {}
                false => (summary.warnings)
                    .push("-delete removed nothing, because the copy is incomplete".into()),
            }
        }
        Ok(())
    }
}

/// A directory that has gone may have been listed as empty, which `-delete` must not act on.
fn source_dirs(job: &CopyJob) -> Result<SourceDirs> {
    let gone = |dir: &Location| {
        let message = format!("{dir} was removed while the sources were listed; try again");
        Error::new(ErrorKind::Changed, message)
    };
    let examined = job.tree.origins.par_iter().filter_map(|(path, &index)| {
        let dir = job.listing.dirs[index].location.clone();
        match dir.stat() {
            Ok(Some(stat)) => Some(Ok((path.clone(), (dir, stat)))),
            Ok(None) => job.options.delete.then(|| Err(gone(&dir))),
            Err(error) => (!error.is(ErrorKind::Denied)).then_some(Err(error)),
        }
    });
    examined.collect()
}
