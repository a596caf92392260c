//! Getting sources back out of their outputs.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;

use super::originals::{Original, Originals, Part};
use super::restored::{Restored, create_inside};
use super::{Packed, Summed, in_pool};
use crate::access::DirAccessCache;
use crate::format::{self, CHUNK, Codec};
use crate::scan::NameSet;
use crate::storage::{Location, Stores};
use crate::{Control, Error, ErrorKind, Failure, Progress, Result, names, show};

/// How many sources of an uncompressed output one thread restores at a time.
const SHARE: usize = 1000;

/// Where [`extract`] puts sources.
pub enum ExtractTo<'a> {
    /// Under this directory, with their relative paths, times and modes.
    Dir(&'a OsStr),
    /// End to end into this stream.
    Stream(&'a mut (dyn Write + Send)),
}

/// What [`extract`] did.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Extracted {
    /// How many sources were restored.
    pub files: u64,
    /// Their size.
    pub bytes: u64,
    /// How many were in the directory already, with the same content.
    pub already_there: u64,
    /// The sources that were not restored.
    pub failed: Vec<Failure>,
    /// What the user should look into.
    pub warnings: Vec<String>,
}

/// Restores the sources of the outputs at or below `path` whose base names match one of the globs
/// in `names`, or all if there is none. A compressed source comes back decompressed.
///
/// Nothing is overwritten, and nothing is written outside the directory.
pub fn extract(
    path: impl AsRef<OsStr>,
    names: &[String],
    to: ExtractTo,
    stores: &Stores,
    control: &Control,
) -> Result<Extracted> {
    let (path, names) = (path.as_ref(), NameSet::new(names)?);
    in_pool(path, stores, || {
        let packed = Packed::find(path, stores, control)?;
        let originals = Originals::read(&packed, &names)?;
        let mut report = Extracted {
            warnings: packed.warnings()?,
            ..Extracted::default()
        };
        let mut files = Vec::new();
        for file in &originals.files {
            match objection(file, &originals) {
                Some(cause) => report.add(file, Err(Error::bad_data(cause))),
                None => files.push(file),
            }
        }
        let bytes = files
            .iter()
            .fold(0u64, |sum, file| sum.saturating_add(file.size()));
        control.report(Progress::Planned {
            files: files.len() as u64,
            bytes,
        });
        let job = Extraction {
            originals: &originals,
            control,
        };
        match to {
            ExtractTo::Stream(stream) => job.print(&files, stream, &mut report)?,
            ExtractTo::Dir(dir) => job.restore(files, &stores.locate(dir)?, &mut report)?,
        }
        Ok(report)
    })
}

fn objection(file: &Original, originals: &Originals) -> Option<String> {
    let (output, record) = &originals.outputs[file.parts[0].output];
    if record.format.merges_records() {
        return Some(format!(
            "its rows were merged into {output}, and its bytes were not kept; \
             pack with --sources move:DIR to keep such files"
        ));
    }
    if !names::stays_below(&file.path) || file.path.file_name().is_none() {
        return Some("the manifest gives it a path outside the directory".into());
    }
    (!file.is_unbroken()).then(|| "a part of it was in an output that is no longer there".into())
}

impl Extracted {
    /// `Ok(false)` is a file that was there already.
    fn add(&mut self, file: &Original, result: Result<bool>) {
        match result {
            Ok(true) => (self.files, self.bytes) = (self.files + 1, self.bytes + file.size()),
            Ok(false) => self.already_there += 1,
            Err(error) => self
                .failed
                .push(Failure::new(show::name(&file.path), error)),
        }
    }
}

/// Takes one part of a file. The flag says that it is the last.
type Consumer<'a> = dyn FnMut(usize, &mut dyn Read, &Part, bool) -> Result<()> + 'a;

struct Extraction<'a> {
    originals: &'a Originals,
    control: &'a Control,
}

impl Extraction<'_> {
    /// Hands the parts of `files` to `consume`, in order, reading each output in one pass where it
    /// can. Gives each file's first error. Errors that concern no one file end it all.
    fn read(&self, files: &[&Original], consume: &mut Consumer) -> Result<Vec<Option<Error>>> {
        let parts = files.iter().enumerate().flat_map(|(index, file)| {
            (1..)
                .zip(&file.parts)
                .map(move |(n, part)| (index, part, n == file.parts.len()))
        });
        let parts: Vec<_> = parts.collect();
        let mut errors = vec![None; files.len()];
        let follows = |a: &Part, b: &Part| a.output == b.output && a.place.offset <= b.place.offset;
        for run in parts.chunk_by(|a, b| follows(a.1, b.1)) {
            let (output, record) = &self.originals.outputs[run[0].1.output];
            let places: Vec<_> = run.iter().map(|(_, part, _)| &part.place).collect();
            let mut reached = 0;
            let mut each = |at: usize, content: &mut dyn Read| {
                self.control.check()?;
                let (index, part, last) = run[at];
                reached = at + 1;
                if errors[index].is_none() {
                    errors[index] = consume(index, content, part, last)
                        .err()
                        .map(one_files)
                        .transpose()?;
                }
                let (files, bytes) = (last.into(), part.span.1.saturating_sub(part.span.0));
                self.control.report(Progress::Read { files, bytes });
                Ok(())
            };
            let restore =
                |input| format::restore(record.format, record.codec, input, &places, &mut each);
            if let Err(error) = output.input().and_then(restore) {
                let error = one_files(error)?;
                (run[reached..].iter())
                    .for_each(|(index, ..)| errors[*index] = Some(error.clone()));
            }
        }
        Ok(errors)
    }

    fn print(
        &self,
        files: &[&Original],
        stream: &mut dyn Write,
        report: &mut Extracted,
    ) -> Result<()> {
        let errors = self.read(files, &mut |_, content, part, _| {
            let stopped = |error: io::Error| {
                Error::new(ErrorKind::Interrupted, format!("cannot print: {error}"))
            };
            copy_checked(content, part, &mut |chunk| {
                stream.write_all(&chunk).map_err(stopped)
            })
        })?;
        (files.iter().zip(errors))
            .for_each(|(file, error)| report.add(file, error.map_or(Ok(true), Err)));
        Ok(())
    }

    fn restore(
        &self,
        mut files: Vec<&Original>,
        dir: &Location,
        report: &mut Extracted,
    ) -> Result<()> {
        let parent = |file: &Original| file.path.parent().map(Path::to_owned).unwrap_or_default();
        let mut parents: Vec<_> = files.iter().map(|file| parent(file)).collect();
        parents.dedup();
        let (parents, unusable) = create_inside(dir, &parents);
        for file in files.extract_if(.., |file| {
            !unusable.is_empty() && unusable.contains_key(&*parent(file))
        }) {
            report.add(file, Err(one_files(unusable[&*parent(file)].clone())?));
        }

        let output = |file: &Original| file.parts[0].output;
        let shares = files
            .chunk_by(|a, b| output(a) == output(b))
            .flat_map(|files| {
                let seekable = self.originals.outputs[output(files[0])].1.codec == Codec::None;
                files.chunks(if seekable { SHARE } else { files.len() })
            });
        let shares: Vec<_> = shares.collect();
        let is_private = DirAccessCache::beside(None).is_ours_alone(dir)?;
        let results = shares
            .par_iter()
            .with_max_len(1)
            .map(|files| self.restore_share(files, dir, is_private));
        let results: Vec<_> = results.collect::<Result<_>>()?;
        let mut written = Vec::new();
        for (file, result) in files.iter().zip(results.into_iter().flatten()) {
            written.extend(matches!(result, Ok(true)).then(|| dir.path.join(&file.path)));
            report.add(file, result);
        }
        let parents = parents
            .iter()
            .filter(|below| !unusable.contains_key(*below));
        written.extend(parents.map(|below| dir.join(below).path));
        if self.originals.renumbered > 0 {
            let files = show::count(self.originals.renumbered, "earlier source");
            (report.warnings).push(format!(
                "{files} shared a path with a later one, and got a number in the name"
            ));
        }
        dir.storage.sync_many(&written)
    }

    fn restore_share(
        &self,
        files: &[&Original],
        dir: &Location,
        is_private: bool,
    ) -> Result<Vec<Result<bool>>> {
        let mode_mask = |file: &Original| {
            if file.was_shielded && !is_private {
                0o700
            } else {
                0o777
            }
        };
        let mut created = vec![true; files.len()];
        let mut open: Option<(usize, Restored)> = None;
        let errors = self.read(files, &mut |index, content, part, last| {
            let (_, mut restored) = (open.take().filter(|open| open.0 == index))
                .unwrap_or_else(|| (index, Restored::new(dir.join(&files[index].path))));
            copy_checked(content, part, &mut |chunk| restored.write(chunk))?;
            match last {
                true => created[index] = restored.finish(files[index], mode_mask(files[index]))?,
                false => open = Some((index, restored)),
            }
            Ok(())
        })?;
        Ok(errors
            .into_iter()
            .zip(created)
            .map(|(error, created)| error.map_or(Ok(created), Err))
            .collect())
    }
}

/// `Ok` with the error if it concerns just one file.
fn one_files(error: Error) -> Result<Error> {
    match error.kind() {
        ErrorKind::Unavailable | ErrorKind::Interrupted | ErrorKind::NoSpace => Err(error),
        _ => Ok(error),
    }
}

fn copy_checked(
    content: &mut dyn Read,
    part: &Part,
    put: &mut dyn FnMut(Vec<u8>) -> Result<()>,
) -> Result<()> {
    let (mut content, mut left) = (
        Summed::new(content),
        part.span.1.saturating_sub(part.span.0),
    );
    while left > 0 {
        let mut chunk = vec![0; left.min(CHUNK) as usize];
        content
            .read_exact(&mut chunk)
            .map_err(|error| Error::from(error).context("its output is damaged"))?;
        left -= chunk.len() as u64;
        put(chunk)?;
    }
    (content.crc() == part.crc)
        .then_some(())
        .ok_or_else(|| Error::bad_data("its output is damaged: the checksum does not match"))
}
