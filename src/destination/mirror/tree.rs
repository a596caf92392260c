//! The tree that the target should have, worked out from the sources alone.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::landing::{Landing, Source};
use super::lists::Exclusions;
use crate::outcome::Reason;
use crate::scan::{FileId, Listing};
use crate::storage::Location;
use crate::{Error, Result, ledger, names};

/// A source and the place of its copy.
#[derive(Clone)]
pub struct Pair {
    pub file: FileId,
    /// Relative to the root.
    pub dir: Arc<Path>,
    pub name: OsString,
}

impl Pair {
    pub fn target(&self, root: &Location) -> Location {
        root.join(&self.dir).join(&self.name)
    }
}

/// What a name in the target stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Entry {
    File(FileId),
    Dir,
    /// The source has it, but it is not copied.
    Left,
}

pub type Folder = BTreeMap<OsString, Entry>;

/// Paths are relative to the root.
#[derive(Default)]
pub struct Tree {
    pub folders: BTreeMap<PathBuf, Folder>,
    /// The index of each folder's source in [`Listing::dirs`], where it has just one.
    pub origins: HashMap<PathBuf, usize>,
    /// Listed files that are not to be copied, and why.
    pub left_out: Vec<(FileId, Reason)>,
}

/// The sources by their URIs. One may be named twice, or lie inside another.
struct Places<'a>(HashMap<OsString, Vec<&'a Source>>);

impl Places<'_> {
    /// Where the copies of `location` go.
    fn of(&self, location: &Location) -> Vec<PathBuf> {
        let below = |above: &Path| {
            let sources = self.0.get(&location.at(above).uri())?;
            let rest = location.path.strip_prefix(above).ok()?;
            Some((sources.iter()).map(move |source| source.lands.iter().chain(rest).collect()))
        };
        let places = location.path.ancestors().filter_map(below);
        places.flatten().collect()
    }
}

impl Tree {
    pub fn new(landing: &Landing, listing: &Listing, exclusions: &Exclusions) -> Result<Self> {
        let mut places = Places(HashMap::new());
        for source in &landing.sources {
            let same = places.0.entry(source.location.uri()).or_default();
            same.push(source);
        }
        let mut builder = Builder {
            tree: Self::default(),
            landing,
            listing,
            left: Vec::new(),
        };
        builder.folder(Path::new(""))?;
        let of_dirs: Vec<_> = (listing.dirs.iter())
            .map(|dir| places.of(&dir.location))
            .collect();
        for (index, paths) in of_dirs.iter().enumerate() {
            let excluded = exclusions.cover(|| listing.dirs[index].location.clone())?;
            (paths.iter()).try_for_each(|path| builder.add_dir(path, index, excluded))?;
        }
        let any_file_named = landing.sources.iter().any(|source| !source.is_dir);
        for id in listing.ids() {
            let file = listing.file(id);
            let in_dirs = of_dirs[file.dir as usize].iter();
            let paths = match any_file_named {
                true => places.of(&listing.location(id)),
                false => in_dirs.map(|dir| dir.join(&*file.name)).collect(),
            };
            builder.add_file(id, paths, exclusions)?;
        }
        let passed_over = listing.passed_over.iter().map(|(file, _)| file);
        let unexamined = listing.failed.iter().map(|(file, _)| file);
        let others = passed_over.chain(unexamined).chain(&listing.claims);
        builder.left.extend(others.flat_map(|file| places.of(file)));
        builder.check_targets(&places)?;
        Ok(builder.finish())
    }

    /// The copy of each listed file that has one. A file with several is listed again for each.
    pub fn pairs(&mut self, listing: &mut Listing) -> Vec<Option<Pair>> {
        let mut pairs = vec![None; listing.files.len()];
        for (dir, folder) in &mut self.folders {
            let dir = Arc::<Path>::from(&**dir);
            for (name, entry) in folder {
                let Entry::File(file) = entry else { continue };
                if pairs[*file as usize].is_some() {
                    listing.files.push(listing.file(*file).clone());
                    *file = pairs.len() as FileId;
                    pairs.push(None);
                }
                let (file, dir, name) = (*file, dir.clone(), name.clone());
                pairs[file as usize] = Some(Pair { file, dir, name });
            }
        }
        pairs
    }
}

struct Builder<'a> {
    tree: Tree,
    landing: &'a Landing,
    listing: &'a Listing,
    left: Vec<PathBuf>,
}

fn split(path: &Path) -> Option<(&Path, &OsStr)> {
    path.parent().zip(path.file_name())
}

impl Builder<'_> {
    fn add_dir(&mut self, path: &Path, index: usize, excluded: bool) -> Result<()> {
        let is_root = path.as_os_str().is_empty();
        if is_root && self.landing.sources.len() > 1 {
            return Ok(());
        }
        if excluded {
            self.tree.origins.entry(path.into()).or_insert(index);
            self.left.push(path.into());
            return Ok(());
        }
        if let Some(other) = self.tree.origins.insert(path.into(), index) {
            let dirs = &self.listing.dirs;
            return Err(self.clash(path, &dirs[other].location, &dirs[index].location));
        }
        self.folder(path).map(drop)
    }

    fn add_file(&mut self, id: FileId, paths: Vec<PathBuf>, exclusions: &Exclusions) -> Result<()> {
        let listing = self.listing;
        let in_ledger = listing.dir_of(id).location.path.ends_with(names::LEDGER);
        let is_bound = in_ledger && ledger::is_bound_to_place(&listing.file(id).name);
        if is_bound || exclusions.cover(|| listing.location(id))? {
            let reason = if is_bound {
                Reason::WorkingFile
            } else {
                Reason::Filtered
            };
            self.tree.left_out.push((id, reason));
            self.left.extend(paths);
            return Ok(());
        }
        for path in &paths {
            let (dir, name) = split(path).expect("a file's copy has a name");
            let other = match self.folder(dir)?.insert(name.into(), Entry::File(id)) {
                None => continue,
                Some(Entry::File(other)) => listing.location(other),
                Some(_) => listing.dirs[self.tree.origins[path]].location.clone(),
            };
            return Err(self.clash(path, &other, &listing.location(id)));
        }
        Ok(())
    }

    /// The folder at `path`, added with those above it if it is new.
    fn folder(&mut self, path: &Path) -> Result<&mut Folder> {
        if !self.tree.folders.contains_key(path) {
            if let Some((parent, name)) = split(path)
                && let Some(Entry::File(file)) =
                    self.folder(parent)?.insert(name.into(), Entry::Dir)
            {
                let dir = &self.listing.dirs[self.tree.origins[path]].location;
                return Err(self.clash(path, &self.listing.location(file), dir));
            }
            self.tree.folders.insert(path.into(), Folder::new());
        }
        Ok(self.tree.folders.get_mut(path).expect("it was just added"))
    }

    fn clash(&self, path: &Path, one: &Location, other: &Location) -> Error {
        let target = self.landing.root.join(path);
        Error::refused(format!(
            "{one} and {other} would both be copied to {target}; nothing was copied"
        ))
    }

    /// Refuses a name that the target cannot hold, and a copy that would land on a source.
    fn check_targets(&self, places: &Places) -> Result<()> {
        let root = &self.landing.root;
        let remote = root.storage.traits().remote;
        let overlaps = (self.landing.sources.iter()).any(|source| root.contains(&source.location));
        for (dir, folder) in self.tree.folders.iter().filter(|_| remote || overlaps) {
            for target in folder.keys().map(|name| root.join(dir).join(name)) {
                if remote {
                    let named = target.storage.resolve(&target.path);
                    named.map_err(|error| error.context("nothing was copied"))?;
                }
                if overlaps && places.0.contains_key(&target.uri()) {
                    return Err(Error::refused(format!(
                        "cannot copy to {target}: it is one of the sources"
                    )));
                }
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Tree {
        for (dir, name) in self.left.iter().filter_map(|path| split(path)) {
            if let Some(folder) = self.tree.folders.get_mut(dir) {
                folder.entry(name.into()).or_insert(Entry::Left);
            }
        }
        self.tree
    }
}
