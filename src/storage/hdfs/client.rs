//! A connected cluster, as blocking callers use it.

use std::path::Path;
use std::sync::Arc;

use tokio::runtime::Runtime;

use super::cluster::Cluster;
use crate::storage::Traits;
use crate::{Error, Result, show};

#[derive(Clone)]
pub struct Hdfs {
    pub runtime: &'static Runtime,
    pub cluster: Arc<Cluster>,
    pub traits: Arc<Traits>,
    pub home: Arc<Path>,
    /// In bytes; 0 is no limit.
    pub longest_name: usize,
}

impl Hdfs {
    /// Does one thing to one path.
    pub fn run<T>(
        &self,
        verb: &str,
        path: &Path,
        work: impl AsyncFnOnce(&str) -> Result<T>,
    ) -> Result<T> {
        let outcome = text(path).and_then(|path| self.runtime.block_on(work(path)));
        outcome.map_err(|error| self.failed(verb, path, error))
    }

    pub fn failed(&self, verb: &str, path: &Path, error: Error) -> Error {
        error.context(format_args!("cannot {verb} {}", self.shown(path)))
    }

    pub fn shown(&self, path: &Path) -> String {
        format!("{}{}", self.traits.uri, show::name(path))
    }
}

/// The path as HDFS takes it.
pub fn text(path: &Path) -> Result<&str> {
    match path.to_str() {
        None => Err(Error::refused("HDFS names must be UTF-8")),
        Some(text) if text.contains(':') => Err(Error::refused("HDFS names cannot hold a colon")),
        // hdfs-native would take anything else to be in the home directory.
        Some(text) if !text.starts_with('/') => Err(Error::usage("the path is not absolute")),
        Some("/") => Ok("/"),
        Some(text) => Ok(text.strip_suffix('/').unwrap_or(text)),
    }
}
