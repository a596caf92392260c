use std::io::Write;

use crate::*;

const JOB: &str = "-path in -opath out";

#[test]
fn a_second_run_changes_nothing_and_a_third_packs_only_what_is_new() {
    let s = with_files(&[("in/a", "a\n"), ("in/empty", "")]);
    s.ok(JOB);
    let before = s.tree("out");
    s.ok(JOB).says("Nothing new").says("--overwrite");
    assert_eq!(s.tree("out"), before);
    s.write("in/b", "a\n");
    s.ok(JOB).says("Packed 1 file");
    assert_eq!(s.ls("out"), ["bigfile1", "bigfile2"]);
}

#[test]
fn touched_rotated_grown_and_replaced_sources_give_each_line_once() {
    let s = with_files(&[("in/app.log", "1\n")]);
    let mut expected = String::new();
    for (change, new) in [
        ("true", "1\n"),
        ("touch in/app.log; chmod 600 in/app.log", ""),
        ("echo 2 >> in/app.log", "2\n"),
        (
            "echo 3 >> in/app.log; mv in/app.log in/app.log.1; echo 1 > in/app.log",
            "3\n1\n",
        ),
        (
            "mv in/app.log.1 in/app.log.2; mv in/app.log in/app.log.1",
            "",
        ),
        (
            "cp in/app.log.2 new; echo 4 >> new; mv new in/app.log.2",
            "4\n",
        ),
        ("mv in/app.log.2 in/app.log.3", ""),
        (
            "cp -p in/app.log.1 old; echo 5 > in/app.log.1; touch -r old in/app.log.1",
            "5\n",
        ),
        ("rm in/app.log.1; echo 5 > in/other", "5\n"),
        ("printf 6 > in/other", "6\n"),
        ("printf '\\n7\\n' >> in/other", "7\n"),
    ] {
        s.shell(change).exits(0);
        s.ok(JOB);
        s.ok(JOB).says("Nothing new");
        expected += new;
        let outputs = (1..=s.ls("out").len()).map(|n| s.read(format!("out/bigfile{n}")));
        assert_eq!(outputs.collect::<String>(), expected, "after {change}");
    }
    s.ok("extract out --to back");
    assert_eq!(
        [s.read("back/app.log.3"), s.read("back/other")],
        ["1\n2\n3\n4\n", "6\n7\n"]
    );
}

#[test]
fn renamed_hard_links_are_not_packed_again() {
    let s = with_files(&[("in/a", "x\n")]);
    s.shell("ln in/a in/b").exits(0);
    s.ok(JOB).says("Packed 2 files");
    for change in ["mv in/b in/c", "true", "mv in/a in/d; mv in/c in/e", "true"] {
        s.shell(change).exits(0);
        s.ok(JOB).says("Nothing new: 2 files");
    }
}

#[test]
fn an_unterminated_line_waits_while_its_file_is_open() {
    let s = with_files(&[("in/log", "whole\nhal"), ("in/only", "hal")]);
    let mut writers = ["in/log", "in/only"].map(|file| s.open_for_append(file));
    s.ok(JOB).says("unfinished last line");
    s.ok(JOB).says("open for writing");
    assert_eq!(s.lines("out"), ["whole"]);
    writers[0].write_all(b"f\nend").unwrap();
    drop(writers);
    s.ok(JOB);
    assert_eq!(s.lines("out"), ["end", "hal", "half", "whole"]);
}

#[test]
fn a_removed_output_is_packed_again_even_from_the_middle_of_a_file() {
    let s = with_files(&[
        ("in/big", &numbered_lines("big", 300)),
        ("in/small", "small\n"),
    ]);
    let job = "-path in -opath out -size 1k";
    s.ok(job);
    for removed in ["bigfile2", "bigfile4", "bigfile1"] {
        s.shell(&format!("rm out/{removed}")).exits(0);
        s.run("verify out").exits(1).says("missing");
        s.ok(job).says("packed again");
        assert_eq!(s.lines("out"), s.lines("in"));
    }
    s.ok("verify out");
    s.ok("extract out --to back");
    assert_eq!(s.tree("back"), s.tree("in"));
}

#[test]
fn outputs_that_no_ledger_knows_stop_the_run() {
    let s = with_files(&[("in/a", "a\n"), ("out/bigfile7", "a\n")]);
    for flag in ["", "--overwrite"] {
        s.run(&format!("{JOB} {flag}"))
            .exits(1)
            .says("bigfile7")
            .says("--prefix");
        assert_eq!(s.ls_all("out"), ["bigfile7"]);
    }
    s.ok(&format!("{JOB} --prefix part"));
    s.append("out/part1", "edited\n");
    s.run(&format!("{JOB} --prefix part"))
        .exits(1)
        .says("part1");
}

#[test]
fn overwrite_repacks_from_scratch() {
    let s = Scratch::new();
    add_table(&s, 2, 4, 10);
    s.ok("-path t -opath out -a -size 200b").says("8 outputs");
    s.append("t/dt=0/part-0.log", "more\n");
    s.ok("-path t -opath out -a --overwrite");
    assert_eq!(
        s.visible("out").keys().collect::<Vec<_>>(),
        ["dt=0/bigfile1", "dt=1/bigfile1"]
    );
    assert_eq!(s.rows("out"), s.rows("t"));
    s.ok("verify out").says("2 outputs");
    assert!(
        !s.ok("-path t -opath out -a")
            .says("Nothing new")
            .stdout
            .contains("removed")
    );
}

#[test]
fn overwrite_refuses_to_drop_data() {
    for (change, flags) in [
        ("rm in/a", ""),
        ("echo new > in/a", ""),
        ("true", "-name b"),
        ("true", "-size 3b --oversize skip"),
        ("true", "-size 3b"),
    ] {
        let s = with_files(&[("in/a", "aaaa\n"), ("in/b", "b\n")]);
        s.ok(JOB);
        s.shell(change).exits(0);
        let before = s.tree("out");
        s.run(&format!("{JOB} --overwrite {flags}"))
            .exits(1)
            .says("cannot overwrite")
            .says("in/a");
        assert_eq!(s.tree("out"), before);
    }
}

#[test]
fn the_ledger_stays_a_handful_of_files_and_forgets_deleted_outputs() {
    let s = Scratch::new();
    for run in 0..40 {
        s.write(format!("in/{run}"), format!("{run}\n"));
        s.ok("-path in -opath out --sources delete");
        assert!(s.ls_all("out/.combiner").len() <= 8);
    }
    assert_eq!(s.ok("ls out").stdout.lines().count(), 40);
    s.shell("rm out/bigfile?").exits(0);
    s.ok("-path in -opath out --sources delete")
        .says("9 earlier outputs removed");
    s.ok("verify out").says("31 outputs");
}

#[test]
fn kept_sources_that_were_compacted_in_place_are_not_packed_again() {
    for job in ["-path t -a -opath out", "-path t/x -opath out"] {
        let s = with_files(&[("t/x/a", "a\n"), ("t/x/b", "b")]);
        s.ok(job);
        s.append("t/x/a", "a2\n");
        s.ok(job);
        s.ok("-path t -a --in-place");
        assert_eq!(s.ok(&format!("{job} --json")).json()["already_packed"], 1);
        s.write("t/x/c", "c\n").write("t/x/d", "d\n");
        s.ok(job);
        for _ in 0..2 {
            s.ok("-path t -a --in-place");
            s.ok(job);
        }
        assert_eq!(s.lines("out"), ["a", "a2", "b", "c", "d"]);
    }
}

#[test]
fn just_the_new_part_of_a_compacted_file_is_packed() {
    let s = with_files(&[("t/x/a", "a\n")]);
    let job = "-path t -a -opath out";
    s.ok(job);
    for name in ["x/b", "y/c", "y/d"] {
        s.write(format!("t/{name}"), format!("{name}\n"));
    }
    s.ok("-path t -a --in-place");
    s.ok(job);
    s.write("t/x/e", "e\n").write("t/x/f", "f\n");
    s.ok("-path t -a --in-place");
    s.ok(job);
    s.ok(job).says("Nothing new");
    assert_eq!(s.lines("out"), s.lines("t"));
}

#[test]
fn kept_sources_that_another_job_packed_and_removed_are_not_packed_again() {
    let s = with_files(&[("t/new/a", "a\n"), ("t/new/b", "b\n")]);
    s.ok("-path t -a -opath out");
    s.ok("-path t/new -opath t/old --sources delete");
    s.ok("-path t -a -opath out").says("Nothing new");
    assert_eq!(s.lines("out"), ["a", "b"]);
}

#[test]
fn old_empty_files_keep_their_places_and_their_later_lines_are_packed() {
    let s = with_files(&[("in/a", ""), ("in/b", "b\n"), ("in/c", ""), ("in/d", "d\n")]);
    s.shell("chmod 644 in/*; touch -d yesterday in/*").exits(0);
    s.ok("-path in -opath out").says("Packed 4 files");
    s.append("in/c", "c\n");
    s.ok("-path in -opath out").says("Packed 1 file");
    assert_eq!(s.lines("out"), ["b", "c", "d"]);
    s.ok("extract out --to back");
    assert_eq!(s.tree("back"), s.tree("in"));
}

#[test]
fn a_rotated_log_that_nested_jobs_shared_is_not_packed_again() {
    for rotate in ["cp $L $L.1; : > $L", "gzip < $L > $L.1.gz; rm $L; : > $L"] {
        let script = format!(
            "L=t/dt=0/app.log; mkdir -p t/dt=0; seq 3 > $L; combiner -path t -a -opath out -q
             seq 4 5 >> $L; combiner -path t/dt=0 -opath out/dt=0 -q; {rotate}
             for dir in . . dt=0 .; do combiner -path t/$dir -a -opath out/$dir -q; done
             zcat -f out/dt=0/*"
        );
        let s = Scratch::new();
        assert_eq!(s.shell(&script).exits(0).stdout, "1\n2\n3\n4\n5\n");
    }
}
