//! Turning `-size` into the `--size` that clap knows, and catching what a shell or a web page did
//! to the command line.

use std::ffi::OsString;

use clap::Command;
use combiner::show;

/// Hyphens, figure dash, en dash, em dash, horizontal bar and minus sign.
const TYPOGRAPHIC_DASHES: [char; 7] = ['‐', '‑', '‒', '–', '—', '―', '−'];
const TYPOGRAPHIC_QUOTES: [char; 3] = ['“', '„', '‘'];
const GLOB_FLAGS: [&str; 3] = ["path", "name", "exclude"];

pub fn rewrite(
    arguments: impl IntoIterator<Item = OsString>,
    top: &Command,
) -> Result<Vec<OsString>, String> {
    let mut arguments: Vec<_> = arguments.into_iter().collect();
    // Habits from other tools. Packing is the bare command, and help is a flag.
    if arguments.get(1).is_some_and(|word| word == "help") {
        arguments.remove(1);
        arguments.push("--help".into());
    }
    if arguments.get(1).is_some_and(|word| word == "pack") {
        arguments.remove(1);
    }
    let subcommand = arguments.get(1).and_then(|name| top.find_subcommand(name));
    let command = subcommand.unwrap_or(top);
    let globals = top.get_arguments().filter(|flag| flag.is_global_set());
    let flags: Vec<_> = command.get_arguments().chain(globals).collect();
    let takes_positionals = command.get_positionals().next().is_some();

    let mut after_glob = None;
    let mut rest = arguments
        .iter_mut()
        .skip(1 + usize::from(subcommand.is_some()));
    while let Some(argument) = rest.next() {
        let text = argument.to_string_lossy().into_owned();
        let name = text
            .trim_start_matches('-')
            .split('=')
            .next()
            .unwrap_or_default();
        if text == "--" {
            break;
        } else if text.starts_with(TYPOGRAPHIC_DASHES) || name.starts_with(TYPOGRAPHIC_DASHES) {
            return Err(format!(
                "'{}' starts with a typographic dash, as pasted from a web page; type a plain -",
                show::name(argument)
            ));
        } else if !text.starts_with('-') || text == "-" {
            let Some(flag) = after_glob.filter(|_| !takes_positionals) else {
                continue;
            };
            return Err(format!(
                "unexpected '{}' after -{flag}: the shell has probably expanded a glob; \
                 quote it, as in -{flag} \"*.log\"",
                show::name(argument)
            ));
        }

        let is_short = |c| flags.iter().find(|flag| flag.get_short() == Some(c));
        let long = flags.iter().find(|flag| flag.get_long() == Some(name));
        let first_short = name.chars().next().and_then(is_short);
        let is_cluster = first_short.is_some_and(|flag| flag.get_action().takes_values())
            || name.chars().all(|c| is_short(c).is_some());
        let is_word = name.len() > 1 && name.starts_with(|c: char| c.is_ascii_alphabetic());
        // DistCp's `-pugp` is a flag with an optional value, which clap wants as `-p=ugp`.
        let attached = first_short.is_some_and(|flag| flag.is_require_equals_set());
        if attached && is_word && long.is_none() && !text.starts_with("--") && !text.contains('=') {
            *argument = format!("-{}={}", &name[..1], &name[1..]).into();
        } else if !text.starts_with("--") && is_word && (long.is_some() || !is_cluster) {
            *argument = ["-".as_ref(), &**argument].into_iter().collect();
        }

        let flag = long.or(first_short.filter(|_| name.len() == 1));
        after_glob = GLOB_FLAGS.into_iter().find(|&glob| glob == name);
        let needs_value = flag.is_some_and(|flag| {
            flag.get_action().takes_values()
                && flag.get_num_args().is_none_or(|n| n.min_values() > 0)
        });
        let value = (needs_value && !text.contains('='))
            .then(|| rest.next())
            .flatten();
        if let Some(value) = value
            .filter(|v| v.to_string_lossy().starts_with(TYPOGRAPHIC_QUOTES) && after_glob.is_some())
        {
            return Err(format!(
                "{} has typographic quotes, as pasted from a web page; type plain ones",
                show::name(value)
            ));
        }
    }
    Ok(arguments)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    fn rewrite(line: &str) -> Result<String, String> {
        let arguments = line.split(' ').map(Into::into);
        let rewritten = super::rewrite(arguments, &super::super::Cli::command())?;
        Ok(rewritten.join(" ".as_ref()).into_string().unwrap())
    }

    #[test]
    fn long_flags_gain_a_dash_and_values_never_change() {
        for (typed, parsed) in [
            ("c -size 64 -path=in -a", "c --size 64 --path=in -a"),
            (
                "c -name -size -aq -Dk=v -D k=v",
                "c --name -size -aq -Dk=v -D k=v",
            ),
            ("c pack -path pack", "c --path pack"),
            ("c help copy", "c copy --help"),
            ("c help pack", "c --help"),
            ("c -help -sizee 1", "c --help --sizee 1"),
            (
                "c extract out -name x -to - -- -json",
                "c extract out --name x --to - -- -json",
            ),
        ] {
            assert_eq!(rewrite(typed).unwrap(), parsed);
        }
    }

    #[test]
    fn what_a_shell_or_a_web_page_did_is_named() {
        assert!(
            rewrite("c -name a.log b.log")
                .unwrap_err()
                .contains("quote it")
        );
        assert!(
            rewrite("c –size 64")
                .unwrap_err()
                .contains("typographic dash")
        );
        assert!(
            rewrite("c -name “*.log”")
                .unwrap_err()
                .contains("typographic quotes")
        );
    }
}
