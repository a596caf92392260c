//! A run's account of every file: two tables that Hive can query, and DistCp's log.

mod dir;
mod log;
mod sql;
mod table;

use std::ffi::OsString;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;

pub use log::Log;

use crate::storage::Stores;
use crate::{FileEvent, FileListener, FileStatus, Result, show};
use dir::ReportDir;
use sql::Partition;
use table::{Cell, Kind, Table};

const PLAN: &[(&str, Kind)] = &[
    ("source", Kind::Text),
    ("target", Kind::Text),
    ("bytes", Kind::Number),
    ("modified_ms", Kind::Number),
    ("started_ms", Kind::Number),
];

const RESULTS: &[(&str, Kind)] = &[
    ("source", Kind::Text),
    ("target", Kind::Text),
    ("status", Kind::Text),
    ("bytes", Kind::Number),
    ("crc32", Kind::Text),
    ("error", Kind::Text),
    ("started_ms", Kind::Number),
    ("finished_ms", Kind::Number),
];

/// A table's rows go to a file once there are this many, which bounds the memory they take.
const ROWS_A_FILE: usize = 200_000;

/// Where a [`Report`] goes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReportOptions {
    /// The directory of the tables, which many runs share.
    pub dir: OsString,
    /// The run's partition. By default, the time at which it starts.
    pub run_id: Option<String>,
    /// The database that the SQL declares the tables in. By default, the current one.
    pub database: Option<String>,
}

/// The tables `data_copy_stage1`, of the files that a run takes on, and `data_copy_stage2`, of
/// what became of them, with the SQL that declares both.
///
/// Add its [`listener`](Self::listener) to [`Control::on_file`](crate::Control::on_file), and call
/// [`finish`](Self::finish) however the run ends.
pub struct Report(Arc<Mutex<Tables>>);

struct Tables {
    output: ReportDir,
    partition: Partition,
    started: i64,
    plan: Table,
    results: Table,
}

impl Report {
    /// Writes the SQL, so that a directory that cannot take the report is noticed before the run.
    pub fn create(options: &ReportOptions, stores: &Stores) -> Result<Self> {
        let now = Timestamp::now();
        let by_time = || now.strftime("%Y%m%dT%H%M%S%.3fZ").to_string();
        let partition = Partition::new(options.run_id.clone().unwrap_or_else(by_time))?;
        let output = ReportDir::new(stores.locate(&options.dir)?);
        let plan = Table::new("data_copy_stage1", PLAN);
        let results = Table::new("data_copy_stage2", RESULTS);
        let database = options.database.as_deref();
        let script = sql::script(&output.dir, database, &partition, [&plan, &results])?;
        output.put(partition.script().as_ref(), script.into_bytes())?;
        for table in [&plan, &results] {
            output.dir.join(partition.dir(table)).create_durably()?;
        }
        Ok(Self(Arc::new(Mutex::new(Tables {
            output,
            partition,
            started: now.as_millisecond(),
            plan,
            results,
        }))))
    }

    /// Takes the run's events.
    pub fn listener(&self) -> Arc<FileListener> {
        let tables = self.0.clone();
        Arc::new(move |event| tables.lock().unwrap().add(event))
    }

    /// Writes what is left. Fails if any part of the report could not be written.
    pub fn finish(self) -> Result<()> {
        let tables = &mut *self.0.lock().unwrap();
        tables.flush(1, 1);
        tables.output.outcome()
    }
}

impl Tables {
    fn add(&mut self, event: &FileEvent) {
        self.output.admit(event);
        let text = |file: &crate::storage::Location| match file.uri().into_string() {
            Ok(uri) => uri,
            Err(uri) => show::name(uri),
        };
        let (mut source, mut target) = (Some(text(&event.file)), event.target.as_ref().map(text));
        if event.status == FileStatus::Deleted {
            std::mem::swap(&mut source, &mut target);
        }
        let (source, target) = (Cell::Text(source), Cell::Text(target));
        let version = event.listed.map(|(version, _)| version);
        let bytes = Cell::Number(version.map(|version| version.size as i64));
        let started = Cell::Number(Some(self.started));
        if event.status == FileStatus::Planned {
            let modified = Cell::Number(version.map(|v| v.mtime.div_euclid(1_000_000)));
            self.plan.push([source, target, bytes, modified, started]);
            return self.flush(ROWS_A_FILE, ROWS_A_FILE);
        }
        self.results.push([
            source,
            target,
            Cell::Text(Some(format!("{:?}", event.status).to_lowercase())),
            bytes,
            Cell::Text(event.crc32.map(|crc| format!("{crc:08x}"))),
            Cell::Text(event.reason.map(String::from)),
            started,
            Cell::Number(Some(Timestamp::now().as_millisecond())),
        ]);
        // With the first result the plan is complete, and should outlast a crash.
        self.flush(1, ROWS_A_FILE);
    }

    /// Writes each table that has at least so many rows.
    fn flush(&mut self, of_plan: usize, of_results: usize) {
        for (table, enough) in [(&mut self.plan, of_plan), (&mut self.results, of_results)] {
            if table.rows() >= enough {
                let name = format!("part-{}.parquet", crate::names::fresh_id());
                let path = self.partition.dir(table).join(name);
                self.output.put_or_remember(&path, table.take_as_parquet());
            }
        }
    }
}
