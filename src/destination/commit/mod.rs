//! Committing on a file system, by renames: the lock, the commit order and recovery.

mod claims;
mod intent;
mod lock;
mod nested;
mod records;
mod recovery;
mod relocate;
mod transaction;

pub use intent::{
    Claim, ClaimSet, Disposal, Intent, OutputName, OwnedOutput, Role, Staged, Swap, SwapResult,
};
pub use lock::LockedLedger;
pub use nested::NestedLedgers;
pub use recovery::{Manifest, aborted_swaps, commit};
