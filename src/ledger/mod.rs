//! The record of what has been packed: manifests, and what they say about the files that are here.
//!
//! No file here is ever appended to. Each is written under a temporary name, synced and renamed,
//! so a crash leaves it whole or absent on any backend.

mod amendments;
mod cache;
mod files;
pub mod fingerprint;
mod history;
mod json;
pub mod lineage;
pub mod manifest;
mod record;
mod store;

pub use amendments::{Amendments, SourceKey};
pub use cache::ManifestCache;
pub use files::{INTENT, LOCK, is_bound_to_place, manifest_name};
pub use history::{History, HistoryReader, PastOutput};
pub use json::{put_json, read_json, to_json};
pub use manifest::{ManifestWriter, NameFilter};
pub use record::{DirRecord, Entry, Known, OutputRecord, Presence, Purpose, SourceRecord, Visit};
pub use store::{Ledger, PRIVATE, Revision};
