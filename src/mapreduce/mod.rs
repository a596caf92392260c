//! Writing on a Hadoop cluster: a second way to run a plan. Scanning, planning and committing stay
//! with the process that the user started, the driver.
//!
//! The driver [`cut`]s the tasks into shards and puts them in a [`spool`] on HDFS. The maps of one
//! [`streaming`] job each run a [`worker`], which takes shards and writes hidden outputs with the
//! ordinary writer. The [`driver`] delivers the results in plan order.

mod cut;
mod driver;
mod leftovers;
mod spool;
mod streaming;
mod wire;
mod worker;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub(crate) use spool::is_spool;
pub use worker::run_map;

use crate::plan::Task;
use crate::storage::{HdfsOptions, Location, Stores};
use crate::write::{Unit, Writer};
use crate::{Error, Result};
use driver::Driver;
use leftovers::Leftovers;
use spool::Spool;
use streaming::Hadoop;

/// As many as DistCp's.
const MAPS: usize = 20;
/// Each map is one more argument of the `hadoop` command.
const MOST_MAPS: usize = 10_000;
/// Less work than this, left over from a job, is done before another job could start.
const WORTH_A_JOB: u64 = 2 << 30;

/// How to run on a cluster. Job settings such as the queue come from
/// [`HdfsOptions::settings`].
#[derive(Clone, Debug, Default)]
pub struct MapReduce {
    /// The most maps in a job; 20 by default.
    pub maps: Option<usize>,
    /// The Hadoop Streaming jar; by default the one under `HADOOP_HOME`.
    pub streaming_jar: Option<PathBuf>,
    /// The `combiner` of this version that the nodes run; by default the running program.
    pub binary: Option<PathBuf>,
}

/// Runs the plans of one output root, here or on the cluster.
pub(crate) struct Engine {
    hdfs: HdfsOptions,
    root: Location,
    hadoop: Option<Hadoop>,
    maps: usize,
    /// Whether the maps read their outputs back.
    read_back: bool,
    /// `None` until the root is locked.
    leftovers: Option<Leftovers>,
    /// Those of finished jobs, whose outputs may not all be committed yet.
    spools: Vec<Spool>,
    /// Whether a plan has been run since the last [`Engine::settle`].
    has_run: bool,
    /// The hidden files of the outputs that were delivered since then.
    delivered: HashSet<PathBuf>,
}

impl Engine {
    /// Refuses what cannot work, and changes nothing.
    pub fn new<'l>(
        options: Option<&MapReduce>,
        stores: &Stores,
        root: &'l Location,
        sources: impl Iterator<Item = &'l Location>,
        read_back: bool,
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
            hdfs: stores.hdfs_options().clone(),
            root: root.clone(),
            hadoop: options.map(Hadoop::find).transpose()?,
            maps,
            read_back,
            leftovers: None,
            spools: Vec::new(),
            has_run: false,
            delivered: HashSet::new(),
        })
    }

    /// Shuts out the jobs of earlier drivers, and takes what they finished. Needs the root's lock.
    pub fn take_over(&mut self) -> Result<()> {
        if self.leftovers.is_none() && self.root.storage.traits().remote {
            self.leftovers = Some(Leftovers::take(&self.root, self.hadoop.is_some())?);
        }
        Ok(())
    }

    /// Whether this hidden output may yet be used, and so is no litter.
    pub fn keeps(&self, staged: &Path) -> bool {
        (self.leftovers.as_ref()).is_some_and(|leftovers| leftovers.holds(staged))
    }

    /// As [`Writer::run`], except that finished outputs outlast an error, for the next run.
    pub fn run(
        &mut self,
        writer: &Writer,
        tasks: &[Task],
        deliver: &mut dyn FnMut(Unit) -> Result<()>,
    ) -> Result<()> {
        if self.hadoop.is_none() || tasks.is_empty() {
            return writer.run(tasks, deliver);
        }
        let work = tasks.iter().map(|t| cut::work(&t.items, writer.listing));
        if std::mem::replace(&mut self.has_run, true) && work.sum::<u64>() < WORTH_A_JOB {
            return writer.run(tasks, &mut |unit| deliver(self.noting(unit)));
        }
        self.take_over()?;
        Driver::new(self, writer, tasks, deliver).run()
    }

    fn noting(&mut self, unit: Unit) -> Unit {
        (self.delivered).extend(unit.outputs.iter().map(|output| output.staged.path.clone()));
        unit
    }

    /// Removes the files of this run's jobs, now that all they delivered is committed.
    pub fn settle(&mut self) -> Result<()> {
        self.has_run = false;
        self.delivered.clear();
        self.spools.drain(..).try_for_each(Spool::remove)
    }

    /// Also removes what earlier drivers left, now that no plan can use it.
    pub fn close(&mut self) -> Result<()> {
        self.settle()?;
        self.leftovers.take().map_or(Ok(()), Leftovers::discard)
    }
}
