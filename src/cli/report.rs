//! `--report`, which packing and copying share.

use std::ffi::OsString;

use clap::Args;
use combiner::{Control, Report, ReportOptions, Result, Stores};

#[derive(Args, Default)]
#[command(next_help_heading = "Reporting")]
pub struct ReportArgs {
    /// Write two tables for Hive here, of the files planned and of what became of them
    #[arg(long = "report", value_name = "DIR", hide_short_help = true)]
    pub report_dir: Option<OsString>,
    /// The tables' partition for this run [default: the time]
    #[arg(
        long,
        value_name = "ID",
        requires = "report_dir",
        hide_short_help = true
    )]
    #[arg(allow_hyphen_values = true)]
    run_id: Option<String>,
    /// The database that the report's SQL declares the tables in
    #[arg(
        long,
        value_name = "NAME",
        requires = "report_dir",
        hide_short_help = true
    )]
    report_database: Option<String>,
}

impl ReportArgs {
    /// Does `work`, and reports it however it ends. A dry run writes no report.
    pub fn around<T>(
        &self,
        dry_run: bool,
        stores: &Stores,
        control: &Control,
        work: impl FnOnce(&Control) -> Result<T>,
    ) -> Result<T> {
        let Some(dir) = self.report_dir.clone().filter(|_| !dry_run) else {
            return work(control);
        };
        let mut options = ReportOptions::default();
        options.dir = dir;
        options.run_id = self.run_id.clone();
        options.database = self.report_database.clone();
        let (report, mut control) = (Report::create(&options, stores)?, control.clone());
        control.on_file.push(report.listener());
        let (done, finished) = (work(&control), report.finish());
        done.and_then(|done| finished.map(|()| done))
    }
}
