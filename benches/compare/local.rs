//! Plain files on local disk.

use combiner::{Control, ExtractTo, PackOptions, Size, Stores};

use crate::floor;
use crate::race::{Race, Track};
use crate::workloads::*;

const COLD: &str = "echo 3 > /proc/sys/vm/drop_caches";

fn pack_command(input: &str, output: &str) -> String {
    format!("combiner -size 64 -path {input} -opath {output} -a -q")
}

/// The same job as [`pack_command`], through the library.
pub fn pack_call(input: &str, output: &str, stores: &Stores, adjust: impl Fn(&mut PackOptions)) {
    let mut options = PackOptions::default();
    options.selection.paths = vec![input.into()];
    options.selection.recursive = true;
    (options.output, options.size) = (Some(output.into()), Some(Size::Bytes(64 << 20)));
    adjust(&mut options);
    assert!(
        combiner::pack(&options, stores, &Control::default())
            .unwrap()
            .succeeded()
    );
}

/// Reading everything once more puts it back in the cache, whatever ran before.
pub fn warm(name: &str) -> String {
    format!("find {name} -type f -print0 | xargs -0 -P2 cat > /dev/null")
}

fn against_cat<'a>(track: &'a Track, label: &str, name: &'a str) -> Race<'a> {
    let race = track.race(label, pack_command(name, "out"));
    race.peer(
        "cat",
        format!("find {name} -type f -print0 | xargs -0 cat > out/all; sync out/all"),
    )
    .peer(
        "tar",
        format!("tar cf out/all.tar {name}; sync out/all.tar"),
    )
}

fn against_all<'a>(track: &'a Track, label: &str, workload: Workload) -> Race<'a> {
    let name = workload.name;
    let fpart = format!(
        "fpart -0 -s 67108864 -o out/list {name} > /dev/null 2>&1
         ls out/list.* | xargs -P $(nproc) -I LIST sh -c 'xargs -0 -r cat < LIST > LIST.all; sync LIST.all'"
    );
    against_cat(track, label, name)
        .on(workload)
        .peer("fpart", fpart)
}

pub fn pack(track: &mut Track) {
    for workload @ Workload { name, .. } in [TINY, SMALL, MEDIUM, TEN] {
        against_all(track, &format!("{name}, warm"), workload)
            .setup(warm(name))
            .beside("library", || {
                pack_call(name, "out", &Stores::default(), |_| {})
            })
            .beside("read floor", || floor::read_everything(name))
            .beside("write floor", || floor::write_as_much(workload))
            .run();
    }
    for workload in [TINY, SMALL, MEDIUM] {
        let race = against_all(track, &format!("{}, cold", workload.name), workload);
        race.reset(COLD).rounds(3).run();
    }
}

pub fn scale(track: &mut Track) {
    let one_dir = logs("millions-in-one", 2_000_000, 1024, 2_000_000);
    for (label, workload) in [
        ("200,000 files", TINY),
        ("2,000,000 files", MILLIONS),
        ("2,000,000 files in one directory", one_dir),
    ] {
        let race = track
            .race(label, pack_command(workload.name, "out"))
            .on(workload);
        race.setup(warm(workload.name)).rounds(3).run();
    }
    let race = track.race(
        "2,000,000 files into one output",
        "combiner -path millions -opath out -a -q",
    );
    race.on(MILLIONS).setup(warm("millions")).rounds(1).run();
    against_cat(track, "one file of 10 GB", "giant")
        .on(MEDIUM)
        .setup("mkdir -p giant; for _ in $(seq 10); do cat medium/*/*; done > giant/all.log")
        .rounds(1)
        .run();
    track.shell("rm -rf giant");
}

pub fn shapes(track: &mut Track) {
    let deep = Workload {
        nested: true,
        ..logs("deep", 50_000, 1024, 100)
    };
    for (label, workload) in [
        (
            "200,000 files in one directory",
            logs("flat", 200_000, 1024, 200_000),
        ),
        (
            "100,000 directories of one file",
            logs("sparse", 100_000, 1024, 1),
        ),
        ("50,000 files, 500 levels deep", deep),
        ("200,000 empty files", logs("empty", 200_000, 0, 1000)),
        ("300 files of 4 MB", logs("large", 300, 4 << 20, 100)),
    ] {
        let race = against_cat(track, label, workload.name).on(workload);
        race.setup(warm(workload.name)).rounds(3).run();
    }
    against_cat(track, "1 GB among 10,000 small files", "lopsided")
        .on(MEDIUM)
        .on(H10K)
        .setup(
            "test -e lopsided || { cp -r h10k lopsided; cat medium/*/* > lopsided/d7/giant.log; }",
        )
        .setup(warm("lopsided"))
        .rounds(3)
        .run();
}

pub fn commands(track: &mut Track) {
    let (stores, control) = (Stores::default(), Control::default());
    for workload @ Workload { name, files, .. } in [TEN, SMALL, TINY, MILLIONS] {
        let (packed, rounds) = (
            format!("{name}-packed"),
            if files > 500_000 { 1 } else { 3 },
        );
        let race = |job: &str, ours: String| {
            let race = track
                .race(format!("{job}, {name}"), ours)
                .on(workload)
                .rounds(rounds);
            race.setup(pack_command(name, &packed))
        };
        let with_tar = format!(
            "test -e {name}.tar || tar cf {name}.tar {name}; cat {name}.tar {packed}/* > /dev/null"
        );
        let find = format!("find {name} -printf '%s\\n' > /dev/null");
        race("rerun", pack_command(name, &packed))
            .peer("find", &find)
            .beside("library", || pack_call(name, &packed, &stores, |_| {}))
            .run();
        race("survey", format!("combiner survey {name}"))
            .peer("find", &find)
            .run();
        race("verify", format!("combiner verify {packed}"))
            .setup(warm(&packed))
            .peer("cksum", format!("cksum {packed}/*"))
            .beside("library", || {
                _ = combiner::verify(&packed, &stores, &control).unwrap()
            })
            .run();
        race("ls", format!("combiner ls {packed} > /dev/null"))
            .setup(&with_tar)
            .peer("tar t", format!("tar tvf {name}.tar > /dev/null"))
            .run();
        race(
            "extract one file",
            format!("combiner extract {packed} --to out -name $(basename $(< one))"),
        )
        .setup(format!("{with_tar}; ls {name}/d0/* | tail -1 > one"))
        .peer(
            "tar x",
            format!("tar xf {name}.tar -C out $(< one); sync out/$(< one)"),
        )
        .run();
        if files > 500_000 {
            continue;
        }
        let to = || ExtractTo::Dir("out".as_ref());
        race("extract", format!("combiner extract {packed} --to out"))
            .setup(&with_tar)
            .peer("tar x", format!("tar xf {name}.tar -C out; sync -f out"))
            .beside("library", || {
                _ = combiner::extract(&packed, &[], to(), &stores, &control).unwrap()
            })
            .run();
        race("copy", format!("combiner copy {name} out -q"))
            .setup(warm(name))
            .peer("cp", format!("cp -r {name} out; sync -f out"))
            .peer("rsync", format!("rsync -a {name} out; sync -f out"))
            .run();
    }
    let shell_loop =
        r#"for d in out/*; do cat "$d"/*.log > "$d/all"; sync "$d/all"; rm "$d"/*.log; done"#;
    (track.race(
        "in place, 1,000 partitions of 100 files",
        "combiner -path out -a --in-place --json > swap-local.json",
    ))
    .on(logs("partitions", 100_000, 4096, 100))
    .reset("cp -r partitions/* out; sync")
    .peer("shell loop", shell_loop)
    .rounds(3)
    .run();
}

pub fn watch(track: &mut Track) {
    let flags = "-size 64 -path out/in -opath out/out -a -q --sources delete";
    (track.race(
        "a backlog of 100,000 files",
        format!("combiner watch {flags} --once --settle 0"),
    ))
    .on(logs("backlog", 100_000, 1024, 1000))
    .reset("cp -r backlog out/in; sync")
    .peer("plain pack", format!("combiner {flags}"))
    .rounds(3)
    .run();

    let places =
        "SPOOL_DIR=$PWD/out/in CHANNEL_DIR=$PWD/out/channel OUTPUT_URI=file://$PWD/out/out";
    let agent = "-n bench -f $PROJECT/benches/flume/agent.conf";
    (track.race(
        "a Flume agent's backlog of 4,000 files",
        format!("{places} combiner flume {agent} -q --once --settle 0"),
    ))
    .on(logs("spool", 4000, 1024, 4000))
    .setup("$PROJECT/benches/flume/agent fetch")
    .reset("cp -r spool/d0 out/in; sync")
    .peer("Flume", format!("{places} $PROJECT/benches/flume/drain"))
    .rounds(1)
    .run();
}
