//! What the HDFS backend promises beyond the conformance suite.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use bytes::Bytes;
use combiner::ErrorKind;
use combiner::storage::{Attributes, Blocks, Location, Stores};

use crate::cluster::Cluster;
use crate::scene::{Scene, own_ha_cluster};

fn locate(scene: &Scene, name: &str) -> Location {
    let stores = Stores::new(scene.cluster.options());
    stores.locate(format!("hdfs:{}", scene.at(name))).unwrap()
}

#[test]
#[ignore = "needs Java and Maven"]
fn closing_a_small_file_does_not_sleep_half_a_second() {
    let s = Scene::new();
    let dir = locate(&s, "");
    let close = |n: usize| {
        let mut sink = dir
            .storage
            .create(&dir.join(n.to_string()).path, Blocks::default())
            .unwrap();
        sink.write(&[Bytes::from("line\n")]).unwrap();
        let start = Instant::now();
        sink.finish(&Attributes::default()).unwrap();
        start.elapsed()
    };
    let slow = (0..40)
        .map(close)
        .filter(|&time| time >= Duration::from_millis(500));
    assert!(slow.count() < 5);
    assert_eq!(s.lines("").len(), 40);
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_file_cannot_be_finished_after_a_failed_write() {
    let s = Scene::new();
    s.ask("dfsadmin -setSpaceQuota 1500k @");
    let file = locate(&s, "f");
    let blocks = Blocks {
        size: Some(1 << 20),
        replication: None,
    };
    let mut sink = file.storage.create(&file.path, blocks).unwrap();
    let error = sink.write(&[vec![0; 3 << 20].into()]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoSpace, "{error}");
    assert!(sink.finish(&Attributes::default()).is_err());
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_lease_is_kept_while_its_holder_lives_and_taken_once_it_runs_out() {
    let cluster = Cluster::start("plain");
    let s = Scene::on(&cluster);
    let (ours, foreign) = (locate(&s, "ours"), locate(&s, "foreign"));
    let refusal = |lock: &Location| lock.storage.lock(&lock.path).err().map(|e| e.kind());
    let held = ours.storage.lock(&ours.path).unwrap();
    // Hadoop's client renews every 30 s, so under this limit it looks like a dead host.
    cluster.ask(&["hold", &s.at("foreign"), ""]);
    s.ask("lease-limit 12000");
    assert_eq!(refusal(&foreign), Some(ErrorKind::Locked));
    thread::sleep(Duration::from_secs(13));
    assert_eq!(refusal(&ours), Some(ErrorKind::Locked));
    assert_eq!(refusal(&foreign), None);

    held.check().unwrap();
    s.ask("lease-limit 0");
    thread::sleep(Duration::from_millis(10));
    let _rival = ours.storage.lock(&ours.path).unwrap();
    assert_eq!(held.check().unwrap_err().kind(), ErrorKind::Locked);
}

#[test]
#[ignore = "needs Java and Maven"]
fn files_are_written_around_a_dead_datanode_that_is_still_offered() {
    let cluster = own_ha_cluster();
    let s = Scene::on(&cluster);
    let dir = locate(&s, "");
    cluster.ask(&["hold", &s.at("_held"), "x"]);
    let datanode = s.ask("receiver @");
    s.ask("release @/_held");
    s.ask(&format!("stop-datanode {datanode}"));
    let write = |kilobytes: usize| {
        let blocks = Blocks {
            size: None,
            replication: Some(3),
        };
        let mut sink = dir
            .storage
            .create(&dir.join(kilobytes.to_string()).path, blocks)?;
        sink.write(&[vec![b'x'; kilobytes << 10].into()])?;
        sink.finish(&Attributes::default())
    };
    let outcomes = [1, 2, 300].map(write);
    s.ask("restart-datanode");
    outcomes.into_iter().for_each(Result::unwrap);
    assert_eq!(s.fs("-stat %b,%r @/[123]*"), "1024,3\n2048,3\n307200,3\n");
}

/// A relay to `server` that cuts the connection in place of the first reply to `method`.
fn lose_first_reply(server: String, method: &'static str) -> (String, Arc<AtomicBool>) {
    fn relay(mut from: TcpStream, mut to: TcpStream, mut passes: impl FnMut(&[u8]) -> bool) {
        let mut buffer = [0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if !passes(&buffer[..length]) || to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let (asked, lost) = (
        Arc::new(AtomicBool::new(false)),
        Arc::new(AtomicBool::new(false)),
    );
    let was_lost = lost.clone();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(&server).unwrap();
            let (to_client, to_server) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            let (asks, asked, lost) = (asked.clone(), asked.clone(), lost.clone());
            thread::spawn(move || {
                relay(client, to_server, |request| {
                    asks.fetch_or(String::from_utf8_lossy(request).contains(method), SeqCst);
                    true
                })
            });
            thread::spawn(move || {
                relay(server, to_client, |_| {
                    !asked.load(SeqCst) || lost.swap(true, SeqCst)
                })
            });
        }
    });
    (address, was_lost)
}

#[test]
#[ignore = "needs Java and Maven"]
fn a_call_whose_reply_is_lost_still_reports_what_happened() {
    let s = Scene::new();
    let dir = locate(&s, "");
    let namenode = dir.storage.traits().uri.replace("hdfs://", "");
    s.cluster.write(&s.at("a"), "line\n");
    s.cluster.write(&s.at("doomed"), "");
    s.cluster.write(&s.at("_lock"), "");
    for method in [
        "rename2", "delete", "create", "addBlock", "fsync", "complete", "append",
    ] {
        let (relay, was_lost) = lose_first_reply(namenode.clone(), method);
        let storage = Stores::default()
            .locate(format!("hdfs://{relay}/"))
            .unwrap()
            .storage;
        let at = |name| dir.join(name).path;
        match method {
            "rename2" => storage
                .rename_many(&[(at("a"), at("b"))])
                .remove(0)
                .unwrap(),
            "delete" => storage.remove_many(&[at("doomed")]).remove(0).unwrap(),
            "append" => storage.lock(&at("_lock")).unwrap().check().unwrap(),
            _ => {
                let mut sink = storage.create(&at(method), Blocks::default()).unwrap();
                sink.write(&[Bytes::from("line\n")]).unwrap();
                sink.finish(&Attributes::default()).unwrap();
            }
        }
        assert!(was_lost.load(SeqCst), "{method}");
    }
    assert_eq!(
        s.visible(""),
        ["addBlock", "b", "complete", "create", "fsync"]
    );
    assert_eq!(s.lines(""), ["line"; 5]);
}
