//! Writing a file, so that every block is synced and a failure cannot pass for success.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hdfs_native::WriteOptions;
use hdfs_native::file::FileWriter;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::client::Hdfs;
use super::namespace::parent;
use super::proto::{SetReplication, Status};
use crate::storage::{Attributes, Blocks, Sink, Writer};
use crate::{Error, ErrorKind, Result};

/// Chunks are gathered into pieces of this size: each slice costs a system call on an encrypted
/// wire, and would pin the buffer it came from.
const PIECE: u64 = 256 << 10;

/// How many pieces may await their acknowledgement. hdfs-native alone would queue 13 MB a file.
const WINDOW: usize = 12;

/// How often, and for how long, a file is begun again. Most failed tries take milliseconds.
const FRESH_STARTS: (u32, Duration) = (30, Duration::from_secs(120));

/// After this many tries, one replica of three or more is left for the NameNode to make.
const TRIES_WITH_ALL_REPLICAS: u32 = 5;

pub struct HdfsSink {
    hdfs: Hdfs,
    path: String,
    /// `None` after a failure, when hdfs-native would close a file that is cut short.
    writer: Option<FileWriter>,
    block_size: u64,
    replication: u32,
    sent: u64,
    piece: Vec<u8>,
    window: Arc<Semaphore>,
}

/// Gives its place in the window back when hdfs-native lets go of the bytes.
struct Piece {
    bytes: Vec<u8>,
    _place: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl HdfsSink {
    pub async fn create(hdfs: &Hdfs, path: &str, blocks: Blocks) -> Result<Self> {
        let cluster = &hdfs.cluster;
        cluster.require_plain(parent(path)).await?;
        let defaults = &cluster.defaults;
        // Hadoop cannot append to a file whose blocks end within a checksum's chunk.
        let block_size = blocks.size.unwrap_or(defaults.block_size).clamp(1, 1 << 62);
        let block_size = block_size.next_multiple_of(defaults.bytes_per_checksum.max(1).into());
        let mut sink = Self {
            hdfs: hdfs.clone(),
            path: path.into(),
            writer: None,
            block_size,
            replication: blocks.replication.unwrap_or(defaults.replication),
            sent: 0,
            piece: Vec::new(),
            window: Arc::new(Semaphore::new(WINDOW)),
        };
        sink.writer = Some(match sink.open(sink.replication, false).await {
            // The reply was lost, as in a failover. If the call got through, that is our file.
            Err(error) if error.is(ErrorKind::Io) => {
                let is_ours = |file: Status| {
                    (file.length, file.mode(), file.writer()) == (0, 0o600, Writer::Active)
                        && file.owner == cluster.user
                };
                let overwrite = cluster.file_status(path).await.is_ok_and(is_ours);
                sink.open(sink.replication, overwrite).await?
            }
            opened => opened?,
        });
        Ok(sink)
    }

    async fn open(&self, replication: u32, overwrite: bool) -> Result<FileWriter> {
        let options = WriteOptions::default()
            .block_size(self.block_size)
            .replication(replication)
            .permission(0o600)
            .overwrite(overwrite)
            .create_parent(false);
        let cluster = &self.hdfs.cluster;
        cluster
            .transfer(cluster.client.create(&self.path, options))
            .await
    }

    fn take_writer(&mut self) -> Result<FileWriter> {
        let failed = || Error::new(ErrorKind::Io, "an earlier write failed");
        self.writer.take().ok_or_else(failed)
    }

    async fn append(&mut self, chunks: &[Bytes]) -> Result<()> {
        let mut writer = self.take_writer()?;
        for chunk in chunks {
            let mut rest = &chunk[..];
            while !rest.is_empty() {
                let full = PIECE.min(self.block_size - self.sent % self.block_size) as usize;
                let (part, later) = rest.split_at(rest.len().min(full - self.piece.len()));
                self.piece.extend_from_slice(part);
                rest = later;
                if self.piece.len() == full {
                    match self.sent {
                        0 => self.begin(&mut writer, async |_| Ok(())).await?,
                        _ => self.send_piece(&mut writer).await?,
                    }
                    self.piece.reserve_exact(PIECE as usize);
                }
            }
        }
        self.writer = Some(writer);
        Ok(())
    }

    /// Writes and syncs the first piece, and does `then`. The NameNode offers a dead DataNode for
    /// minutes and hdfs-native cannot ask for another, so the file is begun again until it works.
    async fn begin<T>(
        &mut self,
        writer: &mut FileWriter,
        then: impl AsyncFn(&mut FileWriter) -> Result<T>,
    ) -> Result<T> {
        let piece = Bytes::from(mem::take(&mut self.piece));
        self.sent = piece.len() as u64;
        let (cluster, started) = (&self.hdfs.cluster, Instant::now());
        let mut tries = 0;
        loop {
            let attempt = async {
                if tries > 0 {
                    *writer = self.open_again(tries).await?;
                }
                if !piece.is_empty() {
                    cluster.transfer(writer.write_bytes(piece.clone())).await?;
                    cluster.sync(writer, &self.path, tries > 0).await?;
                }
                then(writer).await
            };
            let outcome = attempt.await;
            tries += 1;
            let may_retry = tries < FRESH_STARTS.0 && started.elapsed() < FRESH_STARTS.1;
            if !(may_retry && outcome.as_ref().is_err_and(|e| e.is(ErrorKind::Io))) {
                return outcome;
            }
        }
    }

    async fn open_again(&self, tries: u32) -> Result<FileWriter> {
        // Where a file needs every DataNode there is, no choice avoids the dead one.
        let one_fewer = tries >= TRIES_WITH_ALL_REPLICAS && self.replication >= 3;
        self.open(self.replication - u32::from(one_fewer), true)
            .await
    }

    async fn send_piece(&mut self, writer: &mut FileWriter) -> Result<()> {
        // A broken pipeline acknowledges nothing until a further write mends it, so waiting for
        // a place must end.
        let place = timeout(Duration::from_secs(1), self.window.clone().acquire_owned()).await;
        let piece = Piece {
            bytes: mem::take(&mut self.piece),
            _place: place.ok().and_then(Result::ok),
        };
        self.sent += piece.bytes.len() as u64;
        let cluster = &self.hdfs.cluster;
        cluster
            .transfer(writer.write_bytes(Bytes::from_owner(piece)))
            .await?;
        // A sync covers the current block only, and the next byte starts another.
        if self.sent.is_multiple_of(self.block_size) {
            cluster.sync(writer, &self.path, false).await?;
        }
        Ok(())
    }

    async fn close(&mut self, attributes: &Attributes) -> Result<()> {
        let mut writer = self.take_writer()?;
        let (cluster, path) = (self.hdfs.cluster.clone(), self.path.clone());
        let close = async |writer: &mut FileWriter| cluster.close(writer, &path).await;
        let status = if self.sent == 0 {
            self.begin(&mut writer, close).await?
        } else {
            if !self.piece.is_empty() {
                self.send_piece(&mut writer).await?;
            }
            if !self.sent.is_multiple_of(self.block_size) {
                cluster.sync(&mut writer, &path, false).await?;
            }
            close(&mut writer).await?
        };
        if status.length != self.sent {
            let (length, sent) = (status.length, self.sent);
            let message = format!("it holds {length} of the {sent} bytes that were written");
            return Err(Error::new(ErrorKind::Io, message));
        }
        if status.replication != self.replication {
            let request = SetReplication {
                path,
                replication: self.replication,
            };
            cluster
                .namenode
                .call::<()>("setReplication", request)
                .await?;
        }
        cluster
            .set_attributes(&self.path, &status, attributes)
            .await
    }
}

impl Sink for HdfsSink {
    fn write(&mut self, chunks: &[Bytes]) -> Result<()> {
        let written = self.hdfs.runtime.block_on(self.append(chunks));
        written.map_err(|error| self.hdfs.failed("write", self.path.as_ref(), error))
    }

    fn finish(mut self: Box<Self>, attributes: &Attributes) -> Result<()> {
        let closed = self.hdfs.runtime.block_on(self.close(attributes));
        closed.map_err(|error| self.hdfs.failed("write", self.path.as_ref(), error))
    }
}
