//! Spreading tasks over lanes, and delivering their results in plan order.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, mpsc};
use std::thread;

use super::task;
use super::writer::Writer;
use crate::plan::Task;
use crate::rewrite::result::Rewritten;
use crate::storage::Location;
use crate::{Result, threads};

/// Tasks of one source up to this size go to a lane together, up to this many.
const TINY: u64 = 64 << 10;
const LONGEST_SHARE: usize = 256;
const SMALL_FILE: u64 = 1 << 20;

/// Runs `tasks`, and calls `deliver` on this thread with their results, in plan order.
/// After an error, every output that was not delivered has been removed.
pub fn run(
    writer: &Writer,
    tasks: &[Task],
    deliver: &mut dyn FnMut(Rewritten) -> Result<()>,
) -> Result<()> {
    let threads = match tasks
        .iter()
        .all(|task| is_one_file(writer, task, SMALL_FILE))
    {
        true => writer.settings.threads_for_small_files,
        false => writer.settings.threads,
    };
    let shares = shares(writer, tasks);
    writer.unfinished_tasks.store(tasks.len(), Relaxed);
    let (post, tickets) = mpsc::channel::<(Range<usize>, mpsc::Sender<Vec<Result<Rewritten>>>)>();
    let tickets = Mutex::new(tickets);
    let lane = || {
        while let Ok((share, results)) = { tickets.lock().unwrap().recv() } {
            let (count, mut held) = (share.len(), Vec::new());
            let send = &mut |result| match count {
                1 => drop(results.send(vec![Ok(result)])),
                _ => held.push(Ok(result)),
            };
            let write = |index| task::write(writer, index, &tasks[index], send);
            let failure = share.into_iter().try_for_each(write).err();
            held.extend(failure.map(Err));
            let _ = results.send(held);
            writer.unfinished_tasks.fetch_sub(count, Relaxed);
        }
    };
    thread::scope(|scope| {
        let (post, mut lanes) = (post, 0);
        while lanes < threads.min(shares.len()) {
            match thread::Builder::new().spawn_scoped(scope, lane) {
                Ok(_) => lanes += 1,
                Err(cause) if lanes == 0 => return Err(threads::cannot_start(cause)),
                Err(_) => break,
            }
        }
        // Only a few tasks run ahead of the oldest, which bounds the space that staging takes.
        let mut issued = shares.into_iter().map(|share| {
            let (results, receiver) = mpsc::channel();
            let _ = post.send((share, results));
            receiver
        });
        let mut running: VecDeque<_> = issued.by_ref().take(4 * lanes).collect();
        while let Some(results) = running.pop_front() {
            let delivered = (results.iter().flatten()).try_for_each(|result| deliver(result?));
            delivered.inspect_err(|_| writer.abandoned.store(true, Relaxed))?;
            running.extend(issued.next());
        }
        Ok(())
    })
}

fn is_one_file(writer: &Writer, task: &Task, most_bytes: u64) -> bool {
    matches!(task.items[..], [item] if item.size(writer.listing) <= most_bytes)
}

/// The tasks that a lane takes at a time. On local disk, a tiny file costs less to copy than to
/// hand from thread to thread.
fn shares(writer: &Writer, tasks: &[Task]) -> Vec<Range<usize>> {
    let is_local = |place: &Location| !place.storage.traits().remote;
    let is_tiny = |task: &Task| {
        is_one_file(writer, task, TINY)
            && is_local(&writer.listing.dir_of(task.items[0].file).location)
    };
    let may_share = is_local(writer.root) && writer.settings.bandwidth.is_none();
    let most = (tasks.len() / (4 * writer.settings.threads)).min(LONGEST_SHARE);
    let (mut shares, mut start) = (Vec::new(), 0);
    while start < tasks.len() {
        let tiny = tasks[start..].iter().take(most);
        let count = tiny.take_while(|task| may_share && is_tiny(task)).count();
        shares.push(start..start + count.max(1));
        start += count.max(1);
    }
    shares
}
