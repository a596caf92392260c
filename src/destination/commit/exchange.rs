//! Making the swaps of a directory behind a [stand-in](super::stand_in) that shows their result.
//!
//! Readers see the sources or the outputs, and never a part of each. The commit point is the usual
//! one: a swap's first output loses its hidden name.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::claims::HeldClaims;
use super::intent::{Claim, Exchange, Intent, Staged, Swap, SwapResult};
use super::linkable::Contents;
use super::lock::LockedLedger;
use super::stand_in::{StandIn, id_of, remove_if_same};
use super::transaction::Swapped;
use crate::outcome::{Outcome, Reason};
use crate::storage::Location;
use crate::{Error, ErrorKind, Result, names};

/// The directories of the swaps in place, where their file system can exchange them.
pub fn plan(root: &Location, swaps: &[Swap]) -> Result<Vec<Exchange>> {
    let mut by_dir = BTreeMap::<&Path, Vec<usize>>::new();
    for (index, swap) in swaps
        .iter()
        .enumerate()
        .filter(|(_, swap)| swap.is_in_place)
    {
        by_dir.entry(&swap.outputs[0].dir).or_default().push(index);
    }
    by_dir.retain(|dir, _| root.storage.can_exchange(&root.join(dir).path));
    let mut exchanges = Vec::new();
    for (dir, swaps) in by_dir {
        let (id, dir) = (id_of(&root.join(dir))?, dir.to_owned());
        exchanges.extend(id.map(|id| Exchange { dir, id, swaps }));
    }
    Ok(exchanges)
}

/// What has come of an intent's exchanges.
#[derive(Default)]
pub struct Exchanged<'a> {
    /// By a swap's index: how it went, or why it has yet to be made file by file.
    pub swaps: HashMap<usize, Result<Swapped<'a>>>,
    /// They have been withdrawn, and are yet to be removed.
    pub stand_ins: Vec<StandIn>,
}

pub fn carry_out<'a>(ledger: &LockedLedger, intent: &'a Intent) -> Result<Exchanged<'a>> {
    let dirs = Vec::from_iter(DirSwaps::all(ledger, intent));
    let built: Vec<_> = dirs
        .par_iter()
        .map(DirSwaps::build)
        .collect::<Result<_>>()?;
    let unsynced = built.iter().flatten().map(StandIn::unsynced);
    let unsynced: HashSet<_> = unsynced
        .collect::<Result<Vec<_>>>()?
        .concat()
        .into_iter()
        .collect();
    ledger.root.storage.sync_many(&Vec::from_iter(unsynced))?;
    if !dirs.is_empty() {
        ledger.lock.check()?;
    }

    let carry_out = |(dir, built): (&DirSwaps<'_, 'a>, Result<StandIn>)| match built {
        Ok(stand_in) => dir.carry_out(stand_in),
        Err(obstacle) => Ok(dir.given_up(&obstacle)),
    };
    let all: Vec<_> = dirs
        .par_iter()
        .zip(built)
        .map(carry_out)
        .collect::<Result<_>>()?;
    let mut exchanged = Exchanged::default();
    for one in all {
        exchanged.swaps.extend(one.swaps);
        exchanged.stand_ins.extend(one.stand_ins);
    }
    Ok(exchanged)
}

/// Brings the real directories of an interrupted commit back into view, with their swaps made or
/// not. Gives the stand-ins that are yet to be removed.
pub fn resume(ledger: &LockedLedger, intent: &Intent) -> Result<Vec<StandIn>> {
    let resumed = DirSwaps::all(ledger, intent).map(|dir| dir.resume());
    resumed.filter_map(Result::transpose).collect()
}

/// The swaps of one directory.
struct DirSwaps<'l, 'a> {
    ledger: &'l LockedLedger<'l>,
    intent: &'a Intent,
    exchange: &'a Exchange,
    dir: Location,
    swap_dir_name: String,
}

impl<'l, 'a> DirSwaps<'l, 'a> {
    fn all(ledger: &'l LockedLedger, intent: &'a Intent) -> impl Iterator<Item = Self> {
        let exchanges = intent.exchanges.iter().enumerate();
        exchanges.map(move |(number, exchange)| Self {
            ledger,
            intent,
            exchange,
            dir: ledger.root.join(&exchange.dir),
            swap_dir_name: names::swap_dir(&intent.id, number),
        })
    }

    fn swaps(&self) -> impl Iterator<Item = &'a Swap> + use<'a> {
        let intent = self.intent;
        self.exchange.swaps.iter().map(|&at| &intent.swaps[at])
    }

    /// The names in which the stand-in and the real directory differ on purpose.
    fn own_names(&self) -> HashSet<OsString> {
        let mut own = HashSet::new();
        for swap in self.swaps() {
            for output in &swap.outputs {
                own.extend([output.hidden_name().into(), output.name.spelled()]);
            }
            own.extend(claims_of(swap).map(|claim| claim.name.clone()));
        }
        own
    }

    fn stand_in_within(&self, place: &Location) -> StandIn {
        let swap_dir = place.join(&self.swap_dir_name);
        StandIn::new(self.dir.clone(), self.exchange.id, &swap_dir)
    }

    /// Where to hide the stand-in, the best first. DuckDB's globs enter hidden directories, so it
    /// should lie outside the table, or else deeper than the table's files.
    fn hiding_places(&self) -> Vec<Location> {
        let inner = [
            table_above(&self.ledger.root),
            table_above(&self.dir),
            self.dir.clone(),
        ];
        let mut places = Vec::from(inner.map(|dir| dir.parent()));
        places.dedup_by(|a, b| a.path == b.path);
        places
    }

    /// The inner error is why the directory can have no stand-in.
    fn build(&self) -> Result<Result<StandIn>> {
        let links = match self.links() {
            Ok(links) => links,
            Err(obstacle) => return Ok(Err(obstacle)),
        };
        let mut obstacle = None;
        for place in self.hiding_places() {
            let mut stand_in = self.stand_in_within(&place);
            match stand_in.build(
                &links,
                self.ledger.root.contains(&place) || table_above(&self.dir).contains(&place),
            ) {
                Ok(()) => return Ok(Ok(stand_in)),
                Err(error) => obstacle = Some(error),
            }
            if stand_in.swap_dir().exists()? {
                self.stand_in_within(&place).remove()?;
            }
        }
        Ok(Err(obstacle.expect("there is a hiding place")))
    }

    /// The stand-in's files: each one's path in the real directory, its own path, and its id.
    fn links(&self) -> Result<Vec<(PathBuf, PathBuf, u64)>> {
        let contents = Contents::of(&self.dir, &HashSet::new())?;
        contents.refuse_subdirs(&self.dir)?;
        let (mut files, mut links) = (contents.files, Vec::new());
        for swap in self.swaps() {
            // A swap whose source has changed will be rolled back, and should never be seen.
            let is_there = |claim: &Claim| {
                let found = files.get(Path::new(&claim.name));
                found.is_some_and(|now| claim.version.survives_as(now))
            };
            let is_shown = claims_of(swap).all(is_there);
            for output in &swap.outputs {
                let (hidden, name) = (PathBuf::from(output.hidden_name()), output.name.spelled());
                if files.contains_key(Path::new(&name)) {
                    return Err(Error::unsupported("a new file has taken an output's name"));
                }
                let file = files.remove(&hidden).filter(|_| is_shown);
                links.extend(file.map(|file| (hidden, name.into(), file.id)));
            }
            for claim in claims_of(swap).filter(|_| is_shown) {
                files.remove(Path::new(&claim.name));
            }
        }
        links.extend(
            files
                .into_iter()
                .map(|(path, file)| (path.clone(), path, file.id)),
        );
        Ok(links)
    }

    fn given_up(&self, obstacle: &Error) -> Exchanged<'a> {
        let swaps = self.exchange.swaps.iter();
        Exchanged {
            swaps: swaps.map(|&at| (at, Err(obstacle.clone()))).collect(),
            stand_ins: Vec::new(),
        }
    }

    fn carry_out(&self, mut stand_in: StandIn) -> Result<Exchanged<'a>> {
        match stand_in.show(&self.own_names()) {
            Err(obstacle) if stand_in.is_real_in_view()? => {
                stand_in.remove()?;
                return Ok(self.given_up(&obstacle));
            }
            shown => shown?,
        }
        let swapped = self.swaps().map(|swap| self.swap(swap, &stand_in));
        let swapped: Vec<_> = swapped.collect::<Result<_>>()?;
        stand_in.withdraw()?;
        let indexes = self.exchange.swaps.iter().copied();
        Ok(Exchanged {
            swaps: indexes.zip(swapped.into_iter().map(Ok)).collect(),
            stand_ins: vec![stand_in],
        })
    }

    /// Makes a swap in the hidden directory. Its outputs come first: a reader that had that
    /// directory open then finds them all, or a source that it cannot open.
    fn swap(&self, swap: &'a Swap, stand_in: &StandIn) -> Result<Swapped<'a>> {
        let (hidden, mut result) = (&stand_in.hidden, SwapResult::default());
        let mut held = self.claims_in(swap, hidden)?;
        let mut is_made = true;
        for output in &swap.outputs {
            let [from, to] = paths_of(output, hidden);
            match from.storage.link(&from.path, &to.path) {
                Err(error) if error.is(ErrorKind::AlreadyExists) => {
                    is_made &= id_of(&from)? == id_of(&to)?;
                }
                linked => linked?,
            }
        }
        for set in held.iter_mut().filter(|_| is_made) {
            set.take()?;
            set.release_changed()?;
        }
        let mut failures = held.iter().flat_map(|set| &set.failures).peekable();
        if failures.peek().is_some() {
            is_made = self.is_past_undoing(swap, stand_in, failures)?;
        }
        if is_made {
            remove_hidden_names(swap, hidden)?;
            result.published = swap.outputs.iter().map(Staged::path).collect();
        } else {
            held.iter_mut().try_for_each(HeldClaims::put_back)?;
            unlink_unpublished(swap, hidden)?;
        }
        held.iter_mut().for_each(|set| set.dir = self.dir.clone());
        Ok((result, held))
    }

    /// Whether someone has taken or changed an output in the stand-in, or that has a lost source's
    /// only copy.
    fn is_past_undoing<'f>(
        &self,
        swap: &Swap,
        stand_in: &StandIn,
        mut failures: impl Iterator<Item = &'f (usize, Outcome)>,
    ) -> Result<bool> {
        let is_lost = |(_, outcome): &(_, _)| matches!(outcome, Outcome::Skipped(Reason::Vanished));
        let is_lost = stand_in.was_interrupted && failures.any(is_lost);
        for output in &swap.outputs {
            let name = output.name.spelled();
            let Some(&id) = stand_in.links.get(Path::new(&name)) else {
                continue;
            };
            let file = self.dir.join(name);
            if is_lost || id_of(&file)? != Some(id) || !file.matches(output.size, output.crc32)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn claims_in(&self, swap: &'a Swap, dir: &Location) -> Result<Vec<HeldClaims<'a>>> {
        let mut held = HeldClaims::all(self.intent, swap, self.ledger.stores)?;
        held.iter_mut().for_each(|set| set.dir = dir.clone());
        Ok(held)
    }

    /// In a moved tree, the stand-in may be above the directory as it is, or as it was.
    fn find_stand_in(&self) -> Result<Option<StandIn>> {
        let former_root = self.intent.root.iter().map(|root| Path::new(&root.0));
        let former_dir = former_root.map(|root| root.join(&self.exchange.dir));
        for dir in [self.dir.path.clone()].into_iter().chain(former_dir) {
            for place in dir.ancestors().skip(1) {
                let mut stand_in = self.stand_in_within(&self.dir.at(place));
                if stand_in.swap_dir().exists()? {
                    return stand_in.load().map(|()| Some(stand_in));
                }
            }
        }
        Ok(None)
    }

    fn resume(&self) -> Result<Option<StandIn>> {
        let Some(mut stand_in) = self.find_stand_in()? else {
            return Ok(None);
        };
        if stand_in.is_real_in_view()? {
            // A power cut may have undone the exchange, and not what came after it.
            (self.swaps()).try_for_each(|swap| unlink_unpublished(swap, &self.dir))?;
            return Ok(Some(stand_in));
        }
        if !(stand_in.is_in_view()? && stand_in.is_real_hidden()?) {
            return self.leave(&stand_in).map(|()| None);
        }
        stand_in.correct_links(&self.own_names())?;
        for swap in self.swaps() {
            let hidden = &stand_in.hidden;
            if !hidden.join(swap.outputs[0].hidden_name()).exists()? {
                remove_hidden_names(swap, hidden)?;
                continue;
            }
            (self.claims_in(swap, hidden)?.iter_mut()).try_for_each(HeldClaims::put_back)?;
            self.swap(swap, &stand_in)?;
        }
        stand_in.withdraw()?;
        Ok(Some(stand_in))
    }

    /// A copy of the tree leaves the stand-in to the original. The original must not lose sight of it.
    fn leave(&self, stand_in: &StandIn) -> Result<()> {
        let root = self.intent.root.as_ref();
        if root.is_some_and(|root| root.0 != self.ledger.root.uri()) {
            return Ok(());
        }
        Err(Error::refused(format!(
            "{} has been moved or replaced since a run died in it, and {} has its files of that \
             time; put it back, or remove that once you know that none of them is needed",
            self.dir,
            stand_in.swap_dir()
        )))
    }
}

/// The nearest directory, from `dir` up, that is named neither as a partition nor as a date.
fn table_above(dir: &Location) -> Location {
    let is_date = |name: &OsStr| {
        name.as_encoded_bytes()
            .iter()
            .all(|b| b.is_ascii_digit() || *b == b'-')
    };
    let is_part = |name| names::is_partition(name) || is_date(name);
    let table = dir
        .path
        .ancestors()
        .find(|path| !path.file_name().is_some_and(is_part));
    dir.at(table.unwrap_or(&dir.path))
}

fn claims_of(swap: &Swap) -> impl Iterator<Item = &Claim> {
    swap.claims.iter().flat_map(|set| &set.files)
}

/// An output's hidden and visible name in `dir`.
fn paths_of(output: &Staged, dir: &Location) -> [Location; 2] {
    [
        dir.join(output.hidden_name()),
        dir.join(output.name.spelled()),
    ]
}

/// The first removal commits the swap.
fn remove_hidden_names(swap: &Swap, dir: &Location) -> Result<()> {
    (swap.outputs.iter()).try_for_each(|output| dir.join(output.hidden_name()).remove())
}

/// Removes the visible names of the outputs that still have their hidden ones.
fn unlink_unpublished(swap: &Swap, dir: &Location) -> Result<()> {
    for [hidden, visible] in swap.outputs.iter().map(|output| paths_of(output, dir)) {
        if let Some(id) = id_of(&hidden)? {
            remove_if_same(&visible, id)?;
        }
    }
    Ok(())
}
