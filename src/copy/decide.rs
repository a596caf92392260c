//! Which files to copy, given what the target has.

use std::collections::HashSet;
use std::path::PathBuf;

use rayon::prelude::*;

use super::summary::Tally;
use super::target::{self, Findings, Pair};
use super::{Existing, Job, compare};
use crate::storage::{Stat, Writer};
use crate::{Error, Result, names};

const EXISTS: &str = "the target exists (-update compares, -overwrite replaces)";

#[derive(Default)]
pub struct Decisions {
    pub to_copy: Vec<Pair>,
    /// Copies that stay, as they are now.
    pub staying: Vec<(Pair, Stat)>,
}

impl Job<'_> {
    /// Takes the files out of `findings`, and books those that are not to be copied.
    pub(super) fn decide(&self, findings: &mut Findings, tally: &mut Tally) -> Result<Decisions> {
        let (options, listing) = (self.options, self.listing);
        let mut decisions = Decisions {
            to_copy: std::mem::take(&mut findings.missing),
            staying: Vec::new(),
        };
        for (pair, error) in findings.blocked.drain(..) {
            tally.failed(&pair, &error);
        }
        let mut doubtful = Vec::new();
        for (pair, stat) in findings.present.drain(..) {
            let size = listing.file(pair.file).version.size;
            if target::is_our_lock(&pair.dir.join(&pair.name)) {
                tally.unchanged(&pair);
            } else if self.existing == Existing::Keep && !self.landing.onto_file {
                tally.skipped(&pair, EXISTS, false);
                decisions.staying.push((pair, stat));
            } else if stat.writer == Writer::Active {
                tally.skipped(&pair, "the target is open for writing", true);
            } else if self.existing == Existing::Overwrite || stat.version.size != size {
                self.differs(pair, &mut decisions, tally);
            } else {
                doubtful.push((pair, stat));
            }
        }
        // What an earlier try left in a work directory is never taken on trust.
        let equal = match options.skip_checksums && !options.atomic {
            true => vec![true; doubtful.len()],
            false => self.compare(&doubtful),
        };
        self.control.check()?;
        for ((pair, stat), equal) in doubtful.into_iter().zip(equal) {
            if equal {
                tally.unchanged(&pair);
                decisions.staying.push((pair, stat));
            } else {
                self.differs(pair, &mut decisions, tally);
            }
        }
        Ok(decisions)
    }

    /// Hadoop refuses to read a local file that no longer matches the checksum file beside it.
    pub(super) fn stale_sidecars(&self, findings: &Findings, to_copy: &[Pair]) -> Vec<PathBuf> {
        let extra = findings.extra.iter().map(|(path, _)| path);
        let is_sidecar =
            |path: &&PathBuf| path.file_name().and_then(names::sidecar_owner).is_some();
        let sidecars: HashSet<_> = extra.filter(is_sidecar).collect();
        if sidecars.is_empty() || self.root.storage.traits().remote {
            return Vec::new();
        }
        let of_copies = to_copy.iter().map(|p| p.dir.join(names::sidecar(&p.name)));
        of_copies.filter(|path| sidecars.contains(path)).collect()
    }

    fn differs(&self, pair: Pair, decisions: &mut Decisions, tally: &mut Tally) {
        if self.existing != Existing::Keep {
            return decisions.to_copy.push(pair);
        }
        let error = Error::refused(format!(
            "{} exists with other content; give -overwrite to replace it",
            pair.target(self.root)
        ));
        tally.failed(&pair, &error);
    }

    fn compare(&self, files: &[(Pair, Stat)]) -> Vec<bool> {
        let listing = self.listing;
        let twins = |(pair, stat): &(Pair, Stat)| {
            let source = (listing.location(pair.file), listing.file(pair.file).version);
            [source, (pair.target(self.root), stat.version)]
        };
        let batches = compare::batches(files, |(pair, _)| self.origin(pair)).into_par_iter();
        let verdicts = batches.flat_map_iter(|batch| {
            compare::are_equal(&Vec::from_iter(batch.iter().map(twins)), self.control)
        });
        verdicts.collect()
    }
}
