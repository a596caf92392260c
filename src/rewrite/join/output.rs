//! One output, from its creation under a hidden name until it is closed.

use std::sync::Arc;

use bytes::Bytes;
use crc32fast::Hasher;

use super::attributes;
use super::encoder::OutputEncoder;
use super::writer::Writer;
use crate::format::{Assembler, Block, Edits, Format, Out, Piece, Span, Unit};
use crate::plan::Target;
use crate::rewrite::result::{Member, Written};
use crate::scan::FileId;
use crate::storage::{Sink, Temporary};
use crate::{Error, ErrorKind, Result, names};

pub struct Output<'a> {
    assembler: Box<dyn Assembler>,
    tap: Tap<'a>,
    id: String,
    staged: Temporary,
    pub members: Vec<Member>,
    last_edits: Option<Arc<Edits>>,
}

/// Counts and sums what goes to the file.
struct Tap<'a> {
    writer: &'a Writer<'a>,
    sink: Box<dyn Sink>,
    size: u64,
    hasher: Hasher,
}

impl Out for Tap<'_> {
    fn put(&mut self, chunks: &[Bytes], crc: Option<u32>) -> Result<()> {
        let size = chunks.iter().map(|chunk| chunk.len() as u64).sum();
        match crc {
            Some(crc) => self
                .hasher
                .combine(&Hasher::new_with_initial_len(crc, size)),
            None => chunks.iter().for_each(|chunk| self.hasher.update(chunk)),
        }
        self.size += size;
        self.writer.write_pace.spend(size, self.writer.control)?;
        self.sink.write(chunks)
    }
}

impl<'a> Output<'a> {
    pub fn create(
        writer: &'a Writer,
        target: &Target,
        assembler: Box<dyn Assembler>,
    ) -> Result<Self> {
        let dir = writer.root.join(&target.dir);
        let id = names::output_id(&writer.root.path, &dir.path);
        let staged = Temporary::new(dir.join(names::staged(&id)));
        let mut blocks = (target.preserved.as_ref()).map_or(writer.settings.blocks, |kept| kept.1);
        blocks.replication = blocks.replication.or(target.replication);
        let create = || dir.storage.create(&staged.path, blocks);
        let sink = match create() {
            Err(error) if error.is(ErrorKind::NotFound) => {
                dir.storage.create_dirs(&dir.path)?;
                create()?
            }
            sink => sink?,
        };
        let (size, hasher) = (0, Hasher::new());
        Ok(Self {
            assembler,
            tap: Tap {
                writer,
                sink,
                size,
                hasher,
            },
            id,
            staged,
            members: Vec::new(),
            last_edits: None,
        })
    }

    pub fn assembler(&self) -> &dyn Assembler {
        &*self.assembler
    }

    pub fn size(&self) -> u64 {
        self.tap.size
    }

    /// Returns the position of the block's first piece.
    pub fn append(&mut self, block: Block) -> Result<u64> {
        self.assembler.append(block, &mut self.tap)
    }

    /// Notes that `pieces` of `file` lie at `offset`, and moves it past them.
    pub fn record(
        &mut self,
        file: FileId,
        mode_with_acl: Option<u16>,
        pieces: &[Piece],
        offset: &mut u64,
    ) {
        for piece in pieces {
            if !self.extend_last_member(file, piece, *offset) {
                let edits = self.share(&piece.edits);
                let span = Span::new(Unit::Stored, piece.span.start, piece.span.end);
                self.members.push(Member {
                    mode_with_acl,
                    crc: piece.crc,
                    edits,
                    ..Member::new(file, span, *offset, piece.extent)
                });
            }
            *offset += piece.extent;
        }
    }

    fn extend_last_member(&mut self, file: FileId, piece: &Piece, offset: u64) -> bool {
        let adjoins = |member: &&mut Member| {
            (member.file, member.span.end) == (file, piece.span.start)
                && member.offset + member.length == offset
        };
        let Some(member) = self.members.last_mut().filter(adjoins) else {
            return false;
        };
        let mut edits = member.edits.as_deref().cloned().unwrap_or_default();
        if !edits.absorb(&piece.edits) {
            return false;
        }
        let mut hasher = Hasher::new_with_initial(member.crc);
        let length = piece.span.end - piece.span.start;
        hasher.combine(&Hasher::new_with_initial_len(piece.crc, length));
        member.crc = hasher.finalize();
        member.span.end = piece.span.end;
        member.length += piece.extent;
        member.edits = (edits != Edits::default()).then(|| edits.into());
        true
    }

    /// A million files that each gain a line feed, or lose the same header, share one record of it.
    fn share(&mut self, edits: &Edits) -> Option<Arc<Edits>> {
        if *edits == Edits::default() {
            return None;
        }
        if self.last_edits.as_deref() != Some(edits) {
            // Copied, since a slice would keep its whole read buffer alive.
            let mut copy = edits.clone();
            copy.dropped = Bytes::copy_from_slice(&edits.dropped);
            copy.footer = Bytes::copy_from_slice(&edits.footer);
            copy.added = Bytes::copy_from_slice(&edits.added);
            self.last_edits = Some(copy.into());
        }
        self.last_edits.clone()
    }

    pub fn finish(mut self, target: &Target, encoder: &OutputEncoder) -> Result<Written> {
        let writer = self.tap.writer;
        self.assembler.finish(&mut self.tap)?;
        let (attributes, public) = attributes::of_output(writer, target, &self.members)?;
        self.tap.sink.finish(&attributes)?;
        let format = encoder.kind.format;
        if format == Format::Raw && self.members.iter().any(|member| member.edits.is_some()) {
            return Err(Error::unsupported(
                "its bytes were altered on the way; this is a bug",
            ));
        }
        Ok(Written {
            id: self.id,
            staged: self.staged,
            size: self.tap.size,
            crc: self.tap.hasher.finalize(),
            public,
            read_back: false,
            members: self.members,
        })
    }
}
