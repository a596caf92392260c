use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use crate::format::{self, Format, FormatOptions, Input, Name, Piece, Place, Reading, Source};
use crate::{ErrorKind, Result};

const THOROUGH: Reading = Reading {
    thorough: true,
    ..Reading::WHOLE
};

/// A file as a small one is read, and as a large one is.
pub fn both_ways(content: &[u8]) -> [Input; 2] {
    let bytes = Bytes::copy_from_slice(content);
    let whole = Input::Memory(bytes.clone());
    let fetch = move |range: std::ops::Range<u64>| {
        Ok(bytes.slice(range.start as usize..range.end as usize))
    };
    [whole, Input::ranged(content.len() as u64, fetch)]
}

fn pieces_of(source: &mut dyn Source) -> Result<Vec<Piece>> {
    std::iter::from_fn(|| source.next_piece().transpose()).collect()
}

/// One output of all `sources`, `per_block` to a block, and the place of each.
pub fn write(mut sources: Vec<Box<dyn Source>>, per_block: usize) -> Result<(Vec<u8>, Vec<Place>)> {
    let merger = sources[0].merger()?;
    let (mut assembler, mut output, mut places) = (merger.start()?, Vec::new(), Vec::new());
    let mut bound = 0;
    for run in sources.chunks_mut(per_block) {
        let pieces = run.iter_mut().map(|source| pieces_of(source.as_mut()));
        let pieces = pieces.collect::<Result<Vec<_>>>()?;
        let block = merger.encode(&pieces.concat())?;
        bound = assembler.size_with(&block);
        let mut offset = assembler.append(block, &mut output)?;
        for of_source in pieces {
            let length = of_source.iter().map(|piece| piece.extent).sum();
            let edits = Default::default();
            places.push(Place {
                offset,
                length,
                edits,
            });
            offset += length;
        }
    }
    assembler.finish(&mut output)?;
    assert!(output.len() as u64 <= bound, "{} > {bound}", output.len());
    Ok((output, places))
}

fn open(name: &str, input: Input, reading: Reading) -> Result<Box<dyn Source>> {
    let (dir, base) = (Path::new(""), name.as_ref());
    format::open(
        Name { dir, base },
        input,
        &FormatOptions::default(),
        reading,
    )
}

/// Two copies of a file as one output, and the number of records that went in.
fn doubled(name: &str, content: &[u8], per_block: usize) -> Result<(Input, Format, u64)> {
    let [small, large] = both_ways(content).map(|input| open(name, input, THOROUGH));
    let sources = vec![small?, large?];
    let format = sources[0].kind().format;
    let (output, places) = write(sources, per_block)?;
    let records = places.iter().map(|place| place.length).sum();
    Ok((Input::Memory(output.into()), format, records))
}

/// Files of 300 records that the formats' own writers made, by name.
fn fixtures() -> BTreeMap<String, Vec<u8>> {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("fixtures/records");
    let files: BTreeMap<_, _> = (std::fs::read_dir(folder).unwrap())
        .map(|entry| entry.unwrap())
        .map(|entry| (entry.file_name().into_string().unwrap(), entry.path()))
        .filter(|(name, _)| !name.ends_with(".py"))
        .map(|(name, path)| (name, std::fs::read(path).unwrap()))
        .collect();
    assert!(files.len() >= 4);
    files
}

#[test]
fn files_are_recognised_without_an_extension_and_their_records_add_up() {
    for (name, content) in fixtures() {
        for per_block in [1, 2] {
            let (output, format, records) = doubled("000000_0", &content, per_block).unwrap();
            assert!(name.ends_with(&format::Kind::plain(format).extension()));
            assert_eq!(records, 600, "{name}");
            assert_eq!(format::count_records(format, &output).unwrap(), 600);
        }
    }
}

#[test]
fn an_output_can_be_merged_with_more_files_like_its_sources() {
    for (name, content) in fixtures() {
        let (output, ..) = doubled(&name, &content, 2).unwrap();
        let [source, _] = both_ways(&content);
        let [output, source] = [output, source].map(|file| open(&name, file, THOROUGH).unwrap());
        assert_eq!(output.kind(), source.kind());
    }
}

#[test]
fn only_the_wanted_records_are_read() {
    for (name, content) in fixtures() {
        // Two blocks give even a file of one stripe a place to be cut at.
        let content = doubled(&name, &content, 1)
            .unwrap()
            .0
            .head(u64::MAX)
            .unwrap();
        let spans = |(start, end)| {
            let wanted = crate::format::Span::new(crate::format::Unit::Rows, start, end);
            let [input, _] = both_ways(&content);
            let mut source = open(&name, input, Reading { wanted, ..THOROUGH }).unwrap();
            let pieces = pieces_of(source.as_mut()).unwrap();
            Vec::from_iter(pieces.iter().map(|p| (p.span.start, p.span.end)))
        };
        let all = spans((0, u64::MAX));
        assert!(all.len() > 1, "{name}");
        assert_eq!(spans(all[1]), all[1..2]);
        assert_eq!(spans((all[0].1, u64::MAX)), all[1..]);
    }
}

#[test]
fn text_that_starts_with_magic_bytes_stays_text() {
    let lines = [
        "ORC spotted\n",
        "PAR1 to PAR1",
        "PARENT\n",
        "SEQ\x01a\n",
        "Obj\x01a\x02b\n",
    ];
    for line in lines {
        let [input, _] = both_ways(line.as_bytes());
        let source = open("app.log", input, THOROUGH).unwrap();
        assert_eq!(source.kind().format, Format::Text, "{line}");
    }
}

#[test]
fn junk_under_a_record_formats_name_fails() {
    let junk = [
        ("a.parquet", ""),
        ("a.PARQUET", "x\n"),
        ("a.orc", "ORC"),
        ("a.avro", ""),
    ];
    for (name, content) in junk {
        let error = doubled(name, content.as_bytes(), 2).err().unwrap();
        assert_eq!(error.kind(), ErrorKind::BadData, "{name}");
    }
}

#[test]
fn a_cut_file_fails_unless_it_ends_where_a_record_does() {
    let mut random = fastrand::Rng::with_seed(1);
    for (name, content) in fixtures() {
        for _ in 0..100 {
            let cut = &content[..random.usize(24..content.len())];
            match doubled("000000_0", cut, 2) {
                Err(error) => assert_eq!(error.kind(), ErrorKind::BadData),
                Ok((output, format, records)) => {
                    assert!(
                        matches!(format, Format::Avro | Format::SequenceFile),
                        "{name}"
                    );
                    assert!(records < 600);
                    assert_eq!(format::count_records(format, &output).unwrap(), records);
                }
            }
        }
    }
}

#[test]
fn an_altered_file_fails_or_gives_a_whole_output() {
    let mut random = fastrand::Rng::with_seed(2);
    for (name, content) in fixtures() {
        for _ in 0..200 {
            let mut altered = content.clone();
            let at = random.usize(4..altered.len());
            let (byte, length) = match random.bool() {
                true => (random.u8(..), 1),
                false => (random.choice([0, 0x7f, 0xff]).unwrap(), random.usize(1..9)),
            };
            altered[at..content.len().min(at + length)].fill(byte);
            match doubled(&name, &altered, 2) {
                Err(error) => assert!(error.is_about_content() || error.is(ErrorKind::Refused)),
                Ok((output, format, records)) => {
                    let found = format::count_records(format, &output);
                    assert_eq!(found.unwrap(), records, "{name} at {at}");
                }
            }
        }
    }
}

#[test]
fn a_block_that_holds_the_sync_marker_does_not_fit() {
    let block = |data: &[u8]| {
        let mut block = super::synced::Gapped::default();
        block.data.extend(data);
        block.into_block()
    };
    let (mut assembler, mut output) = (super::synced::start("head".into()), Vec::new());
    assembler.append(block(b"one"), &mut output).unwrap();
    assert_eq!(assembler.size_with(&block(b"two")), 4 + 16 + 3 + 3);
    assert_eq!(assembler.size_with(&block(&output)), u64::MAX);
}
