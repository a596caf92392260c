//! Why an attempt at a task ends early. Outputs cannot be shortened, so the open ones are written
//! again.

use crate::Error;
use crate::rewrite::result::Omission;

/// What an attempt learned about a source only after some of it had been written.
#[derive(Clone, Debug)]
pub enum Mark {
    /// It does not fit behind the sources before it.
    StartsOutput,
    /// It does not fit in an output of its own either.
    Cut,
    Omitted(Omission),
}

pub enum RestartReason {
    /// The source with this index needs other treatment.
    Source(usize, Mark),
    Error(Error),
}

impl From<Error> for RestartReason {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}
