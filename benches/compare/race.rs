//! Running contenders in turn, and reporting their median times.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::time::{ClockId, clock_gettime};

use crate::workloads::Workload;

/// Where races run: a directory with the workloads, and what commands find in their environment.
pub struct Track {
    pub environment: Vec<(String, String)>,
    filter: String,
}

enum Runner<'a> {
    /// A script may print `seconds=N` last, to leave its start-up out of its time.
    Shell(String),
    Call(Box<dyn Fn() + 'a>),
}

/// What one try took.
#[derive(Clone, Copy)]
pub struct Cost {
    seconds: f64,
    cpu_seconds: f64,
    /// The peak of its largest process, in MB.
    memory: f64,
}

/// One job, done by combiner and by its peers. Each writes to `out`.
pub struct Race<'a> {
    track: &'a Track,
    name: String,
    workloads: Vec<Workload>,
    setup: Vec<String>,
    reset: Vec<String>,
    rounds: usize,
    sizes: bool,
    /// Combiner's command line first. A true flag marks a peer that the ratio is taken against.
    contenders: Vec<(String, bool, Runner<'a>)>,
}

impl Track {
    pub fn new(suite: &str, filter: &str) -> Self {
        let default = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench");
        let dir = std::env::var_os("COMBINER_BENCH_DIR").map_or(default, PathBuf::from);
        std::fs::create_dir_all(&dir).unwrap();
        std::env::set_current_dir(&dir).unwrap();
        let binaries = Path::new(env!("CARGO_BIN_EXE_combiner")).parent().unwrap();
        let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
        println!(
            "\n### {suite}\n\n| Job | combiner | Memory | Others | Ratio |\n|---|--:|--:|---|--:|"
        );
        Self {
            environment: vec![
                ("PATH".into(), path),
                ("PROJECT".into(), env!("CARGO_MANIFEST_DIR").into()),
            ],
            filter: filter.into(),
        }
    }

    pub fn race(&self, name: impl Into<String>, ours: impl Into<String>) -> Race<'_> {
        Race {
            track: self,
            name: name.into(),
            workloads: Vec::new(),
            setup: Vec::new(),
            reset: Vec::new(),
            rounds: 5,
            sizes: false,
            contenders: vec![(String::new(), false, Runner::Shell(ours.into()))],
        }
    }

    /// Runs a script that must succeed.
    pub fn shell(&self, script: &str) -> Cost {
        // GNU time, since a child of ours would inherit this process's peak. By its whole path,
        // since a search of `PATH` makes `Command` fork, which is slow once this process is large.
        let mut command = Command::new("/usr/bin/time");
        command.args(["-f", "\n%U %S %M", "bash", "-eo", "pipefail", "-c", script]);
        command.envs(self.environment.iter().cloned());
        let start = Instant::now();
        let ran = command.output().expect("GNU time is installed");
        let elapsed = start.elapsed().as_secs_f64();
        let [printed, errors] =
            [&ran.stdout, &ran.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(
            ran.status.success(),
            "this failed: {script}\n{printed}{errors}"
        );
        let own = printed
            .rsplit_once("seconds=")
            .map(|(_, own)| own.trim().parse().unwrap());
        let usage = errors.lines().last().unwrap().split(' ');
        let usage: Vec<f64> = usage.map(|figure| figure.parse().unwrap()).collect();
        Cost {
            seconds: own.unwrap_or(elapsed),
            cpu_seconds: usage[0] + usage[1],
            memory: usage[2] / 1024.0,
        }
    }
}

fn cost_of(call: &dyn Fn()) -> Cost {
    let cpu = || Duration::try_from(clock_gettime(ClockId::ProcessCPUTime)).unwrap();
    let (start, cpu_before) = (Instant::now(), cpu());
    call();
    Cost {
        seconds: start.elapsed().as_secs_f64(),
        cpu_seconds: (cpu() - cpu_before).as_secs_f64(),
        memory: 0.0,
    }
}

impl<'a> Race<'a> {
    pub fn on(mut self, workload: Workload) -> Self {
        self.workloads.push(workload);
        self
    }

    /// Runs once, untimed.
    pub fn setup(mut self, script: impl Into<String>) -> Self {
        self.setup.push(script.into());
        self
    }

    /// Runs before every try, untimed.
    pub fn reset(mut self, script: impl Into<String>) -> Self {
        self.reset.push(script.into());
        self
    }

    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds, ..self }
    }

    /// Also reports how large each contender's `out` is.
    pub fn with_sizes(self) -> Self {
        Self {
            sizes: true,
            ..self
        }
    }

    pub fn peer(mut self, name: &str, script: impl Into<String>) -> Self {
        self.contenders
            .push((name.into(), true, Runner::Shell(script.into())));
        self
    }

    /// A figure to set beside ours that is no rival's.
    pub fn beside(mut self, name: &str, call: impl Fn() + 'a) -> Self {
        self.contenders
            .push((name.into(), false, Runner::Call(Box::new(call))));
        self
    }

    pub fn run(mut self) {
        let track = self.track;
        if !track.filter.split('|').any(|text| self.name.contains(text)) {
            return;
        }
        self.workloads
            .iter()
            .for_each(|workload| workload.ensure(track));
        self.setup.iter().for_each(|script| _ = track.shell(script));
        if let Ok(most) = std::env::var("COMBINER_BENCH_ROUNDS") {
            self.rounds = self.rounds.min(most.parse().unwrap());
        }
        let reset = format!("rm -rf out; mkdir out; sync\n{}", self.reset.join("\n"));
        let mut costs = vec![Vec::new(); self.contenders.len()];
        let mut sizes = vec![0; costs.len()];
        for _ in 0..self.rounds {
            for (index, (_, _, runner)) in self.contenders.iter().enumerate() {
                track.shell(&reset);
                costs[index].push(match runner {
                    Runner::Shell(script) => track.shell(script),
                    Runner::Call(call) => cost_of(call),
                });
                sizes[index] = if self.sizes { visible_bytes("out") } else { 0 };
            }
        }
        track.shell("rm -rf out");
        if self.rounds > 0 {
            self.report(&costs, &sizes);
        }
    }

    fn report(&self, costs: &[Vec<Cost>], sizes: &[u64]) {
        let median_of = |index: usize, figure: fn(&Cost) -> f64| {
            let mut figures: Vec<_> = costs[index].iter().map(figure).collect();
            figures.sort_by(f64::total_cmp);
            figures[self.rounds / 2]
        };
        let median = |index: usize| median_of(index, |cost| cost.seconds);
        let memory = costs[0].iter().map(|cost| cost.memory).fold(0.0, f64::max);
        let figure = |index: usize| {
            let size = self
                .sizes
                .then(|| format!(" ({})", combiner::show::size(sizes[index])));
            let digits = if median(index) < 0.1 { 3 } else { 2 };
            let cpu = median_of(index, |cost| cost.cpu_seconds);
            format!(
                "{:.digits$} s, CPU {cpu:.2}{}",
                median(index),
                size.unwrap_or_default()
            )
        };
        let others = || self.contenders.iter().enumerate().skip(1);
        let listed = others().map(|(index, (name, ..))| format!("{name} {}", figure(index)));
        let peers = others().filter(|(_, (_, is_peer, _))| *is_peer);
        let fastest = peers.map(|(index, _)| median(index)).reduce(f64::min);
        println!(
            "| {} | {} | {memory:.0} MB | {} | {} |",
            self.name,
            figure(0),
            listed.collect::<Vec<_>>().join("; "),
            fastest.map_or(String::new(), |peer| format!("{:.1}x", peer / median(0)))
        );
    }
}

fn visible_bytes(dir: &str) -> u64 {
    let is_visible =
        |entry: &walkdir::DirEntry| !entry.file_name().to_string_lossy().starts_with('.');
    let entries = walkdir::WalkDir::new(dir)
        .into_iter()
        .filter_entry(is_visible);
    let files = entries
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files.map(|entry| entry.metadata().unwrap().len()).sum()
}
