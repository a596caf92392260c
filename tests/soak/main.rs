//! A watcher over a long time: `cargo test --release --test soak [-- crashes SECONDS | history COMMITS]`.

#[path = "../support/cluster.rs"]
mod cluster;
#[path = "../support/running.rs"]
mod running;
#[path = "../support/mod.rs"]
mod support;

use std::io::Write;
use std::time::{Duration, Instant};
use std::{fs, thread};

use running::{Running, eventually};
use support::{Scratch, numbered_lines};

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let wanted = |name: &str| arguments.first().is_none_or(|first| first == name);
    let amount = arguments.get(1).map(|amount| amount.parse().unwrap());
    if wanted("crashes") {
        crashes(Duration::from_secs(amount.unwrap_or(300)));
    }
    if wanted("history") {
        history(amount.unwrap_or(10_000));
    }
}

/// Uploads files until `end`, a few lines at a time, and gives all that it wrote.
fn produce(s: &Scratch, label: &str, pause: Duration, end: Instant) -> String {
    let mut all = String::new();
    for file in (0..).take_while(|_| Instant::now() < end) {
        let text = numbered_lines(format!("{label}{file}"), 40);
        let mut upload = s.open_for_append(format!("in/{label}{file}.log"));
        for part in text.as_bytes().chunks(150) {
            upload.write_all(part).unwrap();
            thread::sleep(pause);
        }
        all += &text;
    }
    all
}

/// Every record arrives once, though the watcher is killed and the NameNodes are restarted.
fn crashes(duration: Duration) {
    let (s, cluster) = (Scratch::new(), cluster::Cluster::start("ha"));
    let (out, end) = (cluster.scratch(), Instant::now() + duration);
    let command = |more: &str| {
        let mut command = s.command(&format!(
            "watch -path in -opath hdfs:{out}/minute=%M -size 64k --settle 200ms --max-wait 500ms \
             --poll 100ms --sources delete --error-dir errors {more}"
        ));
        command
            .env_remove("HADOOP_USER_NAME")
            .envs(cluster.environment.clone());
        command
    };
    fs::create_dir(s.path("in")).unwrap();
    let (mut kills, mut restarts, mut random) = (0, 0, fastrand::Rng::with_seed(1));
    let written = thread::scope(|scope| {
        let quick = scope.spawn(|| produce(&s, "quick", Duration::from_millis(5), end));
        let slow = scope.spawn(|| produce(&s, "slow", Duration::from_millis(700), end));
        while Instant::now() < end {
            let _watcher = Running::start(command(""));
            thread::sleep(Duration::from_millis(random.u64(200..3000)));
            kills += 1;
            if kills % 8 == 0 {
                cluster.ask(&["fail-over"]);
                restarts += 1;
                thread::sleep(Duration::from_millis(random.u64(0..3000)));
            }
        }
        quick.join().unwrap() + &slow.join().unwrap()
    });
    let watcher = Running::start(command("--metrics-file metrics"));
    eventually(|| s.path("metrics").exists());
    // A killed watcher's lease on the lock may have to run out first.
    let patience = Instant::now() + Duration::from_secs(300);
    while !s.ls_all("in").is_empty() && Instant::now() < patience {
        thread::sleep(Duration::from_millis(200));
    }
    watcher.stop();
    let delivered = cluster.fs(&["-cat", &format!("{out}/minute=*/bigfile*")]);
    let [written, delivered] = [&written, &delivered].map(|text| {
        let mut lines: Vec<_> = text.lines().collect();
        lines.sort_unstable();
        lines
    });
    assert!(
        written == delivered,
        "{} written, {} delivered",
        written.len(),
        delivered.len()
    );
    assert!(!s.path("errors").exists());
    println!(
        "{} records arrived once, across {kills} kills and {restarts} restarts",
        written.len()
    );
}

/// The cost of a commit does not grow with the number before it.
fn history(commits: u64) {
    let s = Scratch::new();
    fs::create_dir(s.path("in")).unwrap();
    let watcher = Running::start(s.command(
        "watch -path in -opath out --settle 0 --max-wait 0 --poll 1ms --sources delete -q",
    ));
    let process = format!("/proc/{}", watcher.child.id());
    let field = |file: &str, index: usize| -> u64 {
        let text = fs::read_to_string(format!("{process}/{file}")).unwrap();
        text.split(' ').nth(index).unwrap().parse().unwrap()
    };
    let (mut samples, mut ticks) = (Vec::new(), 0);
    println!("commits, then clock ticks, resident pages, descriptors and ledger files");
    for commit in 1..=commits {
        s.write("new", format!("{commit}\n"));
        fs::rename(s.path("new"), s.path("in/file")).unwrap();
        eventually(|| s.ls("in").is_empty());
        if commit % (commits / 5) == 0 {
            let before = std::mem::replace(&mut ticks, field("stat", 13) + field("stat", 14));
            let descriptors = fs::read_dir(format!("{process}/fd")).unwrap().count();
            let files = s.ls_all("out/.combiner").len();
            samples.push([
                ticks - before,
                field("statm", 1),
                descriptors as u64,
                files as u64,
            ]);
            println!("{commit} {:?}", samples[samples.len() - 1]);
        }
    }
    watcher.stop();
    assert_eq!(s.lines("out").len() as u64, commits);
    for (first, last) in samples[0].iter().zip(samples[samples.len() - 1]) {
        assert!(last <= first * 3 / 2 + 10, "{samples:?}");
    }
}
