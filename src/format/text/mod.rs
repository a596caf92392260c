//! Files that are joined as bytes: lines of text, CSV, JSON and binaries, compressed or not.
//!
//! A source is decompressed ([`content`]), recognised ([`recognise`]) and cut into pieces
//! ([`source`]). Pieces are joined ([`merge`]) and compressed ([`frame`]). [`restore`] goes back.

mod content;
pub(super) mod csv;
mod document;
mod entries;
mod event_files;
pub(super) mod event_options;
pub(super) mod events;
mod frame;
mod json;
mod lines;
mod merge;
pub(super) mod recognise;
mod restore;
mod source;
#[cfg(test)]
mod tests;

pub(super) use restore::restore;
pub(super) use source::open;
