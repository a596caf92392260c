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

#[test]
fn first_rows_that_may_be_data_are_never_dropped() {
    for (name, top, below) in [
        ("t.csv", "# of users,51\n", "orders,4#\nrefunds,1\n"),
        ("t.tsv", "##ing\t51\n", "ed\t4#\n"),
        ("t.csv", "Start Balance,1000\n", "rent,-4#.50\nfood,-2.25\n"),
        ("t.csv", "ID,Boise\n", "IL,Chicago#\nOH,Akron\n"),
        ("t.csv", "localhost,up\n", "10.0.0.#,up\n"),
        ("t.csv", "id,clicks\n(not set),(none)\n", "a,#\nb,2\n"),
        ("t.txt", "result\tPASS\n", "tests\t50#\n"),
        ("t.log", "INFO|main|started\n", "INFO|main|4#\n"),
        ("t.log", "START,backup\n", "#,file\n"),
        ("t.log", "job started\n", "# 2\n3 4\n"),
        ("t.log", "Host: web\n", "table,rows,secs\nusers,#,3\n"),
        (
            "t.txt",
            "ERROR: no replica\n",
            "table,rows,secs\nusers,#,3\n",
        ),
    ] {
        let texts = ["1", "2"].map(|n| top.to_owned() + &below.replace('#', n));
        let packed = pack_as(name, &[&texts[0], &texts[1]]);
        if !packed.outputs.is_empty() {
            let row = top.lines().last().unwrap();
            assert_eq!(packed.texts().concat().matches(row).count(), 2, "{top}");
        }
    }
}

#[test]
fn logs_that_start_with_words_or_remarks_need_no_flag() {
    for text in [
        "Starting backup job\ncopied 1 files\n",
        "INFO worker started\nINFO processed 5\n",
        "Loading data\nEpoch 1\n",
        "status: ok\nrows: 500\n",
        "[INFO] up, at last\n[INFO] port, 80\n",
        "# backup of db started\n# host=web1\n2026-01-01 10:00:00 ok 1\n2026-01-01 10:00:01 ok 7\n",
    ] {
        let other = text.replace('1', "2");
        let packed = pack_as("app.log", &[text, &other]);
        assert_eq!(packed.texts(), [format!("{text}{other}")]);
    }
}

#[test]
fn the_headers_of_pandas_r_psql_and_instruments_are_found() {
    let pivot = "region,2026-01-01 01:00:00,2026-01-01 02:00:00\n";
    for (name, top, rows) in [
        ("t.csv", ",0\n", ["0,0.2\n1,0.7\n", "0,0.3\n"]),
        ("t.csv", pivot, ["north,1,2\n", "south,3,4\n"]),
        ("t.txt", pivot, ["north,1,2\n", "south,3,4\n"]),
        (
            "t.txt",
            "\"name\" \"x\"\n",
            ["\"1\" \"a\" 1\n", "\"1\" \"b\" 2\n"],
        ),
        (
            "t.txt",
            "id|name|note\n",
            ["1|a|b\n2|c|d|e\n3|f|g\n", "4|h|i\n"],
        ),
        ("t.txt", "id,name\n", ["1,a,\n", "2,b,\n"]),
        ("t.txt", "[time],[temp]\n", ["1,2.5\n", "2,3.5\n"]),
        ("t.txt", "Time (s)\tVoltage (V)\n", ["1\t2.5\n", "2\t3.5\n"]),
        (
            "t.txt",
            " id | name\n----+------\n",
            [" 1 | a\n", " 2 | b\n"],
        ),
        ("t.csv", "county,votes\n", ["Kent,1\nGrand Traverse,9\n"; 2]),
    ] {
        assert_one_header(name, top, rows);
    }
}

#[test]
fn letter_case_counts_in_units_and_where_it_tells_columns_apart() {
    for texts in [
        ["time,power\ns,mW\n1,2\n", "time,power\ns,MW\n1,2\n"],
        ["id,t,T\n1,2,3\n", "id,T,t\n1,2,3\n"],
    ] {
        assert_eq!(pack_as("t.csv", &texts).texts(), texts);
    }
}

#[test]
fn a_row_of_words_does_not_join_a_table_of_numbers() {
    let packed = pack_as("t.csv", &["1,2\n3,4\n", "home,away\nLeeds,Hull\n"]);
    packed.assert_failure(ErrorKind::Unsupported, "(home, away)");
}

#[test]
fn a_flag_drops_nothing_from_a_file_that_it_plainly_does_not_suit() {
    let mut options = FormatOptions {
        footer_lines: Some(1),
        ..FormatOptions::default()
    };
    let table = [("t.csv", &b"id,v\n7,x\n8,y\n"[..])];
    pack_with(&table, &options, None).assert_failure(ErrorKind::Unsupported, "(8,y)");
    (options.footer_lines, options.header) = (None, Some(true));
    let log = [(
        "a.log",
        &b"2026-01-01 10:00:00 up\n2026-01-01 10:00:01 down\n"[..],
    )];
    pack_with(&log, &options, None).assert_failure(ErrorKind::Unsupported, "-name");
}

#[test]
fn an_unended_trailer_and_another_notation_are_no_damage() {
    for (name, text) in [
        ("t.csv", "id,a,b\n1,2,3\nTRAILER,1"),
        ("t.csv", "id,a,b\r\n1,2,3\r\n\x1a"),
        ("t.json", "{'a': 1}\n"),
    ] {
        pack_as(name, &[text]).assert_failure(ErrorKind::Unsupported, "pass --");
    }
    let log = "epoch,loss,acc\n1,0.5,0.9\n2,0.4,0.9\nDone";
    assert_eq!(pack_as("t.log", &[log]).texts(), [format!("{log}\n")]);
}
