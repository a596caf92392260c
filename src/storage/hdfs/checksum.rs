//! A file's CRC-32C from the checksums that DataNodes keep, as Hadoop's `COMPOSITE_CRC` gives it.
//! It does not depend on the block size, and no data is read.

use std::path::PathBuf;
use std::time::Duration;

use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::client::Hdfs;
use super::cluster::Cluster;
use super::proto::{BlockHeader, BlockOpReply, ChecksumOptions, DataNode};
use super::proto::{LocatedBlock, Status, SumBlock};
use crate::storage::Writer;

/// The data transfer protocol's version, 28, and its operation `BLOCK_CHECKSUM`.
const OPERATION: [u8; 3] = [0, 28, 85];
const COMPOSITE_CRC: i32 = 2;
const CRC32C: i32 = 2;
const SUCCESS: i32 = 0;
const LONGEST_REPLY: u64 = 4096;
const PATIENCE: Duration = Duration::from_secs(10);

impl Hdfs {
    pub fn checksums(&self, paths: &[PathBuf]) -> Vec<Option<u32>> {
        if !self.cluster.plain_transfer {
            return vec![None; paths.len()];
        }
        self.run_all(self.statuses(paths, true).into_iter().map(|status| {
            let cluster = self.cluster.clone();
            async move { cluster.file_checksum(status.ok()?).await }
        }))
    }
}

impl Cluster {
    async fn file_checksum(&self, file: Status) -> Option<u32> {
        // The DataNodes of other files hold ciphertext or stripes.
        let is_plain = !file.is_encrypted() && file.erasure_policy.is_none();
        if !is_plain || file.writer() != Writer::None {
            return None;
        }
        let (mut sum, mut length) = (0, 0);
        for block in file.locations?.blocks {
            let block = LocatedBlock::decode(&block[..]).ok()?;
            let (of_block, size) = (self.block_checksum(&block).await?, block.id.length);
            sum = match length {
                0 => of_block,
                _ => crc32c::crc32c_combine(sum, of_block, size as usize),
            };
            length += size;
        }
        (length == file.length).then_some(sum)
    }

    async fn block_checksum(&self, block: &LocatedBlock) -> Option<u32> {
        let request = SumBlock {
            header: BlockHeader {
                id: block.id.clone(),
                token: block.token.clone(),
            },
            options: ChecksumOptions {
                method: COMPOSITE_CRC,
            },
        };
        let request = [&OPERATION[..], &request.encode_length_delimited_to_vec()].concat();
        for replica in block.replicas.iter().filter(|_| !block.corrupt) {
            let _turn = self.transfers.acquire().await;
            let reply = timeout(PATIENCE, self.ask(&replica.datanode, &request)).await;
            let Some(BlockOpReply { sum, .. }) = reply.ok().flatten() else {
                continue;
            };
            // Hadoop 2 answers with an MD5, and a file may have been written with another CRC.
            let usable = sum.options.method == COMPOSITE_CRC && sum.polynomial == CRC32C;
            return (sum.bytes.try_into().ok().filter(|_| usable)).map(u32::from_be_bytes);
        }
        None
    }

    async fn ask(&self, datanode: &DataNode, request: &[u8]) -> Option<BlockOpReply> {
        let host = match self.datanodes_by_host_name {
            true => &datanode.host,
            false => &datanode.ip,
        };
        let socket = TcpStream::connect((&**host, datanode.port as u16)).await;
        let (mut socket, mut reply) = (socket.ok()?, Vec::with_capacity(64));
        socket.write_all(request).await.ok()?;
        // The DataNode hangs up after this operation.
        let mut socket = socket.take(LONGEST_REPLY);
        socket.read_to_end(&mut reply).await.ok()?;
        let reply = BlockOpReply::decode_length_delimited(&reply[..]).ok();
        reply.filter(|reply| reply.status == SUCCESS)
    }
}
