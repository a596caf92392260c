//! The same jobs as the command lines do, through the library.

use std::time::Duration;

use combiner::{Control, CopyOptions, ExtractTo, PackOptions, Size, Sources, Stores};
use combiner::{SurveyOptions, WatchOptions};

pub fn pack_command(input: &str, output: &str) -> String {
    format!("combiner -size 64 -path {input} -opath {output} -a -q")
}

fn pack_options(input: &str, output: &str) -> PackOptions {
    let mut options = PackOptions::default();
    options.selection.paths = vec![input.into()];
    options.selection.recursive = true;
    (options.output, options.size) = (Some(output.into()), Some(Size::Bytes(64 << 20)));
    options
}

/// Each call must succeed.
#[derive(Default)]
pub struct Library {
    pub stores: Stores,
    pub control: Control,
}

impl Library {
    /// The job of [`pack_command`].
    pub fn pack(&self, input: &str, output: &str) {
        self.pack_with(input, output, |_| {});
    }

    pub fn pack_with(&self, input: &str, output: &str, adjust: impl Fn(&mut PackOptions)) {
        let mut options = pack_options(input, output);
        adjust(&mut options);
        let summary = combiner::pack(&options, &self.stores, &self.control);
        assert!(summary.unwrap().succeeded());
    }

    pub fn compact(&self, table: &str) {
        self.pack_with(table, table, |options| {
            (options.in_place, options.output, options.size) = (true, None, None);
            options.sources = Some(combiner::Sources::Delete);
        });
    }

    pub fn survey(&self, path: &str) {
        let mut options = SurveyOptions::default();
        options.selection = pack_options(path, path).selection;
        combiner::survey(&options, &self.stores, &self.control).unwrap();
    }

    pub fn verify(&self, packed: &str) {
        let verified = combiner::verify(packed, &self.stores, &self.control);
        assert!(verified.unwrap().damaged.is_empty());
    }

    pub fn list(&self, packed: &str) {
        combiner::list(packed, &[], &self.stores, &self.control, |_| Ok(())).unwrap();
    }

    /// Into `out`.
    pub fn extract(&self, packed: &str, names: &[String]) {
        let to = ExtractTo::Dir("out".as_ref());
        let extracted = combiner::extract(packed, names, to, &self.stores, &self.control);
        assert!(extracted.is_ok_and(|done| done.files > 0 && done.failed.is_empty()));
    }

    pub fn copy(&self, source: &str, target: &str) {
        let mut options = CopyOptions::default();
        options.sources = vec![source.into()];
        options.target = target.into();
        let summary = combiner::copy(&options, &self.stores, &self.control);
        assert!(summary.unwrap().succeeded());
    }

    /// Delivers what is in `input`, and deletes it.
    pub fn drain(&self, input: &str, output: &str) {
        let mut options = WatchOptions::default();
        options.pack = pack_options(input, output);
        options.pack.sources = Some(Sources::Delete);
        (options.pace.once, options.pace.settle) = (true, Duration::ZERO);
        let backlog = combiner::watch(&options, &self.stores, &self.control, &|_| {});
        assert_eq!(backlog.unwrap().files, 0);
    }
}
