//! Compression formats: reading every member of a stream, and writing one.

pub(super) mod bzip2;
mod damage;
mod decode;
mod deflate;
mod encode;
mod hadoop;
mod spare;
#[cfg(test)]
mod tests;
pub(super) mod zstd;

pub use decode::{Decoder, decompress};
pub(super) use deflate::deflate_stretch;
pub use encode::compress;
