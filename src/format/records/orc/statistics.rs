//! Adding up the statistics of stripes. What is not known for every stripe is not claimed.

use bytes::Bytes;

use super::proto::{
    Binaries, Booleans, Collections, Decimals, Doubles, Integers, Statistics, Strings, Timestamps,
};

/// The statistics of each column over some stripes.
#[derive(Clone, Default)]
pub enum Totals {
    #[default]
    NoStripes,
    Known(Vec<Statistics>),
    Unknown,
}

impl Totals {
    pub fn add(&mut self, other: &Self) {
        match (&mut *self, other) {
            (_, Self::NoStripes) => {}
            (Self::NoStripes, _) => *self = other.clone(),
            (Self::Known(ours), Self::Known(theirs)) if ours.len() == theirs.len() => {
                (ours.iter_mut().zip(theirs)).for_each(|(a, b)| *a = column(a, b));
            }
            _ => *self = Self::Unknown,
        }
    }
}

fn both<T, U>(a: &Option<T>, b: &Option<T>, merge: impl Fn(&T, &T) -> Option<U>) -> Option<U> {
    merge(a.as_ref()?, b.as_ref()?)
}

fn column(a: &Statistics, b: &Statistics) -> Statistics {
    let ranges = match (a.values, b.values) {
        (_, Some(0)) => a.clone(),
        (Some(0), _) => b.clone(),
        _ => Statistics {
            integers: both(&a.integers, &b.integers, integers),
            doubles: both(&a.doubles, &b.doubles, doubles),
            strings: both(&a.strings, &b.strings, strings),
            booleans: both(&a.booleans, &b.booleans, booleans),
            decimals: both(&a.decimals, &b.decimals, decimals),
            dates: both(&a.dates, &b.dates, integers),
            binaries: both(&a.binaries, &b.binaries, binaries),
            timestamps: both(&a.timestamps, &b.timestamps, timestamps),
            collections: both(&a.collections, &b.collections, collections),
            ..Statistics::default()
        },
    };
    Statistics {
        values: both(&a.values, &b.values, |a, b| a.checked_add(*b)),
        // Readers take a missing flag to mean that there may be nulls.
        has_null: Some(a.has_null != Some(false) || b.has_null != Some(false)),
        bytes_on_disk: both(&a.bytes_on_disk, &b.bytes_on_disk, |a, b| a.checked_add(*b)),
        ..ranges
    }
}

fn sum(a: Option<i64>, b: Option<i64>) -> Option<i64> {
    a?.checked_add(b?)
}

fn integers(a: &Integers, b: &Integers) -> Option<Integers> {
    Some(Integers {
        min: Some(a.min?.min(b.min?)),
        max: Some(a.max?.max(b.max?)),
        sum: sum(a.sum, b.sum),
    })
}

fn doubles(a: &Doubles, b: &Doubles) -> Option<Doubles> {
    // Spark ranks NaN highest. A stripe that starts with it has no known minimum, and readers that
    // prune see that from the maximum and the sum.
    let greatest = |a: f64, b: f64| if b.is_nan() || b > a { b } else { a };
    Some(Doubles {
        min: Some(a.min?.min(b.min?)),
        max: Some(greatest(a.max?, b.max?)),
        sum: both(&a.sum, &b.sum, |a, b| Some(a + b)),
    })
}

fn strings(a: &Strings, b: &Strings) -> Option<Strings> {
    fn bound<'a>(exact: &'a Option<Bytes>, cut: &'a Option<Bytes>) -> Option<&'a Bytes> {
        cut.as_ref().or(exact.as_ref())
    }
    let a_is_least = bound(&a.min, &a.lower_bound)? <= bound(&b.min, &b.lower_bound)?;
    let a_is_greatest = bound(&a.max, &a.upper_bound)? >= bound(&b.max, &b.upper_bound)?;
    let least = if a_is_least { a } else { b };
    let greatest = if a_is_greatest { a } else { b };
    Some(Strings {
        min: least.min.clone(),
        lower_bound: least.lower_bound.clone(),
        max: greatest.max.clone(),
        upper_bound: greatest.upper_bound.clone(),
        sum: sum(a.sum, b.sum),
    })
}

fn booleans(a: &Booleans, b: &Booleans) -> Option<Booleans> {
    let trues = vec![a.trues.first()?.checked_add(*b.trues.first()?)?];
    Some(Booleans { trues })
}

fn binaries(a: &Binaries, b: &Binaries) -> Option<Binaries> {
    let sum = sum(a.sum, b.sum);
    Some(Binaries { sum })
}

fn timestamps(a: &Timestamps, b: &Timestamps) -> Option<Timestamps> {
    let min = |of: &Timestamps| Some((of.min_millis?, of.min_nanos.unwrap_or(1)));
    let max = |of: &Timestamps| Some((of.max_millis?, of.max_nanos.unwrap_or(1_000_000)));
    let least = if min(a)? <= min(b)? { a } else { b };
    let greatest = if max(a)? >= max(b)? { a } else { b };
    Some(Timestamps {
        min_millis: least.min_millis,
        min_nanos: least.min_nanos,
        ..*greatest
    })
}

fn collections(a: &Collections, b: &Collections) -> Option<Collections> {
    Some(Collections {
        min: Some(a.min?.min(b.min?)),
        max: Some(a.max?.max(b.max?)),
        sum: both(&a.sum, &b.sum, |a, b| a.checked_add(*b)),
    })
}

fn decimals(a: &Decimals, b: &Decimals) -> Option<Decimals> {
    let (a_min, b_min, _) = aligned(&a.min, &b.min)?;
    let (a_max, b_max, _) = aligned(&a.max, &b.max)?;
    Some(Decimals {
        min: if a_min <= b_min { a } else { b }.min.clone(),
        max: if a_max >= b_max { a } else { b }.max.clone(),
        sum: aligned(&a.sum, &b.sum).and_then(|(a, b, scale)| spell(a.checked_add(b)?, scale)),
    })
}

/// Two decimals as integers of one scale, and that scale.
fn aligned(a: &Option<String>, b: &Option<String>) -> Option<(i128, i128, usize)> {
    let [a, b] = [a.as_ref()?, b.as_ref()?].map(|text| text.split_once('.').unwrap_or((text, "")));
    let scale = Some(a.1.len().max(b.1.len())).filter(|scale| *scale <= 38)?;
    let scaled = |(whole, fraction)| format!("{whole}{fraction:0<scale$}").parse().ok();
    Some((scaled(a)?, scaled(b)?, scale))
}

/// A decimal as text, if it has at most the 38 digits that ORC allows.
fn spell(scaled: i128, scale: usize) -> Option<String> {
    let sign = if scaled < 0 { "-" } else { "" };
    let digits = format!("{:01$}", scaled.unsigned_abs(), scale + 1);
    let (whole, fraction) = digits.split_at(digits.len() - scale);
    let point = if scale > 0 { "." } else { "" };
    (scaled.unsigned_abs() < 10u128.pow(38)).then(|| format!("{sign}{whole}{point}{fraction}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimals_compare_and_add_as_numbers() {
        let of = |texts: [&str; 3]| {
            let [min, max, sum] = texts.map(|text| Some(text.to_owned()));
            Decimals { min, max, sum }
        };
        let merged = decimals(&of(["-0.5", "9.75", "-1"]), &of(["-0.25", "10", "0.95"]));
        assert_eq!(merged, Some(of(["-0.5", "10", "-0.05"])));
    }

    #[test]
    fn a_sum_that_overflows_is_not_claimed() {
        let [min, max, sum] = [Some(i64::MAX); 3];
        let high = Integers { min, max, sum };
        let sum = None;
        assert_eq!(integers(&high, &high), Some(Integers { min, max, sum }));
    }
}
