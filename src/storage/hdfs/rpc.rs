//! Calls to the active NameNode, for what hdfs-native does not offer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use hadoop_native::HadoopError;
use hadoop_native::config::Configuration;
use hadoop_native::rpc::{RpcCallError, RpcConnection, RpcConnectionSettings};
use hadoop_native::security::{ClientAuth, KerberosServerPrincipal};
use prost::Message;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::address::Address;
use super::fault;
use crate::{Error, ErrorKind, Result};

/// The most calls that wait on one cluster at a time, across all threads: this many of our own,
/// and as many of hdfs-native's.
pub const IN_FLIGHT: usize = 64;

pub const FILES: &str = "org.apache.hadoop.hdfs.protocol.ClientProtocol";
pub const GROUPS: &str = "org.apache.hadoop.tools.GetUserMappingsProtocol";

/// How long a server that has never answered gets: it may be no NameNode at all.
const FIRST_ANSWER: Duration = Duration::from_secs(15);

/// What a connection needs to know.
pub struct Settings {
    pub address: Address,
    pub hadoop: Configuration,
    pub auth: Option<Arc<ClientAuth>>,
    /// How long to keep trying while no NameNode is active.
    pub patience: Duration,
}

/// Whichever NameNode of a cluster is active.
pub struct NameNode {
    settings: Arc<Settings>,
    protocol: &'static str,
    link: Mutex<Link>,
    in_flight: Semaphore,
    has_answered: AtomicBool,
}

#[derive(Default)]
struct Link {
    /// Counts failovers; it picks the NameNode.
    turn: usize,
    connection: Option<Arc<RpcConnection<()>>>,
}

/// A failed call.
pub struct Failure {
    pub cause: HadoopError,
    /// The reply to some try was lost, so the call may have taken effect all the same.
    pub in_doubt: bool,
}

impl NameNode {
    pub fn new(settings: Arc<Settings>, protocol: &'static str) -> Self {
        Self {
            settings,
            protocol,
            link: Mutex::default(),
            in_flight: Semaphore::new(IN_FLIGHT),
            has_answered: AtomicBool::new(false),
        }
    }

    /// Makes a call that does no harm when it is made twice.
    pub async fn call<R: Message + Default>(&self, method: &str, body: impl Message) -> Result<R> {
        let reply = self.send(method, body).await;
        let reply = reply.map_err(|failure| self.explain(failure.cause))?;
        R::decode_length_delimited(reply).map_err(|error| self.explain(error.into()))
    }

    /// Sends a call until an active NameNode answers it, or patience runs out.
    pub async fn send(&self, method: &str, body: impl Message) -> Result<Bytes, Failure> {
        let body = body.encode_length_delimited_to_vec();
        let give_up = Instant::now() + self.settings.patience;
        let namenodes = self.settings.address.namenodes.len();
        let (mut in_doubt, mut is_there, mut tries) = (false, false, 0);
        let mut pause = Duration::from_millis(50);
        loop {
            let cause = match self.try_once(method, &body, &mut in_doubt).await {
                Ok(reply) => return Ok(reply),
                Err(cause) => cause,
            };
            tries += 1;
            // A mistyped address is tried once. Only a cluster that is known to exist is awaited.
            is_there |= namenodes > 1 && !matches!(cause, HadoopError::IOError(_));
            is_there |= self.has_answered.load(Ordering::Relaxed);
            let worth_waiting = is_there && Instant::now() < give_up;
            if !may_pass(&cause) || !(worth_waiting || tries < namenodes) {
                return Err(Failure { cause, in_doubt });
            }
            if tries % namenodes == 0 {
                sleep(pause).await;
                pause = (pause * 2).min(Duration::from_secs(2));
            }
        }
    }

    pub fn explain(&self, cause: HadoopError) -> Error {
        let HadoopError::IOError(error) = cause else {
            return fault::explain(cause.into());
        };
        let namenodes = self.settings.address.namenodes.join(" or ");
        Error::new(
            ErrorKind::Unavailable,
            format!(
                "no NameNode answers at {namenodes} ({error}): check that it is running and that \
                 this is its RPC port; a name service needs HADOOP_CONF_DIR"
            ),
        )
    }

    async fn try_once(&self, method: &str, body: &[u8], in_doubt: &mut bool) -> Attempt<Bytes> {
        let _permit = self.in_flight.acquire().await;
        let limit = match self.has_answered.load(Ordering::Relaxed) {
            true => self.settings.patience,
            false => FIRST_ANSWER,
        };
        let (turn, connection) = within(limit, self.connection()).await?;
        let reply = within(limit, async { Ok(connection.call(method, body).await) }).await;
        let cause = match reply.unwrap_or_else(|late| Err(late.into())) {
            Ok(reply) => {
                self.has_answered.store(true, Ordering::Relaxed);
                return Ok(reply);
            }
            Err(RpcCallError::UnrelatedFatal(cause)) => std::io::Error::other(cause).into(),
            Err(error) => error.into_error(),
        };
        *in_doubt |= matches!(cause, HadoopError::IOError(_));
        if is_elsewhere(&cause) {
            let mut link = self.link.lock().await;
            // Of the many calls that fail together, one moves on.
            if link.turn == turn {
                (link.turn, link.connection) = (turn + 1, None);
            }
        }
        Err(cause)
    }

    async fn connection(&self) -> Attempt<(usize, Arc<RpcConnection<()>>)> {
        let mut link = self.link.lock().await;
        if let Some(connection) = link.connection.as_ref().filter(|c| c.is_alive()) {
            return Ok((link.turn, connection.clone()));
        }
        // Advanced first, so that a try that fails or is cut short leads to the next NameNode.
        let turn = link.turn;
        (link.turn, link.connection) = (turn + 1, None);
        let namenodes = &self.settings.address.namenodes;
        let connection = Arc::new(self.connect(&namenodes[turn % namenodes.len()]).await?);
        (link.turn, link.connection) = (turn, Some(connection.clone()));
        Ok((turn, connection))
    }

    async fn connect(&self, namenode: &str) -> Attempt<RpcConnection<()>> {
        let Settings {
            address,
            hadoop,
            auth,
            ..
        } = &*self.settings;
        let principal = match hadoop.get("dfs.namenode.kerberos.principal") {
            Some(principal) => KerberosServerPrincipal::Configured(principal.into()),
            None => {
                let pattern = hadoop.get("dfs.namenode.kerberos.principal.pattern");
                KerberosServerPrincipal::Pattern(pattern.unwrap_or("*").into())
            }
        };
        let by_address = tokio::task::block_in_place(|| hadoop.token_service(namenode));
        let settings = RpcConnectionSettings {
            protocol: self.protocol,
            token_kind: "HDFS_DELEGATION_TOKEN",
            token_service: &format!("ha-hdfs:{}", address.name),
            token_service_aliases: &[by_address, namenode.to_owned()],
            token: None,
            effective_user: None,
            auth: auth.clone(),
            server_principal: Some(principal),
        };
        RpcConnection::connect(namenode, settings, None, hadoop, &Handle::current()).await
    }
}

type Attempt<T> = hadoop_native::Result<T>;

async fn within<T>(limit: Duration, work: impl Future<Output = Attempt<T>>) -> Attempt<T> {
    timeout(limit, work).await.map_err(std::io::Error::from)?
}

/// The simple name of the exception that the server threw.
pub fn thrown(cause: &HadoopError) -> Option<&str> {
    match cause {
        HadoopError::RPCError(class, _) | HadoopError::FatalRPCError(class, _) => {
            Some(fault::simple_name(class))
        }
        _ => None,
    }
}

fn is_elsewhere(cause: &HadoopError) -> bool {
    matches!(cause, HadoopError::IOError(_))
        || matches!(
            thrown(cause),
            Some("StandbyException" | "ObserverRetryOnActiveException")
        )
}

fn may_pass(cause: &HadoopError) -> bool {
    is_elsewhere(cause) || thrown(cause) == Some("RetriableException")
}
