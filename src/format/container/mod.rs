//! Containers, in which a job still sees each source whole and by name.

pub mod har;
pub(super) mod sequence;
#[cfg(test)]
mod tests;

use std::os::unix::ffi::OsStringExt;
use std::sync::Arc;

use super::records::{UNIT_LIMIT, within};
use super::{
    CHUNK, Format, FormatOptions, Input, Kind, Merger, Name, Piece, Reading, Source, Stored, Unit,
};
use crate::Result;

/// The kind of every source of a run, if the options name a container.
pub(super) fn kind(options: &FormatOptions) -> Option<Kind> {
    let format = options.format.filter(|format| format.is_container())?;
    let codec = options.compress.filter(|_| format == Format::Sequence);
    Some(Kind {
        codec: codec.unwrap_or_default(),
        ..Kind::plain(format)
    })
}

/// Opens a file as a member. It is read whole, whatever is wanted: the tail of a file is no file.
pub(super) fn open(
    kind: Kind,
    name: Name,
    input: Input,
    options: &FormatOptions,
    reading: Reading,
) -> Result<Box<dyn Source>> {
    reading.require_closed()?;
    let path = name.dir.join(name.base).into_os_string().into_vec();
    if kind.format == Format::Har {
        har::check_path(&path)?;
    } else {
        within(input.size(), UNIT_LIMIT, "as a SequenceFile's value it")?;
    }
    Ok(Box::new(Member {
        kind,
        level: options.level,
        path,
        input,
        next: Some(0),
        whole_crc: None,
    }))
}

struct Member {
    kind: Kind,
    level: Option<i32>,
    path: Vec<u8>,
    input: Input,
    next: Option<u64>,
    whole_crc: Option<u32>,
}

impl Source for Member {
    fn kind(&self) -> &Kind {
        &self.kind
    }

    fn merger(&self) -> Result<Arc<dyn Merger>> {
        Ok(match self.kind.format {
            Format::Har => Arc::new(har::Parts),
            _ => Arc::new(sequence::Members {
                codec: self.kind.codec,
                level: self.level,
            }),
        })
    }

    fn next_piece(&mut self) -> Result<Option<Piece>> {
        let Some(start) = self.next else {
            return Ok(None);
        };
        let (size, archived) = (self.input.size(), self.kind.format == Format::Har);
        let end = match self.input {
            Input::Ranged(_) if archived => size.min(start + CHUNK),
            _ => size,
        };
        let data = self.input.read(start..end)?;
        let crc = crc32fast::hash(&data);
        self.next = (end < size).then_some(end);
        self.whole_crc = (start == 0).then_some(crc);
        let key = sequence::Key(std::mem::take(&mut self.path));
        Ok(Some(Piece {
            span: start..end,
            crc,
            data,
            extent: if archived { end - start } else { 1 },
            detail: (!archived).then(|| Arc::new(key) as _),
            ..Piece::default()
        }))
    }

    fn finish(self: Box<Self>) -> Result<Stored> {
        Ok(Stored {
            crc: self.whole_crc.map_or_else(|| self.input.crc(), Ok)?,
            held_back: false,
            unit: Unit::Stored,
        })
    }
}
