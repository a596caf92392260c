use std::path::Path;

use super::har::{self, Entry};
use crate::format::records::tests::{both_ways, write};
use crate::format::{self, Codec, Format, FormatOptions, Input, Name, Place, Reading};

#[test]
fn members_come_back_exactly_with_every_codec() {
    let contents = [&b"first"[..], b"", &[0xff; 1_500_000], b"PAR1\0"];
    let sequences = Codec::COMPRESSING.map(|codec| (Format::Sequence, Some(codec)));
    let plain = [(Format::Sequence, None), (Format::Har, None)];
    for (format, compress) in sequences.into_iter().chain(plain) {
        let options = FormatOptions {
            format: Some(format),
            compress,
            ..FormatOptions::default()
        };
        let (dir, base) = (Path::new("sub"), "a.parquet".as_ref());
        let sources = contents.map(|content| {
            let [_, input] = both_ways(content);
            format::open(Name { dir, base }, input, &options, Reading::WHOLE).unwrap()
        });
        let (output, places) = write(sources.into(), 2).unwrap();
        let places: Vec<&Place> = places.iter().skip(1).collect();
        let (codec, output) = (compress.unwrap_or_default(), Input::Memory(output.into()));
        let mut restored = Vec::new();
        let mut keep = |_, content: &mut dyn std::io::Read| {
            restored.push(Vec::new());
            content.read_to_end(restored.last_mut().unwrap())?;
            Ok(())
        };
        format::restore(format, codec, output, &places, &mut keep).unwrap();
        assert!(restored == contents[1..], "{format:?} {codec}");
    }
}

fn entry(path: &str, offset: u64, length: u64) -> Entry {
    Entry {
        path: path.into(),
        part: "part-0".into(),
        offset,
        length,
        mtime: 17,
        mode: 0o644,
    }
}

#[test]
fn no_member_of_an_archive_hides_another() {
    let paths = ["a", "a", "d", "d/e", "a"].into_iter().zip(0..);
    let (index, _) = har::indexes(paths.map(|(path, at)| entry(path, at, 1)).collect());
    for (path, at) in ["a.%7E1%7E", "a.%7E2%7E", "d.%7E1%7E", "d%2Fe", "a"]
        .iter()
        .zip(0..)
    {
        assert!(
            index.contains(&format!("%2F{path} file part-0 {at} ")),
            "{index}"
        );
    }
}

#[test]
fn an_archive_index_is_sorted_by_hash_and_encoded_as_java_does() {
    let (index, master) = har::indexes(vec![entry("a.txt", 0, 6), entry("b c.txt", 6, 4)]);
    let lines = [
        "%2F dir 17+493+nobody+nobody 0 0 a.txt b+c.txt \n",
        "%2Fb+c.txt file part-0 6 4 17+420+nobody+nobody \n",
        "%2Fa.txt file part-0 0 6 17+420+nobody+nobody \n",
    ];
    assert_eq!(index, lines.concat());
    assert_eq!(master, format!("3 \n0 1436637332 0 {} \n", index.len()));
}
