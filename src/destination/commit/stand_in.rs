//! A directory of hard links that takes another's place while that one is changed out of view.
//!
//! Writers use whichever of the two is in view. Comparing each with the record of what was linked
//! shows what they have added and removed, and that is carried over to the other.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::access::make_private;
use crate::ledger::{PRIVATE, put_json, read_json, to_json};
use crate::storage::{Attributes, FileKind, Location};
use crate::{Error, ErrorKind, Result, names};

/// The two entries of a swap directory.
const HIDDEN: &str = "dir";
const RECORD: &str = "links";
/// How long a stand-in stays whole, for a reader that has opened it and not yet listed it.
const GRACE: Duration = Duration::from_millis(50);

/// File ids by path below a directory.
pub type Ids = HashMap<PathBuf, u64>;

#[derive(Default, Serialize, Deserialize)]
struct Record {
    stand_in_id: u64,
    links: Vec<Link>,
}

#[derive(Serialize, Deserialize)]
struct Link(#[serde(with = "crate::spell::path")] PathBuf, u64);

pub struct StandIn {
    /// The place that readers look at.
    pub dir: Location,
    /// The place of whichever of the two directories is out of view.
    pub hidden: Location,
    real_id: u64,
    /// `None` until it is complete.
    own_id: Option<u64>,
    /// What the stand-in had when the two last agreed.
    pub links: Ids,
    left_view: Option<Instant>,
    pub was_interrupted: bool,
}

impl StandIn {
    /// Nothing is created yet.
    pub fn new(dir: Location, real_id: u64, swap_dir: &Location) -> Self {
        Self {
            dir,
            hidden: swap_dir.join(HIDDEN),
            real_id,
            own_id: None,
            links: Ids::new(),
            left_view: None,
            was_interrupted: false,
        }
    }

    /// Reads what an interrupted run has recorded.
    pub fn load(&mut self) -> Result<()> {
        let record: Option<Record> = match read_json(&self.record_file()) {
            // The record is synced before the first exchange, so a torn one saw none.
            Err(error) if error.is(ErrorKind::BadData) => None,
            record => record?,
        };
        self.was_interrupted = true;
        self.own_id = record.as_ref().map(|record| record.stand_in_id);
        let links = record.into_iter().flat_map(|record| record.links);
        self.links = links.map(|Link(path, id)| (path, id)).collect();
        Ok(())
    }

    fn record_file(&self) -> Location {
        self.hidden.parent().join(RECORD)
    }

    fn record(&self) -> Record {
        let links = self.links.iter().map(|(path, &id)| Link(path.clone(), id));
        Record {
            stand_in_id: self.own_id.unwrap_or_default(),
            links: links.collect(),
        }
    }

    pub fn is_real_in_view(&self) -> Result<bool> {
        Ok(id_of(&self.dir)? == Some(self.real_id))
    }

    pub fn is_real_hidden(&self) -> Result<bool> {
        Ok(id_of(&self.hidden)? == Some(self.real_id))
    }

    pub fn is_in_view(&self) -> Result<bool> {
        Ok(self.own_id.is_some() && id_of(&self.dir)? == self.own_id)
    }

    /// Creates it, with each of the `links` from a file of the real directory to a path of its own.
    /// [`Self::unsynced`] must be synced before it is shown.
    pub fn build(&mut self, links: &[(PathBuf, PathBuf, u64)]) -> Result<()> {
        let (storage, swap_dir) = (&self.dir.storage, self.hidden.parent());
        storage.create_dirs(&swap_dir.path)?;
        // It may lie outside the directories that protect the real one.
        make_private(&swap_dir)?;
        storage.create_dir_like(&self.hidden.path, &self.dir.path)?;
        for (from, to, id) in links {
            if link(&self.dir, from, &self.hidden, to)? {
                self.links.insert(to.clone(), *id);
            }
        }
        self.own_id = id_of(&self.hidden)?;
        let record = to_json(&self.record())?;
        (self.record_file()).write(record, &Attributes::with_mode(PRIVATE))
    }

    pub fn unsynced(&self) -> Result<Vec<PathBuf>> {
        let swap_dir = self.hidden.parent();
        let mut places = with_ledger(&self.hidden)?;
        places.extend([self.record_file(), swap_dir.parent(), swap_dir].map(|place| place.path));
        Ok(places)
    }

    /// Puts it in view, up to date but for the real directory's `left_out` names.
    pub fn show(&mut self, left_out: &HashSet<OsString>) -> Result<()> {
        let (dir, hidden) = (self.dir.clone(), self.hidden.clone());
        self.catch_up(&dir, self.real_id, &hidden, left_out)?;
        dir.storage.exchange(&dir.path, &hidden.path)?;
        self.catch_up(&hidden, self.real_id, &dir, left_out)
    }

    /// Puts the real directory back, with all that has happened to the stand-in.
    pub fn withdraw(&mut self) -> Result<()> {
        let (dir, hidden) = (self.dir.clone(), self.hidden.clone());
        let (own_id, nothing) = (self.own_id.unwrap_or_default(), HashSet::new());
        self.catch_up(&dir, own_id, &hidden, &nothing)?;
        dir.storage.exchange(&dir.path, &hidden.path)?;
        self.left_view = Some(Instant::now());
        let contents = Contents::of_dir_with_id(&hidden, own_id, &nothing)?;
        self.repeat_removals(&contents.files, &dir, &nothing)?;
        self.move_arrivals(contents).map(drop)
    }

    /// Takes the files that the hidden directory has lost for new ones, so that they return to it.
    pub fn forget_lost(&mut self, left_out: &HashSet<OsString>) -> Result<()> {
        let files = Contents::of(&self.hidden, left_out)?.files;
        let ids: HashSet<_> = files.into_values().collect();
        (self.links).retain(|path, id| ids.contains(id) || left_out.contains(path.as_os_str()));
        Ok(())
    }

    /// Repeats in the directory `to` what has happened in `from`, whose id is `from_id`.
    fn catch_up(
        &mut self,
        from: &Location,
        from_id: u64,
        to: &Location,
        left_out: &HashSet<OsString>,
    ) -> Result<()> {
        let files = Contents::of_dir_with_id(from, from_id, left_out)?.files;
        let mut has_changed = self.repeat_removals(&files, to, left_out)?;
        for (path, id) in files {
            if self.links.get(&path) == Some(&id) {
                continue;
            }
            let is_linked = match link(from, &path, to, &path) {
                // If that is another file, this one gets a free name in the end.
                Err(error) if error.is(ErrorKind::AlreadyExists) => true,
                linked => linked?,
            };
            if is_linked && id_of(&to.join(&path))? == Some(id) {
                self.links.insert(path, id);
                has_changed = true;
            }
        }
        if has_changed {
            // A recorded link that a power cut undid would look like a removal.
            to.storage.sync_many(&with_ledger(to)?)?;
            put_json(&self.record_file(), &self.record(), PRIVATE)?;
        }
        Ok(())
    }

    /// Removes from `to` the linked files that are not among `files`. True if there were any.
    fn repeat_removals(
        &mut self,
        files: &Ids,
        to: &Location,
        left_out: &HashSet<OsString>,
    ) -> Result<bool> {
        let is_removed = |path: &PathBuf, id: &mut u64| {
            files.get(path) != Some(id) && !left_out.contains(path.as_os_str())
        };
        let removed: Vec<_> = self.links.extract_if(is_removed).collect();
        for (path, id) in &removed {
            remove_if_same(&to.join(path), *id)?;
        }
        Ok(!removed.is_empty())
    }

    /// Moves what only the withdrawn stand-in has into view, and gives the paths of the rest.
    fn move_arrivals(&self, contents: Contents) -> Result<Vec<PathBuf>> {
        let mut spent = Vec::new();
        for (path, id) in contents.files {
            let is_spent = self.own_id.is_none()
                || self.links.get(&path) == Some(&id)
                || id_of(&self.dir.join(&path))? == Some(id);
            match is_spent {
                true => spent.push(self.hidden.path.join(path)),
                false => self.move_into_view(&path)?,
            }
        }
        (contents.subdirs.iter()).try_for_each(|path| self.move_into_view(path))?;
        Ok(spent)
    }

    fn move_into_view(&self, path: &Path) -> Result<()> {
        let (below, name) = names::split(path);
        create_subdir(&self.hidden, &self.dir, below)?;
        let (file, dir) = (self.hidden.join(path), self.dir.join(below));
        file.move_to_free_name(&dir, name, "")?;
        dir.sync()
    }

    /// Removes one that is out of view, with its swap directory.
    pub fn remove(&self) -> Result<()> {
        let contents = Contents::of(&self.hidden, &HashSet::new())?;
        let swap_dir = self.hidden.parent();
        let mut spent = self.move_arrivals(contents)?;
        self.hidden.remove_all(&spent)?;
        self.hidden.join(names::LEDGER).remove()?;
        self.hidden.remove()?;
        let entries = swap_dir.entries(|_| false)?.into_iter();
        spent = entries.map(|file| swap_dir.path.join(file.name)).collect();
        swap_dir.remove_all(&spent)?;
        swap_dir.remove()
    }
}

/// Removes stand-ins that have been withdrawn.
pub fn remove_all(stand_ins: &[StandIn]) -> Result<()> {
    let Some(first) = stand_ins.first() else {
        return Ok(());
    };
    // If a power cut undid the second exchange, the missing links would look like removals.
    let parents = stand_ins.iter().flat_map(|one| [&one.dir, &one.hidden]);
    let parents: HashSet<_> = parents.map(|dir| dir.parent().path).collect();
    first.dir.storage.sync_many(&Vec::from_iter(parents))?;
    if let Some(last) = stand_ins.iter().filter_map(|one| one.left_view).max() {
        std::thread::sleep(GRACE.saturating_sub(last.elapsed()));
    }
    stand_ins.par_iter().try_for_each(StandIn::remove)
}

/// What a directory has, together with the ledger in it.
#[derive(Default)]
pub struct Contents {
    pub files: Ids,
    /// All but the ledger's.
    pub subdirs: Vec<PathBuf>,
}

impl Contents {
    pub fn of(dir: &Location, left_out: &HashSet<OsString>) -> Result<Self> {
        let mut contents = Self::default();
        contents.add(dir, Path::new(""), left_out)?;
        Ok(contents)
    }

    /// A directory that has gone lists as empty, which must not pass for the removal of its files.
    fn of_dir_with_id(dir: &Location, id: u64, left_out: &HashSet<OsString>) -> Result<Self> {
        let contents = Self::of(dir, left_out)?;
        let moved = || Error::new(ErrorKind::Changed, format!("{dir} was moved during a swap"));
        (id_of(dir)? == Some(id))
            .then_some(contents)
            .ok_or_else(moved)
    }

    fn add(&mut self, dir: &Location, below: &Path, left_out: &HashSet<OsString>) -> Result<()> {
        let entries = dir.join(below).entries(|name| !left_out.contains(name))?;
        for entry in entries
            .into_iter()
            .filter(|it| !left_out.contains(&it.name))
        {
            let path = below.join(entry.name);
            let id = match (entry.kind, entry.stat) {
                (FileKind::Dir, _) if path == Path::new(names::LEDGER) => {
                    self.add(dir, &path, &HashSet::new())?;
                    continue;
                }
                (FileKind::Dir, _) => {
                    self.subdirs.push(path);
                    continue;
                }
                (_, Some(stat)) => Some(stat?.version.id),
                (_, None) => id_of(&dir.join(&path))?,
            };
            self.files.extend(id.map(|id| (path, id)));
        }
        Ok(())
    }
}

pub fn id_of(file: &Location) -> Result<Option<u64>> {
    Ok(file.stat()?.map(|stat| stat.version.id))
}

pub fn remove_if_same(file: &Location, id: u64) -> Result<()> {
    match id_of(file)? == Some(id) {
        true => file.remove(),
        false => Ok(()),
    }
}

/// False if the file has gone.
fn link(from_dir: &Location, from: &Path, to_dir: &Location, to: &Path) -> Result<bool> {
    create_subdir(from_dir, to_dir, names::split(to).0)?;
    let (from, to) = (from_dir.join(from), to_dir.join(to));
    match from.storage.link(&from.path, &to.path) {
        Err(error) if error.is(ErrorKind::NotFound) && !from.exists()? => Ok(false),
        linked => linked.map(|()| true),
    }
}

/// Gives `dir` the subdirectory `below` of `model`, if it lacks that.
fn create_subdir(model: &Location, dir: &Location, below: &Path) -> Result<()> {
    let subdir = dir.join(below);
    if below.as_os_str().is_empty() || subdir.exists()? {
        return Ok(());
    }
    (dir.storage).create_dir_like(&subdir.path, &model.join(below).path)
}

fn with_ledger(dir: &Location) -> Result<Vec<PathBuf>> {
    let ledger = dir.join(names::LEDGER);
    let ledger = ledger.exists()?.then_some(ledger.path);
    Ok(ledger.into_iter().chain([dir.path.clone()]).collect())
}
