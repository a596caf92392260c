//! Reading files. hdfs-native reads one that is open for writing short, with no error, so every
//! read comes with a look at the file's status.

use std::ops::Range;
use std::sync::Mutex;

use bytes::{Bytes, BytesMut};
use futures::StreamExt;
use futures::stream::BoxStream;
use hdfs_native::file::FileReader;

use super::client::Hdfs;
use super::cluster::Cluster;
use super::fault;
use super::proto::Status;
use crate::storage::{Reader, Version, Writer};
use crate::{Error, ErrorKind, Result};

/// How much one request asks of a DataNode once reads prove consecutive. It is all buffered.
const READ_AHEAD: u64 = 4 << 20;

impl Cluster {
    /// Reads a whole file that was listed with `size` bytes. The result needs [`confirm`].
    pub async fn fetch(&self, path: &str, size: u64) -> Result<Bytes> {
        let file = self.transfer(self.client.read(path)).await?;
        if file.file_length() as u64 != size {
            return Err(changed());
        }
        let mut bytes = BytesMut::with_capacity(size as usize);
        Run::new(&file, 0..size)
            .append_to(&mut bytes, self, size)
            .await?;
        Ok(bytes.freeze())
    }
}

/// Checks that a file, after it was fetched, is still in the version `listed`.
pub fn confirm(after: &Status, listed: Version) -> Result<Writer> {
    require_readable(after)?;
    (after.version() == listed)
        .then(|| after.writer())
        .ok_or_else(changed)
}

fn changed() -> Error {
    Error::new(ErrorKind::Changed, "it changed after it was listed")
}

fn require_readable(status: &Status) -> Result<()> {
    if status.writer() == Writer::Active {
        return Err(Error::new(
            ErrorKind::Changed,
            "it is still open for writing",
        ));
    }
    // hdfs-native would rebuild a lost block with Reed-Solomon, whatever the codec.
    let policy = status.erasure_policy.as_ref().map(|policy| &policy.name);
    match policy.filter(|name| !name.starts_with("RS-") || name.starts_with("RS-LEGACY")) {
        Some(name) => Err(fault::unsupported(format!(
            "it is erasure-coded with {name}, and only the RS policies are supported"
        ))),
        None => Ok(()),
    }
}

/// One request for consecutive bytes.
struct Run {
    left: Range<u64>,
    packets: BoxStream<'static, hdfs_native::Result<Bytes>>,
    packet: Bytes,
}

impl Run {
    /// `range` must lie within the file.
    fn new(file: &FileReader, range: Range<u64>) -> Self {
        let length = range.end - range.start;
        let packets = file
            .read_range_stream(range.start as usize, length as usize)
            .boxed();
        Self {
            left: range,
            packets,
            packet: Bytes::new(),
        }
    }

    /// Moves the next `count` bytes, which must be left, to `bytes`.
    async fn append_to(
        &mut self,
        bytes: &mut BytesMut,
        cluster: &Cluster,
        count: u64,
    ) -> Result<()> {
        let end = bytes.len() + count as usize;
        while bytes.len() < end {
            if self.packet.is_empty() {
                let next = cluster
                    .transfer(async { self.packets.next().await.transpose() })
                    .await?;
                self.packet = next.ok_or_else(|| Error::new(ErrorKind::Io, "it ended early"))?;
            }
            let part = self.packet.len().min(end - bytes.len());
            bytes.extend_from_slice(&self.packet.split_to(part));
        }
        self.left.start += count;
        Ok(())
    }
}

/// A closed file of any size.
pub struct HdfsReader {
    hdfs: Hdfs,
    path: String,
    file: FileReader,
    /// Where the last read stopped, with whatever was requested beyond it.
    run: Mutex<Option<Run>>,
}

impl HdfsReader {
    pub async fn open(hdfs: &Hdfs, path: &str) -> Result<Self> {
        let cluster = &hdfs.cluster;
        let file = cluster.transfer(cluster.client.read(path)).await?;
        let status = cluster.file_status(path).await?;
        require_readable(&status)?;
        if status.length != file.file_length() as u64 {
            return Err(changed());
        }
        Ok(Self {
            hdfs: hdfs.clone(),
            path: path.into(),
            file,
            run: Mutex::default(),
        })
    }

    async fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        if range.start > range.end || range.end > self.size() {
            return Err(Error::bad_data("it is shorter than expected"));
        }
        let last = self.run.lock().unwrap().take();
        let mut run = match last.filter(|run| run.left.start == range.start) {
            Some(run) => run,
            None => Run::new(&self.file, range.clone()),
        };
        let mut bytes = BytesMut::with_capacity((range.end - range.start) as usize);
        while run.left.start < range.end {
            if run.left.is_empty() {
                let end = (run.left.end + READ_AHEAD).clamp(range.end, self.size());
                run = Run::new(&self.file, run.left.end..end);
            }
            let count = run.left.end.min(range.end) - run.left.start;
            run.append_to(&mut bytes, &self.hdfs.cluster, count).await?;
        }
        *self.run.lock().unwrap() = Some(run);
        Ok(bytes.freeze())
    }
}

impl Reader for HdfsReader {
    fn size(&self) -> u64 {
        self.file.file_length() as u64
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        self.hdfs.run("read", self.path.as_ref(), async |_| {
            self.read_range(range).await
        })
    }

    fn inspect(&self) -> Result<(Version, Writer)> {
        self.hdfs.run("examine", self.path.as_ref(), async |path| {
            let status = self.hdfs.cluster.file_status(path).await?;
            Ok((status.version(), status.writer()))
        })
    }
}
