//! Sorting files into groups that may never share an output.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::item::Item;
use crate::format::Kind;
use crate::scan::{File, FileId, Listing};
use crate::storage::{Access, Attributes, Blocks};
use crate::{Error, Result, names};

/// A capture is cut to this many characters in an output's name.
const CAPTURE_LIMIT: usize = 48;
/// An erasure-coded file counts as having HDFS's usual number of replicas.
const REPLICAS_FOR_ERASURE_CODING: u32 = 3;

/// Which source directories reappear under the output directory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// Paths down to the last `key=value` directory, whose value exists nowhere else.
    #[default]
    Partitions,
    /// Every directory.
    KeepDirs,
    /// None.
    Flatten,
}

/// What to do when an output's name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IfTaken {
    /// Take the next free name.
    Renumber,
    /// Replace the file that has it.
    Replace,
    /// Do not publish the output.
    Yield,
}

/// Where a group's outputs go, and what they inherit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    /// The directory, relative to the output root.
    #[serde(with = "crate::spell::path")]
    pub dir: PathBuf,
    /// What `--group-by` captured.
    pub capture: Option<Vec<u8>>,
    /// The sources' extension and access, where outputs take their place.
    pub inherits: Option<(String, Arc<Access>)>,
    /// The most replicas that any source has, where outputs take their place.
    pub replication: Option<u32>,
    /// What a copy keeps of its source. It outranks what the output would otherwise get.
    pub preserved: Option<Box<(Attributes, Blocks)>>,
    /// What stands before and after an output's number, if a [`Route`] says so.
    pub affixes: Option<(String, String)>,
    /// The output's whole name, if a [`Route`] says so.
    pub exact: Option<(OsString, IfTaken)>,
}

/// Where one file goes, where that follows from more than its directory.
pub struct Route {
    /// Relative to the output root, or absolute. Mirrored directories come below it.
    pub dir: PathBuf,
    pub affixes: Option<(String, String)>,
    pub exact: Option<(OsString, IfTaken)>,
}

pub type Router = Box<dyn Fn(&Listing, FileId) -> Route + Send + Sync>;

impl Target {
    /// What stands before an output's number.
    pub fn stem(&self, prefix: &str) -> String {
        let prefix = self.affixes.as_ref().map_or(prefix, |(stem, _)| stem);
        let Some(capture) = &self.capture else {
            return prefix.to_owned();
        };
        // A capture must not make the name a path, a glob, or one that HDFS forbids or hides.
        let safe = |c: char| {
            if c.is_alphanumeric() || "-.+".contains(c) {
                c
            } else {
                '_'
            }
        };
        let text = String::from_utf8_lossy(capture);
        let label: String = text.chars().map(safe).take(CAPTURE_LIMIT).collect();
        match label.trim_start_matches(['.', '_']) {
            "" => prefix.to_owned(),
            label => format!("{label}-{prefix}"),
        }
    }
}

/// Sources of one kind with one target, in natural path order.
pub struct Group {
    pub target: Arc<Target>,
    pub kind: Kind,
    /// Whether the kind comes from the files' content, not their names.
    pub confirmed: bool,
    /// Whether the listed sizes tell the outputs' sizes.
    pub predictable: bool,
    pub items: Vec<Item>,
}

/// Gives the outputs that replace a group's files what need not be equal among those files.
fn inherit(group: &mut Group, listing: &Listing) {
    let files = || group.items.iter().map(|item| listing.file(item.file));
    let target = Arc::make_mut(&mut group.target);
    let mut extensions = files().map(|file| names::extension(&file.name));
    if let (Some((shared, _)), Some(first)) = (&mut target.inherits, extensions.next())
        && first != shared
        && extensions.all(|extension| extension == first)
    {
        *shared = first.to_owned();
    }
    if files().any(|file| file.replicas > 0) {
        let replicas = |file: &File| match file.replicas {
            0 => REPLICAS_FOR_ERASURE_CODING,
            replicas => replicas.into(),
        };
        target.replication = files().map(replicas).max();
    }
}

pub struct Grouper {
    layout: Layout,
    group_by: Option<Regex>,
    /// Whether outputs take their sources' directory, extension and access.
    inherits: bool,
    /// The directory below the root in which all outputs lie.
    pub base: PathBuf,
    pub router: Option<Router>,
}

impl Grouper {
    pub fn new(layout: Layout, group_by: Option<&str>, inherits: bool) -> Result<Self> {
        let invalid = |why: &dyn std::fmt::Display| Error::usage(format!("--group-by: {why}"));
        let group_by = (group_by.map(Regex::new).transpose()).map_err(|error| invalid(&error))?;
        if (group_by.as_ref()).is_some_and(|regex| regex.captures_len() == 1) {
            return Err(invalid(&"the regex needs a (capture) to group by"));
        }
        Ok(Self {
            layout: if inherits { Layout::KeepDirs } else { layout },
            group_by,
            inherits,
            base: PathBuf::new(),
            router: None,
        })
    }

    /// Groups come in the order of their first files. Also gives the files that `--group-by`
    /// does not match.
    pub fn group(
        &self,
        listing: &Listing,
        items: impl IntoIterator<Item = (Item, Kind)>,
        confirmed: bool,
    ) -> (Vec<Group>, Vec<FileId>) {
        let (mut groups, mut unmatched) = (Vec::<Group>::new(), Vec::new());
        let mut indexes = HashMap::new();
        let mut last: Option<(FileId, usize)> = None;
        for (item, kind) in items {
            let same = last.filter(|&(file, index)| {
                groups[index].kind == kind && self.surely_same_target(listing, file, item.file)
            });
            let index = same.map(|(_, index)| index).or_else(|| {
                let target = Arc::new(self.target(listing, item.file)?);
                Some(
                    *indexes
                        .entry((target, kind))
                        .or_insert_with_key(|(target, kind)| {
                            groups.push(Group {
                                target: target.clone(),
                                kind: kind.clone(),
                                confirmed,
                                predictable: kind.is_predictable(),
                                items: Vec::new(),
                            });
                            groups.len() - 1
                        }),
                )
            });
            match index {
                Some(index) => groups[index].items.push(item),
                None => unmatched.push(item.file),
            }
            last = index.map(|index| (item.file, index));
        }
        if self.inherits {
            groups.iter_mut().for_each(|group| inherit(group, listing));
        }
        (groups, unmatched)
    }

    fn surely_same_target(&self, listing: &Listing, a: FileId, b: FileId) -> bool {
        let (a, b) = (listing.file(a), listing.file(b));
        let alike =
            || a.access == b.access && names::extension(&a.name) == names::extension(&b.name);
        let by_dir = self.group_by.is_none() && self.router.is_none();
        a.dir == b.dir && by_dir && (!self.inherits || alike())
    }

    /// Where the outputs of the source directory `relative` go.
    pub fn target_dir<'p>(&self, relative: &'p Path) -> &'p Path {
        let is_partition = |dir: &&Path| dir.file_name().is_some_and(names::is_partition);
        let dir = match self.layout {
            Layout::Partitions => relative.ancestors().find(is_partition),
            Layout::KeepDirs => Some(relative),
            Layout::Flatten => None,
        };
        dir.unwrap_or(Path::new(""))
    }

    /// `None` if `--group-by` does not match the file.
    pub fn target(&self, listing: &Listing, id: FileId) -> Option<Target> {
        let (file, relative) = (listing.file(id), &listing.dir_of(id).relative);
        let capture = match &self.group_by {
            None => None,
            Some(regex) => {
                let path = relative.join(&*file.name);
                let found = regex.captures(path.as_os_str().as_bytes())?;
                let parts = found.iter().skip(1).flatten().map(|part| part.as_bytes());
                Some(parts.collect::<Vec<_>>().join(&b'/'))
            }
        };
        let inherited = || {
            (
                names::without_inner_codec(names::extension(&file.name)).to_owned(),
                file.access.clone(),
            )
        };
        let route = self.router.as_ref().map(|route| route(listing, id));
        let above = route.as_ref().map_or(&self.base, |route| &route.dir);
        Some(Target {
            dir: above.iter().chain(self.target_dir(relative)).collect(),
            exact: route.as_ref().and_then(|route| route.exact.clone()),
            affixes: route.and_then(|route| route.affixes),
            capture,
            inherits: self.inherits.then(inherited),
            replication: None,
            preserved: None,
        })
    }
}
