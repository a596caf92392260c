//! Flume's and HDFS-Slurper's configuration files, translated into options.

pub mod flume;
mod properties;
mod script;
pub mod slurper;
