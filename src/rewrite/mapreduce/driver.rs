//! One plan on the cluster: submitting its shards, and delivering their results in order.
//!
//! A long stream of plain text is cut where one writer would end an output if no source gains a
//! line feed. Each such seam is checked against the results. If one is wrong, the rest is cut again
//! by the lengths that are known by then, and if that fails too it is left whole.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rayon::prelude::*;

use super::cut::{self, Cutter};
use super::leftovers::Leftovers;
use super::spool::{self, Spool};
use super::streaming::{Hadoop, Job};
use super::wire::{JobConfig, Order, Receipt};
use crate::plan::{Item, Task};
use crate::rewrite::{Rewritten, Writer};
use crate::scan::FileId;
use crate::storage::HdfsOptions;
use crate::{Error, ErrorKind, Progress, Result, names};

const POLL: Duration = Duration::from_millis(200);
/// A share that no task reaches.
const UNCUT: u64 = 1 << 60;

/// What the jobs of one run share.
pub struct Session {
    pub hdfs: HdfsOptions,
    pub hadoop: Option<Hadoop>,
    pub maps: usize,
    /// `None` until the root is locked.
    pub leftovers: Option<Leftovers>,
    /// Those of finished jobs, whose outputs may not all be committed yet.
    pub spools: Vec<Spool>,
    /// The hidden files of the outputs that were delivered and may not be committed yet.
    pub delivered: HashSet<PathBuf>,
}

impl Session {
    pub fn noting(&mut self, result: Rewritten) -> Rewritten {
        let outputs = result.outputs.iter();
        (self.delivered).extend(outputs.map(|output| output.staged.path.clone()));
        result
    }

    fn needs(&self, staged: &Path) -> bool {
        self.delivered.contains(staged)
            || (self.leftovers.as_ref()).is_some_and(|leftovers| leftovers.holds(staged))
    }
}

/// Some or all of a task.
struct Part {
    task: usize,
    items: Range<usize>,
    key: u128,
}

/// A submitted job, and the results that have come from it.
struct Running {
    job: Job,
    spool: Spool,
    shards: Range<usize>,
    receipts: HashMap<u128, Receipt>,
}

pub struct Driver<'a> {
    session: &'a mut Session,
    writer: &'a Writer<'a>,
    tasks: &'a [Task],
    deliver: &'a mut dyn FnMut(Rewritten) -> Result<()>,
    share: u64,
    /// Those not yet delivered.
    parts: VecDeque<Part>,
}

impl<'a> Driver<'a> {
    pub fn new(
        session: &'a mut Session,
        writer: &'a Writer<'a>,
        tasks: &'a [Task],
        deliver: &'a mut dyn FnMut(Rewritten) -> Result<()>,
    ) -> Self {
        let work = tasks.iter().map(|t| cut::work(&t.items, writer.listing));
        Self {
            share: cut::share(work.sum(), session.maps),
            parts: VecDeque::new(),
            session,
            writer,
            tasks,
            deliver,
        }
    }

    pub fn run(mut self) -> Result<()> {
        let extents = std::mem::take(&mut self.leftovers().extents);
        let starts = (0..self.tasks.len()).map(|task| (task, 0)).collect();
        let parts = self.cut(starts, self.share, &extents, &HashMap::new());
        (self.parts, self.leftovers().extents) = (parts?.into(), extents);
        for share in [self.share, UNCUT] {
            self.run_job()?;
            self.cut_again(share)?;
        }
        self.run_job()
    }

    fn leftovers(&mut self) -> &mut Leftovers {
        (self.session.leftovers.as_mut()).expect("the engine has resumed")
    }

    fn leftover(&self, key: u128) -> Option<&Receipt> {
        self.session.leftovers.as_ref()?.get(key)
    }

    fn items(&self, part: &Part) -> &'a [Item] {
        &self.tasks[part.task].items[part.items.clone()]
    }

    /// Cuts each of these tasks, from the given item on.
    fn cut(
        &self,
        starts: Vec<(usize, usize)>,
        share: u64,
        extents: &HashMap<u64, usize>,
        lengths: &HashMap<FileId, u64>,
    ) -> Result<Vec<Part>> {
        let (tasks, listing, settings) = (self.tasks, self.writer.listing, self.writer.settings);
        let cutter = Cutter {
            listing,
            cap: settings.cap,
            share,
            extents,
            lengths,
        };
        let parts = starts.into_par_iter().flat_map_iter(|(task, start)| {
            let parts = cutter.parts(&tasks[task], start).into_iter();
            parts.map(move |items| {
                let order = Order::new(&tasks[task], &tasks[task].items[items.clone()], listing);
                let key = order.key(settings)?;
                Ok(Part { task, items, key })
            })
        });
        parts.collect()
    }

    fn cut_again(&mut self, share: u64) -> Result<()> {
        let (mut starts, mut lengths, mut parts) = (Vec::new(), HashMap::new(), Vec::new());
        for part in std::mem::take(&mut self.parts) {
            if !cut::is_exact(&self.tasks[part.task].kind) {
                parts.push(part);
                continue;
            }
            if let Some(receipt) = self.leftover(part.key) {
                cut::learn(receipt, self.items(&part), &mut lengths);
            }
            starts.push((part.task, part.items.start));
        }
        starts.dedup_by_key(|(task, _)| *task);
        parts.extend(self.cut(starts, share, &HashMap::new(), &lengths)?);
        parts.sort_by_key(|part| (part.task, part.items.start));
        self.parts = parts.into();
        Ok(())
    }

    /// Has the parts written that are not done already, and delivers up to a wrong seam.
    fn run_job(&mut self) -> Result<()> {
        let mut running = self.submit()?;
        let delivered = self.deliver_parts(&mut running);
        let Some(mut running) = running else {
            return delivered;
        };
        let outcome = delivered.and_then(|()| {
            while !running.shards.is_empty() {
                self.receive(&mut running)?;
            }
            running.job.finish(self.writer.control)
        });
        let cleaned = self.clean_up(running, outcome.is_ok());
        outcome.and(cleaned)
    }

    fn submit(&self) -> Result<Option<Running>> {
        let (tasks, listing, root) = (self.tasks, self.writer.listing, self.writer.root);
        let is_new = |part: &&Part| self.leftover(part.key).is_none();
        let parts: Vec<_> = self.parts.iter().filter(is_new).collect();
        let Some(hadoop) = self.session.hadoop.as_ref().filter(|_| !parts.is_empty()) else {
            return Ok(None);
        };
        let work = |part: &&Part| cut::work(self.items(part), listing);
        let works: Vec<_> = parts.iter().map(work).collect();
        let shards = cut::shards(&works, self.share);

        let spool = Spool::create(root)?;
        let order = |part: &&Part| {
            let task = &tasks[part.task];
            let items = &task.items[part.items.clone()];
            (part.key, Order::new(task, items, listing))
        };
        let written = shards.par_iter().enumerate().try_for_each(|(n, shard)| {
            let orders: Vec<_> = parts[shard.clone()].iter().map(order).collect();
            spool.write(&spool::shard(n, None), &orders)?.keep();
            Ok(())
        });
        let job = written.and_then(|()| {
            let options = &self.session.hdfs;
            let config = JobConfig {
                hdfs: options.all_settings()?,
                root: root.uri(),
                home: self.writer.home.path.clone(),
                spool: spool.0.path.clone(),
                settings: self.writer.settings.clone(),
            };
            let places = listing.dirs.iter().map(|dir| &dir.location).chain([root]);
            let clusters = places.map(|at| &*at.storage.traits().uri).collect();
            let maps = self.session.maps.min(shards.len());
            hadoop.submit(&config, options, &clusters, maps)
        });
        match job {
            Err(error) => spool.remove().and(Err(error)),
            Ok(job) => Ok(Some(Running {
                job,
                spool,
                shards: 0..shards.len(),
                receipts: HashMap::new(),
            })),
        }
    }

    fn deliver_parts(&mut self, running: &mut Option<Running>) -> Result<()> {
        while let Some(part) = self.parts.front() {
            let (task, key, items) = (part.task, part.key, self.items(part));
            let seam = (self.parts.get(1))
                .filter(|next| next.task == task && cut::is_exact(&self.tasks[task].kind))
                .map(|next| next.key);
            if let Some(running) = running {
                for key in [key].into_iter().chain(seam) {
                    while self.leftover(key).is_none() && !running.receipts.contains_key(&key) {
                        self.receive(running)?;
                    }
                }
            }
            let fresh = |key| running.as_ref()?.receipts.get(&key);
            let receipt = |key| fresh(key).or(self.leftover(key));
            let pair = receipt(key).zip(seam.and_then(receipt));
            if pair.is_some_and(|(a, b)| !cut::seam_holds(a, b, self.writer.settings.cap)) {
                break;
            }
            let receipt = match running.as_mut().and_then(|r| r.receipts.remove(&key)) {
                Some(receipt) => receipt,
                None => (self.leftovers().adopt(key)?).expect("a part is new or left over"),
            };
            self.parts.pop_front();
            let sizes = items.iter().map(|i| self.writer.listing.file(i.file));
            self.writer.control.report(Progress::Read {
                files: items.len() as u64,
                bytes: sizes.map(|file| file.version.size).sum(),
            });
            for result in receipt.into_results(self.writer.root, task, items) {
                (self.deliver)(self.session.noting(result))?;
            }
        }
        Ok(())
    }

    /// Waits for the next shard.
    fn receive(&self, running: &mut Running) -> Result<()> {
        let Running { job, spool, .. } = running;
        let name = spool::done(running.shards.start);
        loop {
            self.writer.control.check()?;
            let ended = job.has_ended()?;
            if let Some(receipts) = spool.read::<Vec<Receipt>>(&name)? {
                (running.receipts).extend(receipts.into_iter().map(|r| (r.key, r)));
                running.shards.start += 1;
                return Ok(());
            }
            if ended {
                let reported = spool.read::<Error>(spool::FAILED)?;
                return Err(job.failure(reported.or(spool.read(spool::TROUBLE)?)));
            }
            self.writer.control.pause(POLL)?;
        }
    }

    /// Ends the job, keeps what it finished, and removes the outputs of attempts that died.
    fn clean_up(&mut self, mut running: Running, goes_on: bool) -> Result<()> {
        drop(running.job);
        let root = self.writer.root;
        // Listed before the spool is shut, which fails if another driver has taken over. So none
        // of these can be that driver's.
        let mut staged = self.staged_files()?;
        let spool = running.spool.shut(root)?;
        let done = spool.contents()?.done;
        for &shard in done.iter().filter(|shard| running.shards.contains(shard)) {
            let receipts = spool.read::<Vec<Receipt>>(&spool::done(shard))?;
            (running.receipts).extend(receipts.into_iter().flatten().map(|r| (r.key, r)));
        }
        let has_outputs = |receipt: &Receipt| receipt.outputs().next().is_some();
        let is_of_use = goes_on || running.receipts.values().any(has_outputs);
        (running.receipts.into_values()).for_each(|receipt| self.leftovers().add(receipt));
        match is_of_use {
            true => self.session.spools.push(spool),
            false => spool.remove()?,
        }
        staged.retain(|path| !self.session.needs(path));
        root.remove_all(&staged)
    }

    fn staged_files(&self) -> Result<Vec<PathBuf>> {
        let (root, tasks) = (self.writer.root, self.tasks.iter());
        let dirs: BTreeSet<_> = tasks.map(|task| &task.target.dir).collect();
        let of_dir = |dir: &PathBuf| {
            let dir = root.join(dir);
            let entries = match dir.entries(|_| false) {
                Err(error) if error.is(ErrorKind::Denied) => return Ok(Vec::new()),
                entries => entries?.into_iter(),
            };
            let paths = entries.map(|entry| dir.path.join(entry.name));
            let staged = paths.filter(|path| names::is_staged_by(&root.path, path));
            Ok(staged.collect())
        };
        let found: Vec<Vec<_>> = dirs.into_par_iter().map(of_dir).collect::<Result<_>>()?;
        Ok(found.concat())
    }
}
