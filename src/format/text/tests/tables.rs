use super::*;

fn csv(texts: &[&str]) -> Vec<String> {
    pack_as("t.csv", texts).texts()
}

#[test]
fn headers_that_differ_only_in_spelling_are_written_once() {
    let wide = utf16("id,NÄME\r\n4,d\r\n", Utf16::Le);
    let files = [
        "id,näme\n1,a\n".as_bytes(),
        "\u{feff}\"ID\",\"Näme\"\r\n2,b".as_bytes(),
        "\n id , näme \r3,c\r".as_bytes(),
        &wide,
        "id,näme\r\r\n5,e\r\r\n".as_bytes(),
    ];
    let packed = pack(&files.map(|bytes| ("t.csv", bytes)));
    assert_eq!(packed.texts(), ["id,näme\n1,a\n2,b\n3,c\n4,d\n5,e\n"]);
}

#[test]
fn other_columns_orders_and_separators_are_kept_apart() {
    let texts = [
        "a,b\n1,2\n",
        "b,a\n1,2\n",
        "a;b\n1,5;2\n",
        "a,b,c\n1,2,3\n",
        "1,2\n",
    ];
    let packed = pack_as("t.csv", &texts);
    assert_eq!(packed.texts(), texts);
    let signature = |index: usize| {
        packed.outputs[index]
            .0
            .signature
            .as_ref()
            .unwrap()
            .to_string()
    };
    assert_eq!(signature(2), "separator ';', header: a, b");
    assert_eq!(signature(4), "separator ',', no header: 2 columns");
}

#[test]
fn a_separator_inside_quotes_is_not_the_files_own() {
    for texts in [["1,\"a|b|c\"\n", "2,x\n"], ["1;\"a,b,c\"\n", "2;x\n"]] {
        assert_eq!(csv(&texts), [texts.concat()]);
    }
}

#[test]
fn line_ends_inside_quotes_are_data() {
    let texts = [
        "a,b\r\n1,\"x\ny\"\r\n",
        "a,b\n2,\"x\r\ny\"\n3,\"\"\"\n\"\r\n4,z",
    ];
    let joined = "a,b\r\n1,\"x\ny\"\r\n2,\"x\r\ny\"\r\n3,\"\"\"\n\"\r\n4,z\r\n";
    assert_eq!(csv(&texts), [joined]);
}

#[test]
fn empty_and_header_only_files_add_nothing() {
    let texts = [
        "a,b\n1,2\n",
        "",
        "a,b",
        "\u{feff}",
        "\r\n \n",
        "A,B\r\n\r\n",
    ];
    assert_eq!(csv(&texts), ["a,b\n1,2\n"]);
}

#[test]
fn an_open_quote_fails_its_file_alone() {
    let packed = pack_as("t.csv", &["a,b\n1,x\n", "a,b\n2,\"y\n", "a,b\n3,z\n"]);
    packed.assert_failure(ErrorKind::BadData, "inside a quoted cell");
    assert_eq!(packed.outputs[0].1, b"a,b\n1,x\n3,z\n");
}

#[test]
fn inch_marks_and_either_kind_of_escape_are_not_open_quotes() {
    for cell in [
        r#"5" nail"#,
        r#""5\"""#,
        r#""C:\dir\""#,
        r#""{\"k\":\"v\",\"l\":1}""#,
    ] {
        let text = format!("a,b\n1,{cell}\n");
        assert_eq!(csv(&[&text, &text]), [format!("{text}1,{cell}\n")]);
    }
}

#[test]
fn every_part_of_a_cut_file_has_the_header_and_whole_rows() {
    let row = format!("1,\"{}\"\r\n", "two\nlines ".repeat(50));
    let text = format!("id,text\r\n{}", row.repeat(5000));
    let files = [("t.csv", text.as_bytes())];
    let outputs = pack_with(&files, &FormatOptions::default(), Some(300_000)).texts();
    let mut rows = 0;
    for output in &outputs {
        let body = output.strip_prefix("id,text\r\n").unwrap();
        assert!(body.len() <= 300_000 && body == row.repeat(body.len() / row.len()));
        rows += body.len() / row.len();
    }
    assert_eq!(rows, 5000);
}

#[test]
fn a_tail_gets_the_header_and_waits_for_an_open_quote() {
    let file: File = ("t.csv", b"a,b\n1,x\n2,y\n3,\"z\n");
    assert_eq!(tail(file, 7, true), ("a,b\n2,y\n".into(), 12, true));
    assert_eq!(tail(("t.csv", b"a,b\n1,x\n"), 3, false).0, "a,b\n1,x\n");
}

#[test]
fn what_is_not_a_table_fails_with_the_cause() {
    pack(&[("t.csv", b"a\0,\0b\0")]).assert_failure(ErrorKind::Unsupported, "UTF-16 without");
    let endless = "name,".repeat(300_000);
    pack_as("t.csv", &[&endless]).assert_failure(ErrorKind::Unsupported, "within 1 MB");
}

fn with_footer(lines: usize) -> FormatOptions {
    FormatOptions {
        footer_lines: Some(lines),
        ..FormatOptions::default()
    }
}

#[test]
fn a_trailer_is_noticed_and_the_flag_keeps_one_at_the_end() {
    for (trailer, lines) in [
        ("TRAILER,2\n", 1),
        ("(2 rows)\n\n", 2),
        ("EOF", 1),
        ("Z,1\n", 1),
    ] {
        let texts = [1, 2].map(|n| format!("id,amount\n{n}1,5\n{n}2,7\n{trailer}"));
        let files = texts.each_ref().map(|text| ("t.csv", text.as_bytes()));
        pack(&files).assert_failure(ErrorKind::Unsupported, &format!("--footer-lines {lines} "));
        let packed = pack_with(&files, &with_footer(lines), None).texts();
        let ending = if trailer.ends_with('\n') { "" } else { "\n" };
        assert_eq!(
            packed,
            [format!(
                "id,amount\n11,5\n12,7\n21,5\n22,7\n{trailer}{ending}"
            )]
        );
    }
    let files: [File; 2] = [("t.csv", b"id,v\n1,5\nTotal,5\n"); 2];
    let packed = pack_with(&files, &with_footer(0), None);
    assert_eq!(packed.texts(), ["id,v\n1,5\nTotal,5\n1,5\nTotal,5\n"]);
}

#[test]
fn a_large_file_with_a_trailer_is_asked_about_and_each_part_gets_one() {
    let text = format!("id,v\n{}Total,9\n", "1,2345678\n".repeat(250_000));
    let files = [("t.csv", text.as_bytes())];
    pack(&files).assert_failure(ErrorKind::Unsupported, "--footer-lines 1 ");
    let parts = pack_with(&files, &with_footer(1), Some(600_000)).texts();
    let body = |part: &String| {
        Some(
            part.strip_prefix("id,v\n")?
                .strip_suffix("Total,9\n")?
                .len(),
        )
    };
    assert_eq!(
        parts.iter().map(body).sum::<Option<usize>>(),
        Some(2_500_000)
    );
}

#[test]
fn a_row_that_is_cut_is_damage_and_a_ragged_one_is_asked_about() {
    for name in ["t.csv", "000000_0"] {
        let packed = pack_as(name, &["id,v,w\n1,a,b\n", "id,v,w\n2,a,b\n3,a"]);
        packed.assert_failure(ErrorKind::BadData, "cut short");
        assert_eq!(packed.outputs[0].1, b"id,v,w\n1,a,b\n");
    }
    let ragged: File = ("t.csv", b"id,v,w\n2,a,b\n3,a\n4,a,b\n");
    pack(&[ragged]).assert_failure(ErrorKind::Unsupported, "--ragged");
    let options = FormatOptions {
        ragged: true,
        ..FormatOptions::default()
    };
    assert_eq!(pack_with(&[ragged], &options, None).outputs[0].1, ragged.1);
    for even in [
        "a,b\n1,2,\n3,4,\n",
        "a,b,\n1,2\n",
        "a,b\n1,2\n\n# note\n3,4\n",
    ] {
        assert_eq!(csv(&[even]), [even]);
    }
}

#[test]
fn quotes_in_tsv_count_only_if_they_close() {
    let texts = [
        "id\tv\n1\t\"Open\n2\tx\n",
        "id\tv\n3\t\"a\nb\"\n",
        "id\tv\r\n4\t\"y\r\n",
    ];
    let joined = "id\tv\n1\t\"Open\n2\tx\n3\t\"a\nb\"\n4\t\"y\n";
    assert_eq!(pack_as("t.tsv", &texts).texts(), [joined]);
}

#[test]
fn no_output_ends_its_rows_in_a_lone_carriage_return() {
    assert_eq!(csv(&["id,v\r1,a\r", "id,v\n2,b\n"]), ["id,v\n1,a\n2,b\n"]);
}

#[test]
fn a_table_that_is_not_utf8_stays_apart() {
    let files: [File; 2] = [
        ("t.csv", b"id,v\n1,Z\xfcrich\n"),
        ("t.csv", "id,v\n2,á\n".as_bytes()),
    ];
    let outputs = pack(&files).outputs.into_iter().map(|output| output.1);
    assert!(outputs.eq(files.map(|file| file.1)));
}
