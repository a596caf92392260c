//! CSV, JSON and compressed text, through the real binary.

mod compression;
mod kinds;
#[path = "../support/mod.rs"]
mod support;
mod tables;

use std::io::{self, Read};
use std::path::PathBuf;

use support::Scratch;

/// `content` as the codec's own library stores it. Hadoop's own codecs are tested against Hadoop.
fn stored(extension: &str, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    match extension {
        "gz" => all(flate2::read::GzEncoder::new(content, Default::default())),
        "bz2" => all(bzip2::read::BzEncoder::new(content, Default::default())),
        _ => zstd::encode_all(content, 3).unwrap(),
    }
}

fn all(mut reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    io::copy(&mut reader, &mut bytes).unwrap();
    bytes
}

fn utf16(text: &str) -> Vec<u8> {
    let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
    units.flat_map(u16::to_le_bytes).collect()
}

fn content(name: &str, bytes: &[u8]) -> Vec<u8> {
    match name.rsplit('.').next() {
        Some("gz") => all(flate2::read::MultiGzDecoder::new(bytes)),
        Some("bz2") => all(bzip2::read::MultiBzDecoder::new(bytes)),
        Some("zst") => zstd::decode_all(bytes).unwrap(),
        _ => bytes.into(),
    }
}

/// The stored size and decompressed text of each output in `out`, in the order of their numbers.
fn outputs(scratch: &Scratch) -> Vec<(usize, String)> {
    let mut files = Vec::from_iter(scratch.visible("out"));
    let number = |path: &PathBuf| path.file_prefix().unwrap().to_str().unwrap()[7..].parse();
    files.sort_by_key::<u32, _>(|(path, _)| number(path).unwrap());
    let read = |(path, bytes): (PathBuf, Vec<u8>)| {
        let text = String::from_utf8(content(path.to_str().unwrap(), &bytes)).unwrap();
        (bytes.len(), text)
    };
    files.into_iter().map(read).collect()
}

fn texts(scratch: &Scratch) -> Vec<String> {
    outputs(scratch).into_iter().map(|(_, text)| text).collect()
}

/// Asserts that `out` verifies and gives back the content of every file in `in`.
#[track_caller]
fn assert_extracts(scratch: &Scratch) {
    scratch.ok("verify out");
    scratch.ok("extract out --to back");
    let back = scratch.tree("back");
    for (path, bytes) in scratch.tree("in") {
        let name = path.to_str().unwrap();
        let original = content(name, &bytes);
        let decompressed = original != bytes || name.ends_with(".gz");
        let path = if decompressed {
            path.with_extension("")
        } else {
            path.clone()
        };
        assert!(
            back.get(&path) == Some(&original),
            "{name} in {:?}",
            back.keys()
        );
    }
}
