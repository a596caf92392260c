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

use super::linkable::Contents;
use crate::access::make_private;
use crate::ledger::{PRIVATE, put_json, read_json, to_json};
use crate::storage::{Attributes, FileKind, Location, Version};
use crate::{ErrorKind, Result, names};

/// A swap directory has one subdirectory, which holds the hidden directory and the record.
const INNER: &str = "own";
const HIDDEN: &str = "dir";
const RECORD: &str = "links";
/// How long a stand-in stays whole, for a reader that has opened it and not yet listed it.
const GRACE: Duration = Duration::from_millis(50);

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
    /// The ids of the files that the stand-in had when the two last agreed.
    pub links: HashMap<PathBuf, u64>,
    /// Whether the record lacks some of that.
    is_unsaved: bool,
    /// Whether the swap directory can be opened.
    is_listable: bool,
    left_view: Option<Instant>,
    pub was_interrupted: bool,
}

impl StandIn {
    /// Nothing is created yet.
    pub fn new(dir: Location, real_id: u64, swap_dir: &Location) -> Self {
        Self {
            dir,
            hidden: swap_dir.join(INNER).join(HIDDEN),
            real_id,
            own_id: None,
            links: HashMap::new(),
            is_unsaved: false,
            is_listable: false,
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

    pub fn swap_dir(&self) -> Location {
        self.hidden.parent().parent()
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
    pub fn build(&mut self, links: &[(PathBuf, PathBuf, u64)], is_in_table: bool) -> Result<()> {
        let (storage, swap_dir) = (&self.dir.storage, self.swap_dir());
        storage.create_dirs(&self.hidden.parent().path)?;
        // It may lie outside the directories that protect the real one.
        make_private(&swap_dir)?;
        if is_in_table {
            // Not even its owner's `**` can list it then.
            swap_dir.sync()?;
            storage.set_attributes(&swap_dir.path, &Attributes::with_mode(0o300))?;
        }
        self.is_listable = !is_in_table;
        storage.make_dir_like(&self.hidden.path, &self.dir.path)?;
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
        let (mut places, swap_dir) = (with_ledger(&self.hidden)?, self.swap_dir());
        places.extend(
            [self.record_file(), self.hidden.parent(), swap_dir.parent()].map(|at| at.path),
        );
        places.extend(self.is_listable.then_some(swap_dir.path));
        Ok(places)
    }

    /// Puts it in view, up to date but for the real directory's `left_out` names.
    pub fn show(&mut self, left_out: &HashSet<OsString>) -> Result<()> {
        let (dir, hidden) = (self.dir.clone(), self.hidden.clone());
        self.prepare_exchange(self.real_id, left_out)?
            .refuse_subdirs(&dir)?;
        dir.storage.exchange(&dir.path, &hidden.path)?;
        self.catch_up(&hidden, self.real_id, &dir, left_out)?;
        self.save(&dir)
    }

    /// Puts the real directory back, with all that has happened to the stand-in.
    pub fn withdraw(&mut self) -> Result<()> {
        let (dir, hidden) = (self.dir.clone(), self.hidden.clone());
        let (own_id, nothing) = (self.own_id.unwrap_or_default(), HashSet::new());
        self.prepare_exchange(own_id, &nothing)?;
        dir.storage.exchange(&dir.path, &hidden.path)?;
        self.left_view = Some(Instant::now());
        let contents = self.catch_up(&hidden, own_id, &dir, &nothing)?;
        self.move_arrivals(contents)?;
        self.save(&dir)
    }

    /// Makes the hidden directory like the one in view, which has the id `in_view`. No sync comes
    /// after the last look, since what a writer does from then on is out of view for a moment.
    fn prepare_exchange(&mut self, in_view: u64, left_out: &HashSet<OsString>) -> Result<Contents> {
        let (dir, hidden) = (self.dir.clone(), self.hidden.clone());
        self.catch_up(&dir, in_view, &hidden, left_out)?;
        self.save(&hidden)?;
        dir.storage.make_dir_like(&hidden.path, &dir.path)?;
        self.catch_up(&dir, in_view, &hidden, left_out)
    }

    /// Corrects an interrupted run's record while the stand-in is in view.
    pub fn correct_links(&mut self, left_out: &HashSet<OsString>) -> Result<()> {
        let hidden = Contents::of(&self.hidden, left_out)?;
        let shown = Contents::of(&self.dir, left_out)?;
        // A file that the hidden directory has lost counts as new, so that it returns there.
        let ids = hidden.ids();
        (self.links).retain(|path, id| ids.contains(id) || left_out.contains(path.as_os_str()));
        // One that both have was linked, even if that was not saved.
        let mut unsaved = shown.ids();
        for (_, id) in self.links.iter().filter(|&(path, &id)| shown.has(path, id)) {
            unsaved.remove(id);
        }
        let files = hidden.files.into_iter().map(|(path, file)| (path, file.id));
        self.links
            .extend(files.filter(|(_, id)| unsaved.contains(id)));
        self.is_unsaved = true;
        Ok(())
    }

    /// Repeats in the directory `to` what has happened in `from`, whose id is `from_id`.
    fn catch_up(
        &mut self,
        from: &Location,
        from_id: u64,
        to: &Location,
        left_out: &HashSet<OsString>,
    ) -> Result<Contents> {
        let contents = Contents::of_dir_with_id(from, from_id, left_out)?;
        let is_removed = |path: &PathBuf, id: &mut u64| {
            !contents.has(path, *id) && !left_out.contains(path.as_os_str())
        };
        let mut removed = HashSet::new();
        for (path, id) in self.links.extract_if(is_removed) {
            self.is_unsaved = true;
            remove_if_same(&to.join(path), id)?;
            removed.insert(id);
        }
        // A file that was renamed in both directories must not get both names.
        let is_renamed = |file: &Version| removed.contains(&file.id);
        let still_there = match contents.files.values().any(is_renamed) {
            true => Contents::of(to, left_out)?.ids(),
            false => HashSet::new(),
        };
        for (path, &Version { id, .. }) in &contents.files {
            if self.links.get(path) == Some(&id) {
                continue;
            }
            let is_linked = removed.contains(&id) && still_there.contains(&id)
                || match link(from, path, to, path) {
                    // If that is another file, this one gets a free name in the end.
                    Err(error) if error.is(ErrorKind::AlreadyExists) => {
                        id_of(&to.join(path))? == Some(id)
                    }
                    linked => linked?,
                };
            if is_linked {
                self.links.insert(path.clone(), id);
                self.is_unsaved = true;
            }
        }
        Ok(contents)
    }

    /// Records the links that have been made in `dir`.
    fn save(&mut self, dir: &Location) -> Result<()> {
        if std::mem::take(&mut self.is_unsaved) {
            // A recorded link that a power cut undid would look like a removal.
            dir.storage.sync_many(&with_ledger(dir)?)?;
            put_json(&self.record_file(), &self.record(), PRIVATE)?;
        }
        Ok(())
    }

    /// Moves what only the withdrawn stand-in has into view, and gives the paths of the rest.
    fn move_arrivals(&self, contents: Contents) -> Result<Vec<PathBuf>> {
        let is_linked =
            |path: &Path, id: u64| self.own_id.is_none() || self.links.get(path) == Some(&id);
        let files = contents.files.iter().map(|(path, file)| (path, file.id));
        let (mut spent, others): (Vec<_>, Vec<_>) =
            files.partition(|&(path, id)| is_linked(path, id));
        if !others.is_empty() {
            // A file that was renamed must not come into view beside its old name.
            let renamed: HashSet<_> = others.iter().map(|&(_, id)| id).collect();
            for (path, &id) in self.links.iter().filter(|(_, id)| renamed.contains(id)) {
                if !contents.has(path, id) {
                    remove_if_same(&self.dir.join(path), id)?;
                }
            }
            let in_view = Contents::of(&self.dir, &HashSet::new())?.ids();
            for (path, id) in others {
                match in_view.contains(&id) {
                    true => spent.push((path, id)),
                    false => self.move_into_view(path)?,
                }
            }
        }
        (contents.subdirs.iter()).try_for_each(|path| self.move_into_view(path))?;
        Ok(Vec::from_iter(
            spent
                .into_iter()
                .map(|(path, _)| self.hidden.path.join(path)),
        ))
    }

    /// A directory's name may be a partition's value, so two of one name are merged.
    fn move_into_view(&self, path: &Path) -> Result<()> {
        let (below, name) = names::split(path);
        create_subdir(&self.hidden, &self.dir, below)?;
        let (entry, dir) = (self.hidden.join(path), self.dir.join(below));
        if is_dir(&entry)? && is_dir(&dir.join(name))? {
            for inner in entry.entries(|_| false)? {
                self.move_into_view(&path.join(inner.name))?;
            }
            return entry.remove();
        }
        entry.move_to_free_name(&dir, name, "")?;
        dir.sync()
    }

    /// Removes one that is out of view, with its swap directory.
    pub fn remove(&self) -> Result<()> {
        let contents = Contents::of(&self.hidden, &HashSet::new())?;
        let inner = self.hidden.parent();
        self.hidden.remove_all(&self.move_arrivals(contents)?)?;
        self.hidden.join(names::LEDGER).remove()?;
        self.hidden.remove()?;
        let entries = inner.entries(|_| false)?.into_iter();
        inner.remove_all(&Vec::from_iter(
            entries.map(|file| inner.path.join(file.name)),
        ))?;
        inner.remove()?;
        self.swap_dir().remove()
    }
}

/// Removes stand-ins that have been withdrawn.
pub fn remove_all(stand_ins: &[StandIn]) -> Result<()> {
    let Some(first) = stand_ins.first() else {
        return Ok(());
    };
    // If a power cut undid the second exchange, the missing links would look like removals.
    let parents = stand_ins.iter().flat_map(|one| [&one.dir, &one.hidden]);
    let mut parents: HashSet<_> = parents.map(|dir| dir.parent().path).collect();
    parents.retain(|path| first.dir.at(path).exists().unwrap_or(true));
    first.dir.storage.sync_many(&Vec::from_iter(parents))?;
    if let Some(last) = stand_ins.iter().filter_map(|one| one.left_view).max() {
        std::thread::sleep(GRACE.saturating_sub(last.elapsed()));
    }
    stand_ins.par_iter().try_for_each(StandIn::remove)
}

pub fn id_of(file: &Location) -> Result<Option<u64>> {
    Ok(file.stat()?.map(|stat| stat.version.id))
}

fn is_dir(place: &Location) -> Result<bool> {
    Ok(place.stat()?.is_some_and(|stat| stat.kind == FileKind::Dir))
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
    (dir.storage).make_dir_like(&subdir.path, &model.join(below).path)
}

fn with_ledger(dir: &Location) -> Result<Vec<PathBuf>> {
    let ledger = dir.join(names::LEDGER);
    let ledger = ledger.exists()?.then_some(ledger.path);
    Ok(ledger.into_iter().chain([dir.path.clone()]).collect())
}
