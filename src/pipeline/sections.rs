//! Working through a large tree a few directories at a time, so that its listing is never whole.
//!
//! Directories whose files can share an output are in one section, so the outputs are the same.

use std::collections::HashMap;
use std::path::Path;

use super::setup::Job;
use crate::Result;
use crate::scan::{self, Section};

/// Enough that a job's start-up hardly counts.
const FILES_ON_A_CLUSTER: usize = 2_000_000;

impl Job<'_> {
    /// The sections in natural order, or a single `None` for the whole tree.
    pub(super) fn sections(&self) -> Result<Vec<Option<Section>>> {
        let usual = (self.options.engine.as_ref()).map(|_| FILES_ON_A_CLUSTER);
        // Overwriting is all or nothing.
        let most = self.options.batch_files.or(usual);
        let Some(most) = most.filter(|_| !self.options.overwrite) else {
            return Ok(vec![None]);
        };
        let (listing, counted) = scan::count(&self.roots, &self.filter, self.control)?;
        // Whether another root's output doubles its sources shows only in a listing of both.
        let mut ledgers = listing.ledgers.iter();
        if ledgers.any(|dir| dir.uri() != self.root.uri()) {
            return Ok(vec![None]);
        }

        let mut places = HashMap::<&Path, usize>::new();
        let mut families = Vec::<Section>::new();
        for (dir, section) in counted {
            let target = self.grouper.target_dir(&listing.dirs[dir].relative);
            let place = *places.entry(target).or_insert(families.len());
            match families.get_mut(place) {
                Some(family) => family.absorb(section),
                None => families.push(section),
            }
        }
        let mut sections = Vec::<Section>::new();
        for family in families {
            match sections.last_mut() {
                Some(last) if last.files + family.files <= most => last.absorb(family),
                _ => sections.push(family),
            }
        }
        Ok(match sections.len() {
            0 | 1 => vec![None],
            _ => sections.into_iter().map(Some).collect(),
        })
    }
}
