use super::{compress, decompress};
use crate::ErrorKind;
use crate::format::Codec;

fn lines(count: usize) -> Vec<u8> {
    let lines = (0..count).map(|n| format!("line {n} {}\n", n * 7919 % 1009));
    lines.collect::<String>().into_bytes()
}

#[test]
fn every_member_is_read_including_empty_ones() {
    let parts = [lines(30_000), Vec::new(), lines(3)];
    for codec in Codec::COMPRESSING {
        let members = (parts.each_ref()).map(|part| compress(codec, None, part).unwrap());
        let content = decompress(codec, &members.concat(), u64::MAX).unwrap();
        assert!(content == parts.concat(), "{codec}");
    }
}

#[test]
fn a_stream_cut_anywhere_is_bad_data() {
    for codec in Codec::COMPRESSING {
        let whole = compress(codec, None, &lines(20)).unwrap();
        for length in 1..whole.len() {
            let error = decompress(codec, &whole[..length], u64::MAX).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::BadData, "{codec} at {length}");
        }
    }
}

#[test]
fn a_flipped_bit_never_passes_a_codec_with_a_checksum() {
    let content = lines(20);
    for codec in Codec::COMPRESSING {
        let whole = compress(codec, None, &content).unwrap();
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 0x10;
            match decompress(codec, &damaged, u64::MAX) {
                Ok(read) => assert!(read == content || matches!(codec, Codec::Snappy | Codec::Lz4)),
                Err(error) => assert_eq!(error.kind(), ErrorKind::BadData),
            }
        }
    }
}

#[test]
fn content_past_the_limit_is_refused() {
    let stored = compress(Codec::Zstd, None, &[0; 1001]).unwrap();
    assert!(decompress(Codec::Zstd, &stored, 1001).is_ok());
    assert!(decompress(Codec::Zstd, &stored, 1000).is_err());
}

#[test]
fn a_hadoop_block_may_have_several_chunks() {
    let mut stored = 10u32.to_be_bytes().to_vec();
    for part in [b"hello", b"world"] {
        let packed = lz4_flex::block::compress(part);
        stored.extend((packed.len() as u32).to_be_bytes());
        stored.extend(packed);
    }
    assert_eq!(decompress(Codec::Lz4, &stored, 10).unwrap(), b"helloworld");
}
