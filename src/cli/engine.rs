//! The flags of `--engine mapreduce`, and the hidden command that its maps run.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use combiner::{MapReduce, Result};

use super::console::Console;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Engine {
    Local,
    Mapreduce,
}

#[derive(Args)]
pub struct EngineArgs {
    /// Write on this machine, or on the cluster's nodes with Hadoop Streaming [default: local]
    #[arg(long, hide_short_help = true, help_heading = "Cluster")]
    engine: Option<Engine>,
    /// The Hadoop Streaming jar [default: the one under HADOOP_HOME]
    #[arg(long, value_name = "FILE", requires = "engine")]
    #[arg(hide_short_help = true, help_heading = "Cluster")]
    streaming_jar: Option<PathBuf>,
    /// A build of this version for the nodes [default: this program]
    #[arg(long, value_name = "FILE", requires = "engine")]
    #[arg(hide_short_help = true, help_heading = "Cluster")]
    node_binary: Option<PathBuf>,
}

impl EngineArgs {
    pub fn options(&self, maps: Option<usize>) -> Option<MapReduce> {
        (self.engine == Some(Engine::Mapreduce)).then(|| {
            let mut engine = MapReduce::default();
            engine.maps = maps;
            engine.streaming_jar = self.streaming_jar.clone();
            engine.binary = self.node_binary.clone();
            engine
        })
    }
}

#[derive(Args)]
pub struct MapArgs {
    brief: PathBuf,
    map: usize,
}

pub fn run_map(args: &MapArgs, console: &Console) -> Result<bool> {
    combiner::run_map(&args.brief, args.map, &console.control).map(|()| true)
}
