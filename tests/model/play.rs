//! Playing a story: its steps with their mishaps, and then the clean runs that must set all right.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};

use combiner::Stores;

use crate::commands;
use crate::intercept::{Verdict, intercepted};
use crate::story::{Act, At, Command, Job, Mishap, PARTITIONS, Sources, Step, Story};
use crate::world::World;

/// The mishaps that struck. One does not if its command ends before the call that it waits for.
#[derive(Debug, Default)]
pub struct Tally {
    kills: AtomicUsize,
    files_torn: AtomicUsize,
    meddlings: AtomicUsize,
    races: AtomicUsize,
}

impl Tally {
    pub fn has_every_kind(&self) -> bool {
        let counts = [&self.kills, &self.files_torn, &self.meddlings, &self.races];
        counts.iter().all(|count| count.load(SeqCst) > 0)
    }
}

/// The error says what is wrong, and all that led to it.
pub fn play(story: &Story, tally: &Tally) -> Result<(), String> {
    let world = Arc::new(World::new(story.plot));
    let played = catch_unwind(AssertUnwindSafe(|| {
        for step in &story.steps {
            take_step(&world, step, tally)?;
            world.check_nothing_doubled(story.plot.result())?;
        }
        finish(&world, story.steps.iter().filter_map(Step::killed))
    }));
    let played = played.unwrap_or_else(|_| Err("a panic, as printed above".into()));
    played.map_err(|fault| format!("{}\nFAULT: {fault}", world.account()))
}

fn take_step(world: &Arc<World>, step: &Step, tally: &Tally) -> Result<(), String> {
    match step {
        Step::Act(act) => world.act(*act),
        Step::Run(command, mishap) => {
            match mishap {
                Some(mishap) => suffer(world, *command, mishap, tally),
                // It may fail, as over the claims of another job that was killed.
                None => drop(run(world, *command, |_, _| Verdict::Pass)),
            }
        }
    }
    Ok(())
}

fn finish(world: &Arc<World>, killed: impl Iterator<Item = Command>) -> Result<(), String> {
    let (main, result) = (
        Command::on_table(world.plot.main_job()),
        world.plot.result(),
    );
    world.tell("the clean runs:".into());
    succeed(world, main)?;
    world.check_each_record_once(result)?;
    // An unfinished output is left for the job that wrote it, so that very job must run again.
    for command in killed {
        if let Job::Carry(..) = command.job {
            // A carrier may tidy only the directories that it has something to put in.
            for partition in 0..PARTITIONS {
                world.act(Act::Make {
                    partition,
                    records: 1,
                });
            }
        }
        succeed(world, command)?;
    }
    succeed(world, main)?;
    let before = world.files.visible(result);
    succeed(world, main)?;
    world.check_each_record_once(result)?;
    if world.plot.carrier.is_some() && world.files.visible(result) != before {
        return Err("a run with nothing new changed the outputs".into());
    }
    if world.files.path("mirror").exists() {
        succeed(world, Command::on_table(Job::Mirror))?;
        world.check_each_record_once("mirror")?;
    }
    world.check_nothing_left()
}

fn succeed(world: &Arc<World>, command: Command) -> Result<(), String> {
    let undisturbed = || run(world, command, |_, _| Verdict::Pass);
    let may_ask = world.plot.consumed && world.plot.sources == Sources::Delete;
    match undisturbed() {
        // The watcher cannot know that the consumer has the output, and asks the owner to decide.
        Err(error) if may_ask && error.contains("this may be the only copy") => {
            world.remove_named_if_delivered(&error);
            undisturbed()
        }
        Err(error) if world.plot.consumed && error.contains("has set aside") => {
            world.remove_claims_if_delivered(&error);
            undisturbed()
        }
        outcome => outcome,
    }
    .map_err(|error| format!("an undisturbed {:?} failed: {error}", command.job))
}

/// Runs a command whose every storage call first goes to `hook`.
fn run(
    world: &Arc<World>,
    command: Command,
    hook: impl Fn(&str, &Path) -> Verdict + Send + Sync + 'static,
) -> Result<(), String> {
    let shared = world.clone();
    let stores = intercepted(Stores::default(), move |operation, path| {
        let verdict = hook(operation, path);
        if verdict == Verdict::Pass {
            shared.unsynced.note(operation, path);
        }
        verdict
    });
    world.tell(format!("run {command:?}"));
    let outcome = commands::run(world, command, &stores);
    if let Err(error) = &outcome {
        world.tell(format!("  {:?} failed: {error:.300}", command.job));
    }
    outcome
}

fn suffer(world: &Arc<World>, command: Command, mishap: &Mishap, tally: &Tally) {
    let (Mishap::Kill(at) | Mishap::PowerCut(at) | Mishap::Meddle(at, _) | Mishap::Race(at, _)) =
        *mishap;
    let is_fatal = matches!(mishap, Mishap::Kill(_) | Mishap::PowerCut(_));
    let (struck, rival) = (Arc::new(AtomicBool::new(false)), Arc::new(Mutex::new(None)));
    let hook = {
        let (world, mishap) = (world.clone(), mishap.clone());
        let (struck, rival, calls) = (struck.clone(), rival.clone(), Mutex::new(0));
        move |operation: &str, path: &Path| {
            // Held during the mishap, so that the command's other threads pause too.
            let mut calls = calls.lock().unwrap();
            if is_reached(at, &mut calls, operation) {
                struck.store(true, SeqCst);
                world.tell(format!(
                    "  {mishap:?} before {operation} {}",
                    path.display()
                ));
                match &mishap {
                    Mishap::Meddle(_, acts) => acts.iter().for_each(|act| world.act(*act)),
                    Mishap::Race(_, other) => *rival.lock().unwrap() = Some(race(&world, *other)),
                    Mishap::Kill(_) | Mishap::PowerCut(_) => {}
                }
            }
            match is_fatal && struck.load(SeqCst) {
                true => Verdict::Fail,
                false => Verdict::Pass,
            }
        }
    };
    let _ = run(world, command, hook);
    if let Some(rival) = rival.lock().unwrap().take() {
        rival.join().unwrap();
    }
    if struck.load(SeqCst) {
        let (count, more) = match mishap {
            Mishap::Kill(_) => (&tally.kills, 1),
            Mishap::PowerCut(_) => (
                &tally.files_torn,
                world.unsynced.lose(&world.files.path("")),
            ),
            Mishap::Meddle(..) => (&tally.meddlings, 1),
            Mishap::Race(..) => (&tally.races, 1),
        };
        count.fetch_add(more, SeqCst);
    }
}

fn is_reached(at: At, calls: &mut usize, operation: &str) -> bool {
    match (at, operation) {
        (At::Call(at), _) | (At::Change(at), "rename" | "replace" | "remove") => {
            *calls += 1;
            *calls == at + 1
        }
        _ => false,
    }
}

/// Starts a command, and returns when it has ended or is waiting for a lock.
fn race(world: &Arc<World>, command: Command) -> JoinHandle<()> {
    let (world, (waiting, has_stopped)) = (world.clone(), mpsc::channel());
    let (ended, last_lock) = (waiting.clone(), Mutex::new(None::<PathBuf>));
    let hook = move |operation: &str, path: &Path| {
        let lock = (operation == "lock").then(|| path.to_path_buf());
        let before = std::mem::replace(&mut *last_lock.lock().unwrap(), lock.clone());
        if lock.is_some() && lock == before {
            let _ = waiting.send(());
        }
        Verdict::Pass
    };
    let rival = thread::spawn(move || {
        let _ = run(&world, command, hook);
        let _ = ended.send(());
    });
    // If the rival panics, the channel closes and joining it says so.
    let _ = has_stopped.recv();
    rival
}
