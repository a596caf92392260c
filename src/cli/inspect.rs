//! `verify`, `ls` and `extract`.

use std::ffi::OsString;
use std::io::Write;

use clap::Args;
use combiner::{Error, ErrorKind, ExtractTo, Listed, Result, Stores, show};

use super::console::{Console, complain};
use super::flags::NameArgs;

#[derive(Args)]
pub struct VerifyArgs {
    /// An output directory, or one output
    out: OsString,
}

#[derive(Args)]
pub struct ListArgs {
    /// An output directory, or one output
    out: OsString,
    #[command(flatten)]
    names: NameArgs,
}

#[derive(Args)]
pub struct ExtractArgs {
    #[command(flatten)]
    from: ListArgs,
    /// The directory to restore into, or - to print the sources
    #[arg(long, value_name = "DIR")]
    to: OsString,
}

pub fn verify(args: &VerifyArgs, stores: &Stores, console: &Console) -> Result<bool> {
    let found = combiner::verify(&args.out, stores, &console.control)?;
    console.problems(&found.warnings, []);
    for damage in &found.damaged {
        let sources = damage
            .sources
            .iter()
            .map(|source| format!("\n  damaged source: {source}"));
        let sources: String = sources.collect();
        complain(
            "error",
            format_args!("{}: {}{sources}", damage.output, damage.problem),
        );
    }
    console.result(&found, |out| {
        let verdict = match found.damaged.len() {
            0 => "all intact".into(),
            count => format!("{count} damaged"),
        };
        let (outputs, size) = (
            show::count(found.outputs, "output"),
            show::size(found.bytes),
        );
        writeln!(
            out,
            "Checked {outputs} ({size}) of {}: {verdict}.",
            show::count(found.sources, "source")
        )?;
        if found.taken > 0 {
            let taken = show::count(found.taken, "output");
            writeln!(
                out,
                "Not checked: {taken} that a watcher delivered, now elsewhere or replaced."
            )?;
        }
        Ok(())
    })?;
    Ok(found.damaged.is_empty())
}

pub fn list(args: &ListArgs, stores: &Stores, console: &Console) -> Result<bool> {
    let mut out = console.stdout();
    let mut first = true;
    let mut row = |listed: Listed| {
        if console.json {
            out.write_all(if std::mem::take(&mut first) {
                b"[\n"
            } else {
                b",\n"
            })?;
            return Ok(serde_json::to_writer(&mut out, &listed)?);
        }
        let (output, source) = (show::name(&listed.output), show::name(&listed.source));
        let part = if listed.whole { "" } else { "\tpart" };
        writeln!(
            out,
            "{output}\t{}\t{}\t{source}{part}",
            listed.offset, listed.length
        )
    };
    let (names, control) = (&args.names.names, &console.control);
    combiner::list(&args.out, names, stores, control, |listed| Ok(row(listed)?))?;
    if console.json {
        out.write_all(if first { b"[]\n" } else { b"\n]\n" })?;
    }
    out.flush()?;
    Ok(true)
}

pub fn extract(args: &ExtractArgs, stores: &Stores, console: &Console) -> Result<bool> {
    let printing = args.to == "-";
    if printing && console.json {
        return Err(Error::new(
            ErrorKind::Usage,
            "--to - and --json would both print to stdout",
        ));
    }
    let mut stdout = printing.then(|| console.stdout());
    let to = match &mut stdout {
        Some(stream) => ExtractTo::Stream(stream),
        None => ExtractTo::Dir(&args.to),
    };
    let ListArgs { out, names } = &args.from;
    let done = combiner::extract(out, &names.names, to, stores, &console.control)?;
    stdout.iter_mut().try_for_each(Write::flush)?;
    console.problems(&done.warnings, &done.failed);
    if done.files + done.already_there == 0 && done.failed.is_empty() && !names.names.is_empty() {
        return Err(Error::new(
            ErrorKind::NotFound,
            "no packed source matches -name",
        ));
    }
    if !printing {
        console.result(&done, |out| {
            write!(
                out,
                "Restored {} ({})",
                show::count(done.files, "file"),
                show::size(done.bytes)
            )?;
            match done.already_there {
                0 => writeln!(out, "."),
                count => writeln!(out, "; {} already there.", show::count(count, "file")),
            }
        })?;
    }
    Ok(done.failed.is_empty())
}
