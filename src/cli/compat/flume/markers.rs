//! The tracker directory of a spooling-directory source.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fs, io};

use combiner::{Candidate, show};

/// The empty files by which `trackingPolicy = tracker_dir` says what is done.
#[derive(Clone)]
pub struct Markers {
    pub dir: PathBuf,
    pub suffix: String,
}

impl Markers {
    fn path(&self, file: Candidate) -> PathBuf {
        let mut name = file.name.to_owned();
        name.push(&self.suffix);
        self.dir.join(file.dir).join(name)
    }

    /// A marker that is older than its file is of an earlier file with that name.
    pub fn has(&self, file: Candidate) -> bool {
        let marked = |marker: fs::Metadata| (marker.mtime(), marker.mtime_nsec());
        let changed = (file.mtime / 1_000_000_000, file.mtime % 1_000_000_000);
        // Ours are dated 1970, so that only the ledger decides about what we deliver.
        fs::metadata(self.path(file)).is_ok_and(|marker| marked(marker) >= changed)
    }

    pub fn mark(&self, file: Candidate) -> io::Result<()> {
        let path = self.path(file);
        let marked = fs::create_dir_all(self.dir.join(file.dir))
            .and_then(|()| fs::File::create(&path)?.set_modified(std::time::UNIX_EPOCH));
        marked.map_err(|error| {
            io::Error::other(format!("cannot create {}: {error}", show::name(path)))
        })
    }
}
