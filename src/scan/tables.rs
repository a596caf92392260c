//! Tables whose files only their own engine may move, and files whose names carry meaning.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{FileId, Listing, table_dir};
use crate::storage::{FileKind, Location};
use crate::{Error, ErrorKind, Result};

/// The entries at a table's root that give it away; Hive ACID has a pattern instead.
const MARKERS: [&str; 6] = [
    "_delta_log",
    ".hoodie",
    "_spark_metadata",
    "metadata",
    "snapshot",
    "_orc_acid_version",
];

pub(super) fn is_marker(name: &OsStr) -> bool {
    MARKERS.iter().any(|marker| name == *marker) || is_acid_dir(name.as_bytes())
}

fn is_acid_dir(name: &[u8]) -> bool {
    let prefixes = ["base_", "delta_", "delete_delta_"];
    let after = |prefix: &&str| name.strip_prefix(prefix.as_bytes());
    // Hive pads write ids to seven digits. `delta_20270102` is more likely someone's date.
    let rest = prefixes.iter().find_map(after).unwrap_or_default();
    let mut ids = rest.split(|&b| b == b'_');
    let is_id = |id: &[u8]| id.len() >= 7 && id.iter().all(u8::is_ascii_digit);
    (ids.next()).is_some_and(|id| is_id(id) && (id.len() == 7 || ids.next().is_some_and(is_id)))
}

/// Impala does not pad its write ids, so its `base_2` and `delta_3_3` could be anyone's names.
pub(super) fn may_be_acid_dir(name: &OsStr) -> bool {
    let id = |digits: &str| {
        let is_plain = digits.len() < 8 && !digits.starts_with(['0', '+']);
        digits.parse::<u32>().ok().filter(|_| is_plain)
    };
    let name = name.to_str().unwrap_or_default();
    let mut words = name.strip_prefix("delete_").unwrap_or(name).split('_');
    match (words.next(), words.next().and_then(id), words.next()) {
        (Some("base"), Some(_), suffix) => suffix.is_none_or(|suffix| suffix.starts_with('v')),
        (Some("delta"), Some(first), Some(last)) => id(last) >= Some(first),
        _ => false,
    }
}

/// The kind of table that `marker` belongs to, and that table's own way to compact.
fn identify(marker: &Location) -> Result<Option<(&'static str, &'static str)>> {
    let holds = |dir: &Location, test: fn(&[u8]) -> bool| {
        let is_dir = dir.stat()?.is_some_and(|stat| stat.kind == FileKind::Dir);
        let found = is_dir && (dir.entries(|_| false)?.iter()).any(|e| test(e.name.as_bytes()));
        Ok::<_, Error>(found)
    };
    let name = marker.path.file_name().unwrap_or_default();
    Ok(match name.as_bytes() {
        b"_delta_log" => Some(("a Delta Lake table", "run OPTIMIZE on it")),
        b".hoodie" => Some(("a Hudi table", "run CALL run_clustering(table => ...)")),
        b"_spark_metadata" => Some((
            "the output of a Spark streaming query, which lists its files in _spark_metadata",
            "have Spark read it and write a new table with repartition()",
        )),
        b"metadata" => holds(marker, |name| {
            name.ends_with(b".metadata.json") || name.ends_with(b".metadata.json.gz")
        })?
        .then_some((
            "an Iceberg table",
            "run CALL system.rewrite_data_files(...)",
        )),
        b"snapshot" => {
            let schemas = marker.at(marker.path.with_file_name("schema"));
            holds(&schemas, |name| name.starts_with(b"schema-"))?
                .then_some(("a Paimon table", "run CALL sys.compact(table => ...)"))
        }
        _ => Some(("a Hive ACID table", "run ALTER TABLE ... COMPACT 'major'")),
    })
}

/// The tables that must be left alone, by URI, each with the reason.
#[derive(Default)]
pub struct RefusedTables(BTreeMap<OsString, (Location, Error)>);

impl RefusedTables {
    /// What is found in one partition holds for the whole table.
    fn add(&mut self, dir: &Location, reason: impl FnOnce() -> String) {
        let table = table_dir(dir);
        let refusal = || Error::refused(reason());
        self.0
            .entry(table.uri())
            .or_insert_with(|| (table, refusal()));
    }

    fn add_marker(&mut self, marker: &Location) -> Result<()> {
        if let Some((what, way_out)) = identify(marker)? {
            let table = marker.parent();
            self.add(&table, || format!(
                "{table} is {what}: merging its files would damage it or bring back deleted rows; {way_out}"
            ));
        }
        Ok(())
    }

    /// Adds the managed tables that one of `dirs` lies in, or that the scan has met.
    pub fn add_managed<'a>(
        &mut self,
        dirs: impl IntoIterator<Item = &'a Location>,
        listing: &Listing,
    ) -> Result<()> {
        let mut checked = HashSet::new();
        for dir in dirs {
            let above = dir.path.ancestors().map(|path| dir.at(path));
            for dir in above.take_while(|dir| checked.insert(dir.uri())) {
                if is_acid_dir(dir.path.file_name().unwrap_or_default().as_bytes()) {
                    self.add_marker(&dir)?;
                }
                for marker in MARKERS.map(|name| dir.join(name)) {
                    match marker.exists() {
                        Ok(true) => self.add_marker(&marker)?,
                        Err(error) if error.is(ErrorKind::Unavailable) => return Err(error),
                        _ => {}
                    }
                }
            }
        }
        (listing.table_markers.iter()).try_for_each(|marker| self.add_marker(marker))
    }

    /// Adds the tables of which the listing has a [bucket](is_bucket).
    pub fn add_bucketed(&mut self, listing: &Listing) {
        for id in listing
            .ids()
            .filter(|&id| is_bucket(&listing.file(id).name))
        {
            self.add(&listing.dir_of(id).location, || {
                format!(
                    "{} belongs to a bucketed table, where a file's name says which rows it has; \
                 rewrite the table with INSERT OVERWRITE instead",
                    listing.location(id)
                )
            });
        }
    }

    /// The reason of the table that `dir` lies in, if that is one of these.
    pub fn reason_for(&self, dir: &Location) -> Option<&Error> {
        let mut above = dir.path.ancestors().take_while(|_| !self.0.is_empty());
        above.find_map(|path| Some(&self.0.get(&dir.at(path).uri())?.1))
    }

    pub fn failures(&self) -> impl Iterator<Item = &(Location, Error)> {
        self.0.values()
    }

    pub fn first_reason(&self) -> Option<&Error> {
        self.0.values().next().map(|(_, reason)| reason)
    }
}

/// Whether a file's name says which bucket its rows are in.
pub(super) fn is_bucket(name: &OsStr) -> bool {
    static BUCKETED: LazyLock<Regex> = LazyLock::new(|| {
        let writers = [
            // Spark, for its own tables and for Hive's.
            r"^part-.*_\d{5}\.c\d{3}",
            r"^\d{5}_0_part-",
            // Hive's transactional tables.
            r"^bucket_\d{5}",
            // Presto and Trino, with a UUID or a query's id.
            r"_bucket-\d{5}",
            r"^\d{6}_0_([0-9a-f]{8}-[0-9a-f]{4}-|\d{8}_\d{6}_\d{5}_)",
        ];
        Regex::new(&format!("(?-u){}", writers.join("|"))).expect("the pattern is valid")
    });
    BUCKETED.is_match(name.as_bytes())
}

/// The newest file of each Kafka partition, from whose name Kafka Connect recovers its offset.
pub fn newest_of_kafka_partitions(listing: &Listing) -> Vec<FileId> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?-u)^((.+)\+\d+)\+\d+\+(\d+)(\.|$)").expect("the pattern is valid")
    });
    let mut newest = HashMap::<_, (u64, Vec<FileId>)>::new();
    for id in listing.ids() {
        let name = listing.file(id).name.as_bytes();
        let Some(found) = name.contains(&b'+').then(|| NAME.captures(name)).flatten() else {
            continue;
        };
        let end = String::from_utf8_lossy(&found[3])
            .parse()
            .unwrap_or(u64::MAX);
        // Each connector has a directory named for the topic, and offsets of its own.
        let mut above = listing.dir_of(id).location.path.ancestors();
        let home = above.find(|dir| dir.file_name() == Some(OsStr::from_bytes(&found[2])));
        let (best, files) = newest.entry((home, &name[..found[1].len()])).or_default();
        if end > *best {
            (*best, *files) = (end, Vec::new());
        }
        files.extend((end == *best).then_some(id));
    }
    newest.into_values().flat_map(|(_, files)| files).collect()
}
