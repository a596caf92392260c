//! Decoding a stripe to see that it has every value of every row. No value is kept.

use std::collections::HashMap;

use bytes::Bytes;

use super::chunks::Chunking;
use super::proto::{Encoding, List, Stripe, StripeFooter, Type};
use super::runs::{self, Integers};
use crate::format::records::{NESTING_LIMIT, check_utf8, cursor, damaged};
use crate::{Error, Result};

/// The kinds of stream, of type and of encoding, by their numbers in the ORC specification.
mod stream {
    pub const PRESENT: u32 = 0;
    pub const DATA: u32 = 1;
    pub const LENGTH: u32 = 2;
    pub const DICTIONARY: u32 = 3;
    pub const SECONDARY: u32 = 5;
    pub const ROW_INDEX: u32 = 6;
    pub const LAST_BLOOM_FILTER: u32 = 8;
}

mod kind {
    pub const BOOLEAN: u32 = 0;
    pub const BYTE: u32 = 1;
    pub const SHORT: u32 = 2;
    pub const INT: u32 = 3;
    pub const LONG: u32 = 4;
    pub const FLOAT: u32 = 5;
    pub const DOUBLE: u32 = 6;
    pub const STRING: u32 = 7;
    pub const BINARY: u32 = 8;
    pub const TIMESTAMP: u32 = 9;
    pub const LIST: u32 = 10;
    pub const MAP: u32 = 11;
    pub const STRUCT: u32 = 12;
    pub const UNION: u32 = 13;
    pub const DECIMAL: u32 = 14;
    pub const DATE: u32 = 15;
    pub const VARCHAR: u32 = 16;
    pub const CHAR: u32 = 17;
    pub const INSTANT: u32 = 18;
    pub const GEOMETRY: u32 = 19;
    pub const GEOGRAPHY: u32 = 20;
}

mod encoding {
    pub const DIRECT: u32 = 0;
    pub const DICTIONARY: u32 = 1;
    pub const DIRECT_V2: u32 = 2;
    pub const DICTIONARY_V2: u32 = 3;
}

fn mismatch() -> Error {
    damaged("a stripe does not match its footer")
}

/// Checks a stripe, whose bytes are `data`, of a file with these `types`. No stream may
/// decompress to more than `limit`.
pub fn check(
    types: &[Type],
    chunking: Chunking,
    stripe: &Stripe,
    data: &Bytes,
    limit: u64,
) -> Result<()> {
    let mut rest = data.clone();
    let footer = rest.split_off((stripe.index_length + stripe.data_length) as usize);
    let footer: StripeFooter = super::decode(chunking.read(footer)?)?;
    let mut streams = HashMap::with_capacity(footer.streams.len());
    for listed in &footer.streams {
        if listed.length > rest.len() as u64 || listed.column as usize >= types.len() {
            return Err(mismatch());
        }
        let stored = rest.split_to(listed.length as usize);
        if (stream::ROW_INDEX..=stream::LAST_BLOOM_FILTER).contains(&listed.kind) {
            super::decode::<List>(chunking.read(stored)?)?;
        } else if streams
            .insert((listed.column, listed.kind), stored)
            .is_some()
        {
            return Err(mismatch());
        }
    }
    let is_zone = |c: char| c.is_ascii_alphanumeric() || "/_+-:.".contains(c);
    if !rest.is_empty()
        || footer.encodings.len() != types.len()
        || !footer.time_zone().chars().all(is_zone)
    {
        return Err(mismatch());
    }
    let mut columns = Columns {
        types,
        encodings: &footer.encodings,
        chunking,
        streams,
        limit,
        next: 0,
    };
    columns.check(0, stripe.rows, 0)
}

struct Columns<'a> {
    types: &'a [Type],
    encodings: &'a [Encoding],
    chunking: Chunking,
    /// As stored, by column and kind.
    streams: HashMap<(u32, u32), Bytes>,
    limit: u64,
    /// Columns are numbered in the order of a walk from the root.
    next: u32,
}

impl Columns<'_> {
    /// The content of a stream. Writers leave out empty ones.
    fn stream(&self, column: u32, kind: u32) -> Result<Bytes> {
        let stored = self.streams.get(&(column, kind)).cloned();
        (self.chunking).read_within(stored.unwrap_or_default(), self.limit, "a column")
    }

    fn integers(
        &self,
        (column, kind): (u32, u32),
        count: u64,
        mut each: impl FnMut(u64) -> Result<()>,
    ) -> Result<()> {
        let is_version_2 = self.encodings[column as usize].kind >= encoding::DIRECT_V2;
        let content = self.stream(column, kind)?;
        Integers::new(&content, is_version_2)
            .read(count, |run| run.iter().try_for_each(|&value| each(value)))
    }

    /// Checks that a column and those within it have `rows` entries, nulls included.
    fn check(&mut self, column: u32, rows: u64, depth: usize) -> Result<()> {
        let types = self.types;
        let Some(own) = types.get(column as usize).filter(|_| column == self.next) else {
            return Err(damaged("its schema is not a tree"));
        };
        if depth > NESTING_LIMIT {
            let message = format!("its schema nests more than {NESTING_LIMIT} deep");
            return Err(Error::unsupported(message));
        }
        self.next += 1;
        let count = match self.stream(column, stream::PRESENT)? {
            present if present.is_empty() => rows,
            present => runs::trues(&present, rows)?,
        };
        let entries = self.check_values(column, own, count)?;
        let mut children = own.subtypes.iter().zip(entries);
        children.try_for_each(|(&child, rows)| self.check(child, rows, depth + 1))
    }

    /// Checks a column's `count` values. Gives the number of entries of each column within it.
    fn check_values(&self, column: u32, own: &Type, count: u64) -> Result<Vec<u64>> {
        let data = || self.stream(column, stream::DATA);
        let any = |kind| self.integers((column, kind), count, |_| Ok(()));
        let is_text = matches!(own.kind, kind::STRING | kind::VARCHAR | kind::CHAR);
        let mut entries = vec![count; own.subtypes.len()];
        match self.encodings[column as usize].kind {
            encoding::DIRECT | encoding::DIRECT_V2 => {}
            encoding::DICTIONARY | encoding::DICTIONARY_V2 if is_text => {
                return self.check_dictionary(column, count).map(|()| entries);
            }
            _ => return Err(mismatch()),
        }
        match own.kind {
            kind::STRUCT => {}
            kind::BOOLEAN => drop(runs::trues(&data()?, count)?),
            kind::BYTE => runs::bytes(&data()?, count, drop)?,
            kind::SHORT | kind::INT | kind::LONG | kind::DATE => any(stream::DATA)?,
            kind::FLOAT => drop(cursor::bytes(&mut &data()?[..], count.saturating_mul(4))?),
            kind::DOUBLE => drop(cursor::bytes(&mut &data()?[..], count.saturating_mul(8))?),
            kind::TIMESTAMP | kind::INSTANT => any(stream::DATA).and(any(stream::SECONDARY))?,
            kind::DECIMAL => {
                // The last byte of each number is below 128.
                if (data()?.iter().filter(|&&byte| byte < 0x80).count() as u64) < count {
                    return Err(cursor::cut_short());
                }
                any(stream::SECONDARY)?;
            }
            kind::STRING | kind::VARCHAR | kind::CHAR => {
                self.check_strings(column, stream::DATA, count, true)?;
            }
            kind::BINARY | kind::GEOMETRY | kind::GEOGRAPHY => {
                self.check_strings(column, stream::DATA, count, false)?;
            }
            kind::LIST | kind::MAP => {
                let mut total = 0u64;
                self.integers((column, stream::LENGTH), count, |length| {
                    total = total.checked_add(length).ok_or_else(mismatch)?;
                    Ok(())
                })?;
                entries.fill(total);
            }
            kind::UNION => {
                let mut tags = [0; 256];
                runs::bytes(&data()?, count, |tag| tags[usize::from(tag)] += 1)?;
                entries = tags.into_iter().take(entries.len()).collect();
                if entries.iter().sum::<u64>() != count {
                    return Err(mismatch());
                }
            }
            _ => return Err(Error::unsupported("it has a type that is not supported")),
        }
        Ok(entries)
    }

    fn check_dictionary(&self, column: u32, count: u64) -> Result<()> {
        let size = self.encodings[column as usize].dictionary_size.into();
        self.check_strings(column, stream::DICTIONARY, size, true)?;
        self.integers((column, stream::DATA), count, |index| match index < size {
            true => Ok(()),
            false => Err(damaged("a value is not in its dictionary")),
        })
    }

    fn check_strings(&self, column: u32, kind: u32, count: u64, is_text: bool) -> Result<()> {
        let content = self.stream(column, kind)?;
        let (mut rest, may_be_wrong) = (&content[..], is_text && !content.is_ascii());
        self.integers((column, stream::LENGTH), count, |length| {
            let string = cursor::bytes(&mut rest, length)?;
            if may_be_wrong {
                check_utf8(string)
            } else {
                Ok(())
            }
        })
    }
}
