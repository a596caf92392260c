//! What can happen, and which of it may happen together if every record is to be there once.

use fastrand::Rng;

pub const PARTITIONS: usize = 2;

#[derive(Clone, Debug)]
pub struct Story {
    pub plot: Plot,
    pub steps: Vec<Step>,
}

/// What holds for a whole story.
#[derive(Clone, Copy, Debug)]
pub struct Plot {
    /// What takes records from `table` to `out`. Without one, they stay in `table`.
    pub carrier: Option<Carrier>,
    /// What the carrier does with its sources.
    pub sources: Sources,
    /// Whether some runs that would keep their sources delete them.
    pub sometimes_deletes: bool,
    /// Whether some commands take one partition only.
    pub nested: bool,
    /// Whether a consumer takes the outputs.
    pub consumed: bool,
    /// Whether the sources are logs, which are rotated by copying and compressing too.
    pub has_logs: bool,
    /// Whether the carrier selects only the names of the logs in use.
    pub by_name: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Carrier {
    Pack,
    Watch,
    CopyWatch,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sources {
    Keep,
    Delete,
    Move,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Job {
    Carry(Carrier, Sources),
    CompactSources,
    CompactOutputs,
    /// `copy -update -delete` of the result to `mirror`.
    Mirror,
}

#[derive(Clone, Copy, Debug)]
pub struct Command {
    pub job: Job,
    /// `None` for the whole table.
    pub partition: Option<usize>,
    pub cap: u64,
}

/// What others do to the files. A file is picked among those that are there at the time, so a
/// story still makes sense when steps are dropped from it.
#[derive(Clone, Copy, Debug)]
pub enum Act {
    Make { partition: usize, records: usize },
    Append { pick: usize, records: usize },
    Rename { pick: usize },
    Rotate { pick: usize },
    Logrotate { pick: usize, how: Rotation },
    RemoveDelivered { pick: usize },
    Consume { most: usize },
}

/// As logrotate's settings.
#[derive(Clone, Copy, Debug)]
pub struct Rotation {
    pub copytruncate: bool,
    /// The counter from which on files are compressed.
    pub compressed_from: usize,
}

/// A storage call of a command, counted from 0.
#[derive(Clone, Copy, Debug)]
pub enum At {
    Call(usize),
    /// Counts only renames and removals, which are few and make up the commit.
    Change(usize),
}

#[derive(Clone, Debug)]
pub enum Mishap {
    Kill(At),
    /// A kill that also loses the content that was never synced.
    PowerCut(At),
    /// The command waits while others act.
    Meddle(At, Vec<Act>),
    /// The command waits while another runs, until that ends or needs one of its locks.
    Race(At, Command),
}

#[derive(Clone, Debug)]
pub enum Step {
    Act(Act),
    Run(Command, Option<Mishap>),
}

impl Story {
    pub fn from_seed(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let plot = Plot::random(&mut rng);
        let mut author = Author { rng, plot };
        let mut steps: Vec<_> = (0..4).map(|_| Step::Act(author.make())).collect();
        // A log is followed from the first run that sees it.
        steps.extend(
            plot.by_name
                .then(|| Step::Run(Command::on_table(plot.main_job()), None)),
        );
        steps.extend((0..author.rng.usize(8..24)).map(|_| author.step()));
        Self { plot, steps }
    }
}

impl Plot {
    fn random(rng: &mut Rng) -> Self {
        use {Carrier::*, Sources::*};
        let carrier = [Pack, Pack, Pack, Watch, Watch, CopyWatch].get(rng.usize(..7));
        let (carrier, sources) = (carrier.copied(), [Keep, Keep, Delete, Move][rng.usize(..4)]);
        // A pack that keeps its sources writes an output again if that has gone.
        let consumed = matches!(carrier, Some(Watch | CopyWatch)) && rng.bool();
        let has_logs = matches!(carrier, Some(Pack | Watch)) && rng.u8(..5) < 2;
        let by_name = has_logs && sources == Keep && rng.bool();
        Self {
            has_logs,
            by_name,
            carrier,
            sources,
            // A kept source is not deleted once its output has gone.
            sometimes_deletes: sources == Keep && !consumed && !by_name && rng.u8(..4) == 0,
            nested: rng.bool(),
            consumed,
        }
    }

    pub fn keeps_sources(&self) -> bool {
        self.carrier.is_some() && self.sources == Sources::Keep
    }

    /// Whether a source that was carried can stay in view. One that was to go does if the carrier
    /// is killed, and the consumer takes its output before the next start.
    pub fn may_leave_sources(&self) -> bool {
        self.keeps_sources() || self.consumed
    }

    /// The job that brings the result up to date.
    pub fn main_job(&self) -> Job {
        let carry = |carrier| Job::Carry(carrier, self.sources);
        self.carrier.map_or(Job::CompactSources, carry)
    }

    /// The directory in which the records end up.
    pub fn result(&self) -> &'static str {
        self.carrier.map_or("table", |_| "out")
    }
}

impl Step {
    /// Its command, if that is not to reach its end.
    pub fn killed(&self) -> Option<Command> {
        match self {
            Self::Run(command, Some(Mishap::Kill(_) | Mishap::PowerCut(_))) => Some(*command),
            _ => None,
        }
    }
}

impl Command {
    pub fn on_table(job: Job) -> Self {
        Self {
            job,
            partition: None,
            cap: 100,
        }
    }
}

struct Author {
    rng: Rng,
    plot: Plot,
}

impl Author {
    fn step(&mut self) -> Step {
        if self.rng.bool() {
            return Step::Act(self.act());
        }
        let (command, at) = (self.command(), self.at());
        let mishap = match self.rng.u8(..10) {
            0..3 => Some(Mishap::Kill(at)),
            3 => Some(Mishap::PowerCut(at)),
            4..6 if self.may_overlap(command) => Some(self.meddling(at)),
            6..8 if self.may_overlap(command) => Some(Mishap::Race(at, self.rival())),
            _ => None,
        };
        Step::Run(command, mishap)
    }

    /// Kept sources may be merged only if all or none of them were carried, and not while the
    /// carrier runs: see "What is not covered" in `docs/guarantees.md`.
    fn may_overlap(&self, command: Command) -> bool {
        !(self.plot.may_leave_sources() && command.job == Job::CompactSources)
    }

    fn meddling(&mut self, at: At) -> Mishap {
        Mishap::Meddle(at, (0..self.rng.u8(1..4)).map(|_| self.act()).collect())
    }

    fn rival(&mut self) -> Command {
        loop {
            let command = self.command();
            if self.may_overlap(command) {
                return command;
            }
        }
    }

    fn command(&mut self) -> Command {
        let plot = self.plot;
        let job = match (plot.carrier, self.rng.u8(..12)) {
            (_, 0) => Job::Mirror,
            (Some(_), 1..3) => Job::CompactOutputs,
            (Some(_), 3) if !plot.has_logs => Job::CompactSources,
            (Some(carrier), 4..7) if plot.sometimes_deletes => Job::Carry(carrier, Sources::Delete),
            _ => plot.main_job(),
        };
        let is_narrow = plot.nested && job != Job::Mirror && self.rng.bool();
        Command {
            job,
            partition: is_narrow.then(|| self.rng.usize(..PARTITIONS)),
            // The smallest cap cuts most sources, and the largest takes a whole partition.
            cap: [40, 100, 1000][self.rng.usize(..3)],
        }
    }

    fn at(&mut self) -> At {
        match self.rng.bool() {
            true => At::Call(self.rng.usize(..90)),
            false => At::Change(self.rng.usize(..12)),
        }
    }

    fn act(&mut self) -> Act {
        let (pick, records) = (self.rng.usize(..1000), self.rng.usize(1..4));
        match self.rng.u8(..12) {
            0..3 => Act::Append { pick, records },
            3..6 if self.plot.has_logs => Act::Logrotate {
                pick,
                how: Rotation {
                    copytruncate: self.rng.bool(),
                    compressed_from: [1, 2, usize::MAX][self.rng.usize(..3)],
                },
            },
            3 => Act::Rename { pick },
            4..6 => Act::Rotate { pick },
            6 if self.plot.keeps_sources() => Act::RemoveDelivered { pick },
            7..9 if self.plot.consumed => Act::Consume {
                most: records * records,
            },
            _ if self.plot.by_name => Act::Append { pick, records },
            _ => self.make(),
        }
    }

    fn make(&mut self) -> Act {
        Act::Make {
            partition: self.rng.usize(..PARTITIONS),
            records: self.rng.usize(1..6),
        }
    }
}
