//! Giving an output no wider access than its sources have.

use std::sync::Arc;

use rayon::prelude::*;

use super::writer::Writer;
use crate::Result;
use crate::access::Audience;
use crate::plan::Target;
use crate::rewrite::result::Member;
use crate::scan::File;
use crate::storage::{Access, Attributes, Principal};

/// From this many directories on, all threads look them up.
const MANY_DIRS: usize = 64;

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
    // A group that a source keeps out would count among the others of an output.
    let granted = |mode: u32| mode & (0o770 | mode >> 3);
    let with_acls = || members.iter().filter_map(|member| member.mode_with_acl);
    let mut mode = with_acls().fold(0o777, |mode, own| mode & granted(own.into()));
    let mut groups = Vec::from_iter(with_acls().next().map(|_| None));
    let audience = |file: &&File| {
        writer
            .source_dirs
            .audience(&listing.dirs[file.dir as usize].location)
    };
    let audiences: Vec<_> = match files.len() {
        ..MANY_DIRS => files.iter().map(audience).collect(),
        _ => writer
            .pool
            .install(|| files.par_iter().map(audience).collect()),
    };
    for (file, audience) in files.into_iter().zip(audiences) {
        let (access, dir) = (&file.access, &listing.dirs[file.dir as usize].location);
        mode &= granted(access.mode);
        match audience? {
            Audience::Everyone => {}
            _ if writer.output_dirs.is_ours_alone(writer.home)? => {}
            Audience::Group(group) if group == access.group => mode &= 0o770,
            _ => mode &= 0o700,
        }
        groups.push(dir.shares_storage(writer.root).then_some(&access.group));
    }
    groups.dedup();
    let group = if let [only] = groups[..] { only } else { None };
    Ok((mode, group.cloned()))
}
