//! Streaming decompression that reads every member and accepts no truncated one.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

use zstd::zstd_safe::{DCtx, InBuffer, OutBuffer, ResetDirective, get_error_name};

use super::damage::{cut_short, damaged};
use super::hadoop::Blocks;
use super::spare::Spare;
use crate::format::Codec;
use crate::{Error, Result, show};

/// The content of a compressed stream. Damage is [`BadData`](crate::ErrorKind::BadData); errors of
/// the reader beneath pass through. A stream of no bytes is empty, whatever the codec.
pub struct Decoder<R>(Inner<R>);

enum Inner<R> {
    Plain(R),
    Members(Members<R>),
    Blocks(Blocks<R>),
}

impl<R: BufRead> Decoder<R> {
    /// Decodes `stored` as `codec`.
    pub fn new(codec: Codec, stored: R) -> Self {
        Self(match codec {
            Codec::None => Inner::Plain(stored),
            Codec::Snappy | Codec::Lz4 => Inner::Blocks(Blocks::new(codec, stored)),
            _ => Inner::Members(Members {
                codec,
                stored,
                open: None,
                has_ended: false,
            }),
        })
    }
}

impl<R: BufRead> Read for Decoder<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        match &mut self.0 {
            Inner::Plain(stored) => stored.read(into),
            Inner::Members(members) => Ok(members.read(into)?),
            Inner::Blocks(blocks) => Ok(blocks.read(into)?),
        }
    }
}

/// The content of `stored`, which must be at most `limit` bytes.
pub fn decompress(codec: Codec, stored: &[u8], limit: u64) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    let mut decoder = Decoder::new(codec, stored).take(limit.saturating_add(1));
    if decoder.read_to_end(&mut content)? as u64 > limit {
        let message = format!("a block expands past {}", show::size(limit));
        return Err(Error::too_large(message, content.len() as u64));
    }
    Ok(content)
}

struct Members<R> {
    codec: Codec,
    stored: R,
    open: Option<Member>,
    /// Whether any member has been read to its end.
    has_ended: bool,
}

impl<R: BufRead> Members<R> {
    fn read(&mut self, into: &mut [u8]) -> Result<usize> {
        loop {
            let stored = self.stored.fill_buf()?;
            if into.is_empty() || (stored.is_empty() && self.open.is_none()) {
                return Ok(0);
            }
            // Tapes and some uploaders pad a gzip file with zeros.
            if self.codec == Codec::Gzip && self.has_ended && self.open.is_none() && stored[0] == 0
            {
                let zeros = stored.iter().take_while(|&&byte| byte == 0).count();
                self.stored.consume(zeros);
                continue;
            }
            let member = self.open.get_or_insert_with(|| Member::new(self.codec));
            let step = (member.step(stored, into)).map_err(|cause| match &cause[..] {
                "Frame requires too much memory for decoding" => {
                    Error::unsupported("its zstd window is larger than the limit of 128 MB")
                }
                _ => damaged(self.codec, cause),
            })?;
            self.stored.consume(step.read);
            if step.ended {
                (self.open, self.has_ended) = (None, true);
            } else if step.read == 0 && step.written == 0 {
                return Err(cut_short(self.codec));
            }
            if step.written > 0 {
                return Ok(step.written);
            }
        }
    }
}

thread_local! {
    static ZSTD: Cell<Option<DCtx<'static>>> = const { Cell::new(None) };
}

enum Member {
    Flate(flate2::Decompress),
    Bzip2(bzip2::Decompress),
    Zstd(Spare<DCtx<'static>>),
}

struct Step {
    read: usize,
    written: usize,
    ended: bool,
}

impl Step {
    fn between(before: (u64, u64), after: (u64, u64), ended: bool) -> Self {
        Self {
            read: (after.0 - before.0) as usize,
            written: (after.1 - before.1) as usize,
            ended,
        }
    }
}

impl Member {
    fn new(codec: Codec) -> Self {
        match codec {
            Codec::Gzip => Self::Flate(flate2::Decompress::new_gzip(15)),
            Codec::Bzip2 => Self::Bzip2(bzip2::Decompress::new(false)),
            Codec::Zstd => {
                let mut context = Spare::take(&ZSTD, DCtx::create);
                (context.reset(ResetDirective::SessionOnly)).expect("a session can always end");
                Self::Zstd(context)
            }
            _ => Self::Flate(flate2::Decompress::new(true)),
        }
    }

    fn step(&mut self, stored: &[u8], into: &mut [u8]) -> Result<Step, String> {
        match self {
            Self::Flate(state) => {
                let before = (state.total_in(), state.total_out());
                let status = state.decompress(stored, into, flate2::FlushDecompress::None);
                let status = status.map_err(|error| error.message().unwrap_or("?").to_owned())?;
                let after = (state.total_in(), state.total_out());
                let ended = status == flate2::Status::StreamEnd;
                Ok(Step::between(before, after, ended))
            }
            Self::Bzip2(state) => {
                let before = (state.total_in(), state.total_out());
                let status = (state.decompress(stored, into)).map_err(|error| error.to_string())?;
                let after = (state.total_in(), state.total_out());
                let ended = status == bzip2::Status::StreamEnd;
                Ok(Step::between(before, after, ended))
            }
            Self::Zstd(context) => {
                let (mut from, mut to) = (InBuffer::around(stored), OutBuffer::around(into));
                let wanted = context.decompress_stream(&mut to, &mut from);
                Ok(Step {
                    ended: wanted.map_err(get_error_name)? == 0,
                    read: from.pos(),
                    written: to.pos(),
                })
            }
        }
    }
}
