//! Holding the target against the tree that it should have. Nothing here changes it.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::tree::{Entry, Pair, Tree};
use crate::storage::{DirEntry, FileKind, Location, Stat};
use crate::{Control, Error, ErrorKind, Result, ledger, names, rewrite};

/// Paths are relative to the root.
#[derive(Default)]
pub struct Findings {
    pub missing: Vec<Pair>,
    pub present: Vec<(Pair, Stat)>,
    /// Copies that something else is in the way of.
    pub blocked: Vec<(Pair, Error)>,
    pub blocked_dirs: Vec<(PathBuf, Error)>,
    /// Parents first.
    pub missing_dirs: Vec<PathBuf>,
    pub present_dirs: Vec<PathBuf>,
    /// What the sources lack.
    pub extra: Vec<(PathBuf, FileKind)>,
    /// The unfinished files of runs that died.
    pub unfinished: Vec<PathBuf>,
    /// Directories that hold a ledger.
    pub ledgers: Vec<PathBuf>,
}

#[derive(Clone)]
enum State {
    Present,
    Missing,
    Blocked(Error),
}

pub struct Inspector<'a> {
    pub root: &'a Location,
    pub tree: &'a Tree,
    pub control: &'a Control,
}

impl Inspector<'_> {
    pub fn inspect(&self) -> Result<Findings> {
        let mut findings = self.visit(Path::new(""), State::Present)?;
        // The root's ledger is ours for now, but what other runs left in it is not.
        let home = Path::new(names::LEDGER);
        if let Some(at) = findings.extra.iter().position(|(path, _)| path == home) {
            findings.extra.remove(at);
            let inside = self.root.join(home).entries(|_| false)?.into_iter();
            let inside = inside.filter(|entry| !rewrite::is_spool(&entry.name));
            (findings.extra).extend(inside.map(|entry| (home.join(entry.name), entry.kind)));
        }
        findings.extra.retain(|(path, _)| !is_our_lock(path));
        Ok(findings)
    }

    fn visit(&self, path: &Path, state: State) -> Result<Findings> {
        self.control.check()?;
        let (mut findings, dir) = (Findings::default(), Arc::<Path>::from(path));
        let (state, mut found) = self.list(path, state)?;
        match &state {
            State::Present => findings.present_dirs.push(path.into()),
            State::Missing => findings.missing_dirs.push(path.into()),
            State::Blocked(error) => findings.blocked_dirs.push((path.into(), error.clone())),
        }
        if found.contains_key(&OsString::from(names::LEDGER)) {
            findings.ledgers.push(path.into());
        }
        let mut subdirs = Vec::new();
        for (name, &entry) in &self.tree.folders[path] {
            let found = found.remove(name);
            match entry {
                Entry::Left => {}
                Entry::Dir => subdirs.push((path.join(name), self.of_subdir(path, &state, found))),
                Entry::File(file) => {
                    let (dir, name) = (dir.clone(), name.clone());
                    self.sort(Pair { file, dir, name }, &state, found, &mut findings);
                }
            }
        }
        for (name, entry) in found {
            let found = path.join(&name);
            // A claim is the only copy of some file, and another ledger's recovery needs its outputs.
            if names::is_staged_by(&self.root.path, &self.root.path.join(&found)) {
                findings.unfinished.push(found);
            } else if !names::is_staged(&name) && !names::is_claim(&name) {
                findings.extra.push((found, entry.kind));
            }
        }
        let below = (subdirs.into_par_iter()).map(|(path, state)| self.visit(&path, state));
        for other in below.collect::<Result<Vec<_>>>()? {
            findings.absorb(other);
        }
        Ok(findings)
    }

    fn list(&self, path: &Path, state: State) -> Result<(State, HashMap<OsString, DirEntry>)> {
        let State::Present = state else {
            return Ok((state, HashMap::new()));
        };
        let folder = &self.tree.folders[path];
        let entries = (self.root.join(path)).entries(|name| folder.contains_key(name));
        let by_name = |entry: DirEntry| (entry.name.clone(), entry);
        match entries {
            Ok(entries) => Ok((state, entries.into_iter().map(by_name).collect())),
            Err(error) if error.is(ErrorKind::Denied) => {
                Ok((State::Blocked(error), HashMap::new()))
            }
            Err(error) => Err(error),
        }
    }

    fn of_subdir(&self, parent: &Path, state: &State, found: Option<DirEntry>) -> State {
        match (state, found) {
            (State::Blocked(_), _) => state.clone(),
            (_, None) => State::Missing,
            (_, Some(entry)) if entry.kind == FileKind::Dir => State::Present,
            (_, Some(entry)) => {
                let target = self.root.join(parent).join(entry.name);
                State::Blocked(in_the_way(&target, "a directory"))
            }
        }
    }

    fn sort(&self, pair: Pair, state: &State, found: Option<DirEntry>, findings: &mut Findings) {
        match (state, found.map(|entry| (entry.kind, entry.stat))) {
            (State::Blocked(error), _) => findings.blocked.push((pair, error.clone())),
            (_, None) => findings.missing.push(pair),
            (_, Some((FileKind::File, Some(Ok(stat))))) => findings.present.push((pair, stat)),
            (_, Some((_, Some(Err(error))))) => findings.blocked.push((pair, error)),
            _ => {
                let error = in_the_way(&pair.target(self.root), "a regular file");
                findings.blocked.push((pair, error));
            }
        }
    }
}

impl Findings {
    fn absorb(&mut self, other: Self) {
        self.missing.extend(other.missing);
        self.present.extend(other.present);
        self.blocked.extend(other.blocked);
        self.blocked_dirs.extend(other.blocked_dirs);
        self.missing_dirs.extend(other.missing_dirs);
        self.present_dirs.extend(other.present_dirs);
        self.extra.extend(other.extra);
        self.unfinished.extend(other.unfinished);
        self.ledgers.extend(other.ledgers);
    }
}

/// Whether `path`, relative to the root, is the lock that this run holds.
pub fn is_our_lock(path: &Path) -> bool {
    path.parent() == Some(names::LEDGER.as_ref()) && path.ends_with(ledger::LOCK)
}

fn in_the_way(target: &Location, wanted: &str) -> Error {
    Error::refused(format!(
        "cannot copy to {target}: it exists and is not {wanted}; move it away first"
    ))
}
