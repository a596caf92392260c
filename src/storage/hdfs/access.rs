//! Owners, modes and ACLs.

use std::sync::Arc;

use prost::Message;

use super::cluster::Cluster;
use super::proto::{
    Acl, AclEntry, AclReply, GroupsReply, ListZones, Named, Permission, SetAcl, SetOwner,
    SetPermission, SetReplication, SetTimes, Status,
};
use crate::storage::{Access, Attributes, Principal};
use crate::{Error, ErrorKind, Result};

const USER: i32 = 0;
const GROUP: i32 = 1;
const MASK: i32 = 2;
const OTHER: i32 = 3;
const ACCESS_SCOPE: i32 = 0;

impl Cluster {
    /// The entries of the access ACL that the mode does not show.
    pub async fn acl(&self, path: &str, status: &Status) -> Result<Option<Arc<[u8]>>> {
        if !status.has_acl() {
            return Ok(None);
        }
        let AclReply { mut acl } = self.namenode.call("getAclStatus", Named::new(path)).await?;
        acl.entries.retain(|entry| entry.scope == ACCESS_SCOPE);
        Ok((!acl.entries.is_empty()).then(|| acl.encode_to_vec().into()))
    }

    /// Makes only the calls that change something about `now`.
    pub async fn set_attributes(
        &self,
        path: &str,
        now: &Status,
        wanted: &Attributes,
    ) -> Result<()> {
        // The owners come first, so that a wider mode never applies to the wrong ones.
        let other =
            |wanted: &Option<Principal>, now| wanted.as_ref().map(name).filter(|n| n != now);
        let (owner, group) = (
            other(&wanted.owner, &now.owner),
            other(&wanted.group, &now.group),
        );
        if owner.is_some() || group.is_some() {
            let request = SetOwner {
                path: path.into(),
                owner,
                group,
            };
            self.namenode.call::<()>("setOwner", request).await?;
        }

        let mode = wanted.mode.map_or(now.mode(), |mode| mode & 0o1777);
        let mut mode_now = now.mode();
        if let Some(acl) = wanted
            .acl
            .as_ref()
            .filter(|acl| acl.is_some() || now.has_acl())
        {
            let entries = whole_acl(acl.as_deref().unwrap_or_default(), mode)?;
            let request = SetAcl {
                path: path.into(),
                entries,
            };
            self.namenode.call::<()>("setAcl", request).await?;
            mode_now = mode_now & !0o777 | mode & 0o777;
        }
        if mode != mode_now {
            let permission = Permission { bits: mode };
            let request = SetPermission {
                path: path.into(),
                permission,
            };
            self.namenode.call::<()>("setPermission", request).await?;
        }

        if let Some(replication) = wanted.replication.filter(|&n| n != now.replication) {
            let path = path.into();
            let request = SetReplication { path, replication };
            self.namenode.call::<()>("setReplication", request).await?;
        }

        if wanted.mtime.or(wanted.atime).is_some() {
            // -1 leaves a time as it is.
            let millis = |time: Option<i64>| time.map_or(-1, |nanos| nanos.max(0) / 1_000_000);
            let (mtime_millis, atime_millis) = (millis(wanted.mtime), millis(wanted.atime));
            let request = SetTimes {
                path: path.into(),
                mtime_millis,
                atime_millis,
            };
            self.namenode.call::<()>("setTimes", request).await?;
        }
        Ok(())
    }

    /// A new file is ours and has its directory's group. We may give it any group of ours, and
    /// the superuser may do anything.
    pub async fn can_assign(&self, dir: &str, access: &Access) -> Result<bool> {
        let group = name(&access.group);
        if name(&access.owner) == self.user
            && (self.nearest_existing(dir).await?.group == group || self.is_member(&group).await?)
        {
            return Ok(true);
        }
        // HDFS does not say who its superusers are, but it lists its zones to them alone.
        let list_nothing = ListZones { after_id: i64::MAX };
        let ask = || async {
            let reply = self
                .namenode
                .call::<()>("listEncryptionZones", list_nothing)
                .await;
            Ok::<_, Error>(unless_refused(reply)?.is_some())
        };
        self.is_superuser.get_or_try_init(ask).await.copied()
    }

    async fn is_member(&self, group: &String) -> Result<bool> {
        let ask = || async {
            let reply = self
                .group_mapper
                .call("getGroupsForUser", Named::new(&self.user))
                .await;
            let GroupsReply { groups } = unless_refused(reply)?.unwrap_or_default();
            Ok::<_, Error>(groups)
        };
        Ok(self.groups.get_or_try_init(ask).await?.contains(group))
    }
}

/// `None` if the server answered, but with an error.
fn unless_refused<T>(reply: Result<T>) -> Result<Option<T>> {
    match reply {
        Err(error) if error.is(ErrorKind::Unavailable) => Err(error),
        reply => Ok(reply.ok()),
    }
}

fn name(principal: &Principal) -> String {
    match principal {
        Principal::Name(name) => name.to_string(),
        Principal::Id(id) => id.to_string(),
    }
}

/// `setAcl` takes the mode's entries too. With an extended ACL, the group bits are its mask.
fn whole_acl(extended: &[u8], mode: u32) -> Result<Vec<AclEntry>> {
    let acl = Acl::decode(extended).map_err(|_| Error::bad_data("the ACL is not one of HDFS"))?;
    let mut entries = acl.entries;
    let middle = if entries.is_empty() { GROUP } else { MASK };
    entries.extend(
        [(USER, 6), (middle, 3), (OTHER, 0)].map(|(class, shift)| AclEntry {
            class,
            scope: ACCESS_SCOPE,
            permissions: mode >> shift & 0o7,
            name: None,
        }),
    );
    Ok(entries)
}

pub fn granted_by_all(extended: &[u8]) -> u32 {
    let all = |acl: Acl| (acl.entries.iter()).fold(0o7, |all, entry| all & entry.permissions);
    Acl::decode(extended).map_or(0, all)
}
