//! A real HDFS cluster in a child JVM, which exits when this process does.
//! `tests/cluster/Cluster.java` describes the modes, and `Commands.java` what can be asked.

// Each test binary uses its own part of this.
#![allow(dead_code)]

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex, Once, PoisonError};

use base64::prelude::{BASE64_STANDARD, Engine};
use combiner::storage::HdfsOptions;

/// The script that runs Hadoop's servers and tools.
pub const HADOOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cluster/hadoop");

/// The cluster that the tests of a binary share. They must not disturb it.
pub fn shared() -> &'static Cluster {
    static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start("plain"));
    &CLUSTER
}

pub struct Cluster {
    jvm: Mutex<(Child, BufReader<ChildStdout>)>,
    /// Holds `conf`, `hadoop.log` and the data, until the next run of this test binary.
    pub dir: PathBuf,
    /// What a client needs in its environment.
    pub environment: Vec<(String, String)>,
}

impl Cluster {
    /// `mode` is `plain`, `ha` or `kerberos`.
    pub fn start(mode: &str) -> Self {
        static FETCH: Once = Once::new();
        FETCH.call_once(|| {
            let fetched = Command::new(HADOOP).arg("fetch").status().unwrap();
            assert!(fetched.success(), "`{HADOOP} fetch` failed");
        });
        let name = format!("{}-{mode}-{}", env!("CARGO_CRATE_NAME"), serial(mode));
        let dir = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        let _ = fs::remove_dir_all(&dir);
        fs::create_dir_all(&dir).unwrap();
        let stderr = dir.join("stderr.log");
        let mut jvm = Command::new(HADOOP)
            .args(["serve", mode])
            .arg(&dir)
            .current_dir(&dir)
            .env_remove("HADOOP_USER_NAME")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(fs::File::create(&stderr).unwrap())
            .spawn()
            .unwrap();
        let mut answers = BufReader::new(jvm.stdout.take().unwrap());
        let mut line = String::new();
        answers.read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n", "{}", fs::read_to_string(stderr).unwrap());
        let mut cluster = Self {
            jvm: Mutex::new((jvm, answers)),
            dir,
            environment: Vec::new(),
        };
        for variable in cluster.ask(&["environment"]).lines() {
            let (name, value) = variable.split_once('=').unwrap();
            cluster.environment.push((name.into(), value.into()));
        }
        cluster
    }

    /// Sends one command, and returns its output or its error.
    pub fn try_ask(&self, words: &[impl AsRef<[u8]>]) -> Result<Vec<u8>, String> {
        let words: Vec<_> = words.iter().map(|w| BASE64_STANDARD.encode(w)).collect();
        let (jvm, answers) = &mut *self.jvm.lock().unwrap_or_else(PoisonError::into_inner);
        let request = words.join(" ") + "\n";
        jvm.stdin
            .as_ref()
            .unwrap()
            .write_all(request.as_bytes())
            .unwrap();
        let mut line = String::new();
        answers.read_line(&mut line).unwrap();
        let (verdict, output) = line.split_once(' ').expect("the cluster has died");
        let output = BASE64_STANDARD.decode(output.trim_end()).unwrap();
        match verdict {
            "ok" => Ok(output),
            _ => Err(String::from_utf8_lossy(&output).into_owned()),
        }
    }

    /// Sends one command that must succeed.
    pub fn ask(&self, words: &[&str]) -> String {
        let output = self
            .try_ask(words)
            .unwrap_or_else(|e| panic!("{words:?}: {e}"));
        String::from_utf8(output).unwrap()
    }

    /// `hadoop fs`, as the superuser.
    pub fn fs(&self, args: &[&str]) -> String {
        self.ask(&[&["fs"], args].concat())
    }

    /// Creates or replaces a file, and its missing parents.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        self.try_ask(&[b"write", path.as_bytes(), content.as_ref()])
            .unwrap();
    }

    pub fn read(&self, path: &str) -> Vec<u8> {
        self.try_ask(&["read", path]).unwrap()
    }

    /// The names in `dir`, sorted, hidden ones included.
    pub fn names(&self, dir: &str) -> Vec<String> {
        let paths = self.fs(&["-ls", "-C", dir]);
        paths
            .lines()
            .map(|path| path.rsplit('/').next().unwrap().into())
            .collect()
    }

    /// A new directory that anyone may write to.
    pub fn scratch(&self) -> String {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let dir = format!("/scratch{}", NEXT.fetch_add(1, Ordering::Relaxed));
        self.fs(&["-mkdir", &dir]);
        self.fs(&["-chmod", "777", &dir]);
        dir
    }

    /// A command that finds this cluster as its default file system.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_remove("HADOOP_USER_NAME")
            .envs(self.environment.iter().cloned());
        command
    }

    /// The same settings, for the library.
    pub fn options(&self) -> HdfsOptions {
        let conf = self.dir.join("conf").display().to_string();
        let conf = hadoop_native::config::Configuration::new(Some(conf), None).unwrap();
        let settings = conf
            .iter()
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        let mut hdfs = HdfsOptions::default();
        hdfs.settings = settings;
        hdfs
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let (jvm, _) = self.jvm.get_mut().unwrap_or_else(PoisonError::into_inner);
        // Waiting closes its input, which ends it.
        let _ = jvm.wait();
    }
}

/// How many clusters of this mode were started before.
fn serial(mode: &str) -> usize {
    static STARTED: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut started = STARTED.lock().unwrap();
    started.push(mode.into());
    started.iter().filter(|earlier| *earlier == mode).count() - 1
}
