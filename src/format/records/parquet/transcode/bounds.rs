//! The lowest and the highest of some values.

use std::cmp::Ordering;

use parquet::basic::{SortOrder, Type};
use parquet::schema::types::ColumnDescPtr;

use super::values::{PREFIX, VARIABLE};

const SIGN: u64 = 1 << 63;

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Signed,
    Unsigned,
    Float,
    Bytes,
}

impl Order {
    pub fn of(leaf: &ColumnDescPtr) -> Option<Self> {
        Some(match (leaf.physical_type(), leaf.sort_order()) {
            (Type::INT32 | Type::INT64, SortOrder::SIGNED) => Self::Signed,
            (Type::INT32 | Type::INT64, SortOrder::UNSIGNED) => Self::Unsigned,
            (Type::FLOAT | Type::DOUBLE, _) => Self::Float,
            (Type::BYTE_ARRAY, SortOrder::UNSIGNED) => Self::Bytes,
            _ => return None,
        })
    }

    /// A number's bits, changed so that they compare as it does. NaNs come beyond the infinities.
    #[inline]
    fn key<const WIDTH: usize>(self, value: &[u8]) -> u64 {
        let mut bytes = [0; 8];
        bytes[8 - WIDTH..].copy_from_slice(&value[..WIDTH]);
        let bits = u64::from_le_bytes(bytes);
        match self {
            Self::Unsigned | Self::Bytes => bits,
            Self::Signed => bits ^ SIGN,
            Self::Float => bits ^ ((bits as i64 >> 63) as u64 | SIGN),
        }
    }

    /// The number that has this [`key`](Self::key).
    fn value<const WIDTH: usize>(self, key: u64) -> Vec<u8> {
        let bits = match self {
            Self::Unsigned | Self::Bytes => key,
            Self::Float if key & SIGN == 0 => !key,
            Self::Signed | Self::Float => key ^ SIGN,
        };
        bits.to_le_bytes()[8 - WIDTH..].to_vec()
    }

    pub fn compare<const WIDTH: usize>(self, a: &[u8], b: &[u8]) -> Ordering {
        match WIDTH {
            VARIABLE => a.cmp(b),
            _ => self.key::<WIDTH>(a).cmp(&self.key::<WIDTH>(b)),
        }
    }
}

/// Strings are here without their lengths.
#[derive(Clone)]
pub struct Bounds {
    pub min: Vec<u8>,
    pub max: Vec<u8>,
}

impl Bounds {
    /// `None` if there are no values.
    pub fn of<'a, const WIDTH: usize>(
        order: Order,
        values: impl Iterator<Item = &'a [u8]>,
    ) -> Option<Self> {
        let mut values = values.peekable();
        let first = *values.peek()?;
        if WIDTH == VARIABLE {
            let (mut min, mut max) = (&first[PREFIX..], &first[PREFIX..]);
            for string in values.map(|value| &value[PREFIX..]) {
                if string > max {
                    max = string;
                } else if string < min {
                    min = string;
                }
            }
            return Some(Self {
                min: min.to_vec(),
                max: max.to_vec(),
            });
        }
        let keys = values.map(|value| order.key::<WIDTH>(value));
        let (min, max) = keys.fold((u64::MAX, 0), |(min, max), key| {
            (key.min(min), key.max(max))
        });
        Some(Self {
            min: order.value::<WIDTH>(min),
            max: order.value::<WIDTH>(max),
        })
    }

    pub fn widen<const WIDTH: usize>(bounds: &mut Option<Self>, other: Option<Self>, order: Order) {
        let (Some(own), Some(other)) = (bounds.as_mut(), other.as_ref()) else {
            *bounds = bounds.take().or(other);
            return;
        };
        if order.compare::<WIDTH>(&other.min, &own.min).is_lt() {
            own.min.clone_from(&other.min);
        }
        if order.compare::<WIDTH>(&other.max, &own.max).is_gt() {
            own.max.clone_from(&other.max);
        }
    }

    pub fn has_nan(&self, order: Order) -> bool {
        let is_nan = |bytes: &Vec<u8>| match bytes[..].try_into() {
            Ok(single) => f32::from_le_bytes(single).is_nan(),
            Err(_) => bytes[..]
                .try_into()
                .is_ok_and(|double| f64::from_le_bytes(double).is_nan()),
        };
        order == Order::Float && (is_nan(&self.min) || is_nan(&self.max))
    }
}
