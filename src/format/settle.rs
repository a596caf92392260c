//! Deciding, for the files of one directory together, what each left open.

use std::collections::HashMap;

use super::records::parquet;
use super::text::csv;
use super::{Format, Heading, Kind, Signature};
use crate::Result;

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
