//! Thrift's compact encoding, one struct at a time.
//!
//! Fields stay encoded until they are asked for, so those that we do not know pass through exactly.
//! The `parquet` crate's own footer writer cannot do that, and relabels the order of statistics.

use std::borrow::Cow;

use prost::encoding::encode_varint;

use crate::Result;
use crate::format::records::cursor::{self, unsigned, varint, zigzag};
use crate::format::records::damaged;

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
pub const I32: u8 = 5;
pub const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const STRUCT: u8 = 12;

/// Parquet's own structs nest far less, and have far fewer fields.
const DEPTH_LIMIT: u8 = 16;
const FIELD_LIMIT: usize = 64;

#[derive(Clone, Default)]
pub struct Struct<'a>(Vec<Field<'a>>);

#[derive(Clone)]
struct Field<'a> {
    id: i16,
    kind: u8,
    value: Cow<'a, [u8]>,
}

fn unreadable<T>() -> Result<T> {
    Err(damaged("its Parquet metadata cannot be read"))
}

/// Takes a field's id and kind, unless the struct ends.
fn read_field_header(from: &mut &[u8], previous: i16) -> Result<Option<(i16, u8)>> {
    let [header] = cursor::array(from)?;
    let id = match header >> 4 {
        _ if header == 0 => return Ok(None),
        0 => zigzag(from)? as i16,
        step => previous.wrapping_add(step.into()),
    };
    Ok(Some((id, header & 15)))
}

/// Takes a list's length and the kind of its items.
fn read_list_header(from: &mut &[u8]) -> Result<(u64, u8)> {
    let [header] = cursor::array(from)?;
    let length = match header >> 4 {
        15 => varint(from)?,
        short => short.into(),
    };
    // In a list, unlike a field, a boolean takes a byte.
    Ok((length, (header & 15).max(BYTE)))
}

/// Takes one value, still encoded.
fn take<'a>(from: &mut &'a [u8], kind: u8, depth: u8) -> Result<&'a [u8]> {
    let start = *from;
    match kind {
        _ if depth > DEPTH_LIMIT => return unreadable(),
        TRUE | FALSE => {}
        BYTE => drop(cursor::bytes(from, 1)?),
        I16 | I32 | I64 => drop(varint(from)?),
        DOUBLE => drop(cursor::bytes(from, 8)?),
        BINARY => drop(varint(from).and_then(|length| cursor::bytes(from, length))?),
        LIST | SET => {
            let (length, kind) = read_list_header(from)?;
            (0..length).try_for_each(|_| take(from, kind, depth + 1).map(drop))?;
        }
        STRUCT => {
            while let Some((_, kind)) = read_field_header(from, 0)? {
                take(from, kind, depth + 1)?;
            }
        }
        _ => return unreadable(),
    }
    Ok(&start[..start.len() - from.len()])
}

impl<'a> Struct<'a> {
    /// Takes a struct off the front of `from`.
    pub fn read(from: &mut &'a [u8]) -> Result<Self> {
        let (mut fields, mut previous) = (Vec::with_capacity(12), 0);
        while let Some((id, kind)) = read_field_header(from, previous)? {
            let value = take(from, kind, 0)?.into();
            if fields.len() == FIELD_LIMIT || fields.iter().any(|f: &Field| f.id == id) {
                return unreadable();
            }
            fields.push(Field { id, kind, value });
            previous = id;
        }
        Ok(Self(fields))
    }

    pub fn parse(mut bytes: &'a [u8]) -> Result<Self> {
        Self::read(&mut bytes)
    }

    fn get(&self, id: i16, kinds: &[u8]) -> Option<&[u8]> {
        let field = self.0.iter().find(|field| field.id == id)?;
        kinds.contains(&field.kind).then_some(&field.value)
    }

    pub fn has(&self, id: i16) -> bool {
        self.0.iter().any(|field| field.id == id)
    }

    /// The id of the first field, which for a union tells what it is.
    pub fn variant(&self) -> Option<i16> {
        self.0.first().map(|field| field.id)
    }

    pub fn is_true(&self, id: i16) -> bool {
        self.get(id, &[TRUE]).is_some()
    }

    pub fn int(&self, id: i16) -> Option<i64> {
        zigzag(&mut self.get(id, &[I16, I32, I64])?).ok()
    }

    /// A count, size or offset that must be there.
    pub fn number(&self, id: i16) -> Result<u64> {
        self.int(id).map_or_else(unreadable, unsigned)
    }

    pub fn binary(&self, id: i16) -> Option<&[u8]> {
        let mut value = self.get(id, &[BINARY])?;
        varint(&mut value).ok().map(|_| value)
    }

    pub fn nested(&self, id: i16) -> Result<Struct<'_>> {
        self.get(id, &[STRUCT])
            .map_or_else(unreadable, Struct::parse)
    }

    /// A list as it is encoded; nothing if there is none.
    pub fn encoded_list(&self, id: i16) -> &[u8] {
        self.get(id, &[LIST]).unwrap_or_default()
    }

    /// The encoded items of a list; none if there is none.
    pub fn items(&self, id: i16) -> impl Iterator<Item = &[u8]> {
        let mut rest = self.encoded_list(id);
        let (length, kind) = match rest {
            [] => (0, 0),
            _ => read_list_header(&mut rest).unwrap_or_default(),
        };
        (0..length).map_while(move |_| take(&mut rest, kind, 0).ok())
    }

    pub fn remove(&mut self, ids: &[i16]) {
        self.0.retain(|field| !ids.contains(&field.id));
    }

    fn set(&mut self, id: i16, kind: u8, value: Vec<u8>) {
        self.remove(&[id]);
        let (at, value) = (self.0.partition_point(|field| field.id < id), value.into());
        self.0.insert(at, Field { id, kind, value });
    }

    /// Sets an integer, whose `kind` is [`I32`] or [`I64`].
    pub fn set_number(&mut self, id: i16, kind: u8, number: u64) {
        let mut value = Vec::new();
        encode_varint(number << 1, &mut value);
        self.set(id, kind, value);
    }

    pub fn set_binary(&mut self, id: i16, bytes: &[u8]) {
        let mut value = Vec::new();
        encode_varint(bytes.len() as u64, &mut value);
        value.extend(bytes);
        self.set(id, BINARY, value);
    }

    pub fn set_nested(&mut self, id: i16, encoded: Vec<u8>) {
        self.set(id, STRUCT, encoded);
    }

    /// Sets a list of encoded structs.
    pub fn set_list(&mut self, id: i16, items: &[impl AsRef<[u8]>]) {
        self.set_items(id, STRUCT, items);
    }

    /// Sets a list of 32-bit integers below 64.
    pub fn set_numbers(&mut self, id: i16, numbers: &[u64]) {
        let items: Vec<_> = numbers.iter().map(|n| [(n << 1) as u8]).collect();
        self.set_items(id, I32, &items);
    }

    fn set_items(&mut self, id: i16, kind: u8, items: &[impl AsRef<[u8]>]) {
        let mut value = vec![(items.len().min(15) as u8) << 4 | kind];
        if items.len() >= 15 {
            encode_varint(items.len() as u64, &mut value);
        }
        items.iter().for_each(|item| value.extend(item.as_ref()));
        self.set(id, LIST, value);
    }

    pub fn encode(&self) -> Vec<u8> {
        let (mut encoded, mut previous) = (Vec::new(), 0);
        for Field { id, kind, value } in &self.0 {
            let id = i32::from(*id);
            if let step @ 1..=15 = id - previous {
                encoded.push((step as u8) << 4 | kind);
            } else {
                encoded.push(*kind);
                encode_varint(u64::from((id << 1 ^ id >> 31) as u32), &mut encoded);
            }
            encoded.extend_from_slice(value);
            previous = id;
        }
        encoded.push(0);
        encoded
    }
}
