//! Giving an output no wider access than its sources have.

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;

use super::{Member, Writer};
use crate::Result;
use crate::plan::Target;
use crate::scan::File;
use crate::storage::{Access, Attributes, Location, Principal};

/// From this many directories on, all threads look them up.
const MANY_DIRS: usize = 64;

/// Who, besides its owner, can pass through a directory and those above it.
#[derive(Clone, PartialEq)]
enum Gate {
    Everyone,
    Group(Principal),
    Nobody,
}

/// The gates of directories, each looked up once. They count only the directories that do not lie
/// above `shared` too.
pub struct Gates {
    shared: Option<Location>,
    known: Mutex<HashMap<OsString, Gate>>,
}

impl Gates {
    pub fn beside(shared: Option<Location>) -> Self {
        let known = Mutex::default();
        Self { shared, known }
    }

    /// Whether everyone who can reach the shared directory can enter `dir`.
    pub fn is_open(&self, dir: &Location) -> Result<bool> {
        Ok(self.of(dir)? == Gate::Everyone)
    }

    fn of(&self, dir: &Location) -> Result<Gate> {
        let (mut gate, mut unknown) = (Gate::Everyone, Vec::new());
        for dir in dir.path.ancestors().map(|path| dir.at(path)) {
            if let Some(known) = self.known.lock().unwrap().get(&dir.uri()) {
                gate = known.clone();
                break;
            } else if self
                .shared
                .as_ref()
                .is_some_and(|shared| dir.contains(shared))
            {
                break;
            }
            unknown.push(dir);
        }
        for dir in unknown.iter().rev() {
            gate = match (gate, own_gate(dir)?) {
                (Gate::Everyone, other) | (other, Gate::Everyone) => other,
                (a, b) if a == b => a,
                _ => Gate::Nobody,
            };
            self.known.lock().unwrap().insert(dir.uri(), gate.clone());
        }
        Ok(gate)
    }
}

fn own_gate(dir: &Location) -> Result<Gate> {
    Ok(match dir.stat()?.map(|stat| stat.access) {
        Some(access) if access.mode & 0o011 == 0o011 => Gate::Everyone,
        Some(access) if access.mode & 0o010 != 0 && access.acl.is_none() => {
            Gate::Group(access.group)
        }
        _ => Gate::Nobody,
    })
}

/// The output's attributes, and whether everyone who can reach the root may read its sources.
pub fn of_output(
    writer: &Writer,
    target: &Target,
    members: &[Member],
) -> Result<(Attributes, bool)> {
    let (mode, group) = allowed_by_all(writer, members)?;
    let public = mode & 0o004 != 0;
    if let Some((_, access)) = &target.inherits {
        let attributes = Attributes {
            mode: Some(access.mode),
            owner: Some(access.owner.clone()),
            group: Some(access.group.clone()),
            acl: Some(access.acl.clone()),
            ..Attributes::default()
        };
        return Ok((attributes, public));
    }

    let (storage, dir) = (&writer.root.storage, writer.root.join(&target.dir));
    let mut mode = mode & !storage.traits().umask | 0o400;
    let others_as_group = (mode & 0o007) << 3;
    let mut assigned = None;
    if mode & 0o070 & !others_as_group != 0 {
        let wanted = group.map(|group| Access {
            mode,
            owner: storage.traits().user.clone(),
            group,
            acl: None,
        });
        match wanted {
            Some(wanted) if storage.can_assign(&dir.path, &wanted)? => {
                assigned = Some(wanted.group)
            }
            _ => mode &= !0o070 | others_as_group,
        }
    }
    let attributes = Attributes {
        mode: Some(mode),
        group: assigned,
        // The directory's default ACL could let in someone whom the sources keep out.
        acl: (!public).then_some(None),
        ..Attributes::default()
    };
    let preserved = target.preserved.as_deref().map(|(kept, _)| kept.clone());
    Ok((preserved.unwrap_or_default().or(attributes), public))
}

/// The permission bits that every source grants, and the group they are for if there is just one.
fn allowed_by_all(writer: &Writer, members: &[Member]) -> Result<(u32, Option<Principal>)> {
    let listing = writer.listing;
    let mut files: Vec<_> = members
        .iter()
        .map(|member| listing.file(member.file))
        .collect();
    files.dedup_by(|a, b| a.dir == b.dir && Arc::ptr_eq(&a.access, &b.access));
    let (mut mode, mut groups) = (0o777, Vec::new());
    let gate = |file: &&File| writer.gates.of(&listing.dirs[file.dir as usize].location);
    let gates: Vec<_> = match files.len() {
        ..MANY_DIRS => files.iter().map(gate).collect(),
        _ => writer.pool.install(|| files.par_iter().map(gate).collect()),
    };
    for (file, gate) in files.into_iter().zip(gates) {
        let (access, dir) = (&file.access, &listing.dirs[file.dir as usize].location);
        // A group that a source keeps out would count among the others of an output.
        mode &= access.mode & (0o770 | access.mode >> 3);
        match gate? {
            Gate::Everyone => {}
            _ if writer.home_gates.of(writer.home)? == Gate::Nobody => {}
            Gate::Group(group) if group == access.group => mode &= 0o770,
            _ => mode &= 0o700,
        }
        let meaningful = access.acl.is_none() && dir.shares_storage(writer.root);
        groups.push(meaningful.then_some(&access.group));
    }
    groups.dedup();
    let group = if let [only] = groups[..] { only } else { None };
    Ok((mode, group.cloned()))
}
