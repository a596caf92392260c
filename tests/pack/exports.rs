//! A dataset that a job writes anew each night.

use crate::*;

const JOB: &str = "-path export -a -opath out";
const REPLACE: &str = "-path export -a -opath out --replace";

/// Writes two parts into `dir` as Spark does, in place of what is there.
fn export(s: &Scratch, dir: &str, day: u32) {
    s.shell(&format!("rm -rf export/{dir}")).exits(0);
    for part in 0..2 {
        s.write(
            format!("export/{dir}/part-{part}-id{day}.txt"),
            format!("day {day} part {part}\n"),
        );
    }
    s.write("export/_SUCCESS", "");
}

#[test]
fn replace_leaves_exactly_the_sources_and_rests_when_they_are_unchanged() {
    let s = Scratch::new();
    for day in 1..4 {
        export(&s, "", day);
        s.ok(&format!("{REPLACE} -size {}b", 13 * day));
        assert_eq!(s.lines("out"), s.lines("export"));
        assert_eq!(s.ls("out")[0], "bigfile1");
        let before = s.tree("out");
        s.ok(REPLACE).says("Nothing new");
        assert_eq!(s.tree("out"), before);
    }
    for change in [
        "rm export/part-0*",
        "echo more >> export/part-1-id3.txt",
        "rm out/bigfile1",
    ] {
        s.shell(change).exits(0);
        s.ok(REPLACE);
        assert_eq!(s.lines("out"), s.lines("export"));
        assert_eq!(s.ls("out"), ["bigfile1"]);
    }
    s.ok("verify out");
}

#[test]
fn replace_removes_only_its_own_outputs() {
    let s = with_files(&[("other/a", "other\n"), ("out/notes.txt", "theirs\n")]);
    s.ok("-path other -opath out --prefix other");
    for day in 1..3 {
        export(&s, "", day);
        s.ok(REPLACE);
    }
    assert_eq!(
        s.lines("out"),
        ["day 2 part 0", "day 2 part 1", "other", "theirs"]
    );
}

#[test]
fn replace_changes_nothing_unless_all_of_the_new_export_can_be_packed() {
    for (change, status, says) in [
        ("rm export/part*", 1, "no rows"),
        ("truncate -s 0 export/part*", 1, "no rows"),
        ("echo junk > export/part-2.gz", 1, "part-2.gz"),
        ("mkdir export/_temporary", 0, "_temporary"),
        (
            "rm export/part*; mkdir export/.spark-staging-1",
            0,
            "not all the sources are ready",
        ),
        (
            "echo half > export/part-2._COPYING_",
            0,
            "not all the sources are ready",
        ),
    ] {
        let s = Scratch::new();
        export(&s, "", 1);
        s.ok(REPLACE);
        let before = s.visible("out");
        export(&s, "", 2);
        s.shell(change).exits(0);
        s.run(REPLACE).exits(status).says(says);
        assert_eq!(s.visible("out"), before, "{change}");
        assert_no_litter(&s);
    }
}

#[test]
fn replace_keeps_its_outputs_when_it_has_removed_their_sources() {
    let s = Scratch::new();
    for day in 1..3 {
        export(&s, "", day);
        let rows = s.lines("export");
        for _ in 0..2 {
            s.ok(&format!("{REPLACE} --sources delete"));
            assert_eq!(s.lines("out"), rows);
        }
    }
}

#[test]
fn a_rewritten_dataset_is_refused_until_a_flag_says_what_to_do() {
    for (first, change) in [("", ""), ("dt=1", "dt=1"), ("dt=1", "")] {
        let s = Scratch::new();
        export(&s, first, 1);
        if first == change && !first.is_empty() {
            export(&s, "dt=0", 0);
        }
        s.ok(JOB);
        export(&s, change, 2);
        let before = s.tree("out");
        for flag in ["", "--dry-run"] {
            s.run(&format!("{JOB} {flag}"))
                .exits(1)
                .says("--replace")
                .says("--append");
        }
        assert_eq!(s.tree("out"), before);
        s.ok(&format!("{JOB} --append")).says("Packed 2 files");
        s.ok(JOB).says("Nothing new");
    }
}

#[test]
fn a_drop_folder_or_a_table_that_loses_old_files_is_no_rewritten_dataset() {
    for change in [
        "rm -r export/dt=0 export/dt=1; echo new > export/new",
        "rm -r export/_SUCCESS export/dt=0/* export/dt=1; echo new > export/dt=0/new",
        "rm -r export/dt=0; mkdir export/dt=2; echo new > export/dt=2/new; touch export/_SUCCESS",
        "rm export/dt=0/part-0*; echo new > export/dt=0/new; touch export/_SUCCESS",
    ] {
        let s = Scratch::new();
        (0..2).for_each(|day| export(&s, &format!("dt={day}"), day));
        s.ok(JOB);
        s.shell(change).exits(0);
        s.ok(JOB).says("Packed 1 file");
    }
}

#[test]
fn a_directory_that_a_job_is_writing_is_left_for_later() {
    for job in [
        JOB,
        "-path export/dt=1 -opath out",
        "-path export/*/* -opath out",
        "-path export -a --in-place",
    ] {
        let s = Scratch::new();
        export(&s, "dt=1", 1);
        s.write("export/_temporary/0/part", "unfinished\n");
        let before = s.tree("");
        s.ok(job).says("_temporary");
        // A job that selects by name notes the files that it saw, in case they are rotated.
        let mut after = s.tree("");
        after.retain(|path, _| !path.starts_with("out/.combiner"));
        assert_eq!(after, before);
        s.shell("rm -r export/_temporary").exits(0);
        s.ok(job).says("Packed 2 files");
    }
}

#[test]
fn wait_for_takes_only_directories_with_the_marker() {
    for command in ["", "watch --once --settle 0"] {
        let s = with_files(&[
            ("in/a/x", "a\n"),
            ("in/a/READY", "marker\n"),
            ("in/a/below/x", "below\n"),
            ("in/b/x", "b\n"),
            ("in/table/READY", ""),
            ("in/table/dt=1/x", "table\n"),
            ("in/daily/READY", ""),
            ("in/daily/dt=1/READY", ""),
            ("in/daily/dt=2/x", "daily\n"),
        ]);
        let job = format!("{command} -path in -a -opath out --wait-for READY --sources delete");
        s.ok(&job);
        assert_eq!(s.lines("out"), ["a", "table"]);
        s.write("in/b/READY", "").ok(&job);
        assert_eq!(s.lines("out"), ["a", "b", "table"]);
        assert_eq!(s.ls("in/a"), ["READY", "below"]);
    }
}

#[test]
fn escapes_in_the_output_follow_each_files_time_and_days_are_replaced_apart() {
    for flag in ["", "--replace"] {
        let (s, job) = (
            Scratch::new(),
            format!("{JOB}/%Y-%m-%d --time-zone GMT+8 {flag}"),
        );
        for day in 1..3 {
            export(&s, "", day);
            s.shell(&format!("touch -d '2026-01-0{day} 20:00 UTC' export/part*"))
                .exits(0);
            s.ok(&job);
            s.ok(&job).says("Nothing new");
        }
        assert_eq!(
            Vec::from_iter(s.visible("out").keys()),
            ["2026-01-02/bigfile1", "2026-01-03/bigfile1"]
        );
    }
}

#[test]
fn a_percent_sign_that_was_meant_as_one_stays() {
    let s = with_files(&[("export/a", "a\n")]);
    s.ok(&format!("{JOB}/at=10%3A00"));
    s.ok(&format!("{JOB}/%%Y"));
    assert_eq!(s.ls("out"), ["%Y", "at=10%3A00"]);
    s.run(&format!("{JOB}/%Y")).exits(1).says("write %%");
}
