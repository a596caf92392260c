//! A dry run's directory, which names outputs and changes nothing.

use std::collections::HashSet;
use std::path::PathBuf;

use super::destination::Directory;
use super::publish::{stage, summarise};
use super::set_aside;
use crate::Result;
use crate::destination::commit::Staged;
use crate::plan::Group;
use crate::rewrite::Staging;
use crate::run::{Account, Attempt, Batching, Change, Committed, Destination, Pending};

pub struct Preview<'a, 'l> {
    pub directory: Directory<'a, 'l>,
}

impl Destination for Preview<'_, '_> {
    fn pending(&mut self, account: &mut Account) -> Attempt<Pending> {
        self.directory.pending(account)
    }

    fn check(&mut self, groups: &[Group], account: &mut Account) -> Attempt<()> {
        self.directory.check(groups, account)
    }

    fn lock(&mut self, _: &[Group], account: &mut Account) -> Attempt<bool> {
        self.directory.review_outputs(account);
        Ok(true)
    }

    fn begin(&mut self, _: &mut Vec<Group>, _: &HashSet<PathBuf>, _: &mut Account) -> Result<()> {
        Ok(())
    }

    fn staging(&self) -> Staging {
        self.directory.staging()
    }

    fn batching(&self) -> Batching {
        self.directory.batching()
    }

    fn commit(&mut self, changes: &mut [Change], account: &mut Account) -> Result<Vec<Committed>> {
        self.directory.check_replacement(changes, account)?;
        let root = &self.directory.scope.options.root;
        let name = |change: &Change| {
            let paths: Vec<_> = stage(&mut self.directory.dirs, change)
                .iter()
                .map(Staged::path)
                .collect();
            summarise(root, change, paths.iter().map(PathBuf::as_path), account)
        };
        Ok(changes.iter().map(name).collect())
    }

    fn finish(&mut self, account: &mut Account) -> Result<()> {
        let (scope, mut is_sure) = (self.directory.scope, true);
        for ledger in self.directory.ledgers.all() {
            if ledger.is_interrupted().unwrap_or(false) {
                is_sure = false;
                account.summary.warnings.push(format!(
                    "a run in {} is committing or has died; a real run deals with that first, so its plan may differ",
                    ledger.root
                ));
            }
        }
        if scope.options.disposes() {
            account.summary.disposed += scope
                .listing
                .ids()
                .filter(|&file| account.is_taken(file) && scope.disposes_of(file))
                .count() as u64;
        }
        if is_sure {
            set_aside::report(scope, account)
        } else {
            Ok(())
        }
    }
}
