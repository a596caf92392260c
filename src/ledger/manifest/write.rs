//! Writing a manifest.

use std::io::Write;

use prost::Message;

use super::wire::{Block, MAGIC, Previous, Source, VERSION};
use crate::Result;
use crate::ledger::json::to_json;
use crate::ledger::record::{DirRecord, Entry, OutputRecord, SourceRecord};
use crate::storage::{Attributes, Blocks, Location, Sink, Temporary};

const BLOCK_BYTES: usize = 128 << 10;
const WRITE_BYTES: usize = 1 << 20;
const ZSTD_LEVEL: i32 = 1;

/// Writes a manifest under a temporary name. An output with no sources is left out.
pub struct ManifestWriter {
    file: Temporary,
    sink: Box<dyn Sink>,
    encoder: zstd::Encoder<'static, Vec<u8>>,
    block: Block,
    block_bytes: usize,
    previous: Previous,
    /// The output whose first source is yet to come.
    output: Option<OutputRecord>,
    dir: Option<DirRecord>,
}

impl ManifestWriter {
    pub fn create(file: Location) -> Result<Self> {
        let file = Temporary::new(file);
        let header = format!("{MAGIC}{VERSION}\n").into_bytes();
        let mut encoder = zstd::Encoder::new(header, ZSTD_LEVEL)?;
        encoder.include_checksum(true)?;
        Ok(Self {
            sink: file.storage.create(&file.path, Blocks::default())?,
            file,
            encoder,
            block: Block::default(),
            block_bytes: 0,
            previous: Previous::default(),
            output: None,
            dir: None,
        })
    }

    /// No record points outside the root. An output that lies there counts as taken away.
    pub fn output(&mut self, mut output: OutputRecord) {
        if let Ok(below) = output.path.strip_prefix("/") {
            output.path = below.to_owned();
        }
        self.output = Some(output);
    }

    pub fn source(&mut self, dir: &DirRecord, source: &SourceRecord) -> Result<()> {
        // Comparing paths as strings is several times faster.
        let is_same_dir = self.dir.as_ref().is_some_and(|last| {
            (&last.uri, last.relative.as_os_str(), last.closed, last.id)
                == (&dir.uri, dir.relative.as_os_str(), dir.closed, dir.id)
        });
        if self.output.is_some() || !is_same_dir || self.block_bytes >= BLOCK_BYTES {
            self.end_block()?;
        }
        if let Some(output) = self.output.take() {
            self.block.output = to_json(&output)?;
        }
        if !is_same_dir {
            self.block.dir = to_json(dir)?;
            self.dir = Some(dir.clone());
        }
        let source = Source::new(source, &mut self.previous)?;
        self.block_bytes += source.size_hint();
        self.block.sources.push(source);
        Ok(())
    }

    /// Copies an entry of another manifest.
    pub fn entry(&mut self, entry: Entry) -> Result<()> {
        match entry {
            Entry::Output(output) => self.output(output.clone()),
            Entry::Source(_, dir, source) => self.source(dir, source)?,
        }
        Ok(())
    }

    fn end_block(&mut self) -> Result<()> {
        if self.block.sources.is_empty() {
            return Ok(());
        }
        let bytes = self.block.encode_to_vec();
        self.block.clear();
        self.block_bytes = 0;
        self.encoder
            .write_all(&(bytes.len() as u32).to_le_bytes())?;
        self.encoder.write_all(&bytes)?;
        if self.encoder.get_ref().len() >= WRITE_BYTES {
            self.sink
                .write(&[std::mem::take(self.encoder.get_mut()).into()])?;
        }
        Ok(())
    }

    /// The file is complete, but not yet synced.
    pub fn finish(mut self, mode: u32) -> Result<Temporary> {
        self.end_block()?;
        self.sink.write(&[self.encoder.finish()?.into()])?;
        self.sink.finish(&Attributes::with_mode(mode))?;
        Ok(self.file)
    }
}
