//! From the options to the places and limits of a run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::sync::{Mutex, MutexGuard};

use super::{Feed, PackOptions, Size, Sources};
use crate::format::Format;
use crate::ledger::Disposal;
use crate::mapreduce::Engine;
use crate::plan::{Grouper, Layout};
use crate::scan::{Dir, Filter, Root};
use crate::storage::{Blocks, Location, Stores};
use crate::threads::{thread_count, thread_pool};
use crate::write::{QUIET_PERIOD, Settings};
use crate::{Control, Error, Result, names, show};

const MB: u64 = 1 << 20;
/// The cap in place on a storage without blocks.
pub const IN_PLACE_CAP: u64 = 128 * MB;

/// One output root, and all that stays fixed while it is worked on.
pub struct Job<'a> {
    pub options: &'a PackOptions,
    pub stores: &'a Stores,
    pub control: &'a Control,
    pub roots: Vec<Root>,
    pub root: Location,
    pub state_dir: Option<Location>,
    /// The directory of `--sources move:`.
    pub archive: Option<Location>,
    pub error_dir: Option<Location>,
    pub filter: Filter,
    pub grouper: Grouper,
    pub settings: Settings,
    pub pool: rayon::ThreadPool,
    engine: Mutex<Engine>,
    /// Set if a watcher hands the job its listings.
    pub feed: Option<Feed<'a>>,
}

/// In place, each path is a root of its own, so that no ledger lands above what the user named.
pub fn jobs<'a>(
    options: &'a PackOptions,
    stores: &'a Stores,
    control: &'a Control,
) -> Result<Vec<Job<'a>>> {
    options.check()?;
    let mut by_base = BTreeMap::<OsString, Vec<Root>>::new();
    for path in &options.selection.paths {
        let root = Root::new(path, stores)?;
        by_base.entry(root.base.uri()).or_default().push(root);
    }
    let job = |roots: Vec<Root>, root| Job::new(options, stores, control, roots, root);
    match &options.output {
        Some(output) => {
            let roots = by_base.into_values().flatten().collect();
            Ok(vec![job(roots, stores.locate(output)?)?])
        }
        None if by_base.len() > 1 && !options.in_place => Err(Error::usage(
            "the paths lie in several directories, so -opath must say where the outputs go",
        )),
        None => {
            let at_base = |roots: Vec<Root>| job(roots.clone(), roots[0].base.clone());
            by_base.into_values().map(at_base).collect()
        }
    }
}

impl<'a> Job<'a> {
    fn new(
        options: &'a PackOptions,
        stores: &'a Stores,
        control: &'a Control,
        roots: Vec<Root>,
        root: Location,
    ) -> Result<Self> {
        let mut filter = Filter::new(&options.selection)?;
        filter.acls = options.in_place;
        filter.names_skipped = !control.on_file.is_empty();
        let is_remote = |at: &Location| at.storage.traits().remote;
        let remote = is_remote(&root) || roots.iter().any(|root| is_remote(&root.base));
        let threads = thread_count(options.threads, remote);
        let (cap, blocks) = cap_and_blocks(options, &root)?;
        let bases = roots.iter().map(|root| &root.base);
        let read_back = options.overwrite || *options.sources() != Sources::Keep;
        let engine = Engine::new(options.engine.as_ref(), stores, &root, bases, read_back)?;
        let locate =
            |dir: &Option<OsString>| dir.as_ref().map(|dir| stores.locate(dir)).transpose();
        let job = Self {
            engine: engine.into(),
            state_dir: locate(&options.state_dir)?,
            error_dir: locate(&options.error_dir)?,
            archive: match options.sources() {
                Sources::Move(dir) => Some(stores.locate(dir)?),
                _ => None,
            },
            grouper: Grouper::new(
                // An archive's index keeps the paths.
                match options.formats.format {
                    Some(Format::Har) => Layout::Flatten,
                    _ => options.layout,
                },
                options.group_by.as_deref(),
                options.in_place,
            )?,
            settings: Settings {
                cap,
                blocks,
                oversize: options.oversize,
                formats: options.formats.clone(),
                disposing: *options.sources() != Sources::Keep,
                closed_only: false,
                in_place: options.in_place,
                not_managed: options.not_managed,
                quiet_period: options.selection.min_age.unwrap_or(QUIET_PERIOD),
                bandwidth: options.bandwidth,
                threads,
            },
            pool: thread_pool(threads)?,
            feed: None,
            options,
            stores,
            control,
            roots,
            root,
            filter,
        };
        job.check_places()?;
        Ok(job)
    }

    pub(super) fn engine(&self) -> MutexGuard<'_, Engine> {
        self.engine.lock().unwrap()
    }

    fn check_places(&self) -> Result<()> {
        if self
            .root
            .stat()?
            .is_some_and(|stat| stat.kind != crate::storage::FileKind::Dir)
        {
            return Err(Error::refused(format!(
                "cannot write into {}: it is not a directory",
                self.root
            )));
        }
        for Root { base, .. } in &self.roots {
            if *self.options.sources() == Sources::Trash {
                trash_for(base)?;
            }
            if (self.error_dir.as_ref()).is_some_and(|dir| dir.contains(base)) {
                return Err(Error::usage(format!(
                    "the error directory must be apart from the sources in {base}"
                )));
            }
            if self
                .archive
                .as_ref()
                .is_some_and(|archive| archive.contains(base))
            {
                return Err(Error::usage(format!(
                    "--sources move: needs a directory apart from the sources in {base}"
                )));
            }
        }
        let Some(archive) = &self.archive else {
            return Ok(());
        };
        let below = archive.path.strip_prefix(&self.root.path).ok();
        let in_view = below.is_some_and(|below| {
            !below
                .iter()
                .any(|dir| names::is_hidden(dir) && !names::is_partition(dir))
        });
        if in_view
            && archive.shares_storage(&self.root)
            && (self.options.in_place || archive.contains(&self.root))
        {
            return Err(Error::usage(format!(
                "sources moved to {archive} would be read together with the outputs, which would \
                 double their rows; choose a directory outside {}",
                self.root
            )));
        }
        Ok(())
    }

    /// What becomes of the packed sources in `dir`, unless they stay.
    pub fn disposal(&self, dir: &Dir) -> Result<Disposal> {
        Ok(match (self.options.sources(), &self.archive) {
            (_, Some(archive)) => Disposal::Move(archive.join(&dir.relative).uri()),
            (Sources::Trash, _) => Disposal::Move(trash_for(&dir.location)?.uri()),
            (Sources::Rename(suffix), _) => Disposal::Rename(suffix.clone()),
            _ => Disposal::Delete,
        })
    }

    /// What to tell the user if outputs get larger blocks than the cluster's.
    pub fn block_note(&self) -> Option<String> {
        let size = self
            .settings
            .blocks
            .size
            .filter(|_| self.options.block_size.is_none())?;
        Some(format!(
            "-size is above the cluster's block size, so the outputs have blocks of {}",
            show::size(size)
        ))
    }
}

/// Where the files of `dir` go when they are trashed.
fn trash_for(dir: &Location) -> Result<Location> {
    dir.in_trash()?.ok_or_else(|| {
        Error::usage(format!(
            "{dir} has no trash, which only HDFS with fs.trash.interval has; give --sources move:DIR"
        ))
    })
}

fn cap_and_blocks(options: &PackOptions, root: &Location) -> Result<(u64, Blocks)> {
    let usual = root.storage.block_size(&root.path)?;
    let needs_hdfs = options.size == Some(Size::Block)
        || options.block_size.is_some()
        || options.replication.is_some();
    if usual.is_none() && needs_hdfs {
        return Err(Error::usage(format!(
            "-size block, --block-size and --replication are for outputs on HDFS, and {root} is local"
        )));
    }
    if options
        .block_size
        .is_some_and(|size| size % 512 != 0 || size == 0)
    {
        return Err(Error::usage("--block-size must be a multiple of 512 bytes"));
    }
    let block = options.block_size.or(usual);
    let cap = match options.size {
        Some(Size::Bytes(cap)) => Some(cap),
        Some(Size::Block) => block,
        None => options.in_place.then_some(block.unwrap_or(IN_PLACE_CAP)),
    };
    let enlarged = cap.filter(|&cap| block.is_some_and(|block| cap > block));
    let blocks = Blocks {
        size: (options.block_size).or(enlarged.and_then(|cap| cap.checked_next_multiple_of(MB))),
        replication: options.replication,
    };
    Ok((cap.unwrap_or(u64::MAX), blocks))
}
