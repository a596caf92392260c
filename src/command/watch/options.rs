//! What a caller can ask of a watcher, and what it hears back.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::command::route::{Clock, Naming};
use crate::destination::directory::CopyRule;
use crate::storage::Location;
use crate::{OutputSummary, PackOptions, Result};

/// The options of [`watch`](crate::watch()).
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct WatchOptions {
    /// What to pack, and how. `output` is needed. It may hold `strftime` escapes, and `%{name}` and
    /// `%{path}` for a source's name and absolute path. The cap is 128 MB by default.
    pub pack: PackOptions,
    /// When files are taken.
    pub pace: Pace,
    /// Which time the escapes stand for.
    pub clock: Clock,
    /// Names for the outputs, in place of `pack.prefix` and `pack.suffix`.
    pub naming: Option<Naming>,
    /// The order of the sources in the outputs.
    pub order: Order,
    /// Asked once about each version of each selected file. False passes it over.
    pub accept: Option<Accept>,
    /// Deliver each file at once as a copy of its own. `pack.output` then has no escapes.
    pub copies: Option<Copies>,
}

/// How files are copied one by one. Of `pack.formats`, only the codec counts.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Copies {
    /// Where they go, if `pack.output` is to hold only the ledger. It is on the same storage.
    pub dir: Option<OsString>,
    /// A file that has changed or moved is copied whole, over any file of its name. Otherwise a
    /// taken name gets a number, and only what is new of a file is copied.
    pub replace: bool,
    /// Replace a file even where sources are deleted, so that it may be the only copy of one.
    pub replace_only_copy: bool,
    /// One of the watched directories. Files are moved there before a step sees them.
    pub work_dir: Option<OsString>,
    /// Gives the file to copy in place of the one that it is shown.
    pub prepare: Option<Step>,
    /// Gives the copy's URI, on the storage of `pack.output`.
    pub choose: Option<Step>,
}

/// From a file to a URI. [`BadData`](crate::ErrorKind::BadData) sends the file to the error directory.
pub type Step = Arc<dyn Fn(&Location) -> Result<OsString> + Send + Sync>;

impl Copies {
    pub(super) fn rule(&self) -> CopyRule {
        match (self.replace, self.replace_only_copy) {
            (false, _) => CopyRule::Renumber,
            (true, false) => CopyRule::Update,
            (true, true) => CopyRule::Overwrite,
        }
    }

    pub(super) fn has_steps(&self) -> bool {
        self.prepare.is_some() || self.choose.is_some()
    }
}

pub type Accept = Arc<dyn Fn(Candidate) -> bool + Send + Sync>;

/// When a watcher acts.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Pace {
    /// How long a file must have been unchanged.
    pub settle: Duration,
    /// How long it then waits for others to fill an output.
    pub max_wait: Duration,
    /// The shortest pause between two looks at the folder.
    pub poll: Duration,
    /// Deliver what is there, and return.
    pub once: bool,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            settle: Duration::from_secs(5),
            max_wait: Duration::from_secs(300),
            poll: Duration::from_secs(1),
            once: false,
        }
    }
}

/// An order of sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Natural path order.
    #[default]
    Path,
    /// By mtime, oldest first.
    Oldest,
    /// By mtime, youngest first.
    Youngest,
}

/// A selected file.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    /// Its directory, below the watched one.
    pub dir: &'a Path,
    /// Its base name.
    pub name: &'a std::ffi::OsStr,
    /// Its last modification, in nanoseconds since 1970.
    pub mtime: i64,
}

/// Something that a watcher has to tell. Paths are text for people.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event<'a> {
    /// Outputs have come into view.
    Committed {
        /// Those of one commit.
        outputs: &'a [OutputSummary],
    },
    /// All of a source is in outputs, since now or earlier.
    #[serde(skip)]
    Delivered(Candidate<'a>),
    /// A file is left for now. It is told once.
    Skipped {
        /// The file.
        path: String,
        /// Why.
        reason: String,
    },
    /// A file or directory cannot be delivered. It is told once.
    Failed {
        /// Which.
        path: String,
        /// Why.
        error: String,
        /// Its place in the error directory.
        moved_to: Option<String>,
    },
    /// A cycle failed as a whole, and will be tried again.
    Stalled {
        /// Why.
        error: String,
        /// The pause before the next try.
        retry_seconds: f64,
    },
    /// The state of the folder, after each look at it.
    Looked(Backlog),
}

/// What waits, and what has been done since the start.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Backlog {
    /// Files that are neither delivered nor bad.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// How long the oldest of them has been there unchanged.
    pub oldest_seconds: f64,
    /// Files delivered.
    pub delivered: u64,
    /// Files and directories that failed.
    pub failed: u64,
    /// Whether the last cycle failed as a whole.
    pub stalled: bool,
}
