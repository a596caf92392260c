//! A lock across hosts: the write lease on an empty file.
//!
//! The lease is held under a name that identifies the process, and the NameNode quotes that name
//! to a rival. So no second file is needed, and what a rival learns is never out of date.

use std::fs;
use std::sync::LazyLock;
use std::time::Duration;

use hadoop_native::HadoopError;
use regex::Regex;
use rustix::process::{Pid, test_kill_process};
use tokio::task::AbortHandle;

use super::client::Hdfs;
use super::cluster::Cluster;
use super::proto::{Append, Create, Lease, Named, Permission};
use super::rpc::thrown;
use crate::storage::Lock;
use crate::{Error, ErrorKind, Result, show};

/// A rival may take a lease that has not been renewed for 60 seconds.
const RENEW_EVERY: Duration = Duration::from_secs(10);

const CREATE: u32 = 0x01;
const APPEND: u32 = 0x04;
const NEW_BLOCK: u32 = 0x20;

pub struct HdfsLock {
    hdfs: Hdfs,
    lease: Lease,
    renewal: AbortHandle,
}

impl HdfsLock {
    pub async fn take(hdfs: &Hdfs, path: &str) -> Result<Self> {
        let client = format!(
            "{}{}_{:x}",
            *THIS_HOST,
            std::process::id(),
            fastrand::u64(..)
        );
        let lease = Lease {
            path: path.into(),
            client,
        };
        hdfs.cluster.acquire(&lease).await?;
        let (cluster, renewed) = (hdfs.cluster.clone(), lease.clone());
        let renewal = tokio::spawn(async move {
            loop {
                tokio::time::sleep(RENEW_EVERY).await;
                // A lease that is lost this way fails the next check.
                let _ = cluster.renew(&renewed).await;
            }
        });
        Ok(Self {
            hdfs: hdfs.clone(),
            lease,
            renewal: renewal.abort_handle(),
        })
    }
}

impl Lock for HdfsLock {
    fn check(&self) -> Result<()> {
        let cluster = &self.hdfs.cluster;
        self.hdfs
            .run("keep the lock", self.lease.path.as_ref(), async |_| {
                cluster.renew(&self.lease).await?;
                // Syncing the empty file does nothing, but only the lease's holder may ask for it.
                match cluster.namenode.call("fsync", self.lease.clone()).await {
                    Err(error) if !error.is(ErrorKind::Unavailable) => Err(Error::new(
                        ErrorKind::Locked,
                        "its lease is gone, so another run may be at work",
                    )),
                    outcome => outcome,
                }
            })
    }
}

impl Drop for HdfsLock {
    fn drop(&mut self) {
        self.renewal.abort();
        // If this fails, the lease runs out by itself.
        let release = self.hdfs.cluster.release(self.lease.clone());
        let briefly = async { tokio::time::timeout(RENEW_EVERY, release).await };
        let _ = self.hdfs.runtime.block_on(briefly);
    }
}

impl Cluster {
    async fn acquire(&self, lease: &Lease) -> Result<()> {
        let mut exists = true;
        // Each further round follows a change made by us or by a rival, so few are needed.
        for _ in 0..5 {
            let Err(cause) = self.open_lock_file(lease, exists).await else {
                return Ok(());
            };
            match thrown(&cause) {
                Some("FileNotFoundException") if exists => exists = false,
                Some("FileAlreadyExistsException") if !exists => exists = true,
                Some("RecoveryInProgressException") => break,
                Some("AlreadyBeingCreatedException") => {
                    let refusal = cause.to_string();
                    // Our own earlier try got it, and its reply was lost.
                    if refusal.contains("is already the current lease holder") {
                        return Ok(());
                    }
                    match Holder::named_in(&refusal) {
                        Some(holder) if holder.is_dead() => {
                            // Unlike `recoverLease`, this cannot evict a rival that was quicker.
                            let (path, client) = (lease.path.clone(), holder.client);
                            self.release(Lease { path, client }).await;
                            exists = true;
                        }
                        holder => return Err(locked(holder)),
                    }
                }
                _ => return Err(self.namenode.explain(cause)),
            }
        }
        Err(locked(None))
    }

    async fn open_lock_file(&self, lease: &Lease, exists: bool) -> Result<(), HadoopError> {
        let Lease { path, client } = lease.clone();
        let reply = if exists {
            let flags = APPEND | NEW_BLOCK;
            self.namenode
                .send(
                    "append",
                    Append {
                        path,
                        client,
                        flags,
                    },
                )
                .await
        } else {
            let create = Create {
                path,
                client,
                masked: Permission {
                    bits: 0o666 & !self.umask,
                },
                unmasked: Permission { bits: 0o666 },
                flags: CREATE,
                create_parents: false,
                replication: self.defaults.replication,
                block_size: self.defaults.block_size,
            };
            self.namenode.send("create", create).await
        };
        reply.map(drop).map_err(|failure| failure.cause)
    }

    async fn renew(&self, lease: &Lease) -> Result<()> {
        self.namenode
            .call("renewLease", Named::new(&lease.client))
            .await
    }

    /// Does nothing unless `lease.client` is the holder.
    async fn release(&self, lease: Lease) {
        let _ = self.namenode.send("complete", lease).await;
    }
}

fn locked(holder: Option<Holder>) -> Error {
    let who = holder.map_or("another run".into(), |holder| {
        format!("process {} on {}", holder.pid, show::name(holder.host))
    });
    let message = format!("{who} holds it; if that run has died, the lock is free within a minute");
    Error::new(ErrorKind::Locked, message)
}

/// How the lease names of all processes start that share our process ids: those on this host,
/// since its last boot, and in this container.
static THIS_HOST: LazyLock<String> = LazyLock::new(|| {
    let mut scope = crc32fast::Hasher::new();
    scope.update(&fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default());
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    scope.update(namespace.as_os_str().as_encoded_bytes());
    let host = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .replace(' ', "-");
    format!("combiner_{host}_{:x}_", scope.finalize())
});

struct Holder {
    client: String,
    host: String,
    pid: i32,
    /// Whether the NameNode sees it at our address. Cloned machines differ in nothing else.
    at_our_address: bool,
}

impl Holder {
    fn named_in(refusal: &str) -> Option<Self> {
        static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
            let client = r"(combiner_([^ ]*)_[0-9a-f]+_([0-9]+)_[0-9a-f]+)";
            let whole = format!(
                r" on ([^ ]+) because this file lease is currently owned by {client} on ([^ \n]+)"
            );
            Regex::new(&whole).expect("the pattern is valid")
        });
        let (_, [our_address, client, host, pid, address]) = REFUSAL.captures(refusal)?.extract();
        Some(Self {
            client: client.into(),
            host: host.into(),
            pid: pid.parse().ok()?,
            at_our_address: address == our_address,
        })
    }

    fn is_dead(&self) -> bool {
        let is_gone = |pid| test_kill_process(pid) == Err(rustix::io::Errno::SRCH);
        let status = || fs::read_to_string(format!("/proc/{}/status", self.pid));
        self.at_our_address
            && self.client.starts_with(&*THIS_HOST)
            && (Pid::from_raw(self.pid).is_some_and(is_gone)
                || status().is_ok_and(|status| status.contains("\nState:\tZ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts_as_dead(host: &str, pid: u32, address: &str) -> bool {
        let refusal = format!(
            "Failed to APPEND_FILE /lock for me on 127.0.0.1 because this file lease is currently \
             owned by {host}{pid}_5eed on {address}\n\tat org.apache"
        );
        Holder::named_in(&refusal).unwrap().is_dead()
    }

    #[test]
    fn only_a_process_that_is_gone_from_this_host_counts_as_dead() {
        let mut child = std::process::Command::new("true").spawn().unwrap();
        child.wait().unwrap();
        assert!(counts_as_dead(&THIS_HOST, child.id(), "127.0.0.1"));
        assert!(!counts_as_dead(&THIS_HOST, std::process::id(), "127.0.0.1"));
        assert!(!counts_as_dead(&THIS_HOST, child.id(), "127.0.0.2"));
        assert!(!counts_as_dead(
            "combiner_other_host_1f_",
            child.id(),
            "127.0.0.1"
        ));
    }
}
