//! The commands. Help, the man page and completions are all made from these definitions.

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use super::compat::flume::FlumeArgs;
use super::compat::slurper::SlurperArgs;
use super::copy::CopyArgs;
use super::engine::MapArgs;
use super::flags::Common;
use super::inspect::{ExtractArgs, ListArgs, VerifyArgs};
use super::pack::{CompactArgs, PackArgs};
use super::survey::SurveyArgs;
use super::watch::WatchArgs;

const EXAMPLES: &str = "\
Packs small files into large ones, on local disk and HDFS:
  combiner -size 64 -path in -name \"*.log\" -opath out -a
  combiner compact hdfs:///warehouse/events --min-age 1h";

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
            for name in ["ls", "flume", "slurper", "completions", "man"] {
                command = command.mut_subcommand(name, |rare| rare.hide(true));
            }
        }
        let matches = command.get_matches_from(arguments);
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Merge each directory's small files in place, and remove them
    Compact(Box<CompactArgs>),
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
