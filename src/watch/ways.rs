//! Handing a cycle its files.

use super::copies::Copier;
use super::route::Routes;
use crate::Result;
use crate::pipeline::{Job, Turn};
use crate::scan::Listing;

/// How files find their outputs, where the options of packing do not say.
pub struct Ways<'a> {
    pub routes: Option<Routes>,
    pub copier: Option<Copier<'a>>,
}

impl Ways<'_> {
    /// Tells the job what its next cycle is to do.
    pub fn offer(&self, job: &mut Job, listing: &Listing, turns: Vec<Turn>) -> Result<()> {
        let routed = self
            .copier
            .as_ref()
            .map(|copier| copier.route(job, listing, &turns));
        let (router, faults) = routed.transpose()?.unzip();
        job.grouper.router = router.or(self.routes.as_ref().map(Routes::router));
        let feed = job.feed.as_mut().expect("a watcher's job has a feed");
        (feed.turns, feed.faults) = (turns, faults.unwrap_or_default());
        Ok(())
    }
}
