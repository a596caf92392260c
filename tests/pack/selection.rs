use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use crate::*;

#[test]
fn hidden_and_unfinished_names_are_counted_and_left() {
    let names = [
        ".a",
        "_b",
        "c._COPYING_",
        "d.tmp",
        "e.inprogress",
        "f.part",
        "g.filepart",
    ];
    let s = with_files(&[("in/ok", "ok\n"), ("in/_hidden/x", "x\n")]);
    for name in names {
        s.write(format!("in/{name}"), format!("{name}\n"));
    }
    let summary = s.ok("-path in -opath out -a --json").json();
    assert_eq!(
        (&summary["matched"], &summary["packed"]),
        (&8.into(), &1.into())
    );
    s.ok("-path in -opath asked -name *.tmp -name _*");
    assert_eq!(s.lines("asked"), ["_b", "d.tmp"]);
    s.ok("-path in -opath all -a --hidden");
    assert_eq!(s.lines("all").len(), 9);
}

#[test]
fn links_are_not_followed_and_fifos_not_opened() {
    let s = with_files(&[("in/a", "a\n"), ("outside/b", "b\n")]);
    s.shell("ln -s ../outside in/dir; ln -s ../outside/b in/file; mkfifo in/fifo; ln -s in via")
        .exits(0);
    s.ok("-path via -opath out -a")
        .says("2 files: symbolic link")
        .says("not a regular file");
    assert_eq!(s.lines("out"), ["a"]);
    s.ok("-path in/../in/ -opath out -a").says("Nothing new");
}

#[test]
fn awkward_names_survive_and_reach_the_terminal_as_text() {
    let s = Scratch::new();
    let names: [&[u8]; 6] = [
        b"a b",
        b"new\nline",
        b"c:d",
        b"\xff\xfe",
        b"\x1b[31m",
        b"\"q\\",
    ];
    for name in names {
        let name = OsStr::from_bytes(name);
        s.write(std::path::Path::new("in").join(name).join(name), "x\n");
    }
    s.ok("-path in -opath out -a").says("Packed 6 files");
    s.ok("-path in -opath out -a").says("Nothing new");
    let listed = s.ok("ls out").stdout;
    assert!(
        listed.lines().count() == 6 && !listed.contains('\x1b'),
        "{listed}"
    );
    s.ok("extract out --to back");
    assert_eq!(s.tree("back"), s.tree("in"));
}

#[test]
fn paths_may_be_globs_files_and_overlap() {
    let s = with_files(&[
        ("logs[2024]/a", "literal\n"),
        ("logs2/a", "class\n"),
        ("d1/x.log", "1\n"),
        ("d2/x.log", "2\n"),
        ("d2/deep/er/y.log", "3\n"),
        ("d2/z.txt", "4\n"),
    ]);
    for (number, (paths, lines)) in [
        ("-path logs[2024]", &["literal"][..]),
        ("-path logs[2024]/*", &["literal"]),
        ("-path d*/*.log", &["1", "2"]),
        ("-path d?", &["1", "2", "4"]),
        ("-path d2/**/*.log", &["2", "3"]),
        (
            "-path d2 -path d2/x.log -path d2/deep -path d2/*.txt -a",
            &["2", "3", "4"],
        ),
        ("-path d2 -a --exclude deep --exclude *.txt", &["2"]),
    ]
    .into_iter()
    .enumerate()
    {
        s.ok(&format!("{paths} -opath out/{number}"));
        assert_eq!(s.lines(format!("out/{number}")), lines, "{paths}");
    }
    s.ok(&format!(
        "-path file://{} -opath uri",
        s.path("d1").display()
    ));
    assert_eq!(s.lines("uri"), ["1"]);
}

#[test]
fn outputs_are_never_taken_as_inputs() {
    let s = with_files(&[("in/a", "a\n"), ("in/b", "b\n")]);
    for job in [
        "-path in -opath in/one -a",
        "-path in -opath in/two -a --hidden",
        "-path in -a",
    ] {
        s.ok(job).says("Packed 2 files");
        s.ok(job).says("Nothing new");
    }
    for output in ["in/one/bigfile1", "in/two/bigfile1", "in/bigfile1"] {
        assert_eq!(s.read(output), "a\nb\n");
    }
    s.ok("-path in/one -opath elsewhere").says("Packed 1 file");
}

#[test]
fn outputs_do_not_go_beside_the_sources_of_a_dataset() {
    let s = with_files(&[("t/dt=1/a", "a\n"), ("job/_SUCCESS", ""), ("job/a", "a\n")]);
    for job in [
        "-path t -a",
        "-path t/dt=1",
        "-path job",
        "-path job/a",
        "-path t/*",
        "-path t -opath t -a",
    ] {
        s.run(job)
            .exits(1)
            .says("double its rows")
            .says("--in-place");
    }
    assert_eq!(s.tree("").len(), 3);
}

#[test]
fn ages_select() {
    let s = with_files(&[
        ("in/new", "new\n"),
        ("in/day", "day\n"),
        ("in/week", "week\n"),
    ]);
    s.backdate("in/day", Duration::from_secs(86_400));
    s.backdate("in/week", Duration::from_secs(7 * 86_400));
    s.ok("-path in -opath out --min-age 1h --max-age 2d")
        .says("younger")
        .says("older");
    assert_eq!(s.lines("out"), ["day"]);
}

#[test]
fn wildcards_stand_for_characters() {
    let names = ["e.log", "é.log", "ü.log", "日.log", "ab.log", r"\xc3"];
    for (glob, wanted) in [
        ("?.log", &["e.log", "é.log", "ü.log", "日.log"][..]),
        ("??.log", &["ab.log"]),
        ("[é日].log", &["é.log", "日.log"]),
        ("[à-ï].*", &["é.log"]),
        ("[!é].log", &["e.log", "ü.log", "日.log"]),
        (r"\\xc3", &[r"\xc3"]),
    ] {
        let s = with_files(&[]);
        for name in names {
            s.write(format!("in/{name}"), format!("{name}\n"));
        }
        s.ok(&format!("-path in -opath out -name {glob}"));
        assert_eq!(s.lines("out"), wanted, "{glob}");
    }
}
