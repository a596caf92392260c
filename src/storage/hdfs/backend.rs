//! The blocking [`Storage`] contract, on top of the cluster's asynchronous calls.

use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::client::{Hdfs, text};
use super::lock::HdfsLock;
use super::proto::Status;
use super::read::{self, HdfsReader};
use super::write::HdfsSink;
use super::{address, fault};
use crate::storage::{
    Access, Attributes, Blocks, Fetched, FileRef, Lock, Reader, Sink, Stat, Storage, Traits,
    Version, Visitor, Writer,
};
use crate::{Error, ErrorKind, Result};

impl Storage for Hdfs {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn resolve(&self, path: &Path) -> Result<PathBuf> {
        let path = address::normalize(&self.home.join(path));
        let limit = self.longest_name;
        let checked = text(&path).and_then(|text| {
            if path.starts_with("/.reserved") {
                return Err(Error::refused(
                    "below /.reserved, an encryption zone gives its ciphertext without its keys, \
                     and a table hides what lies above it; use the ordinary path",
                ));
            }
            match limit > 0 && text.split('/').any(|name| name.len() > limit) {
                true => Err(Error::refused(format!(
                    "HDFS names hold at most {limit} bytes"
                ))),
                false => Ok(()),
            }
        });
        checked.map_err(|error| self.failed("use", &path, error))?;
        Ok(path)
    }

    fn stat(&self, path: &Path) -> Result<Option<Stat>> {
        match self.run("examine", path, async |path| self.cluster.stat(path).await) {
            Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
            stat => stat.map(Some),
        }
    }

    fn list(&self, dir: &Path, visitor: &dyn Visitor) -> Result<()> {
        let mut after = Vec::new();
        loop {
            let page = self.run("list", dir, async |dir| {
                self.cluster.page(dir, after, true).await
            })?;
            let Some(last) = page.entries.last() else {
                return Ok(());
            };
            if last.name.is_empty() {
                let error = Error::new(ErrorKind::NotFound, "not a directory");
                return Err(self.failed("list", dir, error));
            }
            after = last.name.clone();
            visitor.found(self.entries(dir, page.entries, visitor));
            if page.remaining == 0 {
                return Ok(());
            }
        }
    }

    fn read_many(&self, files: &[FileRef], check_writers: bool) -> Vec<Result<Fetched>> {
        let paths: Vec<_> = files.iter().map(|file| file.dir.join(file.name)).collect();
        let contents = self.run_all(files.iter().zip(&paths).map(|(file, path)| {
            let size = file.version.size;
            self.job("read", path.clone(), move |cluster, path| async move {
                cluster.fetch(&path, size).await
            })
        }));
        let is_whole = |content: &Result<Bytes>| content.as_ref().is_ok_and(|c| c.ends_with(b"\n"));
        let afterwards = self.statuses(&paths, check_writers || !contents.iter().all(is_whole));
        let conclude = |(index, (content, after)): (usize, (Result<Bytes>, Result<Status>))| {
            // The status comes first: a file that was removed meanwhile also fails to be read.
            let writer = read::confirm(&after?, files[index].version);
            let writer = writer.map_err(|error| self.failed("read", &paths[index], error))?;
            content.map(|bytes| Fetched {
                bytes,
                writer,
                acl: None,
            })
        };
        contents
            .into_iter()
            .zip(afterwards)
            .enumerate()
            .map(conclude)
            .collect()
    }

    fn open(&self, path: &Path) -> Result<Box<dyn Reader>> {
        let reader = self.run("read", path, async |path| {
            HdfsReader::open(self, path).await
        })?;
        Ok(Box::new(reader))
    }

    fn inspect_many(&self, paths: &[PathBuf]) -> Vec<Result<(Version, Writer)>> {
        let statuses = self.statuses(paths, true).into_iter();
        statuses
            .map(|status| status.map(|s| (s.version(), s.writer())))
            .collect()
    }

    fn stored_checksums(&self, files: &[PathBuf]) -> Vec<Option<u32>> {
        self.checksums(files)
    }

    fn create(&self, path: &Path, blocks: Blocks) -> Result<Box<dyn Sink>> {
        let create = async |path: &str| HdfsSink::create(self, path, blocks).await;
        Ok(Box::new(self.run("create", path, create)?))
    }

    fn set_attributes(&self, path: &Path, attributes: &Attributes) -> Result<()> {
        self.run("set the attributes of", path, async |path| {
            let now = self
                .cluster
                .status(path)
                .await?
                .ok_or_else(fault::not_found)?;
            self.cluster.set_attributes(path, &now, attributes).await
        })
    }

    fn can_assign(&self, dir: &Path, access: &Access) -> Result<bool> {
        self.run("examine", dir, async |dir| {
            self.cluster.can_assign(dir, access).await
        })
    }

    fn granted_by_all(&self, acl: &[u8]) -> u32 {
        super::access::granted_by_all(acl)
    }

    fn create_dirs(&self, dir: &Path) -> Result<()> {
        self.run("create", dir, async |dir| {
            self.cluster.create_dirs(dir).await
        })
    }

    fn rename_many(&self, moves: &[(PathBuf, PathBuf)]) -> Vec<Result<()>> {
        self.run_all(moves.iter().map(|(from, to)| self.rename(from, to, false)))
    }

    fn replace(&self, from: &Path, to: &Path) -> Result<()> {
        self.runtime.block_on(self.rename(from, to, true))
    }

    fn remove_many(&self, paths: &[PathBuf]) -> Vec<Result<()>> {
        self.run_all(paths.iter().map(|path| {
            self.job("remove", path.clone(), |cluster, path| async move {
                cluster.remove(&path).await
            })
        }))
    }

    /// Blocks are synced as they are written, and the NameNode syncs its log before it replies.
    fn sync_many(&self, _: &[PathBuf]) -> Result<()> {
        Ok(())
    }

    fn lock(&self, path: &Path) -> Result<Box<dyn Lock>> {
        let lock = self.run("lock", path, async |path| HdfsLock::take(self, path).await)?;
        Ok(Box::new(lock))
    }

    fn block_size(&self, _: &Path) -> Result<Option<u64>> {
        Ok(Some(self.cluster.defaults.block_size))
    }

    fn trash_root(&self, _: &Path) -> Result<Option<PathBuf>> {
        let has_trash = self.cluster.defaults.trash_interval > 0;
        Ok(has_trash.then(|| self.home.join(".Trash/Current")))
    }
}
