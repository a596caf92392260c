//! The keys of a spooling-directory source.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use combiner::{Candidate, EventOptions, Order, Result, Sources};
use regex::Regex;

use super::escapes::{Headers, MILLISECONDS};
use super::flow::Flow;
use super::keys::{check_type, ignore};
use super::markers::Markers;
use crate::cli::compat::properties::Properties;

const TUNING: &str =
    "batchSize maxBackoff bufferMaxLines bufferMaxLineLength deserializer.maxLineLength";

/// Gives the headers that the source's events would have.
pub fn translate(file: &Properties, at: &str, flow: &mut Flow) -> Result<Headers> {
    let key = |name: &str| format!("{at}{name}");
    ignore(file, at, TUNING);
    file.choice(&key("selector.type"), &[("replicating", ())])?;
    file.choice(&key("deserializer"), &[("LINE", ())])?;
    file.choice(
        &key("deserializer.outputCharset"),
        &[("UTF-8", ()), ("UTF8", ())],
    )?;
    let dir = file.require(&key("spoolDir"))?;
    let suffix = file.get(&key("fileSuffix")).unwrap_or(".COMPLETED");
    let tracker = Path::new(dir).join(file.get(&key("trackerDir")).unwrap_or(".flumespool"));
    let deletes = file.choice(
        &key("deletePolicy"),
        &[("never", false), ("immediate", true)],
    )?;
    let tracks = file.choice(
        &key("trackingPolicy"),
        &[("rename", false), ("tracker_dir", true)],
    )?;
    let (sources, fate) = match (deletes, tracks) {
        (true, _) => (Sources::Delete, "deleted".into()),
        (_, true) => (Sources::Keep, format!("marked in {}", tracker.display())),
        _ => (
            Sources::Rename(suffix.into()),
            format!("renamed to *{suffix}"),
        ),
    };
    flow.markers = (sources == Sources::Keep).then(|| Markers {
        dir: tracker.clone(),
        suffix: suffix.into(),
    });

    let options = &mut flow.options;
    options.pack.sources = Some(sources);
    options.pack.layout = combiner::Layout::Flatten;
    let selection = &mut options.pack.selection;
    selection.paths = vec![dir.into()];
    selection.recursive = file.flag(&key("recursiveDirectorySearch"))?;
    selection.hidden = true;
    selection.exclude = vec![".*".into(), "*._COPYING_".into()];
    let orders = [
        ("oldest", Order::Oldest),
        ("youngest", Order::Youngest),
        ("random", Order::Path),
    ];
    options.order = file.choice(&key("consumeOrder"), &orders)?;
    let poll = file.number::<u64>(&key("pollDelay"))?.unwrap_or(500);
    options.pace.poll = Duration::from_millis(poll.max(1));
    let policies = [
        ("FAIL", None),
        ("REPLACE", Some("\u{fffd}")),
        ("IGNORE", Some("")),
    ];
    let charset = file.get(&key("inputCharset")).unwrap_or("UTF-8");
    options.pack.formats.events = Some(EventOptions {
        charset: charset.into(),
        replacement: file
            .choice(&key("decodeErrorPolicy"), &policies)?
            .map(String::from),
        sequence: None,
        most_bytes: u64::MAX,
        most_lines: None,
    });
    (options.pack.formats.check()).map_err(|error| file.fault(&key("inputCharset"), error))?;

    let below = if selection.recursive {
        " and below"
    } else {
        ""
    };
    flow.lines.push(format!(
        "  reads {charset} lines in {dir}{below}; files are then {fate}"
    ));
    if tracker.join(".flumespool-main.meta").exists() {
        flow.lines
            .push("  Flume stopped within a file; that file is delivered from its start".into());
    }
    select(file, at, suffix, flow)?;
    headers(file, at)
}

fn select(file: &Properties, at: &str, suffix: &str, flow: &mut Flow) -> Result<()> {
    let mut pattern = |name: &str, verb: &str| {
        let key = format!("{at}{name}");
        flow.lines.extend(
            file.get(&key)
                .map(|pattern| format!("  {verb} names that match {pattern}")),
        );
        file.parse(&key, |pattern| {
            Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
        })
    };
    let (include, ignore) = (
        pattern("includePattern", "takes")?,
        pattern("ignorePattern", "ignores")?,
    );
    let (suffix, markers) = (suffix.to_owned(), flow.markers.clone());
    flow.options.accept = Some(Arc::new(move |file: Candidate| {
        let name = file.name.to_string_lossy();
        let mut names = file
            .dir
            .iter()
            .chain([file.name])
            .map(|name| name.to_string_lossy());
        !name.ends_with(&suffix)
            && include
                .as_ref()
                .is_none_or(|include| include.is_match(&name))
            && ignore
                .as_ref()
                .is_none_or(|ignore| !names.any(|name| ignore.is_match(&name)))
            && markers.as_ref().is_none_or(|markers| !markers.has(file))
    }));
    Ok(())
}

fn headers(file: &Properties, at: &str) -> Result<Headers> {
    let mut headers = Headers::new();
    for (header, pattern) in [("file", "%{path}"), ("basename", "%{name}")] {
        let name = file
            .get(&format!("{at}{header}HeaderKey"))
            .unwrap_or(header);
        if file.flag(&format!("{at}{header}Header"))? {
            headers.insert(name.into(), pattern);
        }
    }
    for name in file
        .get(&format!("{at}interceptors"))
        .unwrap_or_default()
        .split_whitespace()
    {
        let at = format!("{at}interceptors.{name}.");
        check_type(file, &at, "timestamp", "TimestampInterceptor$Builder")?;
        ignore(file, &at, "preserveExisting");
        let header = file.get(&format!("{at}headerName")).unwrap_or("timestamp");
        headers.insert(header.into(), MILLISECONDS);
    }
    Ok(headers)
}
