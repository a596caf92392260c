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
    let signature = |index: usize| packed.outputs[index].0.signature.as_deref().unwrap();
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
    pack(&[("t.csv", b"a\0,\0b\0")]).assert_failure(ErrorKind::BadData, "UTF-16 without");
    let endless = "name,".repeat(300_000);
    pack_as("t.csv", &[&endless]).assert_failure(ErrorKind::BadData, "within 1 MB");
}
