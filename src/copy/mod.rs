//! Copying file for file, as DistCp does, on the pipeline that packs.
//!
//! [`landing`] and [`mirror`] work out the tree that the target should have, [`target`] and
//! [`decide`] what it lacks, and [`transfer`] gives that to the writer and the ledger. The target
//! is its own record of what has been copied, so the ledger keeps no manifest and goes at the end.

mod atomic;
mod attributes;
mod compare;
mod decide;
mod landing;
mod lists;
mod mirror;
mod options;
mod prune;
mod summary;
mod target;
mod transfer;

use rayon::prelude::*;

pub use options::{CopyOptions, Existing, Preserve};
pub use summary::CopySummary;

use crate::ledger::{Family, Ledger};
use crate::mapreduce::Engine;
use crate::scan::{self, Filter, Listing, Root};
use crate::storage::{Location, Stores};
use crate::threads::{thread_count, thread_pool};
use crate::{Control, Error, ErrorKind, Result, Selection};
use atomic::WorkDir;
use attributes::{SourceDirs, Troubles};
use landing::Landing;
use lists::Exclusions;
use mirror::Mirror;
use summary::Tally;
use target::{Findings, Inspector, Pair};

/// Copies files and directory trees between any two storages.
///
/// A file that cannot be copied does not stop the rest: it is listed in the summary, so check
/// [`CopySummary::succeeded`]. Each copy appears whole or not at all.
pub fn copy(options: &CopyOptions, stores: &Stores, control: &Control) -> Result<CopySummary> {
    options.check()?;
    let remote = stores.locate(&options.target)?.storage.traits().remote;
    let pool = thread_pool(thread_count(None, remote))?;
    pool.install(|| {
        let exclusions = Exclusions::read(options.filters.as_ref(), stores)?;
        let filter = everything(options)?;
        let landing = Landing::new(options, &filter, stores)?;
        let roots = (landing.sources.iter()).map(|s| Root::exactly(s.location.clone(), s.is_dir));
        let listing = scan::scan(&Vec::from_iter(roots), &filter, control)?;
        let mirror = Mirror::new(&landing, &listing, &exclusions)?;
        // One file appears in one step anyway.
        let work_dir = (options.atomic && !landing.onto_file)
            .then(|| WorkDir::new(options, &landing.root, stores))
            .transpose()?;
        let above = landing.root.parent();
        let (root, home, existing) = match &work_dir {
            Some(work_dir) => (&work_dir.location, &above, Existing::Update),
            None => (&landing.root, &landing.root, options.existing),
        };
        let job = Job {
            options,
            control,
            pool: &pool,
            landing: &landing,
            listing: &listing,
            exclusions: &exclusions,
            work_dir: work_dir.as_ref(),
            root,
            home,
            existing,
        };
        job.run(&mirror, stores)
    })
}

fn everything(options: &CopyOptions) -> Result<Filter> {
    let mut filter = Filter::new(&Selection {
        recursive: true,
        hidden: true,
        ..Selection::default()
    })?;
    filter.acls = options.preserve.acls;
    filter.extras = options.preserve != Preserve::default();
    filter.names_skipped = true;
    filter.ledgers = true;
    Ok(filter)
}

/// All that stays fixed during a copy.
struct Job<'a> {
    options: &'a CopyOptions,
    control: &'a Control,
    pool: &'a rayon::ThreadPool,
    landing: &'a Landing,
    listing: &'a Listing,
    exclusions: &'a Exclusions,
    work_dir: Option<&'a WorkDir>,
    /// Where the copies are written: the landing's root, or the work directory.
    root: &'a Location,
    /// The directory that decides who can reach them in the end.
    home: &'a Location,
    /// A work directory is always updated, whatever the options say.
    existing: Existing,
}

impl Job<'_> {
    fn run(&self, mirror: &Mirror, stores: &Stores) -> Result<CopySummary> {
        let dry_run = self.options.dry_run;
        let (engine, checked) = (self.options.engine.as_ref(), !self.options.skip_checksums);
        let places = self.landing.sources.iter().map(|source| &source.location);
        let mut engine = Engine::new(engine, stores, self.root, places, checked)?;
        let sources = self.source_dirs(mirror)?;
        let is_new = !self.root.exists()?;
        let mut family = Family::open(stores, self.control, self.root.clone(), None, dry_run)?;
        if !dry_run && family.own.is_none() {
            family.lock()?;
        }
        let filled = self.fill(mirror, &sources, is_new, &mut family, &mut engine);
        let own = family.own.take().filter(|_| !dry_run);
        let discarded = own.map_or(Ok(()), Ledger::discard);
        let (mut tally, findings) = filled?;
        discarded?;
        if !dry_run {
            self.finish(findings, &sources, &mut tally)?;
        }
        Ok(tally.summary)
    }

    /// All that needs the lock.
    fn fill(
        &self,
        mirror: &Mirror,
        sources: &SourceDirs,
        is_new: bool,
        family: &mut Family,
        engine: &mut Engine,
    ) -> Result<(Tally<'_>, Findings)> {
        let mut findings = self.inspect(mirror, family)?;
        let mut tally = Tally::open(self, mirror)?;
        let decisions = self.decide(&mut findings, &mut tally)?;
        let blocked = findings.blocked_dirs.drain(..);
        tally.troubles(blocked.map(|(dir, e)| (self.root.join(dir), e)).collect())?;
        if let Some(ledger) = family.own.as_ref().filter(|_| !self.options.dry_run) {
            let stale = self.stale_sidecars(&findings, &decisions.to_copy);
            findings.litter.extend(stale);
            match self.work_dir {
                Some(work_dir) => work_dir.close()?,
                None if is_new => self.narrow("".as_ref(), sources)?,
                None => {}
            }
            let litter = findings.litter.iter().map(|file| self.root.path.join(file));
            engine.take_over()?;
            let litter = litter.filter(|file| !engine.keeps(file));
            // What is not ours to remove does no harm under its hidden name.
            self.root.storage.remove_many(&Vec::from_iter(litter));
            tally.troubles(self.create_dirs(&findings.missing_dirs, sources)?)?;
            self.transfer(&decisions.to_copy, ledger, engine, &mut tally)?;
            engine.close()?;
            tally.troubles(self.preserve_staying(&decisions.staying))?;
        } else {
            (decisions.to_copy.iter()).for_each(|pair| tally.copied(pair, None));
        }
        if (self.options.delete || self.options.atomic) && !self.landing.onto_file {
            match tally.summary.succeeded() {
                true => self.prune(&findings.extra, family, &mut tally)?,
                false if self.options.atomic => {}
                false => (tally.summary.warnings)
                    .push("-delete removed nothing, because the copy is incomplete".into()),
            }
        }
        Ok((tally, findings))
    }

    /// Looks at the target once the ledgers in it have been respected and recovered.
    fn inspect(&self, mirror: &Mirror, family: &mut Family) -> Result<Findings> {
        let inspector = Inspector {
            root: self.root,
            mirror,
            control: self.control,
        };
        loop {
            family.recovered = false;
            let findings = inspector.inspect()?;
            (findings.ledgers.iter()).try_for_each(|dir| family.meet(&self.root.join(dir)))?;
            if !family.recovered {
                return Ok(findings);
            }
        }
    }

    /// Removing the ledger changes the root's time, so the directories' attributes come after it.
    fn finish(&self, findings: Findings, sources: &SourceDirs, tally: &mut Tally) -> Result<()> {
        if let Some(work_dir) = self.work_dir {
            if !tally.summary.succeeded() || tally.summary.has_postponed() {
                let error = Error::refused(format!(
                    "not created, because the copy is incomplete; the same command goes on in {}",
                    work_dir.location
                ));
                return tally.troubles(vec![(work_dir.target.clone(), error)]);
            }
            work_dir.open()?;
            self.narrow("".as_ref(), sources)?;
        }
        if self.options.preserve != Preserve::default() {
            let dirs = [findings.present_dirs, findings.missing_dirs].concat();
            tally.troubles(self.preserve_dirs(&dirs, sources))?;
            self.warn_of_what_is_not_kept(tally);
        }
        self.work_dir.map_or(Ok(()), WorkDir::publish)
    }

    fn warn_of_what_is_not_kept(&self, tally: &mut Tally) {
        let preserve = self.options.preserve;
        let mut sources = self.landing.sources.iter();
        if sources.any(|source| preserve.between(&source.location, self.root) != preserve) {
            let warning = "owners, groups and ACLs are not kept between local disk and HDFS";
            tally.summary.warnings.push(warning.into());
        }
    }

    /// A directory that has gone may have been listed as empty, which `-delete` must not act on.
    fn source_dirs(&self, mirror: &Mirror) -> Result<SourceDirs> {
        let gone = |dir: &Location| {
            let message = format!("{dir} was removed while the sources were listed; try again");
            Error::new(ErrorKind::Changed, message)
        };
        let examined = mirror.origins.par_iter().filter_map(|(path, &index)| {
            let dir = self.listing.dirs[index].location.clone();
            match dir.stat() {
                Ok(Some(stat)) => Some(Ok((path.clone(), (dir, stat)))),
                Ok(None) => self.options.delete.then(|| Err(gone(&dir))),
                Err(error) => (!error.is(ErrorKind::Denied)).then_some(Err(error)),
            }
        });
        examined.collect()
    }

    /// The directory and the size of a pair's source.
    fn origin(&self, pair: &Pair) -> (&Location, u64) {
        let size = self.listing.file(pair.file).version.size;
        (&self.listing.dir_of(pair.file).location, size)
    }

    fn is_remote(&self) -> bool {
        let sources = self.landing.sources.iter().map(|source| &source.location);
        (sources.chain([self.root])).any(|place| place.storage.traits().remote)
    }
}
