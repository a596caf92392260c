use super::*;

fn with(header: Option<bool>, header_lines: Option<usize>, texts: &[&str]) -> Packed {
    let options = FormatOptions {
        header,
        header_lines,
        ..FormatOptions::default()
    };
    let files = Vec::from_iter(texts.iter().map(|text| ("t.csv", text.as_bytes())));
    pack_with(&files, &options, None)
}

#[test]
fn sets_without_a_header_lose_no_row() {
    for texts in [
        &["1,ann\n2,bo\n", "1,ann\n3,cy\n"][..],
        &["1,2,3\n4,5,6\n", "1,2,3\n4,5,6\n"],
        &["ann,N/A\nbo,12\n", "ann,N/A\ncy,3\n", "di,4\n"],
        &["ann,paris\nbo,rome\n", "cy,oslo\ndi,bern\n", "ed,lima\n"],
        &[
            "info,up\ninfo,down\n",
            "info,up\ninfo,x\n",
            "warn,y\nwarn,z\n",
        ],
        &["ann,a@b.org\n", "ann,a@b.org\nbo,c@d.org\n"],
        &["ann,,\nbo,1,2\n", "cy,3,\n"],
        &["2024,ann\n2025,bo\n", "2023,cy\n"],
        &["2026-01-31T10:00:00Z,up\n", "2026-01-31T10:00:00Z,up\n"],
    ] {
        assert_eq!(pack_as("t.csv", texts).texts(), [texts.concat()]);
    }
}

#[test]
fn a_header_that_all_files_share_is_found_without_numbers_below() {
    for header in ["name,city\n", "name\n", "land,2019,2020\n"] {
        let row = |word: &str| vec![word; header.split(',').count()].join(",") + "\n";
        let texts = [row("x"), row("y")].map(|row| header.to_owned() + &row);
        let packed = pack_as("t.csv", &[&texts[0], &texts[1], header]);
        assert_eq!(packed.texts(), [texts[0].clone() + &row("y")]);
    }
}

#[test]
fn a_known_header_vouches_for_its_reordering() {
    let texts = ["name,city\na,b\n", "name,city\nc,d\n", "city,name\ne,f\n"];
    let outputs = pack_as("t.csv", &texts).texts();
    assert_eq!(outputs, ["name,city\na,b\nc,d\n", texts[2]]);
}

#[test]
fn unclear_first_rows_fail_with_the_row_and_the_flag() {
    for texts in [
        &["ann,paris\nbo,rome\n"][..],
        &["ann,paris\nbo,rome\n", "cy,oslo\ndi,bern\n"],
        &["ann,paris\nbo,paris\n", "ann,paris\ncy,rome\n"],
    ] {
        let packed = pack_as("t.csv", texts);
        packed.assert_failure(ErrorKind::BadData, "(ann, paris); pass --header yes");
        assert!(packed.outputs.is_empty());
        assert_eq!(with(Some(false), None, texts).texts(), [texts.concat()]);
    }
}

#[test]
fn a_single_row_in_doubt_is_neither_dropped_nor_a_failure() {
    let texts = ["ann,paris\n", "ann,paris\n"];
    let packed = pack_as("t.csv", &texts);
    packed.assert_failure(ErrorKind::Refused, "(ann, paris); --header yes");
    assert!(packed.outputs.is_empty());
    assert_eq!(with(Some(false), None, &texts).texts(), [texts.concat()]);
}

#[test]
fn the_flag_makes_any_first_row_a_header() {
    let packed = with(Some(true), None, &["1,2\n3,4\n", "1,2\n5,6\n"]);
    assert_eq!(packed.texts(), ["1,2\n3,4\n5,6\n"]);
}

#[test]
fn a_title_is_named_as_the_cause_and_the_flag_covers_it() {
    for (title, lines) in [
        ("Sales\n", 2),
        ("Sales, by \"day\n\n", 3),
        ("Sales,,\n,,\n", 3),
        ("sep=,\n", 2),
        ("Sales\nPrinted,2026-01-31\n\n", 4),
    ] {
        let first = format!("{title}id,name,sum\n1,a,2\n");
        let second = first.replace("Sales", "More").replace('1', "3");
        let flag = format!("--header-lines {lines} ");
        pack_as("t.csv", &[&first]).assert_failure(ErrorKind::BadData, &flag);
        let packed = with(None, Some(lines), &[&first, &second, ""]);
        assert_eq!(packed.texts(), [first + "3,a,2\n"]);
    }
}

#[test]
fn a_title_is_never_taken_for_the_header_of_a_table_of_words() {
    for title in ["Sales,\n,\n", "Sales,\n", "sep=,\n"] {
        let text = format!("{title}name,city\nann,rome\n");
        let packed = pack_as("t.csv", &[&text, &text]);
        packed.assert_failure(ErrorKind::BadData, "--header-lines");
    }
}

#[test]
fn names_above_units_keep_tables_apart() {
    let texts = ["width,depth\nm,m\n1,2\n", "depth,width\nm,m\n1,2\n"];
    assert_eq!(with(None, Some(2), &texts).texts(), texts);
}
