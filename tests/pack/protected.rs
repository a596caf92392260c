//! Files that belong to someone else.

use crate::support::Scratch;
use crate::with_files;

const UUID: &str = "0b1c2d3e-0000-4000-8000-123456789abc";

/// Two logs in `dir`, with these other files.
fn logs_beside(dir: &str, others: &[(&str, &str)]) -> Scratch {
    let s = with_files(others);
    s.write(format!("{dir}/a.log"), "a\n")
        .write(format!("{dir}/b.log"), "b\n");
    s
}

/// Asserts that no way of removing the files below `t` changes them.
#[track_caller]
fn assert_protected(s: &Scratch, status: i32, reason: &str) {
    let before = s.visible("t");
    for command in [
        "-path t -a --in-place --dry-run",
        "-path t -a --in-place --error-dir bad",
        "-path t -a -opath out --sources delete",
        "-path t -a -opath out --sources move:done",
        "watch -path t -a -opath out --once --settle 0 --sources delete",
    ] {
        s.run(command).exits(status).says(reason);
        assert_eq!(s.visible("t"), before, "{command}");
    }
    assert!(!s.run("survey t").stdout.contains("combiner -"));
}

#[test]
fn files_that_an_index_names_stay_until_the_user_vouches() {
    for (index, content) in [
        ("t/d/_metadata", "PAR1"),
        ("t/d/_committed_1", r#"{"added":["a.log","b.log"]}"#),
        ("t/d/_manifest", "a.log\nb.log\n"),
        ("t/_list", r#"[{"url":"s3:\/\/x\/d\/a.log"},"d/b.log"]"#),
        ("_sums", "00ff  t/d/a.log\n11ee *t/d/b.log\n"),
        ("t/_versions/1.manifest", ""),
        ("t/_escaped", r#"["d/\u0061.log","d/\u0062.log"]"#),
        ("t/d/_yaml", "\u{feff}a.log: 1\nb.log: 2\n"),
        ("t/d/_properties", "f0=a.log\nf1=b.log\n"),
        (
            "t/_symlink_format_manifest/k=1/manifest",
            "/t/d/a.log\n/t/d/b.log\n",
        ),
        ("CHECKSUM", "00ff  t/d/a.log\n11ee  t/d/b.log\n"),
        (
            "load.sql",
            "COPY a FROM 't/d/a.log';\nCOPY b FROM 't/d/b.log';\n",
        ),
    ] {
        let s = logs_beside("t/d", &[(index, content)]);
        assert_protected(&s, 1, "--not-managed");
        s.ok("-path t -a -opath kept");
        s.ok("-path t -a --in-place --not-managed");
        assert_eq!(s.lines("t"), ["a", "b"], "{index}");
        assert!(!s.path("t/d/a.log").exists(), "{index}");
    }
}

#[test]
fn an_index_protects_only_the_files_that_it_names() {
    let s = logs_beside(
        "t",
        &[("t/SHA256SUMS", "00ff  c.log\n"), ("t/c.log", "c\n")],
    );
    s.run("-path t --in-place").exits(1).says("SHA256SUMS");
    assert_eq!(s.ls("t").len(), 3);
    assert_eq!(s.read("t/c.log"), "c\n");
    assert!(!s.path("t/a.log").exists());
}

#[test]
fn our_own_hadoop_archive_is_not_compacted() {
    let s = logs_beside("in", &[]);
    s.ok("-path in -opath t/x.har --format har -size 2b");
    let before = s.visible("t");
    s.run("-path t -a --in-place --not-managed")
        .exits(1)
        .says("Hadoop Archive");
    assert_eq!(s.visible("t"), before);
}

#[test]
fn what_is_no_data_is_skipped() {
    let checkpoint = logs_beside("t/offsets", &[("t/commits/0", "v1\n")]);
    assert_protected(&checkpoint, 0, "checkpoint");
    let s = logs_beside("t/+tmp/topic", &[]);
    s.ok("-path t -a --in-place");
    s.ok("-path t/+tmp -a --in-place").says("Kafka Connect");
    assert_eq!(s.ls("t/+tmp/topic").len(), 2);
}

#[test]
fn impalas_transactional_directories_are_not_even_read() {
    for dir in ["t/base_2", "t/delta_3_3"] {
        let s = logs_beside(dir, &[]);
        assert_protected(&s, 1, "--not-managed");
        s.run("-path t -a -opath kept").exits(1);
        s.ok("-path t -a --in-place --not-managed");
    }
}

#[test]
fn names_that_may_carry_meaning_ask_for_a_flag() {
    let named = |names: [String; 2]| {
        let s = Scratch::new();
        for name in names {
            s.write(format!("t/{name}"), "row\n");
        }
        s
    };
    let hive = named(["000000_0".into(), "000001_0_copy_1".into()]);
    assert_protected(&hive, 1, "--not-bucketed");
    hive.ok("-path t -opath kept");
    hive.ok("-path t --in-place --not-bucketed");
    assert_eq!(hive.ls("t").len(), 1);

    for start in ["ducklake", "00000-4"] {
        let s = named([1, 2].map(|n| format!("{start}-{UUID}-{n}.parquet")));
        assert_protected(&s, 1, "--not-managed");
    }
    let metadata = [1, 2].map(|n| format!("0000{n}-{UUID}.metadata.json"));
    let splits = ["train", "test"].map(|split| format!("{split}-00000-of-00001.txt"));
    for s in [metadata, splits].map(named) {
        assert_protected(&s, 1, "--not-managed");
    }
    let spark = [0, 1].map(|n| format!("part-00000-{UUID}_0000{n}.c000.csv"));
    let trino = [0, 1].map(|n| format!("00000{n}_0_{UUID}_20260101_000000_00001_abcde"));
    for s in [spark, trino].map(named) {
        let run = s.run("-path t --in-place --not-bucketed");
        run.exits(1).says("bucket");
        assert_eq!(s.ls("t").len(), 2);
    }
}

#[test]
fn documents_are_not_joined_in_place() {
    for (extension, content) in [
        (".xml", "<a>1</a>\n"),
        ("", "<?xml version=\"1.0\"?>\n<a/>\n"),
        (".txt", "<!DOCTYPE html>\n<p>\n"),
        (".yaml", "a: 1\n"),
        ("", "---\na: 1\n"),
        (".m3u8", "#EXTM3U\n"),
        ("", "Message-ID: <1@example.org>\n\nhello\n"),
        (
            ".json",
            "{\"type\": \"FeatureCollection\", \"features\": []}\n",
        ),
        (".py", "print(1)\n"),
        (".txt", "{\n  \"a\": 1\n}\n"),
    ] {
        let s = Scratch::new();
        s.write(format!("t/a{extension}"), content)
            .write(format!("t/b{extension}"), content);
        s.ok("-path t --in-place").says("--format text");
        assert_eq!(s.ls("t").len(), 2, "{content}");
        s.ok("-path t --in-place --format text");
        assert_eq!(s.ls("t").len(), 1, "{content}");
    }
}
