//! A source's name.

use std::ffi::OsStr;
use std::path::Path;

/// A source's name, for formats that go by it or store it.
#[derive(Clone, Copy, Debug)]
pub struct Name<'a> {
    /// Its directory, relative to the path that was scanned.
    pub dir: &'a Path,
    /// Its base name.
    pub base: &'a OsStr,
}
