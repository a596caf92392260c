//! What becomes of a file in a run.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Result, show};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    /// It was packed or copied in this run.
    Done,
    /// The destination has it already.
    AlreadyDone,
    Skipped(Reason),
    Failed(Error),
}

impl Outcome {
    /// What an error in reading a file means for that file. `Err` if it concerns the whole run.
    pub fn from_error(error: Error) -> Result<Self> {
        Ok(match error.kind() {
            ErrorKind::Unavailable | ErrorKind::Interrupted => return Err(error),
            ErrorKind::Changed => Self::Skipped(Reason::Changed),
            ErrorKind::NotFound => Self::Skipped(Reason::Vanished),
            ErrorKind::Refused => Self::Skipped(Reason::NeverMerged(error.to_string())),
            _ => Self::Failed(error),
        })
    }

    /// Whether the summary names the file as left out.
    pub fn is_left_out(&self) -> bool {
        match self {
            Self::Done | Self::AlreadyDone => false,
            Self::Skipped(reason) => !reason.is_routine(),
            Self::Failed(_) => true,
        }
    }
}

/// Why a file is skipped.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reason {
    // Deferred to a later run.
    Open,
    /// Its writers cannot be seen, and it has changed within this time.
    MaybeOpen(Duration),
    Changed,
    BeingCommitted,

    // Named in the summary.
    Vanished,
    Symlink,
    SpecialFile,
    Oversize,
    NoGroup,
    NewestOfKafkaPartition,
    ForeignOwner,
    OutputCompacted,
    TargetOpen,
    WorkingFile,
    /// A format or a protection gives the cause.
    NeverMerged(String),

    // Only counted.
    Hidden,
    HadoopMarker,
    Marker,
    BeingWritten,
    NoMarker,
    AwaitsOthers,
    Empty,
    UnfinishedUpload,
    TooYoung,
    TooOld,
    Filtered,
    TargetExists,
    EarlierOutput,
    Disposed,
    InErrorDir,
    RefusedTable,
    NotSmall,
    NoGain,
    Unlike,
    NotReady,
    Unfilled,

    // Not even counted.
    /// It was listed only as a possible rotation of a selected file.
    Unselected,
}

impl Reason {
    /// Whether a later run is likely to take the file.
    pub fn is_deferral(&self) -> bool {
        *self <= Self::BeingCommitted
    }

    /// Whether such files are counted and not named.
    pub fn is_routine(&self) -> bool {
        *self >= Self::Hidden
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Open => "open for writing; left for later",
            Self::MaybeOpen(quiet_period) => {
                return write!(
                    f,
                    "the system cannot tell whether it is open; taken once unchanged for {} \
                     (--min-age)",
                    show::duration(*quiet_period)
                );
            }
            Self::Changed => "changed during the run; left for later",
            Self::BeingCommitted => "another job is committing it; left for later",
            Self::Vanished => "vanished during the run",
            Self::Symlink => "symbolic link",
            Self::SpecialFile => "not a regular file",
            Self::Oversize => "larger than -size",
            Self::NoGroup => "--group-by does not match",
            Self::NewestOfKafkaPartition => {
                "the newest of its Kafka partition, from whose name Kafka Connect recovers"
            }
            Self::ForeignOwner => "an output could not be given its owner and group",
            Self::OutputCompacted => {
                "packed, but not removed: its output has been compacted, and cannot be checked"
            }
            Self::TargetOpen => "the target is open for writing",
            Self::WorkingFile => "a working file of another run",
            Self::NeverMerged(cause) => cause,
            Self::Hidden => "hidden name (--hidden takes it)",
            Self::HadoopMarker => "Hadoop's _SUCCESS or checksum file",
            Self::Marker => "the marker of --wait-for",
            Self::BeingWritten => "a job is still writing its directory; left for later",
            Self::NoMarker => "its directory lacks the marker of --wait-for; left for later",
            Self::AwaitsOthers => "--replace waits until all the sources are ready",
            Self::Empty => "empty, with nothing to share an output with",
            Self::Unselected => "not selected",
            Self::UnfinishedUpload => "unfinished upload (--hidden takes it)",
            Self::TooYoung => "younger than --min-age",
            Self::TooOld => "older than --max-age",
            Self::Filtered => "matched by -filters",
            Self::TargetExists => "the target exists (-update compares, -overwrite replaces)",
            Self::EarlierOutput => "an earlier output",
            Self::Disposed => "already moved or renamed by --sources",
            Self::InErrorDir => "in the error directory",
            Self::RefusedTable => "in a table that was refused",
            Self::NotSmall => "not small",
            Self::NoGain => "not worth merging yet",
            Self::Unlike => {
                "no other small file in its directory has its kind, extension, owner and mode"
            }
            Self::NotReady => "not ready",
            Self::Unfilled => "waiting for a full output",
        })
    }
}
