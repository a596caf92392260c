//! Where outputs go. Each destination implements [`Destination`](crate::run::Destination).

mod commit;
pub mod directory;
pub mod mirror;

pub use commit::NestedLedgers;
