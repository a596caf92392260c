//! What a power cut does to the content of files. Names are taken to survive it.

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Mutex;

/// The files that commands have written and not synced, by inode, since they may be renamed.
/// Each is held open so that its inode is not given to another file.
#[derive(Default)]
pub struct Unsynced(Mutex<HashMap<u64, File>>);

impl Unsynced {
    /// Takes note of a storage call that is about to be made.
    pub fn note(&self, operation: &str, path: &Path) {
        if let ("write" | "finish" | "sync", Ok(file)) = (operation, File::open(path)) {
            let (inode, mut files) = (file.metadata().unwrap().ino(), self.0.lock().unwrap());
            match operation {
                "sync" => files.remove(&inode),
                _ => files.insert(inode, file),
            };
        }
    }

    /// Cuts each unsynced file below `root` in half, and says how many there were.
    pub fn lose(&self, root: &Path) -> usize {
        let unsynced = std::mem::take(&mut *self.0.lock().unwrap());
        let mut lost = 0;
        for entry in walkdir::WalkDir::new(root) {
            let path = entry.unwrap().into_path();
            let metadata = fs::metadata(&path).unwrap();
            if unsynced.contains_key(&metadata.ino()) {
                let file = File::options().write(true).open(path).unwrap();
                file.set_len(metadata.len() / 2).unwrap();
                lost += 1;
            }
        }
        lost
    }
}
