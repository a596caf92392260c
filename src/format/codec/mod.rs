//! Compression formats: reading every member of a stream, and writing one.

mod decode;
mod deflate;
mod encode;
mod hadoop;
mod spare;
#[cfg(test)]
mod tests;

pub use decode::{Decoder, decompress};
pub(super) use deflate::deflate_stretch;
pub use encode::compress;
