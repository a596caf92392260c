//! Bytes that need not be UTF-8, spelled exactly in JSON.
//!
//! Valid UTF-8 is an ordinary string. Anything else is `{"base64": "..."}`.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::{self, MapAccess};
use serde::ser::SerializeMap;
use serde::{Deserializer, Serializer};

fn write<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    if let Ok(text) = str::from_utf8(bytes) {
        return serializer.serialize_str(text);
    }
    let mut map = serializer.serialize_map(Some(1))?;
    map.serialize_entry("base64", &BASE64_STANDARD.encode(bytes))?;
    map.end()
}

struct Spelled;

impl<'de> de::Visitor<'de> for Spelled {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or {\"base64\": ...}")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<u8>, E> {
        Ok(text.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Vec<u8>, A::Error> {
        match map.next_entry::<String, String>()? {
            Some((key, text)) if key == "base64" => {
                BASE64_STANDARD.decode(text).map_err(de::Error::custom)
            }
            _ => Err(de::Error::missing_field("base64")),
        }
    }
}

/// For `#[serde(with)]` on byte strings.
pub mod bytes {
    use super::{Deserializer, Serializer, Spelled};

    pub fn serialize<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
        super::write(bytes, serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: From<Vec<u8>>>(
        deserializer: D,
    ) -> Result<T, D::Error> {
        deserializer.deserialize_any(Spelled).map(T::from)
    }
}

/// For `#[serde(with)]` on paths and names.
pub mod path {
    use std::ffi::{OsStr, OsString};
    use std::os::unix::ffi::{OsStrExt, OsStringExt};

    use super::{Deserializer, Serializer, Spelled};

    pub fn serialize<S: Serializer>(
        path: &impl AsRef<OsStr>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        super::write(path.as_ref().as_bytes(), serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: From<OsString>>(
        deserializer: D,
    ) -> Result<T, D::Error> {
        let bytes = deserializer.deserialize_any(Spelled)?;
        Ok(OsString::from_vec(bytes).into())
    }
}
