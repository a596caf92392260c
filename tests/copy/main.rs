//! `combiner copy` on local disk. `tests/hdfs/copy.rs` holds it against Hadoop's own DistCp.

#[path = "../support/intercept.rs"]
mod intercept;
#[path = "../support/mod.rs"]
mod support;

mod attributes;
mod existing;
mod faults;
mod flags;
mod landing;

use support::Scratch;

/// A scratch directory with the tree `d` and the file `f`.
fn sample() -> Scratch {
    let s = Scratch::new();
    s.write("d/x", "ex").write("d/sub/.y", "why\n");
    s.write("f", "");
    std::fs::create_dir(s.path("d/empty")).unwrap();
    s
}

/// Everything at and below `root`, hidden or not, with a slash after each directory.
fn entries(s: &Scratch, root: &str) -> String {
    let walk = walkdir::WalkDir::new(s.path(root)).sort_by_file_name();
    let shown = walk.into_iter().flatten().map(|entry| {
        let path = entry.path().strip_prefix(s.path("")).unwrap();
        let slash = if entry.file_type().is_dir() { "/" } else { "" };
        format!("{}{slash}", path.display())
    });
    shown.collect::<Vec<_>>().join(" ")
}
