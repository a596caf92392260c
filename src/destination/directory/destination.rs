//! The directory's part in each step of the loop.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::describe::Describer;
use super::disposal::{Claims, prepare_moves};
use super::options::{Rerun, Scope};
use super::output_dirs::OutputDirs;
use super::publish::{publish, stage, summarise, whole_sources};
use super::recall::Recall;
use super::recognise::{Outputs, recognise};
use super::{
    earlier, exports, missing, overwrite, refusals, reject, replace, rotation, select, set_aside,
};
use crate::access::DirAccessCache;
use crate::destination::commit::{self, NestedLedgers, Role, Swap};
use crate::ledger::fingerprint::Fingerprint;
use crate::ledger::{Amendments, History, HistoryReader, Ledger, Purpose, Revision};
use crate::outcome::{Outcome, Reason};
use crate::plan::Group;
use crate::rewrite::{Staging, Written};
use crate::run::{Account, Attempt, Batching, Change, Committed, Destination, Halt, Pending};
use crate::scan::FileId;
use crate::scan::protected::{self, Protected};
use crate::{Error, Result, names};

const COMMIT_SOURCES: usize = 50_000;
/// Compaction in place needs little more spare space than one commit's bytes.
const BATCHING: Batching = Batching::UpTo {
    bytes: 512 << 20,
    sources: COMMIT_SOURCES,
    changes: 2000,
    age: Duration::from_secs(30),
};

pub struct Directory<'a, 'l> {
    pub(super) scope: Scope<'a>,
    pub(super) ledgers: &'a mut NestedLedgers<'l>,
    recall: &'a dyn Recall,
    pub(super) history: History,
    /// The ledgers as the history was read from them.
    revisions: Vec<Revision>,
    pub(super) dirs: OutputDirs,
    /// The listed files that are outputs of some ledger.
    outputs: Outputs,
    /// The listed files that someone else counts on.
    protected: Protected,
    exposed_dirs: HashSet<u32>,
    /// Whether even whole sources are disposed of only at the end.
    pub(super) disposes_last: bool,
    /// Sources of this run's outputs that wait for the end.
    waiting: Vec<FileId>,
    /// If everything is packed again, the indexes of the history's outputs that then go.
    pub(super) replaced: Option<Vec<usize>>,
}

impl<'a, 'l> Directory<'a, 'l> {
    pub fn new(
        scope: Scope<'a>,
        ledgers: &'a mut NestedLedgers<'l>,
        recall: &'a dyn Recall,
    ) -> Self {
        Self {
            scope,
            ledgers,
            recall,
            history: History::default(),
            revisions: Vec::new(),
            dirs: OutputDirs::new(scope.options),
            outputs: Outputs::new(),
            protected: Protected::new(),
            exposed_dirs: HashSet::new(),
            disposes_last: false,
            waiting: Vec::new(),
            replaced: None,
        }
    }

    /// Time stamps are a shortcut, and never the proof on which a source goes.
    fn read_history(&mut self, account: &mut Account) -> Result<()> {
        let Scope {
            options,
            listing,
            index,
            control,
            ..
        } = self.scope;
        let scope = self.scope;
        let is_taken: Vec<_> = listing
            .ids()
            .take_while(|_| options.disposes())
            .map(|file| account.is_taken(file))
            .collect();
        let may_go = |file| scope.disposes_of(file) && is_taken[file as usize];
        let mut reader = HistoryReader::new(listing, index, &may_go, options.follows_rotation);
        if let Some(ledger) = self.ledgers.own() {
            self.recall.read(self.scope, ledger, &mut reader)?;
        }
        // Compaction takes what is in a directory, whoever has a copy of it further down.
        for ledger in self.ledgers.nested().filter(|_| !options.is_in_place()) {
            let root = ledger.root.uri();
            self.ledgers.read_one_nested(ledger, &mut |entry| {
                reader.add(entry, Some(&root));
                control.check()
            })?;
        }
        self.history = reader.finish(control)?;
        for (file, outcome) in std::mem::take(&mut self.history.unreadable) {
            account.record(file, outcome);
        }
        self.dirs = self
            .recall
            .look(self.scope, self.ledgers, &mut self.history)?;
        if options.repacks_missing {
            missing::give_up_unconfirmed(&mut self.history);
        }
        self.history.settle_lost();
        Ok(())
    }

    fn check_current(&self) -> Attempt<()> {
        match self.ledgers.recovered || self.ledgers.revisions()? != self.revisions {
            true => Err(Halt::Stale),
            false => Ok(()),
        }
    }

    /// As [`refusals::check_lookalikes`].
    pub(super) fn check_lookalikes(
        &mut self,
        groups: &[Group],
        known: &[PathBuf],
        lowest: u64,
    ) -> Attempt<()> {
        let (scope, known) = (self.scope, known.iter().map(PathBuf::as_path).collect());
        let Err(refusal) =
            refusals::check_lookalikes(scope, self.ledgers, &self.dirs, groups, &known, lowest)
        else {
            return Ok(());
        };
        // They may be those of a first run that has begun since we looked for a ledger.
        let had_none = self.ledgers.own().is_none() && !self.ledgers.is_read_only();
        if had_none && Ledger::find(scope.stores, &scope.options.root)?.is_some() {
            self.ledgers.lock()?;
            return Err(Halt::Stale);
        }
        Err(refusal.into())
    }

    pub(super) fn review_outputs(&mut self, account: &mut Account) {
        missing::forget_missing(
            self.scope,
            &self.outputs,
            &mut self.history,
            account.summary,
        );
    }

    /// Fails if replacing the earlier outputs with `changes` would lose data.
    pub(super) fn check_replacement(&self, changes: &[Change], account: &Account) -> Result<()> {
        match (&self.replaced, self.scope.options.rerun) {
            (None, _) => Ok(()),
            (_, Rerun::Overwrite) => overwrite::check_changes(self.scope, &self.history, changes),
            (Some(earlier), _) => {
                replace::check_changes(self.scope, changes, !earlier.is_empty(), account)
            }
        }
    }

    fn note_sightings(&mut self, account: &Account) -> Result<()> {
        let sightings = rotation::sightings(self.scope, &self.history, account);
        if sightings.is_empty() {
            return Ok(());
        }
        let ledger = self.ledgers.lock()?;
        ledger.mark_version()?;
        ledger.amend(sightings)
    }

    /// Disposes of the sources that were packed earlier, or in several parts.
    fn dispose_of_rest(&mut self, account: &mut Account) -> Result<()> {
        let scope = self.scope;
        let is_earlier =
            |&file: &FileId| matches!(account.outcome(file), Some(Outcome::AlreadyDone));
        let mut files: Vec<_> = scope.listing.ids().filter(is_earlier).collect();
        if !self.waiting.is_empty() {
            self.read_history(account)?;
            files.append(&mut self.waiting);
            files.sort_unstable();
            files.dedup();
        }
        files.retain(|&file| account.is_taken(file) && self.history.is_packed(file));
        // This run has read them, and found nothing that an output could lose.
        let is_empty =
            |&file: &FileId| matches!(account.outcome(file), Some(Outcome::Skipped(Reason::Empty)));
        let empty: Vec<_> = scope.listing.ids().filter(is_empty).collect();
        empty
            .iter()
            .for_each(|&file| account.replace(file, Outcome::AlreadyDone));
        files.extend(&empty);
        files.retain(|&file| scope.disposes_of(file));
        earlier::retain_disposable(scope, self.ledgers, &self.history, &mut files, account)?;
        let has_others = self
            .history
            .outputs
            .iter()
            .any(|past| !past.is_own() && past.sources_here > 0);
        let related: Vec<_> = self
            .ledgers
            .nested()
            .filter(|_| has_others)
            .map(|ledger| ledger.root.uri())
            .collect();
        for files in files.chunks(COMMIT_SOURCES) {
            scope.control.check()?;
            let mut claims = Claims::new(scope, &self.outputs, &self.exposed_dirs);
            let files: Vec<_> = files.iter().map(|&file| (file, None)).collect();
            let sets = claims.of_sources(&files, Role::PackedEarlier)?.into_iter();
            let swaps = sets
                .map(|set| Swap {
                    claims: vec![set],
                    ..Swap::default()
                })
                .collect();
            for result in commit::commit(
                self.ledgers.lock()?,
                swaps,
                Vec::new(),
                None,
                related.clone(),
            )? {
                claims.account_for(&result, account);
            }
        }
        empty
            .into_iter()
            .for_each(|file| account.skip(file, Reason::Empty));
        Ok(())
    }
}

impl Destination for Directory<'_, '_> {
    fn pending(&mut self, account: &mut Account) -> Attempt<Pending> {
        let (scope, options) = (self.scope, self.scope.options);
        scope
            .listing
            .ledgers
            .iter()
            .try_for_each(|dir| self.ledgers.recover_other(dir))?;
        options
            .roots
            .iter()
            .try_for_each(|root| self.ledgers.recover_above(&root.base))?;
        set_aside::recover_owners(scope, self.ledgers)?;
        refusals::check_sources(options, scope.listing, &mut options.refused.lock().unwrap())?;
        if self.ledgers.recovered
            || (!self.ledgers.is_read_only() && set_aside::put_back(scope, self.ledgers)?)
        {
            return Err(Halt::Stale);
        }
        self.revisions = self.ledgers.revisions()?;
        select::leave_out_refused(scope, account);
        self.read_history(account)?;
        self.check_current()?;
        if options.follows_rotation {
            rotation::defer_rotating(scope, &self.history, account)?;
            rotation::leave_out_unselected(scope, &self.history, account);
        }
        self.protected = protected::find(&options.roots, scope.listing, options.protection)?;
        self.outputs = recognise(scope, self.ledgers, &self.history)?;
        select::leave_out(scope, &self.outputs, &self.protected, account)?;
        for ledger in select::ledgers_of_sources(scope, self.ledgers) {
            select::defer_uncommitted(scope, ledger, account)?;
        }
        let takes_all =
            options.is_in_place() || options.rerun.replaces_outputs() || options.replaces_copies;
        if !takes_all && !self.history.outputs.is_empty() {
            select::follow_merges(scope, self.ledgers, &mut self.history, account)?;
        }
        self.replaced = replace::plan(scope, &self.history, account)?;
        let items = select::items(scope, &self.history, self.replaced.is_some(), account);
        if options.rerun == Rerun::Add && options.purpose == Purpose::Packed {
            exports::refuse_rewritten(scope, &self.history, &items)?;
        }
        let compacted = self.outputs.iter().filter(|(_, output)| output.in_place);
        Ok(Pending {
            items,
            headings: if options.rerun == Rerun::Overwrite {
                Default::default()
            } else {
                self.history.headings()
            },
            compacted: compacted.map(|(&file, _)| file).collect(),
        })
    }

    fn check(&mut self, groups: &[Group], account: &mut Account) -> Attempt<()> {
        let options = self.scope.options;
        for (&file, protection) in self.protected.iter().filter(|_| options.disposes()) {
            if account.is_taken(file) {
                account.record(file, Outcome::from_error(protection.error.clone())?);
            }
        }
        self.dirs
            .visit(self.ledgers, groups.iter().map(|group| &*group.target.dir))?;
        select::recover_mirrored(self.scope, self.ledgers, groups)?;
        for group in groups {
            if let Some(error) = self.dirs.closed.get(&group.target.dir) {
                group
                    .items
                    .iter()
                    .for_each(|item| account.fail(item.file, error.clone()));
            }
        }
        self.check_current()?;
        if options.purpose != Purpose::Packed {
            return Ok(());
        }
        let present = self
            .history
            .outputs
            .iter()
            .filter(|past| past.present().is_some());
        let known: Vec<_> = present.map(|past| past.record.path.clone()).collect();
        self.check_lookalikes(groups, &known, 0)
    }

    fn lock(&mut self, groups: &[Group], account: &mut Account) -> Attempt<bool> {
        let has_to_dispose = || {
            self.scope.options.disposes()
                && self.scope.listing.ids().any(|file| account.is_taken(file))
        };
        if self.ledgers.locked.is_none() && (!groups.is_empty() || has_to_dispose()) {
            self.ledgers.lock()?;
            self.dirs.refresh(self.ledgers)?;
            self.check_current()?;
        }
        self.review_outputs(account);
        Ok(self.ledgers.locked.is_some())
    }

    fn begin(
        &mut self,
        _groups: &mut Vec<Group>,
        in_use: &HashSet<PathBuf>,
        account: &mut Account,
    ) -> Result<()> {
        let (options, root) = (self.scope.options, &self.scope.options.root);
        let listed = self
            .scope
            .listing
            .staged
            .iter()
            .filter(|file| options.is_in_place() && root.contains(file));
        let unfinished = self
            .dirs
            .unfinished()
            .chain(listed.map(|file| file.path.clone()));
        let unfinished = unfinished
            .filter(|path| names::is_staged_by(&root.path, path) && !in_use.contains(path));
        root.remove_all(&Vec::from_iter(unfinished))?;
        let ledger = self.ledgers.lock()?;
        ledger.mark_version()?;
        ledger.amend(std::mem::take(&mut self.history.amendments))?;
        for (root, amendments) in self.history.nested_amendments.drain() {
            self.ledgers.amend_nested(&root, amendments)?;
        }
        self.exposed_dirs = prepare_moves(self.scope, account)?;
        Ok(())
    }

    fn staging(&self) -> Staging {
        Staging::at(&self.scope.options.root)
    }

    fn known_starts(&self) -> HashMap<FileId, Fingerprint> {
        match self.replaced {
            Some(_) => HashMap::new(),
            None => self.history.starts.clone(),
        }
    }

    fn batching(&self) -> Batching {
        if self.replaced.is_some() {
            Batching::Whole
        } else {
            BATCHING
        }
    }

    fn commit(&mut self, changes: &mut [Change], account: &mut Account) -> Result<Vec<Committed>> {
        let (scope, options) = (self.scope, self.scope.options);
        self.check_replacement(changes, account)?;
        let mut claims = Claims::new(scope, &self.outputs, &self.exposed_dirs);
        let (mut swaps, mut going, mut numbers) = (Vec::new(), HashSet::new(), Vec::new());
        for change in &*changes {
            let outputs = stage(&mut self.dirs, change);
            numbers.push(Vec::from_iter(
                outputs
                    .iter()
                    .map(|output| output.name.number.load(Relaxed)),
            ));
            let mut whole = if options.disposes() && !self.disposes_last {
                whole_sources(change)
            } else {
                Vec::new()
            };
            whole.retain(|&(file, _)| scope.disposes_of(file));
            going.extend(whole.iter().map(|&(file, _)| file));
            let claims = claims.of_sources(&whole, Role::Member)?;
            swaps.push(Swap { outputs, claims });
        }
        if let Some(earlier) = &self.replaced {
            let mut all = Swap::default();
            for swap in swaps {
                all.outputs.extend(swap.outputs);
                all.claims.extend(swap.claims);
            }
            all.claims
                .extend(claims.of_earlier_outputs(&self.history, earlier));
            swaps = vec![all];
        }
        let dirs = DirAccessCache::beside(None);
        let describer = Describer {
            scope,
            outputs: &self.outputs,
            going: &going,
            dirs: &dirs,
        };
        let results = publish(self.ledgers, &describer, swaps, changes)?;
        if self.replaced.is_some() && results[0].published.is_empty() {
            return Err(Error::refused(
                "nothing was replaced, since a source or an earlier output changed or is open",
            ));
        }
        results
            .iter()
            .for_each(|result| claims.account_for(result, account));

        let mut paths = results.iter().flat_map(|result| &result.published);
        let mut committed = Vec::new();
        for ((change, result), numbers) in changes.iter().zip(results.iter().cycle()).zip(numbers) {
            let sources = change
                .outputs
                .iter()
                .flat_map(Written::sources)
                .map(|member| member.file);
            if result.published.is_empty() {
                numbers
                    .into_iter()
                    .for_each(|number| self.dirs.release(&change.target, number));
                if let Some(error) = &result.refusal {
                    sources.for_each(|file| account.fail(file, error.clone()));
                }
                committed.push(Committed::RolledBack);
            } else {
                self.waiting
                    .extend(sources.filter(|file| options.disposes() && !going.contains(file)));
                let paths = paths
                    .by_ref()
                    .take(change.outputs.len())
                    .map(PathBuf::as_path);
                committed.push(summarise(&options.root, change, paths, account));
            }
        }
        Ok(committed)
    }

    fn finish(&mut self, account: &mut Account) -> Result<()> {
        if account.summary.outputs.is_empty() && self.scope.options.rerun != Rerun::Overwrite {
            self.check_replacement(&[], account)?;
        }
        if self.scope.options.selects_by_name {
            self.note_sightings(account)?;
        }
        if self.scope.options.disposes() {
            self.dispose_of_rest(account)?;
        }
        reject::reject_damaged(
            self.scope,
            self.ledgers,
            &self.outputs,
            &self.protected,
            account,
        )?;
        self.ledgers
            .locked
            .iter()
            .try_for_each(|ledger| ledger.amend(Amendments::default()))?;
        set_aside::report(self.scope, account)
    }
}
