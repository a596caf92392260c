//! Formats whose files are merged record by record: Parquet, ORC, Avro and SequenceFile.
//!
//! Spans and places count records. A piece is the unit that the format can move as a whole: a row
//! group, a stripe, a block, or a run of records.

mod avro;
mod checks;
pub(super) mod cursor;
mod metadata;
mod orc;
pub(super) mod parquet;
mod raw;
mod recognise;
pub(super) mod sequence;
mod signature;
mod source;
pub(super) mod synced;
#[cfg(test)]
pub(super) mod tests;
mod units;
mod vital;

pub(super) use checks::{UNIT_LIMIT, within};
pub use recognise::{by_name, recognise};
pub use signature::Signature;
pub use source::{count, open};
pub(super) use units::{Decoding, detailed};
pub use vital::is_vital;

use super::Signature as AnySignature;
use checks::{METADATA_LIMIT, NESTING_LIMIT, check_utf8, damaged, keep_codec, unknown_codec};
use units::{Units, unit};
