use super::*;

#[test]
fn each_kind_gets_its_own_output_and_extension() {
    let scratch = Scratch::new();
    for n in 1..=2 {
        (scratch.write(format!("in/{n}.log"), format!("\u{feff}log {n}")))
            .write(format!("in/{n}.txt"), utf16("wide\r\n"))
            .write(format!("in/{n}.csv"), format!("a,b\n{n},x\n"))
            .write(format!("in/{n}.tsv"), format!("a\tb\n{n}\tx\n"))
            .write(format!("in/{n}.json"), format!("{{\"n\":{n}}}"))
            .write(
                format!("in/z{n}.csv.gz"),
                stored("gz", format!("a,b\n{n},z")),
            );
    }
    scratch.ok("-path in -opath out");
    let mut found = Vec::from_iter(scratch.visible("out").into_iter().map(|(path, bytes)| {
        let name = path.to_str().unwrap();
        (
            name[8..].to_owned(),
            String::from_utf8(content(name, &bytes)).unwrap(),
        )
    }));
    found.sort();
    let expected = [
        ("", "log 1\nwide\r\nlog 2\nwide\r\n"),
        (".csv", "a,b\n1,x\n2,x\n"),
        (".csv.gz", "a,b\n1,z\n2,z\n"),
        (".jsonl", "{\"n\":1}\n{\"n\":2}\n"),
        (".tsv", "a\tb\n1\tx\n2\tx\n"),
    ];
    assert_eq!(found, expected.map(|(a, b)| (a.to_owned(), b.to_owned())));
    assert_extracts(&scratch);
}

#[test]
fn format_overrides_the_name() {
    let scratch = Scratch::new();
    (scratch.write("in/part-0", "a,b\n1,2\n")).write("in/part-1", "a,b\n3,4\n");
    scratch.ok("-path in -opath out --format csv");
    assert_eq!(scratch.read("out/bigfile1.csv"), "a,b\n1,2\n3,4\n");
}

#[test]
fn archives_and_documents_are_named_and_stay() {
    let scratch = Scratch::new();
    (scratch.write("in/a.zip", b"PK\x03\x04\0\0"))
        .write("in/b.json", "[\n  1\n]\n")
        .write("in/c.json", "{}\n");
    let ran = scratch.ok("-path in -opath out --sources delete");
    ran.says("a.zip").says("b.json").says("--format json");
    assert_eq!(scratch.ls("in"), ["a.zip", "b.json"]);
    assert_eq!(texts(&scratch), ["{}\n"]);
}

#[test]
fn a_document_over_the_cap_fails_rather_than_being_cut() {
    let scratch = Scratch::new();
    scratch.write("in/a.json", format!("[\n{}1]\n", "1,\n".repeat(999)));
    let ran = scratch.run("-path in -opath out -size 1k --format json");
    ran.exits(1).says("a.json");
    assert!(scratch.visible("out").is_empty());
}

#[test]
fn a_large_utf16_file_is_cut_and_comes_back() {
    let scratch = Scratch::new();
    let text = "😀 naïve line of text\r\n".repeat(60_000);
    scratch.write("in/a.txt", utf16(&text));
    scratch.ok("-path in -opath out -size 500k");
    let outputs = outputs(&scratch);
    assert!(
        outputs
            .iter()
            .all(|(size, text)| *size <= 512_000 && text.ends_with("\r\n"))
    );
    assert!(texts(&scratch).concat() == text);
    assert_extracts(&scratch);
}

#[test]
fn senseless_flags_exit_2() {
    let scratch = Scratch::new();
    scratch.write("in/a", "a\n");
    for flags in [
        "--compress gzip:10",
        "--compress lz4:1",
        "--compress xz",
        "--header-lines 0",
    ] {
        scratch
            .run(&format!("-path in -opath out {flags}"))
            .exits(2);
    }
}

#[test]
fn a_binary_file_that_ends_in_a_carriage_return_gains_nothing() {
    let s = Scratch::new();
    s.write("in/a", "a\0\r").write("in/b", "b\0\r");
    s.ok("-path in -opath out");
    assert_eq!(s.read("out/bigfile1"), "a\0\rb\0\r");
}
