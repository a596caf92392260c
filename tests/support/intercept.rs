//! A storage wrapper that lets a test watch every call, fail it, or act just before it.

#![allow(dead_code)]

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use bytes::Bytes;
use combiner::storage::*;
use combiner::{Error, ErrorKind, Result};

/// What to do with a call. A batch counts as one call for each of its files.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Pass,
    Fail,
    /// The call takes effect, and its answer is lost.
    FailAfterwards,
}

type Hook = Arc<dyn Fn(&str, &Path) -> Verdict + Send + Sync>;

/// Stores whose every call first goes to `hook`, with its operation and path.
pub fn intercepted(
    stores: Stores,
    hook: impl Fn(&str, &Path) -> Verdict + Send + Sync + 'static,
) -> Stores {
    let hook: Hook = Arc::new(hook);
    stores.layered(move |inner| Arc::new(Wrapped(Arc::clone(&inner), hook.clone(), PathBuf::new())))
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Once,
    AnswerLost,
    /// The call and all after it fail, as if the process had died.
    Crash,
}

impl Fault {
    pub const ALL: [Self; 3] = [Self::Once, Self::AnswerLost, Self::Crash];

    /// Stores that suffer this fault at call `at`, counted from 0, and their count of calls.
    pub fn at(self, at: usize) -> (Stores, Arc<AtomicUsize>) {
        let calls = Arc::new(AtomicUsize::new(0));
        let counter = calls.clone();
        let hook = move |_: &str, _: &Path| match (self, counter.fetch_add(1, SeqCst)) {
            (Self::Once, call) if call == at => Verdict::Fail,
            (Self::AnswerLost, call) if call == at => Verdict::FailAfterwards,
            (Self::Crash, call) if call >= at => Verdict::Fail,
            _ => Verdict::Pass,
        };
        (intercepted(Stores::default(), hook), calls)
    }
}

struct Wrapped<T>(T, Hook, PathBuf);

fn call<T>(
    hook: &Hook,
    operation: &str,
    path: &Path,
    run: impl FnOnce() -> Result<T>,
) -> Result<T> {
    match hook(operation, path) {
        Verdict::Pass => return run(),
        Verdict::FailAfterwards => drop(run()),
        Verdict::Fail => {}
    }
    Err(Error::new(
        ErrorKind::Io,
        format!("injected failure of {operation} {}", path.display()),
    ))
}

impl Wrapped<Arc<dyn Storage>> {
    fn each<I, T>(
        &self,
        operation: &str,
        items: &[I],
        path: impl Fn(&I) -> PathBuf,
        run: impl Fn(&[I]) -> Vec<Result<T>>,
    ) -> Vec<Result<T>> {
        let one = |item: &[I]| call(&self.1, operation, &path(&item[0]), || run(item).remove(0));
        items.chunks(1).map(one).collect()
    }
}

impl Storage for Wrapped<Arc<dyn Storage>> {
    fn traits(&self) -> &Traits {
        self.0.traits()
    }

    fn resolve(&self, path: &Path) -> Result<PathBuf> {
        self.0.resolve(path)
    }

    fn stat(&self, path: &Path) -> Result<Option<Stat>> {
        // A run asks after dozens of table markers; failing each would add time and no insight.
        match self.0.stat(path) {
            Ok(None) if !path.to_string_lossy().contains(".c") => Ok(None),
            stat => call(&self.1, "stat", path, || stat),
        }
    }

    fn list(&self, dir: &Path, visitor: &dyn Visitor) -> Result<()> {
        call(&self.1, "list", dir, || self.0.list(dir, visitor))
    }

    fn read_many(&self, files: &[FileRef], check_writers: bool) -> Vec<Result<Fetched>> {
        let path = |file: &FileRef| file.dir.join(file.name);
        self.each("read", files, path, |file| {
            self.0.read_many(file, check_writers)
        })
    }

    fn open(&self, path: &Path) -> Result<Box<dyn Reader>> {
        let reader = call(&self.1, "open", path, || self.0.open(path))?;
        Ok(Box::new(Wrapped(reader, self.1.clone(), path.into())))
    }

    fn inspect_many(&self, paths: &[PathBuf]) -> Vec<Result<(Version, Writer)>> {
        self.each("inspect", paths, Clone::clone, |path| {
            self.0.inspect_many(path)
        })
    }

    fn create(&self, path: &Path, blocks: Blocks) -> Result<Box<dyn Sink>> {
        let sink = call(&self.1, "create", path, || self.0.create(path, blocks))?;
        Ok(Box::new(Wrapped(sink, self.1.clone(), path.into())))
    }

    fn set_attributes(&self, path: &Path, attributes: &Attributes) -> Result<()> {
        call(&self.1, "set", path, || {
            self.0.set_attributes(path, attributes)
        })
    }

    fn can_assign(&self, dir: &Path, access: &Access) -> Result<bool> {
        call(&self.1, "can_assign", dir, || {
            self.0.can_assign(dir, access)
        })
    }

    fn granted_by_all(&self, acl: &[u8]) -> u32 {
        self.0.granted_by_all(acl)
    }

    fn create_dirs(&self, dir: &Path) -> Result<()> {
        call(&self.1, "create_dirs", dir, || self.0.create_dirs(dir))
    }

    fn rename_many(&self, moves: &[(PathBuf, PathBuf)]) -> Vec<Result<()>> {
        self.each(
            "rename",
            moves,
            |(_, to)| to.clone(),
            |one| self.0.rename_many(one),
        )
    }

    fn replace(&self, from: &Path, to: &Path) -> Result<()> {
        call(&self.1, "replace", to, || self.0.replace(from, to))
    }

    fn remove_many(&self, paths: &[PathBuf]) -> Vec<Result<()>> {
        self.each("remove", paths, Clone::clone, |path| {
            self.0.remove_many(path)
        })
    }

    /// Syncing for real would make a sweep over every call take minutes.
    fn sync_many(&self, paths: &[PathBuf]) -> Result<()> {
        (self
            .each("sync", paths, Clone::clone, |_| vec![Ok(())])
            .into_iter())
        .collect()
    }

    fn lock(&self, path: &Path) -> Result<Box<dyn Lock>> {
        call(&self.1, "lock", path, || self.0.lock(path))
    }

    fn block_size(&self, dir: &Path) -> Result<Option<u64>> {
        self.0.block_size(dir)
    }

    fn trash_root(&self, path: &Path) -> Result<Option<PathBuf>> {
        self.0.trash_root(path)
    }
}

impl Reader for Wrapped<Box<dyn Reader>> {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        call(&self.1, "read_range", &self.2, || self.0.read(range))
    }

    fn inspect(&self) -> Result<(Version, Writer)> {
        call(&self.1, "inspect", &self.2, || self.0.inspect())
    }
}

impl Sink for Wrapped<Box<dyn Sink>> {
    fn write(&mut self, chunks: &[Bytes]) -> Result<()> {
        call(&self.1, "write", &self.2, || self.0.write(chunks))
    }

    fn finish(self: Box<Self>, attributes: &Attributes) -> Result<()> {
        let Self(sink, hook, path) = *self;
        call(&hook, "finish", &path, || sink.finish(attributes))
    }
}
