//! What a copy can be asked to do.

use std::ffi::OsString;
use std::str::FromStr;

use crate::memory::LEAST_MEMORY;
use crate::{Error, Result, show};

/// What to copy, where to, and how. The flags named here are those of DistCp.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CopyOptions {
    /// Files, directories or globs, as local paths or URIs.
    pub sources: Vec<OsString>,
    /// `-f`: a file that lists the sources instead, one a line.
    pub source_list: Option<OsString>,
    /// The file or directory to copy to.
    pub target: OsString,
    /// What to do about files that the target has already.
    pub existing: Existing,
    /// `-delete`: remove what the target has and the sources lack.
    pub delete: bool,
    /// `-filters`: a file of regular expressions for the URIs to leave out, one a line.
    pub filters: Option<OsString>,
    /// `-p`: the attributes that copies keep.
    pub preserve: Preserve,
    /// `-atomic`: the target appears complete, in one step.
    pub atomic: bool,
    /// `-tmp`: where an atomic copy is built, instead of beside the target.
    pub work_dir: Option<OsString>,
    /// `-i`: a source that cannot be read does not make the run a failure.
    pub ignore_unreadable: bool,
    /// `-skipcrccheck`: compare no content, neither before copying nor after.
    pub skip_checksums: bool,
    /// `-m`: how many files to copy at once.
    pub copiers: Option<usize>,
    /// `-bandwidth`: bytes per second for each copier.
    pub bandwidth: Option<u64>,
    /// Copy on a cluster's nodes. `copiers` and `bandwidth` are then those of each map.
    pub engine: Option<crate::MapReduce>,
    /// As in [`PackOptions`](crate::PackOptions::memory).
    pub memory: Option<u64>,
    /// Plan, and change nothing.
    pub dry_run: bool,
}

/// What becomes of a file that the target has already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Existing {
    /// It stays.
    #[default]
    Keep,
    /// `-update`: it is replaced if it differs. A directory's contents land in the target itself.
    Update,
    /// `-overwrite`: it is replaced. A directory's contents land in the target itself.
    Overwrite,
}

/// The attributes that copies keep. It parses from the letters of DistCp's `-p`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Preserve {
    /// `r`
    pub replication: bool,
    /// `b`
    pub block_size: bool,
    /// `u`
    pub user: bool,
    /// `g`
    pub group: bool,
    /// `p`
    pub permissions: bool,
    /// `a`: access ACLs.
    pub acls: bool,
    /// `t`: the times of the last modification and access.
    pub times: bool,
}

impl FromStr for Preserve {
    type Err = Error;

    fn from_str(letters: &str) -> Result<Self> {
        if let Some(letter) = letters.chars().find(|&c| !"rbugpcat".contains(c)) {
            let what = match letter {
                'x' => "extended attributes cannot be kept",
                'e' => "erasure-coding policies cannot be kept",
                _ => "there is no such attribute",
            };
            let letter = show::name(letter.to_string());
            return Err(Error::usage(format!(
                "-p{letter}: {what}; -p takes the letters rbugpcat"
            )));
        }
        Ok(Self {
            replication: letters.contains('r'),
            block_size: letters.contains(['b', 'c']),
            user: letters.contains('u'),
            group: letters.contains('g'),
            permissions: letters.contains(['p', 'a']),
            acls: letters.contains('a'),
            times: letters.contains('t'),
        })
    }
}

impl CopyOptions {
    /// The rate at which one process may copy so many `files`.
    pub fn total_bandwidth(&self, files: usize) -> Option<u64> {
        /// As many as DistCp has by default.
        const USUAL_COPIERS: usize = 20;
        let copiers = match self.engine {
            Some(_) => 1,
            None => self.copiers.unwrap_or(USUAL_COPIERS).min(files).max(1),
        };
        (self.bandwidth).map(|each| each.saturating_mul(copiers as u64))
    }

    pub(crate) fn check(&self) -> Result<()> {
        let problem = if self.sources.is_empty() && self.source_list.is_none() {
            "give a source and a target, as in: combiner copy SRC DST"
        } else if !self.sources.is_empty() && self.source_list.is_some() {
            "-f lists the sources, so the target must be the only path"
        } else if self.delete && self.existing == Existing::Keep {
            "-delete needs -update or -overwrite"
        } else if self.atomic && self.existing == Existing::Update {
            "-atomic makes a new target, so it cannot go with -update"
        } else if self.memory.is_some_and(|memory| memory < LEAST_MEMORY) {
            "--memory must be at least 32 MB"
        } else if self.work_dir.is_some() && !self.atomic {
            "-tmp needs -atomic"
        } else {
            return Ok(());
        };
        Err(Error::usage(problem))
    }
}
