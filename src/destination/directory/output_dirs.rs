//! What the output directories hold, and the names that new outputs get.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use memchr::memmem;
use rayon::prelude::*;

use super::ending::ending;
use super::options::{DirectoryOptions, OutputNames};
use crate::destination::commit::{NestedLedgers, OutputName};
use crate::format::Kind;
use crate::ledger::{PastOutput, Purpose};
use crate::names::{self, split};
use crate::plan::Target;
use crate::storage::{DirEntry, Location, Version, Visitor};
use crate::{Error, ErrorKind, Result};

/// The entries that may be outputs or bookkeeping, with the versions of those that are files.
type Entries = BTreeMap<OsString, Option<Version>>;
type Entry = (OsString, Option<Version>);

pub struct OutputDirs {
    names: OutputNames,
    /// Whether the names of recorded outputs come free.
    reuses_names: bool,
    root: Location,
    /// By path below the root.
    dirs: HashMap<PathBuf, Entries>,
    /// Those that we may not list, and so cannot tell what they hold.
    pub closed: HashMap<PathBuf, Error>,
    /// The names that the ledger has given out, in each directory.
    recorded: HashMap<PathBuf, BTreeSet<OsString>>,
    /// By directory and stem: the highest number in use, and lower ones that came free.
    numbers: HashMap<(PathBuf, String), (u64, BTreeSet<u64>)>,
    /// New numbers are above this.
    pub floor: u64,
    /// Directories that are known to hold no unfinished output and no number above the floor.
    pub clean: HashSet<PathBuf>,
}

impl OutputDirs {
    pub fn new(options: &DirectoryOptions) -> Self {
        Self {
            names: options.names.clone(),
            reuses_names: options.rerun.replaces_outputs(),
            root: options.root.clone(),
            dirs: HashMap::new(),
            closed: HashMap::new(),
            recorded: HashMap::new(),
            numbers: HashMap::new(),
            floor: 0,
            clean: HashSet::new(),
        }
    }

    /// The directories looked at, and the highest number given.
    pub fn used(&self) -> (impl Iterator<Item = &PathBuf>, u64) {
        let numbers = self.numbers.values().map(|(highest, _)| *highest);
        (self.dirs.keys(), numbers.fold(self.floor, u64::max))
    }

    /// Looks for the outputs that the ledger records.
    pub fn survey(
        options: &DirectoryOptions,
        ledgers: &mut NestedLedgers,
        outputs: &mut [PastOutput],
    ) -> Result<Self> {
        let mut all = Self::new(options);
        for past in outputs
            .iter()
            .filter(|past| past.record.purpose != Purpose::Known)
        {
            let (dir, name) = split(&past.record.path);
            (all.recorded.entry(dir.to_owned()).or_default()).insert(name.to_owned());
        }
        let dirs: Vec<_> = all.recorded.keys().cloned().collect();
        all.visit(
            ledgers,
            dirs.iter().map(PathBuf::as_path).chain([Path::new("")]),
        )?;
        for past in outputs.iter_mut().filter(|past| past.record.has_file()) {
            let (dir, name) = split(&past.record.path);
            if let Some(error) = all.closed.get(dir) {
                return Err(error.clone());
            }
            past.found = all.dirs[dir].get(name).copied().flatten();
        }
        Ok(all)
    }

    /// Lists `dirs` and those between them and the root, and recovers any ledger that they have.
    pub fn visit<'d>(
        &mut self,
        ledgers: &mut NestedLedgers,
        dirs: impl Iterator<Item = &'d Path>,
    ) -> Result<()> {
        let depth = |dir: &Path| if dir.is_absolute() { 1 } else { usize::MAX };
        let dirs = dirs.flat_map(|dir| dir.ancestors().take(depth(dir)));
        let unseen: BTreeSet<_> = dirs.filter(|dir| !self.dirs.contains_key(*dir)).collect();
        let list = |dir: &Path| (dir.to_owned(), self.list(dir));
        let listed: Vec<_> = unseen.into_par_iter().map(list).collect();
        for (dir, entries) in listed {
            let entries = match entries {
                Err(error) if error.is(ErrorKind::Denied) => {
                    self.closed.insert(dir.clone(), error);
                    Entries::new()
                }
                entries => entries?,
            };
            let unseen = self.clean.contains(&dir) || self.closed.contains_key(&dir);
            if unseen || entries.contains_key(OsStr::new(names::LEDGER)) {
                ledgers.recover_other(&self.root.join(&dir))?;
            }
            self.dirs.insert(dir, entries);
        }
        Ok(())
    }

    /// Lists every directory again.
    pub fn refresh(&mut self, ledgers: &mut NestedLedgers) -> Result<()> {
        let dirs: Vec<_> = self.dirs.drain().map(|(dir, _)| dir).collect();
        self.visit(ledgers, dirs.iter().map(PathBuf::as_path))
    }

    fn list(&self, dir: &Path) -> Result<Entries> {
        if self.clean.contains(dir) {
            return Ok(Entries::new());
        }
        let collector = Collector {
            prefix: memmem::Finder::new(&self.names.prefix),
            recorded: self.recorded.get(dir),
            entries: Mutex::default(),
        };
        match self
            .root
            .storage
            .list(&self.root.join(dir).path, &collector)
        {
            Err(error) if !error.is(ErrorKind::NotFound) => Err(error),
            _ => collector
                .entries
                .into_inner()
                .unwrap()
                .into_iter()
                .collect(),
        }
    }

    /// The unfinished outputs of any ledger.
    pub fn unfinished(&self) -> impl Iterator<Item = PathBuf> {
        self.dirs.iter().flat_map(|(dir, entries)| {
            let staged = entries.keys().filter(|name| names::is_staged(name));
            staged.map(|name| self.root.path.join(&*dir).join(name))
        })
    }

    /// The paths below the root of the entries that are named as the outputs of `target` are,
    /// with a number of at least `lowest`.
    pub fn lookalikes(&self, target: &Target, lowest: u64) -> impl Iterator<Item = PathBuf> {
        let stem = target.stem(&self.names.prefix);
        let names = self.present(&target.dir, stem.clone());
        let alike = names.filter(move |name| self.number_in(name, &stem) >= Some(lowest));
        alike.map(|name| target.dir.join(name))
    }

    /// The entries of `dir` whose names begin with `start`.
    fn present(&self, dir: &Path, start: String) -> impl Iterator<Item = &OsString> + use<'_> {
        let from = OsString::from(&start);
        let later = self.dirs.get(dir).map(|entries| entries.range(from..));
        let names = later.into_iter().flatten().map(|(name, _)| name);
        names.take_while(move |name| name.as_bytes().starts_with(start.as_bytes()))
    }

    fn number_in(&self, name: &OsStr, stem: &str) -> Option<u64> {
        let rest = name.as_bytes().strip_prefix(stem.as_bytes())?;
        let (digits, ending) =
            rest.split_at(rest.iter().take_while(|b| b.is_ascii_digit()).count());
        let suffix = self.names.suffix.as_deref().unwrap_or(".");
        let ours = matches!(ending, [] | [b'.', ..]) || ending.starts_with(suffix.as_bytes());
        let number = str::from_utf8(digits).ok()?.parse().ok();
        number.filter(|&number| ours && number < u64::MAX / 2)
    }

    /// Numbering goes on from the highest number in the directory or the ledger.
    pub fn name(&mut self, target: &Target, kind: &Kind) -> OutputName {
        if let Some((name, if_taken)) = &target.exact {
            return OutputName::exact(name.clone(), *if_taken);
        }
        let stem = target.stem(&self.names.prefix);
        let key = (target.dir.clone(), stem.clone());
        if !self.numbers.contains_key(&key) {
            let recorded = self.recorded.get(&target.dir);
            let given = recorded
                .into_iter()
                .flat_map(|names| names.range(OsString::from(&stem)..));
            let given = given.take_while(|name| name.as_bytes().starts_with(stem.as_bytes()));
            let named = self.present(&target.dir, stem.clone()).chain(given);
            // Hadoop fails to read a file beside another file's checksums, so those take a name too.
            let sidecars = self.present(&target.dir, format!(".{stem}"));
            let owners = sidecars.filter_map(|name| names::sidecar_owner(name));
            let all = named.map(OsString::as_os_str).chain(owners);
            let replaced =
                |name: &OsStr| self.reuses_names && recorded.is_some_and(|r| r.contains(name));
            let numbers = all
                .filter(|name| !replaced(name))
                .filter_map(|name| self.number_in(name, &stem));
            self.numbers.insert(
                key.clone(),
                (numbers.fold(self.floor, u64::max), BTreeSet::new()),
            );
        }
        let (highest, free) = self.numbers.entry(key).or_default();
        let number = free.pop_first().unwrap_or(*highest + 1);
        *highest = number.max(*highest);
        OutputName::numbered(stem, number, ending(&self.names, target, kind))
    }

    /// Takes back the number of an output that was not published.
    pub fn release(&mut self, target: &Target, number: u64) {
        let key = (target.dir.clone(), target.stem(&self.names.prefix));
        self.numbers.entry(key).or_default().1.insert(number);
    }
}

/// Keeps what matters of a directory that may hold millions of sources.
struct Collector<'a> {
    prefix: memmem::Finder<'a>,
    recorded: Option<&'a BTreeSet<OsString>>,
    entries: Mutex<Vec<Result<Entry>>>,
}

impl Visitor for Collector<'_> {
    fn wants(&self, name: &OsStr) -> bool {
        self.recorded
            .is_some_and(|recorded| recorded.contains(name))
    }

    fn found(&self, entries: Vec<DirEntry>) {
        let matters = |entry: &DirEntry| {
            let name = &entry.name;
            let bookkeeping = name == names::LEDGER || names::is_staged(name);
            bookkeeping || self.wants(name) || self.prefix.find(name.as_bytes()).is_some()
        };
        let kept = entries.into_iter().filter(matters).map(|entry| {
            let version = entry.stat.transpose()?.map(|stat| stat.version);
            Ok((entry.name, version))
        });
        self.entries.lock().unwrap().extend(kept);
    }
}
