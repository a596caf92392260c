//! What a run makes of ordinary files, and whether it says so truly.

use crate::support::Scratch;
use crate::with_files;

#[test]
fn only_damaged_files_go_to_the_error_directory() {
    let long_line = "x".repeat(3000);
    let s = with_files(&[
        ("in/cut.jsonl", "{\"a\":1}\n{\"a\":"),
        ("in/cut.csv", "id,name,age\n1,ann,30\n2,b"),
        ("in/long.log", &long_line),
        ("in/unclear.tsv", "paris\tlyon\nrome\tmilan\n"),
        ("in/sound.log", "sound\n"),
    ]);
    s.run("-path in -opath out -size 1k --sources delete --error-dir bad")
        .exits(1);
    assert_eq!(s.ls("in"), ["long.log", "unclear.tsv"]);
    assert_eq!(s.ls("bad").len(), 4);
    assert_eq!(s.lines("out"), ["sound"]);

    s.run("-path in -opath out --format parquet --error-dir bad")
        .exits(1);
    assert_eq!(s.ls("in"), ["long.log", "unclear.tsv"]);
}

#[test]
fn a_source_is_not_blamed_for_its_damaged_output() {
    let s = with_files(&[("in/a.log", "a\n")]);
    s.ok("-path in -opath out");
    s.write("out/bigfile1", "X\n");
    s.run("-path in -opath out --sources delete --error-dir bad")
        .exits(1);
    assert_eq!(s.ls("in"), ["a.log"]);
}

#[test]
fn a_dry_run_ends_as_the_real_run_does() {
    let s = with_files(&[
        ("in/a.csv", "id,v\n1,a\n"),
        ("in/b", "id,v\n2,b\n"),
        ("in/c.tsv", "paris\tlyon\nrome\tmilan\n"),
        ("in/d.parquet", "junk"),
    ]);
    for (index, flags) in ["", "--format parquet", "--header yes", "-name *.csv"]
        .iter()
        .enumerate()
    {
        let command = format!("-path in -opath out{index} --json {flags}");
        let (plan, real) = (s.run(&format!("{command} --dry-run")), s.run(&command));
        assert_eq!(plan.status, real.status, "{flags}");
        assert_eq!(plan.json()["failed"], real.json()["failed"], "{flags}");
    }
}

#[test]
fn no_extension_lies() {
    for (flags, name) in [
        ("--suffix .parquet", "bigfile1.parquet.csv"),
        ("--suffix .csv --compress zstd", "bigfile1.csv.zst"),
        ("--suffix .dat", "bigfile1.dat"),
    ] {
        let s = with_files(&[("in/a.csv", "id,v\n1,a\n")]);
        s.ok(&format!("-path in -opath out {flags}"));
        assert_eq!(s.ls("out"), [name]);
        s.run("-path in -opath no --suffix .gz").exits(2);
    }
}

#[test]
fn ids_in_names_keep_no_files_apart() {
    for names in [
        ["access.log.web07", "access.log.web12", "access.log.db1"],
        [
            "E2.2026-01-01-00.cfcd2084",
            "E2.2026-01-01-01.c4ca4238",
            "E2.2026-01-01-02.eccbcaef",
        ],
    ] {
        let s = Scratch::new();
        for name in names {
            s.write(format!("t/_dt=1/{name}"), format!("1 {name}\n"));
        }
        let before = s.shell("cat t/*/*|sort").stdout;
        s.ok("-path t -a --in-place");
        assert_eq!(s.ls("t/_dt=1").len(), 1, "{names:?}");
        assert_eq!(s.shell("cat t/*/*|sort").stdout, before);
    }
}

#[test]
fn files_that_differ_are_not_called_too_few() {
    let s = with_files(&[("t/a.csv", "id,a\n1,2\n"), ("t/b.csv", "id,b\n1,2\n")]);
    let ran = s.ok("-path t --in-place").says("differ");
    assert!(!ran.stdout.to_lowercase().contains("not worth"));
}
