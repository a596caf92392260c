//! What the loop needs of a way to fill outputs.

use std::collections::HashSet;
use std::path::PathBuf;

use super::join::Writer;
use super::result::Rewritten;
use crate::Result;
use crate::plan::Task;

/// Takes finished outputs, on the thread that runs the rewriter.
pub type Deliver<'a> = dyn FnMut(Rewritten) -> Result<()> + 'a;

pub trait Rewriter {
    /// Takes over what an earlier run finished and did not commit. Returns the hidden outputs that
    /// it may yet use. The destination must be locked.
    fn resume(&mut self) -> Result<HashSet<PathBuf>> {
        Ok(HashSet::new())
    }

    /// Runs `tasks` with the listing, places and settings of `writer`, and delivers in plan order.
    fn run(&mut self, writer: &Writer, tasks: &[Task], deliver: &mut Deliver) -> Result<()>;

    /// Called when all that was delivered has been committed.
    fn release(&mut self) -> Result<()> {
        Ok(())
    }
}
