//! Which files count: paths, globs, hidden and unfinished names, age, and managed tables.

mod databricks;
mod filter;
mod index;
mod index_files;
mod listing;
mod natural;
pub mod protected;
mod roots;
pub mod rotation;
mod section;
mod signs;
pub mod tables;
mod unfinished;
mod visit;
mod walk;

pub use filter::{Filter, NameSet, Selection};
pub use index::Index;
pub use listing::{Dir, File, FileId, Listing, Selected};
pub use roots::Root;
pub use section::{Section, count};
pub use unfinished::{job_dirs, table_dir};
pub use walk::scan;
