//! A directory on a YARN cluster, with a scratch directory beside it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::cluster::Cluster;
use crate::support::{Ran, Scratch, numbered_lines};

pub const ON_YARN: &str = "--engine mapreduce -m 2";
/// Real Hadoop Streaming with its maps in the client's JVM, which starts much sooner.
pub const IN_CLIENT: &str = "--engine mapreduce -m 2 -Dmapreduce.framework.name=local";

pub struct Site<'a> {
    pub cluster: &'a Cluster,
    pub local: Scratch,
    /// Its path on HDFS, for which `@` stands in commands.
    pub dir: String,
    _turn: MutexGuard<'static, ()>,
}

impl<'a> Site<'a> {
    pub fn new() -> Self {
        static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| Cluster::start("yarn"));
        Self::on(&CLUSTER)
    }

    /// The cluster has room for one job at a time.
    pub fn on(cluster: &'a Cluster) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        Self {
            _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner),
            local: Scratch::new(),
            dir: cluster.scratch(),
            cluster,
        }
    }

    /// Adds `count` files of about 1 KB to a local directory.
    pub fn logs(&self, dir: &str, count: usize) {
        for file in 0..count {
            let label = format!("{dir:.12}/{file}");
            let lines = numbered_lines(label, 40 + file % 7);
            self.local.write(format!("{dir}/{file}.log"), lines);
        }
    }

    pub fn upload(&self, dir: &str) {
        self.run(&format!("copy {dir} @/{dir}")).exits(0);
    }

    /// Fetches a directory with Hadoop's client, and gives the local copy's name.
    pub fn download(&self, dir: &str) -> String {
        let name = format!("fetched{}", self.local.ls("").len());
        let to = self.local.path(&name).display().to_string();
        self.cluster
            .fs(&["-get", &format!("{}/{dir}", self.dir), &to]);
        name
    }

    pub fn visible(&self, dir: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        self.local.visible(self.download(dir))
    }

    pub fn command(&self, arguments: &str) -> Command {
        let arguments = arguments.replace('@', &format!("hdfs://{}", self.dir));
        let mut command = self.local.command(&arguments);
        command.env_remove("HADOOP_USER_NAME");
        command.env("TMPDIR", self.local.path(""));
        command.envs(self.cluster.environment.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// The paths that have `text` in them.
    pub fn find(&self, text: &str) -> Vec<String> {
        // Listing fails when a directory is renamed meanwhile.
        let listed = eventually(|| {
            self.cluster
                .try_ask(&["fs", "-ls", "-R", "-C", &self.dir])
                .ok()
        });
        let paths = String::from_utf8(listed).unwrap();
        let paths = paths.lines().filter(|path| path.contains(text));
        paths.map(String::from).collect()
    }

    #[track_caller]
    pub fn assert_tidy(&self) {
        assert_eq!([self.find("/.cmb-"), self.find("/.job-")].concat(), [""; 0]);
    }

    /// One line for each job of this name that YARN has had.
    pub fn jobs(&self, name: &str) -> Vec<String> {
        let jobs = self.cluster.ask(&["jobs"]);
        let named = jobs.lines().filter_map(|job| job.strip_prefix(name));
        named.map(|job| job.trim().into()).collect()
    }
}

#[track_caller]
pub fn eventually<T>(mut found: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(start.elapsed().as_secs() < 240, "waited in vain");
        std::thread::sleep(Duration::from_millis(250));
    }
}
