//! CSV and TSV. Only the first rows are parsed into cells; after them only quotes are followed.

mod cells;
mod evidence;
mod line_ends;
mod quotes;
mod settle;
mod signature;
mod survey;
mod table;

pub use line_ends::put_back;
pub use quotes::Rows;
pub use settle::Set;
pub use signature::{fits, is_blank, is_settled};
pub use table::{Table, examine};
