//! The ledger's small files, which are JSON.

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::storage::{Attributes, Location};
use crate::{Error, ErrorKind, Result};

pub fn read_json<T: DeserializeOwned>(file: &Location) -> Result<Option<T>> {
    match file.read() {
        Err(error) if error.is(ErrorKind::NotFound) => Ok(None),
        bytes => serde_json::from_slice(&bytes?).map_err(|error| damaged(file, error)),
    }
}

pub fn to_json(value: &impl Serialize) -> Result<Bytes> {
    let json = serde_json::to_vec(value).map_err(|error| Error::new(ErrorKind::Io, error))?;
    Ok(json.into())
}

pub fn put_json(file: &Location, value: &impl Serialize, mode: u32) -> Result<()> {
    file.put(to_json(value)?, &Attributes::with_mode(mode))
}

pub fn damaged(file: &Location, cause: impl std::fmt::Display) -> Error {
    Error::bad_data(format!(
        "the ledger file {file} is damaged ({cause}); restore it from a backup, or pack to \
         another -opath"
    ))
}
