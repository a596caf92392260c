//! Holds every backend to the `Storage` contract, with one set of cases.

#[path = "support/cluster.rs"]
mod cluster;

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use bytes::Bytes;
use combiner::storage::{
    Attributes, Blocks, DirEntry, Fetched, FileKind, FileRef, Stat, Storage, Stores, Version,
    Visitor, Writer,
};
use combiner::{ErrorKind, Result};

macro_rules! for_each_backend {
    ($($case:ident,)*) => {
        mod local {$(
            #[test]
            fn $case() {
                super::$case(&super::Scratch::local());
            }
        )*}
        mod hdfs {$(
            #[test]
            #[ignore = "needs Java and Maven"]
            fn $case() {
                super::$case(&super::Scratch::hdfs());
            }
        )*}
    };
}

for_each_backend! {
    a_path_has_one_spelling,
    a_file_reads_back_however_it_was_chunked,
    ranges_are_exact_in_any_order,
    a_file_is_private_until_it_is_finished,
    creating_needs_a_free_name_in_an_existing_directory,
    what_is_missing_is_not_found_by_name,
    a_listing_has_every_entry_once,
    a_batch_of_reads_has_a_result_for_each_file,
    a_file_that_changed_since_its_listing_is_not_read,
    an_open_file_shows_its_writer,
    one_troubled_file_among_many_is_told_apart,
    a_rename_keeps_the_file_and_never_replaces,
    of_racing_renames_one_wins,
    replace_takes_over_a_name,
    removing_spares_a_directory_with_content,
    attributes_change_only_what_is_given,
    a_lock_has_one_holder_at_a_time,
    of_racing_lockers_one_wins,
}

/// An empty directory on some backend.
struct Scratch {
    storage: Arc<dyn Storage>,
    dir: PathBuf,
    local: Option<tempfile::TempDir>,
}

impl Scratch {
    fn local() -> Self {
        let local = tempfile::tempdir().unwrap();
        let place = Stores::default().locate(local.path()).unwrap();
        Self {
            storage: place.storage,
            dir: place.path,
            local: Some(local),
        }
    }

    fn hdfs() -> Self {
        let cluster = cluster::shared();
        let stores = Stores::new(cluster.options());
        let place = stores
            .locate(format!("hdfs:{}", cluster.scratch()))
            .unwrap();
        Self {
            storage: place.storage,
            dir: place.path,
            local: None,
        }
    }

    fn at(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    fn write(&self, name: &str, content: &[u8]) -> Version {
        let mut sink = self
            .storage
            .create(&self.at(name), Blocks::default())
            .unwrap();
        sink.write(&[Bytes::copy_from_slice(content)]).unwrap();
        sink.finish(&Attributes::default()).unwrap();
        self.stat(name).version
    }

    fn read(&self, name: &str) -> Bytes {
        let reader = self.storage.open(&self.at(name)).unwrap();
        reader.read(0..reader.size()).unwrap()
    }

    fn stat(&self, name: &str) -> Stat {
        self.storage.stat(&self.at(name)).unwrap().unwrap()
    }

    fn exists(&self, name: &str) -> bool {
        self.storage.stat(&self.at(name)).unwrap().is_some()
    }

    fn fetch(&self, files: &[(&str, Version)]) -> Vec<Result<Fetched>> {
        let dir = &self.dir;
        let files = files.iter().map(|&(name, version)| FileRef {
            rank: 0,
            dir,
            name: name.as_ref(),
            version,
        });
        self.storage.read_many(&files.collect::<Vec<_>>(), true)
    }

    fn rename(&self, from: &str, to: &str) -> Result<()> {
        self.storage
            .rename_many(&[(self.at(from), self.at(to))])
            .remove(0)
    }

    fn writer(&self, name: &str) -> Writer {
        self.storage
            .inspect_many(&[self.at(name)])
            .remove(0)
            .unwrap()
            .1
    }

    fn list(&self, dir: &Path) -> Result<Vec<DirEntry>> {
        struct All(Mutex<Vec<DirEntry>>);
        impl Visitor for All {
            fn wants(&self, _: &OsStr) -> bool {
                true
            }
            fn found(&self, entries: Vec<DirEntry>) {
                self.0.lock().unwrap().extend(entries);
            }
        }
        let all = All(Mutex::default());
        self.storage.list(dir, &all)?;
        Ok(all.0.into_inner().unwrap())
    }

    /// Appends as another program would, and keeps the file open until the result is dropped.
    fn hold(&self, name: &str, text: &str) -> Box<dyn Any> {
        struct Held(String);
        impl Drop for Held {
            fn drop(&mut self) {
                cluster::shared().ask(&["release", &self.0]);
            }
        }
        if self.local.is_some() {
            let mut file = fs::File::options()
                .append(true)
                .open(self.at(name))
                .unwrap();
            file.write_all(text.as_bytes()).unwrap();
            return Box::new(file);
        }
        let path = self.at(name).display().to_string();
        cluster::shared().ask(&["hold", &path, text]);
        Box::new(Held(path))
    }
}

fn noise(length: usize) -> Bytes {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(7).fill(&mut bytes);
    bytes.into()
}

fn kind<T>(result: Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

/// What each of eight threads gets when they all do `work` at once.
fn race<T: Send>(work: impl Fn(usize) -> Result<T> + Sync) -> Vec<Result<T>> {
    let work = &work;
    thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|n| scope.spawn(move || work(n))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

fn a_path_has_one_spelling(s: &Scratch) {
    s.storage.create_dirs(&s.at("a/b")).unwrap();
    s.storage.create_dirs(&s.at("a/b")).unwrap();
    for spelling in ["a/new", "a//new/", "./a/b/../new"] {
        let resolved = s.storage.resolve(&s.at(spelling)).unwrap();
        assert_eq!(resolved.as_os_str(), s.at("a/new").as_os_str());
    }
}

fn a_file_reads_back_however_it_was_chunked(s: &Scratch) {
    const MB: usize = 1 << 20;
    let blocks = Blocks {
        size: Some(MB as u64),
        replication: None,
    };
    for (length, chunk) in [
        (0, 1),
        (1, 1),
        (70_000, 7),
        (MB, 4096),
        (MB + 1, 3 * MB),
        (3 * MB, 99_999),
        // Around where local files leave the page cache, and fill a buffer after that.
        (MB / 4 - 1, 3),
        (MB / 4 + 1, 3),
        (MB / 4 + 4097, MB),
        (2 * MB, 2 * MB),
        (4 * MB + MB / 4, 50),
    ] {
        let (name, content) = (length.to_string(), noise(length));
        let chunks: Vec<_> = content
            .chunks(chunk)
            .map(|c| content.slice_ref(c))
            .collect();
        let mut sink = s.storage.create(&s.at(&name), blocks).unwrap();
        sink.write(&[Bytes::new()]).unwrap();
        chunks
            .chunks(3000)
            .for_each(|some| sink.write(some).unwrap());
        sink.finish(&Attributes::default()).unwrap();
        s.storage.sync_many(&[s.at(&name), s.dir.clone()]).unwrap();
        assert!(s.read(&name) == content, "{length} bytes");
        assert_eq!(s.writer(&name), Writer::None);
    }
}

fn ranges_are_exact_in_any_order(s: &Scratch) {
    let content = noise(10_000_000);
    let version = s.write("f", &content);
    let reader = s.storage.open(&s.at("f")).unwrap();
    let consecutive = (0..10).map(|n| n * 1_000_000..(n + 1) * 1_000_000);
    let scattered = [
        9_999_992..10_000_000,
        5..5,
        5..9,
        9..6_000_000,
        0..1,
        1..2,
        1..3,
    ];
    for range in consecutive.chain(scattered) {
        let bytes = reader.read(range.start as u64..range.end as u64).unwrap();
        assert!(bytes == content.slice(range.clone()), "{range:?}");
    }
    assert!(reader.read(9_999_999..10_000_001).is_err());
    assert!(reader.read(0..u64::MAX).is_err());
    assert_eq!(reader.inspect().unwrap(), (version, Writer::None));
}

fn a_file_is_private_until_it_is_finished(s: &Scratch) {
    let sink = s.storage.create(&s.at("f"), Blocks::default()).unwrap();
    assert_eq!(s.stat("f").access.mode & 0o077, 0);
    let mtime = 1_500_000_000_123_000_000;
    let attributes = Attributes {
        mode: Some(0o666),
        mtime: Some(mtime),
        ..Attributes::default()
    };
    sink.finish(&attributes).unwrap();
    let stat = s.stat("f");
    assert_eq!((stat.access.mode, stat.version.mtime), (0o666, mtime));
    assert_eq!(stat.access.owner, s.storage.traits().user);
    assert!(s.storage.can_assign(&s.dir, &stat.access).unwrap());
}

fn creating_needs_a_free_name_in_an_existing_directory(s: &Scratch) {
    let create = |name| kind(s.storage.create(&s.at(name), Blocks::default()));
    s.write("f", b"kept");
    s.storage.create_dirs(&s.at("d")).unwrap();
    assert_eq!(create("f"), Some(ErrorKind::AlreadyExists));
    assert_eq!(create("d"), Some(ErrorKind::AlreadyExists));
    assert_eq!(create("absent/f"), Some(ErrorKind::NotFound));
    assert!(s.storage.create_dirs(&s.at("f")).is_err());
    assert_eq!(s.read("f"), "kept");
}

fn what_is_missing_is_not_found_by_name(s: &Scratch) {
    s.write("f", b"");
    for name in ["absent", "absent/below", "f/below"] {
        assert!(!s.exists(name));
        let errors = [
            s.storage.open(&s.at(name)).err(),
            s.list(&s.at(name)).err(),
            s.storage.inspect_many(&[s.at(name)]).remove(0).err(),
            s.rename(name, "other").err(),
        ];
        for error in errors.map(Option::unwrap) {
            assert_eq!(error.kind(), ErrorKind::NotFound, "{error}");
            assert!(error.to_string().contains(name), "{error}");
        }
    }
    assert_eq!(kind(s.list(&s.at("f"))), Some(ErrorKind::NotFound));
}

fn a_listing_has_every_entry_once(s: &Scratch) {
    let odd = [".hidden", "with space", "new\nline", "ünï%41*"];
    let versions: BTreeMap<_, _> = odd
        .map(|name| (name, s.write(name, name.as_bytes())))
        .into();
    // More than one page of an HDFS listing.
    let made =
        race(|n| (0..130).try_for_each(|m| s.storage.create_dirs(&s.at(&format!("é{n}-{m}")))));
    made.into_iter().for_each(Result::unwrap);

    let entries = s.list(&s.dir).unwrap();
    let by_name: BTreeMap<_, _> = entries
        .iter()
        .map(|e| (e.name.to_str().unwrap(), e))
        .collect();
    assert_eq!((entries.len(), by_name.len()), (1044, 1044));
    assert_eq!(by_name["é7-129"].kind, FileKind::Dir);
    for (name, version) in versions {
        let stat = by_name[name].stat.clone().unwrap().unwrap();
        assert_eq!((stat.kind, stat.version), (FileKind::File, version));
        assert_eq!(stat.access, s.stat(name).access);
    }
    assert!(s.list(&s.at("é0-0")).unwrap().is_empty());
}

fn a_batch_of_reads_has_a_result_for_each_file(s: &Scratch) {
    let files = [
        ("a", s.write("a", b"one\n")),
        ("gone", s.write("gone", b"two\n")),
        ("empty", s.write("empty", b"")),
        ("b", s.write("b", b"three")),
    ];
    s.storage.remove_many(&[s.at("gone")]).remove(0).unwrap();
    let mut results = s.fetch(&files);
    assert!(matches!(
        kind(results.remove(1)),
        Some(ErrorKind::NotFound | ErrorKind::Changed)
    ));
    for (result, expected) in results.into_iter().zip(["one\n", "", "three"]) {
        let fetched = result.unwrap();
        assert_eq!(
            (&fetched.bytes[..], fetched.writer),
            (expected.as_bytes(), Writer::None)
        );
    }
}

fn a_file_that_changed_since_its_listing_is_not_read(s: &Scratch) {
    let listed = [
        ("grown", s.write("grown", b"a\n")),
        ("swapped", s.write("swapped", b"a\n")),
    ];
    drop(s.hold("grown", "b\n"));
    s.write("twin", b"b\n");
    let same_time = Attributes {
        mtime: Some(listed[1].1.mtime),
        ..Attributes::default()
    };
    s.storage.set_attributes(&s.at("twin"), &same_time).unwrap();
    s.storage.replace(&s.at("twin"), &s.at("swapped")).unwrap();
    for result in s.fetch(&listed) {
        assert_eq!(kind(result), Some(ErrorKind::Changed));
    }
}

fn an_open_file_shows_its_writer(s: &Scratch) {
    for (name, content) in [("empty", ""), ("full", "line\n")] {
        s.write(name, content.as_bytes());
        let held = s.hold(name, "");
        assert_eq!(s.writer(name), Writer::Active);
        // A backend may refuse to read it, but must not pass it off as closed, or short.
        match s.fetch(&[(name, s.stat(name).version)]).remove(0) {
            Ok(got) => assert_eq!((got.bytes, got.writer), (content.into(), Writer::Active)),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Changed),
        }
        match s.storage.open(&s.at(name)) {
            Ok(reader) => assert_eq!(reader.size(), content.len() as u64),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Changed),
        }
        drop(held);
        assert_eq!(s.writer(name), Writer::None);
    }
}

fn one_troubled_file_among_many_is_told_apart(s: &Scratch) {
    let names: Vec<_> = (0..20).map(|n| format!("f{n}")).collect();
    let listed: Vec<_> = names
        .iter()
        .map(|name| (&**name, s.write(name, b"line\n")))
        .collect();
    s.write("twin", b"else\n");
    s.storage.replace(&s.at("twin"), &s.at("f3")).unwrap();
    s.storage.remove_many(&[s.at("f5")]).remove(0).unwrap();
    let _held = s.hold("f7", "more\n");

    let fetched = s.fetch(&listed);
    let unread: Vec<_> = (0..20).filter(|&n| fetched[n].is_err()).collect();
    assert_eq!(unread, [3, 5, 7]);
    let paths: Vec<_> = names.iter().map(|name| s.at(name)).collect();
    for (n, state) in s.storage.inspect_many(&paths).into_iter().enumerate() {
        match n {
            3 => assert_ne!(state.unwrap().0, listed[n].1),
            5 => assert_eq!(kind(state), Some(ErrorKind::NotFound)),
            7 => assert_eq!(state.unwrap().1, Writer::Active),
            _ => assert_eq!(state.unwrap(), (listed[n].1, Writer::None)),
        }
    }
}

#[test]
fn a_fifo_that_has_taken_a_files_place_is_neither_waited_on_nor_drained() {
    let s = Scratch::local();
    let names: Vec<_> = (0..40).map(|n| format!("f{n}")).collect();
    let listed: Vec<_> = (names.iter())
        .map(|name| (&**name, s.write(name, b"line\n")))
        .collect();
    fs::remove_file(s.at("f9")).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, s.at("f9"), 0o600.into()).unwrap();
    let mut fifo = fs::File::options()
        .read(true)
        .write(true)
        .open(s.at("f9"))
        .unwrap();
    fifo.write_all(b"12345").unwrap();

    let fetched = s.fetch(&listed);
    assert!((0..40).filter(|&n| fetched[n].is_err()).eq([9]));
    assert_eq!(rustix::io::ioctl_fionread(&fifo), Ok(5));
}

fn a_rename_keeps_the_file_and_never_replaces(s: &Scratch) {
    let version = s.write("a", b"a");
    s.write("b", b"b");
    s.storage.create_dirs(&s.at("d")).unwrap();
    assert_eq!(kind(s.rename("a", "b")), Some(ErrorKind::AlreadyExists));
    assert_eq!(kind(s.rename("a", "d")), Some(ErrorKind::AlreadyExists));
    assert_eq!(kind(s.rename("a", "absent/a")), Some(ErrorKind::NotFound));
    s.rename("a", "d/c").unwrap();
    assert!(version.survives_as(&s.stat("d/c").version) && !s.exists("a"));
    assert_eq!((s.read("d/c"), s.read("b")), ("a".into(), "b".into()));
    assert_ne!(s.write("a", b"a").id, version.id);
}

fn of_racing_renames_one_wins(s: &Scratch) {
    let names: Vec<_> = (0..8).map(|n| n.to_string()).collect();
    for name in &names {
        s.write(name, name.as_bytes());
    }
    let results = race(|n| s.rename(&names[n], "prize"));
    assert_eq!(results.iter().flatten().count(), 1);
    for (name, result) in names.iter().zip(results) {
        assert_eq!(s.read(if result.is_ok() { "prize" } else { name }), name);
    }
}

fn replace_takes_over_a_name(s: &Scratch) {
    for content in ["first", "second"] {
        s.write("new", content.as_bytes());
        s.storage.replace(&s.at("new"), &s.at("f")).unwrap();
        assert!(s.read("f") == content && !s.exists("new"));
    }
}

fn removing_spares_a_directory_with_content(s: &Scratch) {
    s.storage.create_dirs(&s.at("empty")).unwrap();
    s.storage.create_dirs(&s.at("full")).unwrap();
    s.write("full/f", b"kept");
    s.write("f", b"");
    let results = s
        .storage
        .remove_many(&["f", "full", "absent", "empty"].map(|name| s.at(name)));
    assert_eq!(
        results.iter().map(Result::is_ok).collect::<Vec<_>>(),
        [true, false, true, true]
    );
    assert!(!s.exists("f") && !s.exists("empty") && s.read("full/f") == "kept");
}

fn attributes_change_only_what_is_given(s: &Scratch) {
    let version = s.write("f", b"x");
    let mode = Attributes {
        mode: Some(0o640),
        ..Attributes::default()
    };
    s.storage.set_attributes(&s.at("f"), &mode).unwrap();
    assert!(version.survives_as(&s.stat("f").version));
    let mtime = Attributes {
        mtime: Some(1_000_000_000),
        ..Attributes::default()
    };
    s.storage.set_attributes(&s.at("f"), &mtime).unwrap();
    let stat = s.stat("f");
    assert_eq!(
        (stat.access.mode, stat.version.mtime),
        (0o640, 1_000_000_000)
    );
}

fn a_lock_has_one_holder_at_a_time(s: &Scratch) {
    for _ in 0..2 {
        let lock = s.storage.lock(&s.at(".lock")).unwrap();
        assert_eq!(
            kind(s.storage.lock(&s.at(".lock"))),
            Some(ErrorKind::Locked)
        );
        lock.check().unwrap();
    }
    for entry in s.list(&s.dir).unwrap() {
        assert!(entry.name.to_str().unwrap().starts_with(".lock"));
    }
    assert_eq!(
        kind(s.storage.lock(&s.at("absent/.lock"))),
        Some(ErrorKind::NotFound)
    );
}

fn of_racing_lockers_one_wins(s: &Scratch) {
    // The first round also races to create the file.
    for _ in 0..2 {
        let kinds = race(|_| s.storage.lock(&s.at(".lock")))
            .into_iter()
            .map(kind);
        let losers: Vec<_> = kinds.flatten().collect();
        assert_eq!(losers, [ErrorKind::Locked; 7]);
    }
}
