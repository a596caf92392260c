//! One root's ledger: finding it, reading it all, and keeping its files few.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use serde::{Deserialize, Serialize};

use super::amendments::Amendments;
use super::files::{LedgerFiles, ManifestFile, NOTES, POINTER, VERSION_MARK, manifest_name};
use super::json::{put_json, read_json, to_json};
use super::manifest::{self, ManifestWriter, NameFilter};
use super::record::{Entry, Visit};
use crate::storage::{Attributes, Location, Lock, Stores};
use crate::{Error, Result, names, show};

pub const PRIVATE: u32 = 0o600;
/// More manifests than this are merged.
const MOST_MANIFESTS: usize = 6;

#[derive(Serialize, Deserialize)]
struct Pointer {
    #[serde(with = "crate::spell::path")]
    state_dir: OsString,
}

/// Changes whenever what [`Ledger::read`] gives does.
#[derive(Default, PartialEq)]
pub struct Revision(u64, Vec<OsString>);

/// The ledger of one output root.
#[derive(Clone)]
pub struct Ledger<'a> {
    pub stores: &'a Stores,
    pub root: Location,
    /// Where the manifests are.
    pub state: Location,
}

impl<'a> Ledger<'a> {
    /// The ledger of `root`, if it has one.
    pub fn find(stores: &'a Stores, root: &Location) -> Result<Option<Self>> {
        let home = root.join(names::LEDGER);
        if !home.exists()? {
            return Ok(None);
        }
        let state = match read_json::<Pointer>(&home.join(POINTER))? {
            Some(pointer) => stores.locate(pointer.state_dir)?,
            None => home,
        };
        let root = root.clone();
        Ok(Some(Self {
            stores,
            root,
            state,
        }))
    }

    /// Keeps the manifests in a folder of their own under `dir`, which many roots can share.
    pub fn keep_state_in(&mut self, dir: &Location) -> Result<()> {
        let home = self.root.join(names::LEDGER);
        if self.state.shares_storage(dir) && self.state.path.parent() == Some(&dir.path) {
            return Ok(());
        }
        if self.state.uri() != home.uri() || !self.files()?.manifests.is_empty() {
            return Err(Error::refused(format!(
                "the manifests of {} are in {}; leave out --state-dir to go on using them",
                self.root, self.state
            )));
        }
        let name = show::name(self.root.path.file_name().unwrap_or_default());
        let label: String = name
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(40)
            .collect();
        let state = dir.join(format!(
            "{label}-{:08x}",
            crc32fast::hash(self.root.uri().as_bytes())
        ));
        state.create_durably()?;
        let pointer = Pointer {
            state_dir: state.uri(),
        };
        put_json(&home.join(POINTER), &pointer, self.public_mode())?;
        self.state = state;
        Ok(())
    }

    /// Fails if the directory that `--state-dir` put the manifests in is gone.
    pub fn check_state(&self) -> Result<()> {
        let (root, state) = (&self.root, &self.state);
        let gone = format!("the manifests of {root} were kept in {state}, which does not exist");
        (state.exists()?.then_some(())).ok_or_else(|| Error::bad_data(gone))
    }

    /// To be called before a manifest is written. Even a torn mark does its job.
    pub fn mark_version(&self) -> Result<()> {
        let (mark, version) = (self.state.join(VERSION_MARK), manifest::VERSION);
        if mark.exists()? {
            return Ok(());
        }
        let text = to_json(&format!("format version {version} needs a newer combiner"))?;
        mark.write(text, &Attributes::with_mode(self.public_mode()))
    }

    pub fn public_mode(&self) -> u32 {
        0o644 & !self.state.storage.traits().umask
    }

    pub fn files(&self) -> Result<LedgerFiles> {
        LedgerFiles::list(&self.state)
    }

    /// Whether a commit has been begun and not finished.
    pub fn is_interrupted(&self) -> Result<bool> {
        Ok(!self.files()?.intents.is_empty())
    }

    pub fn revision(&self) -> Result<Revision> {
        let files = self.files()?;
        Ok(Revision(files.next_commit() - 1, files.notes))
    }

    /// How many commits there have been, and the size of their manifests.
    pub fn extent(&self) -> Result<(u64, u64)> {
        let files = self.files()?;
        let bytes = files.manifests.iter().map(|manifest| manifest.size).sum();
        Ok((files.next_commit() - 1, bytes))
    }

    /// Calls `each` with every output and source, oldest first.
    pub fn read(&self, filter: NameFilter, each: &mut Visit) -> Result<()> {
        let files = self.files()?;
        let amendments = self.with_notes(Amendments::default(), &files)?;
        self.read_amended(&files.manifests, &amendments, filter, each)
    }

    fn read_amended(
        &self,
        manifests: &[ManifestFile],
        amendments: &Amendments,
        filter: NameFilter,
        each: &mut Visit,
    ) -> Result<()> {
        let amended = &mut |entry: Entry| amendments.apply(entry).map_or(Ok(()), &mut *each);
        let mut files = manifests.iter().map(|file| self.state.join(&file.name));
        files.try_for_each(|file| manifest::read(&file, filter, amended))
    }

    /// Leaves a note, or leaves it again: `id` is that of the commit which it tells of.
    pub fn leave_note(&self, id: &str, note: &Amendments) -> Result<()> {
        put_json(
            &self.state.join(format!("{NOTES}{id}")),
            note,
            self.public_mode(),
        )
    }

    pub(super) fn with_notes(
        &self,
        mut all: Amendments,
        files: &LedgerFiles,
    ) -> Result<Amendments> {
        for name in &files.notes {
            all.add_note(read_json(&self.state.join(name))?.unwrap_or_default());
        }
        Ok(all)
    }

    /// Works `amendments` and any notes into the manifests, brings those of version 1 up to date,
    /// and merges manifests if there are many.
    pub fn compact(&self, amendments: Amendments, lock: &dyn Lock) -> Result<()> {
        let files = self.files()?;
        let amendments = self.with_notes(amendments, &files)?;
        let is_outdated = files.manifests.iter().any(ManifestFile::is_version1);
        let merged = match amendments.changes_records() || is_outdated {
            true => &files.manifests[..],
            false => newest_to_merge(&files.manifests),
        };
        if !merged.is_empty() || !amendments.known.is_empty() {
            let mut writer = self.new_manifest(&names::fresh_id())?;
            self.read_amended(merged, &amendments, None, &mut |entry| writer.entry(entry))?;
            let mut mode = merged.iter().fold(0o644, |mode, file| mode & file.mode);
            for known in &amendments.known {
                writer.output(known.output.clone());
                for (dir, source) in &known.sources {
                    writer.source(dir, source)?;
                    if dir.closed || source.mode & 0o004 == 0 {
                        mode = PRIVATE;
                    }
                }
            }
            let staged = writer.finish(mode)?;
            staged.sync()?;
            lock.check()?;
            let first = merged
                .first()
                .map_or(files.next_commit(), |oldest| oldest.first);
            self.state
                .join(manifest_name(first, files.next_commit()))
                .install(staged)?;
        }
        let spent = merged.iter().map(|file| &file.name).chain(&files.notes);
        (self.state).remove_all(&Vec::from_iter(
            spent.map(|name| self.state.path.join(name)),
        ))
    }

    /// Keeps the manifests few in the course of a long run, without going over the old ones.
    pub fn compact_if_crowded(&self, lock: &dyn Lock) -> Result<()> {
        let files = self.files()?;
        match files.manifests.len() + files.notes.len() > 16 * MOST_MANIFESTS {
            true => self.compact(Amendments::default(), lock),
            false => Ok(()),
        }
    }

    pub fn new_manifest(&self, id: &str) -> Result<ManifestWriter> {
        ManifestWriter::create(self.state.join(names::staged(id)))
    }
}

/// An old manifest is merged only with as much newer data, so that few records are copied often.
fn newest_to_merge(manifests: &[ManifestFile]) -> &[ManifestFile] {
    if manifests.len() <= MOST_MANIFESTS {
        return &[];
    }
    let mut start = MOST_MANIFESTS - 1;
    let size_from = |start: usize| manifests[start..].iter().map(|m| m.size).sum::<u64>();
    while start > 0 && manifests[start - 1].size <= size_from(start) {
        start -= 1;
    }
    &manifests[start..]
}
