use crate::support::numbered_lines;
use crate::{ONCE, Scratch};

const USUAL: &str = "\
a1.sources = r
a1.channels = c
a1.sinks = k
a1.channels.c.type = memory
R.type = spooldir
R.channels = c
R.spoolDir = @/in
K.type = hdfs
K.channel = c
K.hdfs.path = file://@/out
K.hdfs.fileType = DataStream
";

fn flume(s: &Scratch, more: &str) -> String {
    let text = [USUAL, more]
        .concat()
        .replace("R.", "a1.sources.r.")
        .replace("K.", "a1.sinks.k.");
    s.write("conf", text.replace('@', s.path("").to_str().unwrap()));
    format!("flume agent -n a1 -c unused -f conf -Dflume.root.logger=INFO,console {ONCE}")
}

#[test]
fn lines_are_joined_oldest_first_and_sources_are_renamed() {
    let s = Scratch::new();
    let long = "x".repeat(5000);
    s.write("in/a.csv", format!("h\n{long}"))
        .write("in/b.csv", "h\r\n1\n")
        .write("in/_c", "");
    s.write("in/old.COMPLETED", "old\n")
        .write("in/.hidden", "no\n");
    s.backdate("in/b.csv", std::time::Duration::from_secs(60));
    s.ok(&flume(&s, "")).says("combiner's default");
    let [name] = &s.ls("out")[..] else { panic!() };
    assert!(
        name.strip_prefix("FlumeData.")
            .unwrap()
            .parse::<u64>()
            .is_ok()
    );
    assert_eq!(
        s.read(format!("out/{name}")),
        format!("h\r\n1\nh\n{long}\n")
    );
    assert_eq!(
        s.ls("in"),
        [
            "_c.COMPLETED",
            "a.csv.COMPLETED",
            "b.csv.COMPLETED",
            "old.COMPLETED"
        ]
    );
}

#[test]
fn patterns_recursion_and_markers_choose_the_files() {
    let s = Scratch::new();
    for name in ["a.log", "sub/b.log", "skip/c.log", "d.txt", "done.log"] {
        s.write(format!("in/{name}"), name);
    }
    s.write("in/.flumespool/done.log.COMPLETED", "");
    let more = "R.trackingPolicy = tracker_dir\nR.recursiveDirectorySearch = true\nR.includePattern = .*\\\\.log\nR.ignorePattern = skip";
    s.ok(&flume(&s, more));
    s.ok(&flume(&s, more));
    assert_eq!(s.lines("out"), ["a.log", "sub/b.log"]);
    assert!(s.path("in/.flumespool/sub/b.log.COMPLETED").exists());
}

#[test]
fn escapes_charset_and_codec_shape_the_outputs() {
    let s = Scratch::new();
    let more = "R.inputCharset = ISO-8859-1\nR.basenameHeader = true\nR.deletePolicy = immediate\n\
        R.interceptors = i\nR.interceptors.i.type = timestamp\nK.hdfs.path = @/out/%H%M\n\
        K.hdfs.round = true\nK.hdfs.roundUnit = hour\nK.hdfs.roundValue = 24\n\
        K.hdfs.filePrefix = %{basename}\nK.hdfs.fileSuffix = ${env:UNSET_HERE:-.txt}\n\
        K.hdfs.fileType = CompressedStream\nK.hdfs.codeC = gzip";
    s.write("in/5%d", b"caf\xe9\n")
        .ok(&(flume(&s, more) + " -Dfs.defaultFS=file:///"));
    assert_eq!(
        s.shell("gzip -dc out/0000/5%d.*.txt.gz").stdout,
        "caf\u{e9}\n"
    );
    assert_eq!(s.count("in"), 0);
}

#[test]
fn undecodable_bytes_follow_the_policy() {
    let s = Scratch::new();
    s.write("in/a", b"a\xffb\n")
        .run(&flume(&s, ""))
        .exits(1)
        .says("not UTF-8");
    s.ok(&flume(&s, "R.decodeErrorPolicy = IGNORE"));
    assert_eq!(s.lines("out"), ["ab"]);
}

#[test]
fn roll_settings_bound_the_outputs_and_lose_no_line() {
    for (more, most) in [
        ("K.hdfs.rollCount = 10", 10),
        ("K.hdfs.rollCount = 1", 1),
        ("K.hdfs.rollSize = 60", 6),
    ] {
        let s = Scratch::new();
        s.write(
            "in/a",
            numbered_lines("a", 35) + &"x".repeat(200) + "\nlast\n",
        )
        .write("in/b", "b\n");
        let lines = s.lines("in");
        s.ok(&flume(&s, more));
        assert_eq!(s.lines("out"), lines, "{more}");
        let counts = s
            .ls("out")
            .into_iter()
            .map(|name| s.read(format!("out/{name}")).lines().count());
        assert!(
            (most * 4 / 5..=most).contains(&counts.max().unwrap()),
            "{more}"
        );
    }
}

#[test]
fn what_would_change_the_data_is_refused_by_name() {
    let s = Scratch::new();
    for (line, cause) in [
        ("R.type = netcat", "netcat"),
        ("K.type = logger", "logger"),
        (
            "R.interceptors = i\nR.interceptors.i.type = regex_filter",
            "regex_filter",
        ),
        ("R.channels = c d", "several channels"),
        ("R.deserializer = AVRO", "AVRO"),
        ("R.inputCharset = EBCDIC", "EBCDIC"),
        ("K.serializer = avro_event", "avro_event"),
        ("K.hdfs.rollsize = 1", "rollsize"),
        ("K.hdfs.path = file:///%{host}", "%{host}"),
        ("K.hdfs.path = ${env:UNSET_HERE}", "UNSET_HERE"),
    ] {
        s.run(&flume(&s, line)).exits(2).says(cause);
    }
    s.run("flume -n other -f conf").exits(2).says("are: a1");
}

#[test]
fn two_sources_can_share_a_sink() {
    let s = Scratch::new();
    let more = "a1.sources = r q\na1.sources.q.type = spooldir\na1.sources.q.channels = c\na1.sources.q.spoolDir = @/other";
    s.write("in/a", "a")
        .write("other/a", "b")
        .ok(&flume(&s, more));
    assert_eq!(s.lines("out"), ["a", "b"]);
}
