//! A directory of outputs with a ledger: the destination of packing, compacting and watching.

mod archive;
mod copies;
mod delivery;
mod describe;
mod destination;
mod disposal;
mod earlier;
mod ending;
mod exports;
mod missing;
mod options;
mod output_dirs;
mod overwrite;
mod preview;
mod publish;
mod recall;
mod recognise;
mod refusals;
mod reject;
mod replace;
mod review;
mod rotation;
mod select;
mod set_aside;

pub use archive::Archive;
pub use copies::CopyRule;
pub use delivery::{Delivery, DeliveryState};
pub use destination::Directory;
pub use options::{DirectoryOptions, OutputNames, Rerun, Scope, Sources};
pub use preview::Preview;
pub use recall::FromLedger;
pub use reject::leave_reason;
