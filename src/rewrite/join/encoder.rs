//! The kind of a task's outputs and their merger, which come from its first source.

use std::sync::Arc;

use crate::Result;
use crate::format::{Block, Kind, Merger, Piece};

pub struct OutputEncoder<'a> {
    pub kind: Kind,
    pub merger: Arc<dyn Merger>,
    /// Whether that source is compressed, as the others then mostly are.
    pub expands: bool,
    pub pool: &'a rayon::ThreadPool,
}

impl OutputEncoder<'_> {
    /// A format may spread its work over the pool that it is called in.
    pub fn encode(&self, pieces: &[Piece]) -> Result<Block> {
        match self.kind.format.merges_records() {
            true => self.pool.install(|| self.merger.encode(pieces)),
            false => self.merger.encode(pieces),
        }
    }
}
