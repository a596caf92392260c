//! Avro schemas: comparing them, and walking data by them to see that it is whole.

use std::collections::HashMap;

use serde_json::Value;

use crate::format::records::cursor::{self, unsigned, zigzag};
use crate::format::records::{NESTING_LIMIT, check_utf8, damaged};
use crate::{Error, Result};

/// A schema without what no reader acts on: spacing, the order of keys, and doc strings.
pub fn canonical(json: &[u8]) -> Result<Value> {
    fn strip(schema: &mut Value) {
        match schema {
            Value::Array(members) => members.iter_mut().for_each(strip),
            Value::Object(attributes) => {
                attributes.remove("doc");
                attributes.sort_keys();
                (attributes.iter_mut())
                    .filter(|(key, _)| matches!(&key[..], "type" | "fields" | "items" | "values"))
                    .for_each(|(_, inner)| strip(inner));
            }
            _ => {}
        }
    }
    let mut schema = serde_json::from_slice(json).map_err(unreadable)?;
    strip(&mut schema);
    Ok(schema)
}

/// The top-level fields and their types, for people.
pub fn outline(schema: &Value) -> String {
    fn name_of(schema: &Value) -> String {
        match schema {
            Value::String(name) => name.clone(),
            Value::Array(union) => union.iter().map(name_of).collect::<Vec<_>>().join("|"),
            Value::Object(_) => name_of(schema.get("logicalType").unwrap_or(&schema["type"])),
            other => other.to_string(),
        }
    }
    let Some(fields) = schema["fields"].as_array() else {
        return name_of(schema);
    };
    let field = |f: &Value| format!("{} {}", name_of(&f["name"]), name_of(&f["type"]));
    fields.iter().map(field).collect::<Vec<_>>().join(", ")
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::bad_data(format!("its Avro schema cannot be read: {cause}"))
}

/// How a type is laid out. Numbers in the last three are indexes into [`Schema`].
enum Layout {
    Fixed(u64),
    Varint,
    /// With this many symbols.
    Enum(usize),
    Bytes,
    String,
    /// An array's items, or a map's keys and values.
    Repeated(usize),
    Record(Vec<usize>),
    Union(Vec<usize>),
}

/// The layouts of all the types in a schema. The first is its root.
pub struct Schema(Vec<Layout>);

type Names = HashMap<String, usize>;

impl Schema {
    pub fn compile(json: &Value) -> Result<Self> {
        let mut schema = Self(Vec::new());
        schema.add(json, "", &mut Names::new())?;
        Ok(schema)
    }

    fn push(&mut self, layout: Layout) -> usize {
        self.0.push(layout);
        self.0.len() - 1
    }

    fn add(&mut self, json: &Value, space: &str, names: &mut Names) -> Result<usize> {
        let index = self.push(Layout::Union(Vec::new()));
        let kind = if json.is_object() {
            &json["type"]
        } else {
            json
        };
        let mut space = json["namespace"].as_str().unwrap_or(space);
        if let Some(name) = json["name"].as_str() {
            let base;
            (space, base) = name.rsplit_once('.').unwrap_or((space, name));
            names.insert(format!("{space}.{base}"), index);
        }
        let mut all = |types: &mut dyn Iterator<Item = &Value>| -> Result<Vec<usize>> {
            types.map(|json| self.add(json, space, names)).collect()
        };
        let layout = match kind {
            Value::Array(branches) => Layout::Union(all(&mut branches.iter())?),
            Value::Object(_) => Layout::Record(all(&mut [kind].into_iter())?),
            Value::String(kind) => match &kind[..] {
                "null" => Layout::Fixed(0),
                "boolean" => Layout::Fixed(1),
                "float" => Layout::Fixed(4),
                "double" => Layout::Fixed(8),
                "int" | "long" => Layout::Varint,
                "bytes" => Layout::Bytes,
                "string" => Layout::String,
                "enum" if json.is_object() => {
                    Layout::Enum(json["symbols"].as_array().map_or(0, Vec::len))
                }
                "fixed" if json["size"].is_u64() => {
                    Layout::Fixed(json["size"].as_u64().unwrap_or_default())
                }
                "record" | "error" if json["fields"].is_array() => {
                    let fields = json["fields"].as_array().into_iter().flatten();
                    Layout::Record(all(&mut fields.map(|field| &field["type"]))?)
                }
                "array" if json.is_object() => {
                    Layout::Repeated(self.add(&json["items"], space, names)?)
                }
                "map" if json.is_object() => {
                    let key = self.push(Layout::String);
                    let value = self.add(&json["values"], space, names)?;
                    Layout::Repeated(self.push(Layout::Record(vec![key, value])))
                }
                name => {
                    let spellings = [format!("{space}.{name}"), name.into(), format!(".{name}")];
                    let known = spellings.iter().find_map(|name| names.get(name));
                    return known
                        .copied()
                        .ok_or_else(|| unreadable("a type is unknown"));
                }
            },
            _ => return Err(unreadable("a type is missing")),
        };
        self.0[index] = self.flattened(layout);
        Ok(index)
    }

    /// Records of fixed size are passed at once. Empty ones could else be nested to take for ever.
    fn flattened(&self, layout: Layout) -> Layout {
        let Layout::Record(fields) = &layout else {
            return layout;
        };
        let size = fields
            .iter()
            .try_fold(0, |sum, field| match self.0[*field] {
                Layout::Fixed(size) => size.checked_add(sum),
                _ => None,
            });
        size.map_or(layout, Layout::Fixed)
    }

    /// Checks that `content` is exactly `records` records.
    pub fn check(&self, mut content: &[u8], records: u64) -> Result<()> {
        self.skip_many(0, records, &mut content, 0)?;
        if !content.is_empty() {
            return Err(damaged("a block holds more than its records"));
        }
        Ok(())
    }

    fn skip_many(&self, layout: usize, count: u64, from: &mut &[u8], depth: usize) -> Result<()> {
        for _ in 0..count {
            let before = from.len();
            self.skip(layout, from, depth)?;
            // A type that takes no room takes none however often it comes.
            if from.len() == before {
                break;
            }
        }
        Ok(())
    }

    fn skip(&self, layout: usize, from: &mut &[u8], depth: usize) -> Result<()> {
        // A recursive type nests further than its schema does.
        if depth > 10 * NESTING_LIMIT {
            return Err(Error::unsupported(
                "a record nests too deeply to be checked",
            ));
        }
        match &self.0[layout] {
            Layout::Fixed(size) => cursor::bytes(from, *size).map(drop),
            Layout::Varint => cursor::varint(from).map(drop),
            Layout::Enum(symbols) => match (zigzag(from)? as usize) < *symbols {
                true => Ok(()),
                false => Err(damaged("a record does not fit the schema")),
            },
            Layout::Bytes => read_bytes(from).map(drop),
            Layout::String => check_utf8(read_bytes(from)?),
            Layout::Record(fields) => {
                (fields.iter()).try_for_each(|field| self.skip(*field, from, depth + 1))
            }
            Layout::Union(branches) => match branches.get(zigzag(from)? as usize) {
                Some(branch) => self.skip(*branch, from, depth + 1),
                None => Err(damaged("a record does not fit the schema")),
            },
            Layout::Repeated(item) => loop {
                match read_count(from)? {
                    0 => return Ok(()),
                    count => self.skip_many(*item, count, from, depth + 1)?,
                }
            },
        }
    }
}

pub fn read_bytes<'a>(from: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = unsigned(zigzag(from)?)?;
    cursor::bytes(from, length)
}

/// Takes the count that starts a run of items. A negative one is followed by their size.
fn read_count(from: &mut &[u8]) -> Result<u64> {
    let count = zigzag(from)?;
    if count < 0 {
        zigzag(from)?;
    }
    Ok(count.unsigned_abs())
}

/// Calls `item`, which takes at least a byte, for each entry of an array or a map.
pub fn read_items<'a>(
    from: &mut &'a [u8],
    mut item: impl FnMut(&mut &'a [u8]) -> Result<()>,
) -> Result<()> {
    loop {
        match read_count(from)? {
            0 => return Ok(()),
            count => (0..count).try_for_each(|_| item(from))?,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compile(json: &str) -> Result<Schema> {
        Schema::compile(&canonical(json.as_bytes())?)
    }

    #[test]
    fn a_schema_that_lacks_a_type_is_an_error() {
        for json in [
            "{}",
            r#"{"type": {}}"#,
            r#"{"type": "array"}"#,
            r#""map""#,
            "[1]",
        ] {
            assert!(compile(json).is_err(), "{json}");
        }
    }

    #[test]
    fn a_record_that_holds_itself_is_not_followed_for_ever() {
        let json = r#"{"type": "record", "name": "A", "fields": [{"name": "a", "type": "A"}]}"#;
        assert!(compile(json).unwrap().check(b"", 1).is_err());
    }
}
