//! Natural order, in which `part-2` comes before `part-10`.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Compares component by component. The paths have no doubled or trailing slashes.
pub fn compare_paths(a: &Path, b: &Path) -> Ordering {
    let (a, b) = (a.as_os_str().as_bytes(), b.as_os_str().as_bytes());
    let same = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    let start = memchr::memrchr(b'/', &a[..same]).map_or(0, |slash| slash + 1);
    let [left, right] = [a, b].map(|path| {
        let end = memchr::memchr(b'/', &path[same..]).map_or(path.len(), |slash| same + slash);
        OsStr::from_bytes(&path[start..end])
    });
    compare(left, right).then(a.len().cmp(&b.len()))
}

/// Runs of digits compare as numbers. Names equal in that way, as `7` and `07`, compare as bytes.
pub fn compare(a: &OsStr, b: &OsStr) -> Ordering {
    let (a, b) = (a.as_bytes(), b.as_bytes());
    let mut same = a.iter().zip(b).take_while(|(a, b)| a == b).count();
    while same > 0 && a[same - 1].is_ascii_digit() {
        same -= 1;
    }
    let (mut left, mut right) = (&a[same..], &b[same..]);
    while let (Some(l), Some(r)) = (left.first(), right.first()) {
        let order = if l.is_ascii_digit() && r.is_ascii_digit() {
            let (l, r) = (take_number(&mut left), take_number(&mut right));
            (l.len(), l).cmp(&(r.len(), r))
        } else {
            (left, right) = (&left[1..], &right[1..]);
            l.cmp(r)
        };
        if order.is_ne() {
            return order;
        }
    }
    left.len().cmp(&right.len()).then_with(|| a.cmp(b))
}

/// Takes the leading digits off `text`, and gives them without leading zeros.
fn take_number<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let (digits, rest) = text.split_at(text.iter().take_while(|b| b.is_ascii_digit()).count());
    *text = rest;
    &digits[digits.iter().take_while(|&&b| b == b'0').count()..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_sort_by_value_and_the_order_is_total() {
        let sorted = [
            "a", "a-2", "a-10", "a01", "a1", "a1b", "a02", "a10", "a100", "ab", "b",
        ];
        for (i, a) in sorted.iter().enumerate() {
            for (j, b) in sorted.iter().enumerate() {
                assert_eq!(compare(a.as_ref(), b.as_ref()), i.cmp(&j), "{a} and {b}");
            }
        }
    }
}
