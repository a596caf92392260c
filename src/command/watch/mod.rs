//! Packing files as they arrive.
//!
//! A watcher scans, follows each file until it is ready, and hands the listing to the loop when
//! there is work. Between such cycles it holds no lock. All that must outlive it is in the ledger.

mod copies;
mod cycle;
mod filling;
mod options;
mod setup;
mod tracker;
mod watcher;
mod work;

pub use super::route::{Clock, Naming};
pub use options::{Backlog, Candidate, Copies, Event, Order, Pace, Step, WatchOptions};

use crate::command::pack::jobs;
use crate::command::route::Routes;
use crate::destination::directory::DeliveryState;
use crate::ledger::Purpose;
use crate::{Control, ErrorKind, Result, Stores};
use copies::Copier;
use cycle::Cycles;
use watcher::Watcher;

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
    let mut watcher = Watcher::new(options, control, on_event);
    let watched = watcher.run(|| {
        let (mut job, copies) = (
            jobs(&pack, stores, control)?.remove(0),
            options.copies.as_ref(),
        );
        setup::check_places(&job)?;
        job.settings.closed_only |= copies.is_some() || pack.formats.events.is_some();
        job.settings.thorough = true;
        job.directory.purpose = Purpose::Delivered;
        job.directory.replaces_copies = copies.is_some_and(|copies| copies.replace);
        let mut clock = options.clock.clone();
        clock.zone = clock.zone.or(pack.time_zone.clone());
        Ok(Cycles {
            state: DeliveryState::new(copies.map(Copies::rule)),
            copier: copies.map(|copies| Copier::new(copies, &job)).transpose()?,
            routes: Routes::new(
                pattern.clone(),
                options.naming.clone(),
                clock,
                &job.directory.root,
            )?,
            job,
        })
    });
    match watched {
        Err(error) if !error.is(ErrorKind::Interrupted) => Err(error),
        _ => Ok(watcher.backlog),
    }
}
