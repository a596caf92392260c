//! The library's entry points. Each puts a listing, a planner and a destination together.

pub mod copy;
pub mod inspect;
pub mod pack;
mod route;
pub mod survey;
pub mod watch;
