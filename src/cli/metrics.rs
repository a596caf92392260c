//! `--metrics-file`: Prometheus text for the node exporter's textfile collector.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::Path;
use std::time::Duration;

use combiner::{Error, ErrorKind, Result, Summary, show};

/// A gauge's name after `combiner_`, its help text, and its value.
pub type Sample = (&'static str, &'static str, f64);

pub fn of_run(summary: Option<&Summary>, status: u8, elapsed: Duration) -> Vec<Sample> {
    let now = jiff::Timestamp::now().as_second();
    let mut samples = vec![
        (
            "last_run_timestamp_seconds",
            "When the last run ended.",
            now as f64,
        ),
        (
            "last_run_duration_seconds",
            "How long it took.",
            elapsed.as_secs_f64(),
        ),
        (
            "last_run_exit_status",
            "Its exit status; 0 is success.",
            status.into(),
        ),
    ];
    if let Some(run) = summary {
        let counts = [
            ("files_packed", "Sources packed.", run.packed),
            (
                "files_already_packed",
                "Sources that earlier runs packed.",
                run.already_packed,
            ),
            ("files_skipped", "Sources left alone.", run.skipped_files()),
            (
                "files_failed",
                "Sources that could not be packed.",
                run.failed.len() as u64,
            ),
            (
                "files_disposed",
                "Sources deleted, moved or renamed.",
                run.disposed,
            ),
            (
                "packed_bytes",
                "The size of the sources packed.",
                run.packed_bytes,
            ),
            (
                "outputs_written",
                "Outputs written.",
                run.outputs.len() as u64,
            ),
        ];
        samples.extend(counts.map(|(name, help, count)| (name, help, count as f64)));
    }
    samples
}

/// Replaces `file` in one step, so that the exporter never reads half of it. The `path` label
/// keeps the series of several jobs apart.
pub fn write(file: &Path, paths: &[OsString], samples: &[Sample]) -> Result<()> {
    let label = show::name(paths.join(" ".as_ref()))
        .replace('\\', r"\\")
        .replace('"', "\\\"");
    let mut text = String::new();
    for (name, help, value) in samples {
        let name = format!("combiner_{name}");
        let _ = writeln!(
            text,
            "# HELP {name} {help}\n# TYPE {name} gauge\n{name}{{path=\"{label}\"}} {value}"
        );
    }
    let staged = file.with_added_extension(format!("{}.tmp", std::process::id()));
    let written = std::fs::write(&staged, text).and_then(|()| std::fs::rename(&staged, file));
    written.map_err(|error| {
        let _ = std::fs::remove_file(&staged);
        Error::new(
            ErrorKind::Io,
            format!("cannot write {}: {error}", show::name(file)),
        )
    })
}
