//! Choosing between this machine and the cluster, and what outlasts one job.

use std::collections::HashSet;
use std::path::PathBuf;

use super::cut;
use super::driver::{Driver, Session};
use super::leftovers::Leftovers;
use super::options::MapReduce;
use super::spool::Spool;
use super::streaming::Hadoop;
use crate::plan::Task;
use crate::rewrite::{Deliver, Rewriter, Writer, join};
use crate::storage::{Location, Stores};
use crate::{Error, Result};

/// As many as DistCp's.
const MAPS: usize = 20;
/// Each map is one more argument of the `hadoop` command.
const MOST_MAPS: usize = 10_000;
/// Less work than this, left over from a job, is done before another job could start.
const WORTH_A_JOB: u64 = 2 << 30;

/// Runs the plans of one output root, here or on the cluster.
pub struct Engine {
    root: Location,
    session: Session,
    /// Whether a plan has been run since the last release.
    has_run: bool,
}

impl Engine {
    /// Refuses what cannot work, and changes nothing.
    pub fn new<'l>(
        options: Option<&MapReduce>,
        stores: &Stores,
        root: &'l Location,
        sources: impl Iterator<Item = &'l Location>,
    ) -> Result<Self> {
        let mut places = sources.chain([root]).filter(|_| options.is_some());
        if let Some(local) = places.find(|at| !at.storage.traits().remote) {
            return Err(Error::usage(format!(
                "{local} is a local path, which the cluster's nodes cannot see; give an hdfs: URI, \
                 or leave out --engine mapreduce"
            )));
        }
        let maps = options.and_then(|options| options.maps).unwrap_or(MAPS);
        if !(1..=MOST_MAPS).contains(&maps) {
            return Err(Error::usage(format!("-m must be from 1 to {MOST_MAPS}")));
        }
        Ok(Self {
            root: root.clone(),
            session: Session {
                hdfs: stores.hdfs_options().clone(),
                hadoop: options.map(Hadoop::find).transpose()?,
                maps,
                leftovers: None,
                spools: Vec::new(),
                delivered: HashSet::new(),
            },
            has_run: false,
        })
    }

    /// Removes what earlier drivers left, now that no plan can use it.
    pub fn close(&mut self) -> Result<()> {
        self.release()?;
        (self.session.leftovers.take()).map_or(Ok(()), Leftovers::discard)
    }
}

impl Rewriter for Engine {
    /// Shuts out the jobs of earlier drivers.
    fn resume(&mut self) -> Result<HashSet<PathBuf>> {
        let session = &mut self.session;
        if session.leftovers.is_none() && self.root.storage.traits().remote {
            session.leftovers = Some(Leftovers::take(&self.root, session.hadoop.is_some())?);
        }
        Ok((session.leftovers.as_ref()).map_or_else(HashSet::new, Leftovers::paths))
    }

    /// What the cluster has finished outlasts an error, for the next run.
    fn run(&mut self, writer: &Writer, tasks: &[Task], deliver: &mut Deliver) -> Result<()> {
        let session = &mut self.session;
        if session.hadoop.is_none() || tasks.is_empty() {
            return join::run(writer, tasks, deliver);
        }
        let work = tasks.iter().map(|t| cut::work(&t.items, writer.listing));
        if std::mem::replace(&mut self.has_run, true) && work.sum::<u64>() < WORTH_A_JOB {
            return join::run(writer, tasks, &mut |result| deliver(session.noting(result)));
        }
        Driver::new(session, writer, tasks, deliver).run()
    }

    fn release(&mut self) -> Result<()> {
        self.has_run = false;
        self.session.delivered.clear();
        self.session.spools.drain(..).try_for_each(Spool::remove)
    }
}
