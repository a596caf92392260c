//! The commands other than plain packing, on local disk.

use crate::calls::{Library, pack_command};
use crate::local::warm;
use crate::race::Track;
use crate::workloads::*;

pub fn commands(track: &mut Track) {
    let library = Library::default();
    for workload @ Workload { name, .. } in [TEN, H10K, H100K, MILLIONS] {
        let packed = &format!("{name}-packed");
        let race = |job: &str, ours: String| {
            let race = track.race(workload.label(job), ours).on(workload);
            race.setup(format!(
                "test -e {packed} || {}",
                pack_command(name, packed)
            ))
            .rounds(3)
        };
        let with_tar = format!(
            "test -e {name}.tar || tar cf {name}.tar {name}; cat {name}.tar {packed}/* > /dev/null"
        );
        let find = format!("find {name} -printf '%s\\n' > /dev/null");
        race("rerun", pack_command(name, packed))
            .setup(&find)
            .peer("find", &find)
            .beside("library", || library.pack(name, packed))
            .run();
        race("survey", format!("combiner survey {name}"))
            .peer("find", &find)
            .beside("library", || library.survey(name))
            .run();
        race("verify", format!("combiner verify {packed}"))
            .setup(warm(packed))
            .peer("cksum", format!("cksum {packed}/*"))
            .beside("library", || library.verify(packed))
            .run();
        race("ls", format!("combiner ls {packed} > /dev/null"))
            .setup(&with_tar)
            .peer("tar t", format!("tar tvf {name}.tar > /dev/null"))
            .beside("library", || library.list(packed))
            .run();
        race(
            "extract one",
            format!("combiner extract {packed} --to out -name $(< one)"),
        )
        .setup(format!("{with_tar}; ls {name}/d0 | tail -1 > one"))
        .peer(
            "tar x",
            format!("tar xf {name}.tar -C out {name}/d0/$(< one); sync -f out"),
        )
        .beside("library", || library.extract(packed, &[one_name()]))
        .run();
        if workload.files == MILLIONS.files {
            continue;
        }
        race("extract", format!("combiner extract {packed} --to out"))
            .setup(&with_tar)
            .peer("tar x", format!("tar xf {name}.tar -C out; sync -f out"))
            .beside("library", || library.extract(packed, &[]))
            .rounds(workload.rounds())
            .run();
        race("copy", format!("combiner copy {name} out -q"))
            .reset(warm(name))
            .peer("cp", format!("cp -r {name} out; sync -f out"))
            .peer("rsync", format!("rsync -a {name} out; sync -f out"))
            .beside("library", || library.copy(name, "out"))
            .rounds(workload.rounds())
            .run();
    }
    let shell_loop =
        r#"for d in out/*; do cat "$d"/*.log > "$d/all"; sync "$d/all"; rm "$d"/*.log; done"#;
    for table in [TEN, PARTITIONS, logs("partitions", 100_000, 4096, 100)] {
        let ours = "combiner -path out -a --in-place --json > swap-local.json";
        (track.race(table.label("in place"), ours).on(table))
            .reset(format!("cp -r {}/* out; sync", table.name))
            .peer("shell loop", shell_loop)
            .beside("library", || library.compact("out"))
            .rounds(table.rounds())
            .run();
    }
}

/// The name that a race's setup has put into the file `one`.
pub fn one_name() -> String {
    std::fs::read_to_string("one").unwrap().trim().into()
}

pub fn watch(track: &mut Track) {
    let library = Library::default();
    let by_hand = "find out/in -type f -print0 > out/list
                   xargs -0 cat < out/list > out/all; sync out/all; xargs -0 rm < out/list";
    let slurper = "printf '%s = file:%s\\n' SRC_DIR $PWD/out/in WORK_DIR $PWD/out/work \\
                   ERROR_DIR $PWD/out/error DEST_STAGING_DIR $PWD/out/staging DEST_DIR $PWD/out/out \\
                   > out/conf; printf 'REMOVE_AFTER_COPY = true\\nTHREADS = 8\\n' >> out/conf";
    for backlog in [
        TEN,
        logs("backlog-10k", 10_000, 1024, 1000),
        logs("backlog", 100_000, 1024, 1000),
    ] {
        let race = |job: &str, ours: String| {
            let race = track.race(backlog.label(job), ours + " --once --settle 0");
            race.on(backlog).rounds(backlog.rounds())
        };
        let flags = "-size 64 -path out/in -opath out/out -a -q --sources delete";
        race("watch", format!("combiner watch {flags}"))
            .reset(format!("cp -r {} out/in; sync", backlog.name))
            .peer("cat, rm", by_hand)
            .beside("library", || library.drain("out/in", "out/out"))
            .run();
        race(
            "slurper",
            "combiner slurper -q --config-file out/conf".into(),
        )
        .reset(format!(
            "mkdir out/in; find {} -type f -exec cp -t out/in {{}} +",
            backlog.name
        ))
        .reset(format!("{slurper}; sync"))
        .peer("cp, rm", "cp -r out/in out/out; sync -f out; rm -r out/in")
        .run();
    }

    let places =
        "SPOOL_DIR=$PWD/out/in CHANNEL_DIR=$PWD/out/channel OUTPUT_URI=file://$PWD/out/out";
    let agent = "-n bench -f $PROJECT/benches/flume/agent.conf";
    for spool in [
        logs("spool", 4000, 1024, 4000),
        logs("spool-40k", 40_000, 1024, 40_000),
    ] {
        let ours = format!("{places} combiner flume {agent} -q --once --settle 0");
        (track.race(spool.label("flume"), ours).on(spool))
            .setup("$PROJECT/benches/flume/agent fetch")
            .reset(format!("cp -r {}/d0 out/in; sync", spool.name))
            .peer("Flume", format!("{places} $PROJECT/benches/flume/drain"))
            .rounds(spool.rounds())
            .run();
    }
}
