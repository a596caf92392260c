//! The directory's part in each step of the loop.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::describe::Describer;
use super::disposal::{Claims, prepare_moves};
use super::options::Scope;
use super::output_dirs::OutputDirs;
use super::publish::{publish, stage, summarise, whole_sources};
use super::recall::Recall;
use super::recognise::{Outputs, recognise};
use super::{earlier, missing, overwrite, refusals, reject, select, set_aside};
use crate::access::DirAccessCache;
use crate::destination::commit::{self, NestedLedgers, Role, Swap};
use crate::ledger::{Amendments, History, HistoryReader, Ledger, Purpose, Revision};
use crate::outcome::Outcome;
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
        let may_go = |file| options.disposes() && account.is_taken(file);
        let mut reader = HistoryReader::new(listing, index, &may_go);
        if let Some(ledger) = self.ledgers.own() {
            self.recall.read(self.scope, ledger, &mut reader)?;
        }
        // Compaction takes what is in a directory, whoever has a copy of it further down.
        if !options.is_in_place() {
            self.ledgers.read_nested(&mut |entry| {
                reader.add(entry, false);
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

    pub(super) fn review_outputs(&mut self, groups: &[Group], account: &mut Account) {
        let options = self.scope.options;
        missing::forget_missing(
            self.scope,
            &self.outputs,
            &mut self.history,
            account.summary,
        );
        if !groups.is_empty() && options.lists_all && !options.disposes() {
            missing::mention_earlier_export(&self.history, account.summary);
        }
    }

    /// Fails if replacing the earlier outputs with `changes` would lose data.
    pub(super) fn check_overwrite(&self, changes: &[Change]) -> Result<()> {
        match self.scope.options.overwrite {
            true => overwrite::check_changes(self.scope, &self.history, changes),
            false => Ok(()),
        }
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
        earlier::retain_disposable(scope, self.ledgers, &self.history, &mut files, account)?;
        let has_others = self
            .history
            .outputs
            .iter()
            .any(|past| !past.is_own && past.sources_here > 0);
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
        refusals::check_sources(options, scope.listing)?;
        if self.ledgers.recovered
            || (!self.ledgers.is_read_only() && set_aside::put_back(scope, self.ledgers)?)
        {
            return Err(Halt::Stale);
        }
        self.revisions = self.ledgers.revisions()?;
        self.read_history(account)?;
        self.check_current()?;
        if options.overwrite {
            overwrite::check_history(scope, &self.history)?;
        }
        self.protected = protected::find(&options.roots, scope.listing, options.protection)?;
        self.outputs = recognise(scope, self.ledgers, &self.history)?;
        select::leave_out(scope, &self.outputs, &self.protected, account)?;
        let takes_all = options.is_in_place() || options.overwrite || options.replaces_copies;
        if !takes_all && !self.history.outputs.is_empty() {
            select::follow_merges(scope, self.ledgers, &mut self.history, account)?;
        }
        let compacted = self.outputs.iter().filter(|(_, output)| output.in_place);
        Ok(Pending {
            items: select::items(scope, &self.history, account),
            headings: if options.overwrite {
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
        self.review_outputs(groups, account);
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
        self.exposed_dirs = prepare_moves(self.scope, account)?;
        Ok(())
    }

    fn staging(&self) -> Staging {
        Staging::at(&self.scope.options.root)
    }

    fn batching(&self) -> Batching {
        if self.scope.options.overwrite {
            Batching::Whole
        } else {
            BATCHING
        }
    }

    fn commit(&mut self, changes: &mut [Change], account: &mut Account) -> Result<Vec<Committed>> {
        let (scope, options) = (self.scope, self.scope.options);
        self.check_overwrite(changes)?;
        let mut claims = Claims::new(scope, &self.outputs, &self.exposed_dirs);
        let (mut swaps, mut going, mut numbers) = (Vec::new(), HashSet::new(), Vec::new());
        for change in &*changes {
            let outputs = stage(&mut self.dirs, change);
            numbers.push(Vec::from_iter(
                outputs
                    .iter()
                    .map(|output| output.name.number.load(Relaxed)),
            ));
            let whole = if options.disposes() && !self.disposes_last {
                whole_sources(change)
            } else {
                Vec::new()
            };
            going.extend(whole.iter().map(|&(file, _)| file));
            let claims = claims.of_sources(&whole, Role::Member)?;
            swaps.push(Swap { outputs, claims });
        }
        if options.overwrite {
            let mut all = Swap::default();
            for swap in swaps {
                all.outputs.extend(swap.outputs);
                all.claims.extend(swap.claims);
            }
            all.claims.extend(claims.of_earlier_outputs(&self.history));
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
        if options.overwrite && results[0].published.is_empty() {
            return Err(Error::refused(
                "cannot overwrite: a source or an earlier output changed or is open; nothing was replaced",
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
