//! Words that name columns, units and trailers.

use std::collections::HashSet;
use std::sync::LazyLock;

/// Words that head columns far more often than they fill them.
const COLUMN_WORDS: &str = "\
    account action addr address age amount area author avg balance birth brand bytes category \
    channel city class client code color colour column comment comments company content cost count \
    country county created currency customer date datetime day department dept desc description \
    dest destination device district dst dstaddr dstport duration email employee end event field \
    file filename first firstname full gender group height host hostname hour id identifier idx \
    index interface ip item job key kind label lang language last lastname lat latitude length \
    level lng location lon longitude message method metric model month msg name no note \
    notes num number order origin owner packets path phone port postcode price priority product \
    protocol qty quantity rank rate rating reason region revenue role salary sample score sensor \
    service session sex size sku source species src srcaddr srcport start state station status \
    street subject summary surname tag tags target team temp temperature text time timestamp \
    title town ts type uid unit updated uri url user userid username uuid value variable version week \
    weight width year zip zipcode zone \
    adresse apellido betrag beschreibung cidade ciudad datum fecha jahr land nom nombre nome \
    nachname ort pays preis prix stadt ville vorname wert";

/// A phrase that ends in one of these is a name, whatever stands before.
const LAST_WORDS: &str = "code date number type";

const UNITS: &str = "\
    % a bar bytes c cm counts db deg degc degf degree degrees degrees_c degrees_east degrees_north \
    eur f ft g gb gbp gmt h hpa hz k kb kg khz km kn knots kpa kv kw kwh l lux m m2 m3 ma mb mbar \
    meters metres mg min ml mm mph ms mv mw nm ns ohm pa percent ph ppb ppm psi psu rad rpm s sec \
    seconds us usd utc v volts w wh";

const TRAILER_WORDS: &str = "\
    checksum count end eof footer grand record recordcount records row rowcount rows subtotal sum \
    summary total totals trailer trl";

const TOTAL_WORDS: &str = "\
    all checksum eof footer gesamt recordcount rowcount somme subtotal sum summary summe totaal \
    total totale totals trailer trl";

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// How plainly a cell is a column's name, in ascending order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    None,
    /// Spelled as columns are, like `home_club`.
    Identifier,
    /// Made of the words that columns have, like `id` or `First Name`.
    Name,
    /// An `id` or a `name`, which says enough for the column beside it too.
    Key,
}

pub fn likeness(cell: &[u8]) -> Likeness {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| COLUMN_WORDS.split(' ').collect());
    let fits = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-. ".contains(byte);
    if cell.len() > 64 || !cell.iter().all(fits) || cell.first().is_none_or(u8::is_ascii_digit) {
        return Likeness::None;
    }
    let words = words(cell);
    let Some(last) = words.last() else {
        return Likeness::None;
    };
    let is_numbered = cell.iter().any(u8::is_ascii_digit);
    let is_known = words.iter().all(|word| WORDS.contains(&word[..])) || has(LAST_WORDS, last);
    let is_snake = cell.contains(&b'_') && !cell.iter().any(|b| matches!(b, b'A'..=b'Z' | b' '));
    let is_compound = !cell.contains(&b' ') && WORDS.contains(&last[..]);
    // `user1` and `host_7` are values, and `col1` and Spark's `_c0` are not.
    if is_numbered && (cell.starts_with(b"_c") || has("col column field", last)) {
        Likeness::Name
    } else if is_numbered {
        Likeness::None
    } else if has("id name", last) {
        Likeness::Key
    } else if is_known {
        Likeness::Name
    } else if words.len() > 1 && (is_snake || is_compound) {
        Likeness::Identifier
    } else {
        Likeness::None
    }
}

/// The words of `snake_case`, `camelCase` or a phrase, in lower case.
fn words(cell: &[u8]) -> Vec<String> {
    let one_word = |a: &u8, b: &u8| {
        a.is_ascii_alphabetic()
            && b.is_ascii_alphabetic()
            && (a.is_ascii_uppercase() || b.is_ascii_lowercase())
    };
    let runs = cell.chunk_by(one_word);
    runs.filter(|run| run[0].is_ascii_alphabetic())
        .map(|run| String::from_utf8_lossy(run).to_ascii_lowercase())
        .collect()
}

/// Whether a cell is a unit of measure, such as `degC`, `m/s` or `[kg]`.
pub fn is_unit(cell: &[u8]) -> bool {
    match cell {
        [b'[', .., b']'] => return true,
        [b'(', inside @ .., b')'] => return is_unit(inside),
        _ => {}
    }
    let text = String::from_utf8_lossy(cell).to_lowercase();
    let mut factors = text.split(['/', ' ', '^']);
    factors.all(|factor| {
        let bare = factor.trim_start_matches(['°', 'µ', char::REPLACEMENT_CHARACTER]);
        has(UNITS, bare) || matches!(bare, "2" | "3") || (bare.is_empty() && !factor.is_empty())
    })
}

/// The first word of a row, in lower case, by which the trailers of different files are compared.
pub fn label(row: &[u8]) -> Option<String> {
    words(&row[..row.len().min(64)]).into_iter().next()
}

/// Whether a cell says that its row is a total, although the row is as wide as the rest.
pub fn is_total(cell: &[u8]) -> bool {
    let words = words(cell);
    let is_said = |word: &String| has(TOTAL_WORDS, word);
    words.iter().any(is_said) && words.iter().all(|w| is_said(w) || has(TRAILER_WORDS, w))
}

pub fn is_trailer_label(label: &str) -> bool {
    has(TRAILER_WORDS, label)
}
