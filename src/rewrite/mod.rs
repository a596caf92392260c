//! Filling outputs under hidden names: by joining sources on this machine, or on YARN. Nothing here
//! makes an output visible.

mod estimate;
mod join;
mod mapreduce;
mod result;
mod rewriter;
mod settings;

pub use estimate::Estimate;
pub use join::{Writer, inspect, why_wait};
pub use mapreduce::{Engine, MapReduce, is_spool, run_map};
pub use result::{Member, Omission, Rewritten, Written};
pub use rewriter::{Deliver, Rewriter};
pub use settings::{Oversize, QUIET_PERIOD, Settings, Staging};
