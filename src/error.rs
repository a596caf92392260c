//! The crate's one error type.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, classed by what a caller can do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The options contradict each other or make no sense.
    Usage,
    /// Going on would damage or double data, so nothing was done.
    Refused,
    /// Another run holds the lock.
    Locked,
    /// The path does not exist.
    NotFound,
    /// The name is taken.
    AlreadyExists,
    /// The user may not do this.
    Denied,
    /// A disk is full or a quota is used up.
    NoSpace,
    /// A rename would leave its file system or encryption zone.
    CrossesDevices,
    /// The storage cannot be reached, or will not take our credentials. A later try may work.
    Unavailable,
    /// A file's content is damaged.
    BadData,
    /// A file may well be sound, but cannot be merged as asked: the options do not suit it, it is
    /// unclear how to read it, or it needs a feature that we lack.
    Unsupported,
    /// A source changed while it was being read.
    Changed,
    /// The caller asked the run to stop.
    Interrupted,
    /// Any other I/O failure.
    Io,
}

/// A failure, with a message that names the operation, the path, the cause and the way out.
#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
    needs: Option<u64>,
}

impl Error {
    /// Makes an error of the given kind.
    pub fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string().into();
        let needs = None;
        Self {
            kind,
            message,
            needs,
        }
    }

    /// The class of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn is(&self, kind: ErrorKind) -> bool {
        self.kind == kind
    }

    pub(crate) fn usage(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub(crate) fn refused(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Refused, message)
    }

    pub(crate) fn bad_data(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::BadData, message)
    }

    pub(crate) fn unsupported(message: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    /// Something of at least `size` bytes is over a limit.
    pub(crate) fn too_large(message: impl fmt::Display, size: u64) -> Self {
        let needs = Some(size);
        Self {
            needs,
            ..Self::unsupported(message)
        }
    }

    /// The size that was [too large](Self::too_large), if that is the cause.
    pub(crate) fn needs(&self) -> Option<u64> {
        self.needs
    }

    /// Whether the call that failed may have taken effect all the same.
    pub(crate) fn is_inconclusive(&self) -> bool {
        self.is(ErrorKind::Unavailable) || self.is(ErrorKind::Io)
    }

    /// Whether this is about what a file holds, and not about reaching it.
    pub(crate) fn is_about_content(&self) -> bool {
        self.is(ErrorKind::BadData) || self.is(ErrorKind::Unsupported)
    }

    /// Puts `context` before the message.
    pub(crate) fn context(self, context: impl fmt::Display) -> Self {
        Self::new(self.kind, format_args!("{context}: {}", self.message))
    }
}

/// An `Error` that travelled through a `Read` or `Write` comes back as it was.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind as Io;
        let error = match error.downcast::<Error>() {
            Ok(ours) => return ours,
            Err(error) => error,
        };
        let kind = match error.kind() {
            Io::NotFound | Io::NotADirectory => ErrorKind::NotFound,
            Io::AlreadyExists => ErrorKind::AlreadyExists,
            Io::PermissionDenied | Io::ReadOnlyFilesystem => ErrorKind::Denied,
            Io::StorageFull | Io::QuotaExceeded => ErrorKind::NoSpace,
            Io::CrossesDevices => ErrorKind::CrossesDevices,
            Io::InvalidData | Io::UnexpectedEof => ErrorKind::BadData,
            _ => ErrorKind::Io,
        };
        Self::new(kind, error)
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        io::Error::other(error)
    }
}
