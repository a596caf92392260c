//! How a directory learns what it has.

use super::options::Scope;
use super::output_dirs::OutputDirs;
use crate::Result;
use crate::destination::commit::NestedLedgers;
use crate::ledger::{History, HistoryReader, Ledger};

pub trait Recall {
    /// Gives `reader` the entries of the root's own ledger.
    fn read(&self, scope: Scope, ledger: &Ledger, reader: &mut HistoryReader) -> Result<()>;

    /// Settles which of the history's outputs count.
    fn look(
        &self,
        scope: Scope,
        ledgers: &mut NestedLedgers,
        history: &mut History,
    ) -> Result<OutputDirs>;
}

/// Reads the whole ledger, and looks for each output.
pub struct FromLedger;

impl Recall for FromLedger {
    fn read(&self, scope: Scope, ledger: &Ledger, reader: &mut HistoryReader) -> Result<()> {
        ledger.read(None, &mut |entry| {
            reader.add(entry, None);
            scope.control.check()
        })
    }

    fn look(
        &self,
        scope: Scope,
        ledgers: &mut NestedLedgers,
        history: &mut History,
    ) -> Result<OutputDirs> {
        OutputDirs::survey(scope.options, ledgers, &mut history.outputs)
    }
}
