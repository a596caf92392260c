use super::*;

#[test]
fn a_missing_terminator_is_added_in_the_files_own_kind() {
    let packed = pack_as("a.log", &["a\nb", "", "c\r\nd", "e\n", "f\rg\r", "\nh"]);
    assert_eq!(packed.texts(), ["a\nb\nc\r\nd\r\ne\nf\rg\r\n\nh\n"]);
}

#[test]
fn a_crlf_split_between_pieces_still_sets_the_terminator() {
    let text = "x".repeat(CHUNK as usize - 1) + "\r\n" + &"y".repeat(2 * CHUNK as usize);
    assert!(pack_as("a.log", &[&text]).texts() == [text + "\r\n"]);
}

#[test]
fn marks_are_dropped_and_utf16_becomes_utf8() {
    let (le, be) = (utf16("é😀\r\nb", Utf16::Le), utf16("c\n", Utf16::Be));
    let marked = "\u{feff}\u{feff}a\n".as_bytes();
    let files = [marked, &le, &be, "\u{feff}".as_bytes()].map(|bytes| ("a.txt", bytes));
    assert_eq!(pack(&files).texts(), ["a\né😀\r\nb\r\nc\n"]);
}

#[test]
fn other_encodings_pass_through() {
    assert_eq!(pack(&[("a", b"caf\xe9")]).outputs[0].1, b"caf\xe9\n");
}

#[test]
fn utf16_that_ends_in_half_a_character_fails() {
    pack(&[("a.txt", b"\xff\xfea\0b")]).assert_failure(ErrorKind::BadData, "UTF-16");
}

#[test]
fn binary_files_are_joined_apart_and_never_cut() {
    let binary: &[u8] = b"\xff\xfe\0\0a\nb";
    let files = [("a", binary), ("b", b"text")];
    let packed = pack_with(&files, &FormatOptions::default(), Some(1));
    assert_eq!(packed.outputs[0], (Kind::plain(Format::Raw), binary.into()));
    assert_eq!(packed.outputs[1].1, b"text\n");
}

#[test]
fn large_files_are_cut_at_line_ends_of_any_kind() {
    for end in ["\n", "\r\n", "\r"] {
        let long = "x".repeat(3 * CHUNK as usize) + end;
        let text = format!("{}{end}", "line".repeat(99)).repeat(4000) + &long + "last\n";
        let files = [("a.log", text.as_bytes())];
        let outputs = pack_with(&files, &FormatOptions::default(), Some(500_000)).texts();
        assert!(outputs.len() > 3 && outputs.concat() == text);
        let (_, whole) = outputs.split_last().unwrap();
        assert!(whole.iter().all(|output| output.ends_with(end)));
    }
}

#[test]
fn a_line_past_the_limit_fails_a_file_that_must_be_cut() {
    let text = vec![b'x'; 65 << 20];
    let packed = pack_with(&[("a", &text)], &FormatOptions::default(), Some(1 << 30));
    packed.assert_failure(ErrorKind::Unsupported, "longer than 64 MB");
}

#[test]
fn an_unfinished_line_of_a_growing_file_waits() {
    assert_eq!(tail(("a", b"a\nb"), 0, true), ("a\n".into(), 2, true));
    assert_eq!(tail(("a", b"a\nb\n"), 2, true), ("b\n".into(), 4, false));
    assert_eq!(tail(("a", b"a\nb"), 2, true), (String::new(), 2, true));
}

#[test]
fn a_tail_does_not_repeat_a_terminator_that_was_added() {
    assert_eq!(tail(("a", b"a\nb\n"), 1, false).0, "b\n");
    assert_eq!(tail(("a", b"a\r\nb"), 1, false).0, "b\r\n");
    assert_eq!(tail(("a", b"a\r\nb\n"), 2, false).0, "b\n");
    assert_eq!(tail(("a", b"a\n\nb\n"), 2, false).0, "\nb\n");
    let wide = utf16("a\r\n😀\r\n", Utf16::Le);
    assert_eq!(tail(("a", &wide), 4, false).0, "😀\r\n");
}

#[test]
fn json_lines_join_under_either_name() {
    let files: [File; 4] = [
        ("a.json", b"{\"a\":\"{\\\"\"}\n{\"a\":2}"),
        ("b.jsonl", b"[3]"),
        ("c.NDJSON", b"\xef\xbb\xbf{}\r\n"),
        ("d.json", b"[4]\n[5]\n"),
    ];
    let packed = pack(&files);
    let joined = "{\"a\":\"{\\\"\"}\n{\"a\":2}\n[3]\n{}\r\n[4]\n[5]\n";
    assert_eq!(packed.texts(), [joined]);
    assert_eq!(packed.outputs[0].0.extension(), ".jsonl");
}

#[test]
fn json_documents_are_joined_only_on_request_apart_and_uncut() {
    let asked = FormatOptions {
        format: Some(Format::Json),
        ..FormatOptions::default()
    };
    for document in ["{\n \"a\": 1\n}\n", "[{\"a\":1},{}]\n", "\n[{},\n{}]\n"] {
        pack_as("a.json", &[document]).assert_failure(ErrorKind::Refused, "--format json");
        let files: [File; 2] = [("a.json", document.as_bytes()), ("b.json", b"{}\n")];
        let packed = pack_with(&files, &asked, Some(1));
        assert_eq!(packed.texts(), [document, "{}\n"]);
        assert_ne!(packed.outputs[0].0, packed.outputs[1].0);
    }
    pack_as("a.jsonl", &["{\n}"]).assert_failure(ErrorKind::Refused, "document");
}

#[test]
fn names_suggest_the_extension_of_the_output() {
    for (name, extension) in [
        ("app.log.1", ""),
        ("app.log.2.gz", ".gz"),
        ("T.CSV.GZ", ".csv.gz"),
        ("t.csv.2026-01-31", ".csv"),
        ("t.tsv.zstd", ".tsv.zst"),
        ("part-0.json.snappy", ".jsonl.snappy"),
        ("csv", ""),
    ] {
        let kind = guess(name.as_ref(), &FormatOptions::default());
        assert_eq!(kind.extension(), extension, "{name}");
    }
}

#[test]
fn a_line_of_json_that_is_cut_or_not_utf8_is_damage() {
    for name in ["a.jsonl", "part-0", "a.log"] {
        let packed = pack_as(name, &["{\"a\":1}\n{\"a\":{\"b\":2}"]);
        packed.assert_failure(ErrorKind::BadData, "cut short");
    }
    pack(&[("a.jsonl", b"{\"a\":\"\xff\"}\n")]).assert_failure(ErrorKind::BadData, "UTF-8");
    pack_as("a.json", &["plain words\n"]).assert_failure(ErrorKind::Unsupported, "--format text");
    let lenient = "{\"a\":NaN}{\"a\":-Infinity}\n\n{}\n";
    assert_eq!(pack_as("a.jsonl", &[lenient]).texts(), [lenient]);
}
