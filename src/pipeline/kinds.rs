//! The kinds written to each directory, to tell the user why files were kept apart.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Summary;
use crate::format::Kind;
use crate::show;

/// How many kinds a note spells out, and how many characters of each.
const SHOWN_KINDS: usize = 5;
const SHOWN_LENGTH: usize = 160;

#[derive(Default)]
pub struct Kinds(BTreeMap<PathBuf, BTreeSet<Kind>>);

impl Kinds {
    pub fn add(&mut self, dir: &Path, kind: &Kind) {
        self.0
            .entry(dir.to_owned())
            .or_default()
            .insert(kind.clone());
    }

    pub fn in_dir(&self, dir: &Path) -> Vec<Kind> {
        self.0.get(dir).into_iter().flatten().cloned().collect()
    }

    pub fn explain(&self, summary: &mut Summary) {
        let mixed: BTreeSet<_> = self
            .0
            .values()
            .filter(|kinds| kinds.len() > 1)
            .flatten()
            .collect();
        if mixed.is_empty() {
            return;
        }
        let mut note = format!(
            "files of {} different kinds went to separate outputs:",
            mixed.len()
        );
        for kind in mixed.iter().take(SHOWN_KINDS) {
            note += &format!("\n  {}", label(kind));
        }
        if mixed.len() > SHOWN_KINDS {
            note += "\n  ...";
        }
        let uncompressed = mixed.iter().map(|kind| (kind.format, &kind.signature));
        if uncompressed.collect::<BTreeSet<_>>().len() < mixed.len() {
            note += "\n  (--compress merges kinds that differ only in their codec)";
        }
        summary.note(note);
    }
}

fn label(kind: &Kind) -> String {
    let mut label = kind.format.to_string();
    if kind.codec != Default::default() {
        label += &format!(" ({})", kind.codec);
    }
    if let Some(signature) = &kind.signature {
        let start: String = signature.chars().take(SHOWN_LENGTH).collect();
        let more = if start.len() < signature.len() {
            "..."
        } else {
            ""
        };
        label += &format!(": {}{more}", show::name(start));
    }
    label
}
