//! What a file's name and first bytes say about its codec and format.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::format::{Codec, Format, FormatOptions, Kind};
use crate::{Error, Result, names};

/// How many first bytes tell a codec or an archive.
pub const MAGIC_BYTES: u64 = 512;

/// A NUL within this many bytes makes a file binary.
const TEXT_BYTES: usize = 8192;

/// What the extensions of a name claim.
#[derive(Clone, Copy)]
pub struct Claim<'a> {
    pub codec: Codec,
    pub format: Format,
    last: &'a [u8],
}

impl<'a> Claim<'a> {
    pub fn of(base: &'a OsStr) -> Self {
        let (stem, last) = extension(base.as_bytes());
        let named = |codec: &Codec| last.eq_ignore_ascii_case(&codec.extension().as_bytes()[1..]);
        let codec = match Codec::COMPRESSING.into_iter().find(named) {
            Some(codec) => codec,
            None if last.eq_ignore_ascii_case(b"zstd") => Codec::Zstd,
            None if last.eq_ignore_ascii_case(b"gzip") => Codec::Gzip,
            None => Codec::None,
        };
        let inner = match codec {
            Codec::None => last,
            _ => extension(stem).1,
        };
        let format = [
            ("csv", Format::Csv),
            ("tsv", Format::Tsv),
            ("json", Format::Json),
            ("jsonl", Format::Jsonl),
            ("ndjson", Format::Jsonl),
        ]
        .into_iter()
        .find(|(name, _)| inner.eq_ignore_ascii_case(name.as_bytes()))
        .map_or(Format::Text, |(_, format)| format);
        Self {
            codec,
            format,
            last,
        }
    }

    /// The kind that the file has if its name tells the truth.
    pub fn guess(self, options: &FormatOptions) -> Kind {
        let (format, codec) = match options.format.unwrap_or(self.format) {
            Format::Raw => (Format::Raw, Codec::None),
            Format::Json => (Format::Jsonl, self.codec),
            format => (format, self.codec),
        };
        Kind {
            codec: options.compress.unwrap_or(codec),
            ..Kind::plain(format)
        }
    }

    /// The codec of a file that starts with `head`. The bytes outrank the name.
    pub fn stored_codec(self, head: &[u8]) -> Result<Codec> {
        if let Some(codec) = codec_by_magic(head) {
            return Ok(codec);
        }
        if let Some(what) = self.foreign(head) {
            return Err(never_joined(what));
        }
        let skippable_frame = matches!(head, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]);
        match self.codec {
            Codec::Gzip | Codec::Bzip2 | Codec::Zstd if !head.is_empty() && !skippable_frame => {
                Err(Error::bad_data(format!(
                    "it is named as {} data but does not start as such; rename it if it is sound",
                    self.codec
                )))
            }
            codec => Ok(codec),
        }
    }

    /// Refuses decompressed content that would be ruined by joining.
    pub fn check_inside(self, content: &[u8]) -> Result<()> {
        let records = || {
            let magic: [&[u8]; 4] = [b"PAR1", b"ORC", b"Obj\x01", b"SEQ\x06"];
            (magic.iter().any(|magic| content.starts_with(magic)) && is_binary(content))
                .then_some("a Parquet, ORC, Avro or SequenceFile file compressed as a whole")
        };
        let twice = codec_by_magic(content).map(|_| "compressed twice");
        (twice.or_else(|| self.foreign(content)).or_else(records))
            .map_or(Ok(()), |what| Err(never_joined(what)))
    }

    /// Archives, and codecs that we cannot read.
    fn foreign(self, head: &[u8]) -> Option<&'static str> {
        let named = |name: &str| self.last.eq_ignore_ascii_case(name.as_bytes());
        Some(match head {
            [] => return None,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => "a zip archive",
            [b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, ..] => "a 7z archive",
            [b'R', b'a', b'r', b'!', 0x1a, 7, ..] => "a RAR archive",
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => "compressed with xz",
            [b'L', b'Z', b'I', b'P', 1, ..] => "compressed with lzip",
            [0x89, b'L', b'Z', b'O', 0, ..] => "compressed with LZO",
            [4, 0x22, 0x4d, 0x18, ..] | [2, 0x21, 0x4c, 0x18, ..] => {
                "in the lz4 tool's framing, not Hadoop's"
            }
            _ if head.starts_with(b"\xff\x06\0\0sNaPpY") || head.starts_with(b"\x82SNAPPY\0") => {
                "in a Snappy framing other than Hadoop's"
            }
            _ if matches!(head.get(257..263), Some(b"ustar\0" | b"ustar ")) && is_binary(head) => {
                "a tar archive"
            }
            [0x1f, 0x9d, ..] if named("z") => "compressed with compress",
            _ if named("tar") => "a tar archive",
            _ if named("lzo_deflate") => "compressed with LZO",
            _ if named("lzma") => "compressed with LZMA",
            _ if named("br") && str::from_utf8(head).is_err_and(|e| e.error_len().is_some()) => {
                "compressed with Brotli"
            }
            _ => return None,
        })
    }

    /// The format of content that starts with `head`, before JSON is looked into.
    pub fn format_of(self, head: &[u8]) -> Result<Format> {
        match self.format {
            format if !is_binary(head) => Ok(format),
            Format::Text => Ok(Format::Raw),
            format => Err(Error::unsupported(format!(
                "it is named as {format} but has NUL bytes, as binary data and UTF-16 without a \
                 byte-order mark have; save it as UTF-8, or pass --format raw"
            ))),
        }
    }
}

/// A name's stem and extension. Rotation's `.1` or `-20260131` after the extension is passed over.
fn extension(mut name: &[u8]) -> (&[u8], &[u8]) {
    while let Some(dot) = name.iter().rposition(|&byte| byte == b'.') {
        let last = &name[dot + 1..];
        name = &name[..dot];
        if !last.iter().all(|b| matches!(b, b'0'..=b'9' | b'-' | b'_')) {
            return (name, names::without_date(last));
        }
    }
    (name, b"")
}

fn codec_by_magic(head: &[u8]) -> Option<Codec> {
    match head {
        [0x1f, 0x8b, 8, 0..32, ..] => Some(Codec::Gzip),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Codec::Zstd),
        [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..] => (rest.starts_with(b"1AY&SY")
            || rest.starts_with(b"\x17\x72\x45\x38\x50\x90"))
        .then_some(Codec::Bzip2),
        _ => None,
    }
}

pub fn is_binary(head: &[u8]) -> bool {
    memchr::memchr(0, &head[..head.len().min(TEXT_BYTES)]).is_some()
}

fn never_joined(what: &str) -> Error {
    Error::refused(format!("it is {what}, so it cannot be merged"))
}
