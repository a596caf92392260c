//! The exit status.

use combiner::{ErrorKind, Result};

const FAILED: u8 = 1;
pub const WRONG_USAGE: u8 = 2;
const LOCKED: u8 = 3;

/// `Ok(false)` is a run that went through, with some files failing.
pub fn exit_status(result: &Result<bool>) -> u8 {
    match result.as_ref().map_err(combiner::Error::kind) {
        Ok(true) => 0,
        Err(ErrorKind::Usage) => WRONG_USAGE,
        Err(ErrorKind::Locked) => LOCKED,
        _ => FAILED,
    }
}
