//! DistCp's command lines, and the files that they name.

use crate::*;

#[test]
fn flags_that_change_nothing_are_noted_and_the_rest_refused_by_name() {
    let s = sample();
    let flags = "-Dmapreduce.job.queuename=etl -update -append -strategy dynamic -m 4 -i -prbugp";
    let ran = s.ok(&format!(
        "copy {flags} -numListstatusThreads 9 -bandwidth 0.5 d T"
    ));
    ran.says("-strategy is ignored").says("Copied 2 files");
    for (flags, cause) in [
        ("-update -diff s1 s2", "-diff is not supported"),
        ("-pugx", "-px: extended attributes"),
        ("-Ddistcp.filters.class=a.B", "distcp.filters.class"),
        ("-delete", "-delete needs -update or -overwrite"),
        ("-update -overwrite", "cannot be used with"),
        ("-tmp t", "-tmp needs -atomic"),
        ("--report U/report", "needs a directory outside"),
    ] {
        s.run(&format!("copy {flags} d U")).exits(2).says(cause);
    }
    assert!(!s.path("U").exists());
}

/// The same lines as editors save them.
fn savings(lines: &[&str]) -> [Vec<u8>; 4] {
    let windows = format!("\u{feff}{}\r\n", lines.join("\r\n"));
    [
        lines.join("\n").into(),
        format!("\n {} \n\n", lines.join("\t\n\n")).into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into(),
    ]
}

#[test]
fn lists_and_filters_work_however_they_were_saved() {
    let filters = savings(&["file:/.*/d/sub", r"(?!.*/keep).*\.tmp", "x"]);
    for (list, filters) in savings(&["d", "caf\u{e9} *"]).into_iter().zip(filters) {
        let s = sample();
        s.write("caf\u{e9} 1", "")
            .write("d/a.tmp", "")
            .write("d/keep.tmp", "");
        s.write("list", list).write("filters", filters);
        s.ok("copy -f list -filters filters T")
            .says("Skipped 1 file: matched by -filters");
        assert_eq!(
            entries(&s, "T"),
            "T/ T/caf\u{e9} 1 T/d/ T/d/empty/ T/d/keep.tmp T/d/sub/ T/d/sub/.y T/d/x"
        );
    }
}

#[test]
fn a_bad_list_or_filter_is_named_with_its_line() {
    let s = sample();
    s.write("list", "d\n\nabsent\n").write("filters", "*.tmp\n");
    s.write("latin", b"caf\xe9\n").write("blank", "\n");
    s.run("copy -f list T").exits(1).says("list, line 3");
    s.run("copy -f latin T").exits(2).says("save it as UTF-8");
    s.run("copy -update -delete -f blank d")
        .exits(1)
        .says("no source");
    s.run("copy -filters filters d T")
        .exits(2)
        .says("filters, line 1");
    s.run("copy -filters absent d T").exits(1).says("-filters");
    assert!(!s.path("T").exists());
}

#[test]
fn the_log_has_distcps_lines() {
    let s = sample();
    s.write("T/x", "ex").ok("copy -update -log logs -v d T");
    let log = s.lines("logs").join("\n");
    let expected = "FILE_COPIED: source=/d/sub/.y, size=4 --> target=/T/sub/.y, size=4\n\
        FILE_SKIPPED: source=/d/x, size=2 --> target=/T/x, size=2\nSKIP: /d/x";
    let root = s.path("").canonicalize().unwrap();
    assert_eq!(log.replace(root.to_str().unwrap(), ""), expected);
}
