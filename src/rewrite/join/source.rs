//! Opening one source, unless it has changed or is still being written.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::encoder::OutputEncoder;
use super::writer::Writer;
use crate::access::effective_mode;
use crate::format::{self, CHUNK, Input, Kind, Name, Piece, Reading, Source};
use crate::ledger::fingerprint;
use crate::memory::{Lease, Reader};
use crate::outcome::Reason;
use crate::plan::Item;
use crate::rewrite::result::Omission;
use crate::storage::{Access, Fetched, Location, Version};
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
    pub streamed: Option<Streamed>,
    /// As in [`Member`](crate::rewrite::Member).
    pub mode_with_acl: Option<u16>,
}

/// A source that is read bit by bit, and so may change meanwhile.
pub struct Streamed {
    reader: Arc<dyn storage::Reader>,
    input: Input,
    /// Taken before the reading, if the source is text that may grow.
    sample: Option<u32>,
}

impl Streamed {
    /// Makes sure that what was read is still there. Gives the sample that is worth recording.
    pub fn check_unchanged(&self, writer: &Writer, item: Item) -> Result<Option<u32>, Rejected> {
        let (size, (now, _)) = (self.input.size(), self.reader.inspect()?);
        let listed = writer.file_ref(item.file).version;
        let is_intact = now == listed
            || has_grown(listed, now)
                && self.sample.is_some()
                && self.sample == Some(fingerprint::sample(&self.input, size)?);
        match is_intact {
            true => Ok(self.sample.filter(|_| size > fingerprint::SAMPLED_ABOVE)),
            false => Err(changed()),
        }
    }
}

fn has_grown(listed: Version, now: Version) -> bool {
    now.id == listed.id && now.size > listed.size
}

fn changed() -> Rejected {
    Rejected::Source(Omission::skipped(Reason::Changed))
}

/// How much of a source is taken, and what is known of it.
struct Request<'a> {
    item: Item,
    state: storage::Writer,
    acl: Option<Arc<[u8]>>,
    known: Option<&'a Kind>,
    cut: bool,
}

pub fn open_small(
    writer: &Writer,
    item: Item,
    fetched: Fetched,
    known: Option<&Kind>,
) -> Result<Opened, Rejected> {
    let has_looked = writer.settings.thorough || !fetched.bytes.ends_with(b"\n");
    let request = Request {
        item,
        state: if has_looked {
            fetched.writer
        } else {
            storage::Writer::None
        },
        acl: fetched.acl,
        known,
        cut: false,
    };
    open(
        writer,
        request,
        Input::Memory(fetched.bytes),
        &writer.batch_lease,
    )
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
    let (listed, (now, mut state)) = (writer.file_ref(item.file).version, reader.inspect()?);
    let may_grow = !writer.settings.closed_only;
    // A busy log never stays as it was listed. Its listed bytes do.
    if may_grow && has_grown(listed, now) && reader.size() >= listed.size {
        state = storage::Writer::Active;
    } else if now != listed || now.size != reader.size() {
        return Err(changed());
    }
    let lease = Lease::new(&writer.memory, how);
    let (size, shared, reads) = (listed.size, reader.clone(), lease.clone());
    let input = Input::ranged(size, move |range| {
        let what = "a row group, stripe, block or record";
        reads.hold(what, range.end - range.start, size.saturating_mul(3))?;
        shared.read(range)
    });
    if let Some(start) = writer.starts.get(&item.file)
        && (start.sample.is_some() || now != listed)
        && !start.starts(&input)?
    {
        return Err(changed());
    }
    let request = Request {
        item,
        state,
        acl: unlisted_acl(&file)?,
        known,
        cut,
    };
    let opened = open(writer, request, input.clone(), &lease)?;
    let is_text = !opened.source.kind().format.counts_records();
    let sample = (may_grow && is_text).then(|| fingerprint::sample(&input, size));
    let streamed = Some(Streamed {
        sample: sample.transpose()?,
        reader,
        input,
    });
    Ok(Opened { streamed, ..opened })
}

/// The ACL of a file, where a listing may lack it.
pub fn unlisted_acl(file: &Location) -> Result<Option<Arc<[u8]>>> {
    match file.storage.traits().remote {
        true => Ok(None),
        false => Ok(file.stat()?.and_then(|stat| stat.access.acl)),
    }
}

fn open(
    writer: &Writer,
    request: Request,
    input: Input,
    lease: &Arc<Lease>,
) -> Result<Opened, Rejected> {
    let (settings, item) = (writer.settings, request.item);
    let file = writer.listing.file(item.file);
    let growing = why_wait(request.state, file.version.mtime, settings.quiet_period).or(settings
        .unsettled
        .contains(&item.file)
        .then_some(Reason::Open));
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
        thorough: settings.thorough,
        records_only: settings.records_only,
        not_managed: settings.not_managed,
        known: request.known,
        lease: Some(lease),
    };
    let source = format::open(name, input, &settings.formats, reading);
    let source = source.map_err(|error| rejection(error, &growing))?;
    let mode_with_acl = request.acl.or_else(|| file.access.acl.clone()).map(|acl| {
        let access = Access {
            acl: Some(acl),
            ..Access::clone(&file.access)
        };
        effective_mode(&*writer.listing.dir_of(item.file).location.storage, &access) as u16
    });
    Ok(Opened {
        source,
        mode_with_acl,
        growing,
        streamed: None,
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
