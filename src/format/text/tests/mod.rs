//! A small writer in memory. Every output it makes is also taken apart again and compared.

mod compressed;
mod headers;
mod lines;
mod properties;
mod tables;

use std::collections::BTreeMap;
use std::path::Path;

use bytes::Bytes;

use crate::format::codec::decompress;
use crate::format::{self, *};
use crate::{Error, ErrorKind, Result};

type File<'a> = (&'a str, &'a [u8]);

fn open(file: File, options: &FormatOptions, reading: Reading) -> Result<Box<dyn Source>> {
    let name = Name {
        dir: Path::new(""),
        base: file.0.as_ref(),
    };
    let bytes = Bytes::copy_from_slice(file.1);
    let input = match bytes.len() as u64 {
        size if size > CHUNK => Input::ranged(size, move |range| {
            Ok(bytes.slice(range.start as usize..range.end as usize))
        }),
        _ => Input::Memory(bytes),
    };
    format::open(name, input, options, reading)
}

fn pieces_of(source: &mut dyn Source) -> Result<Vec<Piece>> {
    std::iter::from_fn(|| source.next_piece().transpose()).collect()
}

/// What packing some files came to.
#[derive(Default)]
struct Packed {
    /// Each output's kind and decompressed content.
    outputs: Vec<(Kind, Vec<u8>)>,
    failures: Vec<Error>,
}

impl Packed {
    #[track_caller]
    fn texts(&self) -> Vec<String> {
        assert!(self.failures.is_empty(), "{:?}", self.failures);
        let text = |output: &(Kind, Vec<u8>)| String::from_utf8_lossy(&output.1).into_owned();
        self.outputs.iter().map(text).collect()
    }

    #[track_caller]
    fn assert_failure(&self, kind: ErrorKind, words: &str) {
        let error = self.failures.first().expect("a failure");
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.to_string().contains(words), "{error}");
    }
}

fn pack(files: &[File]) -> Packed {
    pack_with(files, &FormatOptions::default(), None)
}

/// Packs texts that all have the same name.
fn pack_as(name: &str, texts: &[&str]) -> Packed {
    pack(&Vec::from_iter(texts.iter().map(|t| (name, t.as_bytes()))))
}

/// Packs `files`. With `cut`, starts an output about every so many bytes.
fn pack_with(files: &[File], options: &FormatOptions, cut: Option<u64>) -> Packed {
    let mut packed = Packed::default();
    let mut groups: Vec<(Kind, Vec<File>)> = Vec::new();
    for (file, kind) in files.iter().zip(kinds(files, options)) {
        match kind.map(|kind| (groups.iter().position(|group| kind.fits(&group.0)), kind)) {
            Ok((Some(index), _)) => groups[index].1.push(*file),
            Ok((None, kind)) => groups.push((kind, vec![*file])),
            Err(error) => packed.failures.push(error),
        }
    }
    for (kind, files) in groups {
        let reading = Reading {
            known: Some(&kind),
            cut_under: cut,
            ..Reading::WHOLE
        };
        let merger = open(files[0], options, reading).unwrap().merger().unwrap();
        let mut pieces = Vec::new();
        for file in files {
            match read(file, options, reading, &*merger) {
                Ok(more) => pieces.extend(more),
                Err(error) => packed.failures.push(error),
            }
        }
        for output in pieces.chunks(cut.map_or(usize::MAX, |_| 1)) {
            let content = assemble(&kind, &*merger, output);
            packed.outputs.push((kind.clone(), content));
        }
    }
    packed
}

fn kinds(files: &[File], options: &FormatOptions) -> Vec<Result<Kind>> {
    let look = |&file| Ok(open(file, options, Reading::WHOLE)?.kind().clone());
    let seen: Vec<Result<Kind>> = files.iter().map(look).collect();
    let mut counts = BTreeMap::new();
    for kind in seen.iter().flatten() {
        *counts.entry(kind.clone()).or_default() += 1;
    }
    let found = Vec::from_iter(counts);
    let answers = settle(&found, &[]);
    let settled = |kind: Kind| match found.iter().position(|found| found.0 == kind) {
        Some(index) => answers[index].clone(),
        None => Ok(kind),
    };
    seen.into_iter().map(|kind| settled(kind?)).collect()
}

/// A source's adapted pieces, each with the bytes that it stands for.
fn read(
    file: File,
    options: &FormatOptions,
    reading: Reading,
    merger: &dyn Merger,
) -> Result<Vec<(Piece, Vec<u8>)>> {
    let mut source = open(file, options, reading)?;
    let (own, known) = (source.kind(), reading.known.unwrap());
    assert!(
        own.fits(known),
        "{own:?} in {known:?}: {}",
        file.1.escape_ascii()
    );
    let mut pieces = Vec::new();
    for mut piece in pieces_of(&mut *source)? {
        merger.adapt(&mut piece)?;
        while let Some((front, back)) = reading
            .cut_under
            .and_then(|at| merger.split(&piece, at, crate::format::Cut::BetweenRecords))
        {
            pieces.push(front);
            piece = back;
        }
        pieces.push(piece);
    }
    assert_eq!(source.finish()?.crc, crc32fast::hash(file.1));

    let codec = match options.format {
        Some(Format::Raw) => Codec::None,
        _ => super::recognise::Claim::of(file.0.as_ref()).stored_codec(file.1)?,
    };
    let content = decompress(codec, file.1, u64::MAX)?;
    let mut at = 0;
    let mut own = |piece: Piece| {
        assert_eq!(std::mem::replace(&mut at, piece.span.end), piece.span.start);
        let bytes = content[piece.span.start as usize..at as usize].to_vec();
        (piece, bytes)
    };
    let pieces = pieces.into_iter().map(&mut own).collect();
    assert_eq!(at, content.len() as u64);
    Ok(pieces)
}

fn assemble(kind: &Kind, merger: &dyn Merger, pieces: &[(Piece, Vec<u8>)]) -> Vec<u8> {
    let (mut stored, mut places, mut promised) = (Vec::new(), Vec::new(), 0);
    let mut assembler = merger.start().unwrap();
    for run in pieces.chunks(2) {
        let run: Vec<Piece> = run.iter().map(|own| own.0.clone()).collect();
        let block = merger.encode(&run).unwrap();
        assert_eq!(block.crc, Some(crc32fast::hash(&block.chunks.concat())));
        promised = assembler.size_with(&block);
        let mut offset = assembler.append(block, &mut stored).unwrap();
        for piece in run {
            let edits = serde_json::to_string(&piece.edits).unwrap();
            places.push(Place {
                offset,
                length: piece.extent,
                edits: serde_json::from_str(&edits).unwrap(),
            });
            offset += piece.extent;
        }
    }
    assembler.finish(&mut stored).unwrap();
    assert_eq!(stored.len() as u64, promised);

    let output = Input::Memory(stored.clone().into());
    let mut compare = |index: usize, restored: &mut dyn std::io::Read| {
        let mut bytes = Vec::new();
        restored.read_to_end(&mut bytes)?;
        assert!(bytes == pieces[index].1, "piece {index} comes back changed");
        assert_eq!(crc32fast::hash(&bytes), pieces[index].0.crc);
        Ok(())
    };
    let places = Vec::from_iter(&places);
    restore(kind.format, kind.codec, output, &places, &mut compare).unwrap();
    decompress(kind.codec, &stored, u64::MAX).unwrap()
}

fn utf16(text: &str, order: Utf16) -> Vec<u8> {
    order.encode(format!("\u{feff}{text}").as_bytes())
}

/// The output for the part of `file` from `start` on, where that part ends, and whether a line
/// was held back.
fn tail(file: File, start: usize, growing: bool) -> (String, usize, bool) {
    let unit = if crate::format::is_named_compressed(file.0.as_ref()) {
        crate::format::Unit::Decoded
    } else {
        crate::format::Unit::Stored
    };
    let reading = Reading {
        wanted: Span::new(unit, start as u64, Span::END),
        growing,
        ..Reading::WHOLE
    };
    let mut source = open(file, &FormatOptions::default(), reading).unwrap();
    let (kind, merger) = (source.kind().clone(), source.merger().unwrap());
    let own = |mut piece: Piece| {
        merger.adapt(&mut piece).unwrap();
        let bytes = file.1[piece.span.start as usize..piece.span.end as usize].to_vec();
        (piece, bytes)
    };
    let pieces = Vec::from_iter(pieces_of(&mut *source).unwrap().into_iter().map(own));
    let text = String::from_utf8(assemble(&kind, &*merger, &pieces)).unwrap();
    let end = pieces.last().unwrap().0.span.end as usize;
    (text, end, source.finish().unwrap().held_back)
}
