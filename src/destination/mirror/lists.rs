//! The files that `-f` and `-filters` name.

use std::ffi::{OsStr, OsString};

use fancy_regex::Regex;

use crate::outcome::Reason;
use crate::scan::Listing;
use crate::storage::{Location, Stores};
use crate::{Error, Result, show};

/// A longer file is not a list that anyone meant to give.
const LONGEST: u64 = 256 << 20;

/// The lines that are not blank, trimmed, each with where it stands.
pub fn lines(flag: &str, typed: &OsStr, stores: &Stores) -> Result<Vec<(String, String)>> {
    let file = stores.locate(typed)?;
    let read = || {
        let reader = file.storage.open(&file.path)?;
        if reader.size() > LONGEST {
            let limit = show::size(LONGEST);
            return Err(Error::usage(format!("{file} is larger than {limit}")));
        }
        reader.read(0..reader.size())
    };
    let bytes = read().map_err(|error| error.context(flag))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    if malformed || text.contains('\0') {
        return Err(Error::usage(format!(
            "{flag}: {file} is not UTF-8 text; save it as UTF-8"
        )));
    }
    let text = text.replace("\r\n", "\n");
    let numbered = (1..).zip(text.split(['\n', '\r']).map(str::trim));
    let filled = numbered.filter(|(_, line)| !line.is_empty());
    let placed = |(number, line): (u64, &str)| (format!("{file}, line {number}"), line.into());
    Ok(filled.map(placed).collect())
}

/// The patterns of `-filters`.
#[derive(Default)]
pub struct Exclusions(Vec<Regex>);

impl Exclusions {
    pub fn read(file: Option<&OsString>, stores: &Stores) -> Result<Self> {
        let Some(file) = file else {
            return Ok(Self::default());
        };
        let compile = |(place, pattern): (String, String)| {
            let whole = Regex::new(&pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
            whole.map_err(|error| {
                Error::usage(format!(
                    "{place}: '{}' is not a regular expression ({}); one looks like .*\\.tmp",
                    show::name(&pattern),
                    show::name(error.to_string()),
                ))
            })
        };
        let patterns = lines("-filters", file, stores)?.into_iter().map(compile);
        patterns.collect::<Result<_>>().map(Self)
    }

    /// Has what the scan passed over, or could not list, count as filtered where it is.
    pub fn apply_to(&self, listing: &mut Listing) -> Result<()> {
        let claims = listing
            .claims
            .iter()
            .map(|file| (file.clone(), Reason::Open));
        listing.passed_over.extend(claims);
        listing.skipped.clear();
        for (file, reason) in &mut listing.passed_over {
            if self.cover(|| file.clone())? {
                *reason = Reason::Filtered;
            }
            *listing.skipped.entry(reason.clone()).or_default() += 1;
        }
        for (dir, error) in std::mem::take(&mut listing.unlisted) {
            if !self.cover(|| dir.clone())? {
                listing.unlisted.push((dir, error));
            }
        }
        Ok(())
    }

    /// Whether a pattern matches the whole URI, spelled as Hadoop does.
    pub fn cover(&self, location: impl FnOnce() -> Location) -> Result<bool> {
        if self.0.is_empty() {
            return Ok(false);
        }
        let location = location();
        let is_local = location.storage.traits().uri.is_empty();
        let scheme = if is_local { "file:" } else { "" };
        let uri = format!("{scheme}{}", location.uri().to_string_lossy());
        for pattern in &self.0 {
            let gave_up = |error| Error::usage(format!("-filters on {location}: {error}"));
            if pattern.is_match(&uri).map_err(gave_up)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
