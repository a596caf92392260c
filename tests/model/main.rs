//! Random stories of writers, commands and mishaps, after which every record must be there once.
//!
//! `COMBINER_STORIES=N` runs N stories. `COMBINER_SEED=S` starts at seed S, and by itself replays
//! that one story. A seed fixes the steps, but not the order in which threads make their calls, so
//! a replay may take a few tries.

#[path = "../support/intercept.rs"]
mod intercept;
#[path = "../support/mod.rs"]
mod support;

mod commands;
mod disk;
mod play;
mod story;
mod world;

use play::{Tally, play};
use story::Story;

const DEFAULT_STORIES: u64 = 80;

fn setting(name: &str) -> Option<u64> {
    let value = std::env::var(name).ok()?;
    let number = value.parse();
    Some(number.unwrap_or_else(|_| panic!("{name} must be a number, not {value:?}")))
}

/// Drops each step that the failure does not need, and tells what is left.
fn shortened(mut story: Story, mut failure: String) -> String {
    for step in (0..story.steps.len()).rev() {
        let mut shorter = story.clone();
        shorter.steps.remove(step);
        if let Err(still) = play(&shorter, &Tally::default()) {
            (story, failure) = (shorter, still);
        }
    }
    failure
}

#[test]
fn every_story_ends_with_every_record_there_once() {
    let (first, count) = (setting("COMBINER_SEED"), setting("COMBINER_STORIES"));
    let count = count.unwrap_or(first.map_or(DEFAULT_STORIES, |_| 1));
    let (first, tally) = (first.unwrap_or(0), Tally::default());
    let mut failed = Vec::new();
    for seed in first..first + count {
        let story = Story::from_seed(seed);
        if let Err(failure) = play(&story, &tally) {
            let failure = shortened(story, failure);
            eprintln!("COMBINER_SEED={seed}, without the steps that do not matter:\n{failure}\n");
            failed.push(seed);
        }
    }
    println!("{count} stories: {tally:?}");
    assert!(failed.is_empty(), "the stories of seeds {failed:?} failed");
    assert!(
        count < DEFAULT_STORIES || tally.has_every_kind(),
        "some kind of mishap never struck: {tally:?}"
    );
}
