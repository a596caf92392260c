//! What each record format provides.

use std::any::Any;
use std::sync::Arc;

use bytes::Bytes;

use super::checks::damaged;
use crate::Result;
use crate::format::{Merger, Piece, Signature as AnySignature};
use crate::memory::Lease;

/// How far the data of Avro files and SequenceFiles is checked.
#[derive(Clone, Copy, PartialEq)]
pub enum Decoding {
    /// Only its framing is.
    Never,
    IfCodecIsKnown,
    Required,
}

/// The units of one opened file, in order.
pub trait Units: Send {
    /// What must agree between files that share an output.
    fn signature(&self) -> Arc<AnySignature>;

    /// Whether its columns are numbered, as Iceberg and formats like it number them.
    fn has_field_ids(&self) -> bool {
        false
    }

    /// The merger for outputs of `signature`, which this file fits.
    fn merger(&self, signature: &AnySignature) -> Result<Arc<dyn Merger>>;

    /// The next unit, made by [`unit`]. A format that can stop after any record gives at most `most`.
    fn next_unit(&mut self, most: u64, lease: &Lease) -> Result<Option<Piece>>;
}

/// A piece of `records` records that does not know its span yet.
pub fn unit(
    records: u64,
    data: Bytes,
    detail: Option<Arc<dyn Any + Send + Sync>>,
) -> Result<Piece> {
    // Far above any real unit, and low enough that sums over an output cannot overflow.
    if records > 1 << 40 {
        return Err(damaged("a record count is impossibly high"));
    }
    Ok(Piece {
        extent: records,
        data,
        detail,
        ..Piece::default()
    })
}

/// The pieces that have a detail of type `T`, with it. That leaves out those of empty files.
pub fn detailed<T: 'static>(pieces: &[Piece]) -> impl Iterator<Item = (&Piece, &T)> {
    (pieces.iter()).filter_map(|piece| Some((piece, piece.detail.as_ref()?.downcast_ref()?)))
}
