//! Packing and compaction on local disk, through the binary and the library.

#[path = "../support/intercept.rs"]
mod intercept;
#[path = "../support/manifest.rs"]
mod manifest;
#[path = "../support/mod.rs"]
mod support;

mod access;
mod checksums;
mod compatibility;
mod crashes;
mod exports;
mod faults;
mod flags;
mod in_place;
mod judgement;
mod layout;
mod ledgers;
mod memory;
mod protected;
mod recovery;
mod reruns;
mod round_trip;
mod selection;
mod sources;

use support::{Scratch, numbered_lines};

/// A scratch directory with these files.
fn with_files(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    for (path, content) in files {
        scratch.write(path, content);
    }
    scratch
}

/// Adds a Hive-style table of text files at `t`.
fn add_table(scratch: &Scratch, partitions: usize, files: usize, lines: usize) {
    for (day, file) in (0..partitions).flat_map(|day| (0..files).map(move |file| (day, file))) {
        let content = numbered_lines(format!("{day}/{file}"), lines);
        scratch.write(format!("t/dt={day}/part-{file}.log"), content);
    }
}

/// Asserts that no unfinished output, claim or intent is left anywhere.
#[track_caller]
fn assert_no_litter(scratch: &Scratch) {
    for path in scratch.tree("").keys().map(|path| path.to_string_lossy()) {
        assert!(
            !path.contains(".cmb-") && !path.contains(".intent"),
            "{path} is left"
        );
    }
}
