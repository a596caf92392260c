//! What must agree, beyond format and codec, between files that share an output.

use std::collections::HashMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::records::{self, parquet};
use super::text::csv;
use super::{Format, Heading, Kind};
use crate::Result;

/// See [`Kind::signature`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Signature {
    /// The columns of delimited text.
    Table(csv::Signature),
    /// A schema that can be widened to take in others.
    Parquet(parquet::Signature),
    /// The schema of a format whose data is copied as it is encoded.
    Copied(records::Signature),
}

impl Signature {
    pub(super) fn fits(&self, output: &Self) -> bool {
        match (self, output) {
            (Self::Table(own), Self::Table(output)) => own.fits(output),
            _ => output.unite(self).as_ref() == Some(output),
        }
    }

    /// The signature of an output that takes files of both.
    pub(super) fn unite(&self, other: &Self) -> Option<Self> {
        match (self, other) {
            (Self::Parquet(own), Self::Parquet(other)) => own.unite(other).map(Self::Parquet),
            _ => (self == other).then(|| self.clone()),
        }
    }

    pub(super) fn differing_keys(&self, other: &Self) -> Vec<String> {
        match (self, other) {
            (Self::Parquet(own), Self::Parquet(other)) => own.differing_keys(other),
            (Self::Copied(own), Self::Copied(other)) => own.differing_keys(other),
            _ => Vec::new(),
        }
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Table(table) => table.fmt(f),
            Self::Parquet(parquet) => parquet.fmt(f),
            Self::Copied(copied) => copied.fmt(f),
        }
    }
}

/// Decides what single files left open, such as whether a first row is a header, and which schemas
/// can be widened into one.
///
/// `found` has each kind that the files of one output directory turned out to be, in the order of
/// the files and with their number. The answer has, for each, the kind to read those files as
/// ([`Reading::known`](super::Reading::known)), or why they fail. `written` has the tables that
/// the directory has already.
pub fn settle(found: &[(Kind, usize)], written: &[Heading]) -> Vec<Result<Kind>> {
    let tables = (found.iter()).filter_map(|(kind, files)| Some((kind.table()?, *files)));
    let neighbours = csv::Neighbours::new(tables, written);
    let settle = |kind: &Kind| {
        let table = match (kind.table(), kind.format) {
            (None, _) => return Ok(kind.clone()),
            (Some(table), Format::Text) => neighbours.settle_text(table)?,
            (Some(table), _) => Some(neighbours.settle(table)?),
        };
        Ok(kind.signed(table.map(Signature::Table)))
    };
    let mut settled: Vec<_> = found.iter().map(|(kind, _)| settle(kind)).collect();
    widen_schemas(settled.iter_mut().flatten());
    settled
}

/// How many schemas of one family a file is tried against, which keeps the work linear.
const MOST_TRIES: usize = 16;

/// Gives Parquet files that can share an output the one schema that holds them all.
fn widen_schemas<'a>(kinds: impl Iterator<Item = &'a mut Kind>) {
    let mut families = HashMap::<u64, Vec<(parquet::Signature, Vec<&mut Kind>)>>::new();
    for kind in kinds {
        let signature = kind.signature.clone();
        let Some(Signature::Parquet(own)) = signature.as_deref() else {
            continue;
        };
        let family = families.entry(own.family()).or_default();
        let mut hosts = family.iter().enumerate().take(MOST_TRIES);
        match hosts.find_map(|(index, (host, _))| Some((index, host.unite(own)?))) {
            Some((index, united)) => {
                family[index].0 = united;
                family[index].1.push(kind);
            }
            None => family.push((own.clone(), vec![kind])),
        }
    }
    for (united, members) in families.into_values().flatten() {
        let kind = members[0].signed(Some(Signature::Parquet(united)));
        (members.into_iter()).for_each(|member| member.clone_from(&kind));
    }
}
