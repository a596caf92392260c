//! What stands after an output's number.

use super::options::OutputNames;
use crate::format::{self, Format, Kind};
use crate::names;
use crate::plan::Target;

/// Whatever the user or the sources say, a name does not end as another format's or codec's would.
pub fn ending(options: &OutputNames, target: &Target, kind: &Kind) -> String {
    match (&target.affixes, &target.inherits, &options.suffix) {
        (Some((_, ending)), ..) => ending.clone(),
        (_, Some((extension, _)), _) if options.recompresses => {
            names::without_codec(extension) + &codec_extension(kind)
        }
        (_, Some((extension, _)), _) => extension.clone(),
        (.., Some(suffix)) => truthful(suffix, kind),
        _ => kind.extension(),
    }
}

/// Empty for a format that is compressed within.
fn codec_extension(kind: &Kind) -> String {
    let natural = kind.extension();
    natural[names::without_codec(&natural).len()..].to_owned()
}

/// `suffix` with its codec corrected, and with the right extension after one that misleads.
fn truthful(suffix: &str, kind: &Kind) -> String {
    let Some(dot) = suffix.find('.') else {
        return suffix.to_owned() + &kind.extension();
    };
    let bare = suffix[..dot].to_owned() + &names::without_codec(&suffix[dot..]);
    let claimed = format::guess(bare.as_ref(), &Default::default()).format;
    let last = bare
        .rsplit('.')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    let is_true = match claimed {
        Format::Text if last == "seq" => {
            !kind.format.merges_records() || kind.extension() == ".seq"
        }
        Format::Text => {
            !["7z", "br", "lzma", "lzo", "tar", "tgz", "xz", "zip"].contains(&&last[..])
        }
        _ if claimed.merges_records() => claimed == kind.format,
        Format::Jsonl if kind.format == Format::Json => true,
        // The user may know of plain text that it is a table or JSON.
        _ => claimed == kind.format || matches!(kind.format, Format::Text | Format::Raw),
    };
    match kind.format {
        _ if is_true => bare + &codec_extension(kind),
        Format::Text => bare + ".txt" + &codec_extension(kind),
        Format::Raw | Format::Har => bare + ".bin" + &codec_extension(kind),
        _ => bare + &kind.extension(),
    }
}
