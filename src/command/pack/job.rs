//! From the options to the places and limits of a run.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Mutex;

use super::options::{PackOptions, Size};
use crate::destination::NestedLedgers;
use crate::destination::directory::{DirectoryOptions, OutputNames, Scope, Sources};
use crate::format::Format;
use crate::ledger::Purpose;
use crate::memory::DEFAULT_MEMORY;
use crate::plan::{Grouper, Layout};
use crate::rewrite::{Engine, QUIET_PERIOD, Settings};
use crate::scan::{self, Filter, Index, Listing, Root, protected};
use crate::storage::{Blocks, Location, Stores};
use crate::threads::{thread_count, thread_pool};
use crate::{Control, Error, Result, show};

const MB: u64 = 1 << 20;
/// The cap in place on a storage without blocks.
pub const IN_PLACE_CAP: u64 = 128 * MB;

/// One output root, and all that stays fixed while it is worked on.
pub struct Job<'a> {
    pub options: &'a PackOptions,
    pub stores: &'a Stores,
    pub control: &'a Control,
    pub directory: DirectoryOptions,
    pub filter: Filter,
    pub grouper: Grouper,
    pub settings: Settings,
    pub pool: rayon::ThreadPool,
    pub engine: Mutex<Engine>,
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
        let filter = filter(options, control)?;
        let bases = || roots.iter().map(|root| &root.base);
        let remote = bases()
            .chain([&root])
            .any(|place| place.storage.traits().remote);
        let settings = settings(options, &root, remote)?;
        let engine = Engine::new(options.engine.as_ref(), stores, &root, bases())?;
        let grouper = grouper(options, &root)?;
        let directory = directory_options(options, stores, &settings, roots, root)?;
        directory.check_places()?;
        Ok(Self {
            pool: thread_pool(settings.threads)?,
            engine: engine.into(),
            options,
            stores,
            control,
            directory,
            filter,
            grouper,
            settings,
        })
    }

    /// Has ages count from now.
    pub fn renew_filter(&mut self) -> Result<()> {
        self.filter = filter(self.options, self.control)?;
        Ok(())
    }

    pub fn scan(&self) -> Result<Listing> {
        scan::scan(&self.directory.roots, &self.filter, self.control)
    }

    /// Not yet opened.
    pub fn ledgers(&self) -> NestedLedgers<'a> {
        let (root, state_dir) = (
            self.directory.root.clone(),
            self.directory.state_dir.clone(),
        );
        NestedLedgers::new(self.stores, self.control, root, state_dir)
            .read_only(self.options.dry_run)
    }

    pub fn scope<'s>(&'s self, listing: &'s Listing, index: &'s Index) -> Scope<'s> {
        Scope {
            options: &self.directory,
            stores: self.stores,
            control: self.control,
            listing,
            index,
        }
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

fn filter(options: &PackOptions, control: &Control) -> Result<Filter> {
    let mut filter = Filter::new(&options.selection)?;
    filter.names_skipped = !control.on_file.is_empty();
    filter.lists_rotations = options.follows_rotation();
    filter.acls = options.in_place;
    filter.sorts_rotations = true;
    filter.waits_for_jobs = !options.selection.hidden;
    Ok(filter)
}

fn settings(options: &PackOptions, root: &Location, remote: bool) -> Result<Settings> {
    let (cap, blocks) = cap_and_blocks(options, root)?;
    let memory = options.memory.unwrap_or(DEFAULT_MEMORY);
    let affordable = (memory / options.formats.memory_per_thread()).max(1) as usize;
    let threads = thread_count(options.threads, remote).min(affordable);
    let disposes = *options.sources() != Sources::Keep;
    Ok(Settings {
        cap,
        blocks,
        oversize: options.oversize,
        formats: options.formats.clone(),
        closed_only: disposes,
        thorough: disposes,
        unsettled: Default::default(),
        reads_back: disposes || options.rerun().replaces_outputs(),
        reads_from_disk: disposes || options.rerun().replaces_outputs(),
        records_only: options.in_place,
        not_managed: options.not_managed,
        quiet_period: options.selection.min_age.unwrap_or(QUIET_PERIOD),
        bandwidth: options.bandwidth,
        memory,
        threads,
        threads_for_small_files: threads,
    })
}

fn grouper(options: &PackOptions, root: &Location) -> Result<Grouper> {
    let is_archive = options.formats.format == Some(Format::Har);
    // An archive's index keeps the paths.
    let layout = if is_archive {
        Layout::Flatten
    } else {
        options.layout
    };
    let mut grouper = Grouper::new(layout, options.group_by.as_deref(), options.in_place)?;
    // Hadoop needs the extension.
    if is_archive && root.path.extension() != Some(OsStr::new("har")) {
        grouper.base = PathBuf::from(format!("{}.har", options.prefix()));
    }
    Ok(grouper)
}

fn directory_options(
    options: &PackOptions,
    stores: &Stores,
    settings: &Settings,
    roots: Vec<Root>,
    root: Location,
) -> Result<DirectoryOptions> {
    let locate = |dir: &Option<OsString>| dir.as_ref().map(|dir| stores.locate(dir)).transpose();
    let sources = match options.sources {
        None if options.in_place && root.in_trash()?.is_some() => Sources::Trash,
        _ => options.sources().clone(),
    };
    let is_narrow = |root: &Root| root.is_file() || root.is_glob();
    let has_names = !options.selection.names.is_empty() || roots.iter().any(is_narrow);
    Ok(DirectoryOptions {
        root,
        roots,
        purpose: if options.in_place {
            Purpose::InPlace
        } else {
            Purpose::Packed
        },
        names: OutputNames {
            prefix: options.prefix().into(),
            suffix: options.suffix.clone(),
            recompresses: options.formats.compress.is_some(),
            has_captures: options.group_by.is_some(),
        },
        archive: match &sources {
            Sources::Move(dir) => Some(stores.locate(dir)?),
            _ => None,
        },
        error_dir: locate(&options.error_dir)?,
        state_dir: locate(&options.state_dir)?,
        rerun: options.rerun(),
        repacks_missing: options.repack_missing,
        router: None,
        follows_rotation: options.follows_rotation(),
        selects_by_name: options.follows_rotation() && has_names,
        whole_files: options.formats.format.is_some_and(Format::is_container),
        replaces_copies: false,
        protection: protected::Intent {
            removes: sources != Sources::Keep || options.error_dir.is_some(),
            not_bucketed: options.not_bucketed,
            not_managed: options.not_managed,
        },
        refused: Mutex::default(),
        sources,
        quiet_period: settings.quiet_period,
        memory: settings.memory,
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
