//! A work directory, which files pass through so that a caller's steps can see and change them.
//!
//! Every visible file there is ready to be copied, except while a journal says that one is being
//! prepared. Only the holder of the directory's lock touches either.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::options::Step;
use crate::destination::directory::leave_reason;
use crate::storage::{Attributes, FileKind, Location, Lock, Stores};
use crate::{Error, ErrorKind, Result};

const LOCK: &str = ".combiner-lock";
/// The name of the file in hand and those of the files before it, each ended by a NUL.
const JOURNAL: &str = ".combiner-preparing";

/// A file that has gone to the error directory, why, and its place there.
pub type Rejected = (Location, Error, Location);

/// The lock, and what recovery has rejected.
pub type Opened = (Box<dyn Lock>, Vec<Rejected>);

pub struct WorkDir<'a> {
    pub dir: &'a Location,
    pub error_dir: &'a Location,
    pub stores: &'a Stores,
}

impl WorkDir<'_> {
    /// Takes the lock, and deals with what a crash left. An unfinished file goes back to `origin`.
    pub fn open(&self, origin: &Location) -> Result<Opened> {
        let lock = self.dir.storage.lock(&self.dir.join(LOCK).path)?;
        let journal = self.dir.join(JOURNAL);
        let mut rejected = Vec::new();
        if journal.exists()? {
            let text = journal.read()?;
            let mut names = text.split(|&byte| byte == 0).map(OsStr::from_bytes);
            let in_hand = names.next().unwrap_or_default();
            let before = names.map(OsStr::to_owned).collect();
            let made = self.names_except(&before)?;
            // With the original gone, what the step made of it is all there is, and is copied.
            if text.ends_with(b"\0\0") && made.contains(in_hand) {
                let error = Error::bad_data(
                    "a work script was interrupted while making it; its source is tried again",
                );
                for name in made.iter().filter(|name| *name != in_hand) {
                    rejected.push(self.reject(self.dir.join(name), error.clone())?);
                }
                self.dir
                    .join(in_hand)
                    .rename_to(&origin.free_place(in_hand)?.path)?;
            }
            journal.remove()?;
        }
        Ok((lock, rejected))
    }

    fn names_except(&self, known: &HashSet<OsString>) -> Result<HashSet<OsString>> {
        let entries = self.dir.entries(|_| false)?.into_iter();
        let files = entries
            .filter(|entry| entry.kind == FileKind::File)
            .map(|entry| entry.name);
        Ok(files
            .filter(|name| !name.as_bytes().starts_with(b".") && !known.contains(name))
            .collect())
    }

    /// Brings a file in. `None` if it has gone, or its name is still taken here.
    pub fn admit(
        &self,
        source: &Location,
        prepare: Option<&Step>,
        complete: Option<&Location>,
    ) -> Result<Option<Vec<Rejected>>> {
        let name = source.path.file_name().unwrap_or_default();
        let (file, journal) = (self.dir.join(name), self.dir.join(JOURNAL));
        let mut before = HashSet::new();
        if prepare.is_some() {
            before = self.names_except(&before)?;
            if before.contains(name) {
                return Ok(None);
            }
            let names = [name]
                .into_iter()
                .chain(before.iter().map(OsString::as_os_str));
            let mut text: Vec<u8> = names
                .flat_map(|name| [name.as_bytes(), b"\0"].concat())
                .collect();
            text.push(0);
            journal.write(text.into(), &Attributes::with_mode(0o600))?;
            (self.dir.storage).sync_many(&[journal.path.clone(), self.dir.path.clone()])?;
        }
        let rejected = match (source.rename_to(&file.path), prepare) {
            (Err(e), _) if e.is(ErrorKind::NotFound) || e.is(ErrorKind::AlreadyExists) => None,
            (Err(error), _) => return Err(error),
            (Ok(()), None) => Some(Vec::new()),
            (Ok(()), Some(prepare)) => Some(self.prepare(&file, prepare, &before, complete)?),
        };
        if prepare.is_some() {
            journal.remove()?;
            self.dir.sync()?;
        }
        Ok(rejected)
    }

    /// Leaves only the step's answer in view: anything beside it would be delivered too.
    fn prepare(
        &self,
        file: &Location,
        step: &Step,
        before: &HashSet<OsString>,
        complete: Option<&Location>,
    ) -> Result<Vec<Rejected>> {
        let answer = match step(file).and_then(|uri| self.take_answer(&uri)) {
            Err(error) if !error.is(ErrorKind::BadData) => return Err(error),
            answer => answer,
        };
        let mut rejected = Vec::new();
        for name in self.names_except(before)? {
            let left = self.dir.join(&name);
            match (&answer, complete) {
                (Ok(answer), _) if answer.path == left.path => {}
                (Ok(_), Some(complete)) if left.path == file.path => {
                    left.rename_to(&complete.free_place(&name)?.path)?;
                }
                (Ok(answer), _) => {
                    let cause =
                        format!("the work script left it behind, and gave {answer} in its place");
                    rejected.push(self.reject(left, Error::bad_data(cause))?);
                }
                (Err(error), _) => rejected.push(self.reject(left, error.clone())?),
            }
        }
        Ok(rejected)
    }

    /// The file that a step has named, brought into the directory if it lies elsewhere.
    fn take_answer(&self, uri: &OsStr) -> Result<Location> {
        let answer = locate_answer(uri, self.dir, self.stores)?;
        let name = answer.path.file_name().unwrap_or_default();
        if answer
            .stat()?
            .is_none_or(|stat| stat.kind != FileKind::File)
            || name.as_bytes().starts_with(b".")
        {
            return Err(Error::bad_data(format!(
                "the work script gave {answer}, which is no visible file"
            )));
        }
        if answer.parent().path == self.dir.path {
            return Ok(answer);
        }
        let place = self.dir.free_place(name)?;
        answer.rename_to(&place.path).map(|()| place)
    }

    fn reject(&self, file: Location, error: Error) -> Result<Rejected> {
        let place = self
            .error_dir
            .free_place(file.path.file_name().unwrap_or_default())?;
        file.rename_to(&place.path)?;
        leave_reason(&place, &error, false);
        Ok((file, error, place))
    }
}

/// A step's answer, which must be on the storage of `beside`.
pub fn locate_answer(uri: &OsStr, beside: &Location, stores: &Stores) -> Result<Location> {
    match stores.locate(uri) {
        Ok(answer) if answer.shares_storage(beside) && answer.path.file_name().is_some() => {
            Ok(answer)
        }
        Ok(answer) => Err(Error::bad_data(format!(
            "a script gave {answer}, which is no file on the file system of {beside}"
        ))),
        Err(error) if error.is(ErrorKind::Usage) => Err(Error::bad_data(error)),
        Err(error) => Err(error),
    }
}
