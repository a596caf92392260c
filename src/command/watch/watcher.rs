//! The loop: look, deliver if there is work, and pause.

use std::collections::HashSet;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::copies::Copier;
use super::cycle::Cycles;
use super::options::{Backlog, Candidate, Event, Order, Pace, WatchOptions};
use super::setup;
use super::tracker::{Readiness, Tracker};
use super::work::Rejected;
use crate::command::pack::Job;
use crate::outcome::{Outcome, Reason};
use crate::rewrite::why_wait;
use crate::run::{Halt, OutputSummary};
use crate::scan::{FileId, Listing, rotation};
use crate::storage::{Location, drop_idle_buffers};
use crate::{Control, Error, ErrorKind, Result};

/// A pause is at least this many times the processor time of the last look, if that was costly.
const IDLE_SHARE: u32 = 100;
const LONGEST_POLL: Duration = Duration::from_secs(300);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);

pub struct Watcher<'a> {
    options: &'a WatchOptions,
    control: &'a Control,
    on_event: &'a (dyn Fn(Event) + Sync),
    tracker: Tracker,
    pub backlog: Backlog,
    /// How many cycles in a row have failed.
    failures: u32,
    /// Whether a cycle is due even with no work, as when a commit may have been left half done.
    unsure: bool,
    /// The size of the files that the last cycle held back.
    held: u64,
    /// As in [`CycleReport`](super::cycle::CycleReport).
    shortfall: u64,
    /// The sources that the last cycle found set aside.
    strays: HashSet<String>,
    /// The paths that the last scan could not look into, and other runs' claims that it saw.
    problems: HashSet<String>,
}

impl<'a> Watcher<'a> {
    pub fn new(
        options: &'a WatchOptions,
        control: &'a Control,
        on_event: &'a (dyn Fn(Event) + Sync),
    ) -> Self {
        let max_wait = options
            .copies
            .as_ref()
            .map_or(options.pace.max_wait, |_| Duration::ZERO);
        Self {
            options,
            control,
            on_event,
            tracker: Tracker::new(Pace {
                max_wait,
                ..options.pace
            }),
            backlog: Backlog::default(),
            failures: 0,
            unsure: true,
            held: 0,
            shortfall: 0,
            strays: HashSet::new(),
            problems: HashSet::new(),
        }
    }

    pub fn run<'j>(&mut self, start: impl Fn() -> Result<Cycles<'j>>) -> Result<()> {
        let mut cycles = loop {
            match start() {
                Err(error) if error.is(ErrorKind::Unavailable) => self.wait_out(error)?,
                started => break started?,
            }
        };
        if self.options.pack.dry_run {
            let job = &cycles.job;
            return job.pool.install(|| job.scan()).map(drop);
        }
        let mut patient = true;
        loop {
            match self.step(&mut cycles, &mut patient) {
                Ok(None) => return Ok(()),
                Ok(Some(pause)) => self.control.pause(pause)?,
                Err(error) => self.wait_out(error)?,
            }
        }
    }

    /// Pauses after an error that may pass, and gives back any other.
    fn wait_out(&mut self, error: Error) -> Result<()> {
        let lasting = [ErrorKind::Usage, ErrorKind::Refused, ErrorKind::Interrupted];
        // A folder that has never been there is a mistake, and one that has gone may come back.
        let mistyped = error.is(ErrorKind::NotFound) && !self.tracker.has_seen();
        if lasting.contains(&error.kind())
            || mistyped
            || self.options.pace.once
            || self.options.pack.dry_run
        {
            return Err(error);
        }
        let pause = self
            .options
            .pace
            .poll
            .saturating_mul(1 << self.failures.min(16));
        let pause = pause.min(LONGEST_BACK_OFF);
        (self.failures, self.unsure) = (self.failures + 1, true);
        let (error, retry_seconds) = (error.to_string(), pause.as_secs_f64());
        (self.on_event)(Event::Stalled {
            error,
            retry_seconds,
        });
        self.report();
        self.control.pause(pause)
    }

    fn report(&mut self) {
        self.backlog.stalled = self.failures > 0;
        self.tracker.measure(&mut self.backlog);
        (self.on_event)(Event::Looked(self.backlog));
    }

    /// Gives the pause before the next step, if there is to be one. A run that drains the folder
    /// is `patient` until it has waited once for files to settle.
    fn step(&mut self, cycles: &mut Cycles, patient: &mut bool) -> Result<Option<Duration>> {
        let (pace, before) = (self.options.pace, processor_time());
        let (job, copier) = (&mut cycles.job, cycles.copier.as_ref());
        let (_lock, rejected) = copier
            .map(|copier| copier.lock(job))
            .transpose()?
            .flatten()
            .unzip();
        (rejected.into_iter().flatten()).for_each(|rejected| self.rejected(rejected));
        let listing = self.look(job, copier.and_then(|copier| copier.work_dir.as_ref()))?;
        let cost = processor_time().saturating_sub(before);
        let settling = self.tracker.until_settled();
        if pace.once && std::mem::take(patient) && !settling.is_zero() {
            return Ok(Some(settling));
        }
        let mut readiness = self.readiness(job, &listing, copier);
        let take_in = |copier: &Copier| {
            copier.take_in(job, &listing, &mut readiness, &mut |file| {
                self.rejected(file)
            })
        };
        let admitted = copier.map(take_in).transpose()? == Some(true);
        let enough = self.held.saturating_add(self.shortfall);
        if self.unsure
            || readiness.iter().any(|ready| ready.is_due())
            || offered(&listing, &readiness) >= enough.max(1)
        {
            if !self.deliver(cycles, &listing, &readiness)? {
                // Recovery may have put files back, which makes them look changed.
                *patient = true;
                return Ok(Some(Duration::ZERO));
            }
            // Otherwise a watcher would keep for weeks all that its busiest cycle needed.
            drop_idle_buffers();
        }
        self.failures = 0;
        self.report();
        if admitted {
            return Ok(Some(Duration::ZERO));
        }
        let scaled = Some(cost * IDLE_SHARE).filter(|&pause| pause > Pace::default().poll);
        let mut idle = (scaled.unwrap_or_default())
            .min(LONGEST_POLL)
            // A file that arrives just after this look is due then.
            .min(pace.settle.saturating_add(pace.max_wait))
            .min(self.tracker.until_due());
        if !cycles.job.settings.closed_only {
            idle = idle.min(self.tracker.until_overdue());
        }
        if !settling.is_zero() && self.backlog.bytes >= enough {
            idle = idle.min(settling);
        }
        Ok((!pace.once).then_some(idle.max(pace.poll)))
    }

    fn look(&mut self, job: &mut Job, work_dir: Option<&Location>) -> Result<Listing> {
        let selection = &job.options.selection;
        if selection.min_age.or(selection.max_age).is_some() {
            job.renew_filter()?;
        }
        let (job, began) = (&*job, self.tracker.now());
        let mut listing = job.pool.install(|| job.scan())?;
        // The work directory stands in for the source directory, and is no subdirectory of anything.
        (listing.dirs.iter_mut().filter(|_| work_dir.is_some()))
            .for_each(|dir| dir.relative.clear());
        match self.options.order {
            Order::Path => {}
            Order::Oldest => listing.files.sort_by_key(|file| file.version.mtime),
            Order::Youngest => listing.files.sort_by_key(|file| !file.version.mtime),
        }
        let ours = listing
            .dirs
            .iter()
            .map(|dir| setup::is_ours(job, &dir.location));
        let (ours, accept): (Vec<_>, _) = (ours.collect(), self.options.accept.as_ref());
        let arrived = self.tracker.see(&listing, began, |file| {
            !ours[listing.file(file).dir as usize]
                && accept.is_none_or(|accept| accept(candidate(&listing, file)))
        });
        // A cycle puts a new log on record, so that it is followed if it is rotated while it waits.
        self.unsure |= job.directory.selects_by_name
            && (arrived.into_iter()).any(|file| rotation::may_be_log(&listing, file));
        let is_inside = |&file: &FileId| {
            work_dir.is_some_and(|dir| dir.path == listing.dir_of(file).location.path)
        };
        listing
            .ids()
            .filter(is_inside)
            .for_each(|file| self.tracker.hurry(file));
        self.note_problems(&listing);
        Ok(listing)
    }

    fn note_problems(&mut self, listing: &Listing) {
        let known = std::mem::take(&mut self.problems);
        for (place, error) in listing.failed.iter().chain(&listing.unlisted) {
            if !known.contains(&place.to_string()) {
                self.fail(place.to_string(), error, None);
            }
            self.problems.insert(place.to_string());
        }
        for claim in listing.claims.iter().map(ToString::to_string) {
            self.unsure |= !known.contains(&claim);
            self.problems.insert(claim);
        }
    }

    /// A file that a cycle has left is offered again only once it is closed, so that a stalled
    /// upload neither takes the lock nor hurries other files into small outputs.
    fn readiness(
        &mut self,
        job: &Job,
        listing: &Listing,
        copier: Option<&Copier>,
    ) -> Vec<Readiness> {
        let mut readiness = self.tracker.readiness();
        for (file, ready) in (0..).zip(&mut readiness) {
            if listing.why_later(file).is_some() {
                *ready = Readiness::NotReady;
            } else if !job.settings.closed_only && *ready != Readiness::Due {
                *ready = self.readiness_of_log(job, listing, file, *ready);
            }
        }
        for (file, ready) in (0..)
            .zip(&mut readiness)
            .filter(|(_, ready)| **ready != Readiness::NotReady)
        {
            let is_new = self.tracker.is_new(file);
            // Nothing but this looks for a writer before a file enters the work directory.
            if is_new && !copier.is_some_and(|copier| copier.is_outside(listing, file)) {
                continue;
            }
            match why_unfinished(job, &listing.location(file)) {
                None => continue,
                Some(reason) if is_new => {
                    self.note_outcome(listing, file, Outcome::Skipped(reason), None)
                }
                Some(_) => self.tracker.defer(file, false),
            }
            *ready = Readiness::NotReady;
        }
        readiness
    }

    /// A log that is in use may never settle. A file that is not open may only be a slow upload, and
    /// has the time to settle on top.
    fn readiness_of_log(
        &self,
        job: &Job,
        listing: &Listing,
        file: FileId,
        usual: Readiness,
    ) -> Readiness {
        let is_open = || why_unfinished(job, &listing.location(file)).is_some();
        match self.tracker.overdue(file) {
            Some(time) if time >= self.options.pace.settle || is_open() => match usual {
                Readiness::NotReady => Readiness::Unsettled,
                _ => Readiness::Due,
            },
            _ => usual,
        }
    }

    /// False if the listing turned out to be stale.
    fn deliver(
        &mut self,
        cycles: &mut Cycles,
        listing: &Listing,
        readiness: &[Readiness],
    ) -> Result<bool> {
        let on_event = self.on_event;
        let on_commit = |outputs: &[OutputSummary]| on_event(Event::Committed { outputs });
        let report = match cycles.run(listing, readiness, &on_commit) {
            Ok(report) => report,
            Err(Halt::Stale) => return Ok(false),
            Err(Halt::Error(error)) => return Err(error),
        };
        (self.unsure, self.held, self.shortfall) = (false, 0, report.shortfall);
        for (file, outcome, moved) in report.outcomes {
            let is_unsettled = readiness[file as usize] == Readiness::Unsettled;
            let is_early =
                is_unsettled && matches!(&outcome, Outcome::Skipped(why) if why.is_deferral());
            match is_early || report.unfinished.contains(&file) {
                true => self.tracker.wait_for_rest(file),
                false => self.note_outcome(listing, file, outcome, moved),
            }
        }
        let told = std::mem::take(&mut self.strays);
        for (file, error) in report.strays {
            if !told.contains(&file.to_string()) {
                self.fail(file.to_string(), &error, None);
            }
            self.strays.insert(file.to_string());
        }
        Ok(true)
    }

    fn note_outcome(
        &mut self,
        listing: &Listing,
        file: FileId,
        outcome: Outcome,
        moved: Option<Location>,
    ) {
        let path = || listing.location(file).to_string();
        let is_news = self.tracker.is_new(file);
        match outcome {
            Outcome::Skipped(Reason::Unfilled) => {
                return self.held += listing.file(file).version.size;
            }
            Outcome::Skipped(reason) if reason.is_routine() => {}
            Outcome::Skipped(reason) => {
                if is_news && reason != Reason::Changed {
                    let (path, reason) = (path(), reason.to_string());
                    (self.on_event)(Event::Skipped { path, reason });
                }
                return self.tracker.defer(file, true);
            }
            Outcome::Failed(error) if error.is(ErrorKind::BadData) => {
                self.fail(path(), &error, moved.map(|place| place.to_string()));
            }
            Outcome::Failed(error) => {
                if is_news {
                    self.fail(path(), &error, None);
                }
                return self.tracker.defer(file, true);
            }
            Outcome::Done | Outcome::AlreadyDone => {
                self.backlog.delivered += u64::from(matches!(outcome, Outcome::Done));
                (self.on_event)(Event::Delivered(candidate(listing, file)));
            }
        }
        self.tracker.states[file as usize] = None;
    }

    fn rejected(&mut self, (file, error, place): Rejected) {
        self.fail(file.to_string(), &error, Some(place.to_string()));
    }

    fn fail(&mut self, path: String, error: &Error, moved_to: Option<String>) {
        self.backlog.failed += 1;
        let error = error.to_string();
        (self.on_event)(Event::Failed {
            path,
            error,
            moved_to,
        });
    }
}

fn why_unfinished(job: &Job, file: &Location) -> Option<Reason> {
    let mut states = file.storage.inspect_many(std::slice::from_ref(&file.path));
    let (version, writer) = states.pop()?.ok()?;
    why_wait(writer, version.mtime, job.settings.quiet_period)
}

fn candidate(listing: &Listing, file: FileId) -> Candidate<'_> {
    Candidate {
        dir: &listing.dir_of(file).relative,
        name: &listing.file(file).name,
        mtime: listing.file(file).version.mtime,
    }
}

fn offered(listing: &Listing, readiness: &[Readiness]) -> u64 {
    let files = listing.files.iter().zip(readiness);
    files
        .filter(|(_, ready)| **ready != Readiness::NotReady)
        .map(|(file, _)| file.version.size)
        .sum()
}

fn processor_time() -> Duration {
    Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap_or_default()
}
