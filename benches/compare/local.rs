//! Packing plain files on local disk.

use crate::calls::{Library, pack_command};
use crate::race::{Race, Track};
use crate::workloads::*;
use crate::yardstick;

const COLD: &str = "echo 3 > /proc/sys/vm/drop_caches";

/// Reading everything once more puts it back in the cache, whatever ran before.
pub fn warm(name: &str) -> String {
    format!("find {name} -type f -print0 | xargs -0 -P2 cat > /dev/null")
}

/// Hands all files to the command `through`, and syncs what comes out.
pub fn piped(name: &str, through: &str) -> String {
    format!("find {name} -type f -print0 | xargs -0 {through} > out/all; sync out/all")
}

fn against_cat<'a>(track: &'a Track, label: &str, name: &'a str) -> Race<'a> {
    let race = track.race(label, pack_command(name, "out"));
    let race = race.beside("library", || Library::default().pack(name, "out"));
    race.peer("cat", piped(name, "cat")).peer(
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
            .beside("yardstick", || yardstick::pack(name))
            .run();
    }
    for workload in [TINY, SMALL, MEDIUM] {
        let race = against_all(track, &format!("{}, cold", workload.name), workload);
        race.reset(COLD).rounds(3).run();
    }
}

pub fn scale(track: &mut Track) {
    for workload @ Workload { name, .. } in [TINY, MILLIONS] {
        (track.race(workload.label("warm"), pack_command(name, "out")))
            .on(workload)
            .setup(warm(name))
            .beside("yardstick", || yardstick::pack(name))
            .peer("cat", piped(name, "cat"))
            .rounds(3)
            .run();
    }
    let one_dir = logs("millions-in-one", 2_000_000, 1024, 2_000_000);
    for (label, workload) in [
        ("200,000 files, cold", TINY),
        ("2,000,000 files, cold", MILLIONS),
        ("2,000,000 files in one directory, cold", one_dir),
    ] {
        let race = track.race(label, pack_command(workload.name, "out"));
        let race = race.on(workload).peer("cat", piped(workload.name, "cat"));
        race.reset(COLD).rounds(1).run();
    }
    against_cat(track, "one file of 10 GB", "giant")
        .on(MEDIUM)
        .setup("mkdir -p giant; for _ in $(seq 10); do cat medium/*/*; done > giant/all.log")
        .reset(warm("giant"))
        .rounds(1)
        .run();
    track.shell("rm -rf giant");
}

pub fn shapes(track: &mut Track) {
    let sparse = logs("sparse", 100_000, 1024, 1);
    let deep = Workload {
        nested: true,
        ..logs("deep", 50_000, 1024, 100)
    };
    for (label, workload) in [
        (
            "200,000 files in one directory",
            logs("flat", 200_000, 1024, 200_000),
        ),
        ("100,000 directories of one file", sparse),
        ("50,000 files, 500 levels deep", deep),
        ("200,000 empty files", logs("empty", 200_000, 0, 1000)),
        ("300 files of 4 MB", logs("large", 300, 4 << 20, 100)),
    ] {
        let race = against_cat(track, label, workload.name).on(workload);
        race.setup(warm(workload.name)).rounds(3).run();
    }
    let mirrored = pack_command("sparse", "out") + " --keep-dirs";
    (track.race("100,000 directories of one file, mirrored", mirrored))
        .on(sparse)
        .reset(warm("sparse"))
        .peer("cp", "cp -r sparse out; sync -f out")
        .rounds(1)
        .run();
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
