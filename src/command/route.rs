//! Output directories and names that follow a file's time or name.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use jiff::tz::TimeZone;
use jiff::{Timestamp, Unit, ZonedDateTime};
use regex::Regex;

use crate::plan::{Route, Router};
use crate::storage::Location;
use crate::{Error, Result, names, show};

/// `%%`, or the way that Hive spells a character in a partition's name, as in `10%3A00`.
static LITERAL_PERCENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("%(?:%|([0-7][0-9A-F]))").unwrap());

/// The time that escapes stand for. The default is a file's mtime, in the system's zone.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Clock {
    /// Use the time of delivery.
    pub at_delivery: bool,
    /// The zone.
    pub zone: Option<TimeZone>,
    /// Round the second, minute or hour down to a multiple of this.
    pub round: Option<(jiff::Unit, i8)>,
}

/// What stands around an output's number.
#[derive(Clone, Debug)]
pub struct Naming {
    /// Before it, with escapes.
    pub prefix: String,
    /// After it, exactly.
    pub suffix: String,
}

/// The part of the output path that is the same for every file, and the pattern for the rest.
pub fn split(output: &OsStr) -> Result<(OsString, String)> {
    let Some(text) = output.to_str().filter(|text| text.contains('%')) else {
        return Ok((output.to_owned(), String::new()));
    };
    let text = &*LITERAL_PERCENT.replace_all(text, "%%$1");
    let escape = text.replace("%%", "  ").find('%');
    let (root, pattern) = match escape.map(|at| text[..at].rfind('/')) {
        None => (text, ""),
        Some(None) => (".", text),
        Some(Some(slash)) => text.split_at(slash + 1),
    };
    if root.ends_with("//") || !names::stays_below(Path::new(pattern)) {
        return Err(Error::usage(format!(
            "cannot use '{}': escapes go in directory names, with no . or .. after them",
            show::name(text)
        )));
    }
    Ok((root.replace("%%", "%").into(), pattern.into()))
}

#[derive(Clone)]
pub struct Routes {
    dir: String,
    naming: Option<Naming>,
    clock: Clock,
    zone: TimeZone,
}

impl Routes {
    /// `None` if all outputs go to the root, under the usual names.
    pub fn new(
        dir: String,
        naming: Option<Naming>,
        clock: Clock,
        root: &Location,
    ) -> Result<Option<Self>> {
        if dir.is_empty() && naming.is_none() {
            return Ok(None);
        }
        let routes = Self {
            dir,
            naming,
            zone: clock.zone.clone().unwrap_or_else(TimeZone::system),
            clock,
        };
        let mut sample = routes.route(Timestamp::now(), Path::new("/file"))?;
        if let Some((prefix, suffix)) = &sample.affixes {
            let name = format!("{prefix}1{suffix}");
            if name.contains('/') {
                return Err(Error::usage(format!(
                    "the output name {} has a '/'",
                    show::name(name)
                )));
            }
            sample.dir.push(name);
        }
        root.storage.resolve(&root.join(sample.dir).path)?;
        Ok(Some(routes))
    }

    /// For a cycle that begins now.
    pub fn router(&self) -> Router {
        let (routes, now) = (self.clone(), Timestamp::now());
        Box::new(move |listing, file| {
            let mtime = Timestamp::from_nanosecond(listing.file(file).version.mtime.into());
            let time = mtime
                .ok()
                .filter(|_| !routes.clock.at_delivery)
                .unwrap_or(now);
            let route = routes.route(time, &listing.location(file).path);
            route.expect("the patterns have been tried")
        })
    }

    fn route(&self, time: Timestamp, source: &Path) -> Result<Route> {
        let time = self.rounded(time.to_zoned_datetime(self.zone.clone()));
        let dir = expand(&self.dir, &time, source)?;
        let affixes = self.naming.as_ref().map(|Naming { prefix, suffix }| {
            Result::<_>::Ok((expand(prefix, &time, source)?, suffix.clone()))
        });
        Ok(Route {
            dir: dir
                .split('/')
                .filter(|part| !["", ".", ".."].contains(part))
                .collect(),
            affixes: affixes.transpose()?,
            exact: None,
        })
    }

    fn rounded(&self, time: ZonedDateTime) -> ZonedDateTime {
        let Some((unit, step)) = self.clock.round else {
            return time;
        };
        let down = |value: i8| value - value % step.max(1);
        let whole = time.with().subsec_nanosecond(0);
        let rounded = match unit {
            Unit::Hour => whole.second(0).minute(0).hour(down(time.hour())),
            Unit::Minute => whole.second(0).minute(down(time.minute())),
            _ => whole.second(down(time.second())),
        };
        rounded.build().unwrap_or(time)
    }
}

fn expand(pattern: &str, time: &ZonedDateTime, source: &Path) -> Result<String> {
    // HDFS has no ':' in its names.
    let literal = |text: &OsStr| {
        String::from_utf8_lossy(text.as_bytes())
            .replace('%', "%%")
            .replace(':', "_")
    };
    let fill = |part: &str| {
        let mut pieces = part.split("%{");
        let mut filled = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            filled += &match piece.split_once('}') {
                Some(("name", rest)) => literal(source.file_name().unwrap_or_default()) + rest,
                Some(("path", rest)) => literal(source.as_os_str()) + rest,
                _ => format!("%{{{piece}"),
            };
        }
        filled
    };
    let format = pattern.split("%%").map(fill).collect::<Vec<_>>().join("%%");
    jiff::fmt::strtime::format(format, time).map_err(|error| {
        Error::usage(format!(
            "cannot use the escapes in '{}': {error}; write %% for a percent sign",
            show::name(pattern)
        ))
    })
}
