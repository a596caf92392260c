//! `combiner flume`: an agent's file, translated into one watcher for each source.

mod escapes;
mod flow;
mod keys;
mod markers;
mod sink;
mod source;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

use clap::Args;
use combiner::{Event, HdfsOptions, Result, Stores, show};
use regex::Regex;

use super::properties::Properties;
use crate::cli::console::{Console, complain};
use crate::cli::flags::ErrorDirArgs;
use crate::cli::log::Log;
use crate::cli::watch::{self, DaemonArgs, FolderArgs};
use flow::Flow;
use keys::check_type;

#[derive(Args)]
pub struct FlumeArgs {
    /// The word that flume-ng takes here
    #[arg(value_parser = ["agent"], hide_possible_values = true, value_name = "agent")]
    _agent: Option<String>,
    /// The agent's name
    #[arg(short, long)]
    name: String,
    /// Its properties file
    #[arg(short = 'f', long, value_name = "FILE")]
    conf_file: PathBuf,
    /// Flume's own directory, which is not needed
    #[arg(short = 'c', long = "conf", value_name = "DIR", hide = true)]
    _conf: Option<PathBuf>,
    #[arg(long = "no-reload-conf", hide = true)]
    _no_reload: bool,
    #[command(flatten)]
    errors: ErrorDirArgs,
    #[command(flatten)]
    folder: FolderArgs,
    /// Show how the file was understood, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    common: DaemonArgs,
}

pub fn run(args: FlumeArgs, hdfs: HdfsOptions, console: &Console) -> Result<bool> {
    let mut file = Properties::read(&args.conf_file)?;
    file.expand(&format!("{}.", args.name), substitute)?;
    let flows = flows(&file, &args, &hdfs)?;
    let lines: Vec<_> = flows.iter().flat_map(|flow| flow.lines.clone()).collect();
    watch::explain(console, &lines)?;

    let paths: Vec<OsString> = flows
        .iter()
        .flat_map(|flow| flow.options.pack.selection.paths.clone())
        .collect();
    let log = Log::new(
        console,
        args.common.metrics_file.as_deref(),
        &paths,
        flows.len(),
    );
    let control = console.control_without_bar();
    let once = flows.iter().all(|flow| flow.options.pace.once);
    let follow = |index: usize, flow: &Flow| {
        let on_event = |event: Event| {
            if let (Event::Delivered(file), Some(markers)) = (&event, &flow.markers)
                && let Err(error) = markers.mark(*file)
            {
                complain("warning", error);
            }
            log.tell(index, event);
        };
        let end = combiner::watch(
            &flow.options,
            &Stores::new(flow.hdfs.clone()),
            &control,
            &on_event,
        );
        // An agent that has lost a source should be seen to fail.
        control.stop.fetch_or(end.is_err() && !once, Relaxed);
        end
    };
    let numbered = flows.iter().enumerate();
    let ends = match once {
        // Side by side, those that share a sink would find its lock taken.
        true => numbered.map(|(index, flow)| follow(index, flow)).collect(),
        false => std::thread::scope(|scope| {
            let start = |(index, flow)| scope.spawn(move || follow(index, flow));
            let threads: Vec<_> = numbered.map(start).collect();
            let ends = threads.into_iter().map(|thread| thread.join());
            ends.map(|end| end.expect("a watcher does not panic"))
                .collect()
        }),
    };
    log.conclude(ends, once, args.dry_run)
}

/// Fills in `${env:NAME}` and `${NAME}`, with any default after `:-`.
fn substitute(value: &str) -> Result<String, String> {
    let reference =
        Regex::new(r"\$\{(?:env:)?([^}]*?)(?::-([^}]*))?\}").expect("the regex is valid");
    let mut unset = None;
    let filled = reference.replace_all(value, |found: &regex::Captures| {
        let default = found.get(2).map(|default| default.as_str().to_owned());
        let value = std::env::var(&found[1]).ok().or(default);
        value.unwrap_or_else(|| unset.insert(found[1].to_owned()).clone())
    });
    match unset {
        Some(name) => Err(format!("the environment has no {}", show::name(name))),
        None => Ok(filled.into()),
    }
}

fn flows(file: &Properties, args: &FlumeArgs, hdfs: &HdfsOptions) -> Result<Vec<Flow>> {
    let agent = &args.name;
    let components = |kind: &str| {
        let names = file.require(&format!("{agent}.{kind}"))?.split_whitespace();
        Result::<Vec<_>>::Ok(
            names
                .map(|name| format!("{agent}.{kind}.{name}."))
                .collect(),
        )
    };
    if file.get(&format!("{agent}.sources")).is_none() {
        let agents: Vec<_> = file
            .keys("")
            .filter_map(|key| key.strip_suffix(".sources"))
            .collect();
        let cause = format!(
            "it is missing; the agents in this file are: {}",
            show::name(agents.join(", "))
        );
        return Err(file.fault(&format!("{agent}.sources"), cause));
    }
    let (sources, sinks) = (components("sources")?, components("sinks")?);
    sources
        .iter()
        .try_for_each(|at| check_type(file, at, "spooldir", "SpoolDirectorySource"))?;
    sinks
        .iter()
        .try_for_each(|at| check_type(file, at, "hdfs", "HDFSEventSink"))?;

    let mut flows = Vec::new();
    for source in &sources {
        let key = format!("{source}channels");
        let channel = file.require(&key)?;
        if channel.contains(char::is_whitespace) {
            return Err(file.fault(
                &key,
                "a source that feeds several channels is not supported",
            ));
        }
        let mut takers = sinks
            .iter()
            .filter(|sink| file.get(&format!("{sink}channel")) == Some(channel));
        let sink = takers
            .next()
            .ok_or_else(|| file.fault(&key, "no sink takes from this channel"))?;
        let mut flow = Flow {
            hdfs: hdfs.clone(),
            ..Flow::default()
        };
        let name = |at: &str| at.split('.').nth_back(1).unwrap_or_default().to_owned();
        flow.lines
            .push(format!("{} -> {}", name(source), name(sink)));
        flow.options.pace = args.common.pace.pace(None, None);
        let headers = source::translate(file, source, &mut flow)?;
        sink::translate(file, sink, &headers, &mut flow)?;
        flow.lines.extend(
            takers.map(|other| format!("  {} shares the channel, and gets nothing", name(other))),
        );
        if let Some(key) = file.unread(source).chain(file.unread(sink)).next() {
            return Err(file.fault(key, "this key is not supported, and might change the data"));
        }
        flow.options.pack.error_dir = args.errors.error_dir.clone();
        flow.options.pace.poll = args.folder.poll.unwrap_or(flow.options.pace.poll);
        args.common.apply(&mut flow.options.pack, args.dry_run);
        flows.push(flow);
    }
    Ok(flows)
}
