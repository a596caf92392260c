//! What a caller can ask of a run on a cluster.

use std::path::PathBuf;

/// How to run on a cluster. Job settings such as the queue come from
/// [`HdfsOptions::settings`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MapReduce {
    /// The most maps in a job; 20 by default.
    pub maps: Option<usize>,
    /// The Hadoop Streaming jar; by default the one under `HADOOP_HOME`.
    pub streaming_jar: Option<PathBuf>,
    /// The `combiner` of this version that the nodes run; by default the running program.
    pub binary: Option<PathBuf>,
}
