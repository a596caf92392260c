use crate::*;

#[test]
fn the_main_job_packs_matching_files_under_the_cap() {
    let s = Scratch::new();
    for file in 0..30 {
        s.write(
            format!("in/{}/{file}.log", file % 3),
            numbered_lines(file, 100),
        );
    }
    let lines = s.lines("in");
    s.write("in/other.txt", "not a log\n");
    s.ok("-size 12k -path in -name *.log -opath out -a")
        .says("Packed 30 files");
    assert_eq!(s.ls("out"), ["bigfile1", "bigfile2", "bigfile3"]);
    assert!(
        s.visible("out")
            .values()
            .all(|output| output.len() <= 12 << 10)
    );
    assert_eq!(s.lines("out"), lines);
}

#[test]
fn wrong_usage_exits_2_and_says_what_is_wrong() {
    let s = with_files(&[("in/a.log", "a\n"), ("other/b.log", "b\n")]);
    for (arguments, cause) in [
        ("", "Usage"),
        ("-size 64", "-path is missing"),
        ("-size 0 -path in", "at least one byte"),
        ("-size -1 -path in", "number of MB"),
        ("-path in -name a.log b.log", "quote it"),
        ("–size 64 -path in", "typographic dash"),
        ("-path in -name [a", "glob"),
        ("-path in -name in/*.log", "base names"),
        ("-path in -path other", "-opath"),
        ("-path in --group-by log", "capture"),
        ("-path in --prefix .x", "--prefix"),
        ("-path in --suffix .gz", "--compress"),
        ("-path in -size block", "HDFS"),
        ("-path s3a://bucket/x", "supported"),
        ("-path in --min-age 5", "unit"),
        ("-path in --sources trash", "no trash"),
        ("-path in --in-place -opath x", "-opath"),
        ("-path in --in-place --sources keep", "double"),
        ("-path in --in-place --sources move:in/old", "double"),
    ] {
        s.run(arguments).exits(2).says(cause);
    }
    assert_eq!(s.tree("").len(), 2);
}

#[test]
fn a_missing_path_exits_1_and_no_match_creates_nothing() {
    let s = with_files(&[("in/sub/a.log", "a\n")]);
    s.run("-path nowhere -opath out")
        .exits(1)
        .says("does not exist");
    s.run("-path nowhere/*.log -opath out")
        .exits(1)
        .says("does not exist");
    s.ok("-path in -opath out")
        .says("No file matches")
        .says("-a descends");
    assert_eq!(s.ls_all(""), ["in"]);
}

#[test]
fn a_dry_run_prints_the_plan_and_writes_nothing() {
    let s = with_files(&[("in/a", "1234\n"), ("in/b", "1234\n"), ("in/c", "12\n")]);
    let job = "-path in -opath out -size 10b --sources delete --json";
    let mut plan = s.ok(&format!("{job} --dry-run --metrics-file m")).json()["outputs"].take();
    assert_eq!(s.ls_all(""), ["in"]);
    assert_eq!(s.ls_all("in"), ["a", "b", "c"]);
    for output in plan.as_array_mut().unwrap() {
        output.as_object_mut().unwrap().remove("sources").unwrap();
    }
    assert_eq!(s.ok(job).json()["outputs"], plan);
}

#[test]
fn quiet_prints_errors_only() {
    let s = with_files(&[("in/a", "a\n"), ("in/b", "a line that is too long\n")]);
    let ran = s
        .run("-path in -opath out -size 8b --quiet")
        .exits(1)
        .says("in/b");
    assert_eq!(ran.stdout, "");
    let ran = s.ok("-path in/a -opath out --quiet");
    assert_eq!(ran.stdout + &ran.stderr, "");
}

#[test]
fn prefix_and_suffix_name_the_outputs() {
    let s = with_files(&[("in/a", "a\n")]);
    s.ok("-path in -opath out --prefix thebigfile_ --suffix .txt");
    s.write("in/b", "b\n");
    s.ok("-path in -opath out --prefix thebigfile_ --suffix .txt --compress gzip");
    assert_eq!(s.ls("out"), ["thebigfile_1.txt", "thebigfile_2.txt.gz"]);
}

#[test]
fn a_state_dir_holds_the_manifests_of_several_roots() {
    let s = with_files(&[("in/a", "a\n")]);
    for out in ["one", "two"] {
        s.ok(&format!("-path in -opath {out} --state-dir state"))
            .says("Packed 1 file");
        assert_eq!(
            s.ls_all(format!("{out}/.combiner")),
            [".lock", ".state-dir"]
        );
        s.ok(&format!("-path in -opath {out}")).says("Nothing new");
        s.ok(&format!("verify {out}")).says("1 output");
    }
    s.run("-path in -opath one --state-dir elsewhere")
        .exits(1)
        .says("leave out --state-dir");
}

#[test]
fn metrics_keep_a_path_as_text_and_record_a_failed_run() {
    let s = with_files(&[("i\"n\\/a", "a\n")]);
    s.ok("-path i\"n\\ -opath out --metrics-file m.prom");
    assert!(
        s.read("m.prom")
            .contains("\ncombiner_files_packed{path=\"i\\\"n\\\\\"} 1\n")
    );
    s.run("-path gone --metrics-file m.prom").exits(1);
    assert!(
        s.read("m.prom")
            .contains("\ncombiner_last_run_exit_status{path=\"gone\"} 1\n")
    );
}

#[test]
fn short_help_fits_a_screen_and_the_manual_is_generated() {
    let s = Scratch::new();
    let help = s.ok("-h").says("combiner -size 64 -path in").stdout;
    assert!(
        help.lines().count() <= 24 && help.lines().all(|line| line.len() <= 80),
        "{help}"
    );
    s.ok("--help").says("--group-by").says("slurper");
    assert!(s.ok("copy -h").says("--update").stdout.lines().count() <= 24);
    s.ok("copy --help").says("--skipcrccheck");
    s.ok("--version").says(env!("CARGO_PKG_VERSION"));
    s.ok("completions bash").says("--in-place");
    s.ok("man").says("COMBINER EXTRACT");
}

#[test]
fn it_works_with_64_descriptors() {
    let s = Scratch::new();
    add_table(&s, 100, 20, 1);
    let rows = s.rows("t");
    s.shell(
        "ulimit -n 64; combiner -path t -opath out -a --threads 64; combiner -path t -a --in-place",
    )
    .exits(0);
    assert_eq!((s.rows("out"), s.rows("t")), (rows.clone(), rows));
}
