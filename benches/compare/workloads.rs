//! Seeded inputs, generated once and kept: log text or tables, in log-normal sizes, under random
//! names.

use std::fmt::Write as _;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::sync::LazyLock;

use fastrand::Rng;
use rayon::prelude::*;

use crate::race::Track;

const KB: usize = 1 << 10;

#[derive(Clone, Copy)]
pub enum Content {
    Log,
    GzippedLog,
    JsonLines,
    /// Under this many different headers.
    Csv(usize),
    /// Made by `peers.py`: the format, and the number of different schemas.
    Records(&'static str, usize),
    /// Parquet of ten columns, likewise, with this many rows in a file.
    Events(usize),
}

#[derive(Clone, Copy)]
pub struct Workload {
    /// Also the name of its directory.
    pub name: &'static str,
    pub files: usize,
    pub mean_size: usize,
    pub per_dir: usize,
    pub content: Content,
    /// Whether each directory lies in the one before.
    pub nested: bool,
}

pub const fn logs(name: &'static str, files: usize, mean_size: usize, per_dir: usize) -> Workload {
    let (content, nested) = (Content::Log, false);
    Workload {
        name,
        files,
        mean_size,
        per_dir,
        content,
        nested,
    }
}

pub const TEN: Workload = logs("ten", 10, KB, 10);
pub const TINY: Workload = logs("tiny", 200_000, KB, 1000);
pub const SMALL: Workload = logs("small", 50_000, 16 * KB, 500);
pub const MEDIUM: Workload = logs("medium", 2000, 512 * KB, 100);
pub const H10K: Workload = logs("h10k", 10_000, 16 * KB, 500);
pub const H100K: Workload = logs("h100k", 100_000, 16 * KB, 500);
pub const PARTITIONS: Workload = logs("partitions-10k", 10_000, 4 * KB, 100);
pub const MILLIONS: Workload = logs("millions", 2_000_000, KB, 1000);

impl Workload {
    pub const fn of(self, name: &'static str, content: Content) -> Self {
        Self {
            name,
            content,
            ..self
        }
    }

    pub fn label(&self, job: &str) -> String {
        format!(
            "{job}, {}",
            combiner::show::count(self.files as u64, "file")
        )
    }

    /// For a job that takes long over many files.
    pub fn rounds(&self) -> usize {
        if self.files > 20_000 { 1 } else { 3 }
    }

    pub fn ensure(&self, track: &Track) {
        let (name, files) = (self.name, self.files);
        if fs::exists(name).unwrap() {
            return;
        }
        eprintln!("generating {name}");
        track.shell("rm -rf unfinished");
        match self.content {
            Content::Records(format, schemas) => {
                track.shell(&format!(
                    "{} generate {format} {files} {schemas} unfinished",
                    crate::formats::PEERS
                ));
            }
            Content::Events(rows) => {
                let peers = crate::formats::PEERS;
                track.shell(&format!("{peers} events {files} {rows} unfinished"));
            }
            _ => (0..files.div_ceil(self.per_dir))
                .into_par_iter()
                .for_each(|dir| self.fill(dir)),
        }
        fs::rename("unfinished", name).unwrap();
    }

    fn fill(&self, number: usize) {
        let mut rng = Rng::with_seed(number as u64);
        let below = if self.nested {
            "d/".repeat(number)
        } else {
            format!("d{number}")
        };
        let dir = PathBuf::from("unfinished").join(below);
        fs::create_dir_all(&dir).unwrap();
        for _ in 0..self.per_dir {
            let normal =
                (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos();
            let size = (self.mean_size as f64 * (normal - 0.5).exp()) as usize;
            let (extension, bytes) = match self.content {
                Content::GzippedLog => {
                    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
                    encoder.write_all(excerpt(&LOG, size, &mut rng)).unwrap();
                    ("log.gz", encoder.finish().unwrap())
                }
                Content::Csv(headers) => {
                    let header = format!("id,day,customer,amount,note{}\n", rng.usize(..headers));
                    (
                        "csv",
                        [header.as_bytes(), excerpt(&TABLE, size, &mut rng)].concat(),
                    )
                }
                Content::JsonLines => ("jsonl", excerpt(&EVENTS, size, &mut rng).to_vec()),
                _ => ("log", excerpt(&LOG, size, &mut rng).to_vec()),
            };
            fs::write(dir.join(format!("{:016x}.{extension}", rng.u64(..))), bytes).unwrap();
        }
    }
}

/// Whole lines from somewhere in `text`, of about `size` bytes.
fn excerpt<'a>(text: &'a str, size: usize, rng: &mut Rng) -> &'a [u8] {
    let size = size.min(text.len() / 2);
    let line_start = |from: usize| from + text[from..].find('\n').unwrap() + 1;
    let start = line_start(rng.usize(..text.len() - size - KB));
    let end = if size == 0 {
        start
    } else {
        line_start(start + size.saturating_sub(50))
    };
    &text.as_bytes()[start..end]
}

fn corpus(line: impl Fn(&mut String, usize, &mut Rng) -> std::fmt::Result) -> String {
    let (mut text, mut rng) = (String::new(), Rng::with_seed(0));
    (0..600_000)
        .try_for_each(|number| line(&mut text, number, &mut rng))
        .unwrap();
    text
}

static LOG: LazyLock<String> = LazyLock::new(|| {
    corpus(|text, number, rng| {
        let time =
            jiff::Timestamp::from_millisecond(1_798_761_600_000 + 37 * number as i64).unwrap();
        let level = ["INFO", "INFO", "INFO", "DEBUG", "WARN", "ERROR"][rng.usize(..6)];
        let path = [
            "/api/orders",
            "/api/users",
            "/search",
            "/static/app.js",
            "/health",
        ][rng.usize(..5)];
        let (host, id, user, millis) = (rng.u8(..40), rng.u32(..), rng.u16(..), rng.u16(..900));
        let status = [200, 200, 200, 304, 404, 500][rng.usize(..6)];
        writeln!(
            text,
            "{time:.3} {level} web-{host} request={id:08x} GET {path} user={user} status={status} took={millis}ms"
        )
    })
});

static TABLE: LazyLock<String> = LazyLock::new(|| {
    corpus(|text, number, rng| {
        let note = ["paid", "open", "\"late, reminded\"", "", "refunded in full"][rng.usize(..5)];
        let (day, customer, amount) = (rng.u8(1..29), rng.u16(..), rng.f32() * 1000.0);
        writeln!(
            text,
            "{number},2027-02-{day:02},customer {customer},{amount:.2},{note}"
        )
    })
});

static EVENTS: LazyLock<String> = LazyLock::new(|| {
    corpus(|text, number, rng| {
        let (kind, user) = (["view", "click", "order"][rng.usize(..3)], rng.u16(..));
        writeln!(text, r#"{{"id":{number},"kind":"{kind}","user":{user}}}"#)
    })
});
