//! The one loop: what is pending, plan, rewrite, read back, commit.
//!
//! A command gives it a listing, a [`Planner`], a [`Rewriter`](crate::rewrite::Rewriter) and a
//! [`Destination`]. It knows none of them by name.

mod account;
mod batch;
mod contract;
mod read_back;
mod rounds;
mod summary;

pub use account::Account;
pub use contract::{
    Attempt, Batching, Change, Committed, Destination, Halt, Pending, Planner, Replanned,
};
pub use rounds::{Run, prepare};
pub use summary::{Failure, OutputSummary, Skipped, Summary};
