//! No output or manifest is readable by someone who could not read its sources.

use crate::*;

/// The modes of the output and the manifest after `setup`.
fn modes(setup: &str) -> String {
    let s = with_files(&[("in/a", "a\n"), ("in/sub/b", "b\n")]);
    let script = format!(
        "chmod 755 . in in/sub; chmod 644 in/a in/sub/b; umask 022; {setup}
         combiner -path in -opath out -a -q; stat -c %a out/bigfile* out/.combiner/.manifest*"
    );
    s.shell(&script).exits(0).stdout.replace('\n', " ")
}

#[test]
fn an_output_allows_what_all_its_sources_allow_less_the_umask() {
    assert_eq!(modes("true"), "644 644 ");
    assert_eq!(modes("chmod 666 in/a in/sub/b"), "644 644 ");
    assert_eq!(modes("chmod 640 in/a"), "640 600 ");
    assert_eq!(modes("chmod 600 in/sub/b"), "600 600 ");
    assert_eq!(modes("umask 027"), "640 640 ");
}

#[test]
fn a_closed_directory_counts_as_closed_files() {
    assert_eq!(modes("chmod 700 in/sub"), "600 600 ");
    assert_eq!(modes("chmod 750 in"), "640 600 ");
}

#[test]
#[ignore = "needs root, setfacl and setpriv"]
fn as_root_group_access_is_kept_only_for_the_same_people() {
    assert_eq!(modes("chmod 640 in/a in/sub/b; chgrp 1 in/a"), "600 600 ");
    assert_eq!(modes("setfacl -m u:1:- in/a"), "600 600 ");
    assert_eq!(modes("setfacl -m u:1:- in/sub"), "600 600 ");
    assert_eq!(modes("chmod 600 in/a; setfacl -m u:1:r in/a"), "600 600 ");
    let s = with_files(&[("in/a", "a\n")]);
    let script = "chgrp 7 in/a; chmod 640 in/a; mkdir out; setfacl -dm u:1:r out
                  combiner -path in -opath out -q; stat -c '%a %g' out/bigfile1; getfacl -sp out/bigfile1";
    assert_eq!(s.shell(script).exits(0).stdout, "640 7\n");
}

#[test]
#[ignore = "needs root, setfacl and setpriv"]
fn as_root_in_place_keeps_owner_group_mode_and_acl_apart() {
    let s = Scratch::new();
    add_table(&s, 1, 8, 1);
    let script = "cd t/dt=0; chmod 644 *; chown 5:6 part-[23].log; chmod 600 part-[45].log; setfacl -m u:9:rw part-[67].log
                  combiner -path . --in-place -q; stat -c '%u:%g %a' *; getfacl -snc bigfile4.log";
    let expected = "0:0 644\n5:6 644\n0:0 600\n0:0 664\nuser::rw-\nuser:9:rw-\n";
    s.shell(script).exits(0).says(expected);
}

#[test]
#[ignore = "needs root, setfacl and setpriv"]
fn as_root_an_ordinary_user_leaves_what_it_cannot_read_own_or_see_the_writers_of() {
    let s = Scratch::new();
    add_table(&s, 1, 3, 1);
    let setup = "cp $(command -v combiner) .; chmod 777 . t t/dt=0; chmod 644 t/*/*; chmod 600 t/*/part-2.log";
    s.shell(setup).exits(0);
    let as_user = |job: &str| {
        s.shell(&format!(
            "setpriv --reuid 65534 --regid 65534 --clear-groups ./combiner {job}"
        ))
    };
    as_user("-path t -a --in-place")
        .exits(1)
        .says("could not be given its owner")
        .says("part-0.log");
    as_user("compact t --quiet")
        .exits(1)
        .says("run as their owner");
    let job = "-path t -a -opath out --sources delete";
    as_user(job)
        .exits(1)
        .says("unchanged for 10m")
        .says("part-2.log: Permission denied");
    assert_eq!(s.ls("t/dt=0").len(), 3);
    s.shell("touch -d '11 minutes ago' t/*/part-0.log").exits(0);
    as_user(job).exits(1).says("Packed 1 file");
    as_user(&format!("{job} --min-age 0"))
        .exits(1)
        .says("Packed 1 file");
    assert_eq!(s.ls("t/dt=0"), ["part-2.log"]);
}

#[test]
fn a_group_that_is_kept_out_does_not_get_in_as_others() {
    assert_eq!(modes("chmod 604 in/a"), "600 600 ");
    assert_eq!(modes("chmod 705 in/sub"), "600 600 ");
}

#[test]
#[ignore = "needs root and setpriv"]
fn as_root_a_closed_target_directory_holds_up_only_its_own_sources() {
    let s = with_files(&[("in/k=1/a", "a\n"), ("in/k=2/b", "b\n")]);
    let script = "cp $(which combiner) .; mkdir -p out/k=1 copy/k=1; chmod 755 .
                  chown -R 65534 in out copy; chmod 300 out/k=1 copy/k=1";
    s.shell(script).exits(0);
    for (job, target) in [
        ("-path in -a -opath", "out"),
        ("copy --watch --once --settle 0 in", "copy"),
    ] {
        let user = "setpriv --reuid 65534 --regid 65534 --clear-groups";
        let ran = s.shell(&format!("{user} ./combiner {job} {target}"));
        ran.exits(1).says("k=1/a").says("Permission denied");
        assert_eq!(s.lines(target), ["b"]);
    }
}

#[test]
fn files_that_leave_a_closed_directory_stay_closed() {
    // With `sub` there already, it is the files that are closed.
    for (setup, closed) in [
        ("true", "done/sub bad/sub"),
        (
            "mkdir -p done/sub bad/sub",
            "done/sub/a bad/sub/b.gz bad/sub/b.gz.reason",
        ),
    ] {
        let s = with_files(&[("in/sub/a", "a\n"), ("in/sub/b.gz", "not gzip")]);
        let script = format!(
            "umask 022; chmod 755 . in; chmod 700 in/sub; chmod 644 in/sub/*; {setup}
             combiner -path in -a -opath out --sources move:done --error-dir bad -q || true
             combiner extract out --to back -q; stat -c %a {closed} back/sub/a"
        );
        let modes = s.shell(&script).exits(0).stdout;
        assert!(modes.lines().all(|mode| mode.ends_with("00")), "{modes}");
    }
}

#[test]
#[ignore = "needs setfacl"]
fn as_root_every_output_of_a_file_that_is_cut_respects_its_acl() {
    for acl in ["u:1:-", "u:1:r,g::-,o::-"] {
        let s = Scratch::new();
        let script = format!(
            "umask 022; mkdir in; chmod 755 .; seq 3000 > in/a; setfacl -m {acl} in/a
             combiner -path in -opath out -size 4k -q; stat -c %a out/bigfile*"
        );
        assert_eq!(s.shell(&script).exits(0).stdout, "600\n".repeat(4));
    }
}
