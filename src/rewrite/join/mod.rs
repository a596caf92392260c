//! Joining sources into outputs on this machine, in parallel and under the memory budget.
//!
//! Each task has a lane, a thread that places sources in order. When there are fewer tasks than
//! threads, the spare threads read and encode ahead of the lanes.

mod attributes;
mod encoder;
mod fit;
mod lanes;
mod large;
mod load;
mod output;
mod pace;
mod place;
mod restart;
mod source;
mod task;
mod writer;

pub use lanes::run;
pub use source::{inspect, why_wait};
pub use writer::Writer;
