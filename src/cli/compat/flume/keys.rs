//! Keys that sources, channels and sinks have alike.

use combiner::Result;

use crate::cli::compat::properties::Properties;

pub fn check_type(file: &Properties, at: &str, alias: &str, class: &str) -> Result<()> {
    let key = format!("{at}type");
    let found = file.require(&key)?;
    let is_class = found.starts_with("org.apache.flume.") && found.ends_with(class);
    match found.eq_ignore_ascii_case(alias) || is_class {
        true => Ok(()),
        false => Err(file.fault(&key, format!("it is not supported; only {alias} is"))),
    }
}

/// Accepts keys that only tune how Flume moves events.
pub fn ignore(file: &Properties, at: &str, keys: &str) {
    for key in keys.split_whitespace() {
        file.get(&format!("{at}{key}"));
    }
}
