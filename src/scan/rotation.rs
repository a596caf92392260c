//! The names that logrotate, Log4j, Logback and Python give the old parts of a log.
//!
//! Rotation adds a *mark* to the log's name, at its end or before its extension, and may compress
//! the file: `app.log.1`, `app.log-20270104.gz`, `app-2027-01-04-2.log.gz`.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::listing::{File, FileId, Listing};
use crate::{format, names};

const SEPARATORS: &[u8] = b".-_";
/// A mark of more digits than this is a date, and needs no separator from six on.
const COUNTER_DIGITS: usize = 3;
const DATE_DIGITS: usize = 6;
/// How often a log may be rotated between two runs, for its compressed parts to be found.
const MOST_SHIFTS: u32 = 64;
const FEW_FILES: usize = 5000;

/// A name as its stem and its last extension, so that it can be looked up without being spelled.
type Parts<'a> = (&'a [u8], &'a [u8]);

fn parts(name: &[u8]) -> Parts<'_> {
    name.split_at(memchr::memrchr(b'.', name).unwrap_or(name.len()))
}

fn spell((stem, extension): Parts) -> OsString {
    OsString::from_vec([stem, extension].concat())
}

/// Archives that we cannot read count too, so that a run names them.
fn uncompressed(name: &OsStr) -> &[u8] {
    match parts(name.as_bytes()) {
        (stem, b".xz" | b".zip") => stem,
        _ => format::decompressed_name(name).as_bytes(),
    }
}

/// Where a mark at the end of `text` may start, the shortest mark first.
fn mark_starts(text: &[u8]) -> impl Iterator<Item = usize> {
    let is_in_mark = |b: &&u8| b.is_ascii_digit() || SEPARATORS.contains(b) || **b == b'T';
    let run = text.len() - text.iter().rev().take_while(is_in_mark).count();
    (run.max(1)..text.len()).rev().filter(move |&at| {
        let has_digits = |from: usize, count: usize| {
            (text.get(from..from + count)).is_some_and(|part| part.iter().all(u8::is_ascii_digit))
        };
        match SEPARATORS.contains(&text[at]) {
            true => has_digits(at + 1, 1),
            false => at == run && text.contains(&b'.') && has_digits(at, DATE_DIGITS),
        }
    })
}

/// What `name` may have been before it was rotated, each with the mark that it gained, the least
/// change first.
fn unrotated(name: &OsStr) -> impl Iterator<Item = (Parts<'_>, &[u8])> {
    let plain = uncompressed(name);
    let bare = plain.strip_suffix(b".old").unwrap_or(plain);
    let unmarked = [plain, bare].into_iter().zip([name.len(), plain.len()]);
    let unmarked = unmarked
        .filter(|(shorter, length)| shorter.len() < *length)
        .map(|(shorter, _)| (parts(shorter), &[][..]));
    let at_end = mark_starts(bare).map(|at| (parts(&bare[..at]), &bare[at..]));
    let (stem, extension) = parts(bare);
    let is_inside = !extension.is_empty() && mark_starts(bare).next().is_none();
    let inside = mark_starts(if is_inside { stem } else { &[] });
    let inside = inside.map(move |at| ((&stem[..at], extension), &stem[at..]));
    unmarked.chain(at_end).chain(inside)
}

/// The names of the logs that `name` may be a rotation of.
pub fn earlier_names(name: &OsStr) -> impl Iterator<Item = OsString> {
    unrotated(name).map(|(earlier, _)| spell(earlier))
}

/// The names with a lower counter, from which a file may have been shifted to `name`.
pub fn lower_counters(name: &OsStr) -> impl Iterator<Item = OsString> {
    let marked = unrotated(name).find(|(_, mark)| !mark.is_empty());
    let counted = marked.and_then(|(log, mark)| Some((log, counter(mark.strip_prefix(b".")?)?)));
    counted.into_iter().flat_map(move |(log, count)| {
        let is_at_end = uncompressed(name).starts_with(spell(log).as_bytes());
        (count.saturating_sub(MOST_SHIFTS)..count).map(move |lower| {
            let mark = format!(".{lower}").into_bytes();
            OsString::from_vec(match is_at_end {
                true => [log.0, log.1, &mark].concat(),
                false => [log.0, &mark, log.1].concat(),
            })
        })
    })
}

fn counter(digits: &[u8]) -> Option<u32> {
    let digits = str::from_utf8(digits).ok()?;
    digits
        .parse()
        .ok()
        .filter(|_| digits.len() <= COUNTER_DIGITS)
}

/// Whether a file may be a log in use. Among very many, those whose names have a time stamp or an
/// id are the files of a drop folder.
pub fn may_be_log(listing: &Listing, file: FileId) -> bool {
    let file = listing.file(file);
    let digits = file.name.as_bytes().iter().filter(|b| b.is_ascii_digit());
    file.has_selected_name() && (listing.files.len() <= FEW_FILES || digits.count() <= DATE_DIGITS)
}

/// Whether `name` is that of `log` with a mark at its end, as nothing but a rotation is named.
pub fn is_marked_at_end(name: &OsStr, log: &OsStr) -> bool {
    let mark = uncompressed(name).strip_prefix(log.as_bytes());
    mark.is_some_and(|mark| !mark.is_empty())
}

/// One rotation of a log: its place among the files, and its counter if it has one.
type Rotation = (usize, Option<u32>);

/// Puts the rotations of each log among `files`, which lie in one directory in natural order,
/// oldest first. Other files keep their places.
pub fn sort_oldest_first(files: &mut [File]) {
    let has_mark = |file: &File| unrotated(&file.name).any(|(_, mark)| !mark.is_empty());
    if !files.iter().any(has_mark) {
        return;
    }
    let places: HashMap<_, _> = (files.iter().enumerate())
        .map(|(at, file)| (parts(file.name.as_bytes()), at))
        .collect();
    let mut logs = HashMap::<Parts, Vec<Rotation>>::new();
    for (at, file) in files.iter().enumerate() {
        let is_log = |(log, mark): &(Parts, &[u8])| {
            let follows_log = || log.1 == b".log" && names::extension(&file.name) != ".log";
            !mark.is_empty() && (places.contains_key(log) || follows_log())
        };
        if let Some((log, mark)) = unrotated(&file.name).filter(is_log).last() {
            logs.entry(log).or_default().push((at, counter(&mark[1..])));
        }
    }
    let in_use: Vec<_> = logs.keys().filter_map(|log| places.get(log)).collect();
    let mut is_in_use = vec![false; files.len()];
    in_use.into_iter().for_each(|&at| is_in_use[at] = true);
    let orders = logs.into_iter().map(|(log, mut rotations)| {
        rotations.retain(|&(at, _)| !is_in_use[at]);
        age_order(
            files,
            log.1 == b".log",
            places.get(&log).copied(),
            rotations,
        )
    });
    for order in Vec::from_iter(orders) {
        let sorted: Vec<_> = order.iter().map(|&at| files[at].clone()).collect();
        let mut places = order;
        places.sort_unstable();
        (places.into_iter().zip(sorted)).for_each(|(at, file)| files[at] = file);
    }
}

/// The places of one log's files, oldest first. Empty if they turn out to be no log.
fn age_order(
    files: &[File],
    is_named_log: bool,
    in_use: Option<usize>,
    rotations: Vec<Rotation>,
) -> Vec<usize> {
    let mtime = |at: usize| files[at].version.mtime;
    let newest = in_use.map_or(i64::MAX, mtime);
    if !is_named_log && rotations.iter().all(|&(at, _)| mtime(at) >= newest) {
        return Vec::new();
    }
    let (mut counted, dated): (Vec<_>, Vec<_>) = rotations.iter().partition(|r| r.1.is_some());
    // Most tools give the oldest part the highest counter, and Log4j 2 gives it the lowest.
    if let [(lowest, _), .., (highest, _)] = counted[..]
        && !(mtime(lowest) < mtime(highest) && mtime(highest) <= newest)
    {
        counted.reverse();
    }
    let rotations = dated.into_iter().chain(counted).map(|(at, _)| at);
    rotations.chain(in_use).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tools_names_lead_back_to_the_log() {
        for name in [
            "app.log.1",
            "app.log.12.gz",
            "app.log.1.old",
            "app.log.old",
            "app.log.gz",
            "app.log.1.xz",
            "app.log-20270104.zst",
            "app.log20270104",
            "app.log.2027-01-04_13-00-00",
            "app.log.2027-01-04T13",
            "app.1.log.gz",
            "app-01-04-2027-2.log.gz",
            "app.2027-01-04.0.log",
        ] {
            assert!(
                earlier_names(name.as_ref()).any(|n| n == "app.log"),
                "{name}"
            );
        }
        for name in ["app.log", "app1.log", "app.log.bak", "app.log1", ".1", "7"] {
            assert_eq!(earlier_names(name.as_ref()).next(), None, "{name}");
        }
    }

    #[test]
    fn a_counter_is_lowered_where_it_stands() {
        let lower = |name: &str| Vec::from_iter(lower_counters(name.as_ref()));
        assert_eq!(lower("app.log.2.gz"), ["app.log.0", "app.log.1"]);
        assert_eq!(lower("app.1.log.gz"), ["app.0.log"]);
        assert_eq!(lower("part-2.csv.gz"), [""; 0]);
    }
}
