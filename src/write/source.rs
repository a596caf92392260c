//! Opening one source, unless it has changed or is still being written.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::load::Lead;
use super::{Aside, Writer};
use crate::format::{self, CHUNK, Input, Kind, Name, Piece, Reading, Source};
use crate::plan::Item;
use crate::storage::{self, Reader};
use crate::{Error, ErrorKind, Result, show};

/// A source that is not to be written, or an error that is not the source's.
pub type Rejected = Result<Aside>;

pub struct Opened {
    pub source: Box<dyn Source>,
    /// Why an unfinished end of it has to wait, if it may still be growing.
    pub growing: Option<String>,
    pub reader: Option<Arc<dyn Reader>>,
}

pub fn open_large(
    writer: &Writer,
    item: Item,
    known: Option<&Kind>,
    cut: bool,
) -> Result<Opened, Rejected> {
    let file = writer.listing.location(item.file);
    let reader: Arc<dyn Reader> = file
        .storage
        .open(&file.path)
        .map_err(Aside::from_error)?
        .into();
    let state = check_unchanged(writer, item, &*reader)?;
    let shared = reader.clone();
    let input = Input::ranged(reader.size(), move |range| shared.read(range));
    let opened = open(writer, item, input, state, known, cut)?;
    let reader = Some(reader);
    Ok(Opened { reader, ..opened })
}

pub fn check_unchanged(
    writer: &Writer,
    item: Item,
    reader: &dyn Reader,
) -> Result<storage::Writer, Rejected> {
    let (version, state) = reader.inspect().map_err(Aside::from_error)?;
    if version != writer.file_ref(item.file).version || version.size != reader.size() {
        return Err(Ok(Aside::Skipped(Aside::CHANGED.into())));
    }
    Ok(state)
}

pub fn open(
    writer: &Writer,
    item: Item,
    input: Input,
    state: storage::Writer,
    known: Option<&Kind>,
    cut: bool,
) -> Result<Opened, Rejected> {
    let (settings, file) = (writer.settings, writer.listing.file(item.file));
    let growing = why_wait(state, file.version.mtime, settings.quiet_period);
    if let (Some(reason), true) = (&growing, settings.needs_closed_sources()) {
        return Err(Ok(Aside::Skipped(reason.clone())));
    }
    let name = Name {
        dir: &writer.listing.dir_of(item.file).relative,
        base: &file.name,
    };
    let reading = Reading {
        wanted: item.wanted,
        cut_under: cut.then_some(settings.cap),
        growing: growing.is_some(),
        thorough: settings.needs_closed_sources(),
        in_place: settings.in_place,
        not_managed: settings.not_managed,
        known,
    };
    let source = format::open(name, input, &settings.formats, reading);
    let source = source.map_err(|error| rejection(error, &growing))?;
    Ok(Opened {
        source,
        growing,
        reader: None,
    })
}

/// Why a file may be unfinished, if it may.
pub fn why_wait(state: storage::Writer, mtime: i64, quiet_period: Duration) -> Option<String> {
    let age = || (Timestamp::now().as_nanosecond() - i128::from(mtime)).max(0);
    match state {
        storage::Writer::Active => Some(Aside::OPEN.into()),
        storage::Writer::Unknown if age() < quiet_period.as_nanos() as i128 => Some(format!(
            "the system cannot tell whether it is open; taken once unchanged for {} (--min-age)",
            show::duration(quiet_period)
        )),
        _ => None,
    }
}

fn rejection(error: Error, growing: &Option<String>) -> Rejected {
    match growing {
        // A file that is still being written looks truncated.
        Some(reason) if error.is(ErrorKind::Changed) || error.is_about_content() => {
            Ok(Aside::Skipped(reason.clone()))
        }
        _ => Aside::from_error(error),
    }
}

pub fn next_piece(opened: &mut Opened, lead: &Lead) -> Result<Option<Piece>, Rejected> {
    let before = opened.source.kind().clone();
    let mut next = || {
        let mut piece = opened.source.next_piece()?;
        (piece.iter_mut()).try_for_each(|piece| lead.merger.adapt(piece))?;
        Ok(piece)
    };
    let piece = next().map_err(|error| rejection(error, &opened.growing))?;
    match opened.source.kind() {
        now if *now != before => Err(Ok(Aside::Stray(now.clone()))),
        _ => Ok(piece),
    }
}

/// The kind of a source, from its first bytes. A small one is read to its end, to find damage.
pub fn inspect(writer: &Writer, item: Item) -> Result<Kind, Rejected> {
    let mut opened = open_large(writer, item, None, false)?;
    let is_settled = opened.source.kind().is_settled();
    let mut read = || {
        let merger = opened.source.merger()?;
        while let Some(piece) = opened.source.next_piece()? {
            merger.check(&piece)?;
        }
        Ok(())
    };
    // A table in doubt is read as it will be only once that is settled.
    if writer.listing.file(item.file).version.size <= CHUNK && is_settled {
        read().map_err(|error| rejection(error, &opened.growing))?;
    }
    Ok(opened.source.kind().clone())
}
