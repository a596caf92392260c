//! Slurper's scripts: a URI goes in on stdin, and another comes out. No shell is involved.

use std::ffi::OsStr;
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use combiner::storage::Location;
use combiner::{Error, ErrorKind, Result, Step, show};
use rustix::process::{Pid, Signal, kill_process_group};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const LONGEST_ANSWER: u64 = 16 << 10;

pub fn has_scheme(uri: &[u8]) -> bool {
    ["file:/", "hdfs:/", "viewfs:/"]
        .iter()
        .any(|scheme| uri.starts_with(scheme.as_bytes()))
}

pub fn step(line: &str) -> Result<Step, &'static str> {
    let words = shlex::split(line).filter(|words| !words.is_empty());
    let words = words.ok_or("a quote is not closed")?;
    Ok(Arc::new(move |file| ask(&words, file)))
}

fn ask(words: &[String], file: &Location) -> Result<std::ffi::OsString> {
    let script = show::name(&words[0]);
    let bad = |cause: String| Error::new(ErrorKind::BadData, format!("{script} {cause}"));
    let uri = file.uri();
    if uri.as_bytes().contains(&b'\n') {
        return Err(bad("cannot be given a name with a line break".into()));
    }
    let scheme: &[u8] = if uri.as_bytes().starts_with(b"/") {
        b"file:"
    } else {
        b""
    };
    // A script that cannot be started is no fault of the file.
    let ran = execute(words, &[scheme, uri.as_bytes(), b"\n"].concat());
    let ran =
        ran.map_err(|error| Error::new(ErrorKind::Io, format!("cannot run {script}: {error}")))?;
    let (status, answer) =
        ran.ok_or_else(|| bad(format!("took more than {}", show::duration(TIME_LIMIT))))?;
    let answer = OsStr::from_bytes(answer.trim_ascii());
    match answer.as_bytes() {
        _ if !status.success() => Err(bad(format!("failed with {status}"))),
        uri if has_scheme(uri) && !uri.contains(&b'\n') => Ok(answer.to_owned()),
        _ => Err(bad(format!(
            "printed '{}', which is not one URI with a scheme",
            show::name(answer)
        ))),
    }
}

/// `None` if it took too long. Files stand in for pipes, which a script's children could keep open.
fn execute(words: &[String], input: &[u8]) -> io::Result<Option<(ExitStatus, Vec<u8>)>> {
    let (mut stdin, mut stdout) = (tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .stdin(stdin)
        .stdout(stdout.try_clone()?);
    let mut child = command.process_group(0).spawn()?;
    let (group, (sender, ended)) = (Pid::from_child(&child), mpsc::channel());
    std::thread::spawn(move || sender.send(child.wait()));
    let Ok(status) = ended.recv_timeout(TIME_LIMIT) else {
        let _ = kill_process_group(group, Signal::KILL);
        let _ = ended.recv();
        return Ok(None);
    };
    let mut answer = Vec::new();
    stdout.rewind()?;
    stdout.take(LONGEST_ANSWER).read_to_end(&mut answer)?;
    Ok(Some((status?, answer)))
}
