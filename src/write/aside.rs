//! What becomes of a source that goes into no output.

use serde::{Deserialize, Serialize};

use super::Oversize;
use crate::format::Kind;
use crate::{Error, ErrorKind, Result};

/// Why a source was not written.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Aside {
    /// It belongs in another output, and should be planned again as this kind.
    Stray(Kind),
    Skipped(String),
    Failed(Error),
}

impl Aside {
    pub const CHANGED: &str = "changed during the run; left for later";
    pub const VANISHED: &str = "vanished during the run";
    pub const OPEN: &str = "open for writing; left for later";

    /// What becomes of a file over the cap that is not to be written.
    pub fn oversize(policy: Oversize) -> Self {
        let cause = "it is larger than -size";
        match policy {
            Oversize::Skip => Self::Skipped("larger than -size".into()),
            Oversize::Split => Self::Failed(Error::unsupported(format!(
                "{cause} and cannot be cut under it at the end of a record, row group or stripe; \
                 raise -size, or give --oversize alone or --oversize skip"
            ))),
            _ => Self::Failed(Error::unsupported(format!(
                "{cause}, and --oversize is fail"
            ))),
        }
    }

    /// What a source's error means for that source. `Err` if it is not about the source.
    pub fn from_error(error: Error) -> Result<Self> {
        Ok(match error.kind() {
            ErrorKind::Unavailable | ErrorKind::Interrupted => return Err(error),
            ErrorKind::Changed => Self::Skipped(Self::CHANGED.into()),
            ErrorKind::NotFound => Self::Skipped(Self::VANISHED.into()),
            ErrorKind::Refused => Self::Skipped(error.to_string()),
            _ => Self::Failed(error),
        })
    }
}
