//! Packs small files into large ones, on local disk and HDFS, without losing or doubling a record.
//!
//! ```
//! use combiner::{Control, PackOptions, Size, Stores};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let scratch = tempfile::tempdir()?;
//! # let (logs, out) = (scratch.path().join("logs"), scratch.path().join("out"));
//! std::fs::create_dir(&logs)?;
//! std::fs::write(logs.join("a.log"), "one\n")?;
//! std::fs::write(logs.join("b.log"), "two")?;
//!
//! let mut options = PackOptions::default();
//! options.selection.paths = vec![logs.into()];
//! options.output = Some(out.clone().into());
//! options.size = Some(Size::Bytes(64 << 20));
//! let summary = combiner::pack(&options, &Stores::default(), &Control::default())?;
//!
//! assert!(summary.succeeded());
//! assert_eq!(std::fs::read_to_string(out.join("bigfile1"))?, "one\ntwo\n");
//! # Ok(())
//! # }
//! ```
//!
//! [`pack`] does the work, also in place. [`verify`], [`list`] and [`extract`] go over what it
//! wrote, and [`survey`] finds where it is needed. All of them block, print nothing, and reach
//! their files through [`Stores`].

mod access;
mod command;
mod control;
mod destination;
mod error;
mod format;
mod ledger;
mod memory;
mod names;
mod outcome;
mod plan;
mod read_back;
mod report;
mod rewrite;
mod run;
mod scan;
pub mod show;
mod spell;
pub mod storage;
mod threads;

pub use command::copy::copy;
pub use command::inspect::{Damage, ExtractTo, Extracted, Listed, Verified, extract, list, verify};
pub use command::pack::{PackOptions, Size, SmallBelow, pack};
pub use command::survey::{Bucket, HotSpot, Survey, SurveyOptions, survey};
pub use command::watch::{
    Backlog, Candidate, Clock, Copies, Event, Naming, Order, Pace, Step, WatchOptions, watch,
};
pub use control::{Control, FileEvent, FileListener, FileStatus, Progress};
pub use destination::directory::Sources;
pub use destination::mirror::{CopyOptions, CopySummary, Existing, Preserve};
pub use error::{Error, ErrorKind, Result};
pub use format::{Codec, EventOptions, EventValue, Format, FormatOptions, panic_is_handled};
pub use plan::Layout;
pub use report::{Log, Report, ReportOptions};
pub use rewrite::{MapReduce, Oversize, run_map};
pub use run::{Failure, OutputSummary, Skipped, Summary};
pub use scan::Selection;
pub use storage::{HdfsOptions, Stores};
