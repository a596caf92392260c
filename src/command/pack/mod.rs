//! Packing, and compaction in place.

mod compaction;
mod job;
mod kinds;
mod options;
mod planner;
mod sections;
mod start;

pub use job::{IN_PLACE_CAP, Job, jobs};
pub use options::{PackOptions, Size, SmallBelow};
pub use planner::Packing;
pub use start::pack;
