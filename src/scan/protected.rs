//! Files that belong to someone else: an index, a marker or a manifest counts on them, or their
//! names say which rows they have.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, LazyLock};

use rayon::prelude::*;
use regex::bytes::Regex;

use super::index_files::{self, Mentions};
use super::signs::Sign;
use super::{FileId, Listing, Root, databricks, tables};
use crate::storage::{FileKind, Location};
use crate::{Error, ErrorKind, Result};

/// What a run is about to do, and what the user has vouched for.
#[derive(Clone, Copy, Default)]
pub struct Intent {
    /// Some files may be deleted, moved or renamed.
    pub removes: bool,
    pub not_bucketed: bool,
    pub not_managed: bool,
}

/// Why a file must stay where it is.
pub struct Protection {
    /// [`Refused`](ErrorKind::Refused) if the file is no data, so that leaving it is no failure.
    pub error: Error,
    /// Whether it must not even be read, since its rows may not count.
    pub even_if_kept: bool,
}

pub type Protected = HashMap<FileId, Arc<Protection>>;

fn no_data(reason: &str) -> Arc<Protection> {
    Arc::new(Protection {
        error: Error::refused(reason),
        even_if_kept: true,
    })
}

fn needed(reason: impl std::fmt::Display) -> Arc<Protection> {
    Arc::new(Protection {
        error: Error::unsupported(reason),
        even_if_kept: false,
    })
}

/// The listed files that someone else counts on.
pub fn find(roots: &[Root], listing: &Listing, intent: Intent) -> Result<Protected> {
    let mut signs = HashMap::<OsString, Vec<(Sign, Location)>>::new();
    let above = match intent.removes {
        true => signs_above(roots, listing)?,
        false => Vec::new(),
    };
    for (sign, entry) in listing.signs.iter().cloned().chain(above) {
        let is_index = matches!(sign, Sign::Index | Sign::Manifest | Sign::Manifests);
        if is_index && (!intent.removes || intent.not_managed) {
            continue;
        }
        // A manifest may have a directory to itself, beside that of the data.
        let levels = if sign == Sign::Manifest { 2 } else { 1 };
        for dir in entry.path.ancestors().skip(1).take(levels) {
            let of_dir = signs.entry(entry.at(dir).uri()).or_default();
            of_dir.push((sign, entry.clone()));
        }
    }
    let guards = signs
        .into_par_iter()
        .map(|(dir, signs)| Ok((dir, Guard::new(signs, intent)?)));
    let guards: HashMap<_, _> = guards.collect::<Result<_>>()?;

    let (mut protected, mut naming) = (Protected::new(), HashSet::new());
    let mut start = 0;
    for files in listing.files.chunk_by(|a, b| a.dir == b.dir) {
        let ids = start..start + files.len() as FileId;
        start = ids.end;
        let dir = &listing.dirs[files[0].dir as usize].location;
        if let Some(protection) = by_directory_name(dir, intent) {
            protected.extend(ids.map(|id| (id, protection.clone())));
            continue;
        }
        let above = dir.path.ancestors().filter(|_| !guards.is_empty());
        for (home, guard) in above.filter_map(|home| Some((home, guards.get(&dir.at(home).uri())?)))
        {
            let below = dir.path.strip_prefix(home).expect("it is an ancestor");
            for id in ids.clone() {
                let relative = below.join(&*listing.file(id).name);
                let index = guard.mentions.index_naming(&relative);
                naming.extend(index.map(Location::uri));
                let found = guard.protection(&relative).or_else(|| index.map(named_by));
                if let Some(found) =
                    found.filter(|new| new.even_if_kept || !protected.contains_key(&id))
                {
                    protected.insert(id, found);
                }
            }
        }
    }
    for id in listing.ids().filter(|_| intent.removes) {
        let is_index = !naming.is_empty() && naming.contains(&listing.location(id).uri());
        let found = match is_index {
            true => Some(needed(
                "it is an index of other files; pass --not-managed if nothing reads by it",
            )),
            false => by_file_name(&listing.file(id).name, intent),
        };
        if let Some(found) = found {
            protected.entry(id).or_insert(found);
        }
    }
    Ok(protected)
}

/// The signs in the directories that the scan did not list, but that lie above its files.
fn signs_above(roots: &[Root], listing: &Listing) -> Result<Vec<(Sign, Location)>> {
    let mut seen: HashSet<_> = listing.dirs.iter().map(|dir| dir.location.uri()).collect();
    for root in roots.iter().filter(|root| root.is_file()) {
        seen.remove(&root.base.uri());
    }
    let mut unlisted = Vec::new();
    for dir in listing.dirs.iter().map(|dir| &dir.location) {
        let mut above = dir.path.ancestors().map(|path| dir.at(path));
        unlisted.extend(above.next().filter(|dir| seen.insert(dir.uri())));
        unlisted.extend(above.take_while(|dir| seen.insert(dir.uri())));
    }
    let list = |dir: Location| match dir.entries(|_| false) {
        Err(error) if error.is(ErrorKind::Denied) => Ok(Vec::new()),
        entries => {
            let sign =
                |name: &OsStr, kind| Some((Sign::of(name, kind == FileKind::Dir)?, dir.join(name)));
            Ok(Vec::from_iter(
                entries?
                    .iter()
                    .filter_map(|entry| sign(&entry.name, entry.kind)),
            ))
        }
    };
    let found: Vec<Vec<_>> = unlisted.into_par_iter().map(list).collect::<Result<_>>()?;
    Ok(found.concat())
}

/// What the signs in one directory say of the files in and below it.
#[derive(Default)]
struct Guard {
    everything: Option<Arc<Protection>>,
    beside: Option<Arc<Protection>>,
    /// By the name of a file or directory in it.
    entries: HashMap<OsString, Arc<Protection>>,
    commits: Option<(databricks::Commits, Arc<Protection>)>,
    mentions: Mentions,
}

impl Guard {
    fn new(signs: Vec<(Sign, Location)>, intent: Intent) -> Result<Self> {
        let mut guard = Self::default();
        let unless_vouched = |entry: &Location, what: &str| {
            (intent.removes && !intent.not_managed).then(|| {
                needed(format!(
                    "it belongs to {what}, by {entry}, and would be missed there; pass \
                     --not-managed if nothing reads it that way, or --sources keep and -opath"
                ))
            })
        };
        let (mut markers, mut indexes) = (Vec::new(), Vec::new());
        for (sign, entry) in signs {
            let has_sibling = |name| entry.parent().join(name).exists();
            match sign {
                Sign::Archive => {
                    let reason = format!(
                        "it is part of a Hadoop Archive, whose index {entry} says where each \
                         member lies; leave the archive out with --exclude"
                    );
                    guard.everything = Some(needed(reason));
                }
                Sign::Dataset(what) => {
                    guard.everything = guard.everything.take().or(unless_vouched(&entry, what));
                }
                Sign::Offsets if has_sibling("commits")? || has_sibling("metadata")? => {
                    let protection = no_data("part of a Spark streaming checkpoint");
                    let parts = ["offsets", "commits", "sources", "state", "metadata"];
                    (guard.entries).extend(parts.map(|name| (name.into(), protection.clone())));
                }
                Sign::Offsets => {}
                Sign::Transaction => {
                    if guard.beside.is_none() {
                        guard.beside = unless_vouched(&entry, "a Databricks commit");
                    }
                    markers.push(entry);
                }
                Sign::Manifests => indexes.extend(index_files::files_below(&entry)?),
                Sign::Index | Sign::Manifest => {
                    if entry.path.ends_with("index") && has_sibling("data")? {
                        let both = ["index", "data"].into_iter();
                        let both = both.filter_map(|name| {
                            Some((name.into(), unless_vouched(&entry, "a MapFile")?))
                        });
                        guard.entries.extend(both);
                    }
                    indexes.push(entry);
                }
            }
        }
        if !markers.is_empty() {
            let protection = no_data("replaced or not committed, by Databricks' markers beside it");
            guard.commits = Some((databricks::Commits::read(&markers)?, protection));
        }
        guard.mentions = index_files::read(indexes)?;
        Ok(guard)
    }

    /// `relative` is a file's path below the guard's directory.
    fn protection(&self, relative: &std::path::Path) -> Option<Arc<Protection>> {
        let mut parts = relative.iter();
        let (first, is_beside) = (parts.next()?, parts.next().is_none());
        let dead = self
            .commits
            .as_ref()
            .filter(|(commits, _)| is_beside && commits.hide(first));
        (dead.map(|(_, protection)| protection))
            .or(self.entries.get(first))
            .or(self.everything.as_ref())
            .or(self.beside.as_ref().filter(|_| is_beside))
            .cloned()
    }
}

fn named_by(index: &Location) -> Arc<Protection> {
    needed(format!(
        "{index} names it, and would then be wrong; pass --not-managed if nothing reads by that"
    ))
}

fn by_directory_name(dir: &Location, intent: Intent) -> Option<Arc<Protection>> {
    dir.path.iter().find_map(|name| {
        if name == "+tmp" {
            return Some(no_data("Kafka Connect has not finished it"));
        }
        (!intent.not_managed && tables::may_be_acid_dir(name)).then(|| {
            Arc::new(Protection {
                error: Error::unsupported(format!(
                    "{} is how Impala names the directories of a transactional table, where \
                     merging would bring back deleted rows; run ALTER TABLE ... COMPACT 'major', \
                     or pass --not-managed if it is no such table",
                    crate::show::name(name)
                )),
                even_if_kept: true,
            })
        })
    })
}

fn by_file_name(name: &OsStr, intent: Intent) -> Option<Arc<Protection>> {
    let pattern = |text: &str| Regex::new(&format!("(?-u){text}")).expect("the pattern is valid");
    static PATTERNS: std::sync::OnceLock<[Regex; 3]> = std::sync::OnceLock::new();
    static PROTECTIONS: LazyLock<[Arc<Protection>; 4]> = LazyLock::new(|| {
        [
            needed("its name says which bucket its rows are in"),
            needed(
                "Hive gives buckets and ordinary files such names, and merged buckets give wrong \
                 results; pass --not-bucketed if the table is not CLUSTERED BY",
            ),
            needed(
                "it is named as the files of Iceberg and DuckLake tables are, whose catalog lists \
                 them wherever they lie; pass --not-managed if it belongs to no such table",
            ),
            needed(
                "its name says which split of a dataset it is in; pass --not-managed if the splits \
                 may be mixed, or if --group-by keeps them apart",
            ),
        ]
    });
    let [hive, catalog, split] = PATTERNS.get_or_init(|| {
        let uuid = "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}";
        [
            pattern(r"^0\d{5}_\d+(_copy_\d+)*(\.|$)"),
            pattern(&format!(
                r"^(ducklake|\d{{5}}-\d+)-{uuid}.*\.(parquet|orc|avro)$|^(\d+-{uuid}|v\d+)(\.gz)?\.metadata\.json(\.gz)?$|^version-hint\.text$"
            )),
            pattern(r"^(train|test|validation)-\d{5}-of-\d{5}"),
        ]
    });
    let found = [
        tables::is_bucket(name),
        !intent.not_bucketed
            && hive.is_match(name.as_bytes())
            && !crate::names::has_part(name, "log"),
        !intent.not_managed && catalog.is_match(name.as_bytes()),
        !intent.not_managed && split.is_match(name.as_bytes()),
    ];
    Some(PROTECTIONS[found.iter().position(|&found| found)?].clone())
}
