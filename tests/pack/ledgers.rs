//! What a run learns from its own ledger, from nested ones, and from those among its sources.

use crate::*;

#[test]
fn a_table_and_its_partition_share_one_history() {
    let jobs = ["-path in -a -opath out", "-path in/p=1 -opath out/p=1"];
    for order in [[0, 1], [1, 0]] {
        let s = with_files(&[("in/p=1/a.log", "a\n"), ("in/p=2/b.log", "b\n")]);
        for (round, job) in order.into_iter().enumerate() {
            s.append("in/p=1/a.log", format!("{round}\n"));
            s.ok(jobs[job]);
        }
        assert_eq!(s.rows("out"), s.rows("in"));
        s.ok(&format!("{} --sources delete", jobs[0]));
        s.write("in/p=1/a.log", "a\n0\n1\n")
            .ok(jobs[1])
            .says("Packed 1 file");
    }
}

#[test]
fn a_log_that_grew_and_was_rotated_and_compacted_is_packed_from_where_it_was_left() {
    for (name, header) in [("log", ""), ("csv", "id,size\n")] {
        let (s, job) = (Scratch::new(), "-path in -opath out");
        for round in 0..4 {
            s.write(format!("in/app.{name}"), format!("{header}{round},1\n"))
                .ok(job);
            s.append(format!("in/app.{name}"), format!("{round},2\n"));
            s.shell(&format!("mv in/app.{name} in/app-1.{name}"))
                .exits(0);
            s.write(format!("in/new.{name}"), format!("{header}{round},3\n"));
            s.ok("-path in --in-place");
        }
        s.ok(job);
        s.ok(job).says("Nothing new");
        let rows = |dir| Vec::from_iter(s.lines(dir).into_iter().filter(|line| line != "id,size"));
        assert_eq!(rows("out"), rows("in"));
        assert_eq!(rows("out").len(), 12);
    }
}

#[test]
fn record_files_that_were_merged_with_packed_ones_fail_by_name() {
    let fixture = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/fixtures/records/snappy.parquet"
    );
    let (s, content) = (Scratch::new(), std::fs::read(fixture).unwrap());
    s.write("in/a.parquet", &content).ok("-path in -opath out");
    s.write("in/b.parquet", &content).ok("-path in --in-place");
    s.run("-path in -opath out")
        .exits(1)
        .says("in/bigfile1.parquet")
        .says("another job merged it");
    assert_eq!(s.ls("out").len(), 1);
}

#[test]
fn the_tail_of_a_file_is_refused_under_another_format() {
    for other in ["", "--format sequence"] {
        let s = Scratch::new();
        let first = "mkdir in; seq 100 | gzip > in/a.gz; combiner -path in -opath out --format raw";
        s.shell(&format!("{first}; echo more | gzip >> in/a.gz"))
            .exits(0);
        s.run(&format!("-path in -opath out {other}"))
            .exits(1)
            .says("another --format");
        assert_eq!(s.ls("out").len(), 1);
    }
}

#[test]
fn a_truncated_output_stays_on_record() {
    for (job, dir, status) in [
        ("-opath out --sources delete", "out", 0),
        ("--in-place", "in", 1),
    ] {
        let (s, job) = (
            with_files(&[("in/a", "a\n"), ("in/b", "b\n")]),
            format!("-path in {job}"),
        );
        s.ok(&job);
        s.write(format!("{dir}/bigfile1"), "a\n");
        s.run(&job).exits(status).says("was written with 4");
        s.run(&format!("verify {dir}")).exits(1).says("in/b");
    }
}

#[test]
fn a_manifest_takes_at_most_50_bytes_a_source_and_has_no_extension() {
    let (s, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
    for file in 0..2000 {
        s.write(
            format!("in/part-{:016x}.log", random.u64(..)),
            format!("{file}\n"),
        );
    }
    s.ok("-path in -opath out");
    let ledger = s.tree("out/.combiner");
    assert!(ledger.values().map(Vec::len).sum::<usize>() <= 50 * 2000);
    assert!(ledger.keys().all(|name| name.extension().is_none()));
}

#[test]
#[ignore = "needs root"]
fn as_root_a_rewrite_within_one_tick_of_the_clock_is_packed() {
    let s = Scratch::new();
    let script = "mount -o loop image fs; echo first > fs/a.log; combiner -path fs -opath out; \
        echo other > fs/a.log; combiner -path fs -opath out --sources delete";
    let make = "truncate -s 8m image; mkfs.ext4 -q -I 128 image; mkdir fs";
    s.shell(&format!("{make}; unshare --mount sh -ec '{script}'"))
        .exits(0);
    assert_eq!(s.lines("out"), ["first", "other"]);
}

/// `a` and `b` are packed, and then merged in place by another job.
fn packed_and_merged() -> Scratch {
    let s = with_files(&[("in/a.log", "a\n"), ("in/b.log", "b\n")]);
    s.ok("-path in -opath out");
    s.ok("-path in --in-place");
    s
}

#[test]
fn a_merged_file_is_known_by_its_content() {
    for (change, rows) in [
        ("mv in/bigfile1.log in/old.log", &["a", "b"][..]),
        ("echo c >> in/bigfile1.log", &["a", "b", "c"]),
        (
            "rm in/bigfile1.log; seq 2 > in/bigfile1.log",
            &["1", "2", "a", "b"],
        ),
    ] {
        let s = packed_and_merged();
        s.shell(change).exits(0);
        s.ok("-path in -opath out");
        s.ok("-path in -opath out").says("Nothing new");
        assert_eq!(s.lines("out"), rows, "{change}");
    }
}

#[test]
fn a_merged_file_is_packed_once_the_output_that_held_its_rows_is_removed() {
    let s = packed_and_merged();
    s.ok("-path in -opath out").says("Nothing new");
    s.shell("rm out/bigfile1").exits(0);
    s.ok("-path in -opath out");
    assert_eq!(s.lines("out"), ["a", "b"]);
}

#[test]
fn a_root_below_counts_if_it_mirrors_a_directory_of_the_sources() {
    let s = with_files(&[("in/sub/a.log", "a\n")]);
    s.ok("-path in/sub -opath out/sub");
    s.ok("-path in -a -opath out").says("Nothing new");
}
