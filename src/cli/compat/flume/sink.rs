//! The keys of an HDFS sink.

use std::time::Duration;

use combiner::{Clock, Codec, EventValue, Naming, Result, Size, show};
use jiff::Unit;

use super::escapes::{self, Headers};
use super::flow::Flow;
use super::keys::ignore;
use crate::cli::compat::properties::Properties;
use crate::cli::values::time_zone;

const TUNING: &str = "batchSize maxOpenFiles callTimeout threadsPoolSize rollTimerPoolSize closeTries \
    retryInterval minBlockReplicas inUsePrefix inUseSuffix emptyInUseSuffix useLocalTimeStamp \
    useRawLocalFileSystem txnEventMax";
const DEFAULT_SIZE: u64 = 128 << 20;

pub fn translate(file: &Properties, at: &str, headers: &Headers, flow: &mut Flow) -> Result<()> {
    file.choice(&format!("{at}serializer"), &[("TEXT", ())])?;
    file.choice(&format!("{at}serializer.appendNewline"), &[("true", ())])?;
    let at = &format!("{at}hdfs.");
    let key = |name: &str| format!("{at}{name}");
    ignore(file, at, TUNING);

    let path = file.require(&key("path"))?;
    let pattern = |name: &str| file.parse(&key(name), |text| escapes::translate(text, headers));
    let output = pattern("path")?.unwrap_or_default();
    // To Hadoop, a path with no scheme is on the default file system.
    let has_scheme = output
        .split('/')
        .next()
        .is_some_and(|first| first.ends_with(':'));
    let output = if has_scheme {
        output
    } else {
        on_default_file_system(&output, flow).map_err(|cause| file.fault(&key("path"), cause))?
    };
    let (codec, kind) = format(file, at, flow)?;
    let suffix = file.get(&key("fileSuffix")).unwrap_or_default();
    // Readers choose a text file's codec by its name, so that is added even after a suffix.
    let needs_extension =
        suffix.is_empty() || (kind == "text" && !suffix.ends_with(codec.extension()));
    let suffix = [
        suffix,
        if needs_extension {
            codec.extension()
        } else {
            ""
        },
    ]
    .concat();
    let prefix = file.get(&key("filePrefix")).unwrap_or("FlumeData");
    let scheme = if has_scheme {
        ""
    } else {
        &output[..=output.find(':').unwrap_or(0)]
    };
    flow.lines.push(format!(
        "  writes {scheme}{}/{prefix}.N{suffix} as {kind}, compression {codec}",
        path.trim_end_matches('/')
    ));
    flow.options.pack.output = Some(output.into());
    let prefix = pattern("filePrefix")?.unwrap_or(prefix.into()) + ".";
    flow.options.naming = Some(Naming { prefix, suffix });
    flow.options.clock = clock(file, at)?;

    match (
        file.get(&key("kerberosPrincipal")),
        file.get(&key("kerberosKeytab")),
    ) {
        (None, None) => {}
        _ => {
            let principal = file.require(&key("kerberosPrincipal"))?;
            let host = rustix::system::uname()
                .nodename()
                .to_string_lossy()
                .to_lowercase();
            let principal = principal.replace("/_HOST", &format!("/{host}"));
            flow.lines.push(format!("  logs in as {principal}"));
            flow.hdfs.principal = Some(principal);
            flow.hdfs.keytab = Some(file.require(&key("kerberosKeytab"))?.into());
        }
    }
    roll(file, at, flow)
}

fn on_default_file_system(path: &str, flow: &Flow) -> Result<String, String> {
    if !path.starts_with('/') {
        return Err("give an absolute path or a URI".into());
    }
    let default = flow
        .hdfs
        .default_file_system()
        .map_err(|error| error.to_string())?;
    Ok(format!(
        "{}{path}",
        default
            .as_deref()
            .unwrap_or("file://")
            .trim_end_matches('/')
    ))
}

fn format(file: &Properties, at: &str, flow: &mut Flow) -> Result<(Codec, &'static str)> {
    let key = |name: &str| format!("{at}{name}");
    let codec = file.codec(&key("codeC"))?;
    let values = [("Writable", EventValue::Bytes), ("Text", EventValue::Text)];
    let value = file.choice(&key("writeFormat"), &values)?;
    let types = [
        ("SequenceFile", None),
        ("DataStream", Some(false)),
        ("CompressedStream", Some(true)),
    ];
    let (sequence, kind) = match (file.choice(&key("fileType"), &types)?, value) {
        (None, EventValue::Bytes) => (
            Some(value),
            "a SequenceFile of LongWritable and BytesWritable",
        ),
        (None, EventValue::Text) => (Some(value), "a SequenceFile of LongWritable and Text"),
        (Some(compressed), _) if compressed == codec.is_some() => (None, "text"),
        (Some(true), _) => return Err(file.fault(&key("fileType"), "it needs hdfs.codeC")),
        (Some(false), _) => {
            return Err(file.fault(
                &key("codeC"),
                "DataStream takes no codec; give CompressedStream",
            ));
        }
    };
    let formats = &mut flow.options.pack.formats;
    formats.compress = codec;
    (formats.events.iter_mut()).for_each(|events| events.sequence = sequence);
    Ok((codec.unwrap_or_default(), kind))
}

fn clock(file: &Properties, at: &str) -> Result<Clock> {
    let key = |name: &str| format!("{at}{name}");
    let units = [
        ("second", (Unit::Second, 60)),
        ("minute", (Unit::Minute, 60)),
        ("hour", (Unit::Hour, 24)),
    ];
    let (unit, most) = file.choice(&key("roundUnit"), &units)?;
    let step = file.parse(&key("roundValue"), |text| {
        let step = text.parse().ok().filter(|step| (1..=most).contains(step));
        step.ok_or_else(|| format!("give 1 to {most}"))
    })?;
    let mut clock = Clock::default();
    clock.at_delivery = true;
    clock.zone = file.parse(&key("timeZone"), time_zone)?;
    clock.round = file
        .flag(&key("round"))?
        .then_some((unit, step.unwrap_or(1)));
    Ok(clock)
}

/// Zero turns a trigger off, but an output must still close at some size and after some time.
fn roll(file: &Properties, at: &str, flow: &mut Flow) -> Result<()> {
    let positive = |name: &str| {
        Result::<_>::Ok(
            file.number::<u64>(&format!("{at}{name}"))?
                .filter(|&n| n > 0),
        )
    };
    let (size, lines) = (positive("rollSize")?, positive("rollCount")?);
    let wait = positive("rollInterval")?.or(positive("idleTimeout")?);
    let options = &mut flow.options;
    let bytes = size.unwrap_or(DEFAULT_SIZE).min(1 << 50);
    options.pack.size = Some(Size::Bytes(bytes));
    options.pack.ordered = true;
    options.pace.max_wait = wait.map_or(options.pace.max_wait, Duration::from_secs);
    for events in options.pack.formats.events.iter_mut() {
        (events.most_bytes, events.most_lines) = (bytes, lines);
    }
    let ours = |set: bool, key: &str| match set {
        true => String::new(),
        false => format!(" (combiner's default, as {key} is unset or 0)"),
    };
    flow.lines.push(format!(
        "  rolls at {}{}",
        show::size(bytes),
        ours(size.is_some(), "rollSize")
    ));
    flow.lines
        .extend(lines.map(|lines| format!("  rolls at {}", show::count(lines, "line"))));
    let waited = show::duration(options.pace.max_wait);
    flow.lines.push(format!(
        "  rolls after {waited}{}",
        ours(wait.is_some(), "rollInterval")
    ));
    Ok(())
}
