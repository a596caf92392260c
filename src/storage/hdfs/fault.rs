//! Turns what Hadoop reports into an error that names the cause and the way out.

use hdfs_native::HdfsError;

use crate::{Error, ErrorKind, show};

const NO_TICKET: &str = "no valid Kerberos ticket: run kinit, or pass --principal with a --keytab \
                         that holds its current key";

/// The error for a failure of hdfs-native or of a call of our own.
pub fn explain(error: HdfsError) -> Error {
    use {ErrorKind as Kind, HdfsError as Hdfs};
    match error {
        Hdfs::RPCError(class, text) | Hdfs::FatalRPCError(class, text) => exception(&class, &text),
        Hdfs::FileNotFound(text) => exception("FileNotFoundException", &text),
        Hdfs::AlreadyExists(text) => exception("FileAlreadyExistsException", &text),
        Hdfs::PermissionDenied(text) => exception("AccessControlException", &text),
        Hdfs::NoSASLMechanism => Error::new(Kind::Unavailable, NO_TICKET),
        Hdfs::GSSAPIError(_, _, text) => {
            let text = first_line(&text);
            Error::new(Kind::Unavailable, format!("{NO_TICKET} ({text})"))
        }
        Hdfs::SASLError(text) => Error::new(
            Kind::Unavailable,
            format!(
                "authentication failed ({}): check that HADOOP_CONF_DIR holds this cluster's \
                 security settings",
                first_line(&text)
            ),
        ),
        Hdfs::IOError(error) => Error::new(Kind::Io, format!("the connection failed: {error}")),
        // The rest of this text is a dump of every replica's record.
        Hdfs::DataTransferError(text) if text.starts_with("All DataNodes failed") => Error::new(
            Kind::Io,
            "no DataNode has a sound copy of a block within reach: check with `hdfs fsck`",
        ),
        Hdfs::DataTransferError(text) => Error::new(
            Kind::Io,
            format!("a DataNode failed: {}", first_line(&text)),
        ),
        Hdfs::UnsupportedFeature(text) if text.contains("encryption zone") => encryption_zone(),
        Hdfs::InvalidArgument(text) => Error::usage(first_line(&text)),
        other => Error::new(Kind::Io, first_line(&other.to_string())),
    }
}

/// Like a missing permission, it fails the files concerned and stops no others.
pub fn unsupported(why: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Denied, why)
}

pub fn encryption_zone() -> Error {
    unsupported("it is in an HDFS encryption zone, and encryption zones are not supported")
}

pub fn not_found() -> Error {
    Error::new(ErrorKind::NotFound, "no such file or directory")
}

/// The last part of a Java class name.
pub fn simple_name(class: &str) -> &str {
    class.rsplit(['.', '$']).next().unwrap_or(class)
}

/// Hadoop has no class of its own for several causes, so their wording has to decide.
fn exception(class: &str, text: &str) -> Error {
    use ErrorKind::*;
    let said = first_line(text);
    let (kind, message) = match simple_name(class) {
        "FileNotFoundException" | "ParentNotDirectoryException" => return not_found(),
        "AccessControlException" if said.contains("is not a directory") => return not_found(),
        "FileAlreadyExistsException" | "AlreadyBeingCreatedException" => {
            (AlreadyExists, "already exists".into())
        }
        "IOException" if said.ends_with("must both be directories") => {
            (AlreadyExists, "already exists".into())
        }
        "IOException" if said.contains("can't be moved") && said.contains("encryption zone") => {
            (CrossesDevices, said)
        }
        "PathIsNotEmptyDirectoryException" => (Refused, "the directory is not empty".into()),
        "SafeModeException" | "RetriableException" if text.contains("safe mode") => (
            Unavailable,
            "the NameNode is in safe mode and takes no changes: run again once \
             `hdfs dfsadmin -safemode wait` returns"
                .into(),
        ),
        "StandbyException" | "ObserverRetryOnActiveException" => (
            Unavailable,
            "no NameNode is active: name the name service rather than one host, and check with \
             `hdfs haadmin -getAllServiceState`"
                .into(),
        ),
        "RetriableException" | "NotReplicatedYetException" => (Unavailable, said),
        "AccessControlException" if said.contains("authentication is not enabled") => (
            Unavailable,
            "the cluster requires Kerberos: set HADOOP_CONF_DIR to its settings, and run kinit or \
             pass --principal and --keytab"
                .into(),
        ),
        "SaslException" | "GSSException" => (Unavailable, format!("{NO_TICKET} ({said})")),
        "InvalidToken" => (
            Unavailable,
            format!("the delegation token was refused: {said}"),
        ),
        "AccessControlException" | "AuthorizationException" => (
            Denied,
            format!("{said}; ask for access, or act as another user (HADOOP_USER_NAME, or kinit)"),
        ),
        "SnapshotAccessControlException" | "AclException" => (Denied, said),
        quota if quota.contains("Quota") => (
            NoSpace,
            format!("{said}; free some of the quota, or have it raised with `hdfs dfsadmin`"),
        ),
        "MaxDirectoryItemsExceededException" => (NoSpace, said),
        "InvalidPathException" | "PathComponentTooLongException" => (Refused, said),
        "IOException" if said.contains("dfs.namenode.fs-limits.min-block-size") => (Usage, said),
        "IOException" if said.contains("Requested replication") => (Usage, said),
        _ => (Io, said),
    };
    Error::new(kind, message)
}

/// What follows the first line is a Java stack trace.
fn first_line(text: &str) -> String {
    show::name(text.lines().next().unwrap_or_default().trim())
}
