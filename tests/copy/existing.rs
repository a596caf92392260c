//! `-update`, `-overwrite` and `-delete`.

use std::os::unix::fs::MetadataExt;

use crate::*;

#[test]
fn without_a_flag_nothing_is_replaced() {
    let s = sample();
    s.write("T/d/x", "mine").write("one", "mine");
    s.ok("copy d T").says("Skipped 1 file: the target exists");
    s.run("copy d/x one").exits(1).says("-overwrite");
    assert_eq!([s.read("T/d/x"), s.read("one")], ["mine", "mine"]);
    s.ok("copy -overwrite d/x one");
    s.ok("copy d/x one").says("Unchanged: 1 file");
}

#[test]
fn update_sees_a_change_that_keeps_length_and_time() {
    let s = sample();
    let large = |last: u8| [vec![7; 5 << 20], vec![last]].concat();
    s.write("d/large", large(1)).ok("copy -pt d T");
    s.write("d/x", "EX").write("d/large", large(2));
    s.shell("touch -r T/x d/x; touch -r T/large d/large")
        .exits(0);
    let inode = || s.path("T/sub/.y").metadata().unwrap().ino();
    let before = inode();
    s.ok("copy -update -skipcrccheck d T")
        .says("Unchanged: 3 files");
    s.ok("copy -update d T").says("Copied 2 files");
    assert!(s.tree("T") == s.tree("d"));
    s.ok("copy -update d T").says("Unchanged: 3 files");
    assert_eq!(inode(), before);
    s.ok("copy -overwrite d T").says("Copied 3 files");
}

#[test]
fn a_replaced_file_loses_hadoops_checksum_file() {
    let s = sample();
    s.write("T/x", "old").write("T/.x.crc", "of old");
    s.write("T/z", "").write("T/.z.crc", "of z");
    s.ok("copy -update d T");
    assert_eq!(s.ls_all("T"), [".z.crc", "empty", "sub", "x", "z"]);
}

#[test]
fn many_tiny_files_are_each_copied_once() {
    let s = Scratch::new();
    for file in 0..500 {
        s.write(format!("d/{}/{file}", file % 3), file.to_string());
    }
    s.ok("copy d T").says("Copied 500 files");
    assert!(s.tree("T") == s.tree("d"));
}

#[test]
fn a_file_and_a_directory_never_replace_each_other() {
    let s = sample();
    s.write("d/fine", "")
        .write("T/x/inside", "")
        .write("T/sub", "");
    let summary = s.run("copy -overwrite -delete d T --json").exits(1).json();
    assert_eq!(summary["failed"].as_array().unwrap().len(), 2);
    assert_eq!(entries(&s, "T"), "T/ T/empty/ T/fine T/sub T/x/ T/x/inside");
}

#[test]
fn delete_leaves_exactly_the_source() {
    let s = sample();
    s.write("T/old/deep/.z", "").write("T/sub/gone", "");
    s.shell("ln -s ../d T/link").exits(0);
    let before = entries(&s, "");
    let plan = s.ok("copy -update -delete d T --dry-run");
    plan.says("Would delete 3 files and 2 directories")
        .says("T/sub/.y");
    assert_eq!(entries(&s, ""), before);
    s.ok("copy -update -delete d T")
        .says("Deleted 3 files and 2 directories");
    assert_eq!(entries(&s, "T"), "T/ T/empty/ T/sub/ T/sub/.y T/x");
    assert_eq!(s.read("d/x"), "ex");
}

#[test]
fn an_open_file_is_named_and_its_old_copy_stays() {
    let s = sample();
    s.ok("copy d T");
    s.append("d/x", " and more\n");
    let writer = s.open_for_append("d/x");
    s.ok("copy -update -delete d T")
        .says("open for writing")
        .says("d/x");
    assert_eq!(s.read("T/x"), "ex");

    s.run("copy -atomic d U").exits(1).says("incomplete");
    assert!(!s.path("U").exists());
    drop(writer);
    s.shell("rm d/sub/.y").exits(0);
    s.ok("copy -atomic d U").says("Copied 1 file");
    assert_eq!(entries(&s, "U"), "U/ U/empty/ U/sub/ U/x");
    assert_eq!(s.ls_all(""), ["T", "U", "d", "f"]);
}

#[test]
fn no_content_is_altered_whatever_it_starts_or_ends_with() {
    let s = Scratch::new();
    let starts: [&[u8]; 6] = [
        b"",
        b"text\r\n",
        b"\0",
        b"\xef\xbb\xbf",
        b"\xff\xfea\0",
        b"\x1f\x8b\x08\0",
    ];
    for (kind, start) in starts.into_iter().enumerate() {
        for last in 0..=u8::MAX {
            s.write(
                format!("in/{kind}-{last:03}.csv"),
                [start, &[last]].concat(),
            );
        }
    }
    s.write("in/large", [vec![b'x'; 3 << 20], vec![b'\r']].concat());
    let sources = s.tree("in");
    s.ok("copy in copied");
    assert!(s.tree("copied") == sources);
    s.ok("-path in -opath joined --format raw");
    assert!(
        s.visible("joined")
            .into_values()
            .eq([Vec::from_iter(sources.values().flatten().copied())])
    );
    s.ok("copy --watch --once --settle 0 --sources delete in delivered");
    assert!(s.visible("delivered") == sources);
}
