//! Full disks, and what a user other than root may not do.

use crate::Scratch;

const WATCH: &str =
    "watch -path in -opath out --settle 0 --max-wait 0 --poll 10ms --error-dir errors";

/// Anyone may write to `out`, and `nobody` runs combiner without root's rights.
fn as_nobody(s: &Scratch, script: &str) {
    let start = r#"set -ex; umask 022; cp "$(command -v combiner)" .; chmod 755 . in; chmod 644 in/*; mkdir -m 777 out
        nobody() { setpriv --reuid 65534 --regid 65534 --clear-groups ./combiner "$@"; }"#;
    let script = script.replace("WATCH", &format!("nobody {WATCH} --once"));
    s.shell(&format!("{start}\n{script}")).exits(0);
}

#[test]
#[ignore = "needs root and setpriv"]
fn as_root_a_read_only_folder_is_delivered_once() {
    let s = Scratch::new();
    s.write("in/a", "a\n");
    as_nobody(
        &s,
        "WATCH --min-age 0; echo b > in/b; WATCH --min-age 0; WATCH --min-age 0",
    );
    assert_eq!(s.lines("out"), ["a", "b"]);
}

#[test]
#[ignore = "needs root and setpriv"]
fn as_root_an_unreadable_file_is_not_taken_for_a_damaged_one() {
    let s = Scratch::new();
    s.write("in/old", "o\n").write("in/upload", "u\n");
    let script = "mkdir errors; chmod 777 in errors; chmod 600 in/*; touch -d yesterday in/old; WATCH || test $? = 1";
    as_nobody(&s, script);
    assert_eq!(s.count("errors"), 0);
    assert_eq!(s.ls_all("in"), ["old", "upload"]);
}

#[test]
#[ignore = "needs root and setpriv"]
fn as_root_a_closed_error_directory_holds_up_no_other_file() {
    let s = Scratch::new();
    s.write("in/bad.gz", "not gzip");
    let script = "mkdir errors; chmod 777 in; WATCH --min-age 0 || echo a > in/a; WATCH --min-age 0 || test $? = 1";
    as_nobody(&s, script);
    assert_eq!(s.lines("out"), ["a"]);
    assert_eq!(s.ls_all("in"), ["a", "bad.gz"]);
}

#[test]
#[ignore = "needs root, to mount a small file system"]
fn as_root_a_full_disk_is_waited_out_and_blames_no_file() {
    let s = Scratch::new();
    let script = format!(
        r#"mkdir in out; seq 50000 > in/a; mount -t tmpfs -o size=100k tmpfs out
        combiner {WATCH} --sources delete 2> log & trap 'kill $!' EXIT
        timeout 60 sh -c 'until grep -q "No space.*trying again" log; do sleep 0.05; done'
        mount -o remount,size=10m out
        timeout 60 sh -c 'while test -n "$(ls -A in)"; do sleep 0.05; done'
        seq 50000 | cmp - out/*; test ! -e errors"#
    );
    s.write("script", script);
    s.shell("unshare --mount bash -ex script").exits(0);
}

#[test]
#[ignore = "needs root and setpriv"]
fn as_root_a_source_that_cannot_be_deleted_holds_up_no_other() {
    let s = Scratch::new();
    s.write("in/a", "a\n");
    let script = "mkdir in/sub; echo s > in/sub/s; chmod 777 in; WATCH -a --min-age 0 --sources delete || test $? = 1";
    as_nobody(&s, script);
    assert_eq!(s.lines("out"), ["a"]);
    assert_eq!(s.ls_all("in"), ["sub"]);
}

#[test]
#[ignore = "needs root and setpriv"]
fn as_root_a_copy_that_may_not_be_replaced_fails_alone() {
    let s = Scratch::new();
    s.write("in/a", "new\n").write("in/b", "b\n");
    let script = "chmod +t out; echo older > out/a; nobody copy --watch -update --once --settle 0 --min-age 0 in out || test $? = 1";
    as_nobody(&s, script);
    assert_eq!(s.lines("out"), ["b", "older"]);
}
