//! What stays fixed while a directory is worked on.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use crate::destination::commit::Disposal;
use crate::ledger::Purpose;
use crate::plan::Router;
use crate::scan::tables::RefusedTables;
use crate::scan::{Dir, FileId, Index, Listing, Root, protected};
use crate::storage::{FileKind, Location, Stores};
use crate::{Control, Error, Result, names};

/// What becomes of sources once they are packed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Sources {
    /// They stay, and later runs know them.
    Keep,
    /// They are deleted.
    Delete,
    /// They go to HDFS's trash.
    Trash,
    /// They move into this directory, under their relative paths.
    Move(OsString),
    /// They get this suffix, and files that have it are passed over.
    Rename(String),
}

/// What numbered outputs are called.
#[derive(Clone)]
pub struct OutputNames {
    pub prefix: String,
    pub suffix: Option<String>,
    /// Whether the user has chosen the outputs' codec.
    pub recompresses: bool,
    /// Whether what `--group-by` captures stands before the prefix.
    pub has_captures: bool,
}

/// What a run does about the outputs of earlier ones.
#[derive(Clone, Copy, PartialEq)]
pub enum Rerun {
    /// It adds to them, unless the sources are a dataset that has been written anew.
    Add,
    /// It adds to them in any case.
    Append,
    /// It packs everything again and replaces them, unless that would drop data.
    Overwrite,
    /// It replaces them if the sources have changed, or if that is `forced`.
    Replace { forced: bool },
}

impl Rerun {
    pub fn replaces_outputs(self) -> bool {
        matches!(self, Self::Overwrite | Self::Replace { .. })
    }

    pub(super) fn is_forced(self) -> bool {
        self == Self::Replace { forced: true }
    }
}

pub struct DirectoryOptions {
    pub root: Location,
    /// Where the sources come from.
    pub roots: Vec<Root>,
    pub purpose: Purpose,
    pub names: OutputNames,
    pub sources: Sources,
    /// The directory of [`Sources::Move`].
    pub archive: Option<Location>,
    pub error_dir: Option<Location>,
    pub state_dir: Option<Location>,
    pub rerun: Rerun,
    /// Whether outputs that went missing during a commit are lost, and not taken.
    pub repacks_missing: bool,
    /// Where each source goes, if that follows its time or its name.
    pub router: Option<Router>,
    /// Whether a copy that rotation has made of a source is that source.
    pub follows_rotation: bool,
    /// Whether rotation can take a source out of the selection.
    pub selects_by_name: bool,
    /// The outputs are containers, which hold only whole files.
    pub whole_files: bool,
    /// Each output is to equal its source, whatever that was merged from.
    pub replaces_copies: bool,
    pub protection: protected::Intent,
    /// The tables met so far that a compaction leaves out. One listing may hold a table's marker,
    /// and a later one its files.
    pub refused: Mutex<RefusedTables>,
    /// As in [`Settings`](crate::rewrite::Settings).
    pub quiet_period: Duration,
    pub memory: u64,
}

/// All that stays fixed for one listing.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub options: &'a DirectoryOptions,
    pub stores: &'a Stores,
    pub control: &'a Control,
    pub listing: &'a Listing,
    pub index: &'a Index<'a>,
}

/// The directories below the root to which some sources are routed. `None` stands for all.
pub(super) struct Areas(Option<HashSet<PathBuf>>);

impl Areas {
    pub fn has(&self, output: &Path) -> bool {
        let has_it = |dirs: &HashSet<_>| output.ancestors().any(|dir| dirs.contains(dir));
        self.0.as_ref().is_none_or(has_it)
    }
}

impl Scope<'_> {
    pub(super) fn areas(&self, files: impl Iterator<Item = FileId>) -> Areas {
        let of_router = |route: &Router| files.map(|file| route(self.listing, file).dir).collect();
        Areas(self.options.router.as_ref().map(of_router))
    }

    /// No file is removed that the user's names do not select.
    pub(super) fn disposes_of(&self, file: FileId) -> bool {
        self.options.disposes() && self.listing.file(file).has_selected_name()
    }
}

impl DirectoryOptions {
    pub fn is_in_place(&self) -> bool {
        self.purpose == Purpose::InPlace
    }

    pub fn disposes(&self) -> bool {
        self.sources != Sources::Keep
    }

    /// Whether no copy of a source is kept for good.
    pub fn destroys(&self) -> bool {
        matches!(self.sources, Sources::Delete | Sources::Trash)
    }

    pub fn check_places(&self) -> Result<()> {
        if self
            .root
            .stat()?
            .is_some_and(|stat| stat.kind != FileKind::Dir)
        {
            return Err(Error::refused(format!(
                "cannot write into {}: it is not a directory",
                self.root
            )));
        }
        for Root { base, .. } in &self.roots {
            if self.sources == Sources::Trash {
                trash_for(base)?;
            }
            if (self.error_dir.as_ref()).is_some_and(|dir| dir.contains(base)) {
                return Err(Error::usage(format!(
                    "the error directory must be apart from the sources in {base}"
                )));
            }
            if self
                .archive
                .as_ref()
                .is_some_and(|archive| archive.contains(base))
            {
                return Err(Error::usage(format!(
                    "--sources move: needs a directory apart from the sources in {base}"
                )));
            }
        }
        let Some(archive) = &self.archive else {
            return Ok(());
        };
        let below = archive.path.strip_prefix(&self.root.path).ok();
        let in_view = below.is_some_and(|below| {
            !below
                .iter()
                .any(|dir| names::is_hidden(dir) && !names::is_partition(dir))
        });
        if in_view
            && archive.shares_storage(&self.root)
            && (self.is_in_place() || archive.contains(&self.root))
        {
            return Err(Error::usage(format!(
                "sources moved to {archive} would be read together with the outputs, which would \
                 double their rows; choose a directory outside {}",
                self.root
            )));
        }
        Ok(())
    }

    /// What becomes of the packed sources in `dir`, unless they stay.
    pub(super) fn disposal(&self, dir: &Dir) -> Result<Disposal> {
        Ok(match (&self.sources, &self.archive) {
            (_, Some(archive)) => Disposal::Move(archive.join(&dir.relative).uri()),
            (Sources::Trash, _) => Disposal::Move(trash_for(&dir.location)?.uri()),
            (Sources::Rename(suffix), _) => Disposal::Rename(suffix.clone()),
            _ => Disposal::Delete,
        })
    }
}

/// Where the files of `dir` go when they are trashed.
fn trash_for(dir: &Location) -> Result<Location> {
    dir.in_trash()?.ok_or_else(|| {
        Error::usage(format!(
            "{dir} has no trash, which only HDFS with fs.trash.interval has; give --sources move:DIR"
        ))
    })
}
