//! Parquet files: small row groups are re-encoded into large ones, and large ones are copied.
//!
//! The `parquet` crate decodes and encodes the values that [`transcode`] does not. Footers are
//! handled here, field by field.

mod arrow;
mod categories;
mod codec;
mod encodings;
mod field;
mod footer;
mod group;
mod hybrid;
mod levels;
mod merge;
mod nesting;
mod notes;
mod output;
mod pages;
mod recode;
mod schema;
mod signature;
mod statistics;
mod table;
mod thrift;
mod transcode;
mod values;

use std::sync::Arc;

use parquet::basic::CompressionCodec;

pub use pages::panic_is_handled;
pub use signature::Signature;

use super::{AnySignature, Units, unit};
use crate::Result;
use crate::format::{FormatOptions, Input, Merger, Piece};
use crate::memory::Lease;
use footer::Footer;
use table::OutputTable;
use table::of_parquet;

pub(super) struct RowGroups {
    footer: Footer,
    lease: Arc<Lease>,
    next: usize,
    codec: Option<CompressionCodec>,
    level: Option<i32>,
}

impl RowGroups {
    pub fn open(input: &Input, options: &FormatOptions, lease: Arc<Lease>) -> Result<Self> {
        Ok(Self {
            lease,
            footer: Footer::read(input, options)?,
            next: 0,
            codec: options.compress.map(codec::asked).transpose()?,
            level: options.level,
        })
    }
}

impl Units for RowGroups {
    fn signature(&self) -> Arc<AnySignature> {
        self.footer.table.signature.clone()
    }

    fn has_field_ids(&self) -> bool {
        self.footer.table.has_field_ids()
    }

    fn merger(&self, signature: &AnySignature) -> Result<Arc<dyn Merger>> {
        Ok(Arc::new(merge::Compactor {
            table: OutputTable::new(of_parquet(signature), &self.footer.table)?.into(),
            lease: self.lease.clone(),
            codec: self.codec,
            level: self.level,
        }))
    }

    fn next_unit(&mut self, _most: u64, _lease: &Lease) -> Result<Option<Piece>> {
        let Some((group, data)) = self.footer.group(self.next)? else {
            return Ok(None);
        };
        self.next += 1;
        let (rows, table) = (group.rows, self.footer.table.clone());
        unit(rows, data, Some(Arc::new(merge::Sourced { group, table }))).map(Some)
    }
}

pub fn count(output: &Input) -> Result<u64> {
    Ok(Footer::read(output, &FormatOptions::default())?.rows)
}
