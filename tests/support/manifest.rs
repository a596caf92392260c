//! Reading and editing a manifest's blocks, whose names and JSON records are plain text.

use std::fs;
use std::path::Path;

const HEADER: &[u8] = b"combiner manifest 2\n";

fn blocks(manifest: &Path) -> Vec<u8> {
    let stored = fs::read(manifest).unwrap();
    zstd::decode_all(stored.strip_prefix(HEADER).unwrap()).unwrap()
}

/// Replaces the first `from` with `to`, which is as long, and leaves a valid checksum.
pub fn edit(manifest: &Path, from: &[u8], to: &[u8]) {
    let mut blocks = blocks(manifest);
    let at = memchr::memmem::find(&blocks, from).expect("the manifest has it");
    blocks[at..at + from.len()].copy_from_slice(to);
    fs::write(
        manifest,
        [HEADER, &zstd::encode_all(&*blocks, 1).unwrap()].concat(),
    )
    .unwrap();
}
