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
        packed.assert_failure(ErrorKind::Unsupported, "(ann, paris); pass --header yes");
        assert!(packed.outputs.is_empty());
        assert_eq!(with(Some(false), None, texts).texts(), [texts.concat()]);
    }
}

#[test]
fn a_repeated_single_row_is_not_dropped() {
    let texts = ["ann,paris\n", "ann,paris\n"];
    let packed = pack_as("t.csv", &texts);
    packed.assert_failure(ErrorKind::Unsupported, "(ann, paris); pass --header yes");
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
        ("Sales\nPrinted,2026-01-31\n\n", 4),
    ] {
        let first = format!("{title}id,name,sum\n1,a,2\n");
        let second = first.replace("Sales", "More").replace('1', "3");
        let flag = format!("--header-lines {lines} ");
        pack_as("t.csv", &[&first]).assert_failure(ErrorKind::Unsupported, &flag);
        let packed = with(None, Some(lines), &[&first, &second, ""]);
        assert_eq!(packed.texts(), [first + "3,a,2\n"]);
    }
}

#[test]
fn a_title_is_never_taken_for_the_header_of_a_table_of_words() {
    for title in ["Sales,\n,\n", "Sales,\n"] {
        let text = format!("{title}name,city\nann,rome\n");
        let packed = pack_as("t.csv", &[&text, &text]);
        packed.assert_failure(ErrorKind::Unsupported, "--header-lines");
    }
}

#[test]
fn names_above_units_keep_tables_apart() {
    let texts = ["width,depth\nm,m\n1,2\n", "depth,width\nm,m\n1,2\n"];
    assert_eq!(with(None, Some(2), &texts).texts(), texts);
}

/// What two files come to that have `top` above a row each.
#[track_caller]
fn assert_one_header(name: &str, top: &str, rows: [&str; 2]) {
    let texts = rows.map(|row| format!("{top}{row}"));
    let packed = pack_as(name, &[&texts[0], &texts[1]]);
    assert_eq!(
        packed.texts(),
        [format!("{top}{}", rows.concat())],
        "{name}"
    );
}

#[test]
fn a_repeated_row_of_words_is_no_header_by_itself() {
    for name in ["t.csv", "000000_0"] {
        let texts = ["api,up\ndb,slow\nweb,ok\n", "api,up\ndb,down\nweb,ok\n"];
        let packed = pack_as(name, &texts);
        packed.assert_failure(ErrorKind::Unsupported, "(api, up); pass --header");
        assert!(packed.outputs.is_empty());
    }
}

#[test]
fn plain_names_and_other_types_show_a_header_under_any_name() {
    for name in ["t.csv", "000000_0", "t.txt", "t.log"] {
        for (top, rows) in [
            ("home_club,away_club\n", ["North,South\n", "East,West\n"]),
            ("First Name,City\n", ["Ann,Rome\n", "Bo,Oslo\n"]),
            ("state,2022\n", ["TX,29000\n", "OH,11700\n"]),
            ("sample,400,410\n", ["a1,0.1,0.2\n", "b1,0.3,0.4\n"]),
            ("lp|mu\n", ["-1.5|0.5\n", "-2.5|0.7\n"]),
            ("x\ty\n", ["1\t\"Open\n", "2\tplain\n"]),
        ] {
            assert_one_header(name, top, rows);
        }
    }
    let flows = ["2 192.0.2.1 101\n", "2 192.0.2.2 102\n"];
    assert_one_header("flow.log", "version srcaddr bytes\n", flows);
}

#[test]
fn a_title_in_prose_does_not_make_a_table_a_log() {
    let text = "Sales of all the shops in the north\nid,amount\n1,2\n3,4\n";
    pack_as("t.txt", &[text]).assert_failure(ErrorKind::Unsupported, "--header-lines 2");
    let rows = ["1 2 3 4 5\n", "6 7 8 9 0\n"];
    assert_one_header("t.txt", "id x y width height\n", rows);
}

#[test]
fn logs_keep_every_line() {
    for text in [
        "Starting up, please wait\n2026-01-01 12:00:00,123 INFO up\n",
        "Starting server now\n2026-01-01 12:00:00 up\n",
        "# opened\n2026-01-01 12:00:00 up\n",
        "INFO ready\nWARN slow\n",
        "level=info msg=up\nlevel=warn msg=slow\n",
        "Jan  2 10:00:00 host sshd[1]: up\n",
        "begin\n1\n2\n",
        "1\x01ann\n2\x01bo\n",
    ] {
        assert_eq!(pack_as("app.log", &[text, text]).texts(), [text.repeat(2)]);
    }
}

#[test]
fn the_flags_apply_to_any_text() {
    let pack = |header, header_lines, texts: [&str; 2]| {
        let options = FormatOptions {
            header,
            header_lines,
            ..FormatOptions::default()
        };
        pack_with(&texts.map(|text| ("part", text.as_bytes())), &options, None).texts()
    };
    let texts = ["top\nleft|right\na|b\n", "top\nleft|right\nc|d\n"];
    assert_eq!(pack(None, Some(2), texts), ["top\nleft|right\na|b\nc|d\n"]);
    assert_eq!(pack(Some(true), None, ["x\ny\n", "x\nz\n"]), ["x\ny\nz\n"]);
    assert_eq!(
        pack(Some(false), None, ["id,v\n1,2\n"; 2]),
        ["id,v\n1,2\nid,v\n1,2\n"]
    );
}

#[test]
fn notes_units_and_settings_belong_to_the_header() {
    for top in [
        "sep=,\ntime,temp\n",
        "# run 1, seed 1\n#\ntime,temp\n",
        "# time,temp\n",
        "time,temp\nUTC,degC\n",
        "time,temp\n,[K]\n",
        "Serial: 17\nInterval: 10\n\ntime,temp\n",
        "\"TOA5\",\"hill\",\"CR1000\"\n\"TIMESTAMP\",\"T\"\n\"TS\",\"Deg C\"\n\"\",\"Avg\"\n",
    ] {
        for name in ["t.csv", "t.dat"] {
            assert_one_header(name, top, ["2026-01-01,1.5\n", "2026-01-02,2.5\n"]);
        }
    }
    let rows = ["2026-01-01\t200\n", "2026-01-02\t404\n"];
    assert_one_header("E2AB.log", "#Version: 1.0\n#Fields: date sc-status\n", rows);
    let texts = [
        "# a\nlp,mu\n1,2\n",
        "lp,mu\n3,4\n",
        "# b\n# c\nlp,mu\n5,6\n",
    ];
    assert_eq!(
        pack_as("t.csv", &texts).texts(),
        ["# a\nlp,mu\n1,2\n3,4\n5,6\n"]
    );
}

#[test]
fn rows_that_start_with_a_hash_are_no_comments() {
    let texts = ["#ff0000,1\nblue,2\n", "#ff0000,1\ngreen,3\n"];
    assert_eq!(pack_as("t.csv", &texts).texts(), [texts.concat()]);
}

#[test]
fn a_repeated_second_row_that_may_be_units_is_asked_about() {
    let texts = ["id,depth\nn,fathoms\n1,2\n", "id,depth\nn,fathoms\n3,4\n"];
    pack_as("t.csv", &texts).assert_failure(ErrorKind::Unsupported, "(n, fathoms)");
    let packed = pack_as("t.csv", &[texts[0], "id,depth\n3,4\n"]);
    assert_eq!(packed.texts(), ["id,depth\nn,fathoms\n1,2\n3,4\n"]);
}
