use super::*;

fn with_tables(tables: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    for (index, table) in tables.iter().enumerate() {
        scratch.write(format!("in/{index}.csv"), table);
    }
    scratch
}

#[test]
fn a_table_saved_in_many_ways_has_one_header_and_comes_back() {
    let scratch = with_tables(&[
        "id,name\n1,a\n",
        "\u{feff}\"ID\",\"Name\"\r\n2,\"b\nb\"\r\n",
        "id, name\r3,c",
    ]);
    scratch.write("in/4.csv", utf16("id,name\r\n4,é\r\n"));
    scratch.ok("-path in -opath out");
    assert_eq!(texts(&scratch), ["id,name\n1,a\n2,\"b\nb\"\n3,c\n4,é\n"]);
    assert_extracts(&scratch);
}

#[test]
fn empty_and_header_only_files_make_no_output_of_their_own() {
    for rows in [["1,x\n", "2,y\n"], ["ann,x\n", "bo,y\n"]] {
        let [first, second] = rows.map(|row| format!("id,b\n{row}"));
        let scratch = with_tables(&["", "\u{feff}", "id,b", &first, "\n", "id,b\n", &second]);
        scratch.ok("-path in -opath out");
        assert_eq!(texts(&scratch), [first + rows[1]]);
        assert_extracts(&scratch);
    }
}

#[test]
fn many_header_only_files_do_not_hide_the_table_after_them() {
    let mut tables = vec!["a,b\n"; 40];
    tables.push("a,b\n1,2\n");
    let scratch = with_tables(&tables);
    scratch.ok("-path in -opath out");
    assert_eq!(texts(&scratch), ["a,b\n1,2\n"]);
}

#[test]
fn the_summary_says_that_columns_kept_outputs_apart() {
    let scratch = with_tables(&["a,b\n1,2\n", "b,a\n3,4\n", "a,b\n5,6\n"]);
    let ran = scratch.ok("-path in -opath out");
    ran.says("header: a, b").says("header: b, a");
    assert_eq!(texts(&scratch), ["a,b\n1,2\n5,6\n", "b,a\n3,4\n"]);
}

#[test]
fn outputs_are_full_although_headers_are_dropped_and_tables_interleave() {
    let headers = ["identifier,description\n", "description,identifier\n"];
    let tables = Vec::from_iter((0..800).map(|n| format!("{}{n:04},1234\n", headers[n % 2])));
    let scratch = with_tables(&Vec::from_iter(tables.iter().map(|table| &**table)));
    scratch.ok("-path in -opath out -size 1100b");
    assert_eq!(outputs(&scratch).len(), 8);
}

#[test]
fn an_unclear_first_row_fails_until_the_flag_settles_it() {
    let scratch = with_tables(&["ann,paris\nbo,rome\n", "cy,oslo\ndi,bern\n"]);
    let ran = scratch.run("-path in -opath out").exits(1);
    ran.says("0.csv").says("ann, paris").says("--header");
    scratch.ok("-path in -opath out --header no");
    assert_eq!(texts(&scratch), ["ann,paris\nbo,rome\ncy,oslo\ndi,bern\n"]);
}

#[test]
fn sets_of_words_alone_need_no_flag() {
    let headless = ["ann,paris\nbo,rome\n", "cy,oslo\n", "di,bern\ned,lima\n"];
    let scratch = with_tables(&headless);
    scratch.ok("-path in -opath out");
    assert_eq!(texts(&scratch), [headless.concat()]);
}

#[test]
fn a_lone_row_is_no_evidence_for_a_later_run() {
    let scratch = with_tables(&["ok,done\n"]);
    scratch.ok("-path in -opath out");
    (scratch.write("in/1.csv", "ok,done\n")).write("in/2.csv", "ok,done\n");
    scratch.run("-path in -opath out").exits(1).says("--header");
    assert_eq!(texts(&scratch), ["ok,done\n"]);
}

#[test]
fn a_title_fails_until_the_flag_covers_it() {
    let scratch = with_tables(&["May\n\na,b\n1,2\n", "June\n\na,b\n3,4\n"]);
    let ran = scratch.run("-path in -opath out");
    ran.exits(1).says("--header-lines 3");
    scratch.ok("-path in -opath out --header-lines 3");
    assert_eq!(texts(&scratch), ["May\n\na,b\n1,2\n3,4\n"]);
    assert_extracts(&scratch);
}

#[test]
fn an_open_quote_at_the_end_of_a_large_file_adds_nothing() {
    let broken = format!("a,b\n{}2,\"open\n", "1,some text\n".repeat(300_000));
    let scratch = with_tables(&["a,b\n7,x\n", &broken, "a,b\n8,y\n"]);
    let ran = scratch.run("-path in -opath out -size 1 --sources delete");
    ran.exits(1).says("1.csv").says("quoted cell");
    assert_eq!(texts(&scratch).concat().replace("a,b\n", ""), "7,x\n8,y\n");
    assert_eq!(scratch.ls("in"), ["1.csv"]);
}

#[test]
fn a_cut_table_has_a_header_and_whole_rows_in_every_output() {
    let row = format!("1,\"{}\"", "two\nlines ".repeat(20));
    let large = format!("a,b\r\n{}", format!("{row}\n").repeat(12_000));
    let scratch = with_tables(&[&format!("a,b\r\n{row}\r\n"), &large]);
    scratch.ok("-path in -opath out -size 300k --ordered");
    let mut rows = 0;
    for (size, text) in outputs(&scratch) {
        let body = text.strip_prefix("a,b\r\n").unwrap();
        let count = body.len() / (row.len() + 2);
        assert!(size <= 300 << 10 && body == format!("{row}\r\n").repeat(count));
        rows += count;
    }
    assert_eq!(rows, 12_001);
    assert_extracts(&scratch);
}

#[test]
fn the_new_rows_of_a_grown_table_get_the_header() {
    let scratch = with_tables(&["a,b\r\n1,x"]);
    scratch.ok("-path in -opath out");
    scratch.append("in/0.csv", "\r\n2,y\r\n");
    scratch.ok("-path in -opath out");
    assert_eq!(texts(&scratch), ["a,b\r\n1,x\r\n", "a,b\r\n2,y\r\n"]);
    assert_extracts(&scratch);
}

#[test]
fn a_later_run_goes_by_the_header_that_an_earlier_one_found() {
    let scratch = with_tables(&["name,city\nann,rome\n", "name,city\nbo,oslo\n"]);
    scratch.ok("-path in -opath out");
    scratch.append("in/0.csv", "cy,bern\n");
    scratch.ok("-path in -opath out");
    scratch.write("in/2.csv", "name,city\ndi,lima\n");
    scratch.ok("-path in -opath out");
    assert_eq!(
        texts(&scratch)[1..],
        ["name,city\ncy,bern\n", "name,city\ndi,lima\n"]
    );
}

#[test]
fn compacting_in_place_again_keeps_one_header() {
    let scratch = with_tables(&["name,city\nann,rome\n", "name,city\nbo,oslo\n"]);
    for night in ["x", "y", "z"] {
        scratch.write(
            format!("in/{night}.csv"),
            format!("name,city\n{night},bern\n"),
        );
        scratch.write(
            format!("in/{night}2.csv"),
            format!("name,city\n{night},lima\n"),
        );
        scratch.ok("-path in --in-place");
    }
    let lines = scratch.lines("in");
    let headers = lines.iter().filter(|line| *line == "name,city").count();
    assert_eq!(
        (headers, lines.len() - headers),
        (scratch.ls("in").len(), 8)
    );
}

#[test]
fn files_of_only_a_header_wait_without_failing_until_one_has_rows() {
    let scratch = with_tables(&["id,name\n", "id,name\n", "id,name\r\n"]);
    let job = "-path in -opath out --sources delete";
    let unlike = with_tables(&["id,name\n", "sku,price\n"]);
    unlike.ok(job).says("only a header");
    scratch.ok(job).says("only a header");
    assert_eq!((scratch.ls("in").len(), scratch.ls("out").len()), (3, 0));
    scratch.write("in/3.csv", "id,name\n1,ann\n");
    scratch.ok(job);
    assert_eq!(texts(&scratch), ["id,name\n1,ann\n"]);
    assert_eq!(scratch.ls("in"), [""; 0]);
}

#[test]
fn an_empty_first_part_makes_no_output_before_parts_that_are_cut() {
    for (rows, cap) in [(300, "1k"), (300_000, "2")] {
        let s = Scratch::new();
        let body: String = (0..rows).map(|row| format!("{row},name\n")).collect();
        s.write("in/part-0.csv", "id,note\n");
        for part in 1..3 {
            s.write(format!("in/part-{part}.csv"), format!("id,note\n{body}"));
        }
        let summary = s
            .ok(&format!("-size {cap} -path in -opath out --json"))
            .json();
        assert_eq!(summary["packed"], 3);
        let bodies = s.visible("out").into_values().map(|csv| csv[8..].to_vec());
        let bodies: Vec<_> = bodies.collect();
        assert!(bodies.iter().all(|body| !body.is_empty()));
        assert!(bodies.concat() == body.repeat(2).as_bytes());
        s.ok("extract out --to back");
        assert!(s.tree("back") == s.tree("in"));
    }
}

#[test]
fn a_suffix_does_not_pass_parquet_off_as_csv() {
    let s = Scratch::new();
    let records = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/records");
    s.shell(&format!(
        "combiner -path '{records}' -a -name '*.parquet' -opath out --suffix .csv"
    ))
    .exits(0);
    let names = s
        .visible("out")
        .into_keys()
        .map(|path| path.display().to_string());
    let names: Vec<_> = names.collect();
    assert!(
        !names.is_empty() && names.iter().all(|name| name.ends_with(".csv.parquet")),
        "{names:?}"
    );
}

#[test]
fn a_table_is_known_by_its_content_and_the_summary_says_so() {
    let scratch = Scratch::new();
    scratch.write("in/part-0", "state,2022\nohio,11.7\nutah,3.3\n");
    scratch.write("in/part-1.txt", "state,2022\niowa,3.2\n");
    let ran = scratch.ok("-path in -opath out");
    ran.says("taken as a header").says("state, 2022");
    assert_eq!(
        texts(&scratch),
        ["state,2022\nohio,11.7\nutah,3.3\niowa,3.2\n"]
    );
    assert_extracts(&scratch);
}

#[test]
fn a_repeated_first_row_is_asked_about_however_often_the_run_is_repeated() {
    let scratch = with_tables(&["paris,lyon\nrome,milan\n", "paris,lyon\noslo,bergen\n"]);
    for _ in 0..2 {
        scratch.run("-path in -opath out").exits(1).says("--header");
    }
    scratch.ok("-path in -opath out --header no");
    assert_eq!(scratch.lines("out").len(), 4);
}

#[test]
fn a_trailer_is_asked_about_and_then_written_once() {
    let scratch = with_tables(&["id,v\n1,a\nTRAILER,1\n", "id,v\n2,b\n3,c\nTRAILER,2\n"]);
    let ran = scratch.run("-path in -opath out").exits(1);
    ran.says("--footer-lines 1");
    scratch.ok("-path in -opath out --footer-lines 1");
    assert_eq!(texts(&scratch), ["id,v\n1,a\n2,b\n3,c\nTRAILER,1\n"]);
    assert_extracts(&scratch);
}

#[test]
fn another_encoding_shares_no_output_with_utf8_however_late_it_shows() {
    for rows in [1, 1_000_000] {
        let scratch = with_tables(&["id,name\n1,é\n"]);
        let start = format!("id,name\n{}", "2,plain\n".repeat(rows));
        scratch.write("in/1.csv", [start.as_bytes(), b"3,\xe9\n"].concat());
        scratch.ok("-path in -opath out");
        let outputs = scratch.visible("out").into_values();
        let valid: Vec<_> = outputs.flat_map(String::from_utf8).collect();
        assert_eq!(valid, ["id,name\n1,é\n"]);
        assert_extracts(&scratch);
    }
}
