//! Saying which files a commit is to dispose of, and accounting for what became of them.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;

use super::options::{Scope, Sources};
use super::recognise::Outputs;
use crate::access::{exposes, make_private};
use crate::destination::commit::{Claim, ClaimSet, Disposal, OwnedOutput, Role, SwapResult};
use crate::ledger::History;
use crate::run::Account;
use crate::scan::FileId;
use crate::storage::Location;
use crate::{Error, ErrorKind, Result, names};

/// Gets `to` ready for files from the directory `from`. True if more users can reach it.
pub fn prepare_move(root: &Location, from: &Location, to: &Location) -> Result<bool> {
    let is_new = !to.exists()?;
    to.prove_writable(root, from)?;
    let is_exposed = exposes(from, to)?;
    if is_exposed && is_new {
        make_private(to)?;
        return exposes(from, to);
    }
    Ok(is_exposed)
}

/// Fails unless we can take all others' access from `file`.
pub fn check_can_hide(scope: Scope, file: FileId) -> Result<()> {
    let dir = &scope.listing.dir_of(file).location;
    let access = &scope.listing.file(file).access;
    if access.owner == dir.storage.traits().user || dir.storage.can_assign(&dir.path, access)? {
        return Ok(());
    }
    Err(Error::unsupported(format!(
        "it stays, since users who cannot reach {dir} could read it where it would be moved; close \
         that directory to them"
    )))
}

/// Fails the sources that could not be moved away: found out in a commit, that would leave them
/// hidden and hold up all others. Returns the directories whose files move to a more open place.
pub fn prepare_moves(scope: Scope, account: &mut Account) -> Result<HashSet<u32>> {
    let (options, listing) = (scope.options, scope.listing);
    if !matches!(options.sources, Sources::Move(_) | Sources::Trash) {
        return Ok(HashSet::new());
    }
    let going: Vec<_> = listing
        .ids()
        .filter(|&file| account.is_taken(file) && scope.disposes_of(file))
        .collect();
    let dirs: HashSet<_> = going.iter().map(|&file| listing.file(file).dir).collect();
    let way_out = match options.sources {
        Sources::Trash => " (--sources delete needs no trash)",
        _ => "",
    };
    let prepare = |index: u32| {
        let dir = &listing.dirs[index as usize];
        let Disposal::Move(to) = options.disposal(dir)? else {
            return Ok((index, Ok(false)));
        };
        let to = scope.stores.locate_resolved(&to)?;
        match prepare_move(&options.root, &dir.location, &to) {
            Err(error) if error.is(ErrorKind::Unavailable) => Err(error),
            prepared => Ok((
                index,
                prepared.map_err(|error| {
                    error.context(format!(
                        "it stays, since it could not be moved to {to}{way_out}"
                    ))
                }),
            )),
        }
    };
    let prepared: HashMap<_, _> = dirs.into_par_iter().map(prepare).collect::<Result<_>>()?;
    let mut exposed = HashSet::new();
    for file in going {
        let dir = listing.file(file).dir;
        match &prepared[&dir] {
            Ok(false) => {}
            Ok(true) => {
                exposed.insert(dir);
                check_can_hide(scope, file).unwrap_or_else(|error| account.fail(file, error));
            }
            Err(error) => account.fail(file, error.clone()),
        }
    }
    Ok(exposed)
}

/// The claims of one commit.
pub struct Claims<'a> {
    scope: Scope<'a>,
    outputs: &'a Outputs,
    /// As [`prepare_moves`] gives them.
    exposed_dirs: &'a HashSet<u32>,
    /// The listed file behind each claim's number. An overwritten output has none.
    files: Vec<Option<FileId>>,
}

impl<'a> Claims<'a> {
    pub fn new(scope: Scope<'a>, outputs: &'a Outputs, exposed_dirs: &'a HashSet<u32>) -> Self {
        Self {
            scope,
            outputs,
            exposed_dirs,
            files: Vec::new(),
        }
    }

    fn number(&mut self, file: Option<FileId>) -> usize {
        self.files.push(file);
        self.files.len() - 1
    }

    /// Each file comes with its CRC-32, if this run has read it.
    pub fn of_sources(
        &mut self,
        files: &[(FileId, Option<u32>)],
        role: Role,
    ) -> Result<Vec<ClaimSet>> {
        let (listing, mut sets) = (self.scope.listing, Vec::new());
        for files in files.chunk_by(|a, b| listing.file(a.0).dir == listing.file(b.0).dir) {
            let dir = listing.dir_of(files[0].0);
            sets.push(ClaimSet {
                dir: dir.location.uri(),
                role,
                disposal: self.scope.options.disposal(dir)?,
                makes_private: self.exposed_dirs.contains(&listing.file(files[0].0).dir),
                files: files
                    .iter()
                    .map(|&(file, crc32)| self.of_source(file, crc32))
                    .collect(),
            });
        }
        Ok(sets)
    }

    fn of_source(&mut self, id: FileId, crc32: Option<u32>) -> Claim {
        let file = self.scope.listing.file(id);
        Claim {
            number: self.number(Some(id)),
            name: file.name.to_os_string(),
            version: file.version,
            crc32,
            has_sidecar: file.has_sidecar,
            output: self.outputs.get(&id).map(|output| output.owner.clone()),
        }
    }

    pub fn of_earlier_outputs(&mut self, history: &History, indexes: &[usize]) -> Vec<ClaimSet> {
        let root = &self.scope.options.root;
        let sets = indexes
            .iter()
            .map(|&at| &history.outputs[at])
            .filter_map(|past| {
                let (dir, name) = names::split(&past.record.path);
                let claim = Claim {
                    version: past.present()?,
                    number: self.number(None),
                    name: name.to_owned(),
                    crc32: Some(past.record.crc32),
                    has_sidecar: true,
                    output: Some(OwnedOutput {
                        root: root.uri(),
                        id: past.record.id.clone(),
                    }),
                };
                Some(ClaimSet {
                    dir: root.join(dir).uri(),
                    role: Role::Overwritten,
                    disposal: Disposal::Delete,
                    makes_private: false,
                    files: vec![claim],
                })
            });
        sets.collect()
    }

    pub fn account_for(&self, result: &SwapResult, account: &mut Account) {
        let (listing, summary) = (self.scope.listing, &mut *account.summary);
        let disposed = result
            .disposed
            .keys()
            .filter_map(|&number| self.files[number]);
        let mut dirs: Vec<_> = disposed.map(|file| listing.file(file).dir).collect();
        summary.disposed += dirs.len() as u64;
        if !dirs.is_empty() && !result.published.is_empty() {
            let millis = result.duration.as_secs_f64() * 1000.0;
            summary.longest_swap_ms = summary.longest_swap_ms.max(millis);
        }
        dirs.sort_unstable();
        dirs.dedup();
        let dirs = dirs.iter().map(|&dir| &listing.dirs[dir as usize].location);
        summary.changed_dirs.extend(dirs.map(ToString::to_string));
        for (number, outcome) in &result.failures {
            if let Some(file) = self.files[*number] {
                account.record(file, outcome.clone());
            }
        }
    }
}
