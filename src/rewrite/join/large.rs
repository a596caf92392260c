//! Sources that are streamed: those too large to hold, and those too large for one output.

use rayon::prelude::*;

use super::place::Placer;
use super::restart::{Mark, RestartReason};
use super::source::{Opened, Rejected, next_piece};
use crate::format::{Block, Cut, Piece};
use crate::memory::Reader;
use crate::outcome::Reason;
use crate::rewrite::result::Omission;
use crate::rewrite::settings::Oversize;
use crate::{Progress, Result, plan};

/// One source on its way through.
struct Stream {
    index: usize,
    mode_with_acl: Option<u16>,
    /// Whether it may go beyond its first output: it is the first there, or is cut anyway.
    may_overflow: bool,
    /// Whether its pieces end at record ends.
    cut: bool,
    /// Whether its last output must take nothing more.
    seals_output: bool,
}

impl Stream {
    fn reject(&self, rejected: Rejected) -> RestartReason {
        match rejected {
            Rejected::Source(omission) => {
                RestartReason::Source(self.index, Mark::Omitted(omission))
            }
            Rejected::Run(error) => RestartReason::Error(error),
        }
    }
}

impl Placer<'_> {
    pub fn place_large(&mut self, index: usize, mark: Option<&Mark>) -> Result<(), RestartReason> {
        let (loader, settings) = (self.loader, self.loader.writer.settings);
        let expected = self.expected_size(index);
        let cut = settings.oversize == Oversize::Split
            && (expected > settings.cap || matches!(mark, Some(Mark::Cut)));
        let opened = match mark {
            Some(Mark::Omitted(omission)) => Err(Rejected::Source(omission.clone())),
            _ => loader.open_large(index, cut, Reader::Streaming),
        };
        match opened.and_then(|o| loader.admit(index, o.source.kind()).map(|_| o)) {
            Err(rejected) => self.omit(index, rejected.into_omission()?),
            Ok(opened) => {
                let room = self.room()?;
                let fits = mark.is_none() && room.used.saturating_add(expected) <= room.cap;
                let fills_up = cut
                    && room.encoder.kind.format.can_cut()
                    && loader.task.spills
                    && !plan::is_full(room.used, room.cap);
                if fits || fills_up || self.is_bare() || self.make_way(index)? {
                    let stream = Stream {
                        index,
                        mode_with_acl: opened.mode_with_acl,
                        may_overflow: fills_up || self.is_bare(),
                        cut,
                        seals_output: false,
                    };
                    return self.stream(opened, stream);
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

    pub fn expected_size(&self, index: usize) -> u64 {
        let size = self.loader.task.items[index].size(self.loader.writer.listing);
        let exact =
            (self.loader.encoder.as_ref()).is_none_or(|encoder| encoder.kind.is_predictable());
        match self.ratio {
            (read, written) if !exact && read > 0 => {
                (size as f64 * written as f64 / read as f64) as u64
            }
            _ => size,
        }
    }

    fn stream(&mut self, mut opened: Opened, mut stream: Stream) -> Result<(), RestartReason> {
        let (loader, writer) = (self.loader, self.loader.writer);
        let (item, size) = (loader.task.items[stream.index], loader.size(stream.index));
        let (mut unreported, mut anything) = (size, false);
        loop {
            writer.check()?;
            let runs = self.read_window(&mut opened, &stream)?;
            if runs.is_empty() {
                break;
            }
            let weight = runs.iter().flatten().map(|p| p.data.len() as u64).sum();
            let bytes = unreported.min(weight);
            unreported -= bytes;
            writer.read_pace.spend(bytes, writer.control)?;
            writer.control.report(Progress::Read { files: 0, bytes });

            let encoder = self.encoder();
            let encode = |run: &Vec<Piece>| encoder.encode(run);
            let blocks: Vec<_> = match runs.len() {
                1 => runs.iter().map(encode).collect(),
                _ => writer
                    .pool
                    .install(|| runs.par_iter().map(encode).collect()),
            };
            for (run, block) in runs.into_iter().zip(blocks) {
                let block = block.map_err(|error| stream.reject(error.into()))?;
                anything |= run.iter().any(|piece| !piece.span.is_empty());
                self.place_run(run, block, &mut stream)?;
            }
        }

        let stored = (opened.source.finish()).map_err(|e| stream.reject(e.into()))?;
        let checked = opened
            .streamed
            .map(|file| file.check_unchanged(writer, item));
        let sample = checked.transpose().map_err(|r| stream.reject(r))?.flatten();
        if stored.held_back && !anything {
            return Err(stream.reject(Rejected::Source(Omission::skipped(
                opened.growing.unwrap_or(Reason::Open),
            ))));
        }
        let closed = self
            .closed
            .iter_mut()
            .flat_map(|output| &mut output.members);
        let members = closed.chain(self.open.iter_mut().flat_map(|output| &mut output.members));
        let ours = members.rev().take_while(|member| member.file == item.file);
        for (back, member) in ours
            .filter(|m| m.span.start >= item.wanted.start)
            .enumerate()
        {
            member.conclude(item, stored, back == 0);
            member.sample = sample;
        }
        self.ratio.0 += item.size(writer.listing);
        let (files, bytes) = (1, unreported);
        writer.control.report(Progress::Read { files, bytes });
        if stream.seals_output {
            self.deliver_before(stream.index + 1)?;
        }
        Ok(())
    }

    /// The next few blocks' worth of pieces; none at the end of the source.
    fn read_window(
        &self,
        opened: &mut Opened,
        stream: &Stream,
    ) -> Result<Vec<Vec<Piece>>, RestartReason> {
        let (encoder, writer) = (self.encoder(), self.loader.writer);
        let block_bytes = self.loader.block_bytes();
        let side_by_side = match encoder.merger.is_verbatim() {
            true => 1,
            false => (writer.spare_threads(false) as u64)
                .min(self.loader.window() / block_bytes)
                .max(1),
        };
        let (mut runs, mut run, mut weight) = (Vec::new(), Vec::new(), 0);
        let mut has_room = true;
        while has_room && ((runs.len() as u64) < side_by_side || !run.is_empty()) {
            let next = next_piece(opened, encoder).map_err(|rejected| stream.reject(rejected))?;
            let Some(piece) = next else { break };
            has_room = piece.data.len() as u64 <= self.loader.window().max(block_bytes);
            // Under a small cap, halving first keeps each cut from going over all the rest again.
            let mut stack = vec![piece];
            while let Some(piece) = stack.pop() {
                let length = piece.data.len() as u64;
                let wide = stream.cut && length / 4 > block_bytes;
                if let Some((head, tail)) = wide
                    .then(|| {
                        encoder
                            .merger
                            .split(&piece, length / 2, Cut::BetweenEntries)
                    })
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
        stream: &mut Stream,
    ) -> Result<(), RestartReason> {
        let (encoder, policy) = (self.encoder(), self.loader.writer.settings.oversize);
        loop {
            if self.room()?.holds(&block) {
                return Ok(self.append_pieces(stream, &run, block)?);
            }
            if !stream.may_overflow {
                return Err(RestartReason::Source(stream.index, Mark::StartsOutput));
            }
            let bare = self.without_terminator(&mut run, &block)?;
            if bare.is_some() || policy == Oversize::Alone {
                stream.seals_output = true;
                return Ok(self.append_pieces(stream, &run, bare.unwrap_or(block))?);
            }
            if policy != Oversize::Split || !encoder.kind.format.can_cut() {
                return Err(stream.reject(Rejected::Source(Omission::LeftOut(policy.outcome()))));
            }
            if !stream.cut {
                return Err(RestartReason::Source(stream.index, Mark::Cut));
            }
            self.fill_up(&mut run, &block, stream)?;
            if self.open.is_none() {
                return Err(stream.reject(Rejected::Source(Omission::LeftOut(policy.outcome()))));
            }
            self.close_output()?;
            block = encoder.encode(&run)?;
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
        if !room.encoder.merger.is_verbatim() || excess > added {
            return Ok(None);
        }
        last.extent -= added;
        last.edits.added.clear();
        room.encoder.encode(run).map(Some)
    }

    /// Moves as many records from the start of `run` into the open output as fit.
    fn fill_up(&mut self, run: &mut Vec<Piece>, too_large: &Block, stream: &Stream) -> Result<()> {
        let ends: Vec<_> = (1..=run.len()).collect();
        if let Some((count, block)) = self.room()?.longest_start(run, &ends, too_large)? {
            self.append_pieces(stream, &run[..count], block)?;
            run.drain(..count);
        }
        let room = self.room()?;
        let next = room.encoder.encode(&run[..1])?;
        if room.holds(&next) {
            return Ok(());
        }
        let mut halves = room.cut(&run[0], &next, Cut::BetweenEntries)?;
        if halves.is_none() && self.is_bare() {
            halves = self.room()?.cut(&run[0], &next, Cut::BetweenRecords)?;
        }
        if let Some((head, block, tail)) = halves {
            self.append_pieces(stream, &[head], block)?;
            run[0] = tail;
        }
        Ok(())
    }

    fn append_pieces(&mut self, stream: &Stream, pieces: &[Piece], block: Block) -> Result<()> {
        let file = self.loader.task.items[stream.index].file;
        let (output, mut offset) = self.append(block)?;
        output.record(file, stream.mode_with_acl, pieces, &mut offset);
        Ok(())
    }
}
