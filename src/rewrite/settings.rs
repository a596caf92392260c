//! How outputs are to be filled, and where.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::format::FormatOptions;
use crate::outcome::{Outcome, Reason};
use crate::scan::FileId;
use crate::storage::{Blocks, Location};

/// How long a file must be unchanged where its writers cannot be seen, without `--min-age`.
pub const QUIET_PERIOD: Duration = Duration::from_secs(600);

/// What becomes of a file that is larger than the cap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Oversize {
    /// It is cut at record ends over several outputs.
    #[default]
    Split,
    /// It gets one output to itself, which is then over the cap.
    Alone,
    /// It is left out and named.
    Skip,
    /// It is left out and named, and the run fails.
    Fail,
}

impl Oversize {
    /// The outcome of such a file that is not written.
    pub(crate) fn outcome(self) -> Outcome {
        let cause = match self {
            Self::Skip => return Outcome::Skipped(Reason::Oversize),
            Self::Split => {
                " and cannot be cut under it at the end of a record, row group or stripe; raise \
                 -size, or give --oversize alone or --oversize skip"
            }
            _ => ", and --oversize is fail",
        };
        Outcome::Failed(Error::unsupported(format!(
            "it is larger than -size{cause}"
        )))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    /// `u64::MAX` for none.
    pub cap: u64,
    pub oversize: Oversize,
    pub formats: FormatOptions,
    pub blocks: Blocks,
    /// Whether only closed sources are taken. Otherwise one may grow while it is read.
    pub closed_only: bool,
    /// Whether each source's writer is looked for, and each of its records is checked.
    pub thorough: bool,
    /// The sources that count as open, whether or not a writer can be found.
    pub unsettled: BTreeSet<FileId>,
    /// Whether outputs are read back before they are committed.
    pub reads_back: bool,
    /// Whether that reading must reach the disk, since the only other copy is to go.
    pub reads_from_disk: bool,
    /// As in [`Reading`](crate::format::Reading).
    pub records_only: bool,
    pub not_managed: bool,
    /// How long a file must have been unchanged where its writers cannot be seen.
    pub quiet_period: Duration,
    /// Bytes per second, read and written each.
    pub bandwidth: Option<u64>,
    pub memory: u64,
    pub threads: usize,
    /// The same where each task is one small file, which costs round trips and little else.
    pub threads_for_small_files: usize,
}

/// Where outputs are written before anyone can see them.
#[derive(Clone)]
pub struct Staging {
    pub root: Location,
    /// The directory that they end up in or below, which decides who can reach them.
    pub home: Location,
}

impl Staging {
    pub fn at(root: &Location) -> Self {
        Self {
            root: root.clone(),
            home: root.clone(),
        }
    }
}
