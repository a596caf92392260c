//! The commands, and the flags that several of them share. Help, the man page and completions
//! are all made from these definitions.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use combiner::{HdfsOptions, Selection};

use super::copy::CopyArgs;
use super::engine::MapArgs;
use super::flume::FlumeArgs;
use super::inspect::{ExtractArgs, ListArgs, VerifyArgs};
use super::pack::PackArgs;
use super::slurper::SlurperArgs;
use super::survey::SurveyArgs;
use super::values;
use super::watch::WatchArgs;

const EXAMPLES: &str = "\
Packs small files into large ones, on local disk and HDFS:
  combiner -size 64 -path in -name \"*.log\" -opath out -a
  combiner -size 128 -path hdfs:///warehouse/events -a --in-place --min-age 1h";

const ENDING: &str = "\
Every long flag works with one dash or two. Any path may be a file:, hdfs: or viewfs: URI.

Exit status: 0 done, or nothing to do; 1 the run or some file failed; 2 wrong usage; 3 another \
run holds the lock.";

#[derive(Parser)]
#[command(
    name = "combiner",
    version,
    about = EXAMPLES,
    after_long_help = ENDING,
    override_usage = "combiner [FLAGS] -path PATH  |  combiner COMMAND ...",
    arg_required_else_help = true,
    args_conflicts_with_subcommands = true,
    disable_help_subcommand = true,
    max_term_width = 100
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub pack: PackArgs,
    #[command(flatten)]
    pub common: Common,
}

impl Cli {
    /// Parses the arguments, or prints help or an error and exits.
    pub fn from_arguments(arguments: Vec<OsString>) -> Self {
        let mut command = Self::command();
        if arguments.iter().skip(1).all(|word| word == "-h") {
            // Left to `--help`, so that the summary fits in 24 lines.
            for name in ["flume", "slurper", "completions", "man"] {
                command = command.mut_subcommand(name, |rare| rare.hide(true));
            }
        }
        let matches = command.get_matches_from(arguments);
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Copy file for file, as DistCp does
    Copy(Box<CopyArgs>),
    /// Check outputs against their checksums
    Verify(VerifyArgs),
    /// Show which source is in which output
    Ls(ListArgs),
    /// Restore sources from outputs
    Extract(ExtractArgs),
    /// Pack files as they arrive
    Watch(Box<WatchArgs>),
    /// Run a Flume agent of spooldir sources and HDFS sinks
    Flume(FlumeArgs),
    /// Run an HDFS-Slurper configuration
    Slurper(SlurperArgs),
    /// Show where the small files are
    Survey(SurveyArgs),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the man page
    Man,
    #[command(hide = true)]
    Map(MapArgs),
}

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
        HdfsOptions {
            principal: self.principal.clone(),
            keytab: self.keytab.clone(),
            settings: self.properties.clone(),
        }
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
}

impl FilterArgs {
    pub fn select(self, paths: Vec<OsString>, recursive: bool) -> Selection {
        Selection {
            paths,
            names: self.names.names,
            exclude: self.exclude,
            recursive,
            hidden: self.hidden,
            min_age: self.min_age,
            max_age: self.max_age,
        }
    }
}

/// One page, with a section for each command.
pub fn write_man_page(out: &mut dyn Write) -> io::Result<()> {
    let command = Cli::command()
        .about("pack small files into large ones")
        .long_about(EXAMPLES);
    clap_mangen::Man::new(command.clone()).render(out)?;
    for subcommand in command.get_subcommands().filter(|sub| !sub.is_hide_set()) {
        let name = format!("combiner {}", subcommand.get_name());
        let mut page = Vec::new();
        let man = clap_mangen::Man::new(subcommand.clone().bin_name(&name));
        man.render_synopsis_section(&mut page)?;
        man.render_description_section(&mut page)?;
        man.render_options_section(&mut page)?;
        let page = String::from_utf8_lossy(&page).replace("\n.SH ", "\n.SS ");
        write!(out, ".SH \"{}\"\n{page}", name.to_uppercase())?;
    }
    Ok(())
}
