//! The SQL that declares the tables to Hive or Spark, and the names that it refers to.

use std::path::PathBuf;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::table::{Kind, Table};
use crate::storage::Location;
use crate::{Error, Result, show};

/// Hive keeps a partition's value in 256 characters, and a directory's name holds 255 bytes.
const LONGEST_RUN_ID: usize = 240;

/// Hive decodes each escape as one character, so only ASCII is escaped.
const UNSAFE_IN_A_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub struct Partition {
    run_id: String,
    escaped: String,
}

impl Partition {
    pub fn new(run_id: String) -> Result<Self> {
        let escape = |c: char| match c.is_ascii() {
            true => utf8_percent_encode(&c.to_string(), UNSAFE_IN_A_NAME).to_string(),
            false => c.to_string(),
        };
        let escaped: String = run_id.chars().map(escape).collect();
        if escaped.is_empty() || escaped.len() > LONGEST_RUN_ID {
            return Err(Error::usage(format!(
                "--run-id takes 1 to {LONGEST_RUN_ID} bytes, where punctuation counts as three"
            )));
        }
        Ok(Self { run_id, escaped })
    }

    /// Relative to the report's directory.
    pub fn dir(&self, table: &Table) -> PathBuf {
        format!("{}/run_id={}", table.name, self.escaped).into()
    }

    pub fn script(&self) -> String {
        format!("sql/run-{}.sql", self.escaped)
    }
}

/// One statement a line.
pub fn script(
    dir: &Location,
    database: Option<&str>,
    partition: &Partition,
    tables: [&Table; 2],
) -> Result<String> {
    let database = database.map(identifier).transpose()?;
    let mut script = String::new();
    script.extend((database.iter()).map(|name| format!("CREATE DATABASE IF NOT EXISTS {name};\n")));
    let prefix = database.map_or(String::new(), |name| name + ".");
    for table in tables {
        let column = |&(name, kind): &(&str, Kind)| match kind {
            Kind::Text => format!("`{name}` STRING"),
            Kind::Number => format!("`{name}` BIGINT"),
        };
        let columns = Vec::from_iter(table.columns.iter().map(column)).join(", ");
        let name = format!("{prefix}`{}`", table.name);
        script += &format!(
            "CREATE EXTERNAL TABLE IF NOT EXISTS {name} ({columns}) \
             PARTITIONED BY (`run_id` STRING) STORED AS PARQUET LOCATION {};\n\
             ALTER TABLE {name} ADD IF NOT EXISTS PARTITION (`run_id` = {}) LOCATION {};\n",
            place(&dir.join(table.name))?,
            literal(&partition.run_id),
            place(&dir.join(partition.dir(table)))?,
        );
    }
    Ok(script)
}

fn identifier(name: &str) -> Result<String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_';
    match !name.is_empty() && name.chars().all(is_allowed) {
        true => Ok(format!("`{name}`")),
        false => Err(Error::usage(format!(
            "--report-database '{}': Hive allows only letters, digits and _",
            show::name(name)
        ))),
    }
}

fn place(dir: &Location) -> Result<String> {
    let not_text = |_| {
        Error::usage(format!(
            "--report: SQL cannot name {dir}, as it is not UTF-8"
        ))
    };
    let uri = dir.uri().into_string().map_err(not_text)?;
    let scheme = if uri.starts_with('/') { "file://" } else { "" };
    Ok(literal(&format!("{scheme}{uri}")))
}

/// Clients split scripts at `;` and replace `${name}` before the SQL is parsed, so those are
/// escaped along with quotes. Octal is the escape that Hive and Spark read alike.
fn literal(text: &str) -> String {
    let escape = |c: char| match c.is_ascii_control() || "'\"`\\;$".contains(c) {
        true => format!("\\{:03o}", c as u32),
        false => c.to_string(),
    };
    format!("'{}'", text.chars().map(escape).collect::<String>())
}
