//! The Hadoop Streaming job, and the `hadoop` client that submits and follows it.
//!
//! Hadoop expands variables, globs and commas in what it is given, so it is given no path of the
//! user's. Those travel in the config and the spool, as data.

use std::collections::{BTreeSet, VecDeque};
use std::env;
use std::fs;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{self, Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::options::MapReduce;
use super::wire::{JobConfig, VERSION, encode};
use crate::storage::HdfsOptions;
use crate::{Control, Error, ErrorKind, Result, show, threads};

/// The group of the counters that carry errors. `map.sh` spells it too.
pub const COUNTER: &str = "combiner";
const JAR_DIR: &str = "share/hadoop/tools/lib";
/// How long Hadoop gets to end a job, once it is done or has been told to.
const PATIENCE: Duration = Duration::from_secs(60);
/// How many of the client's last lines an error quotes.
const QUOTED: usize = 6;

/// Settings that the user's `-D` overrides.
const DEFAULTS: [&str; 4] = [
    "mapreduce.job.name=combiner",
    "mapreduce.map.speculative=false",
    "mapreduce.client.progressmonitor.pollinterval=250",
    // Every setting becomes a variable in the map's environment, which has a limit.
    "stream.jobconf.truncate.limit=20000",
];

pub struct Hadoop {
    program: PathBuf,
    jar: PathBuf,
    binary: PathBuf,
}

impl Hadoop {
    pub fn find(options: &MapReduce) -> Result<Self> {
        let home = env::var_os("HADOOP_HOME").filter(|home| !home.is_empty());
        let home = home.map(path::absolute).transpose()?;
        let existing = |file: &Path, what: &str| {
            let missing = |e| Error::usage(format!("cannot use {what} {}: {e}", show::name(file)));
            fs::canonicalize(file).map_err(missing)
        };
        let jar = options.streaming_jar.clone();
        let jar = jar.or_else(|| jar_in(&home.as_ref()?.join(JAR_DIR)));
        let jar = jar.ok_or_else(|| {
            Error::usage(format!(
                "cannot find Hadoop Streaming in $HADOOP_HOME/{JAR_DIR}; set HADOOP_HOME, or \
                 give --streaming-jar"
            ))
        })?;
        let binary = options.binary.clone().map_or_else(env::current_exe, Ok)?;
        Ok(Self {
            program: home.map_or("hadoop".into(), |home| home.join("bin/hadoop")),
            jar: existing(&jar, "the Streaming jar")?,
            binary: existing(&binary, "the nodes' binary")?,
        })
    }

    /// Starts a job of `maps` maps, with tokens for `clusters`.
    pub fn submit(
        &self,
        config: &JobConfig,
        options: &HdfsOptions,
        clusters: &BTreeSet<&str>,
        maps: usize,
    ) -> Result<Job> {
        let unprepared = |error: Error| error.context("cannot prepare the job's files");
        let dir = self.gather_files(config).map_err(unprepared)?;
        let mut kill = self.command(dir.path(), options)?;
        kill.arg("job").args(properties(options));

        let mut client = self.command(dir.path(), options)?;
        let clusters = Vec::from_iter(clusters.iter().copied()).join(",");
        client.arg("jar").arg(&self.jar);
        client.args(DEFAULTS.iter().flat_map(|setting| ["-D", setting]));
        client.args(["-D", &format!("mapreduce.job.hdfs-servers={clusters}")]);
        client.args(properties(options));
        client.args(["-files", "combiner,brief.json,map.sh"]);
        client.args(["-mapper", &format!("/bin/sh map.sh {VERSION}")]);
        client.args(["-numReduceTasks", "0"]);
        // Each empty input makes one map. Nothing is output, but Hadoop needs a directory for it,
        // and this one goes with the container.
        client.args((0..maps).flat_map(|_| ["-input", "file:/dev/null"]));
        client.args(["-output", "file:/proc/self/cwd/output", "-outputformat"]);
        client.arg("org.apache.hadoop.mapred.lib.NullOutputFormat");

        let (reader, writer) = io::pipe()?;
        let client = client.stdout(writer.try_clone()?).stderr(writer).spawn();
        let program = show::name(&self.program);
        let client = client.map_err(|e| Error::usage(format!("cannot run {program}: {e}")))?;
        let log = Arc::<Mutex<Log>>::default();
        let shared = log.clone();
        let follower = thread::Builder::new().spawn(move || {
            for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
                shared.lock().unwrap().add(&String::from_utf8_lossy(&line));
            }
        });
        Ok(Job {
            client,
            kill,
            log,
            follower: follower.map_err(threads::cannot_start)?,
            _dir: dir,
        })
    }

    fn gather_files(&self, config: &JobConfig) -> Result<tempfile::TempDir> {
        let private = fs::Permissions::from_mode(0o700);
        let dir = tempfile::Builder::new().permissions(private).tempdir()?;
        symlink(&self.binary, dir.path().join("combiner"))?;
        fs::write(dir.path().join("brief.json"), encode(config)?)?;
        fs::write(dir.path().join("map.sh"), include_str!("map.sh"))?;
        Ok(dir)
    }

    /// In a process group of its own, so that Ctrl-C leaves it for us to end.
    fn command(&self, dir: &Path, options: &HdfsOptions) -> Result<Command> {
        let mut command = Command::new(&self.program);
        command.current_dir(dir).process_group(0);
        command.stdin(Stdio::null());
        command.stdout(Stdio::null()).stderr(Stdio::null());
        command.env("HADOOP_ROOT_LOGGER", "INFO,console");
        for name in ["HADOOP_HOME", "HADOOP_CONF_DIR"] {
            if let Some(path) = env::var_os(name).filter(|path| !path.is_empty()) {
                command.env(name, path::absolute(path)?);
            }
        }
        if let (Some(principal), Some(keytab)) = (&options.principal, &options.keytab) {
            command.env("KRB5PRINCIPAL", principal);
            command.env("KRB5KEYTAB", path::absolute(keytab)?);
        }
        Ok(command)
    }
}

fn properties(options: &HdfsOptions) -> impl Iterator<Item = String> {
    (options.settings.iter()).flat_map(|(key, value)| ["-D".into(), format!("{key}={value}")])
}

fn jar_in(dir: &Path) -> Option<PathBuf> {
    let names = fs::read_dir(dir).ok()?.flatten().map(|e| e.file_name());
    let is_jar = |name: &str| name.starts_with("hadoop-streaming") && name.ends_with(".jar");
    let jars = names.filter(|name| name.to_str().is_some_and(is_jar));
    jars.min_by_key(|name| name.len())
        .map(|name| dir.join(name))
}

/// What matters of the client's output.
#[derive(Default)]
struct Log {
    id: Option<String>,
    /// The name of a counter of ours.
    cause: Option<String>,
    in_our_counters: bool,
    last: VecDeque<String>,
}

impl Log {
    fn add(&mut self, line: &str) {
        if let Some((_, id)) = line.split_once("Submitting tokens for job: ") {
            self.id = Some(id.trim().into());
        }
        if std::mem::replace(&mut self.in_our_counters, line.trim() == COUNTER) {
            self.cause = line.rsplit_once('=').map(|(name, _)| name.trim().into());
        }
        // Counters and stack traces are indented.
        let routine = line.contains("INFO") && !line.contains("state");
        if !routine && line.starts_with(|c: char| !c.is_whitespace()) {
            self.last.push_back(show::name(line));
            self.last.drain(..self.last.len().saturating_sub(QUOTED));
        }
    }
}

/// A job, which is killed if it is dropped while it runs.
pub struct Job {
    client: Child,
    kill: Command,
    log: Arc<Mutex<Log>>,
    follower: JoinHandle<()>,
    _dir: tempfile::TempDir,
}

impl Job {
    pub fn has_ended(&mut self) -> Result<bool> {
        Ok(self.client.try_wait()?.is_some())
    }

    /// Lets a job whose shards are all in end by itself, so that Hadoop shows it as a success.
    pub fn finish(&mut self, control: &Control) -> Result<()> {
        wait(&mut self.client, control)
    }

    /// Why the job ended with shards undone. `reported` is what a map wrote to the spool.
    pub fn failure(&self, reported: Option<Error>) -> Error {
        let start = Instant::now();
        while !self.follower.is_finished() && start.elapsed() < Duration::from_secs(2) {
            thread::sleep(Duration::from_millis(10));
        }
        let log = self.log.lock().unwrap();
        let said = Vec::from(log.last.clone()).join("\n  ");
        let Some(id) = &log.id else {
            let message = format!("cannot submit the job; Hadoop says:\n  {said}");
            return Error::new(ErrorKind::Io, message);
        };
        let logs = format!(
            "`yarn logs -applicationId {}`",
            id.replace("job", "application")
        );
        let cause = log.cause.as_deref();
        let message = match (
            reported,
            cause,
            cause.and_then(|c| c.strip_prefix("cannot start:")),
        ) {
            (Some(error), ..) => return error.context(format!("a map of {id} failed")),
            (_, _, Some(cause)) => format!(
                "the binary cannot run on the nodes as combiner {VERSION}:{}; give --node-binary \
                 a build of this version for their processor and C library",
                show::name(cause)
            ),
            (_, Some(cause), _) => {
                format!("a map of {id} failed: {}; see {logs}", show::name(cause))
            }
            _ => format!("{id} ended with work undone; see {logs}. Hadoop says:\n  {said}"),
        };
        Error::new(ErrorKind::Io, message)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        if self.has_ended().unwrap_or(true) {
            return;
        }
        end(&mut self.client);
        let id = self.log.lock().unwrap().id.clone();
        // A job that this misses finds its spool shut.
        if let Some(Ok(mut killer)) = id.map(|id| self.kill.args(["-kill", &id]).spawn()) {
            let _ = wait(&mut killer, &Control::default());
            end(&mut killer);
        }
    }
}

fn wait(child: &mut Child, control: &Control) -> Result<()> {
    let start = Instant::now();
    while child.try_wait()?.is_none() && start.elapsed() < PATIENCE {
        control.pause(Duration::from_millis(50))?;
    }
    Ok(())
}

fn end(child: &mut Child) {
    if let Ok(None) = child.try_wait() {
        let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
        let _ = child.wait();
    }
}
