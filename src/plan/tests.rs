use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const MB: u64 = 1 << 20;

fn limits(cap: u64, ordered: bool) -> Limits {
    let cuts = true;
    Limits { cap, ordered, cuts }
}

fn log_normal(count: usize, median: f64) -> Vec<u64> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut size = || {
        let normal = (0..12).map(|_| rng.f64()).sum::<f64>() - 6.0;
        ((median * normal.exp()) as u64).min(64 * MB)
    };
    (0..count).map(|_| size()).collect()
}

#[test]
fn three_size_mixes_pack_within_one_percent_of_the_lower_bound() {
    let mut rng = fastrand::Rng::with_seed(2);
    let uniform = (0..2000).map(|_| rng.u64(MB..48 * MB)).collect();
    for sizes in [
        log_normal(200_000, 9937.0),
        log_normal(5000, 3.0 * MB as f64),
        uniform,
    ] {
        let bound = sizes.iter().sum::<u64>().div_ceil(64 * MB);
        let outputs = divide(&sizes, TERMINATOR, limits(64 * MB, false)).outputs;
        assert!(
            outputs * 100 <= bound * 101,
            "{outputs} outputs for a bound of {bound}"
        );
    }
}

#[test]
fn files_that_fit_exactly_fit() {
    for (files, outputs) in [(64, 1), (65, 2), (128, 2)] {
        let packing = divide(&vec![MB; files], TERMINATOR, limits(64 * MB, false));
        assert_eq!(packing.outputs, outputs);
    }
}

#[test]
fn a_year_of_nightly_compaction_rewrites_little_and_leaves_few_files() {
    let mut rng = fastrand::Rng::with_seed(3);
    let (mut files, mut fed, mut written) = (Vec::new(), 0, 0);
    for _ in 0..365 {
        for _ in 0..rng.usize(1..40) {
            files.push((rng.u64(1..20_000), false));
            fed += files[files.len() - 1].0;
        }
        let taken = worth_compacting(&files, 128 * MB);
        let merged: u64 = taken.iter().rev().map(|&index| files.remove(index).0).sum();
        files.extend((merged > 0).then_some((merged, true)));
        written += merged;
        assert!(files.len() <= 8, "{files:?}");
        assert_eq!(worth_compacting(&files, 128 * MB), [0; 0]);
    }
    assert!(written < 7 * fed, "{written} bytes written for {fed}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_file_is_in_one_bin_under_the_cap_and_in_order(
        sizes in prop::collection::vec(0..300u64, 1..60),
        cap in 1..400u64,
        ordered: bool,
    ) {
        let packing = divide(&sizes, TERMINATOR, limits(cap, ordered));
        let mut all = packing.bins.concat();
        let in_order = Sizes { sizes: &sizes, cap, padding: 0, cuts: true }.next_fit();
        prop_assert!(all.is_sorted() || (!ordered && packing.outputs < in_order.outputs));
        all.sort_unstable();
        prop_assert_eq!(all, (0..sizes.len() as u32).collect::<Vec<_>>());
        for bin in packing.bins.iter().filter(|_| packing.bins.len() > 1) {
            let sizes = || bin.iter().map(|&i| sizes[i as usize]);
            prop_assert!(bin.is_sorted());
            prop_assert!(sizes().sum::<u64>() <= cap || sizes().any(|size| size > cap));
        }
    }
}
