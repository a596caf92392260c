//! What is inside files: recognising formats, joining sources, and taking outputs apart again.
//!
//! This module never learns where bytes come from or go. [`dispatch`] chooses the format;
//! [`contract`] says what each format provides.

mod choices;
pub mod codec;
pub mod container;
mod contract;
mod dispatch;
mod input;
mod kind;
mod name;
mod options;
mod place;
mod records;
mod settle;
mod signature;
mod span;
mod text;

pub use choices::{Codec, Format};
pub use contract::{Assembler, Block, Cut, Merger, Out, Piece, Reading, Source};
pub use dispatch::{
    check_output, decompressed_name, expands, guess, is_named_compressed, open, restore,
    stored_codec,
};
pub use input::{CHUNK, Input, Stored};
pub use kind::Kind;
pub use name::Name;
pub use options::FormatOptions;
pub use place::{Edits, LineEnd, LineEnds, Place, Utf16};
pub use records::count as count_records;
pub use records::parquet::panic_is_handled;
pub use settle::settle;
pub use signature::Signature;
pub use span::{Span, Unit};
pub use text::csv::Heading;
pub use text::event_options::{EventOptions, EventValue};
