//! Delimited tables: CSV, TSV, and any other text that shows a header.
//!
//! Only the first and last rows are parsed into cells. The others are counted and checked by their
//! quotes and separators.

mod cells;
mod evidence;
mod examine;
mod line_ends;
mod logs;
mod names;
mod preamble;
mod quotes;
mod rows;
mod settle;
mod signature;
mod survey;
mod table;
mod trailer;
mod values;
mod whole_rows;

pub use cells::excerpt;
pub use examine::examine;
pub use line_ends::put_back;
pub use settle::Neighbours;
pub use signature::{Heading, Signature};
pub use table::Table;
pub use trailer::is_like_data;
pub use whole_rows::Rows;
