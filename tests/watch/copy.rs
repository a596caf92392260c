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
