//! Many small calls at once.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{mem, panic};

use futures::{StreamExt, stream};

use super::client::{Hdfs, text};
use super::cluster::Cluster;
use super::proto::Status;
use super::{fault, rpc::IN_FLIGHT};
use crate::storage::{DirEntry, Visitor};
use crate::{ErrorKind, Result};

/// Fewer files of a directory than this are always looked up one by one.
const WORTH_A_LISTING: usize = 8;

impl Hdfs {
    /// Runs `jobs` concurrently, and returns their results in order.
    pub fn run_all<T, Job>(&self, jobs: impl Iterator<Item = Job>) -> Vec<T>
    where
        T: Send + 'static,
        Job: Future<Output = T> + Send + 'static,
    {
        // One task for the batch: waking this thread for every reply costs more than the reply.
        let jobs: Vec<Job> = jobs.collect();
        let all = self
            .runtime
            .spawn(stream::iter(jobs).buffered(IN_FLIGHT).collect());
        let results = self.runtime.block_on(all);
        results.unwrap_or_else(|error| panic::resume_unwind(error.into_panic()))
    }

    /// A job for [`run_all`](Self::run_all) that does one thing to one path.
    pub fn job<T, Work, Start>(
        &self,
        verb: &'static str,
        path: PathBuf,
        start: Start,
    ) -> impl Future<Output = Result<T>> + use<T, Work, Start>
    where
        Start: FnOnce(Arc<Cluster>, String) -> Work,
        Work: Future<Output = Result<T>>,
    {
        let hdfs = self.clone();
        async move {
            // Boxed, so that a job is small until its turn comes.
            let work = async { Box::pin(start(hdfs.cluster.clone(), text(&path)?.into())).await };
            work.await.map_err(|error| hdfs.failed(verb, &path, error))
        }
    }

    pub fn rename(
        &self,
        from: &Path,
        to: &Path,
        overwrite: bool,
    ) -> impl Future<Output = Result<()>> + use<> {
        let (hdfs, from, to) = (self.clone(), from.to_owned(), to.to_owned());
        async move {
            let rename =
                async { Box::pin(hdfs.cluster.rename(text(&from)?, text(&to)?, overwrite)).await };
            let verb = || format!("rename {} to", hdfs.shown(&from));
            rename
                .await
                .map_err(|error| hdfs.failed(&verb(), &to, error))
        }
    }

    /// The status of each file. Neighbours are looked up in one listing where that is cheaper.
    pub fn statuses(&self, paths: &[PathBuf], with_writers: bool) -> Vec<Result<Status>> {
        let neighbours = paths.chunk_by(|a, b| a.parent() == b.parent());
        let pages = neighbours
            .filter(|group| group.len() >= WORTH_A_LISTING)
            .filter_map(|group| {
                let first = group
                    .iter()
                    .filter_map(|path| path.file_name()?.to_str())
                    .min()?;
                let (first, count) = (first.to_owned(), group.len());
                Some(self.job(
                    "list",
                    group[0].parent()?.into(),
                    move |cluster, dir| async move {
                        let page = cluster
                            .page_if_cheaper(&dir, first, count, with_writers)
                            .await?;
                        let path =
                            |status: &Status| Path::new(&dir).join(OsStr::from_bytes(&status.name));
                        let files = page.into_iter().filter(Status::is_file);
                        Ok(files
                            .map(|status| (path(&status), status))
                            .collect::<Vec<_>>())
                    },
                ))
            });
        // Whatever a listing fails to show is asked for by name.
        let mut listed: HashMap<_, _> = self
            .run_all(pages)
            .into_iter()
            .flatten()
            .flatten()
            .collect();
        self.run_all(paths.iter().map(|path| {
            let listed = listed.remove(path);
            self.job("examine", path.clone(), move |cluster, path| async move {
                match listed {
                    Some(status) => Ok(status),
                    None if with_writers => cluster.file_status(&path).await,
                    None => cluster.status(&path).await?.ok_or_else(fault::not_found),
                }
            })
        }))
    }

    /// A page of a listing, with the ACLs of the wanted files.
    pub fn entries(
        &self,
        dir: &Path,
        statuses: Vec<Status>,
        visitor: &dyn Visitor,
    ) -> Vec<DirEntry> {
        let (mut entries, mut with_acls) = (Vec::with_capacity(statuses.len()), Vec::new());
        for mut status in statuses {
            let name = OsString::from_vec(mem::take(&mut status.name));
            let wanted = status.is_file() && visitor.wants(&name);
            if wanted && status.has_acl() {
                with_acls.push((name, status));
            } else {
                let stat = wanted.then(|| Ok(status.stat(None)));
                entries.push(DirEntry {
                    name,
                    kind: status.kind(),
                    stat,
                });
            }
        }
        let stats = self.run_all(with_acls.iter().map(|(name, status)| {
            let status = status.clone();
            self.job("examine", dir.join(name), |cluster, path| async move {
                Ok(status.stat(cluster.acl(&path, &status).await?))
            })
        }));
        for ((name, status), stat) in with_acls.into_iter().zip(stats) {
            if !stat
                .as_ref()
                .is_err_and(|error| error.is(ErrorKind::NotFound))
            {
                entries.push(DirEntry {
                    name,
                    kind: status.kind(),
                    stat: Some(stat),
                });
            }
        }
        entries
    }
}
