//! Which file continues which.

use crate::*;

#[test]
fn log4j_compresses_under_a_date_and_into_a_subdirectory() {
    for job in [ALL, NAMED, "-path log/*.log -opath out"] {
        let dir = if job.contains('/') { "." } else { "2027-01" };
        let roll = |n| {
            format!("mkdir -p {dir}; gzip < app.log > {dir}/app-01-04-2027-{n}.log.gz; rm app.log")
        };
        let s = story(
            &format!("{job} -a"),
            &[
                ("echo 1 > app.log", "1"),
                (
                    &format!("echo 2 >> app.log; {}; echo 3 > app.log", roll(1)),
                    "2 3",
                ),
                (
                    &format!(
                        "{}; echo 4 > app.log; {}; echo 5 > app.log",
                        roll(2),
                        roll(3)
                    ),
                    "4 5",
                ),
            ],
        );
        s.ok("extract out --to back");
        assert_eq!(s.lines("back"), ["1", "2", "3", "4", "5"]);
    }
}

#[test]
fn extract_puts_a_rotated_log_together_again() {
    let s = story(
        ALL,
        &[
            ("echo 1 > a.log", "1"),
            ("echo 2 >> a.log; cp a.log a.log.1; : > a.log", "2"),
            ("gzip a.log.1", ""),
            ("mv a.log.1.gz a.log.2.gz", ""),
        ],
    );
    s.ok("extract out --to back");
    assert_eq!(s.read("back/a.log.2"), "1\n2\n");
}

#[test]
fn a_copy_under_any_name_continues_a_truncated_log() {
    let copy = "echo 2 >> a.log; cp a.log yesterday; : > a.log";
    story(ALL, &[("echo 1 > a.log", "1"), (copy, "2")]);
}

#[test]
fn an_equal_file_is_new_beside_its_original_or_after_it_was_removed() {
    story(
        ALL,
        &[
            ("echo 1 > a.log; echo 7 > part-1.txt", "1 7"),
            ("cp a.log a.log.1; gzip -k a.log", "1 1"),
            ("rm part-1.txt; echo 7 > part-2.txt", "7"),
        ],
    );
}

#[test]
fn a_banner_arrives_once_for_each_start() {
    let rotations = ["mv a.log a.log.1", "cp a.log a.log.1", "gzip a.log"];
    for (job, rotate) in [ALL, NAMED]
        .iter()
        .flat_map(|job| rotations.map(|how| (job, how)))
    {
        let anew = format!("echo 2 >> a.log; {rotate}; printf 'hi\\n3\\n4\\n' > a.log");
        story(
            job,
            &[
                ("echo hi > a.log", "hi"),
                ("echo 1 >> a.log", "1"),
                (&anew, "2 hi 3 4"),
            ],
        );
    }
    let anew = "echo 1 >> a.log; gzip a.log; printf 'hi\\n2\\n' > a.log";
    story(NAMED, &[("echo hi > a.log", "hi"), (anew, "1 hi 2")]);
}

#[test]
fn generations_with_equal_content_each_arrive() {
    let rotate =
        "for n in 3 2 1; do ! test -e a.log.$n.gz || mv a.log.$n.gz a.log.$((n+1)).gz; done
                  gzip < a.log > a.log.1.gz; rm a.log; echo ok > a.log";
    for job in [ALL, NAMED] {
        story(
            job,
            &[
                ("echo ok > a.log", "ok"),
                (rotate, "ok"),
                (rotate, "ok"),
                (rotate, "ok"),
            ],
        );
    }
}

#[test]
fn rotations_that_were_never_selected_stay_out() {
    let shift =
        "mv a.log.1 a.log.2; gzip a.log.2; echo 2 >> a.log; mv a.log a.log.1; echo 3 > a.log";
    let s = story(
        NAMED,
        &[
            ("echo 1 > a.log; echo old > a.log.1", "1"),
            ("cp a.log a.log.7; echo other > b.log.1", ""),
            ("rm a.log.7", ""),
            (shift, "2 3"),
        ],
    );
    assert_eq!(s.ok(&format!("{NAMED} --json")).json()["matched"], 1);
    s.shell("echo late >> log/a.log.1").exits(0);
    s.ok(&format!("{NAMED} --exclude *.1")).says("Nothing new");
    s.ok(NAMED).says("Packed 1 file");
}

#[test]
fn a_log_that_was_empty_when_first_seen_is_followed_and_makes_no_output() {
    for rotate in ["mv a.log a.log.1", "cp a.log a.log.1", "gzip a.log"] {
        let fill = format!("echo 1 > a.log; {rotate}; : > a.log");
        let s = story(NAMED, &[(": > a.log", ""), (&fill, "1")]);
        assert_eq!(s.ls("out").len(), 1);
    }
}

#[test]
fn empty_files_go_without_an_output() {
    let s = Scratch::new();
    s.shell("mkdir log; : > log/a; gzip < log/a > log/b.gz")
        .exits(0);
    s.ok(&format!("{ALL} --sources delete"));
    assert_eq!([s.ls("log"), s.ls("out")], [[""; 0]; 2]);
}

#[test]
fn an_open_log_is_followed_where_sources_go_but_is_not_removed_under_another_name() {
    let (s, job) = (Scratch::new(), format!("{NAMED} --sources delete"));
    let open = s.write("log/a.log", "1\n").open_for_append("log/a.log");
    s.ok(&job).says("open for writing");
    drop(open);
    s.shell("mv log/a.log log/a.log.1").exits(0);
    s.ok(&job);
    s.ok(&job);
    assert_eq!(delivered(&s), ["1"]);
    assert_eq!(s.ls("log"), ["a.log.1"]);
}

#[test]
fn rotations_are_joined_oldest_first() {
    for (names, has_times) in [
        ("a.log.10 a.log.2 a.log.1 a.log", false),
        ("a.log.2 a.log.1", false),
        ("a.log-20270103 a.log-20270104 a.log", false),
        ("a.2.log a.1.log a.log", true),
        ("a-1.log a-2.log a.log", true),
        ("syslog.2 syslog.1 syslog", true),
        ("part.1 part.2 part-1.log part-2.log", false),
    ] {
        let (s, mut names) = (Scratch::new(), Vec::from_iter(names.split(' ')));
        for (day, name) in (1..).zip(&names) {
            s.write(format!("log/{name}"), format!("{name}\n"));
            let day = if has_times { day } else { 1 };
            s.shell(&format!("touch -d 2026-01-0{day} log/{name}"))
                .exits(0);
        }
        if names[0] == "part.1" {
            names.rotate_left(2);
        }
        s.ok(&format!("{ALL} --header no"));
        assert_eq!(delivered(&s), names);
    }
}

#[test]
fn a_log_is_followed_whatever_keeps_the_first_run_from_packing_it() {
    for rotate in [
        "mv $f $f.1",
        "gzip -c $f > $f.1.gz; touch -r $f $f.1.gz; rm $f",
    ] {
        for (name, first, flags) in [
            ("a.log", "echo 1", "--min-age 1h"),
            ("a.csv", "echo id,name", ""),
            ("web-10.20.30.40.log", ":", ""),
        ] {
            let (s, job) = (Scratch::new(), format!("-path log -name {name} -opath out"));
            s.shell(&format!("mkdir log; {first} > log/{name}"))
                .exits(0);
            s.ok(&format!("{job} {flags}")).says("Nothing was packed");
            let more = if flags.is_empty() {
                "echo 1,x >> $f"
            } else {
                ":"
            };
            s.shell(&format!("f=log/{name}; {more}; {rotate}")).exits(0);
            s.ok(&job).says("Packed 1 file");
        }
    }
}

#[test]
fn a_truncated_log_that_starts_as_before_hides_no_rotation() {
    let anew = "echo 1 >> a.log; cp a.log a.log.1; printf 'hi\\n2\\n' > a.log";
    story(NAMED, &[("echo hi > a.log", "hi"), (anew, "1 hi 2")]);
}

#[test]
fn a_log_that_is_not_created_again_is_followed_under_any_extension() {
    let twice = "mv e.txt e.txt.2; echo 2 > e.txt.1";
    story(
        "-path log -name *.txt -opath out",
        &[("echo 1 > e.txt", "1"), (twice, "2")],
    );
}

#[test]
fn files_that_only_look_like_rotations_are_not_taken_for_them() {
    let replaced = "rm a.txt; echo 2 > a.txt; gzip -k a.txt";
    story(
        "-path log -name *.txt -opath out",
        &[("echo 1 > a.txt", "1"), (replaced, "2")],
    );
    let beside = "mv a.log a.log.1; echo 2 > a.log; echo other >> a-2.log";
    story(
        "-path log -name a.log -opath out",
        &[("echo 1 > a.log; : > a-2.log", "1"), (beside, "2")],
    );
    story(
        ALL,
        &[
            ("echo 1 > a.txt", "1"),
            ("rm a.txt; seq 2 > a_2.txt", "1 2"),
        ],
    );
}

/// Runs a script in which `table` and `partition` are two nested jobs with these flags.
#[track_caller]
fn nested_jobs(flags: &str, script: &str, last: usize) {
    let s = Scratch::new();
    let jobs = format!(
        "mkdir -p t/p=1 taken; log=t/p=1/app.log; set -f
        table() {{ combiner {flags} -path t -a -opath out $@; }}
        partition() {{ combiner {flags} -path t/p=1 -opath out/p=1 $@; }}"
    );
    s.shell(&format!("{jobs}\n{script}")).exits(0);
    let mut lines = [s.lines("out"), s.lines("taken")].concat();
    lines.sort();
    assert_eq!(lines, Vec::from_iter((1..=last).map(|n| n.to_string())));
}

#[test]
fn nested_jobs_tell_generations_of_equal_length_apart() {
    for rotation in ["cp $log $log.1", "true"] {
        let script = format!(
            "seq 1 2 > $log; partition; seq 3 4 >> $log; table; {rotation}; : > $log
            seq 5 6 >> $log; partition; seq 7 8 >> $log; partition"
        );
        nested_jobs("", &script, 8);
    }
}

#[test]
fn a_job_that_removes_a_rotated_log_tells_nested_jobs_of_the_copy() {
    let script = "seq 1 2 > $log; partition; seq 3 4 >> $log; table; cp $log $log.1; : > $log
        partition; partition --sources delete; partition; table";
    nested_jobs("-name *.log", script, 4);
    let script = "seq 1 2 > $log; partition; seq 3 4 >> $log; partition
        find out -name 'bigfile*' -exec mv -t taken {} +; gzip < $log > $log.1.gz; : > $log
        ! table --sources delete; partition";
    nested_jobs("watch --once --settle 0", script, 4);
}
