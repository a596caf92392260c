//! The flags that several commands share.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use combiner::{HdfsOptions, Selection};

use super::values;

#[derive(Args)]
pub struct Common {
    /// Print one machine-readable summary
    #[arg(
        long,
        global = true,
        hide_short_help = true,
        help_heading = "Reporting"
    )]
    pub json: bool,
    /// Print errors only
    #[arg(
        short,
        long,
        global = true,
        hide_short_help = true,
        help_heading = "Reporting"
    )]
    pub quiet: bool,
    /// Log in to Kerberos as this principal, in place of the ticket cache
    #[arg(long, global = true, hide_short_help = true, help_heading = "HDFS")]
    #[arg(value_name = "NAME", requires = "keytab")]
    principal: Option<String>,
    /// The keytab of --principal
    #[arg(long, global = true, hide_short_help = true, help_heading = "HDFS")]
    #[arg(value_name = "FILE", requires = "principal")]
    keytab: Option<PathBuf>,
    /// Set a Hadoop property, as in -Ddfs.replication=2
    #[arg(
        short = 'D',
        global = true,
        hide_short_help = true,
        help_heading = "HDFS"
    )]
    #[arg(value_name = "KEY=VALUE", value_parser = values::property)]
    pub properties: Vec<(String, String)>,
}

impl Common {
    pub fn hdfs(&self) -> HdfsOptions {
        let mut hdfs = HdfsOptions::default();
        hdfs.principal = self.principal.clone();
        hdfs.keytab = self.keytab.clone();
        hdfs.settings = self.properties.clone();
        hdfs
    }
}

#[derive(Args)]
pub struct ErrorDirArgs {
    /// Move damaged files here, each with its reason [default: report them, and leave them]
    #[arg(long, value_name = "DIR", hide_short_help = true)]
    pub error_dir: Option<OsString>,
}

#[derive(Args)]
pub struct NameArgs {
    /// Take only names that match this quoted glob; repeatable
    #[arg(long = "name", value_name = "GLOB", allow_hyphen_values = true)]
    pub names: Vec<String>,
}

#[derive(Args)]
pub struct FilterArgs {
    #[command(flatten)]
    names: NameArgs,
    /// Pass over files and directories whose names match this quoted glob; repeatable
    #[arg(long, value_name = "GLOB", allow_hyphen_values = true)]
    #[arg(hide_short_help = true, help_heading = "Selection")]
    exclude: Vec<String>,
    /// Also take names that start with . or _, and unfinished uploads such as *.tmp
    #[arg(long, hide_short_help = true, help_heading = "Selection")]
    hidden: bool,
    /// Take only files last modified at least this long ago, as in 90s, 15m, 1h or 7d
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    #[arg(hide_short_help = true, help_heading = "Selection")]
    min_age: Option<Duration>,
    /// Take only files last modified at most this long ago
    #[arg(long, value_name = "TIME", value_parser = values::duration)]
    #[arg(hide_short_help = true, help_heading = "Selection")]
    max_age: Option<Duration>,
    /// Take only directories that have a file of this name, such as _SUCCESS, or whose table has
    #[arg(
        long,
        value_name = "NAME",
        hide_short_help = true,
        help_heading = "Selection"
    )]
    wait_for: Option<OsString>,
}

impl FilterArgs {
    pub fn select(self, paths: Vec<OsString>, recursive: bool) -> Selection {
        let mut selection = Selection::default();
        selection.paths = paths;
        selection.names = self.names.names;
        selection.exclude = self.exclude;
        selection.recursive = recursive;
        selection.hidden = self.hidden;
        selection.min_age = self.min_age;
        selection.max_age = self.max_age;
        selection.wait_for = self.wait_for;
        selection
    }
}
