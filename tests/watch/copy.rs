use crate::{ONCE, Scratch};

#[test]
fn each_file_is_copied_once_and_no_copy_is_replaced() {
    let s = Scratch::new();
    let copy = format!("copy --watch {ONCE} in out");
    s.write("in/a.log", "1")
        .write("in/sub/b.zip", "PK\x03\x04")
        .write("in/empty", "");
    s.write("in/there", "same")
        .write("out/there", "same")
        .ok(&copy);
    assert_eq!(s.visible("out"), s.visible("in"));

    s.shell("rm -r out/sub; mv in/a.log in/a.log.1; echo 2 >in/a.log")
        .exits(0);
    s.ok(&copy);
    assert_eq!(s.ls("out"), ["a-1.log", "a.log", "empty", "there"]);
    assert_eq!([s.read("out/a.log"), s.read("out/a-1.log")], ["1", "2\n"]);
}

#[test]
fn with_update_the_target_follows_growth_and_rotation() {
    let s = Scratch::new();
    for change in [
        "mkdir in; echo 1 >in/a",
        "echo 2 >>in/a",
        "mv in/a in/a.1; echo 3 >in/a",
    ] {
        s.shell(change).exits(0);
        s.ok(&format!("copy --watch -update {ONCE} in out"));
        assert_eq!(s.visible("out"), s.visible("in"), "{change}");
    }
}

#[test]
fn flags_that_do_not_go_together_are_refused() {
    let s = Scratch::new();
    s.run("copy --watch -update -delete in out").exits(2);
    s.run("copy --sources delete in out")
        .exits(2)
        .says("--watch");
}

#[test]
fn something_in_the_way_of_one_copy_holds_up_no_other() {
    let s = Scratch::new();
    let copy = format!("copy --watch -update {ONCE} in out");
    s.write("in/a", "a")
        .write("in/b/c", "c")
        .write("in/good", "g");
    s.write("out/a/x", "x").write("out/b", "b");
    s.run(&copy).exits(1).says("is a directory").says("in/b/c");
    assert_eq!(s.read("out/good"), "g");
    s.shell("rm -r out/a out/b").exits(0);
    s.ok(&copy);
    assert_eq!(s.visible("out"), s.visible("in"));
}

#[test]
fn the_longest_names_can_be_numbered_and_renamed() {
    for (policy, dir, ending) in [
        ("rename:.COMPLETED", "in", ".log.COMPLETED"),
        ("move:done", "done", ".log"),
    ] {
        let s = Scratch::new();
        for line in ["1", "2", "3"] {
            s.write(format!("in/x{}.log", "é".repeat(125)), line);
            s.ok(&format!("copy --watch {ONCE} --sources {policy} in out"));
        }
        assert_eq!(s.lines("out"), ["1", "2", "3"]);
        assert_eq!(s.lines(dir), ["1", "2", "3"]);
        assert!(s.ls_all(dir).iter().all(|name| name.ends_with(ending)));
    }
}

#[test]
fn update_does_not_replace_the_only_copy_of_a_deleted_source() {
    let s = Scratch::new();
    let command = |flag| format!("copy --watch {flag} --sources delete {ONCE} in out");
    s.write("in/a", "first\n").ok(&command("-update"));
    s.write("in/a", "second\n");
    s.run(&command("-update")).exits(1).says("only copy");
    assert_eq!([s.read("out/a"), s.read("in/a")], ["first\n", "second\n"]);
    s.ok(&command("-overwrite"));
    assert_eq!(s.read("out/a"), "second\n");
}

#[test]
fn rows_that_another_job_merges_are_not_copied_again() {
    let (s, command) = (Scratch::new(), format!("copy --watch {ONCE} in out"));
    s.write("in/a.log", "a\n")
        .write("in/c.log", "c\n")
        .ok(&command);
    s.write("in/b.log", "b\n").ok("-path in --in-place");
    s.ok(&command);
    assert_eq!(s.lines("out"), ["a", "b", "c"]);
}
