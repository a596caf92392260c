//! `--engine mapreduce` on real YARN, held against a single machine, and the batches it works in.

#[path = "../support/cluster.rs"]
mod cluster;
#[path = "../support/mod.rs"]
mod support;

mod batches;
mod faults;
mod results;
mod site;
