//! Putting sources into outputs in order, under the cap.

use std::collections::HashMap;

use super::fit::Room;
use super::load::{Batch, Lead, Loader, Ready};
use super::output::Output;
use super::task::{Mark, Setback};
use super::{Aside, Unit, Written};
use crate::Result;
use crate::format::{Assembler, Block};

pub struct Placer<'a> {
    pub loader: &'a Loader<'a>,
    task_index: usize,
    deliver: &'a mut dyn FnMut(Unit),
    /// Sources before this index are done with, whatever happens to the open outputs.
    pub delivered: usize,
    /// Outputs that share a source with the open one.
    pub closed: Vec<Written>,
    pub open: Option<Output<'a>>,
    /// The next output's assembler. Its file is created only once something fits.
    blank: Option<Box<dyn Assembler>>,
    aside: Vec<(usize, Aside)>,
    /// Whether a source was handed back that may yet share an output with the lead.
    has_relatives: bool,
    /// Stored bytes in and encoded bytes out so far, for estimates.
    pub ratio: (u64, u64),
}

impl<'a> Placer<'a> {
    pub fn new(
        loader: &'a Loader<'a>,
        task_index: usize,
        delivered: usize,
        deliver: &'a mut dyn FnMut(Unit),
    ) -> Self {
        Self {
            loader,
            task_index,
            deliver,
            delivered,
            closed: Vec::new(),
            open: None,
            blank: None,
            aside: Vec::new(),
            has_relatives: false,
            ratio: (0, 0),
        }
    }

    pub fn lead(&self) -> &'a Lead<'a> {
        let lead = self.loader.lead.as_ref();
        lead.expect("only sources that follow a lead are placed")
    }

    pub fn room(&mut self) -> Result<Room<'_>> {
        let lead = self.lead();
        let (assembler, used) = match (&self.open, &mut self.blank) {
            (Some(output), _) => (output.assembler(), output.size()),
            (None, Some(blank)) => (&**blank, 0),
            (None, blank) => (&**blank.insert(lead.merger.start()?), 0),
        };
        let cap = self.loader.writer.settings.cap;
        Ok(Room {
            lead,
            assembler,
            used,
            cap,
        })
    }

    /// Adds a block, and gives the output and the block's position in it.
    pub fn append(&mut self, block: Block) -> Result<(&mut Output<'a>, u64)> {
        let output = match self.open.take() {
            Some(output) => output,
            None => {
                let blank = (self.blank.take()).map_or_else(|| self.lead().merger.start(), Ok)?;
                Output::create(self.loader.writer, &self.loader.task.target, blank)?
            }
        };
        self.ratio.1 += block.size();
        let output = self.open.insert(output);
        let offset = output.append(block)?;
        Ok((output, offset))
    }

    /// Whether the next source would have no record before it in its output.
    pub fn is_bare(&self) -> bool {
        let mut members = self.open.iter().flat_map(|output| &output.members);
        members.all(|member| member.length == 0)
    }

    pub fn set_aside(&mut self, index: usize, aside: Aside) {
        if let (Aside::Stray(kind), Some(lead)) = (&aside, &self.loader.lead)
            && !self.has_relatives
            && !self.loader.task.confirmed
        {
            self.has_relatives = *kind != lead.kind && kind.may_join(&lead.kind);
        }
        self.aside.push((index, aside));
    }

    pub fn place_batch(
        &mut self,
        batch: &Batch,
        whole: Block,
        marks: &HashMap<usize, Mark>,
    ) -> Result<(), Setback> {
        let (mut rest, mut whole) = (&batch.sources[..], Some(whole));
        while let Some(first) = rest.first() {
            let pieces = &batch.pieces[first.pieces.start..];
            let block = (whole.take()).map_or_else(|| self.lead().encode(pieces), Ok)?;
            let room = self.room()?;
            if room.holds(&block) {
                return Ok(self.append_sources(batch, rest, block)?);
            }
            let end = |ready: &Ready| ready.pieces.end - first.pieces.start;
            let ends: Vec<_> = rest.iter().map(end).collect();
            match room.longest_start(pieces, &ends, &block)? {
                Some((count, block)) => {
                    self.append_sources(batch, &rest[..count], block)?;
                    rest = &rest[count..];
                }
                None if self.is_bare() => {
                    self.place_large(first.index, marks.get(&first.index))?;
                    rest = &rest[1..];
                    continue;
                }
                None => whole = Some(block),
            }
            if !self.is_bare() && !self.make_way(rest[0].index)? {
                (rest, whole) = (&rest[1..], None);
            }
        }
        Ok(())
    }

    fn append_sources(&mut self, batch: &Batch, sources: &[Ready], block: Block) -> Result<()> {
        let loader = self.loader;
        self.ratio.0 += sources.iter().map(|r| loader.size(r.index)).sum::<u64>();
        let (output, mut offset) = self.append(block)?;
        for ready in sources {
            let item = loader.task.items[ready.index];
            let before = output.members.len();
            output.record(item.file, &batch.pieces[ready.pieces.clone()], &mut offset);
            let start = before.min(output.members.len().saturating_sub(1));
            for (back, member) in output.members[start..].iter_mut().rev().enumerate() {
                member.conclude(item, ready.stored, back == 0);
            }
        }
        Ok(())
    }

    /// Deals with a source that does not fit in the open output. False if it is handed back.
    pub fn make_way(&mut self, index: usize) -> Result<bool> {
        if self.loader.task.spills {
            self.deliver_before(index)?;
        } else {
            self.set_aside(index, Aside::Stray(self.lead().kind.clone()));
        }
        Ok(self.loader.task.spills)
    }

    pub fn close_output(&mut self) -> Result<()> {
        if let Some(output) = self.open.take() {
            (self.closed).push(output.finish(&self.loader.task.target, self.lead())?);
        }
        Ok(())
    }

    /// Closes the open output, which ends the part of the task before source `next`.
    pub fn deliver_before(&mut self, next: usize) -> Result<()> {
        self.close_output()?;
        let task = self.loader.task;
        let aside = self.aside.extract_if(.., |(index, _)| *index < next);
        let lead = self.loader.lead.as_ref();
        (self.deliver)(Unit {
            task: self.task_index,
            kind: lead.map_or(&task.kind, |lead| &lead.kind).clone(),
            outputs: std::mem::take(&mut self.closed),
            aside: aside.map(|(i, aside)| (task.items[i], aside)).collect(),
        });
        self.delivered = next;
        Ok(())
    }

    pub fn finish(&mut self) -> Result<()> {
        // The last output is planned again together with the sources that may join it.
        let awaits_relatives = self.has_relatives && self.closed.is_empty();
        if awaits_relatives || self.is_hollow_bin() {
            self.open = None;
            let mut placed = vec![true; self.loader.task.items.len()];
            (self.aside.iter()).for_each(|(index, _)| placed[*index] = false);
            let stray = Aside::Stray(self.lead().kind.clone());
            let placed = (self.delivered..placed.len()).filter(|&index| placed[index]);
            self.aside.extend(placed.map(|i| (i, stray.clone())));
        }
        self.deliver_before(self.loader.task.items.len())
    }

    /// Whether so much of a planned bin turned out to be of other kinds that all of it is better
    /// planned again, now that the kinds are known.
    fn is_hollow_bin(&self) -> bool {
        let task = self.loader.task;
        let single = self.delivered == 0 && self.closed.is_empty() && self.open.is_some();
        let foreign = self.aside.iter().filter_map(|(index, aside)| match aside {
            Aside::Stray(kind) if single && *kind != self.lead().kind => Some(*index),
            _ => None,
        });
        let bytes: u64 = foreign.map(|index| self.loader.size(index)).sum();
        !task.spills && bytes > self.loader.writer.settings.cap / 16
    }
}
