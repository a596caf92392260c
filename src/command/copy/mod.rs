//! Copying file for file, as DistCp does.

mod planner;

use crate::destination::mirror::{
    CopyJob, CopyOptions, CopySummary, Exclusions, Existing, Landing, Mirror, Preserve, Tree,
    WorkDir,
};
use crate::rewrite::{Engine, Estimate, Rewriter};
use crate::run::{Account, Halt, Run, Summary};
use crate::scan::{self, FileId, Filter, Root, Selection};
use crate::storage::Stores;
use crate::threads::{thread_count, thread_pool};
use crate::{Control, Result};
use planner::OneToOne;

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
        let mut listing = scan::scan(&Vec::from_iter(roots), &filter, control)?;
        let mut tree = Tree::new(&landing, &listing, &exclusions)?;
        let pairs = tree.pairs(&mut listing);
        exclusions.apply_to(&mut listing)?;
        // One file appears in one step anyway.
        let work_dir = (options.atomic && !landing.onto_file)
            .then(|| WorkDir::new(options, &landing.root, stores))
            .transpose()?;
        let above = landing.root.parent();
        let (root, home, existing) = match &work_dir {
            Some(work_dir) => (&work_dir.location, &above, Existing::Update),
            None => (&landing.root, &landing.root, options.existing),
        };
        let job = CopyJob {
            options,
            control,
            tree: &tree,
            pairs: &pairs,
            landing: &landing,
            listing: &listing,
            exclusions: &exclusions,
            work_dir: work_dir.as_ref(),
            root,
            home,
            existing,
        };
        run(&job, stores, &pool)
    })
}

fn everything(options: &CopyOptions) -> Result<Filter> {
    let mut filter = Filter::new(&Selection {
        recursive: true,
        hidden: true,
        ..Selection::default()
    })?;
    filter.extras = options.preserve != Preserve::default();
    filter.acls = filter.extras;
    filter.names_skipped = true;
    filter.ledgers = true;
    Ok(filter)
}

fn run(job: &CopyJob, stores: &Stores, pool: &rayon::ThreadPool) -> Result<CopySummary> {
    let (options, control) = (job.options, job.control);
    let places = job.landing.sources.iter().map(|source| &source.location);
    let mut engine = Engine::new(options.engine.as_ref(), stores, job.root, places)?;
    let mut mirror = Mirror::open(job, stores)?;
    let mut files = Summary {
        dry_run: options.dry_run,
        ..Summary::default()
    };
    let target_of =
        |file: FileId| Some(job.pairs[file as usize].as_ref()?.target(&job.landing.root));
    let mut account = Account::new(job.listing, control, &mut files).with_targets(&target_of);
    let rewriter: &mut dyn Rewriter = if options.dry_run {
        &mut Estimate
    } else {
        &mut engine
    };
    let run = Run {
        planner: &mut OneToOne::new(job),
        rewriter,
        destination: &mut mirror,
        control,
        pool,
    };
    let copied = match run.execute(&mut account) {
        Ok(()) => engine.close(),
        Err(Halt::Error(error)) => Err(error),
        Err(Halt::Stale) => unreachable!("a mirror looks at its target again by itself"),
    };
    copied.and(mirror.unlock())?;
    account.close();
    mirror.conclude(files)
}
