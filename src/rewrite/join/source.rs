//! Opening one source, unless it has changed or is still being written.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;

use super::encoder::OutputEncoder;
use super::writer::Writer;
use crate::format::{self, CHUNK, Input, Kind, Name, Piece, Reading, Source};
use crate::memory::{Lease, Reader};
use crate::outcome::Reason;
use crate::plan::Item;
use crate::rewrite::result::Omission;
use crate::{Error, ErrorKind, Result, storage};

/// Why reading a source has stopped.
pub enum Rejected {
    /// It is not to be written.
    Source(Omission),
    /// The error is not the source's.
    Run(Error),
}

impl From<Error> for Rejected {
    fn from(error: Error) -> Self {
        Omission::from_error(error).map_or_else(Self::Run, Self::Source)
    }
}

impl Rejected {
    pub fn into_omission(self) -> Result<Omission> {
        match self {
            Self::Source(omission) => Ok(omission),
            Self::Run(error) => Err(error),
        }
    }
}

pub struct Opened {
    pub source: Box<dyn Source>,
    /// Why an unfinished end of it has to wait, if it may still be growing.
    pub growing: Option<Reason>,
    pub reader: Option<Arc<dyn storage::Reader>>,
}

/// How much of a source is taken, and what is known of it.
struct Request<'a> {
    item: Item,
    state: storage::Writer,
    known: Option<&'a Kind>,
    cut: bool,
}

pub fn open_small(
    writer: &Writer,
    item: Item,
    bytes: Bytes,
    state: storage::Writer,
    known: Option<&Kind>,
) -> Result<Opened, Rejected> {
    let request = Request {
        item,
        state,
        known,
        cut: false,
    };
    open(writer, request, Input::Memory(bytes), &writer.batch_lease)
}

pub fn open_large(
    writer: &Writer,
    item: Item,
    known: Option<&Kind>,
    cut: bool,
    how: Reader,
) -> Result<Opened, Rejected> {
    let file = writer.listing.location(item.file);
    let reader: Arc<dyn storage::Reader> = file.storage.open(&file.path)?.into();
    let state = check_unchanged(writer, item, &*reader)?;
    let lease = Lease::new(&writer.memory, how);
    let (size, shared, reads) = (reader.size(), reader.clone(), lease.clone());
    let input = Input::ranged(size, move |range| {
        let what = "a row group, stripe, block or record";
        reads.hold(what, range.end - range.start, size.saturating_mul(3))?;
        shared.read(range)
    });
    let opened = open(
        writer,
        Request {
            item,
            state,
            known,
            cut,
        },
        input,
        &lease,
    )?;
    let reader = Some(reader);
    Ok(Opened { reader, ..opened })
}

pub fn check_unchanged(
    writer: &Writer,
    item: Item,
    reader: &dyn storage::Reader,
) -> Result<storage::Writer, Rejected> {
    let (version, state) = reader.inspect()?;
    if version != writer.file_ref(item.file).version || version.size != reader.size() {
        return Err(Rejected::Source(Omission::skipped(Reason::Changed)));
    }
    Ok(state)
}

fn open(
    writer: &Writer,
    request: Request,
    input: Input,
    lease: &Arc<Lease>,
) -> Result<Opened, Rejected> {
    let (settings, item) = (writer.settings, request.item);
    let file = writer.listing.file(item.file);
    let growing = why_wait(request.state, file.version.mtime, settings.quiet_period);
    if let (Some(reason), true) = (&growing, settings.closed_only) {
        return Err(Rejected::Source(Omission::skipped(reason.clone())));
    }
    let name = Name {
        dir: &writer.listing.dir_of(item.file).relative,
        base: &file.name,
    };
    let reading = Reading {
        wanted: item.wanted,
        cut_under: request.cut.then_some(settings.cap),
        growing: growing.is_some(),
        thorough: settings.closed_only,
        records_only: settings.records_only,
        not_managed: settings.not_managed,
        known: request.known,
        lease: Some(lease),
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
pub fn why_wait(state: storage::Writer, mtime: i64, quiet_period: Duration) -> Option<Reason> {
    let age = || (Timestamp::now().as_nanosecond() - i128::from(mtime)).max(0);
    match state {
        storage::Writer::Active => Some(Reason::Open),
        storage::Writer::Unknown if age() < quiet_period.as_nanos() as i128 => {
            Some(Reason::MaybeOpen(quiet_period))
        }
        _ => None,
    }
}

fn rejection(error: Error, growing: &Option<Reason>) -> Rejected {
    // A file that is still being written looks truncated.
    let may_be_unfinished =
        error.is(ErrorKind::Changed) || error.is_about_content() && error.needs().is_none();
    match growing {
        Some(reason) if may_be_unfinished => Rejected::Source(Omission::skipped(reason.clone())),
        _ => error.into(),
    }
}

pub fn next_piece(opened: &mut Opened, encoder: &OutputEncoder) -> Result<Option<Piece>, Rejected> {
    let before = opened.source.kind().clone();
    let mut next = || {
        let mut piece = opened.source.next_piece()?;
        (piece.iter_mut()).try_for_each(|piece| encoder.merger.adapt(piece))?;
        Ok(piece)
    };
    let piece = next().map_err(|error| rejection(error, &opened.growing))?;
    match opened.source.kind() {
        now if *now != before => Err(Rejected::Source(Omission::Replan(now.clone()))),
        _ => Ok(piece),
    }
}

/// The kind of a source, from its first bytes, or why it would not be written. A small one is read
/// to its end, to find damage.
pub fn inspect(
    writer: &Writer,
    item: Item,
    known: Option<&Kind>,
) -> Result<Result<Kind, Omission>> {
    let kind = || {
        let mut opened = open_large(writer, item, known, false, Reader::Alone)?;
        let is_settled = opened.source.kind().is_settled();
        let mut read = || {
            let merger = opened.source.merger()?;
            while let Some(piece) = opened.source.next_piece()? {
                merger.check(&piece)?;
            }
            Ok(())
        };
        if writer.listing.file(item.file).version.size <= CHUNK && is_settled {
            read().map_err(|error| rejection(error, &opened.growing))?;
        }
        Ok::<_, Rejected>(opened.source.kind().clone())
    };
    match kind() {
        Ok(kind) => Ok(Ok(kind)),
        Err(rejected) => rejected.into_omission().map(Err),
    }
}
