use crate::*;

#[test]
fn small_files_are_replaced_where_they_lie() {
    let s = with_files(&[
        ("t/dt=0/_SUCCESS", ""),
        ("t/dt=0/.part-0.log.crc", "crc"),
        ("t/dt=0/large.log", &numbered_lines("large", 60)),
        ("t/dt=0/x.txt", "x\n"),
        ("t/dt=0/y.txt", "y\n"),
        ("t/dt=0/1.jpg", "\0 1"),
        ("t/dt=0/2.jpg", "\0 2"),
        ("t/dt=9/only.log", "only\n"),
    ]);
    add_table(&s, 2, 5, 3);
    let rows = s.rows("t");
    let job = "-path t -a --in-place -size 1k --json";
    let changed = s.ok(job).json()["changed_dirs"].take();
    assert_eq!(
        changed,
        serde_json::json!([s.path("t/dt=0"), s.path("t/dt=1")])
    );
    let names = [
        "1.jpg",
        "2.jpg",
        "_SUCCESS",
        "bigfile1.log",
        "bigfile2.txt",
        "large.log",
    ];
    assert_eq!(s.ls_all("t/dt=0"), names);
    assert_eq!(s.rows("t"), rows);
    let before = s.tree("t");
    assert_eq!(s.ok(job).json()["packed"], 0);
    assert_eq!(s.tree("t"), before);
    s.ok("-path t -a --in-place -size 2k --small-below 100%")
        .says("Packed 2 files");
}

#[test]
fn a_directory_fed_every_night_stays_at_a_few_files() {
    let (s, mut all) = (Scratch::new(), Vec::new());
    for night in 0..40 {
        for file in 0..3 {
            all.push(format!("{night}/{file}"));
            s.write(
                format!("t/p=1/part-{night}-{file}"),
                format!("{night}/{file}\n"),
            );
        }
        s.ok(if night % 3 == 0 {
            "-path t/p=1 --in-place"
        } else {
            "-path t -a --in-place"
        });
        assert!(s.ls("t/p=1").len() <= 5 && s.ls_all("t/p=1/.combiner").len() <= 10);
        s.ok("-path t -a --in-place").says("Nothing to compact");
    }
    all.sort();
    assert_eq!(s.lines("t"), all);
    s.ok("verify t");
}

#[test]
fn compacting_outputs_does_not_bring_their_sources_back() {
    for (packed_to, compacted) in [("out/x", "out"), ("out", "out"), ("out", "out/dt=0")] {
        let s = Scratch::new();
        add_table(&s, 1, 6, 3);
        let pack = format!("-path t -opath {packed_to} -a -size 80b");
        s.ok(&pack);
        s.ok(&format!("-path {compacted} -a --in-place"))
            .says("into 1 output");
        s.ok(&pack).says("Nothing new");
        s.run(&format!("{pack} --overwrite"))
            .exits(1)
            .says("cannot overwrite");
        s.write("t/dt=0/new.log", "new\n");
        s.ok(&pack).says("Packed 1 file");
        assert_eq!(s.lines("out"), s.lines("t"));
        s.ok("verify out");
    }
}

#[test]
fn in_place_after_a_pack_beside_the_sources_leaves_each_row_once() {
    let s = with_files(&[("in/a", "a\n"), ("in/b", "b\n")]);
    s.ok("-path in");
    s.write("in/c", "c\n").write("in/d", "d\n");
    s.ok("-path in --in-place");
    assert_eq!(s.lines("in"), ["a", "b", "c", "d"]);
}

#[test]
fn managed_tables_are_refused_from_above_below_and_within() {
    for (marker, command) in [
        ("_delta_log/00000.json", "OPTIMIZE"),
        ("metadata/v1.metadata.json", "rewrite_data_files"),
        (".hoodie/hoodie.properties", "run_clustering"),
        ("schema/schema-0", "sys.compact"),
        ("_orc_acid_version", "COMPACT"),
        ("_spark_metadata/0", "repartition"),
    ] {
        let s = with_files(&[
            ("w/a/1", "1\n"),
            ("w/a/2", "2\n"),
            ("w/t/d/1", "1\n"),
            ("w/t/d/2", "2\n"),
        ]);
        s.write(format!("w/t/{marker}"), "")
            .write("w/t/snapshot/snapshot-1", "");
        let before = s.tree("");
        for job in [
            "-path w/t -a --in-place",
            "-path w/t/d --in-place",
            "-path w/*/d -opath out",
            "-path w/t -a -opath out",
            "-path w/a -opath w/t/d",
        ] {
            s.run(job).exits(1).says(command);
        }
        s.ok("survey w").says(command);
        assert_eq!(s.tree(""), before);
        let table = s.tree("w/t");
        s.run("compact w").exits(1).says(command);
        assert_eq!((s.tree("w/t"), s.ls("w/a").len()), (table, 1));
    }
    let s = with_files(&[
        ("t/metadata/a", "a\n"),
        ("t/snapshot", "s\n"),
        ("t/delta_20270102/b", "b\n"),
    ]);
    s.ok("-path t -a -opath out").says("Packed 3 files");
}

#[test]
fn a_hive_acid_partition_is_refused_by_its_delta_directories() {
    let delta = "t/p=1/delta_0000001_0000001_0000";
    let s = with_files(&[("t/p=1/000000_0", "1\n"), (&format!("{delta}/x"), "2\n")]);
    for path in ["t -a", "t/p=1", delta] {
        s.run(&format!("-path {path} -opath out"))
            .exits(1)
            .says("COMPACT 'major'");
    }
}

#[test]
fn names_that_carry_meaning_stay() {
    let s = with_files(&[
        ("b/part-00000-x_00003.c000.txt", "1\n"),
        ("b/part-00001-x_00004.c000.txt", "2\n"),
    ]);
    s.run("-path b --in-place")
        .exits(1)
        .says("bucketed")
        .says("INSERT OVERWRITE");
    for name in [
        "ev+0+0+9",
        "ev+0+10+99",
        "ev+0+100+120",
        "ev+1+0+5",
        "ev+1+6+7",
    ] {
        s.write(format!("k/{name}.txt"), "x\n");
    }
    s.ok("-path k --in-place").says("Kafka");
    assert_eq!(
        s.ls("k"),
        ["bigfile1.txt", "ev+0+100+120.txt", "ev+1+6+7.txt"]
    );
}

#[test]
fn a_survey_predicts_what_its_command_saves() {
    let s = Scratch::new();
    add_table(&s, 3, 4, 1);
    add_table(&s, 1, 9, 1);
    s.shell("mv t 'a b'\\''$c'").exits(0);
    s.shell("combiner survey a*").exits(0).says("█");
    let survey = s.shell("combiner survey a* --json").exits(0).json();
    assert_eq!(
        (&survey["files_saved"], &survey["objects_saved"]),
        (&14.into(), &28.into())
    );
    assert!(
        survey["directories"][0]["path"]
            .as_str()
            .unwrap()
            .ends_with("dt=0")
    );
    s.shell(survey["command"].as_str().unwrap()).exits(0);
    assert_eq!(s.visible("").len(), 17 - 14);
}

#[test]
fn each_connector_of_a_topic_keeps_its_newest_file() {
    let s = Scratch::new();
    for (site, last) in [("prod", 90), ("test", 30)] {
        for end in [10, 20, last] {
            s.write(format!("k/{site}/ev/p=0/ev+0+{end}+{end}.txt"), "x\n");
        }
    }
    s.ok("-path k -a --in-place");
    assert_eq!(s.ls("k/prod/ev/p=0"), ["bigfile1.txt", "ev+0+90+90.txt"]);
    assert_eq!(s.ls("k/test/ev/p=0"), ["bigfile1.txt", "ev+0+30+30.txt"]);
}

#[test]
#[ignore = "needs root"]
fn as_root_files_of_a_lower_overlay_are_compacted_by_the_first_run() {
    let s = with_files(&[("lower/t/a", "a\n"), ("lower/t/b", "b\n")]);
    let script = "sleep 0.1; mount -t overlay o -o lowerdir=lower,upperdir=up,workdir=work m; \
        combiner -path m/t --in-place -q; ls m/t";
    let listed = s.shell(&format!(
        "mkdir up work m; unshare --mount sh -ec '{script}'"
    ));
    assert_eq!(listed.exits(0).stdout, "bigfile1\n");
}

#[test]
fn a_refused_table_does_not_stop_the_others() {
    for paths in ["w", "w --batch-files 2", "w/acid w/buckets w/delta w/plain"] {
        let s = Scratch::new();
        for dir in [
            "acid/p=1",
            "buckets/p=1",
            "delta/p=1",
            "delta/x/y",
            "plain/p=1",
        ] {
            s.write(format!("w/{dir}/a.log"), "a\n")
                .write(format!("w/{dir}/b.log"), "b\n");
        }
        s.write("w/acid/p=2/delta_0000001_0000001/bucket_00000", "c\n");
        s.write("w/buckets/p=2/part-0-x_00001.c000", "c\n");
        s.write("w/delta/_delta_log/0.json", "{}");
        let refused = || ["w/acid", "w/buckets", "w/delta"].map(|table| s.tree(table));
        let before = refused();
        for flags in ["--dry-run", "--quiet"] {
            let ran = s.run(&format!("compact {paths} {flags}")).exits(1);
            ran.says("Hive ACID").says("bucketed").says("Delta Lake");
        }
        assert_eq!(refused(), before);
        assert_eq!(s.ls("w/plain/p=1"), ["bigfile1.log"]);
    }
}

#[test]
fn a_survey_ranks_tables_and_counts_nothing_for_a_refused_one() {
    let s = with_files(&[("w/delta/_delta_log/0.json", "{}")]);
    for (dir, files) in [("one/p=1", 4), ("two/p=1", 3), ("two/p=2", 3), ("delta", 9)] {
        for file in 0..files {
            s.write(format!("w/{dir}/f{file}.log"), "row\n");
        }
    }
    s.ok("survey w")
        .says("  table\n")
        .says("Delta Lake")
        .says("--in-place");
    let survey = s.ok("survey w --json").json();
    let saved = |spot: &serde_json::Value| spot["files_saved"].as_u64().unwrap();
    let tables = survey["tables"].as_array().unwrap();
    assert_eq!(Vec::from_iter(tables.iter().map(saved)), [4, 3]);
    assert!(tables[0]["path"].as_str().unwrap().ends_with("w/two"));
    assert_eq!(saved(&survey), 7);
}
