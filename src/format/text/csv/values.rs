//! What type of value a cell holds.

pub fn is_year(cell: &[u8]) -> bool {
    matches!(cell, [b'1', b'9', a, b] | [b'2', b'0', a, b] if a.is_ascii_digit() && b.is_ascii_digit())
}

pub fn is_number(cell: &[u8]) -> bool {
    let digits = cell.strip_prefix(b"-").unwrap_or(cell);
    !digits.is_empty()
        && digits
            .iter()
            .all(|b| matches!(b, b'0'..=b'9' | b'.' | b','))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Null,
    /// Something that nobody calls a column: a number, a date, an identifier, an address.
    Value,
    Word,
}

impl Class {
    pub fn of(cell: &[u8]) -> Self {
        let is_any = |words: &[&str]| {
            words
                .iter()
                .any(|w| cell.eq_ignore_ascii_case(w.as_bytes()))
        };
        if cell.len() <= 7 {
            if is_any(&[
                "", "-", "\\N", "null", "none", "na", "n/a", "nan", "unknown",
            ]) {
                return Self::Null;
            } else if is_any(&["true", "false"]) {
                return Self::Value;
            }
        }
        let (mut digits, mut letters) = (0, 0);
        for byte in cell {
            digits += usize::from(byte.is_ascii_digit());
            // A character beyond ASCII counts once, so that a currency sign is a small part.
            letters += usize::from(byte.is_ascii_alphabetic() || *byte >= 0xc0 && *byte != 0xe2);
        }
        let figure = digits > 0 && (letters == 0 || cell.starts_with("£".as_bytes()));
        let coded = digits >= 6 && digits * 2 >= letters && !cell.contains(&b'_');
        let exponent = || str::from_utf8(cell).is_ok_and(|text| text.parse::<f64>().is_ok());
        let address = || {
            cell.starts_with(b"http://")
                || cell.starts_with(b"https://")
                || cell
                    .iter()
                    .skip(1)
                    .skip_while(|&&b| b != b'@')
                    .any(|&b| b == b'.')
        };
        match figure || coded || digits > 1 && exponent() || address() {
            true => Self::Value,
            false => Self::Word,
        }
    }
}

/// Whether there are values among `cells`, and nothing else but nulls.
pub fn are_values<'a>(cells: impl Iterator<Item = &'a [u8]>) -> bool {
    let mut classes = cells.map(Class::of).filter(|&class| class != Class::Null);
    classes.next() == Some(Class::Value) && classes.all(|class| class == Class::Value)
}
