//! Compression formats: reading every member of a stream, and writing one.

mod decode;
mod encode;
mod hadoop;
mod spare;
#[cfg(test)]
mod tests;

pub use decode::{Decoder, decompress};
pub use encode::compress;
