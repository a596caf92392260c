//! The one pipeline: scan, plan, write, commit.
//!
//! [`prepare`] scans and holds the listing against the ledger, changing nothing. [`rounds`] then
//! plans, writes and commits until no source is left.

mod accounts;
mod batch;
mod claiming;
mod compacted;
mod destination;
mod earlier;
mod feed;
mod har;
mod history;
mod index;
mod kinds;
mod options;
mod prepare;
mod preview;
mod records;
mod refusals;
mod reject;
mod rounds;
mod sections;
mod select;
mod setup;
mod summary;

use std::collections::HashMap;

pub(crate) use feed::{Feed, Turn, Verdict};
pub use options::{PackOptions, Size, SmallBelow, Sources};
pub(crate) use reject::leave_reason;
pub use setup::IN_PLACE_CAP;
pub(crate) use setup::{Job, jobs};
pub(crate) use summary::Reasons;
pub use summary::{Failure, OutputSummary, Skipped, Summary};

use crate::ledger::{Amendments, Family};
use crate::plan::Group;
use crate::scan::protected::Protected;
use crate::scan::{self, FileId, Listing, Section};
use crate::storage::Stores;
use crate::{Control, Result, names, show};
use accounts::Accounts;
use destination::Destination;
use history::{History, Recognised};
use index::Index;
use kinds::Kinds;

/// Packs the selected files that no earlier run has packed.
///
/// A file that cannot be packed does not stop the rest: it is listed in the summary, so check
/// [`Summary::succeeded`]. After an error or a crash, calling this again finishes the job.
pub fn pack(options: &PackOptions, stores: &Stores, control: &Control) -> Result<Summary> {
    let jobs = setup::jobs(options, stores, control)?;
    // One table's refusal should come before another table is changed.
    for job in jobs.iter().skip(1) {
        job.pool.install(|| {
            let check = |section: &_| refusals::of_sources(job, &job.scan_section(section)?);
            job.sections()?.iter().try_for_each(check)
        })?;
    }
    let mut summary = Summary {
        dry_run: options.dry_run,
        ..Summary::default()
    };
    for job in jobs {
        job.pool.install(|| job.run(&mut summary))?;
    }
    Ok(summary)
}

/// One listing on its way through the pipeline.
struct Run<'a, 'j> {
    job: &'j Job<'j>,
    family: &'a mut Family<'j>,
    listing: &'a Listing,
    index: &'a Index<'a>,
    history: History,
    destination: Destination<'j>,
    /// The listed files that are outputs of some ledger.
    recognised: HashMap<FileId, Recognised>,
    /// The listed files that someone else counts on.
    protected: Protected,
    kinds: Kinds,
    accounts: Accounts<'a>,
}

impl Job<'_> {
    pub fn scan(&self) -> Result<Listing> {
        scan::scan(&self.roots, &self.filter, self.control)
    }

    fn run(&self, summary: &mut Summary) -> Result<()> {
        let (root, state_dir) = (self.root.clone(), self.state_dir.clone());
        let mut family = Family::open(
            self.stores,
            self.control,
            root,
            state_dir,
            self.options.dry_run,
        )?;
        let sections = self.sections()?;
        // A refusal in a later section should come before an earlier one is changed.
        for section in sections.iter().skip(1) {
            self.take_section(&mut family, section, None)?;
        }
        for section in &sections {
            self.take_section(&mut family, section, Some(summary))?;
        }
        self.engine().close()
    }

    fn scan_section(&self, section: &Option<Section>) -> Result<Listing> {
        match section {
            Some(section) => section.scan(&self.roots, &self.filter, self.control),
            None => self.scan(),
        }
    }

    /// Takes a section through the pipeline. Without a summary, it only looks for refusals.
    fn take_section<'j>(
        &'j self,
        family: &mut Family<'j>,
        section: &Option<Section>,
        summary: Option<&mut Summary>,
    ) -> Result<()> {
        let (acts, mut unread) = (summary.is_some(), Summary::default());
        let summary = summary.unwrap_or(&mut unread);
        loop {
            family.recovered = false;
            let listing = self.scan_section(section)?;
            let index = Index::new(&listing);
            // Recovery moves files, and another run's commit changes the ledger, so after either
            // the listing is no longer to be trusted.
            let Some((mut run, groups)) =
                Run::prepare(self, family, &listing, &index, summary, acts)?
            else {
                continue;
            };
            if !acts {
                return Ok(());
            }
            run.accounts.announce(self.control);
            match self.options.dry_run {
                true => run.preview(groups)?,
                false => run.execute(groups).and_then(|()| run.reject_failed())?,
            }
            run.report();
            drop(index);
            // Freeing a name for each of millions of files is nothing to wait for.
            self.pool.spawn(move || drop(listing));
            return Ok(());
        }
    }
}

impl Run<'_, '_> {
    fn execute(&mut self, mut groups: Vec<Group>) -> Result<()> {
        let Some(ledger) = &self.family.own else {
            return Ok(());
        };
        let staged = self
            .listing
            .staged
            .iter()
            .filter(|file| self.job.options.in_place && self.job.root.contains(file));
        self.job.engine().take_over()?;
        let litter: Vec<_> = self
            .destination
            .litter()
            .chain(staged.map(|file| file.path.clone()))
            .filter(|path| names::is_staged_by(&self.job.root.path, path))
            .filter(|path| !self.job.engine().keeps(path))
            .collect();
        self.job.root.remove_all(&litter)?;
        ledger.tidy(std::mem::take(&mut self.history.amendments))?;

        self.index_har()?;
        self.drop_immovable(&mut groups)?;

        // An archive's sources wait for its index, as the parts of a file wait for each other.
        let archiving = self.job.har_dir().is_some();
        let items = groups.iter().flat_map(|group| &group.items);
        let mut continued: Vec<_> = items
            .filter(|item| archiving || !item.is_whole())
            .map(|item| item.file)
            .collect();
        self.dispose_of_earlier(self.listing.ids(), accounts::Fate::AlreadyPacked)?;
        let wrote = !groups.is_empty();
        self.write_and_commit(groups)?;
        if wrote {
            self.index_har()?;
        }
        // A file whose last part has just been packed can go only now that all its parts are in.
        if self.job.settings.disposing && !continued.is_empty() {
            continued.dedup();
            (self.history, self.destination) =
                prepare::consult(self.job, self.family, self.listing, self.index)?;
            self.dispose_of_earlier(continued.into_iter(), accounts::Fate::Packed)?;
        }
        (self.family.own.iter()).try_for_each(|ledger| ledger.tidy(Amendments::default()))
    }

    fn report(self) {
        let (listing, summary) = (self.listing, &mut *self.accounts.summary);
        self.kinds.explain(summary);
        summary.cap = Some(self.job.settings.cap).filter(|&cap| cap != u64::MAX);
        if let Some(note) = self
            .job
            .block_note()
            .filter(|_| !summary.outputs.is_empty())
        {
            summary.note(note);
        }
        if listing.unvisited_dirs > 0 && listing.files.is_empty() {
            let dirs = show::count(listing.unvisited_dirs, "subdirectory");
            summary.note(format!("{dirs} not searched; -a descends into them"));
        }
        if listing.hidden_dirs > 0 && self.job.filter.recursive {
            let dirs = show::count(listing.hidden_dirs, "hidden directory");
            summary.note(format!("{dirs} not searched; --hidden takes them"));
        }
        summary.warnings.extend(listing.claims.iter().map(|claim| {
            format!(
                "{claim} is a source that another run has set aside; if that run is gone, \
                 repeat its command, or rename the file to have it packed"
            )
        }));
        self.accounts.tell(self.job.control);
        self.accounts.close();
    }
}
