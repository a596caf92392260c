//! Putting sources into outputs in order, under the cap.

use std::collections::HashMap;

use super::encoder::OutputEncoder;
use super::fit::Room;
use super::load::{Batch, Loader, Ready};
use super::output::Output;
use super::restart::{Mark, RestartReason};
use crate::Result;
use crate::format::{Assembler, Block};
use crate::rewrite::result::{Omission, Rewritten, Written};

pub struct Placer<'a> {
    pub loader: &'a Loader<'a>,
    task_index: usize,
    deliver: &'a mut dyn FnMut(Rewritten),
    /// Sources before this index are done with, whatever happens to the open outputs.
    pub delivered: usize,
    /// Outputs that share a source with the open one.
    pub closed: Vec<Written>,
    pub open: Option<Output<'a>>,
    /// The next output's assembler. Its file is created only once something fits.
    blank: Option<Box<dyn Assembler>>,
    omitted: Vec<(usize, Omission)>,
    /// Whether a source was handed back that may yet share an output with the others.
    has_relatives: bool,
    /// Stored bytes in and encoded bytes out so far, for estimates.
    pub ratio: (u64, u64),
}

impl<'a> Placer<'a> {
    pub fn new(
        loader: &'a Loader<'a>,
        task_index: usize,
        delivered: usize,
        deliver: &'a mut dyn FnMut(Rewritten),
    ) -> Self {
        Self {
            loader,
            task_index,
            deliver,
            delivered,
            closed: Vec::new(),
            open: None,
            blank: None,
            omitted: Vec::new(),
            has_relatives: false,
            ratio: (0, 0),
        }
    }

    pub fn encoder(&self) -> &'a OutputEncoder<'a> {
        let encoder = self.loader.encoder.as_ref();
        encoder.expect("only sources that have an encoder are placed")
    }

    pub fn room(&mut self) -> Result<Room<'_>> {
        let encoder = self.encoder();
        let (assembler, used) = match (&self.open, &mut self.blank) {
            (Some(output), _) => (output.assembler(), output.size()),
            (None, Some(blank)) => (&**blank, 0),
            (None, blank) => (&**blank.insert(encoder.merger.start()?), 0),
        };
        let cap = self.loader.writer.settings.cap;
        Ok(Room {
            encoder,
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
                let blank =
                    (self.blank.take()).map_or_else(|| self.encoder().merger.start(), Ok)?;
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

    pub fn omit(&mut self, index: usize, omission: Omission) {
        if let (Omission::Replan(kind), Some(encoder)) = (&omission, &self.loader.encoder)
            && !self.has_relatives
            && !self.loader.task.confirmed
        {
            self.has_relatives = *kind != encoder.kind && kind.may_join(&encoder.kind);
        }
        self.omitted.push((index, omission));
    }

    pub fn place_batch(
        &mut self,
        batch: &Batch,
        whole: Block,
        marks: &HashMap<usize, Mark>,
    ) -> Result<(), RestartReason> {
        let (mut rest, mut whole) = (&batch.sources[..], Some(whole));
        while let Some(first) = rest.first() {
            let pieces = &batch.pieces[first.pieces.start..];
            let block = (whole.take()).map_or_else(|| self.encoder().encode(pieces), Ok)?;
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
                    if self.is_over_cap(rest[0].index) {
                        continue;
                    }
                }
                None if self.is_bare() || self.is_over_cap(first.index) => {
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

    fn is_over_cap(&self, index: usize) -> bool {
        self.expected_size(index) > self.loader.writer.settings.cap
    }

    fn append_sources(&mut self, batch: &Batch, sources: &[Ready], block: Block) -> Result<()> {
        let loader = self.loader;
        self.ratio.0 += sources.iter().map(|r| loader.size(r.index)).sum::<u64>();
        let (output, mut offset) = self.append(block)?;
        for ready in sources {
            let item = loader.task.items[ready.index];
            let before = output.members.len();
            output.record(
                item.file,
                ready.mode_with_acl,
                &batch.pieces[ready.pieces.clone()],
                &mut offset,
            );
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
            self.omit(index, Omission::Replan(self.encoder().kind.clone()));
        }
        Ok(self.loader.task.spills)
    }

    pub fn close_output(&mut self) -> Result<()> {
        if let Some(output) = self.open.take() {
            (self.closed).push(output.finish(&self.loader.task.target, self.encoder())?);
        }
        Ok(())
    }

    /// Closes the open output, which ends the part of the task before source `next`.
    pub fn deliver_before(&mut self, next: usize) -> Result<()> {
        self.close_output()?;
        let task = self.loader.task;
        let omitted = self.omitted.extract_if(.., |(index, _)| *index < next);
        let encoder = self.loader.encoder.as_ref();
        (self.deliver)(Rewritten {
            task: self.task_index,
            kind: encoder.map_or(&task.kind, |encoder| &encoder.kind).clone(),
            outputs: std::mem::take(&mut self.closed),
            omitted: omitted
                .map(|(i, omission)| (task.items[i], omission))
                .collect(),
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
            (self.omitted.iter()).for_each(|(index, _)| placed[*index] = false);
            let replan = Omission::Replan(self.encoder().kind.clone());
            let placed = (self.delivered..placed.len()).filter(|&index| placed[index]);
            self.omitted.extend(placed.map(|i| (i, replan.clone())));
        }
        self.deliver_before(self.loader.task.items.len())
    }

    /// Whether so much of a planned bin turned out to be of other kinds that all of it is better
    /// planned again, now that the kinds are known.
    fn is_hollow_bin(&self) -> bool {
        let task = self.loader.task;
        let single = self.delivered == 0 && self.closed.is_empty() && self.open.is_some();
        let foreign = self
            .omitted
            .iter()
            .filter_map(|(index, omission)| match omission {
                Omission::Replan(kind) if single && *kind != self.encoder().kind => Some(*index),
                _ => None,
            });
        let bytes: u64 = foreign.map(|index| self.loader.size(index)).sum();
        !task.spills && bytes > self.loader.writer.settings.cap / 16
    }
}
