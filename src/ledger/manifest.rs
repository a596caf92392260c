//! The manifest format: JSON Lines that say which source is where. See docs/manifest.md.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::lines::Lines;
use crate::format::{Codec, Edits, Format, Place};
use crate::storage::{Attributes, Blocks, Location, Sink, Temporary, Version};
use crate::{Error, ErrorKind, Result};

/// The format version of manifests and intents.
pub const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    combiner_manifest: u32,
}

#[derive(Serialize, Deserialize)]
struct Trailer {
    end_crc32: u32,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputRecord {
    /// Relative to the output root.
    #[serde(rename = "output", with = "crate::spell::path")]
    pub path: PathBuf,
    pub id: String,
    pub size: u64,
    pub crc32: u32,
    pub format: Format,
    #[serde(default, skip_serializing_if = "is_default")]
    pub codec: Codec,
    /// A table's [signature](crate::format::Kind::signature), which tells later runs its header.
    #[serde(default, skip_serializing_if = "is_default")]
    pub table: Option<Arc<str>>,
    /// It took the place of its sources.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_place: bool,
    /// It has been packed into another output in its turn, and is gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub superseded: bool,
    /// A watcher wrote it for a consumer, so its sources stay delivered when it is taken away.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delivered: bool,
}

/// The directory of the sources that follow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DirRecord {
    #[serde(rename = "dir", with = "crate::spell::path")]
    pub uri: OsString,
    /// Where `extract` puts them.
    #[serde(with = "crate::spell::path")]
    pub relative: PathBuf,
}

/// A source, or a stretch of one. The optional fields have defaults that suit a whole plain file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceRecord {
    #[serde(rename = "source", with = "crate::spell::path")]
    pub name: OsString,
    pub size: u64,
    pub mtime: i64,
    pub ctime: i64,
    pub id: u64,
    pub mode: u32,
    pub crc32: u32,
    pub offset: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub to: Option<u64>,
    /// The source went on after `to`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub length: Option<u64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub part_crc32: Option<u32>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub edits: Option<Box<Edits>>,
    /// The source has been disposed of, and matches no file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gone: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub seen: Option<Box<Seen>>,
}

/// The file that was last found to start with a source's bytes: it was touched, renamed or grew.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    #[serde(with = "crate::spell::path")]
    pub dir: OsString,
    #[serde(with = "crate::spell::path")]
    pub name: OsString,
    pub version: Version,
}

impl SourceRecord {
    pub fn span(&self) -> (u64, u64) {
        (self.from, self.to.unwrap_or(self.size))
    }

    pub fn part_crc(&self) -> u32 {
        self.part_crc32.unwrap_or(self.crc32)
    }

    /// Whether `output` holds its decompressed content, if it was compressed.
    pub fn was_decoded(&self, output: &OutputRecord) -> bool {
        match output.format {
            Format::Raw => self.to.is_some() || (self.from == 0 && self.part_crc32.is_some()),
            format => !format.is_container() && !format.merges_records(),
        }
    }

    pub fn place(&self) -> Place {
        let (from, to) = self.span();
        Place {
            offset: self.offset,
            length: self.length.unwrap_or(to.saturating_sub(from)),
            edits: self.edits.as_deref().cloned().unwrap_or_default(),
        }
    }

    /// The directory, name and version under which the source was last seen.
    pub fn latest<'a>(&'a self, dir: &'a DirRecord) -> (&'a OsStr, &'a OsStr, Version) {
        let Self {
            size,
            mtime,
            ctime,
            id,
            ..
        } = *self;
        match &self.seen {
            Some(seen) => (&seen.dir, &seen.name, seen.version),
            None => (
                &dir.uri,
                &self.name,
                Version {
                    size,
                    mtime,
                    ctime,
                    id,
                },
            ),
        }
    }
}

/// An output comes before its sources.
pub enum Entry<'a> {
    Output(&'a mut OutputRecord),
    Source(&'a OutputRecord, &'a DirRecord, &'a mut SourceRecord),
}

pub fn check_version(found: u32, file: &Location) -> Result<()> {
    if found > VERSION {
        return Err(Error::refused(format!(
            "{file} has format version {found}, and this combiner reads up to {VERSION}; \
             use a newer combiner"
        )));
    }
    Ok(())
}

pub fn damaged(file: &Location, cause: impl std::fmt::Display) -> Error {
    Error::bad_data(format!(
        "the ledger file {file} is damaged ({cause}); restore it from a backup, or pack to \
         another -opath"
    ))
}

/// Picks sources by name, so that the lines of the others need not be parsed.
pub type Sift<'a> = Option<&'a dyn Fn(&OsStr) -> bool>;

/// The name on a source's line, if it can be had without parsing.
fn plain_name(line: &[u8]) -> Option<&OsStr> {
    let rest = line.strip_prefix(br#"{"source":""#)?;
    let end = memchr::memchr2(b'"', b'\\', rest)?;
    (rest[end] == b'"').then(|| OsStr::from_bytes(&rest[..end]))
}

/// Calls `each` with every entry. Damage may show only at the end, after the last of them.
pub fn read(file: &Location, sift: Sift, each: &mut dyn FnMut(Entry) -> Result<()>) -> Result<()> {
    let input = super::input(file)?;
    let mut lines = Lines::new(input.stream(0));
    let (mut output, mut dir) = (None::<OutputRecord>, None::<DirRecord>);
    for number in 1.. {
        let line = lines.next()?;
        let bad = |cause: &dyn std::fmt::Display| damaged(file, format!("line {number}: {cause}"));
        let name = sift.and_then(|_| plain_name(line));
        if sift.zip(name).is_some_and(|(wants, name)| !wants(name)) {
            continue;
        }
        let text = str::from_utf8(line).map_err(|error| bad(&error))?;
        if !text.ends_with('\n') {
            return Err(bad(&"it is cut short"));
        } else if number == 1 {
            let header: Header = serde_json::from_str(text).map_err(|error| bad(&error))?;
            check_version(header.combiner_manifest, file)?;
        } else if text.starts_with(r#"{"source""#) {
            let mut source: SourceRecord =
                serde_json::from_str(text).map_err(|error| bad(&error))?;
            let context = output.as_ref().zip(dir.as_ref());
            let (output, dir) = context.ok_or_else(|| bad(&"a source has no output"))?;
            if name.is_some() || sift.is_none_or(|wants| wants(&source.name)) {
                each(Entry::Source(output, dir, &mut source))?;
            }
        } else if text.starts_with(r#"{"dir""#) {
            dir = Some(serde_json::from_str(text).map_err(|error| bad(&error))?);
        } else if text.starts_with(r#"{"output""#) {
            let record: OutputRecord = serde_json::from_str(text).map_err(|error| bad(&error))?;
            if !crate::names::stays_below(&record.path) || record.path.file_name().is_none() {
                return Err(bad(&"an output lies outside the directory"));
            }
            each(Entry::Output(output.insert(record)))?;
        } else {
            let trailer: Trailer = serde_json::from_str(text).map_err(|error| bad(&error))?;
            // The input has summed the whole file as it went, this line included.
            let mut expected = crc32fast::Hasher::new_with_initial(trailer.end_crc32);
            expected.update(line);
            if !lines.next()?.is_empty() || expected.finalize() != input.crc()? {
                return Err(bad(&"the checksum does not match"));
            }
            break;
        }
    }
    Ok(())
}

fn put_line(buffer: &mut Vec<u8>, record: &impl Serialize) -> Result<()> {
    serde_json::to_writer(&mut *buffer, record)
        .map_err(|error| Error::new(ErrorKind::Io, error))?;
    buffer.push(b'\n');
    Ok(())
}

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
    const STRETCHES_AT_ONCE: usize = 32;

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

    /// Adds the sources that `records` makes of each stretch, on all threads. They must not all be
    /// empty.
    pub fn stretches<T: Sync, I: Iterator<Item = SourceRecord>>(
        &mut self,
        stretches: &[T],
        records: impl Fn(&T) -> (DirRecord, I) + Sync,
    ) -> Result<()> {
        let spell = |stretch: &T| {
            let ((dir, mut sources), mut lines) = (records(stretch), Vec::new());
            put_line(&mut lines, &dir)?;
            sources.try_for_each(|source| put_line(&mut lines, &source))?;
            Ok(lines)
        };
        self.output
            .take()
            .map_or(Ok(()), |output| self.line(&output))?;
        self.dir = None;
        for stretches in stretches.chunks(Self::STRETCHES_AT_ONCE) {
            let spelled: Vec<_> = stretches.par_iter().map(spell).collect::<Result<_>>()?;
            spelled
                .iter()
                .for_each(|lines| self.buffer.extend_from_slice(lines));
            self.flush_if_full()?;
        }
        Ok(())
    }

    fn line(&mut self, record: &impl Serialize) -> Result<()> {
        put_line(&mut self.buffer, record)?;
        self.flush_if_full()
    }

    fn flush_if_full(&mut self) -> Result<()> {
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
        self.sink.finish(&Attributes {
            mode: Some(mode),
            ..Attributes::default()
        })?;
        Ok(self.file)
    }
}
