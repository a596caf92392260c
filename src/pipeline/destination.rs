//! What the output directories hold, and the names that new outputs get.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use memchr::memmem;
use rayon::prelude::*;

use super::PackOptions;
use super::history::Known;
use crate::format::{self, Format, Kind};
use crate::ledger::{Family, OutputName};
use crate::plan::Target;
use crate::storage::{DirEntry, Location, Version, Visitor};
use crate::{Error, ErrorKind, Result, names};

/// The entries that may be outputs or bookkeeping, with the versions of those that are files.
type Entries = BTreeMap<OsString, Option<Version>>;
type Entry = (OsString, Option<Version>);

pub struct Destination<'a> {
    options: &'a PackOptions,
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
    /// Directories that are known to hold no litter and no number above the floor.
    pub swept: HashSet<PathBuf>,
}

impl<'a> Destination<'a> {
    pub fn new(options: &'a PackOptions, root: Location) -> Self {
        Self {
            options,
            root,
            dirs: HashMap::new(),
            closed: HashMap::new(),
            recorded: HashMap::new(),
            numbers: HashMap::new(),
            floor: 0,
            swept: HashSet::new(),
        }
    }

    /// The directories looked at, and the highest number given.
    pub fn used(&self) -> (impl Iterator<Item = &PathBuf>, u64) {
        let numbers = self.numbers.values().map(|(highest, _)| *highest);
        (self.dirs.keys(), numbers.fold(self.floor, u64::max))
    }

    /// Looks for the outputs that the ledger records.
    pub fn survey(
        options: &'a PackOptions,
        family: &mut Family,
        outputs: &mut [Known],
    ) -> Result<Self> {
        let mut destination = Self::new(options, family.root.clone());
        for known in &*outputs {
            let (dir, name) = split(&known.record.path);
            (destination.recorded.entry(dir.to_owned()).or_default()).insert(name.to_owned());
        }
        let dirs: Vec<_> = destination.recorded.keys().cloned().collect();
        destination.visit(
            family,
            dirs.iter().map(PathBuf::as_path).chain([Path::new("")]),
        )?;
        for known in outputs.iter_mut().filter(|known| !known.record.superseded) {
            let (dir, name) = split(&known.record.path);
            if let Some(error) = destination.closed.get(dir) {
                return Err(error.clone());
            }
            let found = destination.dirs[dir].get(name).copied().flatten();
            known.present = found.filter(|version| version.size == known.record.size);
        }
        Ok(destination)
    }

    /// Lists `dirs` and those between them and the root, and meets any ledger that they have.
    pub fn visit<'d>(
        &mut self,
        family: &mut Family,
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
            let unseen = self.swept.contains(&dir) || self.closed.contains_key(&dir);
            if unseen || entries.contains_key(OsStr::new(names::LEDGER)) {
                family.meet(&self.root.join(&dir))?;
            }
            self.dirs.insert(dir, entries);
        }
        Ok(())
    }

    /// Lists every directory again.
    pub fn refresh(&mut self, family: &mut Family) -> Result<()> {
        let dirs: Vec<_> = self.dirs.drain().map(|(dir, _)| dir).collect();
        self.visit(family, dirs.iter().map(PathBuf::as_path))
    }

    fn list(&self, dir: &Path) -> Result<Entries> {
        if self.swept.contains(dir) {
            return Ok(Entries::new());
        }
        let sieve = Sieve {
            prefix: memmem::Finder::new(self.options.prefix()),
            recorded: self.recorded.get(dir),
            entries: Mutex::default(),
        };
        match self.root.storage.list(&self.root.join(dir).path, &sieve) {
            Err(error) if !error.is(ErrorKind::NotFound) => Err(error),
            _ => sieve.entries.into_inner().unwrap().into_iter().collect(),
        }
    }

    /// The unfinished outputs of any ledger.
    pub fn litter(&self) -> impl Iterator<Item = PathBuf> {
        self.dirs.iter().flat_map(|(dir, entries)| {
            let staged = entries.keys().filter(|name| names::is_staged(name));
            staged.map(|name| self.root.path.join(&*dir).join(name))
        })
    }

    /// The paths below the root of the entries that are named as the outputs of `target` are.
    pub fn lookalikes(&self, target: &Target) -> impl Iterator<Item = PathBuf> {
        let stem = target.stem(self.options.prefix());
        let names = self.present(&target.dir, stem.clone());
        let alike = names.filter(move |name| self.number_in(name, &stem).is_some());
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
        let suffix = self.options.suffix.as_deref().unwrap_or(".");
        let ours = matches!(ending, [] | [b'.', ..]) || ending.starts_with(suffix.as_bytes());
        let number = str::from_utf8(digits).ok()?.parse().ok();
        number.filter(|&number| ours && number < u64::MAX / 2)
    }

    /// Numbering goes on from the highest number in the directory or the ledger.
    pub fn name(&mut self, target: &Target, kind: &Kind) -> OutputName {
        if let Some((name, if_taken)) = &target.exact {
            return OutputName::exact(name.clone(), *if_taken);
        }
        let stem = target.stem(self.options.prefix());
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
                |name: &OsStr| self.options.overwrite && recorded.is_some_and(|r| r.contains(name));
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
        OutputName::numbered(stem, number, self.ending(target, kind))
    }

    /// Takes back the number of an output that was not published.
    pub fn release(&mut self, target: &Target, number: u64) {
        let key = (target.dir.clone(), target.stem(self.options.prefix()));
        self.numbers.entry(key).or_default().1.insert(number);
    }

    /// Whatever the user or the sources say, a name does not end as another format's or codec's would.
    fn ending(&self, target: &Target, kind: &Kind) -> String {
        let is_recompressed = self.options.formats.compress.is_some();
        match (&target.affixes, &target.inherits, &self.options.suffix) {
            (Some((_, ending)), ..) => ending.clone(),
            (_, Some((extension, _)), _) if is_recompressed => {
                names::without_codec(extension) + &codec_extension(kind)
            }
            (_, Some((extension, _)), _) => extension.clone(),
            (.., Some(suffix)) => truthful(suffix, kind),
            _ => kind.extension(),
        }
    }
}

/// Empty for a format that is compressed within.
fn codec_extension(kind: &Kind) -> String {
    let natural = kind.extension();
    natural[names::without_codec(&natural).len()..].to_owned()
}

/// `suffix` with its codec corrected, and with the right extension after one that misleads.
fn truthful(suffix: &str, kind: &Kind) -> String {
    let Some(dot) = suffix.find('.') else {
        return suffix.to_owned() + &kind.extension();
    };
    let bare = suffix[..dot].to_owned() + &names::without_codec(&suffix[dot..]);
    let claimed = format::guess(bare.as_ref(), &Default::default()).format;
    let last = bare
        .rsplit('.')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    let is_true = match claimed {
        Format::Text if last == "seq" => {
            !kind.format.merges_records() || kind.extension() == ".seq"
        }
        Format::Text => {
            !["7z", "br", "lzma", "lzo", "tar", "tgz", "xz", "zip"].contains(&&last[..])
        }
        _ if claimed.merges_records() => claimed == kind.format,
        Format::Jsonl if kind.format == Format::Json => true,
        // The user may know of plain text that it is a table or JSON.
        _ => claimed == kind.format || matches!(kind.format, Format::Text | Format::Raw),
    };
    match kind.format {
        _ if is_true => bare + &codec_extension(kind),
        Format::Text => bare + ".txt" + &codec_extension(kind),
        Format::Raw | Format::Har => bare + ".bin" + &codec_extension(kind),
        _ => bare + &kind.extension(),
    }
}

pub fn split(path: &Path) -> (&Path, &OsStr) {
    (
        path.parent().unwrap_or(Path::new("")),
        path.file_name().unwrap_or_default(),
    )
}

/// Keeps what matters of a directory that may hold millions of sources.
struct Sieve<'a> {
    prefix: memmem::Finder<'a>,
    recorded: Option<&'a BTreeSet<OsString>>,
    entries: Mutex<Vec<Result<Entry>>>,
}

impl Visitor for Sieve<'_> {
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
