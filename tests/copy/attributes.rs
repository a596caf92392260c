//! Who may read a copy, and what `-p` keeps.

use crate::*;

#[test]
fn a_copy_is_no_more_readable_than_its_source() {
    let s = sample();
    let script = "umask 022; chmod 755 . d; chmod 600 d/x; chmod 700 d/sub; chmod 644 d/sub/.y
        combiner copy -q d T; combiner copy -q d/sub/.y lone
        mkdir -m 700 d/sub/tmp d/sub/in; echo > d/sub/in/z; chmod 755 d/sub/in
        combiner copy -q -atomic -tmp d/sub/tmp d/sub/in U
        stat -c %a T T/x T/sub T/sub/.y lone U/z | xargs";
    assert_eq!(s.shell(script).exits(0).stdout, "755 600 700 600 600 600\n");
}

#[test]
fn p_keeps_modes_and_times_of_files_and_directories() {
    let s = sample();
    let script = "chmod 666 d/x; chmod 751 d/sub; chmod 750 d
        touch -m -d @1000000000.5 d/x d/sub d; touch -a -d @1100000000 d/x
        combiner copy -q -p d T
        stat -c '%a %.1Y' T/x T/sub T | xargs; stat -c %X T/x
        chmod 6755 d/x; combiner copy -q -update -pp d T; stat -c %a T/x";
    let expected = "666 1000000000.5 751 1000000000.5 750 1000000000.5\n1100000000\n755\n";
    assert_eq!(s.shell(script).exits(0).stdout, expected);
}

#[test]
fn a_report_on_private_files_is_private() {
    let s = sample();
    let script = "umask 022; chmod -R a+rX .; combiner copy -q d T --report public
        chmod 600 d/x; combiner copy -q d U --report private
        stat -c %a {public,private}/data_copy_stage2/*/* | xargs";
    assert_eq!(s.shell(script).exits(0).stdout, "644 600\n");
}

#[test]
#[ignore = "needs root and setpriv"]
fn as_root_a_copy_that_its_owner_cannot_read_back_holds_up_no_other() {
    let s = Scratch::new();
    s.write("in/a", "a").write("in/b", "b");
    let script = "cp $(command -v combiner) .; chmod 777 .; chgrp 65534 in/a; chmod 040 in/a
                  setpriv --reuid 65534 --regid 65534 --clear-groups ./combiner copy -pp in out";
    s.shell(script).exits(1).says("in/a");
    assert_eq!(s.ls("out"), ["b"]);
}
