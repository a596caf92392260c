//! Packing files as they arrive.
//!
//! A watcher scans, follows each file until it is ready, and hands the listing to the pipeline
//! when there is work. Between such cycles it holds no lock. All that must outlive it is in the
//! ledger.

mod copies;
mod options;
mod route;
mod setup;
mod tracker;
mod watcher;
mod ways;
mod work;

pub use options::{
    Backlog, Candidate, Clock, Copies, Event, Naming, Order, Pace, Step, WatchOptions,
};

use crate::pipeline::{self, Feed};
use crate::{Control, ErrorKind, OutputSummary, Result, Stores};
use watcher::Watcher;
use ways::Ways;

/// Delivers the selected files as they arrive, until [`Control::stop`] is set. With
/// [`Pace::once`], delivers those that are there.
///
/// Outages are waited out, except with `once`. A file that fails does not stop the rest, and counts
/// in the [`Backlog`] that is returned. With `pack.dry_run`, the options are only checked.
pub fn watch(
    options: &WatchOptions,
    stores: &Stores,
    control: &Control,
    on_event: &(dyn Fn(Event) + Sync),
) -> Result<Backlog> {
    let (pack, pattern) = setup::pack_options(options)?;
    let on_commit = |outputs: &[OutputSummary]| on_event(Event::Committed { outputs });
    let mut watcher = Watcher::new(options, control, on_event);
    let watched = watcher.run(|| {
        let mut job = pipeline::jobs(&pack, stores, control)?.remove(0);
        setup::check_places(&job)?;
        job.settings.closed_only = true;
        let mut feed = Feed::new(&on_commit);
        feed.copies = options.copies.as_ref().map(Copies::if_taken);
        job.feed = Some(feed);
        let copier = options
            .copies
            .as_ref()
            .map(|copies| copies::Copier::new(copies, &job));
        let copier = copier.transpose()?;
        let routes = route::Routes::new(pattern.clone(), options, &job.root)?;
        Ok((job, Ways { routes, copier }))
    });
    match watched {
        Err(error) if !error.is(ErrorKind::Interrupted) => Err(error),
        _ => Ok(watcher.backlog),
    }
}
