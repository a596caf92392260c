//! Flume's escapes, spelled as the library's.

use std::collections::HashMap;

/// The pattern that gives each header that events would have.
pub type Headers = HashMap<String, &'static str>;

pub const MILLISECONDS: &str = "%s%3f";

pub fn translate(text: &str, headers: &Headers) -> Result<String, String> {
    let (mut pattern, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('%') {
        pattern += before;
        let length = match after.chars().next() {
            Some('{') => after.find('}').map(|end| end + 1),
            Some('[') => after.find(']').map(|end| end + 1),
            first => first.map(char::len_utf8),
        };
        let escape;
        (escape, rest) = after.split_at(length.ok_or("it ends in the middle of an escape")?);
        pattern += &one(escape, headers)?;
    }
    Ok(pattern + rest)
}

fn one(escape: &str, headers: &Headers) -> Result<String, String> {
    let pattern = match escape {
        "n" => "%-m",
        "e" => "%-d",
        "k" => "%-H",
        "l" => "%-I",
        "t" => MILLISECONDS,
        "c" => "%a %b %-d %H:%M:%S %Y",
        "D" => "%m/%d/%y",
        "[localhost]" => return Ok(rustix::system::uname().nodename().to_string_lossy().into()),
        _ if escape.len() == 1 && "YymdHMSIpjzaAbBs%".contains(escape) => {
            return Ok(format!("%{escape}"));
        }
        _ => match escape
            .strip_prefix('{')
            .and_then(|name| name.strip_suffix('}'))
        {
            Some(name) => headers
                .get(name)
                .ok_or_else(|| format!("nothing sets the header of %{escape}"))?,
            None => return Err(format!("the escape %{escape} is not supported")),
        },
    };
    Ok(pattern.into())
}
