//! Choosing files by name and age.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use globset::{Glob, GlobBuilder};
use jiff::Timestamp;
use regex::RegexSet;

use crate::names::{is_hidden, is_hidden_dir};
use crate::outcome::Reason;
use crate::{Error, Result, show};

const UNFINISHED: [&str; 5] = ["._COPYING_", ".tmp", ".inprogress", ".part", ".filepart"];

/// Which files a command works on.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Selection {
    /// Directories, files or globs, as local paths or URIs.
    pub paths: Vec<OsString>,
    /// Base-name globs, of which a file must match one. With none, every name matches.
    pub names: Vec<String>,
    /// Base-name globs for files and directories to pass over.
    pub exclude: Vec<String>,
    /// Whether to descend into subdirectories.
    pub recursive: bool,
    /// Whether to take hidden names and unfinished uploads too.
    pub hidden: bool,
    /// Take only files last modified at least this long ago.
    pub min_age: Option<Duration>,
    /// Take only files last modified at most this long ago.
    pub max_age: Option<Duration>,
    /// Take only the files of directories that have a file of this name, or whose table has.
    pub wait_for: Option<OsString>,
}

/// Globs over base names.
#[derive(Clone, Debug)]
pub struct NameSet {
    globs: RegexSet,
    patterns: Vec<String>,
}

impl NameSet {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let glob = |pattern: &String| {
            let invalid = |why: &str| {
                Error::usage(format!(
                    "cannot use the glob '{}': {why}",
                    show::name(pattern)
                ))
            };
            if pattern.contains('/') {
                return Err(invalid(
                    "it is matched against base names, which have no '/'",
                ));
            }
            let glob = GlobBuilder::new(pattern).backslash_escape(true).build();
            glob.map_err(|error| invalid(&error.kind().to_string()))
        };
        let globs = patterns.iter().map(glob).collect::<Result<Vec<_>>>()?;
        Ok(Self {
            globs: RegexSet::new(globs.iter().map(over_characters)).map_err(Error::usage)?,
            patterns: patterns.to_vec(),
        })
    }

    pub fn has(&self, name: &OsStr) -> bool {
        !self.globs.is_empty() && self.globs.is_match(&name.to_string_lossy())
    }

    /// With no globs at all, every name is admitted.
    pub fn admits(&self, name: &OsStr) -> bool {
        self.globs.is_empty() || self.has(name)
    }

    /// Whether a glob that matches `name` also has the property `plain`.
    fn spells_out(&self, name: &OsStr, plain: impl Fn(&str) -> bool) -> bool {
        let mut matching = self.globs.matches(&name.to_string_lossy()).into_iter();
        matching.any(|index| plain(&self.patterns[index]))
    }

    /// Whether `name` is hidden and no glob plainly asks for it.
    pub fn hides(&self, name: &OsStr) -> bool {
        is_hidden(name) && !self.spells_out(name, |glob| is_hidden(glob.as_ref()))
    }
}

/// A glob's regex works on bytes, and spells those beyond ASCII as `\xNN`. In this one, `?` and
/// `[..]` stand for a character, as in a shell.
fn over_characters(glob: &Glob) -> String {
    let (mut regex, mut rest) = (b"(?s)".to_vec(), glob.regex().trim_start_matches("(?-u)"));
    while let Some((before, escape)) = rest.split_once('\\') {
        regex.extend(before.bytes());
        let digits = escape.strip_prefix('x').and_then(|hex| hex.get(..2));
        let byte = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        match byte {
            Some(byte) => regex.push(byte),
            None => regex.extend([b'\\', escape.as_bytes()[0]]),
        }
        rest = &escape[byte.map_or(1, |_| 3)..];
    }
    String::from_utf8_lossy(&regex).into_owned() + rest
}

/// A [`Selection`], ready to judge files.
pub struct Filter {
    names: NameSet,
    exclude: NameSet,
    hidden: bool,
    newest: i128,
    oldest: i128,
    pub recursive: bool,
    /// Whether to fill [`Listing::extras`](super::Listing::extras).
    pub extras: bool,
    /// Whether to fill [`Listing::passed_over`](super::Listing::passed_over).
    pub names_skipped: bool,
    /// Whether a ledger's files count like any others.
    pub ledgers: bool,
    /// Whether [`File::access`](super::File::access) must have the file's ACL.
    pub acls: bool,
    /// Whether to list the rotations of selected names too.
    pub lists_rotations: bool,
    /// Whether a log's rotations come oldest first.
    pub sorts_rotations: bool,
    /// Whether a directory that a job is writing waits.
    pub waits_for_jobs: bool,
    /// As [`Selection::wait_for`].
    pub marker: Option<OsString>,
}

impl Filter {
    pub fn new(selection: &Selection) -> Result<Self> {
        let now = Timestamp::now().as_nanosecond();
        let time = |age: Duration| now - age.as_nanos() as i128;
        let newest = selection.min_age.filter(|age| !age.is_zero());
        let (newest, oldest) = (
            newest.map_or(i128::MAX, time),
            selection.max_age.map_or(i128::MIN, time),
        );
        if newest < oldest {
            return Err(Error::usage(
                "--min-age is above --max-age, so no file can match",
            ));
        }
        let is_no_name = |name: &OsString| name.is_empty() || name.as_bytes().contains(&b'/');
        if selection.wait_for.as_ref().is_some_and(is_no_name) {
            return Err(Error::usage(
                "--wait-for takes a file's base name, such as _SUCCESS",
            ));
        }
        Ok(Self {
            names: NameSet::new(&selection.names)?,
            exclude: NameSet::new(&selection.exclude)?,
            hidden: selection.hidden,
            recursive: selection.recursive,
            extras: false,
            names_skipped: false,
            ledgers: false,
            acls: false,
            lists_rotations: false,
            sorts_rotations: false,
            waits_for_jobs: false,
            marker: selection.wait_for.clone(),
            newest,
            oldest,
        })
    }

    /// For walking a tree without examining any file.
    pub fn directories_only() -> Result<Self> {
        Self::new(&Selection {
            names: vec![crate::names::LEDGER.into()],
            recursive: true,
            ..Selection::default()
        })
    }

    pub fn matches(&self, name: &OsStr) -> bool {
        self.names.admits(name) && !self.excludes(name)
    }

    pub fn excludes(&self, name: &OsStr) -> bool {
        self.exclude.has(name)
    }

    pub fn hides_dir(&self, name: &OsStr, glob: Option<&NameSet>) -> bool {
        let is_asked_for = |glob: &NameSet| glob.spells_out(name, |g| is_hidden_dir(g.as_ref()));
        !self.hidden && is_hidden_dir(name) && !glob.is_some_and(is_asked_for)
    }

    /// Why a matching name is skipped, if it is. `glob` is the one from the path that found it.
    pub fn objection(&self, name: &OsStr, glob: Option<&NameSet>) -> Option<Reason> {
        let sets = || [Some(&self.names), glob].into_iter().flatten();
        if self.marker.as_deref() == Some(name) {
            return Some(Reason::Marker);
        } else if self.hidden {
            return None;
        }
        if sets().all(|set| set.hides(name)) {
            return Some(
                match name == "_SUCCESS" || crate::names::sidecar_owner(name).is_some() {
                    true => Reason::HadoopMarker,
                    false => Reason::Hidden,
                },
            );
        }
        let mut suffixes = UNFINISHED.iter();
        let suffix = suffixes.find(|suffix| name.as_bytes().ends_with(suffix.as_bytes()))?;
        let asked = sets().any(|set| set.spells_out(name, |glob| glob.ends_with(&suffix[1..])));
        (!asked).then_some(Reason::UnfinishedUpload)
    }

    /// Why a file last modified at `mtime` is skipped, if it is.
    pub fn age_objection(&self, mtime: i64) -> Option<Reason> {
        match i128::from(mtime) {
            mtime if mtime > self.newest => Some(Reason::TooYoung),
            mtime if mtime < self.oldest => Some(Reason::TooOld),
            _ => None,
        }
    }
}
