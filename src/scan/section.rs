//! Scanning a tree in parts: first its directories, and then the files of a few at a time.

use super::roots::Pick;
use super::walk::{Mode, expand, walk};
use super::{Filter, Listing, Root, natural};
use crate::storage::Location;
use crate::{Control, Result};

/// Some directories, without their subdirectories.
pub struct Section {
    starts: Vec<(Location, Pick)>,
    /// How many files they had when they were counted.
    pub files: usize,
}

impl Section {
    pub fn absorb(&mut self, other: Self) {
        self.starts.extend(other.starts);
        self.files += other.files;
    }

    pub fn scan(&self, roots: &[Root], filter: &Filter, control: &Control) -> Result<Listing> {
        Ok(walk(roots, &self.starts, Mode::Flat, filter, control)?.0)
    }
}

/// A listing without files, and a section for each of its directories, in natural order.
pub fn count(
    roots: &[Root],
    filter: &Filter,
    control: &Control,
) -> Result<(Listing, Vec<(usize, Section)>)> {
    let (listing, mut counted) =
        walk(roots, &expand(roots, filter)?, Mode::Count, filter, control)?;
    let location = |dir: usize| &listing.dirs[dir].location;
    counted.sort_by(|a, b| natural::compare_paths(&location(a.0).path, &location(b.0).path));
    let sections = counted.into_iter().map(|(dir, pick, files)| {
        let starts = vec![(location(dir).clone(), pick)];
        (dir, Section { starts, files })
    });
    let sections = sections.collect();
    Ok((listing, sections))
}
