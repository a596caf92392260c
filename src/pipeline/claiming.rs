//! Telling the ledger which files are to go, and booking what became of them.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::accounts::Fate;
use super::destination::split;
use super::{Run, Sources};
use crate::ledger::{Claim, ClaimSet, Disposal, Outcome, OwnedOutput, Role, Trouble};
use crate::plan::Group;
use crate::scan::FileId;
use crate::write::Aside;
use crate::{ErrorKind, Result};

/// The listed file behind each claim number of one commit. An overwritten output has none.
#[derive(Default)]
pub struct Claimed(Vec<Option<FileId>>);

impl Claimed {
    fn number(&mut self, file: Option<FileId>) -> usize {
        self.0.push(file);
        self.0.len() - 1
    }
}

impl Run<'_, '_> {
    /// Fails the sources that could not be moved away. Found out in a commit, that would leave
    /// them hidden and hold up all others.
    pub(super) fn drop_immovable(&mut self, groups: &mut Vec<Group>) -> Result<()> {
        let (job, listing) = (self.job, self.listing);
        if !matches!(job.options.sources(), Sources::Move(_) | Sources::Trash) {
            return Ok(());
        }
        let goes =
            |&file: &FileId| matches!(self.accounts.fate(file), Fate::Open | Fate::AlreadyPacked);
        let going: Vec<_> = listing.ids().filter(goes).collect();
        let dirs: HashSet<_> = going.iter().map(|&file| listing.file(file).dir).collect();
        let obstacle = |dir: u32| {
            let Disposal::Move(to) = job.disposal(&listing.dirs[dir as usize])? else {
                return Ok(None);
            };
            let to = job.stores.locate_resolved(&to)?;
            match to.prove_writable(&job.root, &listing.dirs[dir as usize].location) {
                Err(error) if !error.is(ErrorKind::Unavailable) => Ok(Some((
                    dir,
                    error.context(format!("it stays, since it could not be moved to {to}")),
                ))),
                proved => proved.map(|()| None),
            }
        };
        let obstacles = dirs
            .into_par_iter()
            .filter_map(|dir| obstacle(dir).transpose());
        let obstacles: HashMap<_, _> = obstacles.collect::<Result<_>>()?;
        for file in going {
            if let Some(error) = obstacles.get(&listing.file(file).dir) {
                self.accounts.leave(file, Aside::Failed(error.clone()));
            }
        }
        self.accounts.drop_left(groups);
        Ok(())
    }

    pub(super) fn claim(
        &self,
        files: &[FileId],
        role: Role,
        claimed: &mut Claimed,
    ) -> Result<Vec<ClaimSet>> {
        let listing = self.listing;
        let mut claim = |&id: &FileId| Claim {
            number: claimed.number(Some(id)),
            name: listing.file(id).name.to_os_string(),
            version: listing.file(id).version,
            has_sidecar: listing.file(id).has_sidecar,
            output: self.recognised.get(&id).map(|output| output.owner.clone()),
        };
        let by_dir = files.chunk_by(|&a, &b| listing.file(a).dir == listing.file(b).dir);
        let set = |files: &[FileId]| {
            let dir = listing.dir_of(files[0]);
            Ok(ClaimSet {
                dir: dir.location.uri(),
                role,
                disposal: self.job.disposal(dir)?,
                files: files.iter().map(&mut claim).collect(),
            })
        };
        by_dir.map(set).collect()
    }

    pub(super) fn claim_earlier_outputs(&self, claimed: &mut Claimed) -> Vec<ClaimSet> {
        let root = &self.job.root;
        let sets = self.history.outputs.iter().filter_map(|known| {
            let (dir, name) = split(&known.record.path);
            let claim = Claim {
                version: known.present?,
                number: claimed.number(None),
                name: name.to_owned(),
                has_sidecar: true,
                output: Some(OwnedOutput {
                    root: root.uri(),
                    id: known.record.id.clone(),
                }),
            };
            Some(ClaimSet {
                dir: root.join(dir).uri(),
                role: Role::Overwritten,
                disposal: Disposal::Delete,
                files: vec![claim],
            })
        });
        sets.collect()
    }

    pub(super) fn book_claims(&mut self, outcome: &Outcome, claimed: &Claimed) -> Result<()> {
        let summary = &mut *self.accounts.summary;
        let disposed = outcome
            .disposed
            .iter()
            .filter_map(|&number| claimed.0[number]);
        let mut dirs: Vec<_> = disposed.map(|file| self.listing.file(file).dir).collect();
        summary.disposed += dirs.len() as u64;
        if !dirs.is_empty() && !outcome.published.is_empty() {
            let millis = outcome.swap_time.as_secs_f64() * 1000.0;
            summary.longest_swap_ms = summary.longest_swap_ms.max(millis);
        }
        dirs.sort_unstable();
        dirs.dedup();
        let dirs = dirs
            .iter()
            .map(|&dir| &self.listing.dirs[dir as usize].location);
        summary.changed_dirs.extend(dirs.map(ToString::to_string));

        for (number, trouble) in &outcome.troubles {
            let aside = match trouble {
                Trouble::Open => Aside::Skipped(Aside::OPEN.into()),
                Trouble::Changed => Aside::Skipped(Aside::CHANGED.into()),
                Trouble::Error(error) => {
                    Aside::from_error(error.clone().context("it cannot be disposed of"))?
                }
            };
            (claimed.0[*number].into_iter())
                .for_each(|file| self.accounts.leave(file, aside.clone()));
        }
        Ok(())
    }
}
