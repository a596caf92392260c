//! Which small files of a directory are worth rewriting.

use super::bins::Sizes;

/// The indexes, ascending, of the files to merge. Each file is its size, and whether it is an
/// output of an earlier compaction.
///
/// An earlier output is rewritten only together with about as much other data. Its size therefore
/// grows by a factor each time, so a byte is rewritten, and a directory keeps files, only in
/// logarithmic numbers. With no other data, nothing is rewritten.
pub fn worth_compacting(files: &[(u64, bool)], cap: u64) -> Vec<usize> {
    let (mut earlier, mut taken): (Vec<_>, Vec<_>) = (0..files.len()).partition(|&i| files[i].1);
    if taken.is_empty() {
        return taken;
    }
    let mut total: u64 = taken.iter().map(|&i| files[i].0).sum();
    earlier.sort_by_key(|&i| files[i].0);
    for index in earlier {
        if files[index].0 > total + total / 2 {
            break;
        }
        total += files[index].0;
        taken.push(index);
    }
    taken.sort_unstable();

    // A file that would have an output to itself stays as it is.
    let sizes: Vec<_> = taken.iter().map(|&i| files[i].0).collect();
    let sizes = Sizes {
        sizes: &sizes,
        cap,
        padding: 0,
        cuts: false,
    };
    let shared = sizes.best_fit_decreasing().bins.into_iter();
    let shared = shared.filter(|bin| bin.len() > 1).flatten();
    let mut kept: Vec<_> = shared.map(|index| taken[index as usize]).collect();
    kept.sort_unstable();
    kept
}
