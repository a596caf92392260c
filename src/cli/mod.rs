//! Flags, progress and summaries. All the work is done through the library's public API.

mod args;
mod compat;
mod console;
mod copy;
mod dashes;
mod engine;
mod flags;
mod inspect;
mod log;
mod metrics;
mod pack;
mod process;
mod report;
mod status;
mod summary;
mod survey;
mod values;
mod watch;

use std::process::ExitCode;

use clap::CommandFactory;
use combiner::Stores;

use args::{Cli, Command};
use compat::{flume, slurper};
use console::Console;
use status::{WRONG_USAGE, exit_status};

pub fn main() -> ExitCode {
    process::hide_handled_panics();
    let cli = match dashes::rewrite(std::env::args_os(), &Cli::command()) {
        Ok(arguments) => Cli::from_arguments(arguments),
        Err(message) => {
            console::complain("error", message);
            return WRONG_USAGE.into();
        }
    };
    let (console, stores) = (Console::new(&cli.common), Stores::new(cli.common.hdfs()));
    let result = match cli.command {
        None => pack::run(cli.pack, &stores, &console),
        Some(Command::Compact(args)) => pack::run(args.into_pack(), &stores, &console),
        Some(Command::Copy(args)) => copy::run(&args, &cli.common.properties, &stores, &console),
        Some(Command::Verify(args)) => inspect::verify(&args, &stores, &console),
        Some(Command::Ls(args)) => inspect::list(&args, &stores, &console),
        Some(Command::Extract(args)) => inspect::extract(&args, &stores, &console),
        Some(Command::Watch(args)) => watch::run(*args, &stores, &console),
        Some(Command::Flume(args)) => flume::run(args, cli.common.hdfs(), &console),
        Some(Command::Slurper(args)) => slurper::run(&args, &stores, &console),
        Some(Command::Survey(args)) => survey::run(args, &stores, &console),
        Some(Command::Completions { shell }) => console
            .print(|out| {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "combiner", &mut script);
                out.write_all(&script)
            })
            .map(|()| true),
        Some(Command::Map(args)) => engine::run_map(&args, &console),
        Some(Command::Man) => console.print(args::write_man_page).map(|()| true),
    };
    console.conclude(&result);
    exit_status(&result).into()
}
