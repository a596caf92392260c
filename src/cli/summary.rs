//! A packing run's summary for people, and the parts that a copy's shares with it.

use std::io::{self, Write};

use combiner::{Failure, PackOptions, Skipped, Sources, Summary, show};

/// How many files a summary names for each reason. `--json` has them all.
const NAMED: usize = 10;
/// A reason may quote its file, so there can be as many as there are files.
const REASONS: usize = 30;

pub fn write_summary(
    out: &mut dyn Write,
    summary: &Summary,
    options: &PackOptions,
) -> io::Result<()> {
    if summary.dry_run {
        for output in &summary.outputs {
            let (files, size) = (show::count(output.files, "file"), show::size(output.bytes));
            writeln!(out, "{}: {files}, {size}", output.path)?;
            write_some(out, &output.sources)?;
        }
    }
    writeln!(out, "{}", headline(summary, options))?;
    if summary.already_packed > 0 && summary.packed > 0 {
        writeln!(
            out,
            "Already packed: {}",
            show::count(summary.already_packed, "file")
        )?;
    }
    if summary.disposed > 0 {
        let done = match &options.sources {
            _ if summary.trashed => "moved to the trash",
            Some(Sources::Move(_)) => "moved",
            Some(Sources::Rename(_)) => "renamed",
            _ => "deleted",
        };
        let tense = if summary.dry_run { "to be " } else { "" };
        writeln!(
            out,
            "Sources {tense}{done}: {}",
            show::count(summary.disposed, "file")
        )?;
    }
    write_left_out(out, &summary.skipped, &summary.failed)?;
    if !summary.refused.is_empty() {
        writeln!(
            out,
            "Refused: {}",
            show::count(summary.refused.len() as u64, "table")
        )?;
    }
    (summary.notes.iter()).try_for_each(|note| writeln!(out, "Note: {note}"))
}

pub fn write_left_out(
    out: &mut dyn Write,
    skipped: &[Skipped],
    failed: &[Failure],
) -> io::Result<()> {
    let (shown, others) = skipped.split_at(skipped.len().min(REASONS));
    for skipped in shown {
        writeln!(
            out,
            "Skipped {}: {}",
            show::count(skipped.files, "file"),
            skipped.reason
        )?;
        write_some(out, &skipped.paths)?;
    }
    if !others.is_empty() {
        let files = show::count(others.iter().map(|other| other.files).sum(), "file");
        writeln!(out, "Skipped {files} for other reasons (--json lists them)")?;
    }
    if !failed.is_empty() {
        writeln!(out, "Failed: {}", show::count(failed.len() as u64, "file"))?;
    }
    Ok(())
}

fn headline(summary: &Summary, options: &PackOptions) -> String {
    let already = show::count(summary.already_packed, "file");
    match (
        summary.outputs.len() as u64,
        summary.matched,
        summary.already_packed,
    ) {
        (0, 0, _) => "No file matches.".into(),
        (0, _, 0) if options.in_place => "Nothing to compact.".into(),
        (0, _, 0) => "Nothing was packed.".into(),
        (0, ..) if summary.disposed > 0 => format!("Nothing new: {already} already packed."),
        (0, ..) => format!("Nothing new: {already} already packed. --overwrite packs them again."),
        (outputs, ..) => {
            let written: u64 = summary.outputs.iter().map(|output| output.bytes).sum();
            let fill = summary.cap.map(|cap| {
                let percent = 100.0 * written as f64 / (cap as f64 * outputs as f64);
                format!(", {percent:.0}% full")
            });
            format!(
                "{} {} ({}) into {} ({}{}).",
                if summary.dry_run {
                    "Would pack"
                } else {
                    "Packed"
                },
                show::count(summary.packed, "file"),
                show::size(summary.packed_bytes),
                show::count(outputs, "output"),
                show::size(written),
                fill.unwrap_or_default(),
            )
        }
    }
}

pub fn write_some(out: &mut dyn Write, paths: &[String]) -> io::Result<()> {
    (paths.iter().take(NAMED)).try_for_each(|path| writeln!(out, "  {path}"))?;
    match paths.len().saturating_sub(NAMED) {
        0 => Ok(()),
        more => writeln!(out, "  and {more} more (--json lists them)"),
    }
}
