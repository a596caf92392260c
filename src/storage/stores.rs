//! From a path or URI as a user typed it to a [`Location`].

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::local::Local;
use super::{HdfsOptions, Location, Storage, hdfs};
use crate::{Error, Result, show};

type Layer = dyn Fn(Arc<dyn Storage>) -> Arc<dyn Storage> + Send + Sync;

/// The storages that a program uses. Each is connected once, when a path first names it.
#[derive(Default)]
pub struct Stores {
    hdfs: HdfsOptions,
    layer: Option<Box<Layer>>,
    /// By what stands before the path in a URI, both as typed and in its canonical spelling.
    connected: Mutex<HashMap<String, Arc<dyn Storage>>>,
}

impl Stores {
    /// Stores that reach HDFS with these options.
    pub fn new(hdfs: HdfsOptions) -> Self {
        Self {
            hdfs,
            ..Self::default()
        }
    }

    /// Wraps every storage, for instance to count calls or to inject faults.
    pub fn layered(
        mut self,
        layer: impl Fn(Arc<dyn Storage>) -> Arc<dyn Storage> + Send + Sync + 'static,
    ) -> Self {
        self.layer = Some(Box::new(layer));
        self
    }

    pub(crate) fn hdfs_options(&self) -> &HdfsOptions {
        &self.hdfs
    }

    /// Resolves a local path, or a `file:`, `hdfs:` or `viewfs:` URI. As in Hadoop, the path of a
    /// URI is taken as it stands, with no percent-decoding.
    pub fn locate(&self, typed: impl AsRef<OsStr>) -> Result<Location> {
        let (storage, path) = self.split(typed.as_ref())?;
        let path = storage.resolve(&path)?;
        Ok(Location { storage, path })
    }

    /// The inverse of [`Location::uri`].
    pub(crate) fn locate_resolved(&self, uri: &OsStr) -> Result<Location> {
        let (storage, path) = self.split(uri)?;
        Ok(Location { storage, path })
    }

    /// The storage that `typed` names, and its path there, unresolved.
    pub(crate) fn split(&self, typed: &OsStr) -> Result<(Arc<dyn Storage>, PathBuf)> {
        let refuse = |why: &str| Error::usage(format!("cannot use '{}': {why}", show::name(typed)));
        let (scheme, authority, bytes) = parse(typed.as_bytes());
        let path = Path::new(OsStr::from_bytes(if bytes.is_empty() {
            b"/"
        } else {
            bytes
        }));
        let (cluster, path) = match (scheme.as_str(), authority.as_str()) {
            ("", _) if bytes.is_empty() => return Err(refuse("the path is empty")),
            ("" | "file", "" | "localhost") => (None, path.to_owned()),
            ("file", _) => return Err(refuse("a file: URI has three slashes, as in file:///data")),
            ("hdfs", _) => (Some(authority), path.to_owned()),
            ("viewfs", table) => {
                let (authority, path) = hdfs::follow_mount(table, path, &self.hdfs)?;
                (Some(authority), path)
            }
            _ => {
                return Err(refuse(
                    "only local paths, file:, hdfs: and viewfs: are supported",
                ));
            }
        };
        Ok((self.connect(cluster.as_deref())?, path))
    }

    /// The HDFS of this authority, or else local disk.
    fn connect(&self, cluster: Option<&str>) -> Result<Arc<dyn Storage>> {
        let typed = cluster.map_or(String::new(), |authority| format!("hdfs://{authority}"));
        let mut connected = self.connected.lock().unwrap();
        if let Some(storage) = connected.get(&typed) {
            return Ok(storage.clone());
        }
        let storage = match cluster {
            None => Arc::new(Local::new()),
            Some(authority) => {
                let uris = connected.values().map(|storage| &storage.traits().uri);
                let others = uris.filter_map(|uri| uri.strip_prefix("hdfs://"));
                hdfs::connect(authority, &Vec::from_iter(others), &self.hdfs)?
            }
        };
        let canonical = connected.entry(storage.traits().uri.clone());
        let layered = || self.layer.iter().fold(storage, |inner, wrap| wrap(inner));
        let storage = canonical.or_insert_with(layered).clone();
        connected.insert(typed, storage.clone());
        Ok(storage)
    }
}

/// A [`Location::uri`] without its storage.
pub fn path_in_uri(uri: &OsStr) -> &Path {
    OsStr::from_bytes(parse(uri.as_bytes()).2).as_ref()
}

/// Scheme, authority and path. `12:30/a` and `logs:old` are local names, not URIs.
fn parse(typed: &[u8]) -> (String, String, &[u8]) {
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    let colon = (typed.iter()).position(|b| !b.is_ascii_alphanumeric() && !b"+-.".contains(b));
    let (scheme, rest) = typed.split_at(colon.unwrap_or(0));
    let scheme = text(scheme).to_lowercase();
    let known = ["file", "hdfs", "viewfs"].contains(&scheme.as_str());
    match rest {
        [b':', b'/', b'/', rest @ ..] if scheme.starts_with(char::is_alphabetic) => {
            let slash = rest.iter().position(|&b| b == b'/');
            let (authority, path) = rest.split_at(slash.unwrap_or(rest.len()));
            (scheme, text(authority), path)
        }
        [b':', b'/', ..] if known => (scheme, String::new(), &rest[1..]),
        _ => (String::new(), String::new(), typed),
    }
}
