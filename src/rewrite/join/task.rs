//! One task from start to end: reading ahead, and starting an output again when it is spoiled.

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc;
use std::time::Duration;

use super::load::{Loader, Step};
use super::place::Placer;
use super::restart::{Mark, RestartReason};
use super::writer::Writer;
use crate::outcome::Outcome;
use crate::plan::Task;
use crate::rewrite::result::{Omission, Rewritten};
use crate::{Error, ErrorKind, Result};

/// The waits before an output that the storage failed is written again.
const BACK_OFF: [u64; 5] = [250, 1000, 2000, 4000, 8000];

pub fn write(
    writer: &Writer,
    index: usize,
    task: &Task,
    deliver: &mut dyn FnMut(Rewritten),
) -> Result<()> {
    writer.check()?;
    let loader = Loader::new(writer, task)?;
    let (mut start, mut marks) = (0, HashMap::new());
    let mut waits = BACK_OFF.iter();
    loop {
        let mut placer = Placer::new(&loader, index, start, deliver);
        let error = match attempt(&loader, &marks, &mut placer) {
            Ok(()) => return Ok(()),
            Err(RestartReason::Error(error)) => error,
            Err(RestartReason::Source(source, mark)) => {
                marks.insert(source, mark);
                start = placer.delivered;
                continue;
            }
        };
        if placer.delivered > start {
            (start, waits) = (placer.delivered, BACK_OFF.iter());
        }
        drop(placer);
        let passing = error.is(ErrorKind::Unavailable)
            || (error.is(ErrorKind::Io) && writer.root.storage.traits().remote);
        match waits.next() {
            Some(&wait) if passing => writer.control.pause(Duration::from_millis(wait))?,
            // One directory that is closed to us, or data that will not merge, stops no other task.
            _ if error.is(ErrorKind::Denied) || error.is_about_content() => {
                // No single source is known to be the cause, so none counts as damaged.
                let error = match error.kind() {
                    ErrorKind::BadData => Error::unsupported(error),
                    _ => error,
                };
                let failed = |&item| (item, Omission::LeftOut(Outcome::Failed(error.clone())));
                deliver(Rewritten {
                    task: index,
                    kind: task.kind.clone(),
                    outputs: Vec::new(),
                    omitted: task.items[start..].iter().map(failed).collect(),
                });
                return Ok(());
            }
            _ => return Err(error),
        }
    }
}

fn attempt(
    loader: &Loader,
    marks: &HashMap<usize, Mark>,
    placer: &mut Placer,
) -> Result<(), RestartReason> {
    let (writer, end) = (loader.writer, loader.task.items.len());
    let load = |run| loader.load(run, |index| !marks.is_empty() && marks.contains_key(&index));
    writer.pool.in_place_scope(|scope| {
        let (turn, mut next) = (writer.take_turn(loader.task), placer.delivered);
        let (mut ahead, most_ahead) = (VecDeque::new(), loader.most_ahead());
        while next < end || !ahead.is_empty() {
            // With nothing read ahead the lane reads for itself, while the bytes are in its cache.
            let own = ahead.is_empty().then(|| {
                let (run, bytes) = loader.next_run(next);
                next = run.end;
                (run, writer.memory.batches.take(bytes))
            });
            while next < end && ahead.len() < writer.spare_threads(turn.is_some()).min(most_ahead) {
                let (run, bytes) = loader.next_run(next);
                let Some(permit) = writer.memory.batches.try_take(bytes) else {
                    break;
                };
                next = run.end;
                let (sender, steps) = mpsc::channel();
                scope.spawn(move |_| drop(sender.send(load(run))));
                ahead.push_back((steps, permit));
            }
            let (steps, _permit) = match own {
                Some((run, permit)) => (load(run), permit),
                None => {
                    let (steps, permit) = ahead.pop_front().expect("a run was read ahead");
                    (steps.recv().expect("loading a run does not panic"), permit)
                }
            };
            for step in steps? {
                match step {
                    Step::Batch(batch, block) => placer.place_batch(&batch, block, marks)?,
                    Step::Large(index) => placer.place_large(index, marks.get(&index))?,
                    Step::Omitted(index, omission) => placer.omit(index, omission),
                }
            }
        }
        drop(turn);
        Ok(placer.finish()?)
    })
}
