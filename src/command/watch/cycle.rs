//! One pass of a watcher through the loop, under the lock.

use std::collections::HashSet;

use super::copies::Copier;
use super::filling::Filling;
use super::tracker::Readiness;
use crate::command::pack::Job;
use crate::command::route::Routes;
use crate::destination::directory::{Delivery, DeliveryState};
use crate::outcome::{Outcome, Reason};
use crate::run::{Account, Attempt, OutputSummary, Run, Summary};
use crate::scan::{FileId, Index, Listing};
use crate::storage::Location;
use crate::{Error, Result};

/// What a watcher's cycles are run with.
pub struct Cycles<'a> {
    pub job: Job<'a>,
    pub state: DeliveryState,
    /// How files find their outputs, where the options of packing do not say.
    pub routes: Option<Routes>,
    pub copier: Option<Copier<'a>>,
}

/// What a cycle did.
pub struct CycleReport {
    /// Of the files that it was offered, each with its place if it went to the error directory.
    pub outcomes: Vec<(FileId, Outcome, Option<Location>)>,
    /// As in [`Account`].
    pub unfinished: HashSet<FileId>,
    /// Likewise.
    pub strays: Vec<(Location, Error)>,
    /// How many bytes must arrive, on top of those held back, before an output can be filled.
    pub shortfall: u64,
}

impl Cycles<'_> {
    /// Delivers the files that are ready. The others are listed so that the ledger can follow them
    /// through renames.
    pub fn run(
        &mut self,
        listing: &Listing,
        readiness: &[Readiness],
        on_commit: &(dyn Fn(&[OutputSummary]) + Sync),
    ) -> Attempt<CycleReport> {
        let unroutable = self.route(listing, readiness)?;
        let (job, state) = (&self.job, &self.state);
        job.pool.install(|| {
            let mut ledgers = job.ledgers().without_waiting().open()?;
            let (index, mut summary) = (Index::new(listing), Summary::default());
            let mut account = Account::new(listing, job.control, &mut summary);
            let is_offered = |file: &FileId| readiness[*file as usize] != Readiness::NotReady;
            listing
                .ids()
                .filter(|file| !is_offered(file))
                .for_each(|file| account.skip(file, Reason::NotReady));
            unroutable
                .into_iter()
                .for_each(|(file, error)| account.fail(file, error));
            let mut planner = Filling::new(job, readiness);
            let run = Run {
                planner: &mut planner,
                rewriter: &mut *job.engine.lock().unwrap(),
                destination: &mut Delivery::new(
                    job.scope(listing, &index),
                    &mut ledgers,
                    state,
                    on_commit,
                ),
                control: job.control,
                pool: &job.pool,
            };
            run.execute(&mut account)?;
            let outcome = |file| {
                Some((
                    file,
                    account.outcome(file)?.clone(),
                    account.moved.get(&file).cloned(),
                ))
            };
            Ok(CycleReport {
                outcomes: listing
                    .ids()
                    .filter(is_offered)
                    .filter_map(outcome)
                    .collect(),
                unfinished: std::mem::take(&mut account.unfinished),
                strays: std::mem::take(&mut account.strays),
                shortfall: planner.shortfall,
            })
        })
    }

    /// Tells the job where the offered files go. Returns those that can go nowhere.
    fn route(
        &mut self,
        listing: &Listing,
        readiness: &[Readiness],
    ) -> Result<Vec<(FileId, Error)>> {
        let routed = self
            .copier
            .as_ref()
            .map(|copier| copier.route(&self.job, listing, readiness));
        let (router, unroutable) = routed.transpose()?.unzip();
        self.job.grouper.router = router.or(self.routes.as_ref().map(Routes::router));
        Ok(unroutable.unwrap_or_default())
    }
}
