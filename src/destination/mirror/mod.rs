//! A tree that is to have a copy of each source, as DistCp makes it.
//!
//! [`landing`] and [`tree`] work out the tree that the target should have, and [`target`] and
//! [`decide`] what it lacks. The target is its own record of what has been copied, so the ledger
//! keeps no manifest and goes at the end.

mod atomic;
mod attributes;
mod compare;
mod decide;
mod destination;
mod job;
mod landing;
mod lists;
mod options;
mod prune;
mod summary;
mod target;
mod tree;

pub use atomic::WorkDir;
pub use attributes::preserved_by_new_file;
pub use destination::Mirror;
pub use job::CopyJob;
pub use landing::Landing;
pub use lists::Exclusions;
pub use options::{CopyOptions, Existing, Preserve};
pub use summary::CopySummary;
pub use tree::Tree;
