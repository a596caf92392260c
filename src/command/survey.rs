//! Finding where the small files are, from listings and the first bytes of a few files.

use std::collections::HashMap;

use rayon::prelude::*;
use serde::Serialize;

use crate::command::pack::IN_PLACE_CAP;
use crate::format::{Name, Reading};
use crate::plan::{self, Group, Grouper, Item, Layout};
use crate::scan::protected::{self, Protected};
use crate::scan::tables::RefusedTables;
use crate::scan::{self, Filter, Listing, Root, table_dir};
use crate::storage::Location;
use crate::{Control, Error, ErrorKind, Failure, Result, Selection, SmallBelow, Stores};
use crate::{FormatOptions, format, show, threads};

/// The histogram's classes end at 1 KB, 4 KB, 16 KB, and so on; the last has no end.
const CLASSES: u32 = 12;
/// How many files are opened, of each group that could be merged.
const SAMPLED: usize = 4;

/// The options of [`survey`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SurveyOptions {
    /// Which files to look at.
    pub selection: Selection,
    /// The cap to reckon with. The default is that of compaction in place.
    pub size: Option<u64>,
    /// The size from which a file is not small.
    pub small_below: SmallBelow,
}

/// Where the small files are, and what compaction in place would save.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Survey {
    /// The cap that was reckoned with.
    pub cap: u64,
    /// Files under this size count as small.
    pub small_below: u64,
    /// How many files there are.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// How many are small.
    pub small_files: u64,
    /// How many fewer there would be.
    pub files_saved: u64,
    /// How many fewer files and blocks a NameNode would hold.
    pub objects_saved: u64,
    /// The files by size, ascending.
    pub histogram: Vec<Bucket>,
    /// The directories where files would be saved, the worst first.
    pub directories: Vec<HotSpot>,
    /// The same by table: a directory, with the `key=value` directories below it.
    pub tables: Vec<HotSpot>,
    /// The tables that compaction would leave out, each with the reason. They count for no savings.
    pub refused: Vec<Failure>,
    /// Why compaction would be refused here, if it would.
    pub refusal: Option<String>,
    /// Directories that could not be listed.
    pub unlisted: Vec<Failure>,
}

/// The files in one range of sizes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Bucket {
    /// The least size in it.
    pub from: u64,
    /// The least size above it, if any is.
    pub below: Option<u64>,
    /// How many files.
    pub files: u64,
}

/// One directory or table.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct HotSpot {
    /// Its path or URI.
    pub path: String,
    /// How many files it has.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// How many fewer there would be.
    pub files_saved: u64,
}

/// Reckons what compaction in place would save. A few files of each directory and extension are
/// opened, and stand for the rest.
pub fn survey(options: &SurveyOptions, stores: &Stores, control: &Control) -> Result<Survey> {
    let roots = options
        .selection
        .paths
        .iter()
        .map(|path| Root::new(path, stores));
    let roots: Vec<_> = roots.collect::<Result<_>>()?;
    let bases = || roots.iter().map(|root| &root.base);
    let remote = bases().any(|base| base.storage.traits().remote);
    let filter = Filter::new(&options.selection)?;
    let pool = threads::thread_pool(threads::thread_count(None, remote))?;
    let mut listing = pool.install(|| scan::scan(&roots, &filter, control))?;
    (listing.files).retain(|file| listing.dirs[file.dir as usize].waits.is_none());

    let block = bases()
        .next()
        .map(|base| base.storage.block_size(&base.path));
    let cap = (options.size.or(block.transpose()?.flatten())).unwrap_or(IN_PLACE_CAP);
    let mut refused = RefusedTables::default();
    refused.add_bucketed(&listing);
    refused.add_managed(bases(), &listing)?;
    let refusal = bases().find_map(|base| refused.reason_for(base));
    let unlisted = listing
        .unlisted
        .iter()
        .map(|(dir, error)| Failure::new(dir, error));
    let mut survey = Survey {
        cap,
        small_below: options.small_below.under(cap),
        files: listing.files.len() as u64,
        bytes: listing.files.iter().map(|file| file.version.size).sum(),
        histogram: histogram(&listing),
        refused: refused
            .failures()
            .map(|(table, reason)| Failure::new(table, reason))
            .collect(),
        refusal: refusal.map(ToString::to_string),
        unlisted: unlisted.collect(),
        ..Survey::default()
    };
    let intent = protected::Intent {
        removes: true,
        ..Default::default()
    };
    pool.install(|| {
        reckon(
            &listing,
            &refused,
            &protected::find(&roots, &listing, intent)?,
            &mut survey,
        )
    })?;
    Ok(survey)
}

fn histogram(listing: &Listing) -> Vec<Bucket> {
    let start = |class: u32| if class == 0 { 0 } else { 256 << (2 * class) };
    let bucket = |class| Bucket {
        from: start(class),
        below: (class + 1 < CLASSES).then(|| start(class + 1)),
        files: 0,
    };
    let mut buckets: Vec<_> = (0..CLASSES).map(bucket).collect();
    for file in &listing.files {
        let class = buckets.partition_point(|bucket| bucket.from <= file.version.size) - 1;
        buckets[class].files += 1;
    }
    buckets
}

fn reckon(
    listing: &Listing,
    refused: &RefusedTables,
    protected: &Protected,
    survey: &mut Survey,
) -> Result<()> {
    let mut dirs = vec![HotSpot::default(); listing.dirs.len()];
    for file in &listing.files {
        dirs[file.dir as usize].files += 1;
        dirs[file.dir as usize].bytes += file.version.size;
    }
    let small = listing
        .ids()
        .filter(|&id| listing.file(id).version.size < survey.small_below);
    survey.small_files = small.clone().count() as u64;
    let is_data = |id: &_| {
        protected
            .get(id)
            .is_none_or(|p| !p.error.is(ErrorKind::Refused))
    };
    let guess = |id| format::guess(&listing.file(id).name, &FormatOptions::default());
    let items = small.filter(is_data).map(|id| (Item::whole(id), guess(id)));
    let (mut groups, _) = Grouper::new(Layout::KeepDirs, None, true)?.group(listing, items, false);
    let dir_of = |group: &Group| &listing.dir_of(group.items[0].file).location;
    groups.retain(|group| group.items.len() > 1 && refused.reason_for(dir_of(group)).is_none());
    let obstacles = groups
        .par_iter()
        .map(|group| obstacle(group, listing, protected));
    for (group, obstacle) in groups.iter().zip(obstacles.collect::<Vec<_>>()) {
        match obstacle {
            Some(error) if error.is(ErrorKind::Refused) => continue,
            Some(error) => drop(survey.refusal.get_or_insert(error.to_string())),
            None => {}
        }
        let sizes: Vec<_> = group.items.iter().map(|item| item.size(listing)).collect();
        let outputs = plan::fewest_outputs(&sizes, survey.cap);
        let (saved, blocks) = (
            sizes.len() as u64 - outputs,
            sizes.iter().filter(|&&s| s > 0).count(),
        );
        dirs[listing.file(group.items[0].file).dir as usize].files_saved += saved;
        survey.files_saved += saved;
        survey.objects_saved += saved + (blocks as u64).saturating_sub(outputs);
    }
    let places = || listing.dirs.iter().map(|dir| &dir.location);
    survey.directories = ranked(places().cloned().zip(&dirs));
    survey.tables = ranked(places().map(table_dir).zip(&dirs));
    Ok(())
}

/// The totals of each place where files would be saved, the worst first.
fn ranked<'a>(parts: impl Iterator<Item = (Location, &'a HotSpot)>) -> Vec<HotSpot> {
    let mut totals = HashMap::<_, HotSpot>::new();
    for (place, part) in parts {
        let total = totals.entry(place.uri()).or_default();
        total.files += part.files;
        total.bytes += part.bytes;
        total.files_saved += part.files_saved;
    }
    let hot = totals.into_iter().filter(|(_, spot)| spot.files_saved > 0);
    let named = |(uri, spot)| HotSpot {
        path: show::name(uri),
        ..spot
    };
    let mut ranked: Vec<_> = hot.map(named).collect();
    ranked.sort_by(|a, b| (b.files_saved, &a.path).cmp(&(a.files_saved, &b.path)));
    ranked
}

/// Why a group would not be compacted: [`Refused`](ErrorKind::Refused) if its files would be
/// skipped, and otherwise why the run would fail. A damaged file is left to the run.
fn obstacle(group: &Group, listing: &Listing, protected: &Protected) -> Option<Error> {
    let named = |item: &Item, error: &Error| error.clone().context(listing.location(item.file));
    let mut items = group.items.iter();
    if let Some(error) = items.find_map(|item| Some(named(item, &protected.get(&item.file)?.error)))
    {
        return Some(error);
    }
    let open = |item: &Item| {
        let (dir, base) = (
            &listing.dir_of(item.file).relative,
            &listing.file(item.file).name,
        );
        let reading = Reading {
            records_only: true,
            not_managed: false,
            ..Reading::WHOLE
        };
        let (input, options) = (
            listing.location(item.file).input()?,
            FormatOptions::default(),
        );
        let mut source = format::open(Name { dir, base }, input, &options, reading)?;
        if source.kind().is_table() && source.kind().is_settled() {
            source.next_piece()?;
        }
        Ok(source.kind().clone())
    };
    let sampled: Vec<_> = group
        .items
        .iter()
        .step_by(group.items.len().div_ceil(SAMPLED))
        .collect();
    let mut kinds: Vec<Result<_>> = sampled.iter().map(|item| open(item)).collect();
    let found: Vec<_> = kinds
        .iter()
        .flatten()
        .map(|kind| (kind.clone(), 1))
        .collect();
    let opened = kinds.iter_mut().filter(|kind| kind.is_ok());
    (opened.zip(format::settle(&found, &[]))).for_each(|(kind, settled)| *kind = settled);

    let errors = sampled.iter().zip(&kinds);
    let errors = errors.filter_map(|(item, kind)| Some(named(item, kind.as_ref().err()?)));
    let (skips, failures): (Vec<_>, Vec<_>) = errors.partition(|e| e.is(ErrorKind::Refused));
    let doubt = failures
        .into_iter()
        .find(|error| error.is(ErrorKind::Unsupported));
    doubt.or(skips
        .first()
        .filter(|_| skips.len() == sampled.len())
        .cloned())
}
