//! What the cases share.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::cluster::{self, Cluster};

/// The high-availability cluster, for one case at a time: these may stop its servers.
pub fn own_ha_cluster() -> MutexGuard<'static, Cluster> {
    static CLUSTER: LazyLock<Mutex<Cluster>> = LazyLock::new(|| Mutex::new(Cluster::start("ha")));
    CLUSTER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A new directory on HDFS and one on local disk.
pub struct Scene<'a> {
    pub cluster: &'a Cluster,
    pub dir: String,
    pub local: tempfile::TempDir,
}

impl<'a> Scene<'a> {
    pub fn new() -> Self {
        Self::on(cluster::shared())
    }

    pub fn on(cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            dir: cluster.scratch(),
            local: tempfile::tempdir().unwrap(),
        }
    }

    pub fn at(&self, name: &str) -> String {
        format!("{}/{name}", self.dir)
    }

    /// The binary with these words, run in the local directory. `@` stands for the HDFS one.
    pub fn combiner(&self, words: &str) -> Command {
        let mut command = self.cluster.command(env!("CARGO_BIN_EXE_combiner"));
        command.args(self.words(words)).current_dir(&self.local);
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// Runs the binary, which must succeed, and returns all that it printed.
    pub fn run(&self, words: &str) -> String {
        exits(0, &mut self.combiner(words))
    }

    /// `hadoop fs` with these words.
    pub fn fs(&self, words: &str) -> String {
        self.ask(&format!("fs {words}"))
    }

    pub fn ask(&self, words: &str) -> String {
        let words = self.words(words);
        self.cluster
            .ask(&words.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn words(&self, words: &str) -> Vec<String> {
        // A Kerberos realm follows a name; our mark never does.
        let expand = |word: &str| match word.split_once('@') {
            Some((before, after)) if after.is_empty() || after.starts_with('/') => {
                format!("{before}{}{after}", self.dir)
            }
            _ => word.to_owned(),
        };
        words.split_whitespace().map(expand).collect()
    }

    /// Writes logs into the local directory `dir`, and returns their lines, sorted.
    pub fn local_logs(&self, dir: &str, files: usize, kilobytes: usize) -> Vec<String> {
        let path = self.local.path().join(dir);
        fs::create_dir_all(&path).unwrap();
        let mut all = String::new();
        for file in 0..files {
            let line = |line| format!("{:.<255}\n", format!("{dir} {file} {line}"));
            let text: String = (0..kilobytes * 4).map(line).collect();
            fs::write(path.join(format!("{file}.log")), &text).unwrap();
            all += &text;
        }
        sorted_lines(&all)
    }

    /// The same, on HDFS too.
    pub fn logs(&self, dir: &str, files: usize, kilobytes: usize) -> Vec<String> {
        let lines = self.local_logs(dir, files, kilobytes);
        let local = self.local.path().join(dir);
        let parent = Path::new(dir).parent().unwrap().display();
        self.fs(&format!("-mkdir -p @/{parent}"));
        self.fs(&format!("-put -d -t 16 {} @/{dir}", local.display()));
        lines
    }

    /// The names in `dir` that a reader of the dataset would take.
    pub fn visible(&self, dir: &str) -> Vec<String> {
        let mut names = self.cluster.names(&self.at(dir));
        names.retain(|name| !name.starts_with(['.', '_']));
        names
    }

    /// The lines of the visible files in `dir`, sorted.
    pub fn lines(&self, dir: &str) -> Vec<String> {
        let read = |name| self.cluster.read(&self.at(&format!("{dir}/{name}")));
        let bytes: Vec<u8> = self.visible(dir).into_iter().flat_map(read).collect();
        sorted_lines(&String::from_utf8(bytes).unwrap())
    }

    pub fn local_lines(&self, dir: &str) -> Vec<String> {
        let paths = fs::read_dir(self.local.path().join(dir)).unwrap();
        let files = paths
            .map(|entry| entry.unwrap().path())
            .filter(|path| path.is_file());
        sorted_lines(
            &files
                .map(|file| fs::read_to_string(file).unwrap())
                .collect::<String>(),
        )
    }

    /// Starts the binary, and returns once it has an output under way below `dir`.
    pub fn start_writing(&self, words: &str, dir: &str) -> Child {
        let mut child = self.combiner(words).spawn().unwrap();
        let give_up = Instant::now() + Duration::from_secs(60);
        while self.ask(&format!("receiver @/{dir}")).is_empty() {
            let ended = child.try_wait().unwrap().is_some();
            assert!(!ended && Instant::now() < give_up, "{}", ends(0, child));
            thread::sleep(Duration::from_millis(20));
        }
        child
    }
}

pub fn sorted_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<_> = text.lines().map(String::from).collect();
    lines.sort();
    lines
}

/// All that `command` printed before it exited with `status`.
#[track_caller]
pub fn exits(status: i32, command: &mut Command) -> String {
    ends(status, command.spawn().unwrap())
}

#[track_caller]
pub fn ends(status: i32, child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{said}");
    said
}

#[track_caller]
pub fn assert_says(said: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(said.contains(phrase), "no `{phrase}` in: {said}");
    }
}

/// Like `assert_eq`, without printing megabytes.
#[track_caller]
pub fn assert_same(found: &[String], expected: &[String]) {
    assert!(
        found == expected,
        "{} lines differ from the {} expected",
        found.len(),
        expected.len()
    );
}
