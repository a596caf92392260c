//! What a copy did, and the tally that makes its totals add up.

use serde::Serialize;

use super::mirror::{self, Entry, Mirror};
use super::target::Pair;
use super::{Job, Troubles};
use crate::pipeline::Reasons;
use crate::storage::Location;
use crate::write::Aside;
use crate::{Error, ErrorKind, Failure, FileEvent, FileStatus, Result, Skipped};

/// What a copy did. Every matched file is copied, unchanged, skipped or failed.
/// Paths are text for people: see [`show::name`](crate::show::name).
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CopySummary {
    /// Whether this is only a plan.
    pub dry_run: bool,
    /// Files found in the sources.
    pub matched: u64,
    /// Files copied in this run.
    pub copied: u64,
    /// Their size.
    pub copied_bytes: u64,
    /// Files that the target had already, found equal.
    pub unchanged: u64,
    /// Files left alone, by reason.
    pub skipped: Vec<Skipped>,
    /// Files that could not be copied.
    pub failed: Vec<Failure>,
    /// How many of those are unreadable sources that `-i` excuses.
    pub ignored: u64,
    /// Source directories that could not be listed.
    pub unlisted: Vec<Failure>,
    /// What else could not be done to the target, such as a deletion or a change of owner.
    pub unfinished: Vec<Failure>,
    /// Files that `-delete` removed.
    pub deleted: u64,
    /// Directories that it removed.
    pub deleted_dirs: u64,
    /// In a plan, the targets that would be written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub to_copy: Vec<String>,
    /// In a plan, what would be removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub to_delete: Vec<String>,
    /// What the user should look into.
    pub warnings: Vec<String>,
}

impl CopySummary {
    /// Whether nothing failed that `-i` does not excuse. Skipped files are no failure.
    pub fn succeeded(&self) -> bool {
        self.failed.len() as u64 == self.ignored
            && self.unlisted.is_empty()
            && self.unfinished.is_empty()
    }

    /// Whether a file was left for a later run.
    pub(super) fn has_postponed(&self) -> bool {
        let postponed =
            |skipped: &Skipped| [Aside::OPEN, Aside::CHANGED].contains(&&*skipped.reason);
        self.skipped.iter().any(postponed)
    }
}

/// Books each file once, in the summary and with the listeners.
pub struct Tally<'a> {
    job: &'a Job<'a>,
    reasons: Reasons,
    pub summary: CopySummary,
}

impl<'a> Tally<'a> {
    /// Announces every file, and books those that the sources alone rule out.
    pub fn open(job: &'a Job<'a>, mirror: &Mirror) -> Result<Self> {
        let mut tally = Self {
            job,
            reasons: Reasons::default(),
            summary: CopySummary::default(),
        };
        tally.summary.dry_run = job.options.dry_run;
        let listing = job.listing;
        let mut ruled_out = Vec::new();
        let mut rule_out = |event: FileEvent<'a>, reason: String| ruled_out.push((event, reason));
        for &(id, reason) in &mirror.left_out {
            rule_out(
                FileEvent::listed(FileStatus::Skipped, listing, id),
                reason.into(),
            );
        }
        let claims = listing.claims.iter().map(|file| (file, Aside::OPEN));
        for (file, reason) in listing
            .passed_over
            .iter()
            .map(|(f, r)| (f, *r))
            .chain(claims)
        {
            let filtered = job.exclusions.cover(|| file.clone())?;
            let reason = if filtered { mirror::FILTERED } else { reason };
            rule_out(
                FileEvent::new(FileStatus::Skipped, file.clone()),
                reason.into(),
            );
        }
        for (file, error) in &listing.failed {
            rule_out(
                FileEvent::new(FileStatus::Failed, file.clone()),
                error.to_string(),
            );
        }
        tally.announce(mirror, ruled_out.iter().map(|(event, _)| event));
        for (event, reason) in ruled_out {
            tally.leave(event, &reason, reason != mirror::FILTERED);
        }
        for (dir, error) in &listing.unlisted {
            if !job.exclusions.cover(|| dir.clone())? {
                tally.summary.unlisted.push(Failure::new(dir, error));
            }
        }
        Ok(tally)
    }

    fn announce<'e>(&self, mirror: &Mirror, ruled_out: impl Iterator<Item = &'e FileEvent<'e>>) {
        let (job, status) = (self.job, FileStatus::Planned);
        for (dir, folder) in &mirror.folders {
            for (name, entry) in folder {
                let &Entry::File(id) = entry else { continue };
                job.control.tell(|| FileEvent {
                    target: Some(job.landing.root.join(dir).join(name)),
                    ..FileEvent::listed(status, job.listing, id)
                });
            }
        }
        for event in ruled_out {
            job.control.tell(|| FileEvent {
                status,
                ..event.clone()
            });
        }
    }

    fn event(&self, status: FileStatus, pair: &Pair) -> FileEvent<'static> {
        FileEvent {
            target: Some(pair.target(&self.job.landing.root)),
            ..FileEvent::listed(status, self.job.listing, pair.file)
        }
    }

    pub fn copied(&mut self, pair: &Pair, crc32: Option<u32>) {
        self.summary.matched += 1;
        self.summary.copied += 1;
        self.summary.copied_bytes += self.job.origin(pair).1;
        if self.summary.dry_run {
            let target = pair.target(&self.job.landing.root);
            self.summary.to_copy.push(target.to_string());
        }
        self.job.control.tell(|| FileEvent {
            crc32,
            ..self.event(FileStatus::Copied, pair)
        });
    }

    pub fn unchanged(&mut self, pair: &Pair) {
        self.summary.matched += 1;
        self.summary.unchanged += 1;
        (self.job.control).tell(|| self.event(FileStatus::Unchanged, pair));
    }

    pub fn skipped(&mut self, pair: &Pair, reason: &str, named: bool) {
        self.leave(self.event(FileStatus::Skipped, pair), reason, named);
    }

    pub fn failed(&mut self, pair: &Pair, error: &Error) {
        self.leave(
            self.event(FileStatus::Failed, pair),
            &error.to_string(),
            true,
        );
    }

    fn leave(&mut self, event: FileEvent, reason: &str, named: bool) {
        self.summary.matched += 1;
        if event.status == FileStatus::Failed {
            self.summary.failed.push(Failure::new(&event.file, reason));
        } else {
            let path = named.then(|| event.file.to_string());
            self.reasons.add(&mut self.summary.skipped, reason, 1, path);
        }
        let reason = Some(reason);
        self.job.control.tell(|| FileEvent { reason, ..event });
    }

    pub fn deleted(&mut self, entry: Location, is_dir: bool) {
        self.summary.deleted += u64::from(!is_dir);
        self.summary.deleted_dirs += u64::from(is_dir);
        if self.summary.dry_run {
            self.summary.to_delete.push(entry.to_string());
        }
        (self.job.control).tell(|| FileEvent::new(FileStatus::Deleted, entry));
    }

    /// An outage ends the run, and anything else is listed.
    pub fn troubles(&mut self, troubles: Troubles) -> Result<()> {
        for (entry, error) in troubles {
            if error.is(ErrorKind::Unavailable) {
                return Err(error);
            }
            self.summary.unfinished.push(Failure::new(entry, error));
        }
        Ok(())
    }
}
