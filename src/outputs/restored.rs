//! Writing one extracted file, without replacing any.

use super::originals::Original;
use crate::storage::{Attributes, Blocks, Location, Sink, Temporary};
use crate::{Error, ErrorKind, Result};

/// A file on its way back. A small one is held until it has been checked; a large one is written
/// under a hidden name.
pub struct Restored {
    target: Location,
    held: Option<Vec<u8>>,
    staged: Option<(Box<dyn Sink>, Temporary)>,
    hasher: crc32fast::Hasher,
}

impl Restored {
    pub fn new(target: Location) -> Self {
        let (held, staged, hasher) = Default::default();
        Self {
            target,
            held,
            staged,
            hasher,
        }
    }

    pub fn write(&mut self, chunk: Vec<u8>) -> Result<()> {
        let Some(previous) = self.held.replace(chunk) else {
            return Ok(());
        };
        if self.staged.is_none() {
            let file = Temporary::within(&self.target.parent());
            self.staged = Some((file.storage.create(&file.path, Blocks::default())?, file));
        }
        self.hasher.update(&previous);
        self.staged
            .as_mut()
            .map_or(Ok(()), |(sink, _)| sink.write(&[previous.into()]))
    }

    /// False if the same content is there already.
    pub fn finish(mut self, file: &Original) -> Result<bool> {
        let (target, rest) = (
            &self.target,
            bytes::Bytes::from(self.held.unwrap_or_default()),
        );
        let complete = |(mut sink, staged): (Box<dyn Sink>, Temporary)| {
            sink.write(std::slice::from_ref(&rest))?;
            sink.finish(&Attributes {
                mode: Some(file.mode & 0o777),
                mtime: Some(file.mtime),
                ..Attributes::default()
            })?;
            Result::<_>::Ok(staged)
        };
        let placed = match self.staged {
            Some(staged) => {
                complete(staged).and_then(|staged| staged.rename_to(&target.path).map(|()| staged))
            }
            None => (target.storage.create(&target.path, Blocks::default()))
                .and_then(|sink| complete((sink, Temporary::new(target.clone())))),
        };
        match placed.map(|mut file| file.keep()) {
            Err(error) if error.is(ErrorKind::AlreadyExists) => {
                self.hasher.update(&rest);
                let same = target.matches(file.size(), self.hasher.finalize());
                let taken = || {
                    Error::refused(format!(
                        "{target} exists with other content, and is not overwritten"
                    ))
                };
                same.unwrap_or(false).then_some(false).ok_or_else(taken)
            }
            placed => placed.map(|()| true),
        }
    }
}
