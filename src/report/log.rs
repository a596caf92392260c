//! `-log`: a line for each file that was not copied, in DistCp's words.

use std::ffi::OsStr;
use std::sync::{Arc, Mutex};

use super::dir::ReportDir;
use crate::storage::Stores;
use crate::{FileEvent, FileListener, FileStatus, Result, names, show};

/// Lines go to a file once they take this much memory.
const BYTES_A_FILE: usize = 32 << 20;

/// DistCp's log of a copy. It is used as a [`Report`](crate::Report) is.
pub struct Log(Arc<Mutex<Lines>>);

struct Lines {
    output: ReportDir,
    verbose: bool,
    text: String,
}

impl Log {
    /// A log in `dir`. A `verbose` one also has the files that were copied.
    pub fn create(dir: impl AsRef<OsStr>, verbose: bool, stores: &Stores) -> Result<Self> {
        let (output, text) = (ReportDir::new(stores.locate(dir)?), String::new());
        output.dir.create_durably()?;
        let lines = Lines {
            output,
            verbose,
            text,
        };
        Ok(Self(Arc::new(Mutex::new(lines))))
    }

    /// Takes the run's events.
    pub fn listener(&self) -> Arc<FileListener> {
        let lines = self.0.clone();
        Arc::new(move |event| lines.lock().unwrap().add(event))
    }

    /// Writes what is left. Fails if any part of the log could not be written.
    pub fn finish(self) -> Result<()> {
        let lines = &mut *self.0.lock().unwrap();
        lines.flush();
        lines.output.outcome()
    }
}

impl Lines {
    fn add(&mut self, event: &FileEvent) {
        let (file, size) = (&event.file, event.listed.map_or(0, |(v, _)| v.size));
        let detail = |label: &str| match event.target.as_ref().filter(|_| self.verbose) {
            Some(target) => {
                format!("{label}: source={file}, size={size} --> target={target}, size={size}\n")
            }
            None => String::new(),
        };
        let reason = show::name(event.reason.unwrap_or_default());
        self.text += &match event.status {
            FileStatus::Copied => detail("FILE_COPIED"),
            FileStatus::Unchanged => format!("SKIP: {file}\n{}", detail("FILE_SKIPPED")),
            FileStatus::Skipped => format!("SKIP: {file}\n"),
            FileStatus::Failed => format!("FAIL: {file} - {reason}\n"),
            _ => return,
        };
        self.output.admit(event);
        if self.text.len() >= BYTES_A_FILE {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let name = format!("part-m-{}", names::fresh_id());
        let text = std::mem::take(&mut self.text).into_bytes();
        self.output.put_or_remember(name.as_ref(), Ok(text));
    }
}
