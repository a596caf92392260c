//! What earlier runs have packed of the files that are here now.

mod copies;
mod gaps;
mod packed;
mod reader;
mod trail;

pub use packed::{History, PastOutput};
pub use reader::HistoryReader;
