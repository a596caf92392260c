//! Which files to copy, given what the target has.

use std::collections::HashSet;
use std::path::PathBuf;

use rayon::prelude::*;

use super::compare;
use super::job::CopyJob;
use super::options::Existing;
use super::target::{self, Findings};
use super::tree::Pair;
use crate::outcome::{Outcome, Reason};
use crate::read_back::batches;
use crate::run::Account;
use crate::storage::{Stat, Writer};
use crate::{Error, Result, names};

#[derive(Default)]
pub struct Decisions {
    pub to_copy: Vec<Pair>,
    /// Copies that stay, as they are now.
    pub staying: Vec<(Pair, Stat)>,
}

/// Takes the files out of `findings`, and accounts for those that are not to be copied.
pub fn decide(job: &CopyJob, findings: &mut Findings, account: &mut Account) -> Result<Decisions> {
    let (options, listing) = (job.options, job.listing);
    let mut decisions = Decisions {
        to_copy: std::mem::take(&mut findings.missing),
        staying: Vec::new(),
    };
    for (pair, error) in findings.blocked.drain(..) {
        account.fail(pair.file, error);
    }
    let mut doubtful = Vec::new();
    for (pair, stat) in findings.present.drain(..) {
        let size = listing.file(pair.file).version.size;
        if target::is_our_lock(&pair.dir.join(&pair.name)) {
            account.record(pair.file, Outcome::AlreadyDone);
        } else if job.existing == Existing::Keep && !job.landing.onto_file {
            account.skip(pair.file, Reason::TargetExists);
            decisions.staying.push((pair, stat));
        } else if stat.writer == Writer::Active {
            account.skip(pair.file, Reason::TargetOpen);
        } else if job.existing == Existing::Overwrite || stat.version.size != size {
            differs(job, pair, &mut decisions, account);
        } else {
            doubtful.push((pair, stat));
        }
    }
    // What an earlier try left in a work directory is never taken on trust.
    let equal = match options.skip_checksums && !options.atomic {
        true => vec![true; doubtful.len()],
        false => compare(job, &doubtful),
    };
    job.control.check()?;
    for ((pair, stat), equal) in doubtful.into_iter().zip(equal) {
        if equal {
            account.record(pair.file, Outcome::AlreadyDone);
            decisions.staying.push((pair, stat));
        } else {
            differs(job, pair, &mut decisions, account);
        }
    }
    Ok(decisions)
}

/// Hadoop refuses to read a local file that no longer matches the checksum file beside it.
pub fn stale_sidecars(job: &CopyJob, findings: &Findings, to_copy: &[Pair]) -> Vec<PathBuf> {
    let extra = findings.extra.iter().map(|(path, _)| path);
    let is_sidecar = |path: &&PathBuf| path.file_name().and_then(names::sidecar_owner).is_some();
    let sidecars: HashSet<_> = extra.filter(is_sidecar).collect();
    if sidecars.is_empty() || job.root.storage.traits().remote {
        return Vec::new();
    }
    let of_copies = to_copy.iter().map(|p| p.dir.join(names::sidecar(&p.name)));
    of_copies.filter(|path| sidecars.contains(path)).collect()
}

fn differs(job: &CopyJob, pair: Pair, decisions: &mut Decisions, account: &mut Account) {
    if job.existing != Existing::Keep {
        return decisions.to_copy.push(pair);
    }
    let error = Error::refused(format!(
        "{} exists with other content; give -overwrite to replace it",
        pair.target(job.root)
    ));
    account.fail(pair.file, error);
}

fn compare(job: &CopyJob, files: &[(Pair, Stat)]) -> Vec<bool> {
    let listing = job.listing;
    let twins = |(pair, stat): &(Pair, Stat)| {
        let source = (listing.location(pair.file), listing.file(pair.file).version);
        [source, (pair.target(job.root), stat.version)]
    };
    let batches = batches(files, |(pair, _)| job.origin(pair)).into_par_iter();
    let verdicts = batches.flat_map_iter(|batch| {
        compare::are_equal(&Vec::from_iter(batch.iter().map(twins)), job.control)
    });
    verdicts.collect()
}
