//! A dataset that has been written anew would be added to its earlier self, so it is refused.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use super::options::Scope;
use crate::ledger::{History, Purpose};
use crate::plan::Item;
use crate::scan::job_dirs;
use crate::storage::{Location, Version};
use crate::{Error, Result, names};

/// When the kept sources that have left a directory were last written, and last packed.
#[derive(Clone, Copy)]
struct Vacancy {
    written: i64,
    packed: i64,
}

/// Fails if any of `items` lie where a new `_SUCCESS` has appeared and all that was packed has gone.
pub fn refuse_rewritten(scope: Scope, history: &History, items: &[Item]) -> Result<()> {
    let (listing, areas) = (
        scope.listing,
        scope.areas(items.iter().map(|item| item.file)),
    );
    let (mut vacated, mut vacated_below) = (HashMap::new(), HashMap::new());
    for past in &history.outputs {
        let is_in_the_way = past.present().is_some() || past.record.superseded.is_some();
        if !is_in_the_way || past.record.purpose != Purpose::Packed || !areas.has(&past.record.path)
        {
            continue;
        }
        let packed = names::time_of(&past.record.id).unwrap_or(0);
        for (dir, &written) in &past.vacated_dirs {
            let (dir, vacancy) = (Path::new(dir), Vacancy { written, packed });
            add(&mut vacated, dir, vacancy);
            dir.ancestors()
                .for_each(|above| add(&mut vacated_below, above, vacancy));
        }
    }
    if vacated.is_empty() {
        return Ok(());
    }
    let remains =
        |&file: &u32| history.holders(file).next().is_some() && !history.rewritten.contains(&file);
    let occupied: BTreeSet<_> = listing
        .ids()
        .filter(remains)
        .map(|file| listing.file(file).dir)
        .collect();
    let occupied: Vec<_> = occupied
        .iter()
        .map(|&dir| listing.dirs[dir as usize].location.uri())
        .collect();
    let occupied: HashSet<_> = occupied.iter().map(Path::new).collect();
    let occupied_below: HashSet<_> = occupied.iter().flat_map(|dir| dir.ancestors()).collect();

    for items in items.chunk_by(|a, b| listing.file(a.file).dir == listing.file(b.file).dir) {
        let dir = &listing.dir_of(items[0].file).location;
        let Some((dataset, marker)) = find_success(scope, dir)? else {
            continue;
        };
        let (dir_uri, dataset_uri) = (dir.uri(), dataset.uri());
        let (dir, top) = (Path::new(&dir_uri), Path::new(&dataset_uri));
        // Spark overwrites a whole table, or only the partitions that it has rows for.
        let partition = vacated.get(dir).filter(|_| !occupied.contains(dir));
        let table = vacated_below
            .get(top)
            .filter(|_| !occupied_below.contains(top));
        let mtimes = items
            .iter()
            .map(|item| listing.file(item.file).version.mtime);
        let newest = mtimes.max().unwrap_or(0);
        let is_new = |old: &Vacancy| {
            marker.mtime > old.packed || marker.mtime > old.written && marker.mtime >= newest
        };
        if partition.into_iter().chain(table).any(is_new) {
            return Err(Error::refused(format!(
                "{dataset} has been written anew (it has a new _SUCCESS, and the parts that were \
                 packed have gone), and {} still holds its old rows; give --replace to replace \
                 them, or --append to add to them",
                scope.options.root
            )));
        }
    }
    Ok(())
}

fn add<'a>(vacancies: &mut HashMap<&'a Path, Vacancy>, dir: &'a Path, vacancy: Vacancy) {
    let latest = vacancies.entry(dir).or_insert(vacancy);
    latest.written = latest.written.max(vacancy.written);
    latest.packed = latest.packed.max(vacancy.packed);
}

/// The nearest directory at or above `dir` that has a `_SUCCESS`, and that file's version.
fn find_success(scope: Scope, dir: &Location) -> Result<Option<(Location, Version)>> {
    for dir in job_dirs(dir, &scope.options.roots) {
        if let Some(stat) = dir.join("_SUCCESS").stat()? {
            return Ok(Some((dir, stat.version)));
        }
    }
    Ok(None)
}
