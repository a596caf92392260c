use crate::*;

fn two_files() -> Scratch {
    with_files(&[
        ("in/a.log", "a\n"),
        ("in/sub/b.log", "b\n"),
        ("in/.a.log.crc", "crc"),
    ])
}

#[test]
fn each_policy_disposes_of_sources_and_their_sidecars() {
    for (policy, left) in [
        ("keep", &["in/.a.log.crc", "in/a.log", "in/sub/b.log"][..]),
        ("delete", &[]),
        (
            "move:in/done",
            &["in/done/.a.log.crc", "in/done/a.log", "in/done/sub/b.log"],
        ),
        (
            "rename:.done",
            &["in/.a.log.done.crc", "in/a.log.done", "in/sub/b.log.done"],
        ),
    ] {
        let s = two_files();
        for _ in 0..2 {
            s.ok(&format!("-path in -opath out -a --sources {policy} --json"))
                .json();
            let tree = s.tree("");
            assert_eq!(
                tree.keys()
                    .filter(|path| path.starts_with("in"))
                    .collect::<Vec<_>>(),
                left
            );
            assert_eq!(s.lines("out"), ["a", "b"]);
        }
    }
}

#[test]
fn a_disposed_source_matches_nothing_and_a_name_clash_loses_nothing() {
    for (policy, kept) in [
        ("move:old", ["old/a-1.log", "old/a.log"]),
        ("rename:.done", ["in/a-1.log.done", "in/a.log.done"]),
    ] {
        let s = Scratch::new();
        for _ in 0..2 {
            s.write("in/a.log", "same\n");
            s.ok(&format!("-path in -opath out --sources {policy}"))
                .says("Packed 1 file");
        }
        assert_eq!(kept.map(|path| s.read(path)), ["same\n", "same\n"]);
        s.ok("extract out --to back").says("a number in the name");
        assert_eq!(s.ls("back"), ["a-1.log", "a.log"]);
    }
}

#[test]
fn a_move_to_another_file_system_copies_and_checks() {
    let (s, other) = (two_files(), tempfile::tempdir_in("/dev/shm").unwrap());
    s.ok(&format!(
        "-path in -opath out -a --sources move:{}",
        other.path().display()
    ));
    assert!(s.tree("in").is_empty());
    assert_eq!(
        s.tree(other.path()).keys().collect::<Vec<_>>(),
        ["a.log", "sub/b.log"]
    );
    assert_eq!(s.lines(other.path()), ["a", "b"]);
}

#[test]
fn delete_added_later_removes_only_what_checks_out() {
    let s = with_files(&[
        ("in/a", "a\n"),
        ("in/b", "b\n"),
        ("in/grown", "1\n"),
        ("in/open", "o\n"),
    ]);
    s.ok("-path in -opath out -size 2b");
    s.write("out/bigfile2", "X\n").append("in/grown", "2\n");
    let writer = s.open_for_append("in/open");
    let job = "-path in -opath out --sources delete";
    s.run(job)
        .exits(1)
        .says("bigfile2 is damaged")
        .says("open for writing");
    assert_eq!(s.ls("in"), ["b", "open"]);
    drop(writer);
    s.shell("rm out/bigfile2; echo a > in/a").exits(0);
    s.ok(job);
    assert_eq!(s.ls_all("in"), [""; 0]);
    assert_eq!(s.lines("out"), ["1", "2", "a", "a", "b", "o"]);
}

#[test]
fn a_claim_that_no_ledger_explains_is_reported_and_kept() {
    let s = with_files(&[("in/a", "a\n"), ("in/.cmb-0123-4.claim", "precious\n")]);
    s.run("-path in -opath out --hidden --sources delete")
        .exits(1)
        .says("set aside")
        .says(".cmb-0123-4.claim");
    assert_eq!(s.read("in/.cmb-0123-4.claim"), "precious\n");
}

#[test]
fn delete_added_later_counts_the_records_of_outputs() {
    let fixtures = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/records");
    for name in ["snappy.parquet", "zlib.orc", "null.avro", "block.seq"] {
        let (s, content) = (with_files(&[]), std::fs::read(fixtures.join(name)).unwrap());
        s.write("in/a", &content).write("in/b", &content);
        s.ok("-path in/a -opath other");
        s.ok("-path in -opath out");
        // The manifest and output of a run that wrote fewer records than it read.
        let manifest = "out/.combiner/.manifest-000001-000001";
        let output = format!("out/{}", s.ls("out")[0]);
        let read = |path: &str| std::fs::read(s.path(path)).unwrap();
        let (sound, whole) = (read(manifest), read(&output));
        let half = read(&output.replacen("out", "other", 1));
        // The end of the output's id makes room for longer numbers.
        let fields = |bytes: &[u8]| {
            format!(
                r#"","size":{},"crc32":{}"#,
                bytes.len(),
                crc32fast::hash(bytes)
            )
        };
        let from = format!("-up0{}", fields(&whole));
        let to = format!("{:->1$}", fields(&half), from.len());
        manifest::edit(&s.path(manifest), from.as_bytes(), to.as_bytes());
        s.write(&output, half);
        let job = "-path in -opath out --sources delete";
        s.run(job).exits(1).says("is damaged; remove that");
        assert_eq!(s.ls("in"), ["a", "b"]);
        s.write(manifest, sound).write(&output, whole).ok(job);
        assert_eq!(s.ls("in"), [""; 0]);
    }
}

#[test]
fn something_in_the_way_of_a_move_holds_up_only_its_own_sources() {
    let s = with_files(&[
        ("in/x/a", "a\n"),
        ("in/y/b", "b\n"),
        ("done/x", "in the way"),
    ]);
    let job = "-path in -a -opath out --sources move:done";
    s.run(job)
        .exits(1)
        .says("in/x/a")
        .says("could not be moved");
    assert_eq!(
        (s.ls_all("in/x"), s.ls("done/y")),
        (vec!["a".into()], vec!["b".into()])
    );
    s.shell("rm done/x").exits(0);
    s.ok(job);
    assert_eq!(s.lines("out"), ["a", "b"]);
    assert_eq!(s.lines("done"), ["a", "b"]);
}

#[test]
fn directories_that_lead_to_one_place_all_take_their_sources() {
    let s = Scratch::new();
    let script = "mkdir -p done/all; for n in $(seq 40); do
                  mkdir -p in/$n; echo $n > in/$n/f$n; ln -s all done/$n; done";
    s.shell(script).exits(0);
    s.ok("-path in -a -opath out --sources move:done");
    assert_eq!(s.ls_all("done/all").len(), 40);
}

#[test]
fn bad_files_fail_every_run_until_an_error_directory_takes_them() {
    let s = with_files(&[("in/x/a.log", "a\n"), ("in/x/bad.gz", "not gzip")]);
    let job = "-path in -a -opath out";
    for _ in 0..2 {
        s.run(job).exits(1).says("bad.gz").says("--error-dir");
    }
    let job = format!("{job} --error-dir in/bad");
    s.run(&format!("{job} --dry-run")).exits(1).says("bad.gz");
    s.run(&job)
        .exits(1)
        .says("moved to")
        .says("in/bad/x/bad.gz");
    assert_eq!(s.read("in/bad/x/bad.gz"), "not gzip");
    assert!(s.read("in/bad/x/bad.gz.reason").contains("named as gzip"));
    s.ok(&job).says("Nothing new");
    assert_eq!(
        (s.ls("in/x"), s.lines("out")),
        (vec!["a.log".into()], vec!["a".into()])
    );
    s.run("-path in -opath out --error-dir .")
        .exits(2)
        .says("apart");
}
