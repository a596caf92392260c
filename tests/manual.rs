//! The manual's examples work, and its links lead somewhere.

mod support;

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;
use support::Scratch;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<PathBuf> {
    let dirs = ["", "docs"].map(|dir| fs::read_dir(Path::new(ROOT).join(dir)).unwrap());
    let files = dirs.into_iter().flatten().map(|file| file.unwrap().path());
    files
        .filter(|file| file.extension().is_some_and(|ending| ending == "md"))
        .collect()
}

/// A page's prose, and the lines of its `sh` blocks.
fn read(page: &Path) -> (String, Vec<String>) {
    let text = fs::read_to_string(page).unwrap().replace("\\\n", "");
    let parts: Vec<_> = text.split("```").collect();
    let blocks = parts.iter().skip(1).step_by(2);
    let scripts = blocks.filter_map(|block| block.strip_prefix("sh\n"));
    let lines = scripts.flat_map(str::lines).map(|line| line.trim().into());
    (parts.iter().step_by(2).copied().collect(), lines.collect())
}

/// Whether a command ends by itself, and needs no cluster and nothing outside its directory.
fn is_self_contained(words: &[String]) -> bool {
    let reaches_out = Regex::new(r"^[/~]|:/|\$|^-*(watch|flume|slurper|engine)$").unwrap();
    !words.iter().any(|word| reaches_out.is_match(word))
}

#[test]
fn local_examples_succeed_and_the_others_have_valid_flags() {
    let program = Regex::new(r"^(cargo run( --\w+)* --|(\S*/)?combiner) ").unwrap();
    let (mut ran, mut parsed) = (0, 0);
    for page in pages() {
        let s = Scratch::new();
        let samples = "mkdir warehouse; cp -r fixtures/records warehouse/events; \
            cp -r fixtures/logs scans; cp -r fixtures/logs in";
        s.shell(&format!("cp -r '{ROOT}/fixtures' .; {samples}"))
            .exits(0);
        for line in read(&page).1.iter().filter(|line| program.is_match(line)) {
            println!("{}: {line}", page.display());
            let arguments = program.replace(line, "");
            let words = shlex::split(&arguments).expect("balanced quotes");
            if is_self_contained(&words) {
                s.shell(&format!("combiner {arguments}")).exits(0);
                ran += 1;
            } else {
                // A wrong flag or value is refused before `--help` is reached.
                let ours = words.iter().take_while(|w| !w.starts_with(['|', '&', '>']));
                let help = s.command("").args(ours).arg("--help").output().unwrap();
                support::Ran::from(help).exits(0).says("Usage:");
                parsed += 1;
            }
        }
    }
    assert!(ran >= 10 && parsed >= 10, "{ran} run, {parsed} parsed");
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let (prose, _) = read(page);
    let headings = prose.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let mut title = heading.trim_start_matches('#').trim().to_lowercase();
        title.retain(|c| c.is_alphanumeric() || " -_".contains(c));
        title.replace(' ', "-")
    };
    headings.map(anchor).collect()
}

#[test]
fn relative_links_and_their_anchors_resolve() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap();
    let (mut checked, mut broken) = (0, Vec::new());
    for page in pages() {
        for found in link.captures_iter(&read(&page).0) {
            let target = match &found[1] {
                "" => page.clone(),
                path => page.with_file_name(path),
            };
            let has = |anchor: regex::Match| anchors(&target).contains(&anchor.as_str().into());
            if !target.exists() || !found.get(2).is_none_or(has) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
            checked += 1;
        }
    }
    assert!(checked > 0 && broken.is_empty(), "{broken:#?}");
}
