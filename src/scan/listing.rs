//! What a scan found. There may be millions of files, so each costs as few bytes as it can.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::signs::Sign;
use crate::format::Input;
use crate::outcome::Reason;
use crate::storage::{Access, Blocks, FileRef, Location, Version};
use crate::{Error, ErrorKind, FileEvent, FileStatus, Result};

/// A file's index in [`Listing::files`].
pub type FileId = u32;

#[derive(Default)]
pub struct Listing {
    /// Every directory that was listed.
    pub dirs: Vec<Dir>,
    /// In natural path order, except that the rotations of a log may come oldest first.
    pub files: Vec<File>,
    /// How many matching files were skipped, by reason.
    pub skipped: BTreeMap<Reason, u64>,
    /// Which those were, if the filter asks.
    pub passed_over: Vec<(Location, Reason)>,
    /// Block layout and access time by [`File::dir`] and [`Version::id`], if the filter asks.
    pub extras: HashMap<(u32, u64), (Blocks, i64)>,
    /// Matching files that could not be examined.
    pub failed: Vec<(Location, Error)>,
    /// Directories that could not be listed.
    pub unlisted: Vec<(Location, Error)>,
    /// Subdirectories passed over because the scan was not recursive.
    pub unvisited_dirs: u64,
    /// Subdirectories passed over for their hidden names.
    pub hidden_dirs: u64,
    /// Directories that hold a ledger.
    pub ledgers: Vec<Location>,
    /// Sources that some run has renamed on their way out.
    pub claims: Vec<Location>,
    /// Outputs that some run has not finished.
    pub staged: Vec<Location>,
    /// Entries that may mark a managed table.
    pub table_markers: Vec<Location>,
    /// Entries that may count on the files beside and below them.
    pub signs: Vec<(Sign, Location)>,
    /// The working directories of jobs that are writing the scanned ones, by URI.
    pub job_staging: BTreeMap<OsString, Location>,
    /// A `key=value` directory or a `_SUCCESS` file, if any was seen.
    pub dataset_sign: Option<Location>,
}

pub struct Dir {
    pub location: Location,
    /// Its path below the directory that all the scanned paths share.
    pub relative: PathBuf,
    /// Why its files are left for later, if they are.
    pub waits: Option<Reason>,
}

impl Dir {
    pub fn new(location: Location, relative: PathBuf) -> Self {
        Self {
            location,
            relative,
            waits: None,
        }
    }
}

#[derive(Clone)]
pub struct File {
    /// Its directory's index in [`Listing::dirs`].
    pub dir: u32,
    pub name: Box<OsStr>,
    pub version: Version,
    pub rank: u16,
    /// How many replicas it has; 0 on local disk, and if it is erasure-coded.
    pub replicas: u8,
    /// Its ACL may be missing unless the filter asks for it.
    pub access: Arc<Access>,
    /// Whether a Hadoop `.name.crc` lies beside it.
    pub has_sidecar: bool,
    pub selected: Selected,
}

/// Whether a listed file is a source. Others are listed so that logs can be followed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selected {
    Yes,
    /// Its name is, but it is younger than `--min-age`.
    TooYoung,
    /// It may be a rotation of a selected file.
    No,
}

impl File {
    pub fn has_selected_name(&self) -> bool {
        self.selected != Selected::No
    }
}

impl Listing {
    pub fn file(&self, id: FileId) -> &File {
        &self.files[id as usize]
    }

    pub fn dir_of(&self, id: FileId) -> &Dir {
        &self.dirs[self.file(id).dir as usize]
    }

    pub fn location(&self, id: FileId) -> Location {
        self.dir_of(id).location.join(&*self.file(id).name)
    }

    pub fn file_ref(&self, id: FileId) -> FileRef<'_> {
        let file = self.file(id);
        FileRef {
            dir: &self.dir_of(id).location.path,
            name: &file.name,
            version: file.version,
            rank: file.rank,
        }
    }

    /// How long to wait before reading, so that any later change to a file gets a new time stamp.
    /// Within one tick of the file system's clock, a rewrite would go unnoticed for good.
    pub fn until_next_tick(&self) -> Duration {
        let newest = self.files.iter().map(|file| file.version.ctime).max();
        let newest = newest.unwrap_or(0);
        let tick: i64 = match newest % 1_000_000_000 {
            0 => 2_010_000_000,
            _ => 10_000_000,
        };
        let age = jiff::Timestamp::now().as_nanosecond() - i128::from(newest);
        Duration::from_nanos((i128::from(tick) - age).clamp(0, tick.into()) as u64)
    }

    /// Why a file is left for later although it is listed, if it is.
    pub fn why_later(&self, id: FileId) -> Option<Reason> {
        let is_young = self.file(id).selected == Selected::TooYoung;
        (self.dir_of(id).waits.clone()).or(is_young.then_some(Reason::TooYoung))
    }

    /// A file's listed bytes. It fails with [`Changed`](crate::ErrorKind::Changed) if the file has
    /// been replaced or has shrunk, but not if it has grown.
    pub fn input(&self, id: FileId) -> Result<Input> {
        let (file, listed) = (self.location(id), self.file(id).version);
        let reader = file.storage.open(&file.path)?;
        if reader.inspect()?.0.id != listed.id || reader.size() < listed.size {
            let message = format!("{file} changed while it was read");
            return Err(Error::new(ErrorKind::Changed, message));
        }
        Ok(Input::ranged(listed.size, move |range| reader.read(range)))
    }

    pub fn ids(&self) -> std::ops::Range<FileId> {
        0..self.files.len() as FileId
    }
}

impl FileEvent<'_> {
    pub(crate) fn listed(status: FileStatus, listing: &Listing, id: FileId) -> Self {
        let file = listing.file(id);
        Self {
            listed: Some((file.version, file.access.mode)),
            ..Self::new(status, listing.location(id))
        }
    }
}
