//! A story's commands as calls of the library.

use std::ffi::OsString;
use std::sync::Mutex;
use std::time::Duration;

use combiner::{
    Control, Copies, CopyOptions, Event, Existing, PackOptions, Size, Stores, WatchOptions,
};

use crate::story::{Carrier, Command, Job, Sources};
use crate::world::World;

/// Runs a command. The error is what would make the binary exit with another status than 0.
pub fn run(world: &World, command: Command, stores: &Stores) -> Result<(), String> {
    let dir = |root: &str| -> OsString {
        match command.partition {
            Some(partition) => world.files.path(format!("{root}/dt={partition}")).into(),
            None => world.files.path(root).into(),
        }
    };
    let mut options = PackOptions::default();
    options.selection.paths = vec![dir("table")];
    options.selection.recursive = true;
    options.size = Some(Size::Bytes(command.cap));
    // The fewer threads, the more often a replay makes its calls in the same order.
    options.threads = Some(1);
    match command.job {
        Job::Mirror => mirror(dir(world.plot.result()), dir("mirror"), stores),
        Job::CompactSources => compact(options, stores),
        Job::CompactOutputs => {
            options.selection.paths = vec![dir("out")];
            compact(options, stores)
        }
        Job::Carry(carrier, sources) => {
            options.output = Some(dir("out"));
            options
                .selection
                .names
                .extend(world.plot.by_name.then(|| "*.log".into()));
            options.sources = Some(match sources {
                Sources::Keep => combiner::Sources::Keep,
                Sources::Delete => combiner::Sources::Delete,
                Sources::Move => combiner::Sources::Move(dir("moved")),
            });
            match carrier {
                Carrier::Pack => pack(options, stores),
                Carrier::Watch => watch(options, None, stores),
                Carrier::CopyWatch => watch(options, Some(Copies::default()), stores),
            }
        }
    }
}

fn compact(mut options: PackOptions, stores: &Stores) -> Result<(), String> {
    options.in_place = true;
    pack(options, stores)
}

fn pack(options: PackOptions, stores: &Stores) -> Result<(), String> {
    match combiner::pack(&options, stores, &Control::default()) {
        Ok(summary) if summary.succeeded() => Ok(()),
        Ok(summary) => Err(format!("{:?} {:?}", summary.failed, summary.unlisted)),
        Err(error) => Err(error.to_string()),
    }
}

fn watch(pack: PackOptions, copies: Option<Copies>, stores: &Stores) -> Result<(), String> {
    let mut options = WatchOptions::default();
    (options.pack, options.copies) = (pack, copies);
    (options.pace.once, options.pace.settle) = (true, Duration::ZERO);
    let failures = Mutex::new(Vec::new());
    let on_event = |event: Event| {
        if let Event::Failed { path, error, .. } = event {
            failures.lock().unwrap().push(format!("{path}: {error}"));
        }
    };
    match combiner::watch(&options, stores, &Control::default(), &on_event) {
        Ok(backlog) if backlog.failed == 0 => Ok(()),
        Ok(_) => Err(failures.lock().unwrap().join("; ")),
        Err(error) => Err(error.to_string()),
    }
}

fn mirror(source: OsString, target: OsString, stores: &Stores) -> Result<(), String> {
    let mut options = CopyOptions::default();
    (options.sources, options.target) = (vec![source], target);
    (options.existing, options.delete) = (Existing::Update, true);
    options.copiers = Some(1);
    match combiner::copy(&options, stores, &Control::default()) {
        Ok(summary) if summary.succeeded() => Ok(()),
        Ok(summary) => Err(format!("{summary:?}")),
        Err(error) => Err(error.to_string()),
    }
}
