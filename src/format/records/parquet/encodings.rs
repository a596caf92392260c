//! Using only encodings that the sources show their readers to know.

use parquet::basic::Encoding;

use super::field::{chunk, column, encoding_count, page};
use super::group::Chunk;
use super::thrift::{I32, Struct};
use crate::Result;
use crate::format::records::cursor;

/// Smaller than the plain encoding, and newer.
const COMPACT: [Encoding; 4] = [
    Encoding::DELTA_BINARY_PACKED,
    Encoding::DELTA_LENGTH_BYTE_ARRAY,
    Encoding::DELTA_BYTE_ARRAY,
    Encoding::BYTE_STREAM_SPLIT,
];
const NEW_NAME: u64 = Encoding::RLE_DICTIONARY as u64;
const OLD_NAME: u64 = Encoding::PLAIN_DICTIONARY as u64;

fn listed(column: &Struct) -> impl Iterator<Item = u64> {
    let items = column.items(column::ENCODINGS);
    items.filter_map(|mut item| Some(cursor::zigzag(&mut item).ok()? as u64))
}

pub fn uses(chunk: &Chunk, encoding: Encoding) -> bool {
    Struct::parse(&chunk.encoded).is_ok_and(|entry| {
        (entry.nested(chunk::COLUMN)).is_ok_and(|of| listed(&of).any(|n| n == encoding as u64))
    })
}

/// The encoding that a chunk uses in place of the plain one, if any.
pub fn compact(chunk: &Chunk) -> Option<Encoding> {
    COMPACT.into_iter().find(|encoding| uses(chunk, *encoding))
}

/// Gives the dictionary encoding its first name, the only one that Impala knew before version 4.
/// Both names mean the same bytes and take the same room, so no page moves.
pub fn use_old_dictionary_name(chunk: &mut Chunk) -> Result<()> {
    if !uses(chunk, Encoding::RLE_DICTIONARY) {
        return Ok(());
    }
    let (mut rest, mut pages) = (&chunk.pages[..], Vec::with_capacity(chunk.pages.len()));
    while !rest.is_empty() {
        let mut header = Struct::read(&mut rest)?;
        if header.has(page::DATA) {
            let data = renamed(header.nested(page::DATA)?, page::ENCODING);
            header.set_nested(page::DATA, data);
        }
        pages.extend(header.encode());
        pages.extend(cursor::bytes(&mut rest, header.number(page::COMPRESSED)?)?);
    }
    let mut entry = Struct::parse(&chunk.encoded)?;
    let mut column = entry.nested(chunk::COLUMN)?;
    let rename = |name| if name == NEW_NAME { OLD_NAME } else { name };
    column.set_numbers(
        column::ENCODINGS,
        &Vec::from_iter(listed(&column).map(rename)),
    );
    let counts = (column.items(column::ENCODING_COUNTS))
        .map(|count| Ok(renamed(Struct::parse(count)?, encoding_count::ENCODING)));
    column.set_list(
        column::ENCODING_COUNTS,
        &counts.collect::<Result<Vec<_>>>()?,
    );
    entry.set_nested(chunk::COLUMN, column.encode());
    (chunk.encoded, chunk.pages) = (entry.encode().into(), pages.into());
    Ok(())
}

fn renamed(mut fields: Struct, encoding: i16) -> Vec<u8> {
    if fields.int(encoding) == Some(NEW_NAME as i64) {
        fields.set_number(encoding, I32, OLD_NAME);
    }
    fields.encode()
}
