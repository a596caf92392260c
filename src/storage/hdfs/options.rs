//! What a caller can say about HDFS.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::config::Config;
use crate::Result;

/// How to reach HDFS, beyond what `HADOOP_CONF_DIR` says.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HdfsOptions {
    /// The Kerberos principal to act as, instead of the ticket cache's default.
    pub principal: Option<String>,
    /// A keytab that holds the principal's key.
    pub keytab: Option<PathBuf>,
    /// Hadoop settings that override the files, as `-Dkey=value` does.
    pub settings: Vec<(String, String)>,
}

impl HdfsOptions {
    /// `fs.defaultFS`, where Hadoop looks for a path that has no scheme.
    pub fn default_file_system(&self) -> Result<Option<String>> {
        let config = Config::load(&self.settings)?;
        Ok(config.get("fs.defaultFS").map(String::from))
    }

    /// The settings of the files with the overrides, for a process that has neither.
    pub(crate) fn all_settings(&self) -> Result<Vec<(String, String)>> {
        let config = Config::load(&self.settings)?;
        let all = config.below("");
        Ok(all.map(|(k, v)| (k.to_owned(), v.to_owned())).collect())
    }
}
