//! Watchers to and from HDFS.

use std::fs;

use crate::running::{Running, eventually};
use crate::scene::{Scene, own_ha_cluster};

const ONCE: &str = "--once --settle 0";

#[test]
#[ignore = "needs Java"]
fn safe_mode_is_waited_out_and_blames_no_file() {
    let cluster = own_ha_cluster();
    let s = Scene::on(&cluster);
    let (lines, metrics) = (s.local_logs("in", 5, 1), s.local.path().join("metrics"));
    let is = |name: &str, value: &str| {
        let text = fs::read_to_string(&metrics).unwrap_or_default();
        text.contains(&format!("combiner_{name}{{path=\"in\"}} {value}\n"))
    };
    s.ask("dfsadmin -safemode enter");
    let watcher = Running::start(s.combiner(
        "watch -path in -opath hdfs:@/out --settle 0 --max-wait 0 --sources delete \
         --error-dir errors --metrics-file metrics",
    ));
    eventually(|| is("stalled", "1"));
    s.ask("dfsadmin -safemode leave");
    eventually(|| is("files_delivered", "5"));
    watcher.stop();
    assert_eq!(s.lines("out"), lines);
    assert!(!s.local.path().join("errors").exists());
}

#[test]
#[ignore = "needs Java"]
fn hadoop_reads_flumes_sequence_files() {
    let s = Scene::new();
    for (index, more) in [
        "fileType = SequenceFile",
        "writeFormat = Text\na.sinks.k.hdfs.codeC = bzip2",
    ]
    .iter()
    .enumerate()
    {
        let (lines, out) = (s.local_logs("in", 3, 1), s.at(&index.to_string()));
        let conf = format!(
            "a.sources = r\na.sinks = k\na.sources.r.type = spooldir\na.sources.r.channels = c\n\
             a.sources.r.spoolDir = in\na.sinks.k.type = hdfs\na.sinks.k.channel = c\n\
             a.sinks.k.hdfs.path = {out}\na.sinks.k.hdfs.{more}"
        );
        fs::write(s.local.path().join("conf"), conf).unwrap();
        s.run(&format!("flume -n a -f conf {ONCE}"));
        let text = s.fs(&format!("-text {out}/Flume*"));
        let records = text.lines().map(|line| line.split_once('\t').unwrap());
        let (keys, mut values): (Vec<_>, Vec<_>) = records.unzip();
        assert!(keys.iter().all(|key| key.parse::<u64>().unwrap() > 1 << 40));
        values.sort();
        let hex = |line: &String| {
            line.bytes()
                .map(|b| format!("{b:02x}"))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let expected = if index == 0 {
            lines.iter().map(hex).collect()
        } else {
            lines
        };
        assert_eq!(values, expected);
    }
}

#[test]
#[ignore = "needs Java"]
fn slurper_runs_in_both_directions() {
    let s = Scene::new();
    let lines = s.local_logs("in", 4, 1);
    let (local, hdfs) = (
        format!("file:{}", s.local.path().display()),
        format!("hdfs:{}", s.dir),
    );
    for (from, to) in [(&local, &hdfs), (&hdfs, &local)] {
        let conf = format!(
            "SRC_DIR = {from}/in\nWORK_DIR = {from}/work\nERROR_DIR = {from}/error\nWORK_SCRIPT = cat\n\
             REMOVE_AFTER_COPY = true\nDEST_STAGING_DIR = {to}/stage\nDEST_DIR = {to}/in"
        );
        fs::write(s.local.path().join("conf"), conf).unwrap();
        s.run(&format!("slurper --config-file conf {ONCE}"));
        let mut sides = [s.lines("in"), s.local_lines("in")];
        sides.rotate_left(usize::from(from == &local));
        assert_eq!(sides, [Vec::new(), lines.clone()]);
    }
}
