//! The real binary against real HDFS. Hadoop's own client sets the scene and judges the result.

#[path = "../support/cluster.rs"]
mod cluster;
#[path = "../support/running.rs"]
mod running;

mod backend;
mod copy;
mod failures;
mod kerberos;
mod pack;
mod scene;
mod tidy;
mod watch;
