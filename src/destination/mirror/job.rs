//! All that stays fixed during a copy.

use super::atomic::WorkDir;
use super::landing::Landing;
use super::lists::Exclusions;
use super::options::{CopyOptions, Existing};
use super::tree::{Pair, Tree};
use crate::Control;
use crate::scan::{FileId, Listing};
use crate::storage::Location;

pub struct CopyJob<'a> {
    pub options: &'a CopyOptions,
    pub control: &'a Control,
    pub landing: &'a Landing,
    pub listing: &'a Listing,
    pub tree: &'a Tree,
    /// As [`Tree::pairs`] gives them.
    pub pairs: &'a [Option<Pair>],
    pub exclusions: &'a Exclusions,
    pub work_dir: Option<&'a WorkDir>,
    /// Where the copies are written: the landing's root, or the work directory.
    pub root: &'a Location,
    /// The directory that decides who can reach them in the end.
    pub home: &'a Location,
    /// A work directory is always updated, whatever the options say.
    pub existing: Existing,
}

impl CopyJob<'_> {
    pub fn pair(&self, file: FileId) -> &Pair {
        self.pairs[file as usize]
            .as_ref()
            .expect("a file that is copied has a place")
    }

    /// The directory and the size of a pair's source.
    pub fn origin(&self, pair: &Pair) -> (&Location, u64) {
        let size = self.listing.file(pair.file).version.size;
        (&self.listing.dir_of(pair.file).location, size)
    }

    pub fn is_remote(&self) -> bool {
        let sources = self.landing.sources.iter().map(|source| &source.location);
        (sources.chain([self.root])).any(|place| place.storage.traits().remote)
    }
}
