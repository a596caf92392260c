//! Running the real binary in a scratch directory.

// Each test binary uses a different part of this module.
#![allow(dead_code)]

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, SystemTime};

use serde_json::Value;

/// A scratch directory, in which commands run and relative paths lie.
pub struct Scratch(tempfile::TempDir);

/// A finished command.
pub struct Ran {
    pub status: Option<i32>,
    pub bytes: Vec<u8>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
            bytes: output.stdout,
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that stdout or stderr has `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        assert!(all.contains(text), "no {text:?} in:\n{all}");
        self
    }

    /// The JSON on stdout. If it is a packing summary, its totals must add up.
    #[track_caller]
    pub fn json(&self) -> Value {
        let json: Value = serde_json::from_str(&self.stdout).expect(&self.stdout);
        if let (Some(skipped), Some(failed)) =
            (json["skipped"].as_array(), json["failed"].as_array())
        {
            let counts = skipped.iter().map(|skipped| &skipped["files"]);
            let counts = counts.chain([&json["packed"], &json["already_packed"]]);
            let total = counts.filter_map(Value::as_u64).sum::<u64>() + failed.len() as u64;
            assert!(
                json["packed"].is_null() || json["matched"] == total,
                "{json}"
            );
        }
        json
    }
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(relative)
    }

    /// Creates a file, and its directories.
    pub fn write(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn append(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        std::io::Write::write_all(&mut self.open_for_append(relative), content.as_ref()).unwrap();
    }

    pub fn open_for_append(&self, relative: impl AsRef<Path>) -> fs::File {
        let mut options = fs::File::options();
        options
            .create(true)
            .append(true)
            .open(self.path(relative))
            .unwrap()
    }

    /// Sets a file's modification time to `age` ago.
    pub fn backdate(&self, relative: impl AsRef<Path>, age: Duration) {
        let file = fs::File::open(self.path(relative)).unwrap();
        file.set_modified(SystemTime::now() - age).unwrap();
    }

    #[track_caller]
    pub fn read(&self, relative: impl AsRef<Path>) -> String {
        fs::read_to_string(self.path(relative)).unwrap()
    }

    /// What `ls` shows in a directory.
    #[track_caller]
    pub fn ls(&self, relative: impl AsRef<Path>) -> Vec<String> {
        let mut names = self.ls_all(relative);
        names.retain(|name| !name.starts_with('.'));
        names
    }

    #[track_caller]
    pub fn ls_all(&self, relative: impl AsRef<Path>) -> Vec<String> {
        let entries = fs::read_dir(self.path(relative)).unwrap();
        let name = |entry: fs::DirEntry| entry.file_name().to_string_lossy().into_owned();
        let mut names: Vec<_> = entries.map(|entry| name(entry.unwrap())).collect();
        names.sort();
        names
    }

    /// Every file below a directory, hidden ones too, with its content.
    pub fn tree(&self, relative: impl AsRef<Path>) -> BTreeMap<PathBuf, Vec<u8>> {
        let root = self.path(relative);
        let entries = walkdir::WalkDir::new(&root).into_iter().flatten();
        let files = entries.filter(|entry| entry.file_type().is_file());
        let file = |path: &Path| match fs::read(path) {
            // A running watcher renames its unfinished files.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => None,
            content => Some((path.strip_prefix(&root).unwrap().into(), content.unwrap())),
        };
        files.filter_map(|entry| file(entry.path())).collect()
    }

    /// The files below a directory that Hadoop would read.
    pub fn visible(&self, relative: impl AsRef<Path>) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut tree = self.tree(relative);
        tree.retain(|path, _| {
            !path
                .iter()
                .any(|name| name.to_string_lossy().starts_with(['.', '_']))
        });
        tree
    }

    /// The lines of the visible files, sorted, for each directory that has any.
    pub fn rows(&self, relative: impl AsRef<Path>) -> BTreeMap<PathBuf, Vec<String>> {
        let mut rows = BTreeMap::<PathBuf, Vec<String>>::new();
        for (path, content) in self.visible(relative) {
            let lines = rows.entry(path.parent().unwrap().into()).or_default();
            lines.extend(String::from_utf8_lossy(&content).lines().map(String::from));
        }
        rows.values_mut().for_each(|lines| lines.sort());
        rows
    }

    /// The lines of all the visible files, sorted.
    pub fn lines(&self, relative: impl AsRef<Path>) -> Vec<String> {
        let mut lines: Vec<_> = self.rows(relative).into_values().flatten().collect();
        lines.sort();
        lines
    }

    /// The binary, with `arguments` split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_combiner"));
        command
            .args(arguments.split_whitespace())
            .current_dir(self.0.path());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> Ran {
        self.run(arguments).exits(0)
    }

    /// Runs a shell script, in which `combiner` is the binary.
    pub fn shell(&self, script: &str) -> Ran {
        let binary = Path::new(env!("CARGO_BIN_EXE_combiner")).parent().unwrap();
        let path = format!("{}:{}", binary.display(), std::env::var("PATH").unwrap());
        let mut shell = Command::new("bash");
        shell
            .args(["-ec", script])
            .env("PATH", path)
            .current_dir(self.0.path());
        shell.output().unwrap().into()
    }
}

/// `count` lines that no other `label` has.
pub fn numbered_lines(label: impl std::fmt::Display, count: usize) -> String {
    (0..count)
        .map(|line| format!("{label} line {line}\n"))
        .collect()
}
