//! The manifest format. See docs/manifest.md.

mod read;
mod version1;
mod wire;
mod write;

pub use read::{NameFilter, check_version, read};
pub use wire::VERSION;
pub use write::ManifestWriter;
