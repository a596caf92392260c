//! A dry run's rewriter: the outputs, as far as the sources' first bytes and listed sizes tell them.

use rayon::prelude::*;

use super::join::{Writer, inspect};
use super::result::{Member, Omission, Rewritten, Written};
use super::rewriter::{Deliver, Rewriter};
use super::settings::Oversize;
use crate::Result;
use crate::format::Span;
use crate::plan::{Item, Task, is_full};
use crate::storage::Temporary;

pub struct Estimate;

impl Rewriter for Estimate {
    fn run(&mut self, writer: &Writer, tasks: &[Task], deliver: &mut Deliver) -> Result<()> {
        let of_task = |task: &Task| {
            let items = task.items.par_iter();
            items.map(|&item| examine(writer, task, item)).collect()
        };
        let found: Vec<Vec<_>> = tasks.par_iter().map(of_task).collect::<Result<_>>()?;
        for (index, (task, omissions)) in tasks.iter().zip(found).enumerate() {
            let mut result = Rewritten {
                task: index,
                kind: task.kind.clone(),
                outputs: Vec::new(),
                omitted: Vec::new(),
            };
            for (&item, omission) in task.items.iter().zip(omissions) {
                match omission {
                    Some(omission) => result.omitted.push((item, omission)),
                    None => place(writer, item, &mut result.outputs),
                }
            }
            deliver(result)?;
        }
        Ok(())
    }
}

/// Why a source would not be written in this task, if it would not.
fn examine(writer: &Writer, task: &Task, item: Item) -> Result<Option<Omission>> {
    writer.control.check()?;
    // A table is read as it will be only once its header is settled.
    if task.confirmed && !task.kind.is_table() {
        return Ok(None);
    }
    let settings = writer.settings;
    let is_cut = item.size(writer.listing) > settings.cap && settings.oversize == Oversize::Split;
    let known = task.confirmed.then_some(&task.kind);
    Ok(match inspect(writer, item, known)? {
        Err(omission) => Some(omission),
        Ok(_) if task.confirmed => None,
        Ok(kind) if is_cut && kind.is_predictable() && !kind.format.can_cut() => {
            Some(Omission::LeftOut(settings.oversize.outcome()))
        }
        Ok(kind) => Some(Omission::Replan(kind)),
    })
}

fn place(writer: &Writer, item: Item, outputs: &mut Vec<Written>) {
    let cap = writer.settings.cap;
    let most = match writer.settings.oversize {
        Oversize::Split => cap,
        _ => u64::MAX,
    };
    let (mut at, mut left) = (item.wanted.start, item.size(writer.listing));
    loop {
        let is_cut = item.size(writer.listing) > most;
        let has_room =
            |last: &Written| last.size + left <= cap || is_cut && !is_full(last.size, cap);
        if !outputs.last().is_some_and(has_room) {
            outputs.push(Written {
                id: String::new(),
                staged: Temporary::planned(writer.root.clone()),
                size: 0,
                crc: 0,
                public: true,
                read_back: true,
                members: Vec::new(),
            });
        }
        let output = outputs.last_mut().expect("there is one");
        let length = left.min(most - output.size);
        let span = Span::new(item.wanted.unit, at, at + length);
        (at, left) = (at + length, left - length);
        output.members.push(Member {
            last: left == 0 && item.wanted.reaches_end(),
            ..Member::new(item.file, span, output.size, length)
        });
        output.size += length;
        if left == 0 {
            return;
        }
    }
}
