//! Sources that are streamed: those too large to hold, and those too large for one output.

use rayon::prelude::*;

use super::place::Placer;
use super::source::{Opened, Rejected, check_unchanged, next_piece};
use super::task::{Mark, Setback};
use super::{Aside, Oversize};
use crate::format::{Block, Piece};
use crate::{Progress, Result};

/// The most that one streamed source holds in memory to have its blocks encoded side by side.
const WINDOW: u64 = 16 << 20;

/// One source on its way through.
struct Passage {
    index: usize,
    /// Whether its first output has no record before it.
    starts_output: bool,
    /// Whether its pieces end at record ends.
    cut: bool,
    /// Whether its last output must take nothing more.
    seals_output: bool,
}

impl Passage {
    fn reject(&self, rejected: Rejected) -> Setback {
        rejected.map_or_else(Setback::Error, |aside| {
            Setback::Source(self.index, Mark::Aside(aside))
        })
    }
}

impl Placer<'_> {
    pub fn place_large(&mut self, index: usize, mark: Option<&Mark>) -> Result<(), Setback> {
        let (loader, settings) = (self.loader, self.loader.writer.settings);
        let expected = self.expected_size(index);
        let cut = settings.oversize == Oversize::Split
            && (expected > settings.cap || matches!(mark, Some(Mark::Cut)));
        let opened = match mark {
            Some(Mark::Aside(aside)) => Err(Ok(aside.clone())),
            _ => loader.open_large(index, cut),
        };
        match opened.and_then(|o| loader.admit(index, o.source.kind()).map(|_| o)) {
            Err(rejected) => self.set_aside(index, rejected?),
            Ok(opened) => {
                let room = self.room()?;
                let fits = mark.is_none() && room.used.saturating_add(expected) <= room.cap;
                if fits || self.is_bare() || self.make_way(index)? {
                    let passage = Passage {
                        index,
                        starts_output: self.is_bare(),
                        cut,
                        seals_output: false,
                    };
                    return self.stream(opened, passage);
                }
            }
        }
        let (files, bytes) = (1, loader.size(index));
        loader
            .writer
            .control
            .report(Progress::Read { files, bytes });
        Ok(())
    }

    fn expected_size(&self, index: usize) -> u64 {
        let size = self.loader.task.items[index].size(self.loader.writer.listing);
        let exact = (self.loader.lead.as_ref()).is_none_or(|lead| lead.kind.is_predictable());
        match self.ratio {
            (read, written) if !exact && read > 0 => {
                (size as f64 * written as f64 / read as f64) as u64
            }
            _ => size,
        }
    }

    fn stream(&mut self, mut opened: Opened, mut passage: Passage) -> Result<(), Setback> {
        let (loader, writer) = (self.loader, self.loader.writer);
        let (item, size) = (loader.task.items[passage.index], loader.size(passage.index));
        let (mut unreported, mut anything) = (size, false);
        loop {
            writer.check()?;
            let runs = self.read_window(&mut opened, &passage)?;
            if runs.is_empty() {
                break;
            }
            let weight = runs.iter().flatten().map(|p| p.data.len() as u64).sum();
            let bytes = unreported.min(weight);
            unreported -= bytes;
            writer.read_pace.spend(bytes, writer.control)?;
            writer.control.report(Progress::Read { files: 0, bytes });

            let lead = self.lead();
            let encode = |run: &Vec<Piece>| lead.encode(run);
            let blocks: Vec<_> = match runs.len() {
                1 => runs.iter().map(encode).collect(),
                _ => writer
                    .pool
                    .install(|| runs.par_iter().map(encode).collect()),
            };
            for (run, block) in runs.into_iter().zip(blocks) {
                let block = block.map_err(|error| passage.reject(Aside::from_error(error)))?;
                anything |= run.iter().any(|piece| !piece.span.is_empty());
                self.place_run(run, block, &mut passage)?;
            }
        }

        let stored = (opened.source.finish()).map_err(|e| passage.reject(Aside::from_error(e)))?;
        if let Some(reader) = &opened.reader {
            check_unchanged(writer, item, &**reader).map_err(|r| passage.reject(r))?;
        }
        if stored.held_back && !anything {
            return Err(passage.reject(Ok(Aside::Skipped(opened.growing.unwrap_or_default()))));
        }
        let closed = self
            .closed
            .iter_mut()
            .flat_map(|output| &mut output.members);
        let members = closed.chain(self.open.iter_mut().flat_map(|output| &mut output.members));
        let ours = members.rev().take_while(|member| member.file == item.file);
        for (back, member) in ours.filter(|m| m.span.0 >= item.wanted.0).enumerate() {
            member.conclude(item, stored, back == 0);
        }
        self.ratio.0 += size;
        let (files, bytes) = (1, unreported);
        writer.control.report(Progress::Read { files, bytes });
        if passage.seals_output {
            self.deliver_before(passage.index + 1)?;
        }
        Ok(())
    }

    /// The next few blocks' worth of pieces; none at the end of the source.
    fn read_window(
        &self,
        opened: &mut Opened,
        passage: &Passage,
    ) -> Result<Vec<Vec<Piece>>, Setback> {
        let (lead, writer) = (self.lead(), self.loader.writer);
        let block_bytes = self.loader.block_bytes();
        let side_by_side = match lead.merger.is_verbatim() {
            true => 1,
            false => (writer.spare_threads(false) as u64)
                .min(WINDOW / block_bytes)
                .max(1),
        };
        let (mut runs, mut run, mut weight) = (Vec::new(), Vec::new(), 0);
        while (runs.len() as u64) < side_by_side || !run.is_empty() {
            let next = next_piece(opened, lead).map_err(|rejected| passage.reject(rejected))?;
            let Some(piece) = next else { break };
            // Under a small cap, halving first keeps each cut from going over all the rest again.
            let mut stack = vec![piece];
            while let Some(piece) = stack.pop() {
                let length = piece.data.len() as u64;
                let wide = passage.cut && length / 4 > block_bytes;
                if let Some((head, tail)) = wide
                    .then(|| lead.merger.split(&piece, length / 2))
                    .flatten()
                {
                    stack.extend([tail, head]);
                    continue;
                }
                run.push(piece);
                weight += length;
                if weight >= block_bytes - block_bytes / 8 {
                    runs.push(std::mem::take(&mut run));
                    weight = 0;
                }
            }
        }
        runs.extend((!run.is_empty()).then_some(run));
        Ok(runs)
    }

    fn place_run(
        &mut self,
        mut run: Vec<Piece>,
        mut block: Block,
        passage: &mut Passage,
    ) -> Result<(), Setback> {
        let (lead, policy) = (self.lead(), self.loader.writer.settings.oversize);
        loop {
            if self.room()?.holds(&block) {
                return Ok(self.append_pieces(passage, &run, block)?);
            }
            if !passage.starts_output {
                return Err(Setback::Source(passage.index, Mark::StartsOutput));
            }
            let bare = self.without_terminator(&mut run, &block)?;
            if bare.is_some() || policy == Oversize::Alone {
                passage.seals_output = true;
                return Ok(self.append_pieces(passage, &run, bare.unwrap_or(block))?);
            }
            if policy != Oversize::Split || !lead.kind.format.can_cut() {
                return Err(passage.reject(Ok(Aside::oversize(policy))));
            }
            if !passage.cut {
                return Err(Setback::Source(passage.index, Mark::Cut));
            }
            self.fill_up(&mut run, &block, passage)?;
            if self.open.is_none() {
                return Err(passage.reject(Ok(Aside::oversize(policy))));
            }
            self.close_output()?;
            block = lead.encode(&run)?;
        }
    }

    /// Nothing follows a source that fills its output, so it needs no terminator.
    fn without_terminator(&mut self, run: &mut [Piece], block: &Block) -> Result<Option<Block>> {
        let room = self.room()?;
        let excess = room.assembler.size_with(block) - room.cap;
        let Some(last) = run.last_mut() else {
            return Ok(None);
        };
        let added = last.edits.added.len() as u64;
        if !room.lead.merger.is_verbatim() || excess > added {
            return Ok(None);
        }
        last.extent -= added;
        last.edits.added.clear();
        room.lead.encode(run).map(Some)
    }

    /// Moves as many records from the start of `run` into the open output as fit.
    fn fill_up(
        &mut self,
        run: &mut Vec<Piece>,
        too_large: &Block,
        passage: &Passage,
    ) -> Result<()> {
        let ends: Vec<_> = (1..=run.len()).collect();
        if let Some((count, block)) = self.room()?.longest_start(run, &ends, too_large)? {
            self.append_pieces(passage, &run[..count], block)?;
            run.drain(..count);
        }
        let room = self.room()?;
        let next = room.lead.encode(&run[..1])?;
        if !room.holds(&next)
            && let Some((head, block, tail)) = room.cut(&run[0], &next)?
        {
            self.append_pieces(passage, &[head], block)?;
            run[0] = tail;
        }
        Ok(())
    }

    fn append_pieces(&mut self, passage: &Passage, pieces: &[Piece], block: Block) -> Result<()> {
        let file = self.loader.task.items[passage.index].file;
        let (output, mut offset) = self.append(block)?;
        output.record(file, pieces, &mut offset);
        Ok(())
    }
}
