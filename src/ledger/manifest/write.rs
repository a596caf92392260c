//! Writing a manifest.

use serde::Serialize;

use super::{DirRecord, Entry, Header, OutputRecord, SourceRecord, Trailer, VERSION};
use crate::storage::{Attributes, Blocks, Location, Sink, Temporary};
use crate::{Error, ErrorKind, Result};

/// Writes a manifest under a temporary name. An output with no sources is left out.
pub struct ManifestWriter {
    file: Temporary,
    sink: Box<dyn Sink>,
    buffer: Vec<u8>,
    hasher: crc32fast::Hasher,
    output: Option<OutputRecord>,
    dir: Option<DirRecord>,
}

impl ManifestWriter {
    const FLUSH_AT: usize = 1 << 20;

    pub fn create(file: Location) -> Result<Self> {
        let file = Temporary::new(file);
        let mut writer = Self {
            sink: file.storage.create(&file.path, Blocks::default())?,
            file,
            buffer: Vec::new(),
            hasher: crc32fast::Hasher::new(),
            output: None,
            dir: None,
        };
        let combiner_manifest = VERSION;
        writer.line(&Header { combiner_manifest })?;
        Ok(writer)
    }

    /// No record points outside the root. An output that lies there counts as taken away.
    pub fn output(&mut self, mut output: OutputRecord) {
        if let Ok(below) = output.path.strip_prefix("/") {
            output.path = below.to_owned();
        }
        (self.output, self.dir) = (Some(output), None);
    }

    pub fn source(&mut self, dir: &DirRecord, source: &SourceRecord) -> Result<()> {
        if let Some(output) = self.output.take() {
            self.line(&output)?;
        }
        let same = |last: &DirRecord| {
            last.uri == dir.uri && last.relative.as_os_str() == dir.relative.as_os_str()
        };
        if !self.dir.as_ref().is_some_and(same) {
            self.line(dir)?;
            self.dir = Some(dir.clone());
        }
        self.line(source)
    }

    /// Copies an entry of another manifest.
    pub fn entry(&mut self, entry: Entry) -> Result<()> {
        match entry {
            Entry::Output(output) => self.output(output.clone()),
            Entry::Source(_, dir, source) => self.source(dir, source)?,
        }
        Ok(())
    }

    fn line(&mut self, record: &impl Serialize) -> Result<()> {
        serde_json::to_writer(&mut self.buffer, record)
            .map_err(|error| Error::new(ErrorKind::Io, error))?;
        self.buffer.push(b'\n');
        if self.buffer.len() >= Self::FLUSH_AT {
            self.hasher.update(&self.buffer);
            let next = Vec::with_capacity(Self::FLUSH_AT + 4096);
            self.sink
                .write(&[std::mem::replace(&mut self.buffer, next).into()])?;
        }
        Ok(())
    }

    /// The file is complete, but not yet synced.
    pub fn finish(mut self, mode: u32) -> Result<Temporary> {
        self.hasher.update(&self.buffer);
        let end_crc32 = self.hasher.clone().finalize();
        self.line(&Trailer { end_crc32 })?;
        self.sink.write(&[self.buffer.into()])?;
        self.sink.finish(&Attributes::with_mode(mode))?;
        Ok(self.file)
    }
}
