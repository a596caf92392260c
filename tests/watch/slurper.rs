use crate::{ONCE, Scratch};

const USUAL: &str = "\
DATASOURCE_NAME = test
SRC_DIR = file:@/in
WORK_DIR = file:@/work
COMPLETE_DIR = file:@/complete
ERROR_DIR = file:@/error
DEST_STAGING_DIR = file:@/stage
DEST_DIR = file:@/dest
";

fn slurper(s: &Scratch, more: &str) -> String {
    let here = s.path(".").canonicalize().unwrap();
    s.write(
        "conf",
        [USUAL, more].concat().replace('@', here.to_str().unwrap()),
    );
    format!("slurper --config-file conf {ONCE}")
}

#[test]
fn leftovers_are_finished_uploads_wait_and_nothing_is_replaced() {
    let s = Scratch::new();
    s.write("in/a.log", "new")
        .write("work/left", "left")
        .write("dest/a.log", "old");
    s.write("in/b._COPYING_", "half").write("in/_c", "c");
    s.ok(&slurper(
        &s,
        "VERIFY = TRUE\nTHREADS = 4\nREMOVE_AFTER_COPY = false",
    ));
    assert_eq!(s.ls_all("dest"), ["_c", "a-1.log", "a.log", "left"]);
    assert_eq!(
        [s.read("dest/a.log"), s.read("dest/a-1.log")],
        ["old", "new"]
    );
    assert_eq!(s.ls("complete"), ["_c", "a.log", "left"]);
    assert_eq!(s.ls("in"), ["b._COPYING_"]);
}

#[test]
fn an_empty_value_is_unset_and_a_codec_adds_its_extension() {
    let s = Scratch::new();
    let more = "COMPLETE_DIR =\nREMOVE_AFTER_COPY = true\nCOMPRESSION_CODEC = org.apache.hadoop.io.compress.GzipCodec";
    s.write("in/a", "no line end").ok(&slurper(&s, more));
    assert_eq!(s.shell("gzip -dc dest/a.gz").stdout, "no line end");
    assert_eq!(s.count("in"), 0);
}

#[test]
fn scripts_get_names_as_data_and_choose_the_file_and_its_place() {
    let s = Scratch::new();
    s.write("prepare", "read -r f; f=${f#file:}; case $f in *bad) exit 3; esac; tr a-z A-Z <\"$f\" >\"$f.up\"; echo \"file:$f.up\"");
    s.write("choose", "read -r f; case $f in */work/lost*) echo nowhere;; */work/*) echo \"file:$1/x/${f##*/}\"; esac");
    s.write("in/a $(touch pwned)", "text")
        .write("in/bad", "b")
        .write("in/lost", "l");
    let command = slurper(
        &s,
        "DEST_DIR =\nWORK_SCRIPT = sh prepare\nSCRIPT = sh choose '@/my dest'",
    );
    s.run(&command)
        .exits(1)
        .says("exit status: 3")
        .says("not one URI");
    assert_eq!(s.read("my dest/x/a $(touch pwned).up"), "TEXT");
    assert_eq!(
        s.ls("error"),
        ["bad", "bad.reason", "lost.up", "lost.up.reason"]
    );
    assert_eq!(
        (s.count("in"), s.count("work"), s.count("complete")),
        (0, 0, 3)
    );
    assert!(!s.path("pwned").exists());
}

#[test]
fn a_crash_within_the_work_script_delivers_nothing_twice() {
    let s = Scratch::new();
    s.write("prepare", "read -r f; f=${f#file:}; cp $f $f.new; if mkdir crashed; then kill -9 $PPID; exit; fi; rm $f; echo file:$f.new");
    let command = slurper(&s, "WORK_SCRIPT = sh prepare");
    assert_eq!(s.write("in/a", "a\n").run(&command).status, None);
    s.run(&command).exits(1).says("interrupted");
    assert_eq!(s.lines("dest"), ["a"]);
}

#[test]
fn a_missing_script_sends_no_file_to_the_error_directory() {
    let s = Scratch::new();
    s.write("in/a", "a\n")
        .run(&slurper(&s, "WORK_SCRIPT = @/typo"))
        .exits(1)
        .says("cannot run");
    s.ok(&slurper(&s, ""));
    assert_eq!((s.lines("dest").len(), s.count("error")), (1, 0));
}

#[test]
fn faults_in_the_file_are_named_and_a_dry_run_writes_nothing() {
    let s = Scratch::new();
    for (line, cause) in [
        ("SRC_DIR = /in", "give a URI"),
        ("WORK_DIR =", "WORK_DIR: it is missing"),
        ("WORK_DIR = file:@/in", "must differ"),
        ("REMOVE_AFTER_COPY = true", "either"),
        ("SCRIPT = x", "either"),
        ("THREADS = many", "whole number"),
        (
            "COMPRESSION_CODEC = com.hadoop.compression.lzo.LzopCodec",
            "not supported",
        ),
    ] {
        s.run(&slurper(&s, line)).exits(2).says(cause);
    }
    s.ok(&(slurper(&s, "") + " --dry-run"))
        .says("copies the files in");
    assert_eq!(s.ls_all("."), ["conf"]);
}

#[test]
#[ignore = "needs strace"]
fn a_compaction_after_a_crash_leaves_the_hidden_copy() {
    let s = Scratch::new();
    let command = slurper(&s, "COMPLETE_DIR =\nREMOVE_AFTER_COPY = true");
    for kill_at in 1..=4 {
        s.shell("rm -rf dest work").exits(0);
        s.write("in/a.log", "a\n")
            .write("dest/x.log", "x\n")
            .write("dest/y.log", "y\n");
        let kill = format!("inject=renameat2:signal=KILL:when={kill_at}");
        s.shell(&format!("strace -fo trace -e {kill} combiner {command}"));
        assert!(kill_at > 1 || s.read("trace").contains("killed by SIGKILL"));
        s.ok("-path dest --in-place");
        s.ok(&command);
        assert_eq!(s.lines("dest"), ["a", "x", "y"]);
    }
}
