//! A schema as a tree: what it means whichever writer spelled it, and widening it to hold another.

use parquet::basic::{ConvertedType, Type};
use serde::{Deserialize, Serialize};

use super::field::{element, logical};
use super::thrift::{I32, Struct};
use crate::format::records::{NESTING_LIMIT, damaged};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
enum Repetition {
    Required,
    Optional,
    Repeated,
}

/// A column's type, without the differences in how writers spell it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
struct Meaning {
    physical: Option<i64>,
    length: Option<i64>,
    converted: Option<i64>,
    /// A decimal's precision and scale.
    digits: Option<(i64, i64)>,
    /// Encoded, where it says more than the converted type.
    logical: Option<Vec<u8>>,
}

impl Meaning {
    fn of(fields: &Struct, repetition: Repetition) -> Self {
        let physical = fields.int(element::TYPE);
        let mut converted = fields.int(element::CONVERTED);
        let logical = fields.nested(element::LOGICAL).ok().filter(|logical| {
            let variant = logical.variant().unwrap_or_default();
            let is_local = matches!(variant, logical::TIME | logical::TIMESTAMP)
                && !(logical.nested(variant)).is_ok_and(|time| time.is_true(logical::IS_UTC));
            converted.is_none() || is_local
        });
        let is = |kind: ConvertedType| converted == Some(kind as i64);
        let is_stored_as = |kind: Type| physical == Some(kind as i64);
        let number = |id| fields.int(id).unwrap_or(0);
        let digits = is(ConvertedType::DECIMAL)
            .then(|| (number(element::PRECISION), number(element::SCALE)));
        let says_nothing = is(ConvertedType::INT_32) && is_stored_as(Type::INT32)
            || is(ConvertedType::INT_64) && is_stored_as(Type::INT64)
            || is(ConvertedType::MAP_KEY_VALUE) && repetition == Repetition::Repeated;
        if says_nothing || logical.is_some() {
            converted = None;
        }
        Self {
            physical,
            length: is_stored_as(Type::FIXED_LEN_BYTE_ARRAY).then(|| number(element::LENGTH)),
            converted,
            digits,
            logical: logical.map(|logical| logical.encode()),
        }
    }

    fn logical_variant(&self) -> Option<i16> {
        Struct::parse(self.logical.as_ref()?).ok()?.variant()
    }
}

/// A column, or a group of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Node {
    pub name: Vec<u8>,
    repetition: Repetition,
    meaning: Meaning,
    pub id: Option<i64>,
    pub children: Vec<Node>,
    /// Its element of a footer's schema.
    encoded: Vec<u8>,
}

/// Where one column of an output gets its values from in a source.
#[derive(Clone)]
pub struct Link {
    /// The source's column.
    pub column: usize,
    /// The output's definition level for each of the source's.
    pub definitions: Vec<i16>,
    /// The source's column has no type, and only nulls.
    pub is_null: bool,
}

impl Node {
    /// The tree of a footer's elements. The `parquet` crate trusts their counts, so this comes first.
    pub fn parse(mut elements: &[&[u8]]) -> Result<Self> {
        let root = Self::take(&mut elements, 0)?;
        match elements {
            [] => Ok(root),
            _ => Err(damaged("its schema is not a tree")),
        }
    }

    fn take(elements: &mut &[&[u8]], depth: usize) -> Result<Self> {
        if depth > NESTING_LIMIT {
            let message = format!("its schema nests more than {NESTING_LIMIT} deep");
            return Err(Error::unsupported(message));
        }
        let encoded = elements.split_off_first();
        let encoded = encoded.ok_or_else(|| damaged("its schema is incomplete"))?;
        let fields = Struct::parse(encoded)?;
        let repetition = match fields.int(element::REPETITION) {
            Some(1) if depth > 0 => Repetition::Optional,
            Some(2) if depth > 0 => Repetition::Repeated,
            _ => Repetition::Required,
        };
        let count = match fields.has(element::CHILDREN) {
            true => fields.number(element::CHILDREN)?,
            false => 0,
        };
        let children = (0..count).map(|_| Self::take(elements, depth + 1));
        Ok(Self {
            children: children.collect::<Result<_>>()?,
            name: fields.binary(element::NAME).unwrap_or_default().into(),
            repetition,
            meaning: Meaning::of(&fields, repetition),
            id: fields.int(element::ID),
            encoded: encoded.to_vec(),
        })
    }

    /// The elements of a footer's schema.
    pub fn elements(&self) -> Vec<&[u8]> {
        let below = self.children.iter().flat_map(Self::elements);
        [&self.encoded[..]].into_iter().chain(below).collect()
    }

    fn any(&self, test: &impl Fn(&Meaning) -> bool) -> bool {
        test(&self.meaning) || self.children.iter().any(|child| child.any(test))
    }

    pub fn has_int96(&self) -> bool {
        self.any(&|meaning| meaning.physical == Some(Type::INT96 as i64))
    }

    /// Whether any column depends on a calendar.
    pub fn has_dates(&self) -> bool {
        use ConvertedType::{DATE, TIMESTAMP_MICROS, TIMESTAMP_MILLIS};
        let dates = [DATE, TIMESTAMP_MILLIS, TIMESTAMP_MICROS].map(|kind| Some(kind as i64));
        self.has_int96()
            || self.any(&|meaning| {
                dates.contains(&meaning.converted)
                    || meaning.logical_variant() == Some(logical::TIMESTAMP)
            })
    }

    fn is_null(&self) -> bool {
        self.repetition == Repetition::Optional
            && self.meaning.logical_variant() == Some(logical::NULL)
    }

    /// The schema that holds the rows of both roots. Where only spelling differs, it has our own.
    pub fn unite(&self, other: &Self) -> Option<Self> {
        let children = self.unite_children(other)?;
        Some(Self {
            children,
            ..self.without_children()
        })
    }

    fn without_children(&self) -> Self {
        Self {
            name: self.name.clone(),
            meaning: self.meaning.clone(),
            children: Vec::new(),
            encoded: self.encoded.clone(),
            ..*self
        }
    }

    fn unite_children(&self, other: &Self) -> Option<Vec<Self>> {
        // A standard list calls its one item `element`, or `item` if Arrow wrote it.
        let is_list = self.repetition == Repetition::Repeated
            && self.name == b"list"
            && self.children.len() == 1;
        if self.children.len() != other.children.len() {
            return None;
        }
        let pairs = self.children.iter().zip(&other.children);
        pairs
            .map(|(a, b)| {
                (a.id == b.id && (a.name == b.name || is_list)).then(|| a.unite_column(b))?
            })
            .collect()
    }

    fn unite_column(&self, other: &Self) -> Option<Self> {
        let mut united = if other.is_null() {
            self.clone()
        } else if self.is_null() {
            other.clone()
        } else if self.meaning == other.meaning {
            self.unite(other)?
        } else {
            return None;
        };
        let repetition = self.repetition.max(other.repetition);
        if repetition == Repetition::Repeated && self.repetition != other.repetition {
            return None;
        }
        if united.repetition != repetition {
            let mut fields = Struct::parse(&united.encoded).ok()?;
            fields.set_number(element::REPETITION, I32, repetition as u64);
            (united.encoded, united.repetition) = (fields.encode(), repetition);
        }
        Some(united)
    }

    /// Whether column chunks of the root `source`, which this root holds, can be copied as they are.
    pub fn is_laid_out_like(&self, source: &Self) -> bool {
        let mut pairs = self.children.iter().zip(&source.children);
        self.children.len() == source.children.len()
            && pairs.all(|(a, b)| {
                (&a.name, a.repetition, &a.meaning) == (&b.name, b.repetition, &b.meaning)
                    && a.is_laid_out_like(b)
            })
    }

    /// For each column of this root, its link to the root `source`, which it holds.
    pub fn links(&self, source: &Self) -> Vec<Link> {
        let mut links = Vec::new();
        self.link(source, &[], 0, &mut 0, &mut links);
        links
    }

    /// `nulls` has our definition level for a null at each of the source's levels above, and
    /// `level` is our level where all above is defined.
    fn link(
        &self,
        source: &Self,
        nulls: &[i16],
        level: i16,
        column: &mut usize,
        to: &mut Vec<Link>,
    ) {
        let mut nulls = nulls.to_vec();
        nulls.extend((source.repetition != Repetition::Required).then_some(level));
        let level = level + i16::from(self.repetition != Repetition::Required);
        if source.meaning.physical.is_none() || !source.children.is_empty() {
            for (own, theirs) in self.children.iter().zip(&source.children) {
                own.link(theirs, &nulls, level, column, to);
            }
            return;
        }
        nulls.push(level);
        let link = Link {
            column: *column,
            definitions: nulls,
            is_null: source.is_null(),
        };
        to.extend(std::iter::repeat_n(link, self.columns()));
        *column += 1;
    }

    fn columns(&self) -> usize {
        self.children
            .iter()
            .map(Self::columns)
            .sum::<usize>()
            .max(1)
    }
}
