//! Checking outputs against their checksums.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;

use super::{Packed, Summed, in_pool};
use crate::format::{self, Place};
use crate::ledger::{Entry, OutputRecord};
use crate::storage::{Location, Stores};
use crate::{Control, ErrorKind, Progress, Result, show};

/// What [`verify`] found.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Verified {
    /// How many outputs were checked.
    pub outputs: u64,
    /// Their size.
    pub bytes: u64,
    /// How many sources, or parts of sources, they hold.
    pub sources: u64,
    /// How many more a watcher delivered, which are now elsewhere or have been replaced.
    pub taken: u64,
    /// The outputs that are not as they were written.
    pub damaged: Vec<Damage>,
    /// What the user should look into.
    pub warnings: Vec<String>,
}

/// An output that is not as it was written.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Damage {
    /// Its path or URI.
    pub output: String,
    /// What is wrong with it.
    pub problem: String,
    /// The sources in it that can no longer be vouched for.
    pub sources: Vec<String>,
}

/// Reads every output at or below `path`, and names the sources that any damage touches.
pub fn verify(path: impl AsRef<OsStr>, stores: &Stores, control: &Control) -> Result<Verified> {
    let path = path.as_ref();
    in_pool(path, stores, || {
        let packed = Packed::find(path, stores, control)?;
        let (mut outputs, sources) = (Vec::new(), Cell::new(0));
        let count = |_: &OsStr| {
            sources.set(sources.get() + 1);
            false
        };
        // A ledger from above also has the sources of outputs that lie elsewhere.
        let all_here = packed
            .ledgers
            .iter()
            .all(|ledger| packed.at.contains(&ledger.root));
        packed.read(all_here.then_some(&count), &mut |root, entry| {
            match entry {
                Entry::Output(record) => outputs.push((root.join(&record.path), record.clone())),
                Entry::Source(..) => sources.set(sources.get() + 1),
            }
            Ok(())
        })?;
        let recorded = outputs.len();
        let outputs = without_taken(outputs)?;
        let bytes = outputs
            .iter()
            .fold(0u64, |sum, (_, record)| sum.saturating_add(record.size));
        let files = outputs.len() as u64;
        control.report(Progress::Planned { files, bytes });

        let check = |(file, record): &(Location, OutputRecord)| {
            control.check()?;
            let problem = problem_of(file, record)?;
            let (files, bytes) = (1, record.size);
            control.report(Progress::Read { files, bytes });
            Ok(problem)
        };
        let problems: Vec<_> = outputs
            .par_iter()
            .with_max_len(1)
            .map(check)
            .collect::<Result<_>>()?;
        let bad = outputs.iter().zip(problems);
        let bad: Vec<_> = bad
            .filter_map(|(output, problem)| Some((output, problem?)))
            .collect();
        Ok(Verified {
            outputs: files,
            bytes,
            sources: sources.get(),
            taken: (recorded - outputs.len()) as u64,
            damaged: describe(&packed, bad)?,
            warnings: packed.warnings()?,
        })
    })
}

/// A watcher's outputs are there to be taken, and a later one may then have the same name.
fn without_taken(outputs: Vec<(Location, OutputRecord)>) -> Result<Vec<(Location, OutputRecord)>> {
    let latest: HashMap<_, _> = (outputs.iter().map(|(file, _)| file.uri()).zip(0..)).collect();
    let kept = |(index, (file, record)): (usize, (Location, OutputRecord))| {
        let stays = !record.delivered || (latest[&file.uri()] == index && file.exists()?);
        Ok(stays.then_some((file, record)))
    };
    let outputs = outputs.into_par_iter().enumerate();
    outputs
        .filter_map(|output| kept(output).transpose())
        .collect()
}

fn problem_of(file: &Location, record: &OutputRecord) -> Result<Option<String>> {
    let read = file
        .input()
        .and_then(|input| Ok((input.size(), input.crc()?)));
    Ok(match read {
        Err(error) if error.is(ErrorKind::Unavailable) => return Err(error),
        Err(error) if error.is(ErrorKind::NotFound) => Some("it is missing".into()),
        Err(error) => Some(error.to_string()),
        Ok((size, _)) if size != record.size => {
            Some(format!("it has {size} bytes, not {}", record.size))
        }
        Ok((_, crc)) => (crc != record.crc32).then(|| "its checksum does not match".into()),
    })
}

type Source = (String, Place, u32);

fn describe(packed: &Packed, bad: Vec<(&(Location, OutputRecord), String)>) -> Result<Vec<Damage>> {
    let ids = bad
        .iter()
        .map(|((_, record), _)| (record.id.clone(), Vec::new()));
    let mut sources: HashMap<_, Vec<Source>> = ids.collect();
    if !bad.is_empty() {
        packed.read(None, &mut |_, entry| {
            if let Entry::Source(output, dir, source) = entry
                && let Some(sources) = sources.get_mut(&output.id)
            {
                let path = show::name(Path::new(&dir.uri).join(&source.name));
                sources.push((path, source.place(), source.part_crc()));
            }
            Ok(())
        })?;
    }
    let damage = |((file, record), problem): (&(Location, OutputRecord), String)| Damage {
        output: file.to_string(),
        problem,
        sources: unsound(file, record, &sources[&record.id]),
    };
    Ok(bad.into_par_iter().map(damage).collect())
}

/// The sources that do not come back with their own checksums.
fn unsound(file: &Location, record: &OutputRecord, sources: &[Source]) -> Vec<String> {
    let mut sound = vec![false; sources.len()];
    if let (Ok(input), false) = (file.input(), record.format.merges_records()) {
        let places: Vec<_> = sources.iter().map(|(_, place, _)| place).collect();
        // Whatever cannot be reached stays unsound.
        let _ = format::restore(
            record.format,
            record.codec,
            input,
            &places,
            &mut |index, content| {
                let mut content = Summed::new(content);
                let read = io::copy(&mut content, &mut io::sink());
                sound[index] = read.is_ok() && content.crc() == sources[index].2;
                Ok(())
            },
        );
    }
    let unsound = sources.iter().zip(sound).filter(|(_, sound)| !sound);
    let mut paths: Vec<_> = unsound.map(|((path, ..), _)| path.clone()).collect();
    paths.dedup();
    paths
}
