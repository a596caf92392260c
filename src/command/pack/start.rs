//! Taking each root, and each section of it, through the loop.

use super::job::{Job, jobs};
use super::options::PackOptions;
use super::planner::Packing;
use super::sections::sections;
use crate::command::route::{self, Clock, Routes};
use crate::destination::NestedLedgers;
use crate::destination::directory::{Archive, Directory, FromLedger, Preview, Sources};
use crate::format::Format;
use crate::outcome::Reason;
use crate::rewrite::{Estimate, Rewriter};
use crate::run::{self, Account, Attempt, Destination, Failure, Halt, Run, Summary};
use crate::scan::{Index, Listing, Section};
use crate::storage::Stores;
use crate::{Control, Error, ErrorKind, Result, names, show};

/// Packs the selected files that no earlier run has packed.
///
/// A file that cannot be packed does not stop the rest: it is listed in the summary, so check
/// [`Summary::succeeded`]. After an error or a crash, calling this again finishes the job.
pub fn pack(options: &PackOptions, stores: &Stores, control: &Control) -> Result<Summary> {
    let (options, pattern) = &split_output(options, stores)?;
    let mut jobs = jobs(options, stores, control)?;
    for job in &mut jobs {
        let (zone, root) = (options.time_zone.clone(), &job.directory.root);
        let routes = Routes::new(
            pattern.clone(),
            None,
            Clock {
                zone,
                ..Clock::default()
            },
            root,
        )?;
        job.grouper.router = routes.as_ref().map(Routes::router);
        job.directory.router = routes.as_ref().map(Routes::router);
    }
    let mut summary = Summary {
        dry_run: options.dry_run,
        ..Summary::default()
    };
    let is_one_of_several = jobs.len() > 1;
    for job in jobs {
        let ran = job.pool.install(|| run_job(&job, &mut summary));
        let refused = std::mem::take(&mut *job.directory.refused.lock().unwrap());
        match ran {
            Err(error) if is_one_of_several && error.is(ErrorKind::Refused) => {
                (summary.refused).push(Failure::new(&job.directory.root, error));
            }
            Err(error) => return Err(error),
            Ok(()) => {
                let refused = refused.failures();
                (summary.refused)
                    .extend(refused.map(|(table, reason)| Failure::new(table, reason)));
            }
        }
    }
    Ok(summary)
}

/// The options with the output's root in the output's place, and the pattern for the rest of it.
fn split_output(options: &PackOptions, stores: &Stores) -> Result<(PackOptions, String)> {
    let (mut options, typed) = (options.clone(), options.output.as_ref());
    let (root, pattern) = typed.map(|typed| route::split(typed)).transpose()?.unzip();
    options.output = root;
    let Some((typed, pattern)) = typed.zip(pattern.filter(|pattern| !pattern.is_empty())) else {
        return match options.time_zone {
            Some(_) => Err(Error::usage(
                "--time-zone is for escapes in -opath, such as %Y-%m-%d",
            )),
            None => Ok((options, String::new())),
        };
    };
    if options.formats.format == Some(Format::Har) {
        return Err(Error::usage(
            "--format har writes one archive, so -opath takes no escapes",
        ));
    }
    if let Ok(literal) = stores.locate(typed)
        && literal.join(names::LEDGER).exists()?
    {
        return Err(Error::refused(format!(
            "{literal} holds earlier outputs, which would be doubled now that % starts an escape; \
             write %% for each % to go on using it, or move it away"
        )));
    }
    Ok((options, pattern))
}

fn run_job(job: &Job, summary: &mut Summary) -> Result<()> {
    let mut ledgers = job.ledgers().open()?;
    let sections = sections(job)?;
    // A refusal in a later section should come before an earlier one is changed.
    for section in sections.iter().skip(1) {
        with_listing(job, &mut ledgers, section, |directory, listing| {
            let (mut directory, mut unread) = (directory, Summary::default());
            let account = &mut Account::new(listing, job.control, &mut unread);
            run::prepare(&mut Packing::new(job), &mut directory, account).map(drop)
        })?;
    }
    let before = (summary.outputs.len(), foreign_files(summary));
    for section in &sections {
        with_listing(job, &mut ledgers, section, |directory, listing| {
            run_listing(job, directory, listing, summary)
        })?;
    }
    summary.trashed |= job.directory.sources == Sources::Trash && summary.disposed > 0;
    if summary.outputs.len() == before.0 && foreign_files(summary) > before.1 {
        let cause = "nothing was compacted, since new files could not be given the owner and group \
                     of the small ones; run as their owner";
        (summary.refused).push(Failure::new(&job.directory.root, cause));
    }
    job.engine.lock().unwrap().close()
}

fn foreign_files(summary: &Summary) -> u64 {
    let mut skips = summary.skipped.iter();
    let foreign = skips.find(|skipped| skipped.cause == Some(Reason::ForeignOwner));
    foreign.map_or(0, |skipped| skipped.files)
}

fn scan(job: &Job, section: &Option<Section>) -> Result<Listing> {
    match section {
        Some(section) => section.scan(&job.directory.roots, &job.filter, job.control),
        None => job.scan(),
    }
}

/// Scans until `work` has had a listing that was not stale.
fn with_listing(
    job: &Job,
    ledgers: &mut NestedLedgers,
    section: &Option<Section>,
    mut work: impl FnMut(Directory, &Listing) -> Attempt<()>,
) -> Result<()> {
    loop {
        ledgers.recovered = false;
        let listing = scan(job, section)?;
        let index = Index::new(&listing);
        let worked = work(
            Directory::new(job.scope(&listing, &index), ledgers, &FromLedger),
            &listing,
        );
        drop(index);
        // Freeing a name for each of millions of files is nothing to wait for.
        job.pool.spawn(move || drop(listing));
        match worked {
            Ok(()) => return Ok(()),
            Err(Halt::Error(error)) => return Err(error),
            Err(Halt::Stale) => job.control.check()?,
        }
    }
}

fn run_listing(
    job: &Job,
    directory: Directory,
    listing: &Listing,
    summary: &mut Summary,
) -> Attempt<()> {
    let engine = &mut *job.engine.lock().unwrap();
    let (destination, rewriter): (&mut dyn Destination, &mut dyn Rewriter) =
        match job.options.formats.format {
            _ if job.options.dry_run => (&mut Preview { directory }, &mut Estimate),
            Some(Format::Har) => (&mut Archive::new(directory, &job.grouper.base), engine),
            _ => (&mut { directory }, engine),
        };
    let (mut planner, mut account) = (
        Packing::new(job),
        Account::new(listing, job.control, summary),
    );
    let run = Run {
        planner: &mut planner,
        rewriter,
        destination,
        control: job.control,
        pool: &job.pool,
    };
    run.execute(&mut account)?;
    account.close();
    planner.explain(summary);
    explain(job, listing, summary);
    Ok(())
}

fn explain(job: &Job, listing: &Listing, summary: &mut Summary) {
    summary.cap = Some(job.settings.cap).filter(|&cap| cap != u64::MAX);
    if let Some(note) = job.block_note().filter(|_| !summary.outputs.is_empty()) {
        summary.note(note);
    }
    for staging in listing.job_staging.values() {
        summary.note(format!(
            "{} is left for later, since {staging} shows that a job is writing it; if that job has \
             died, remove what it left there",
            staging.parent()
        ));
    }
    if listing.unvisited_dirs > 0 && listing.files.is_empty() {
        let dirs = show::count(listing.unvisited_dirs, "subdirectory");
        summary.note(format!("{dirs} not searched; -a descends into them"));
    }
    if listing.hidden_dirs > 0 && job.filter.recursive {
        let dirs = show::count(listing.hidden_dirs, "hidden directory");
        summary.note(format!("{dirs} not searched; --hidden takes them"));
    }
}
