//! Natural order, in which `part-2` comes before `part-10`.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rayon::prelude::*;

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

/// Sorts by name. Most comparisons are settled by a number made of each name's start.
pub fn sort<T: Send + Sync>(items: &mut [T], name: impl Fn(&T) -> &OsStr + Sync) {
    let Some(first) = items.first().map(|item| name(item).as_bytes()) else {
        return;
    };
    let shared_with = |length: usize, item| {
        let pairs = first[..length].iter().zip(name(item).as_bytes());
        pairs.take_while(|(a, b)| a == b).count()
    };
    let shared = &first[..items.iter().fold(first.len(), shared_with)];
    let shared = shared
        .iter()
        .rposition(|b| !b.is_ascii_digit())
        .map_or(0, |at| at + 1);
    let keys = items
        .iter()
        .map(|item| key(&name(item).as_bytes()[shared..]));
    let mut order: Vec<(u64, usize)> = keys.zip(0..).collect();
    order.par_sort_unstable_by(|a, b| {
        (a.0.cmp(&b.0)).then_with(|| compare(name(&items[a.1]), name(&items[b.1])))
    });
    for start in 0..order.len() {
        let mut at = start;
        loop {
            let from = std::mem::replace(&mut order[at].1, at);
            if from == start || from == at {
                break;
            }
            items.swap(at, from);
            at = from;
        }
    }
}

/// Of two names whose keys differ, the one with the lower key comes first. A number stands as a
/// zero, its length and its digits.
fn key(mut name: &[u8]) -> u64 {
    let (mut key, mut length) = ([0; 8], 0);
    while let (Some(&first), true) = (name.first(), length < key.len()) {
        let mut put = |byte: u8| {
            key.get_mut(length)
                .into_iter()
                .for_each(|place| *place = byte);
            length += 1;
        };
        if first.is_ascii_digit() {
            let digits = take_number(&mut name);
            put(b'0');
            put(u8::try_from(digits.len()).unwrap_or(u8::MAX));
            digits.iter().copied().for_each(put);
        } else {
            put(first);
            name = &name[1..];
        }
    }
    u64::from_be_bytes(key)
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
    fn sorting_by_keys_gives_the_same_order() {
        let mut rng = fastrand::Rng::with_seed(1);
        for prefix in ["", "part-0", "7"] {
            let mut name = |_| {
                let tail = (0..rng.usize(..12)).map(|_| b"0019a-."[rng.usize(..7)] as char);
                prefix.to_owned() + &String::from_iter(tail)
            };
            let mut names: Vec<_> = (0..2000).map(&mut name).collect();
            let mut expected = names.clone();
            expected.sort_by(|a, b| compare(a.as_ref(), b.as_ref()));
            sort(&mut names, |name| name.as_ref());
            assert_eq!(names, expected);
        }
    }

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
