//! Which files count: paths, globs, hidden and unfinished names, age, and managed tables.

mod filter;
mod listing;
mod natural;
mod roots;
mod section;
pub mod tables;
mod visit;
mod walk;

pub use filter::{Filter, NameSet, Selection};
pub use listing::{Dir, File, FileId, Listing};
pub use roots::Root;
pub use section::{Section, count};
pub use walk::scan;
