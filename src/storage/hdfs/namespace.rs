//! Looking at names and changing them.

use std::sync::Arc;

use super::cluster::Cluster;
use super::fault;
use super::proto::{
    Delete, List, ListReply, MakeDirs, Named, Page, Permission, Rename, Status, StatusReply,
};
use super::rpc::Failure;
use crate::storage::{Access, Blocks, FileKind, Principal, Stat, Version, Writer};
use crate::{Error, ErrorKind, Result};

/// The most directories remembered as plain, so that a long watch stays small.
const REMEMBERED_DIRS: usize = 10_000;

/// How many entries a NameNode lists at a time, by default.
const PAGE: usize = 1000;

impl Cluster {
    /// The status of `path`, which does not tell whether it is open.
    pub async fn status(&self, path: &str) -> Result<Option<Status>> {
        match self.namenode.call("getFileInfo", Named::new(path)).await {
            Ok(StatusReply { status }) => Ok(status),
            Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The status of a file, which tells whether it is open.
    pub async fn file_status(&self, path: &str) -> Result<Status> {
        // A file lists as itself, without a name.
        let listed = self.page(path, Vec::new(), true).await?.entries.pop();
        let file = listed.filter(|status| status.name.is_empty());
        file.ok_or_else(|| Error::new(ErrorKind::Changed, "it is a directory"))
    }

    /// Some entries of `dir`. Only with their block locations do they show which files are open.
    pub async fn page(
        &self,
        dir: &str,
        start_after: Vec<u8>,
        with_locations: bool,
    ) -> Result<Page> {
        let list = List {
            path: dir.into(),
            start_after,
            with_locations,
        };
        let ListReply { page } = self.namenode.call("getListing", list).await?;
        page.ok_or_else(fault::not_found)
    }

    /// The entries of `dir` from the name `first` on, if one call for them costs the NameNode less
    /// than `instead_of` calls for single files.
    pub async fn page_if_cheaper(
        &self,
        dir: &str,
        mut first: String,
        instead_of: usize,
        with_locations: bool,
    ) -> Result<Vec<Status>> {
        let entries_per_call = if with_locations { 3 } else { 10 };
        let affordable = instead_of * entries_per_call;
        let is_few = |dir: Status| usize::try_from(dir.children).is_ok_and(|n| n <= affordable);
        if affordable < PAGE && !self.status(dir).await?.is_some_and(is_few) {
            return Ok(Vec::new());
        }
        // A name's prefix sorts just before it.
        first.pop();
        Ok(self.page(dir, first.into(), with_locations).await?.entries)
    }

    pub async fn stat(&self, path: &str) -> Result<Stat> {
        let mut status = self.status(path).await?.ok_or_else(fault::not_found)?;
        if status.is_file() {
            status = self.file_status(path).await?;
        }
        Ok(status.stat(self.acl(path, &status).await?))
    }

    /// Refuses a directory, existing or not, whose new files we could not write safely.
    pub async fn require_plain(&self, dir: &str) -> Result<()> {
        if self.plain_dirs.lock().unwrap().contains(dir) {
            return Ok(());
        }
        let status = self.nearest_existing(dir).await?;
        if status.is_encrypted() {
            return Err(fault::encryption_zone());
        }
        if let Some(policy) = status.erasure_policy {
            return Err(fault::unsupported(format!(
                "files there are erasure-coded ({}), and those cannot be synced: write elsewhere, \
                 or into a directory prepared with `hdfs ec -setPolicy -replicate -path DIR`",
                policy.name
            )));
        }
        let mut plain_dirs = self.plain_dirs.lock().unwrap();
        if plain_dirs.len() >= REMEMBERED_DIRS {
            plain_dirs.clear();
        }
        plain_dirs.insert(dir.to_owned());
        Ok(())
    }

    pub async fn nearest_existing(&self, mut path: &str) -> Result<Status> {
        loop {
            match self.status(path).await? {
                Some(status) => return Ok(status),
                None if path == "/" => return Err(fault::not_found()),
                None => path = parent(path),
            }
        }
    }

    pub async fn create_dirs(&self, dir: &str) -> Result<()> {
        self.require_plain(dir).await?;
        let Some((home, _)) = dir.split_once("/.Trash/") else {
            return self.make_dirs(dir, 0o777).await;
        };
        // Trashed files lose the protection of their old directories, so a trash is private.
        // What lies above the home, such as a missing /user, is everyone's.
        if let Some((homes, _)) = home.rsplit_once('/').filter(|(homes, _)| !homes.is_empty()) {
            self.make_dirs(homes, 0o777).await?;
        }
        self.make_dirs(dir, 0o700).await
    }

    async fn make_dirs(&self, dir: &str, bits: u32) -> Result<()> {
        let request = MakeDirs {
            path: dir.into(),
            masked: Permission {
                bits: bits & !self.umask,
            },
            create_parents: true,
            unmasked: Permission { bits },
        };
        self.namenode.call("mkdirs", request).await
    }

    pub async fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        let request = Rename {
            from: from.into(),
            to: to.into(),
            overwrite,
        };
        let Err(Failure { cause, in_doubt }) = self.namenode.send("rename2", request).await else {
            return Ok(());
        };
        let error = self.namenode.explain(cause);
        if !in_doubt {
            return Err(error);
        }
        // The try whose reply was lost may be why the last one failed.
        if error.is(ErrorKind::NotFound) && matches!(self.status(to).await, Ok(Some(_))) {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Unavailable,
            format!("the outcome is unknown: {error}"),
        ))
    }

    pub async fn remove(&self, path: &str) -> Result<()> {
        let request = Delete {
            path: path.into(),
            recursive: false,
        };
        match self.namenode.call("delete", request).await {
            Err(error) if error.is(ErrorKind::NotFound) => Ok(()),
            outcome => outcome,
        }
    }
}

pub fn parent(path: &str) -> &str {
    &path[..path.rfind('/').unwrap_or(0).max(1)]
}

impl Status {
    pub fn kind(&self) -> FileKind {
        match (self.is_file(), self.is_dir()) {
            (true, _) => FileKind::File,
            (_, true) => FileKind::Dir,
            _ => FileKind::Symlink,
        }
    }

    pub fn version(&self) -> Version {
        Version {
            size: self.length,
            mtime: self.mtime_millis.saturating_mul(1_000_000),
            ctime: 0,
            id: self.id,
        }
    }

    pub fn writer(&self) -> Writer {
        match &self.locations {
            Some(locations) if locations.under_construction => Writer::Active,
            Some(_) => Writer::None,
            None => Writer::Unknown,
        }
    }

    pub fn stat(&self, acl: Option<Arc<[u8]>>) -> Stat {
        Stat {
            kind: self.kind(),
            version: self.version(),
            rank: 0,
            access: Access {
                mode: self.mode(),
                owner: Principal::Name(self.owner.as_str().into()),
                group: Principal::Name(self.group.as_str().into()),
                acl,
            },
            writer: self.writer(),
            atime: self.atime_millis.saturating_mul(1_000_000),
            blocks: Blocks {
                size: Some(self.block_size).filter(|&size| size > 0),
                // An erasure-coded file reports one replica, which says nothing of its safety.
                replication: (self.replication > 0 && self.erasure_policy.is_none())
                    .then_some(self.replication),
            },
        }
    }
}
