//! Writing on a Hadoop cluster: a second way to run a plan. Scanning, planning and committing stay
//! with the process that the user started, the driver.
//!
//! The driver [`cut`]s the tasks into shards and puts them in a [`spool`] on HDFS. The maps of one
//! [`streaming`] job each run a [`worker`], which takes shards and writes hidden outputs with the
//! ordinary writer. The [`driver`] delivers the results in plan order.

mod cut;
mod driver;
mod engine;
mod leftovers;
mod options;
mod spool;
mod streaming;
mod wire;
mod worker;

pub use engine::Engine;
pub use options::MapReduce;
pub use spool::is_spool;
pub use worker::run_map;
