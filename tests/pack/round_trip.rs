use combiner::{Codec, Control, ExtractTo, PackOptions, Size, Stores};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::intercept::{Verdict, intercepted};
use crate::*;

fn content() -> impl Strategy<Value = Vec<u8>> {
    let text = "([a-z ]{0,12}(\n|\r\n)){0,40}[a-z]{0,3}".prop_map(String::into_bytes);
    let binary = "\0[\0a\n]{0,15}".prop_map(String::into_bytes);
    prop_oneof![4 => text, 1 => binary, 1 => Just(Vec::new())]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_packed_stays_under_the_cap_and_extracts_exactly(
        files in prop::collection::btree_map("(d/|k=1/)?[a-c]{1,2}[0-9]{1,2}", content(), 1..25),
        cap in 16..600u64,
        ordered: bool,
        gzip: bool,
    ) {
        let (s, control) = (Scratch::new(), Control::default());
        let stores = intercepted(Stores::default(), |_, _| Verdict::Pass);
        for (name, content) in &files {
            s.write(format!("in/{name}"), content);
        }
        let cap = if gzip { cap + 64 } else { cap };
        let mut options = PackOptions::default();
        options.selection.paths = vec![s.path("in").into()];
        options.selection.recursive = true;
        options.output = Some(s.path("out").into());
        options.formats.compress = gzip.then_some(Codec::Gzip);
        (options.size, options.ordered) = (Some(Size::Bytes(cap)), ordered);

        let summary = combiner::pack(&options, &stores, &control)?;
        prop_assert!(summary.succeeded(), "{:?}", summary);
        prop_assume!(summary.packed > 0);
        prop_assert!(s.visible("out").values().all(|output| output.len() as u64 <= cap));
        prop_assert_eq!(combiner::pack(&options, &stores, &control)?.already_packed, summary.packed);
        combiner::list(s.path("out"), &[], &stores, &control, |listed| {
            assert!(listed.whole || listed.size > cap || gzip, "{listed:?} fits, and was cut");
            Ok(())
        })?;
        let back = s.path("back");
        combiner::extract(s.path("out"), &[], ExtractTo::Dir(back.as_ref()), &stores, &control)?;
        // An empty file with no other to share an output with is skipped.
        let (back, mut packed) = (s.tree("back"), s.tree("in"));
        packed.retain(|path, content| !content.is_empty() || back.contains_key(path));
        prop_assert_eq!(packed.len() as u64, summary.packed);
        prop_assert_eq!(back, packed);
    }
}
