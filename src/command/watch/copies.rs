//! Delivering file for file: the way into the work directory, and each copy's name.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rayon::prelude::*;

use super::options::Copies;
use super::tracker::Readiness;
use super::work::{Opened, Rejected, WorkDir, locate_answer};
use crate::command::pack::Job;
use crate::plan::{Route, Router};
use crate::scan::{FileId, Listing};
use crate::storage::Location;
use crate::{Error, ErrorKind, Result, names};

/// How many files enter the work directory in one cycle.
const INTAKE: usize = 256;

pub struct Copier<'a> {
    copies: &'a Copies,
    /// Absolute, or empty for the output root.
    dir: PathBuf,
    pub work_dir: Option<Location>,
}

impl<'a> Copier<'a> {
    pub fn new(copies: &'a Copies, job: &Job) -> Result<Self> {
        let locate =
            |dir: &Option<OsString>| dir.as_ref().map(|dir| job.stores.locate(dir)).transpose();
        let (dir, work_dir) = (locate(&copies.dir)?, locate(&copies.work_dir)?);
        if let Some(dir) = &dir {
            let is_source = job
                .directory
                .roots
                .iter()
                .any(|root| root.base.uri() == dir.uri());
            if !dir.shares_storage(&job.directory.root) || is_source {
                let root = &job.directory.root;
                return Err(Error::usage(format!(
                    "{dir} must be on the file system of {root}, and apart from the sources"
                )));
            }
        }
        let copier = Self {
            copies,
            dir: dir.map(|dir| dir.path).unwrap_or_default(),
            work_dir,
        };
        if copies.has_steps() && copier.work(job).is_none() {
            return Err(Error::usage(
                "steps need a work directory and an error directory",
            ));
        }
        Ok(copier)
    }

    /// Files go through the work directory only if a step is to see them there.
    fn work<'b>(&'b self, job: &'b Job) -> Option<WorkDir<'b>> {
        Some(WorkDir {
            dir: self.work_dir.as_ref().filter(|_| self.copies.has_steps())?,
            error_dir: job.directory.error_dir.as_ref()?,
            stores: job.stores,
        })
    }

    /// To be held from before a scan until after its cycle.
    pub fn lock(&self, job: &Job) -> Result<Option<Opened>> {
        let open = |work: WorkDir| {
            let mut bases = job.directory.roots.iter().map(|root| &root.base);
            work.open(
                bases
                    .find(|base| base.uri() != work.dir.uri())
                    .unwrap_or(work.dir),
            )
        };
        self.work(job).map(open).transpose()
    }

    /// Whether the file has yet to enter the work directory.
    pub fn is_outside(&self, listing: &Listing, file: FileId) -> bool {
        let dir = &listing.dir_of(file).location;
        self.copies.has_steps()
            && (self.work_dir.as_ref()).is_some_and(|work| work.path != dir.path)
    }

    /// Holds back the files outside, and brings some of them in. True if any came.
    pub fn take_in(
        &self,
        job: &Job,
        listing: &Listing,
        readiness: &mut [Readiness],
        tell: &mut dyn FnMut(Rejected),
    ) -> Result<bool> {
        let Some(work) = self.work(job) else {
            return Ok(false);
        };
        let mut admitted = 0;
        for (file, ready) in (0..)
            .zip(readiness)
            .filter(|(file, _)| self.is_outside(listing, *file))
        {
            if std::mem::replace(ready, Readiness::NotReady) != Readiness::NotReady
                && admitted < INTAKE
            {
                job.control.check()?;
                let prepare = self.copies.prepare.as_ref();
                let rejected = work.admit(
                    &listing.location(file),
                    prepare,
                    job.directory.archive.as_ref(),
                )?;
                admitted += usize::from(rejected.is_some());
                rejected.into_iter().flatten().for_each(&mut *tell);
            }
        }
        Ok(admitted > 0)
    }

    /// Where the offered files go, and why some can go nowhere.
    pub fn route(
        &self,
        job: &Job,
        listing: &Listing,
        readiness: &[Readiness],
    ) -> Result<(Router, Vec<(FileId, Error)>)> {
        let (mut chosen, mut faults) = (HashMap::new(), Vec::new());
        if let Some(choose) = &self.copies.choose {
            let offered = listing
                .ids()
                .into_par_iter()
                .filter(|&file| readiness[file as usize] != Readiness::NotReady);
            let ask = |file| {
                let answer = job
                    .control
                    .check()
                    .and_then(|()| choose(&listing.location(file)));
                (
                    file,
                    answer.and_then(|uri| locate_answer(&uri, &job.directory.root, job.stores)),
                )
            };
            for (file, answer) in job.pool.install(|| offered.map(ask).collect::<Vec<_>>()) {
                match answer {
                    Ok(answer) => drop(chosen.insert(file, answer.path)),
                    Err(error) if error.is(ErrorKind::BadData) => faults.push((file, error)),
                    Err(error) => return Err(error),
                }
            }
        }
        let extension = job.options.formats.compress.unwrap_or_default().extension();
        let if_taken = self.copies.rule().if_taken();
        let dir = self.dir.clone();
        let router = move |listing: &Listing, file| {
            let answer = chosen.get(&file);
            let name = answer.and_then(|path| path.file_name());
            let has_extension =
                name.is_some_and(|name| name.as_bytes().ends_with(extension.as_bytes()));
            let name = name.unwrap_or(&listing.file(file).name);
            let name = names::suffixed(name, if has_extension { "" } else { extension });
            Route {
                dir: answer
                    .and_then(|path| path.parent())
                    .unwrap_or(&dir)
                    .to_owned(),
                affixes: None,
                exact: Some((name, if_taken)),
            }
        };
        Ok((Box::new(router), faults))
    }
}
