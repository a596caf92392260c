//! `survey`: its flags, and the histogram.

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Args;
use combiner::{HotSpot, Result, SmallBelow, Stores, Survey, SurveyOptions, show};
use indicatif::HumanCount;
use serde::Serialize;

use super::console::Console;
use super::flags::FilterArgs;
use super::values;

const BAR_WIDTH: u64 = 40;

#[derive(Args)]
pub struct SurveyArgs {
    /// Directories or quoted globs, searched to any depth
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<OsString>,
    /// The cap to reckon with [default: the block size, or 128 MB locally]
    #[arg(long, value_parser = values::bytes)]
    size: Option<u64>,
    /// Files under this size or share of -size are small
    #[arg(long, value_name = "SIZE", value_parser = values::small_below, default_value = "75%")]
    small_below: SmallBelow,
    /// How many tables and directories to show
    #[arg(long, value_name = "N", default_value = "10")]
    top: usize,
    #[command(flatten)]
    filter: FilterArgs,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    survey: Survey,
    command: Option<String>,
}

pub fn run(args: SurveyArgs, stores: &Stores, console: &Console) -> Result<bool> {
    let mut options = SurveyOptions::default();
    options.selection = args.filter.select(args.paths, true);
    options.size = args.size;
    options.small_below = args.small_below;
    let survey = combiner::survey(&options, stores, &console.control)?;
    let worthwhile = survey.files_saved > 0 && survey.refusal.is_none();
    let command = worthwhile.then(|| command(&options, &survey));
    let report = Report { survey, command };
    console.problems(&[], &report.survey.unlisted);
    console.result(&report, |out| write_report(out, &report, args.top))?;
    Ok(report.survey.unlisted.is_empty())
}

/// The command that compacts just the files that were surveyed.
fn command(options: &SurveyOptions, survey: &Survey) -> String {
    let size = |bytes: u64| match bytes % (1 << 20) {
        0 => (bytes >> 20).to_string(),
        _ => format!("{bytes}b"),
    };
    let selection = &options.selection;
    let mut command = format!("combiner -size {}", size(survey.cap));
    let mut add =
        |flag: &str, value: OsString| command += &format!(" {flag} {}", show::shell_word(value));
    (selection.paths.iter()).for_each(|path| add("-path", path.clone()));
    (selection.names.iter()).for_each(|glob| add("-name", glob.into()));
    (selection.exclude.iter()).for_each(|glob| add("--exclude", glob.into()));
    for (flag, age) in [
        ("--min-age", selection.min_age),
        ("--max-age", selection.max_age),
    ] {
        age.into_iter()
            .for_each(|age| add(flag, show::duration(age).into()));
    }
    if options.small_below != SmallBelow::default() {
        add("--small-below", size(survey.small_below).into());
    }
    command
        + if selection.hidden {
            " --hidden -a --in-place"
        } else {
            " -a --in-place"
        }
}

fn write_report(
    out: &mut dyn Write,
    Report { survey, command }: &Report,
    top: usize,
) -> io::Result<()> {
    writeln!(
        out,
        "{} ({}), of which {} under {}.\n",
        show::count(survey.files, "file"),
        show::size(survey.bytes),
        HumanCount(survey.small_files),
        show::size(survey.small_below)
    )?;
    let most = survey
        .histogram
        .iter()
        .map(|bucket| bucket.files)
        .max()
        .unwrap_or(0);
    let used = survey.histogram.iter().rposition(|bucket| bucket.files > 0);
    for bucket in &survey.histogram[..used.map_or(0, |last| last + 1)] {
        let label = bucket
            .below
            .map_or("larger".into(), |below| format!("< {}", show::size(below)));
        let bar = "█".repeat((bucket.files * BAR_WIDTH).div_ceil(most) as usize);
        let count = HumanCount(bucket.files).to_string();
        writeln!(
            out,
            "{}",
            format!("{:>10} {count:>11}  {bar}", label.replace(".0", "")).trim_end()
        )?;
    }
    if survey.tables.len() > 1 && survey.tables.len() < survey.directories.len() {
        write_ranking(out, "table", &survey.tables, top)?;
    }
    if !survey.directories.is_empty() {
        write_ranking(out, "directory", &survey.directories, top)?;
    }
    for refused in &survey.refused {
        writeln!(out, "\nRefused: {}.", refused.error)?;
    }
    if survey.directories.is_empty() {
        return writeln!(out, "\nCompaction would save no files.");
    }
    writeln!(
        out,
        "\nCompaction would save {} and {} in {}.",
        show::count(survey.files_saved, "file"),
        show::count(survey.objects_saved, "NameNode object"),
        show::count(survey.directories.len() as u64, "directory")
    )?;
    (survey.refusal.iter()).try_for_each(|refusal| writeln!(out, "But {refusal}."))?;
    command
        .iter()
        .try_for_each(|command| writeln!(out, "  {command}"))
}

fn write_ranking(out: &mut dyn Write, what: &str, spots: &[HotSpot], top: usize) -> io::Result<()> {
    writeln!(
        out,
        "\n{:>10} {:>11} {:>10}  {what}",
        "files", "would save", "size"
    )?;
    for spot in spots.iter().take(top) {
        let [files, saved] = [spot.files, spot.files_saved].map(|n| HumanCount(n).to_string());
        let size = show::size(spot.bytes);
        writeln!(out, "{files:>10} {saved:>11} {size:>10}  {}", spot.path)?;
    }
    Ok(())
}
