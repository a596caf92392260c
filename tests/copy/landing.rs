//! Where files land, and what is refused before anything is copied.

use crate::*;

#[test]
fn files_land_where_distcp_puts_them() {
    let contents = "T/ T/empty/ T/sub/ T/sub/.y T/x";
    let nested = "T/ T/d/ T/d/empty/ T/d/sub/ T/d/sub/.y T/d/x";
    for (target_exists, arguments, expected) in [
        (false, "f", "T"),
        (true, "f", "T/ T/f"),
        (true, "-update f", "T/ T/f"),
        (false, "d", contents),
        (false, "-overwrite d", contents),
        (false, "-atomic d", contents),
        (true, "d/", nested),
        (true, "-update d", contents),
        (true, "d/*", contents),
        (false, "d f", &format!("{nested} T/f")),
        (true, "-update d f", "T/ T/empty/ T/f T/sub/ T/sub/.y T/x"),
        (false, "d d/sub", &format!("{nested} T/sub/ T/sub/.y")),
        (false, "d/empty", "T/"),
    ] {
        let s = sample();
        if target_exists {
            s.shell("mkdir T").exits(0);
        }
        s.ok(&format!("copy {arguments} T"));
        assert_eq!(entries(&s, "T"), expected, "{arguments}");
        assert_eq!(s.ls_all(""), ["T", "d", "f"], "{arguments}");
    }
}

#[test]
fn content_is_never_interpreted() {
    let s = Scratch::new();
    s.write("d/a.gz", "not gzip").write("d/b.zip", "PK\x03\x04");
    s.write("d/c.csv", "\u{feff}a,b\r\n1,\"")
        .write("d/_SUCCESS", "");
    s.write("d/e.parquet", "PAR1")
        .write("d/f._COPYING_", [0xff, 0xfe, 0]);
    s.write(
        "d/large",
        support::numbered_lines("large", 300_000) + "no end",
    );
    s.shell(r"echo odd > d/$'\xff\n:name'").exits(0);
    let summary = s.ok("copy d T --json").json();
    assert_eq!(
        (&summary["matched"], &summary["copied"]),
        (&8.into(), &8.into())
    );
    assert!(s.tree("T") == s.tree("d"));
}

#[test]
fn what_cannot_work_stops_the_run_before_any_copying() {
    for (arguments, cause) in [
        ("-update d e T", "would both be copied to"),
        ("f e/f T", "would both be copied to"),
        ("d d/sub/T", "lies inside it"),
        ("f f", "the target is the source"),
        ("d .", "the target is the source"),
        ("-update -delete d/sub d", "-delete would remove the source"),
        ("d f", "not a directory"),
        ("-atomic d e", "exists"),
        ("d nowhere T", "a path with no scheme is local"),
        ("d/*.none T", "nothing matches it"),
    ] {
        let s = sample();
        s.write("e/f", "").write("e/sub/z", "");
        let before = entries(&s, "");
        s.run(&format!("copy {arguments}")).exits(1).says(cause);
        assert_eq!(entries(&s, ""), before, "{arguments}");
    }
}

#[test]
fn a_named_link_is_followed_and_one_inside_is_named() {
    let s = sample();
    s.shell("mkdir T; ln -s d link; ln -s x d/inner").exits(0);
    s.ok("copy link T").says("symbolic link").says("d/inner");
    assert_eq!(s.ls_all("T/link"), ["empty", "sub", "x"]);
}

#[test]
fn a_copy_of_packed_outputs_still_verifies() {
    let s = Scratch::new();
    s.write("in/a.log", "a\n").ok("-path in -opath out");
    s.ok("copy out T");
    s.write("in/b.log", "b\n").ok("-path in -opath out");
    s.ok("copy -update -delete out T");
    assert_eq!(s.tree("T"), s.tree("out"));
    s.ok("verify T");
}

#[test]
fn a_ledger_that_the_target_had_stays() {
    let s = sample();
    s.write("in/a.log", "a\n").ok("-path in -opath out");
    s.ok("copy f out");
    s.ok("-path in -opath out").says("already packed");
}
