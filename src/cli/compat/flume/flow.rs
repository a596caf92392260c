//! What an agent's file comes down to.

use combiner::{HdfsOptions, WatchOptions};

use super::markers::Markers;

/// One source, and the sink that its events reach.
#[derive(Default)]
pub struct Flow {
    pub options: WatchOptions,
    pub hdfs: HdfsOptions,
    pub markers: Option<Markers>,
    /// How the settings were understood.
    pub lines: Vec<String>,
}
