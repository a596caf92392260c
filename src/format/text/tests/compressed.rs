use std::io::Read;

use super::*;
use crate::format::codec::compress;

fn to(codec: Codec) -> FormatOptions {
    FormatOptions {
        compress: Some(codec),
        ..FormatOptions::default()
    }
}

#[test]
fn an_output_keeps_its_inputs_codec_unless_told() {
    for codec in Codec::COMPRESSING {
        let name = format!("t.csv{}", codec.extension());
        let stored = ["a,b\nx,1", "", "a,b\r\ny,2\r\n"].map(|text| text.as_bytes());
        let stored = stored.map(|text| compress(codec, None, text).unwrap());
        let files = stored.each_ref().map(|bytes| (&*name, &bytes[..]));
        for (options, written) in [
            (FormatOptions::default(), codec),
            (to(Codec::None), Codec::None),
        ] {
            let packed = pack_with(&files, &options, None);
            assert_eq!(packed.texts(), ["a,b\nx,1\ny,2\n"]);
            assert_eq!(packed.outputs[0].0.codec, written);
        }
    }
}

#[test]
fn a_gzip_output_is_one_member() {
    let source = &mut open(("a", b"line\n"), &to(Codec::Gzip), Reading::WHOLE).unwrap();
    let (merger, pieces) = (source.merger().unwrap(), pieces_of(&mut **source).unwrap());
    let (mut assembler, mut stored) = (merger.start().unwrap(), Vec::new());
    for _ in 0..3 {
        (assembler.append(merger.encode(&pieces).unwrap(), &mut stored)).unwrap();
    }
    assembler.finish(&mut stored).unwrap();
    let mut text = String::new();
    (flate2::read::GzDecoder::new(&stored[..]).read_to_string(&mut text)).unwrap();
    assert_eq!(text, "line\n".repeat(3));
}

#[test]
fn empty_and_incompressible_sources_make_sound_streams() {
    let mut noise = vec![0; 300_000];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    for codec in Codec::COMPRESSING {
        assert_eq!(pack_with(&[("a", b"")], &to(codec), None).texts(), [""]);
        assert!(pack_with(&[("a", &noise)], &to(codec), None).outputs[0].1 == noise);
    }
}

#[test]
fn bytes_outrank_a_name_but_a_broken_start_fails() {
    let gzip = compress(Codec::Gzip, None, b"a\n").unwrap();
    assert_eq!(pack(&[("a.log", &gzip)]).outputs[0].0.extension(), ".gz");
    pack(&[("a.gz", &gzip[1..])]).assert_failure(ErrorKind::BadData, "named as gzip");
    pack(&[("a.gz", &gzip[..15])]).assert_failure(ErrorKind::BadData, "cut short");
}

#[test]
fn archives_and_unknown_codecs_are_left_out() {
    let mut tar = vec![0; 1024];
    tar[257..262].copy_from_slice(b"ustar");
    let tgz = compress(Codec::Gzip, None, &tar).unwrap();
    let twice = compress(Codec::Gzip, None, &tgz).unwrap();
    for (file, words) in [
        (("a.xlsx", &b"PK\x03\x04\x14\0"[..]), "zip"),
        (("a", &tar), "tar"),
        (("a.tgz", &tgz), "tar"),
        (("a.gz", &twice), "twice"),
        (("a.xz", b"\xfd7zXZ\0\0"), "xz"),
        (("a.lz4", b"\x04\x22\x4d\x18\x64"), "lz4 tool"),
    ] {
        pack(&[file]).assert_failure(ErrorKind::Refused, words);
    }
}

#[test]
fn raw_recognises_nothing() {
    let options = FormatOptions {
        format: Some(Format::Raw),
        ..FormatOptions::default()
    };
    let files: [File; 2] = [("a.csv.gz", b"PK\x03\x04"), ("b", "\u{feff}".as_bytes())];
    let packed = pack_with(&files, &options, None);
    assert_eq!(packed.texts(), ["PK\x03\x04\u{feff}"]);
    assert_eq!(packed.outputs[0].0.extension(), "");
}

#[test]
fn a_file_that_expands_a_thousandfold_comes_in_small_pieces() {
    let stored = compress(Codec::Zstd, None, "0123456\n".repeat(1 << 20).as_bytes()).unwrap();
    let mut source = open(("a.zst", &stored), &to(Codec::None), Reading::WHOLE).unwrap();
    let pieces = pieces_of(&mut *source).unwrap();
    assert!(pieces.len() == 8 && pieces.iter().all(|piece| piece.extent == CHUNK));
}

#[test]
fn senseless_options_are_usage_errors() {
    let with = |codec, level, header, header_lines| FormatOptions {
        level,
        header,
        header_lines,
        ..to(codec)
    };
    assert!(
        with(Codec::Zstd, Some(19), Some(true), Some(2))
            .check()
            .is_ok()
    );
    for options in [
        with(Codec::Gzip, Some(10), None, None),
        with(Codec::Snappy, Some(1), None, None),
        with(Codec::None, None, None, Some(0)),
        with(Codec::None, None, Some(false), Some(2)),
    ] {
        assert_eq!(options.check().unwrap_err().kind(), ErrorKind::Usage);
    }
}

#[test]
fn an_output_of_many_blocks_is_one_stream() {
    use std::io::Read;
    let mut random = fastrand::Rng::with_seed(1);
    // Runs at the start of a block invite zstd's repeat offsets, and make bzip2's blocks overflow.
    let texts = [40, 1, 30_000, 7, 900, 12].map(|runs| {
        let run = |_| random.alphabetic().to_string().repeat(4);
        format!(
            "1111111111111111{}12341234123412341234\n",
            String::from_iter((0..runs).map(run))
        )
    });
    for (codec, level) in [
        (Codec::Bzip2, 1),
        (Codec::Zstd, 1),
        (Codec::Zstd, 3),
        (Codec::Zstd, 19),
    ] {
        let options = FormatOptions {
            compress: Some(codec),
            level: Some(level),
            ..FormatOptions::default()
        };
        let source =
            |text: &String| open(("a", text.as_bytes()), &options, Reading::WHOLE).unwrap();
        let sources = texts.iter().map(source).collect();
        let (stored, _) = crate::format::records::tests::write(sources, 1).unwrap();
        let mut first_stream: Box<dyn Read> = match codec {
            Codec::Bzip2 => Box::new(bzip2::read::BzDecoder::new(&stored[..])),
            _ => Box::new(zstd::Decoder::new(&stored[..]).unwrap().single_frame()),
        };
        let mut content = String::new();
        first_stream.read_to_string(&mut content).unwrap();
        assert!(content == texts.concat(), "{codec} {level}");
    }
}
