//! One cluster's connections, limits and defaults.

use std::collections::HashSet;
use std::fs::File;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use hadoop_native::config::Configuration;
use hadoop_native::security::user::User;
use hadoop_native::security::{ClientAuth, KerberosCredentials};
use hdfs_native::{Client, ClientBuilder};
use tokio::sync::{OnceCell, Semaphore};

use super::address::Address;
use super::config::Config;
use super::fault;
use super::options::HdfsOptions;
use super::proto::{ServerDefaults, ServerDefaultsReply};
use super::rpc::{self, IN_FLIGHT, NameNode, Settings};
use crate::{Error, ErrorKind, Result, show};

/// Keeps hdfs-native from reading the files that [`Config`] has read already.
const NO_CONFIG_DIR: &str = "/dev/null";

/// Its methods are spread over this module's siblings, by job.
pub struct Cluster {
    pub namenode: NameNode,
    pub group_mapper: NameNode,
    /// Moves the bytes. Call it through [`Cluster::transfer`].
    pub client: Client,
    pub transfers: Semaphore,
    transfer_deadline: Duration,
    /// The server's, unless the settings say otherwise.
    pub defaults: ServerDefaults,
    pub datanodes_by_host_name: bool,
    /// Whether DataNodes take requests with no SASL handshake.
    pub plain_transfer: bool,
    pub user: String,
    pub umask: u32,
    pub groups: OnceCell<Vec<String>>,
    pub is_superuser: OnceCell<bool>,
    /// Directories that were found neither erasure-coded nor encrypted.
    pub plain_dirs: Mutex<HashSet<String>>,
}

impl Cluster {
    pub async fn connect(address: Address, config: &Config, options: &HdfsOptions) -> Result<Self> {
        let values = client_settings(&address, config)?;
        let values = || values.below("").map(|(k, v)| (k.to_owned(), v.to_owned()));
        let mut builder = ClientBuilder::new()
            .with_url(format!("hdfs://{}", address.name))
            .with_config_dir(NO_CONFIG_DIR)
            .with_config(values())
            .with_io_runtime(tokio::runtime::Handle::current());
        let hadoop = Configuration::new(Some(NO_CONFIG_DIR.into()), Some(values().collect()));
        let hadoop = hadoop.map_err(|error| fault::explain(error.into()))?;

        let credentials = credentials(options)?;
        if let Some(principal) = &options.principal {
            builder = builder.with_kerberos_principal(principal);
        }
        if let Some(keytab) = credentials.as_ref().and_then(|c| c.keytab.as_ref()) {
            builder = builder.with_kerberos_keytab(keytab);
        }
        let user = match &options.principal {
            Some(name) if hadoop.security_enabled() => {
                User::get_user_info_from_principal(name, None)
            }
            _ => User::get_user_info(None, hadoop.security_enabled()),
        };

        let datanodes_by_host_name = hadoop.get_boolean("dfs.client.use.datanode.hostname", false);
        let settings = Arc::new(Settings {
            address,
            hadoop,
            auth: credentials.map(ClientAuth::new),
            patience: config.timeout("ipc.client.rpc-timeout.ms", 120)?,
        });
        let namenode = NameNode::new(settings.clone(), rpc::FILES);
        let defaults = defaults(&namenode, config).await?;
        let protection = config.get("dfs.data.transfer.protection");
        Ok(Self {
            plain_transfer: !defaults.encrypts_transfer && protection.is_none_or(str::is_empty),
            defaults,
            namenode,
            group_mapper: NameNode::new(settings, rpc::GROUPS),
            client: builder.build().map_err(fault::explain)?,
            transfers: Semaphore::new(IN_FLIGHT),
            // Long enough to give up on one silent DataNode and go on with the next.
            transfer_deadline: config.timeout("dfs.client.socket-timeout", 60)? * 3 / 2,
            user: user.effective_user.or(user.real_user).unwrap_or_default(),
            datanodes_by_host_name,
            umask: config.umask()?,
            groups: OnceCell::new(),
            is_superuser: OnceCell::new(),
            plain_dirs: Mutex::default(),
        })
    }

    /// Runs one call of hdfs-native, which can hang or panic when a DataNode dies.
    pub async fn transfer<T>(
        &self,
        call: impl Future<Output = hdfs_native::Result<T>>,
    ) -> Result<T> {
        let _permit = self.transfers.acquire().await;
        let call = AssertUnwindSafe(call).catch_unwind();
        match tokio::time::timeout(self.transfer_deadline, call).await {
            Ok(Ok(outcome)) => outcome.map_err(fault::explain),
            Ok(Err(_)) => Err(Error::new(ErrorKind::Io, "the HDFS client broke down")),
            Err(_) => Err(Error::new(
                ErrorKind::Unavailable,
                format!(
                    "the cluster did not answer within {} s: check `hdfs dfsadmin -report`",
                    self.transfer_deadline.as_secs()
                ),
            )),
        }
    }
}

fn client_settings(address: &Address, config: &Config) -> Result<Config> {
    let mut values = config.clone();
    for (key, default_seconds) in [
        ("ipc.client.connect.timeout", 5),
        ("ipc.client.rpc-timeout.ms", 120),
    ] {
        values.set(key, config.timeout(key, default_seconds)?.as_millis());
    }
    // We pass exact modes.
    values.set("fs.permissions.umask-mode", "000");
    // An observer's answers may be stale, and ours guard deletions.
    let name = &address.name;
    values.set(
        &format!("dfs.client.failover.proxy.provider.{name}"),
        "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
    );
    let ids: Vec<_> = (0..address.namenodes.len())
        .map(|id| id.to_string())
        .collect();
    values.set(&format!("dfs.ha.namenodes.{name}"), ids.join(","));
    for (id, namenode) in address.namenodes.iter().enumerate() {
        values.set(&format!("dfs.namenode.rpc-address.{name}.{id}"), namenode);
    }
    Ok(values)
}

fn credentials(options: &HdfsOptions) -> Result<Option<KerberosCredentials>> {
    if let Some(keytab) = &options.keytab {
        let context = format!("cannot read the keytab {}", show::name(keytab));
        File::open(keytab).map_err(|error| Error::from(error).context(context))?;
    }
    let keytab = options
        .keytab
        .as_ref()
        .map(|path| path.display().to_string());
    KerberosCredentials::new(options.principal.clone(), keytab, None).map_err(Error::usage)
}

async fn defaults(namenode: &NameNode, config: &Config) -> Result<ServerDefaults> {
    let block_size = config.number("dfs.blocksize")?;
    let replication = config.parsed("dfs.replication", |text| text.parse().ok())?;
    let trash_minutes = config.parsed("fs.trash.interval", |text| text.parse::<f64>().ok())?;
    let ServerDefaultsReply { defaults } = namenode.call("getServerDefaults", ()).await?;
    Ok(ServerDefaults {
        block_size: block_size.unwrap_or(defaults.block_size),
        replication: replication.unwrap_or(defaults.replication),
        trash_interval: defaults
            .trash_interval
            .max(trash_minutes.unwrap_or(0.0).ceil() as u64),
        ..defaults
    })
}
