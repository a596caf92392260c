//! From a listing to the groups that need writing. Nothing is changed here but by recovery.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::accounts::Accounts;
use super::destination::{Destination, split};
use super::history::{History, Recognised, outputs_of_others};
use super::index::Index;
use super::setup::Job;
use super::{Run, Summary, refusals};
use crate::ledger::{Family, Ledger};
use crate::plan::{Group, Item};
use crate::scan::{FileId, Listing, protected};
use crate::storage::Location;
use crate::write::Aside;
use crate::{Result, show};

/// Reads the root's ledger, and looks for the outputs that it records.
pub fn consult<'j>(
    job: &'j Job,
    family: &mut Family,
    listing: &Listing,
    index: &Index,
) -> Result<(History, Destination<'j>)> {
    if let Some(feed) = &job.feed {
        return feed.consult(job, family, listing, index);
    }
    let read = |ledger: &Ledger| {
        History::read(|each| ledger.read(None, each), listing, index, job.control)
    };
    let mut history = family
        .own
        .as_ref()
        .map(read)
        .transpose()?
        .unwrap_or_default();
    let destination = Destination::survey(job.options, family, &mut history.outputs)?;
    Ok((history, destination))
}

impl<'a, 'j> Run<'a, 'j> {
    /// `None` if things have changed since the listing was made.
    pub(super) fn prepare(
        job: &'j Job,
        family: &'a mut Family<'j>,
        listing: &'a Listing,
        index: &'a Index,
        summary: &'a mut Summary,
        will_write: bool,
    ) -> Result<Option<(Self, Vec<Group>)>> {
        listing
            .ledgers
            .iter()
            .try_for_each(|dir| family.meet(dir))?;
        refusals::of_sources(job, listing)?;
        let revision = |family: &Family| family.own.as_ref().map(Ledger::revision).transpose();
        let before = revision(family)?.unwrap_or_default();
        let (history, destination) = consult(job, family, listing, index)?;
        let stale = |family: &Family| {
            Result::<_>::Ok(family.recovered || revision(family)?.unwrap_or_default() != before)
        };
        if stale(family)? {
            return Ok(None);
        }
        if job.options.overwrite {
            refusals::of_overwrite(job, &history)?;
        }

        let intent = protected::Intent {
            removes: job.settings.disposing || job.error_dir.is_some(),
            not_bucketed: job.options.not_bucketed,
            not_managed: job.options.not_managed,
        };
        let mut run = Self {
            protected: protected::find(&job.roots, listing, intent)?,
            kinds: Default::default(),
            recognised: recognise(job, family, &history, listing, index)?,
            accounts: Accounts::new(listing, summary),
            job,
            family,
            listing,
            index,
            history,
            destination,
        };
        let mut groups = run.select()?;
        let dirs = groups.iter().map(|group| &*group.target.dir);
        run.destination.visit(run.family, dirs)?;
        for group in &groups {
            if let Some(error) = run.destination.closed.get(&group.target.dir) {
                let fail =
                    |item: &Item| run.accounts.leave(item.file, Aside::Failed(error.clone()));
                group.items.iter().for_each(fail);
            }
        }
        run.accounts.drop_left(&mut groups);
        if stale(run.family)? {
            return Ok(None);
        }
        let unlocked = run.family.own.is_none() && !job.options.dry_run;
        if let Err(refusal) = run.refuse_strangers(&groups) {
            // They may be those of a first run that has begun since we looked for a ledger.
            let overtaken = unlocked && Ledger::find(job.stores, &job.root)?.is_some();
            return if overtaken {
                run.family.lock().map(|()| None)
            } else {
                Err(refusal)
            };
        }
        if unlocked && will_write && !groups.is_empty() {
            run.family.lock()?;
            run.destination.refresh(run.family)?;
            if stale(run.family)? {
                return Ok(None);
            }
        }
        run.forget_missing_outputs();
        if !groups.is_empty() {
            run.mention_earlier_export();
        }
        Ok(Some((run, groups)))
    }

    /// An export that was written anew has all new names, so it is added to its earlier self.
    fn mention_earlier_export(&mut self) {
        let (job, options) = (self.job, self.job.options);
        let sees_all =
            job.feed.is_none() && options.engine.is_none() && options.batch_files.is_none();
        let present = || {
            self.history
                .outputs
                .iter()
                .filter(|known| known.present.is_some())
        };
        let all_gone = present().all(|known| known.sources_here == 0);
        if let count @ 1.. = present().count() as u64
            && all_gone
            && sees_all
            && !job.settings.disposing
        {
            let outputs = show::count(count, "earlier output");
            self.accounts.summary.note(format!(
                "the new outputs come on top of {outputs} of other sources; to replace those, \
                 pack to an empty -opath"
            ));
        }
    }

    fn forget_missing_outputs(&mut self) {
        let (mut repacked, mut forgotten) = (0, 0);
        for known in self.history.outputs.iter().filter(|known| !known.counts()) {
            self.history
                .amendments
                .forgotten
                .insert(known.record.id.clone());
            repacked += u64::from(known.sources_here > 0);
            forgotten += u64::from(known.sources_here == 0);
        }
        for (count, what) in [
            (repacked, "their sources are packed again"),
            (forgotten, "the ledger forgets them"),
        ] {
            if count > 0 {
                let outputs = show::count(count, "earlier output");
                (self.accounts.summary)
                    .note(format!("{outputs} removed since the last run: {what}"));
            }
        }
    }
}

/// Finds the listed files that are outputs.
fn recognise(
    job: &Job,
    family: &Family,
    history: &History,
    listing: &Listing,
    index: &Index,
) -> Result<HashMap<FileId, Recognised>> {
    // Only a ledger in or above the scanned directories can have outputs among the sources.
    let scanned: HashSet<_> = listing.ledgers.iter().map(Location::uri).collect();
    let is_near = |ledger: &&Ledger| {
        scanned.contains(&ledger.root.uri())
            || (job.roots.iter())
                .any(|root| ledger.root.contains(&root.base) && root.base.contains(&job.root))
    };
    let others = outputs_of_others(family.others.values().filter(is_near), index)?;
    let present = history
        .outputs
        .iter()
        .filter(|known| known.present.is_some());
    let own = present.map(|known| {
        let doubles = !job.options.in_place || known.sources_here > 0;
        let uri = job.root.join(&known.record.path).uri();
        (uri, Recognised::new(&job.root, &known.record, doubles))
    });
    let superseded = history
        .outputs
        .iter()
        .filter(|known| known.record.superseded);
    let compacted: HashSet<_> = superseded
        .map(|known| job.root.join(&known.record.path).parent().uri())
        .collect();
    let listed = others
        .into_iter()
        .chain(own)
        .filter_map(|(uri, mut output)| {
            let (dir, name) = split(Path::new(&uri));
            let file = index.at(dir.as_os_str(), name)?;
            // What a compaction from above made of our outputs holds our sources just the same.
            output.doubles |=
                !job.options.in_place && output.in_place && compacted.contains(dir.as_os_str());
            Some((file, output))
        });
    Ok(listed.collect())
}
