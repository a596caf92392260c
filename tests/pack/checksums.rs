use std::fs;
use std::time::Duration;

use crate::*;

const MANIFEST: &str = "out/.combiner/.manifest-000001-000001";

fn packed() -> Scratch {
    let s = with_files(&[
        ("in/a", "aaaa\n"),
        ("in/sub/b", "bbbb"),
        ("in/sub/c", "cccc\n"),
    ]);
    s.shell("chmod 640 in/sub/b").exits(0);
    s.backdate("in/a", Duration::from_secs(1_000_000));
    s.ok("-path in -opath out -a");
    s
}

#[test]
fn verify_names_just_the_damaged_sources() {
    let s = packed();
    s.write("out/bigfile1", "aaaa\nbXbb\ncccc\n");
    let damage = &s.run("verify out --json").exits(1).json()["damaged"][0];
    assert_eq!(damage["sources"], serde_json::json!([s.path("in/sub/b")]));
    s.run("extract out --to back").exits(1).says("sub/b");
    assert_eq!(s.tree("back").keys().collect::<Vec<_>>(), ["a", "sub/c"]);
}

#[test]
fn a_moved_directory_extracts_with_times_and_modes() {
    let s = packed();
    s.shell("cp -r out copy; rm -r out").exits(0);
    s.ok("verify copy").says("all intact");
    s.ok("ls copy -name b").says("bigfile1\t5\t5\t");
    s.ok("extract copy --to back");
    assert_eq!(s.tree("back"), s.tree("in"));
    for file in ["a", "sub/b"] {
        let [was, is] = ["in", "back"].map(|dir| fs::metadata(s.path(dir).join(file)).unwrap());
        assert_eq!(was.modified().unwrap(), is.modified().unwrap());
        assert_eq!(was.permissions(), is.permissions());
    }
    assert_eq!(s.ok("extract copy --to - -name [ab]").stdout, "aaaa\nbbbb");
    s.run("extract copy --to - -name z")
        .exits(1)
        .says("no packed source matches");
}

#[test]
fn extract_never_overwrites() {
    let s = packed();
    s.write("back/a", "mine\n");
    s.run("extract out --to back")
        .exits(1)
        .says("not overwritten");
    s.run("extract out --to back")
        .exits(1)
        .says("2 files already there");
    assert_eq!(s.read("back/a"), "mine\n");
}

#[test]
fn extract_stays_inside_its_directory() {
    for (from, to) in [
        (r#""relative":"deep""#, r#""relative":"../x""#),
        ("escaped", "../../x"),
        (r#""relative":"deep""#, r#""relative":"link""#),
    ] {
        let s = with_files(&[("in/a", "a\n"), ("in/deep/escaped", "b\n")]);
        s.ok("-path in -opath out -a");
        s.shell("mkdir back elsewhere; ln -s ../elsewhere back/link")
            .exits(0);
        manifest::edit(&s.path(MANIFEST), from.as_bytes(), to.as_bytes());
        s.run("extract out --to back").exits(1).says("outside");
        assert_eq!(s.ls_all(""), ["back", "elsewhere", "in", "out"]);
        assert!(s.ls_all("elsewhere").is_empty());
    }
}

#[test]
fn a_damaged_or_newer_manifest_stops_every_command() {
    type Damage = fn(&Scratch);
    let cases: [(&str, Damage); 5] = [
        ("damaged", |s| {
            let mut stored = fs::read(s.path(MANIFEST)).unwrap();
            stored[100] ^= 1;
            s.write(MANIFEST, stored);
        }),
        ("damaged", |s| {
            s.write(MANIFEST, &fs::read(s.path(MANIFEST)).unwrap()[..100]);
        }),
        ("damaged", |s| {
            s.write(MANIFEST, "");
        }),
        ("outside", |s| {
            manifest::edit(&s.path(MANIFEST), b"bigfile1", b"../in/aa")
        }),
        ("newer combiner", |s| {
            s.write(MANIFEST, "combiner manifest 3\n");
        }),
    ];
    for (cause, damage) in cases {
        let s = packed();
        damage(&s);
        s.write("in/new", "new\n");
        let before = s.tree("");
        for command in [
            "-path in -opath out -a --sources delete",
            "verify out",
            "ls out",
            "extract out --to back",
        ] {
            assert_eq!(s.run(command).exits(1).says(cause).stdout, "");
        }
        assert_eq!(s.tree(""), before);
    }
}

#[test]
fn a_partition_or_a_single_output_can_be_checked_alone() {
    let s = Scratch::new();
    add_table(&s, 3, 2, 1);
    s.ok("-path t/dt=0 --in-place");
    s.ok("-path t -a --in-place");
    s.ok("verify t").says("3 outputs").says("6 sources");
    s.ok("verify t/dt=1").says("1 output").says("2 sources");
    s.ok("ls t/dt=2/bigfile1.log").says("bigfile1.log\t0");
    s.write("plain/a", "a\n");
    s.run("verify plain").exits(1).says("no ledger");
}

#[test]
fn outputs_whose_state_dir_is_gone_are_not_called_intact() {
    let s = with_files(&[("in/a", "a\n")]);
    s.ok("-path in -opath out --state-dir state");
    s.shell("rm -r state").exits(0);
    s.run("verify out").exits(1).says("which does not exist");
}

#[test]
fn damage_shows_in_every_part_of_a_large_output() {
    let s = Scratch::new();
    for name in ["a", "b", "c"] {
        s.write(
            format!("in/{name}"),
            format!("{name:>1023}\n").repeat(12 << 10),
        );
    }
    s.ok("-path in -opath out");
    s.ok("verify out").says("all intact");
    let output = std::fs::File::options()
        .write(true)
        .open(s.path("out/bigfile1"))
        .unwrap();
    for (megabyte, source) in [(1, "in/a"), (20, "in/b"), (35, "in/c")] {
        let put = |byte| {
            std::os::unix::fs::FileExt::write_all_at(&output, &[byte], megabyte << 20).unwrap()
        };
        put(b'!');
        s.run("verify out").exits(1).says(source);
        put(b' ');
    }
}
