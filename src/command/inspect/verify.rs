//! Checking outputs against their checksums.

use std::cell::Cell;
use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::sync::Mutex;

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
        let (sources, mut delivered) = (Cell::new(0), HashMap::new());
        let (mut recorded, checks) = (0, Mutex::new(Vec::new()));
        let check = |order: u64, output: Output| {
            let checked = examine(&output, control).map(|found| (order, output, found));
            checks.lock().unwrap().push(checked);
        };
        let count = |_: &OsStr| {
            sources.set(sources.get() + 1);
            false
        };
        // A ledger from above also has the sources of outputs that lie elsewhere.
        let all_here = (packed.ledgers.iter()).all(|ledger| packed.at.contains(&ledger.root));
        // Outputs are read while the manifests still are.
        rayon::in_place_scope(|scope| {
            packed.read(all_here.then_some(&count), &mut |root, entry| {
                let Entry::Output(record) = entry else {
                    sources.set(sources.get() + 1);
                    return Ok(());
                };
                let (order, output) = (recorded, (root.join(&record.path), record.clone()));
                recorded += 1;
                // A watcher's output is there to be taken, and a later one may then have its name.
                delivered.remove(&output.0.uri());
                match record.purpose.outlasts_file() {
                    true => drop(delivered.insert(output.0.uri(), (order, output))),
                    false => scope.spawn(move |_| check(order, output)),
                }
                Ok(())
            })
        })?;
        (delivered.into_par_iter()).for_each(|(_, (order, output))| check(order, output));

        let mut checks: Vec<_> = checks
            .into_inner()
            .unwrap()
            .into_iter()
            .collect::<Result<_>>()?;
        checks.retain(|(.., found)| !matches!(found, Found::Taken));
        checks.sort_unstable_by_key(|(order, ..)| *order);
        let sizes = checks.iter().map(|(_, (_, record), _)| record.size);
        let bad = checks.iter().filter_map(|(_, output, found)| match found {
            Found::Damaged(problem) => Some((output, problem.clone())),
            _ => None,
        });
        Ok(Verified {
            outputs: checks.len() as u64,
            bytes: sizes.fold(0, u64::saturating_add),
            sources: sources.get(),
            taken: recorded - checks.len() as u64,
            damaged: describe(&packed, bad.collect())?,
            warnings: packed.warnings()?,
        })
    })
}

type Output = (Location, OutputRecord);

enum Found {
    Intact,
    Taken,
    Damaged(String),
}

fn examine((file, record): &Output, control: &Control) -> Result<Found> {
    control.check()?;
    let (files, bytes) = (1, record.size);
    control.report(Progress::Planned { files, bytes });
    let read = file.checksum();
    control.report(Progress::Read { files, bytes });
    Ok(Found::Damaged(match read {
        Err(error) if error.is(ErrorKind::Unavailable) => return Err(error),
        Err(error) if !error.is(ErrorKind::NotFound) => error.to_string(),
        Err(_) if record.purpose.outlasts_file() => return Ok(Found::Taken),
        Err(_) => "it is missing".into(),
        Ok((size, _)) if size != record.size => format!("it has {size} bytes, not {}", record.size),
        Ok((_, crc)) if crc != record.crc32 => "its checksum does not match".into(),
        Ok(_) => return Ok(Found::Intact),
    }))
}

type Source = (String, Place, u32);

fn describe(packed: &Packed, bad: Vec<(&Output, String)>) -> Result<Vec<Damage>> {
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
                sources.push((path, source.place(), source.span_crc32));
            }
            Ok(())
        })?;
    }
    let damage = |((file, record), problem): (&Output, String)| Damage {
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
