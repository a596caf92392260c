//! Syncing and closing a file, without the hang and the sleep that hdfs-native has there.

use std::time::Duration;

use futures::future::{Either, select};
use hdfs_native::file::FileWriter;
use tokio::net::TcpStream;
use tokio::time::sleep;

use super::cluster::Cluster;
use super::proto::{DataNode, Locate, LocateReply, Replica, Status};
use crate::storage::Writer;
use crate::{Error, ErrorKind, Result, show};

impl Cluster {
    /// Syncs the current block. hdfs-native hangs if a DataNode that holds it has died, so a slow
    /// sync is a reason to look; after earlier trouble, at once.
    pub async fn sync(&self, writer: &mut FileWriter, path: &str, is_suspect: bool) -> Result<()> {
        let watch = async {
            let mut pause = Duration::from_millis(if is_suspect { 50 } else { 2000 });
            loop {
                sleep(pause).await;
                self.require_live_datanodes(path).await?;
                pause *= 4;
            }
        };
        let syncing = Box::pin(self.transfer(writer.hsync()));
        select(syncing, Box::pin(watch)).await.factor_first().0
    }

    async fn require_live_datanodes(&self, path: &str) -> Result<()> {
        let request = Locate {
            path: path.into(),
            offset: 0,
            length: 1,
        };
        let LocateReply { file } = self.namenode.call("getBlockLocations", request).await?;
        for Replica { datanode } in file.last_block.replicas {
            let DataNode { ip, host, port } = datanode;
            let host = if self.datanodes_by_host_name {
                host
            } else {
                ip
            };
            if let Err(error) = TcpStream::connect((&*host, port as u16)).await {
                let message = format!("the DataNode {}:{port} is down: {error}", show::name(host));
                return Err(Error::new(ErrorKind::Io, message));
            }
        }
        Ok(())
    }

    /// Closes a file without hdfs-native's half-second sleep, and returns its status.
    ///
    /// The NameNode closes a file only once a DataNode has reported its last block, which tends
    /// to happen just after the first request. So we watch for the report, and ask again at once.
    pub async fn close(&self, writer: &mut FileWriter, path: &str) -> Result<Status> {
        let reported = {
            let closing = Box::pin(self.transfer(writer.close()));
            match select(closing, Box::pin(self.last_block_reported(path))).await {
                Either::Left((closed, _)) => closed.map(|()| None)?,
                Either::Right((reported, _)) => Some(reported?),
            }
        };
        let Some(status) = reported else {
            return self.file_status(path).await;
        };
        if status.writer() == Writer::Active
            && let Err(error) = self.transfer(writer.close()).await
            // The abandoned call may have asked again too, and won.
            && self.file_status(path).await?.writer() == Writer::Active
        {
            return Err(error);
        }
        Ok(status)
    }

    async fn last_block_reported(&self, path: &str) -> Result<Status> {
        let mut pause = Duration::from_millis(4);
        loop {
            sleep(pause).await;
            let status = self.file_status(path).await?;
            if status
                .locations
                .as_ref()
                .is_some_and(|blocks| blocks.last_block_complete)
            {
                return Ok(status);
            }
            pause = (pause * 2).min(Duration::from_millis(250));
        }
    }
}
