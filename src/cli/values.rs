//! Flag values as people type them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};
use combiner::{Codec, Size, SmallBelow, Sources};
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo};
use serde::de::{DeserializeOwned, IntoDeserializer, value};

type Parsed<T> = Result<T, String>;

/// A number of MB, or a number with a unit. All units are powers of 1024.
pub fn bytes(text: &str) -> Parsed<u64> {
    let invalid = || "give a number of MB, or a size such as 1.5, 512k, 64M or 1GB".to_owned();
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit {
        "b" => 0,
        "k" | "kb" | "kib" => 10,
        "" | "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        "t" | "tb" | "tib" => 40,
        _ => return Err(invalid()),
    };
    let (whole, fraction) = number.trim().split_once('.').unwrap_or((number.trim(), ""));
    let fraction = fraction.get(..15).unwrap_or(fraction);
    let digits: u128 = format!("{whole}{fraction}")
        .parse()
        .map_err(|_| invalid())?;
    let bytes = digits.saturating_mul(1 << shift) / 10u128.pow(fraction.len() as u32);
    match u64::try_from(bytes) {
        Ok(0) => Err("it must be at least one byte".into()),
        Ok(bytes) if bytes < 1 << 60 => Ok(bytes),
        _ => Err("it is too large; a number with no unit counts MB".into()),
    }
}

pub fn size(text: &str) -> Parsed<Size> {
    match text.trim().eq_ignore_ascii_case("block") {
        true => Ok(Size::Block),
        false => bytes(text).map(Size::Bytes),
    }
}

pub fn small_below(text: &str) -> Parsed<SmallBelow> {
    match text
        .trim()
        .strip_suffix('%')
        .map(|share| share.trim().parse())
    {
        Some(Ok(share @ 1..=100)) => Ok(SmallBelow::Percent(share)),
        Some(_) => Err("give a share from 1% to 100%".into()),
        None => bytes(text).map(SmallBelow::Bytes),
    }
}

pub fn duration(text: &str) -> Parsed<Duration> {
    if text.trim() == "0" {
        return Ok(Duration::ZERO);
    }
    let span = text.trim().parse::<Span>();
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    (duration.and_then(Duration::try_from))
        .map_err(|_| "give a time with its unit, such as 90s, 15m, 1h or 7d".into())
}

/// One of a library enum's names.
pub fn named<T: DeserializeOwned>(text: &str) -> Parsed<T> {
    let name = text.to_lowercase();
    T::deserialize(name.as_str().into_deserializer()).map_err(|error: value::Error| {
        let message = error.to_string();
        let choices = message.rfind("expected").unwrap_or(0);
        message[choices..].replace('`', "")
    })
}

pub fn compression(text: &str) -> Parsed<(Codec, Option<i32>)> {
    let (codec, level) = text
        .split_once(':')
        .map_or((text, None), |(c, l)| (c, Some(l)));
    let level = level.map(str::parse).transpose();
    Ok((
        named(codec)?,
        level.map_err(|_| "the level must be a number, as in gzip:6")?,
    ))
}

pub fn sources() -> impl TypedValueParser<Value = Sources> {
    OsStringValueParser::new().try_map(|text: OsString| {
        let after = |prefix: &str| text.as_bytes().strip_prefix(prefix.as_bytes());
        match (
            text.as_bytes(),
            after("move:"),
            after("rename:").map(str::from_utf8),
        ) {
            (b"keep", ..) => Ok(Sources::Keep),
            (b"delete", ..) => Ok(Sources::Delete),
            (b"trash", ..) => Ok(Sources::Trash),
            (_, Some([b'~', b'/', ..]), _) => {
                Err("the shell leaves ~ alone after 'move:'; write $HOME")
            }
            (_, Some(dir), _) => Ok(Sources::Move(OsStr::from_bytes(dir).into())),
            (.., Some(Ok(suffix))) => Ok(Sources::Rename(suffix.into())),
            _ => Err("expected keep, delete, trash, move:DIR or rename:SUFFIX"),
        }
    })
}

pub fn property(text: &str) -> Parsed<(String, String)> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.trim().into(), value.into()))
}

/// A zone's name, or an offset as Java spells it: `GMT+8`, `GMT-05:30`.
pub fn time_zone(text: &str) -> Result<TimeZone, String> {
    let offset = || {
        let offset = text
            .strip_prefix("GMT")
            .or(text.strip_prefix("UTC"))
            .unwrap_or(text);
        let (sign, digits) = offset.split_at_checked(1)?;
        let (hours, minutes) = digits
            .split_once(':')
            .unwrap_or_else(|| match digits.len() {
                3 | 4 if digits.is_ascii() => digits.split_at(digits.len() - 2),
                _ => (digits, "00"),
            });
        let parser = jiff::fmt::temporal::DateTimeParser::new();
        parser
            .parse_time_zone(format!("{sign}{hours:0>2}:{minutes}"))
            .ok()
    };
    (TimeZone::get(text).ok().or_else(offset))
        .ok_or_else(|| "give a zone such as UTC, Europe/Paris or GMT+8".into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn sizes_count_binary_megabytes_and_round_down() {
        for (text, bytes) in [
            ("64", 64 << 20),
            ("1.5", 3 << 19),
            (".5", 1 << 19),
            ("0.001", 1048),
            ("512k", 512 << 10),
            ("64M", 64 << 20),
            ("64 MiB", 64 << 20),
            ("1GB", 1 << 30),
            ("100b", 100),
        ] {
            assert_eq!(super::bytes(text), Ok(bytes), "{text}");
        }
        for text in [
            "0",
            "0.0000001",
            "",
            "-1",
            "1,5",
            "1.2.3",
            "1e3",
            "64X",
            "99999999999T",
        ] {
            assert!(super::bytes(text).is_err(), "{text}");
        }
    }
}
