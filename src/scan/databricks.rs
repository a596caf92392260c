//! Databricks' transaction markers, by which its readers pass over some files of a directory.

use std::collections::HashSet;
use std::ffi::OsStr;

use serde::Deserialize;

use super::index_files;
use crate::Result;
use crate::storage::Location;

/// The content of a `_committed_ID`.
#[derive(Default, Deserialize)]
struct Commit {
    #[serde(default)]
    removed: Vec<String>,
}

pub struct Commits {
    removed: HashSet<String>,
    /// The ids that have a `_started_ID` and no `_committed_ID`.
    unfinished: HashSet<String>,
}

impl Commits {
    pub fn read(markers: &[Location]) -> Result<Self> {
        let (mut removed, mut started, mut committed) =
            (HashSet::new(), HashSet::new(), Vec::new());
        for marker in markers {
            let name = marker
                .path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy();
            started.extend(name.strip_prefix("_started_").map(String::from));
            // A marker that is still being written commits nothing.
            if let Some(id) = name.strip_prefix("_committed_")
                && let Ok(commit) = serde_json::from_slice::<Commit>(&index_files::content(marker)?)
            {
                removed.extend(commit.removed);
                committed.push(id.to_owned());
            }
        }
        for id in committed {
            started.remove(&id);
        }
        Ok(Self {
            removed,
            unfinished: started,
        })
    }

    /// Whether Databricks reads no rows from the file of this name.
    pub fn hide(&self, name: &OsStr) -> bool {
        let name = name.to_string_lossy();
        let id = name
            .split_once("-tid-")
            .and_then(|(_, rest)| rest.split('-').next());
        self.removed.contains(&*name) || id.is_some_and(|id| self.unfinished.contains(id))
    }
}
