//! Java properties files, which both Flume and HDFS-Slurper are configured by.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use combiner::{Codec, Error, ErrorKind, Result, show};
use java_properties::PropertiesIter;

const LARGEST_FILE: u64 = 1 << 20;

/// Values are trimmed, and an empty one counts as unset.
pub struct Properties {
    file: String,
    values: BTreeMap<String, String>,
    asked: RefCell<BTreeSet<String>>,
}

impl Properties {
    pub fn read(path: &Path) -> Result<Self> {
        let file = show::name(path);
        let fault = |cause: &dyn Display| {
            Error::new(ErrorKind::Usage, format!("cannot read {file}: {cause}"))
        };
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
        if read.map_err(|error| fault(&error))? as u64 > LARGEST_FILE {
            return Err(fault(&"it is over 1 MB, which no configuration is"));
        }
        let mut values = BTreeMap::new();
        let mut lines = PropertiesIter::new_with_encoding(&bytes[..], encoding_rs::UTF_8);
        let parsed = lines.read_into(|key, value| {
            drop(values.insert(key.trim().into(), value.trim().to_owned()))
        });
        parsed.map_err(|error| fault(&error))?;
        values.retain(|_, value| !value.is_empty());
        let properties = Self {
            file,
            values,
            asked: RefCell::default(),
        };
        match properties
            .values
            .iter()
            .find(|(_, value)| value.contains('\u{fffd}'))
        {
            Some((key, _)) => Err(properties.fault(key, "is not UTF-8; save the file as UTF-8")),
            None => Ok(properties),
        }
    }

    /// Replaces each value with what `expand` makes of it, for the keys that start with `prefix`.
    pub fn expand(
        &mut self,
        prefix: &str,
        expand: impl Fn(&str) -> Result<String, String>,
    ) -> Result<()> {
        for key in self.keys(prefix).map(String::from).collect::<Vec<_>>() {
            let value = expand(&self.values[&key]).map_err(|cause| self.fault(&key, cause))?;
            self.values.insert(key, value);
        }
        Ok(())
    }

    pub fn fault(&self, key: &str, cause: impl Display) -> Error {
        let value = self
            .values
            .get(key)
            .map(|value| format!(" = {}", show::name(value)));
        let (key, value) = (show::name(key), value.unwrap_or_default());
        Error::new(
            ErrorKind::Usage,
            format!("{}: {key}{value}: {cause}", self.file),
        )
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.asked.borrow_mut().insert(key.into());
        self.values.get(key).map(String::as_str)
    }

    pub fn require(&self, key: &str) -> Result<&str> {
        self.get(key)
            .ok_or_else(|| self.fault(key, "it is missing"))
    }

    pub fn parse<T, E: Display>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        let parsed = self.get(key).map(parse).transpose();
        parsed.map_err(|cause| self.fault(key, cause))
    }

    pub fn number<T: FromStr>(&self, key: &str) -> Result<Option<T>> {
        self.parse(key, |text| text.parse().map_err(|_| "give a whole number"))
    }

    /// One of `choices`, in any letter case. The first is the default.
    pub fn choice<T: Clone>(&self, key: &str, choices: &[(&str, T)]) -> Result<T> {
        let chosen = self.parse(key, |text| {
            let chosen = choices
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(text));
            let names = || choices.iter().map(|(name, _)| *name).collect::<Vec<_>>();
            chosen.ok_or_else(|| format!("it is not supported; give {}", names().join(" or ")))
        })?;
        Ok(chosen.unwrap_or(&choices[0]).1.clone())
    }

    pub fn flag(&self, key: &str) -> Result<bool> {
        self.choice(key, &[("false", false), ("true", true)])
    }

    /// A Hadoop codec, by its class or the start of that.
    pub fn codec(&self, key: &str) -> Result<Option<Codec>> {
        self.parse(key, |class| {
            let name = class
                .trim_start_matches("org.apache.hadoop.io.compress.")
                .to_lowercase();
            match name.trim_end_matches("codec") {
                "default" => Ok(Codec::Deflate),
                "zstandard" => Ok(Codec::Zstd),
                name => crate::cli::values::named(name)
                    .map_err(|choices| format!("it is not supported: {choices}")),
            }
        })
    }

    pub fn keys<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        self.values
            .keys()
            .map(String::as_str)
            .filter(move |key| key.starts_with(prefix))
    }

    /// The keys with this prefix that nobody has asked for.
    pub fn unread<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        self.keys(prefix)
            .filter(|key| !self.asked.borrow().contains(*key))
    }
}
