//! Giving an output no wider access than its sources have.

use std::collections::HashMap;
use std::ffi::OsString;
use std::sync::{Arc, Mutex};

use super::{Member, Writer};
use crate::Result;
use crate::plan::Target;
use crate::storage::{Access, Attributes, Location, Principal};

/// Who, besides its owner, can pass through a directory and those above it.
#[derive(Clone, PartialEq)]
enum Gate {
    Everyone,
    Group(Principal),
    Nobody,
}

/// The gates of directories, each looked up once.
#[derive(Default)]
pub struct Gates(Mutex<HashMap<OsString, Gate>>);

impl Gates {
    /// Whether everyone who can reach `from` can enter `dir`.
    pub fn is_open(&self, dir: &Location, from: &Location) -> Result<bool> {
        Ok(self.of(dir, Some(from))? == Gate::Everyone)
    }

    /// Counts only the directories that do not lie above `shared` too.
    fn of(&self, dir: &Location, shared: Option<&Location>) -> Result<Gate> {
        let is_shared = |path| {
            shared.is_some_and(|root| root.shares_storage(dir) && root.path.starts_with(path))
        };
        let mut gate = Gate::Everyone;
        for path in dir.path.ancestors().take_while(|&path| !is_shared(path)) {
            gate = match (gate, self.own(&dir.at(path))?) {
                (Gate::Everyone, other) | (other, Gate::Everyone) => other,
                (a, b) if a == b => a,
                _ => Gate::Nobody,
            };
        }
        Ok(gate)
    }

    fn own(&self, dir: &Location) -> Result<Gate> {
        if let Some(gate) = self.0.lock().unwrap().get(&dir.uri()) {
            return Ok(gate.clone());
        }
        let gate = match dir.stat()?.map(|stat| stat.access) {
            Some(access) if access.mode & 0o011 == 0o011 => Gate::Everyone,
            Some(access) if access.mode & 0o010 != 0 && access.acl.is_none() => {
                Gate::Group(access.group)
            }
            _ => Gate::Nobody,
        };
        self.0.lock().unwrap().insert(dir.uri(), gate.clone());
        Ok(gate)
    }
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
    for file in files {
        let (access, dir) = (&file.access, &listing.dirs[file.dir as usize].location);
        let gate = writer.gates.of(dir, Some(writer.home))?;
        // A group that a source keeps out would count among the others of an output.
        mode &= access.mode & (0o770 | access.mode >> 3);
        match gate {
            Gate::Everyone => {}
            _ if writer.gates.of(writer.home, None)? == Gate::Nobody => {}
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
