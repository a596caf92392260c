//! A cluster that requires Kerberos, and encrypts both its RPC and its data transfers.

use std::process::Command;
use std::sync::LazyLock;

use crate::cluster::Cluster;
use crate::running::{Running, eventually};
use crate::scene::{Scene, assert_same, assert_says, exits};

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start("kerberos"));

fn pack_without_ticket(s: &Scene, flags: &str) -> Command {
    let mut pack = s.combiner(&format!("-path hdfs://@/in -opath hdfs://@/out {flags}"));
    pack.env("KRB5CCNAME", s.local.path().join("no-tickets"));
    pack
}

fn keytab_flags(principal: &str) -> String {
    format!("--principal {principal} --keytab all.keytab")
}

fn scene() -> (Scene<'static>, Vec<String>) {
    let s = Scene::on(&CLUSTER);
    std::fs::copy(
        CLUSTER.dir.join("all.keytab"),
        s.local.path().join("all.keytab"),
    )
    .unwrap();
    let lines = s.logs("in", 5, 200);
    (s, lines)
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_ticket_cache_is_enough() {
    let (s, lines) = scene();
    s.fs("-chown -R alice:etl @/in");
    s.run("-path hdfs://@/in --in-place --sources delete");
    assert_same(&s.lines("in"), &lines);
    assert_eq!(s.fs("-stat %u,%g @/in/*.log"), "alice,etl\n");
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_keytab_is_enough() {
    let (s, lines) = scene();
    exits(
        0,
        &mut pack_without_ticket(&s, &keytab_flags("alice@EXAMPLE.COM")),
    );
    assert_same(&s.lines("out"), &lines);
    assert_eq!(s.fs("-stat %u @/out/bigfile1"), "alice\n");
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_delegation_token_is_enough() {
    let (s, lines) = scene();
    let tokens = s.local.path().join("tokens");
    CLUSTER.ask(&["token", tokens.to_str().unwrap()]);
    exits(
        0,
        pack_without_ticket(&s, "").env("HADOOP_TOKEN_FILE_LOCATION", tokens),
    );
    assert_same(&s.lines("out"), &lines);
    assert_eq!(s.fs("-stat %u @/out/bigfile1"), "hdfs\n");
}

#[test]
#[ignore = "needs Java and Maven"]
fn missing_credentials_are_named_with_the_way_out() {
    let (s, _) = scene();
    let fails = |flags: &str, phrases: &[&str]| {
        assert_says(&exits(1, &mut pack_without_ticket(&s, flags)), phrases);
    };
    fails("", &["Kerberos ticket", "kinit"]);
    fails(
        &keytab_flags("nobody@EXAMPLE.COM"),
        &["Kerberos ticket", "--keytab"],
    );
    fails(
        "--principal alice --keytab absent.keytab",
        &["absent.keytab"],
    );
    let unaware = "-Dhadoop.security.authentication=simple -Dhadoop.rpc.protection=";
    fails(unaware, &["requires Kerberos", "HADOOP_CONF_DIR"]);
    assert_eq!(s.visible(""), ["in"]);
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_watcher_waits_for_a_ticket_and_blames_no_file() {
    let s = Scene::on(&CLUSTER);
    let (lines, local) = (s.local_logs("in", 5, 1), s.local.path());
    let shows = |metric: &str| {
        std::fs::read_to_string(local.join("metrics")).is_ok_and(|text| text.contains(metric))
    };
    let mut watch = s.combiner(
        "watch -path in -opath hdfs://@/out --settle 0 --max-wait 0 --sources delete \
         --error-dir errors --metrics-file metrics",
    );
    watch.env("KRB5CCNAME", local.join("tickets"));
    let watcher = Running::start(watch);
    eventually(|| shows("stalled{path=\"in\"} 1"));
    std::fs::copy(CLUSTER.dir.join("alice.tickets"), local.join("tickets")).unwrap();
    eventually(|| shows("files_delivered{path=\"in\"} 5"));
    assert_says(&watcher.stop(), &["Kerberos ticket", "trying again"]);
    assert_same(&s.lines("out"), &lines);
    assert!(!local.join("errors").exists());
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_flume_sink_logs_in_with_its_keytab() {
    let s = Scene::on(&CLUSTER);
    let lines = s.local_logs("in", 5, 1);
    let agent = format!(
        "a.sources = r\na.sinks = k\na.sources.r.type = spooldir\na.sources.r.spoolDir = in\n\
         a.sources.r.channels = c\na.sinks.k.channel = c\na.sinks.k.type = hdfs\n\
         a.sinks.k.hdfs.path = hdfs://{}\na.sinks.k.hdfs.fileType = DataStream\n\
         a.sinks.k.hdfs.kerberosPrincipal = alice@EXAMPLE.COM\na.sinks.k.hdfs.kerberosKeytab = {}\n",
        s.at("out"),
        CLUSTER.dir.join("all.keytab").display()
    );
    std::fs::write(s.local.path().join("conf"), agent).unwrap();
    let mut flume = s.combiner("flume -n a -f conf --once --settle 0");
    exits(
        0,
        flume.env("KRB5CCNAME", s.local.path().join("no-tickets")),
    );
    assert_same(&s.lines("out"), &lines);
    assert_eq!(s.fs("-stat %u @/out/FlumeData.*"), "alice\n");
}
