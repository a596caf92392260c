//! HDFS, with no JVM. hdfs-native moves the bytes; names, metadata and the lock use NameNode
//! calls of our own, since it reports neither file ids nor which files are open.

mod access;
mod address;
mod backend;
mod batch;
mod checksum;
mod client;
mod cluster;
mod config;
mod fault;
mod lock;
mod namespace;
mod options;
mod proto;
mod read;
mod rpc;
mod settle;
mod write;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use tokio::runtime::Runtime;

use self::address::Address;
use self::client::Hdfs;
use self::cluster::Cluster;
use self::config::Config;
pub use self::options::HdfsOptions;
use super::{Principal, Storage, Traits};
use crate::threads::cores;
use crate::{Error, ErrorKind, Result};

/// Connects to the cluster of `hdfs://authority`. An empty authority is `fs.defaultFS`.
/// If it is one of the clusters `in_use`, it gets that one's name.
pub fn connect(
    authority: &str,
    in_use: &[&str],
    options: &HdfsOptions,
) -> Result<Arc<dyn Storage>> {
    let config = Config::load(&options.settings)?;
    let address = Address::find(authority, in_use, &config)?;
    let uri = format!("hdfs://{}", address.name);
    let runtime = runtime()?;
    let cluster = runtime.block_on(Cluster::connect(address, &config, options));
    let cluster = cluster.map_err(|error| error.context(format_args!("cannot use {uri}")))?;
    let homes = config.get("dfs.user.home.dir.prefix").unwrap_or("/user");
    let longest_name = config.number("dfs.namenode.fs-limits.max-component-length")?;
    Ok(Arc::new(Hdfs {
        runtime,
        home: address::normalize(&Path::new(homes).join(&cluster.user)).into(),
        longest_name: longest_name.unwrap_or(255) as usize,
        traits: Arc::new(Traits {
            uri,
            umask: cluster.umask,
            user: Principal::Name(cluster.user.as_str().into()),
            remote: true,
        }),
        cluster: Arc::new(cluster),
    }))
}

/// The `hdfs:` authority and path that `viewfs://table/path` stands for. Working on those gives a
/// file one identity, whichever way it was named.
pub fn follow_mount(table: &str, path: &Path, options: &HdfsOptions) -> Result<(String, PathBuf)> {
    address::follow_mount(table, path, &Config::load(&options.settings)?)
}

fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(cores().min(8)).enable_all().build()
    });
    let failed = |error| {
        Error::new(
            ErrorKind::Io,
            format!("cannot start the HDFS client: {error}"),
        )
    };
    RUNTIME.as_ref().map_err(failed)
}
