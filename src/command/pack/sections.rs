//! Working through a large tree a few directories at a time, so that its listing is never whole.
//!
//! Directories whose files can share an output are in one section, so the outputs are the same.

use std::collections::HashMap;
use std::path::Path;

use super::job::Job;
use crate::Result;
use crate::scan::{self, Section};

/// Enough that a job's start-up hardly counts.
const FILES_ON_A_CLUSTER: usize = 2_000_000;

/// The sections in natural order, or a single `None` for the whole tree.
pub fn sections(job: &Job) -> Result<Vec<Option<Section>>> {
    let usual = (job.options.engine.as_ref()).map(|_| FILES_ON_A_CLUSTER);
    // Overwriting is all or nothing.
    let most = job.options.batch_files.or(usual);
    let Some(most) = most.filter(|_| !job.directory.rerun.replaces_outputs()) else {
        return Ok(vec![None]);
    };
    let (listing, counted) = scan::count(&job.directory.roots, &job.filter, job.control)?;
    // Whether another root's output doubles its sources shows only in a listing of both.
    let mut ledgers = listing.ledgers.iter();
    if ledgers.any(|dir| dir.uri() != job.directory.root.uri()) {
        return Ok(vec![None]);
    }

    let mut places = HashMap::<&Path, usize>::new();
    let mut by_target = Vec::<Section>::new();
    for (dir, section) in counted {
        let target = job.grouper.target_dir(&listing.dirs[dir].relative);
        let place = *places.entry(target).or_insert(by_target.len());
        match by_target.get_mut(place) {
            Some(earlier) => earlier.absorb(section),
            None => by_target.push(section),
        }
    }
    let mut sections = Vec::<Section>::new();
    for section in by_target {
        match sections.last_mut() {
            Some(last) if last.files + section.files <= most => last.absorb(section),
            _ => sections.push(section),
        }
    }
    Ok(match sections.len() {
        0 | 1 => vec![None],
        _ => sections.into_iter().map(Some).collect(),
    })
}
