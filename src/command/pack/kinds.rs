//! The kinds found in each directory, to tell the user what was taken as a header, and why files
//! were kept apart.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use crate::format::{Heading, Kind};
use crate::run::Summary;
use crate::show;

/// How many kinds a note spells out, and how many characters of each.
const SHOWN_KINDS: usize = 5;
const SHOWN_LENGTH: usize = 160;
/// How many kinds of a directory are compared with each other.
const COMPARED_KINDS: usize = 20;

#[derive(Default)]
pub struct Kinds {
    found: BTreeMap<PathBuf, BTreeSet<Kind>>,
    written: BTreeMap<PathBuf, BTreeSet<Heading>>,
}

impl Kinds {
    pub fn add(&mut self, dir: &Path, kind: &Kind) {
        let kinds = self.found.entry(dir.to_owned()).or_default();
        kinds.insert(kind.clone());
    }

    pub fn add_written(&mut self, dir: &Path, kind: &Kind) {
        self.add(dir, kind);
        if let Some(heading) = kind.heading() {
            self.written
                .entry(dir.to_owned())
                .or_default()
                .insert(heading);
        }
    }

    pub fn are_mixed(&self, dir: &Path) -> bool {
        self.found.get(dir).is_some_and(|kinds| kinds.len() > 1)
    }

    /// How the tables that were written to `dir` start.
    pub fn headings(&self, dir: &Path) -> Vec<Heading> {
        self.written
            .get(dir)
            .into_iter()
            .flatten()
            .cloned()
            .collect()
    }

    pub fn explain(&self, summary: &mut Summary) {
        self.explain_headers(summary);
        self.explain_differences(summary);
    }

    fn explain_headers(&self, summary: &mut Summary) {
        let names = |heading: &Heading| match heading {
            Heading::Header(names) => Some(shortened(&names.join(", "))),
            Heading::Columns(_) => None,
        };
        let headers: BTreeSet<_> = self.written.values().flatten().filter_map(names).collect();
        if !headers.is_empty() {
            let listed = list(headers.into_iter());
            summary.note(format!(
                "taken as a header, with any comments above it and units below, which each output \
                 has once:{listed}"
            ));
        }
    }

    fn explain_differences(&self, summary: &mut Summary) {
        let dirs = || self.found.values().filter(|kinds| kinds.len() > 1);
        let mixed: BTreeSet<_> = dirs().flatten().collect();
        if mixed.is_empty() {
            return;
        }
        let mut note = format!(
            "files of {} different kinds cannot share an output:{}",
            mixed.len(),
            list(mixed.iter().map(|kind| label(kind)))
        );
        let uncompressed = mixed.iter().map(|kind| (kind.format, &kind.signature));
        if uncompressed.collect::<BTreeSet<_>>().len() < mixed.len() {
            note += "\n  (--compress merges kinds that differ only in their codec)";
        }
        let keys: BTreeSet<_> = dirs().flat_map(differing_keys).collect();
        for key in keys.iter().take(SHOWN_KINDS) {
            let key = show::shell_word(key);
            note += &format!(
                "\n  (some differ in the metadata key {key}; if no reader needs it, \
                 --ignore-metadata {key} drops it and merges them)"
            );
        }
        summary.note(note);
    }
}

fn differing_keys(kinds: &BTreeSet<Kind>) -> Vec<String> {
    let kinds = || kinds.iter().take(COMPARED_KINDS);
    let pairs = kinds().flat_map(|a| kinds().filter(move |b| a < *b).map(move |b| (a, b)));
    pairs.flat_map(|(a, b)| a.differing_keys(b)).collect()
}

/// The first of `items`, each on a line of its own.
fn list(mut items: impl Iterator<Item = String>) -> String {
    let shown = items.by_ref().take(SHOWN_KINDS);
    let lines: String = shown.map(|item| format!("\n  {item}")).collect();
    lines + items.next().map_or("", |_| "\n  ...")
}

fn shortened(text: &str) -> String {
    let start: String = text.chars().take(SHOWN_LENGTH).collect();
    let more = if start.len() < text.len() { "..." } else { "" };
    show::name(start) + more
}

fn label(kind: &Kind) -> String {
    let mut label = kind.format.to_string();
    if kind.codec != Default::default() {
        label += &format!(" ({})", kind.codec);
    }
    if let Some(signature) = &kind.signature {
        label += &format!(": {}", shortened(&signature.to_string()));
    }
    label
}
