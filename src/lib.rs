//! Packs small files into large ones, on local disk and HDFS.

mod error;
pub mod format;
pub mod show;
mod spell;
pub mod storage;

pub use error::{Error, ErrorKind, Result};
