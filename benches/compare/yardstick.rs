//! The least that a safe packer must do, to show what the kernel and the disk allow.
//!
//! It looks at each file before and after reading it, sums it, notes it in a manifest, writes past
//! the page cache and syncs. It knows no formats, reruns or recovery, and expects a warm cache.

use std::fs::{self, File};
use std::io::{Read, Result, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use memmap2::{Advice, MmapMut};
use rustix::fs::{FallocateFlags, Mode, OFlags, fallocate, open, openat};

const THREADS: usize = 4;
const CAP: u64 = 64 << 20;
const PAGE: usize = 4096;
const WRITTEN_AT_ONCE: usize = 2 << 20;
const LARGEST_SOURCE: usize = 64 << 20;

/// Packs a workload with one level of directories into `out`.
pub fn pack(workload: &str) {
    let dirs = fs::read_dir(workload)
        .unwrap()
        .map(|dir| dir.unwrap().path());
    let dirs = Mutex::new(Vec::from_iter(dirs));
    let work = |thread: usize| {
        let mut packer = Packer::new(format!("out/{thread}").into())?;
        while let Some(dir) = { dirs.lock().unwrap().pop() } {
            packer.add_dir(&dir)?;
        }
        packer.finish()
    };
    std::thread::scope(|scope| {
        (0..THREADS).for_each(|thread| drop(scope.spawn(move || work(thread).unwrap())));
    });
    File::open("out").unwrap().sync_all().unwrap();
}

struct Packer {
    stem: PathBuf,
    outputs: usize,
    output: Option<File>,
    /// Of the open output, with what is in the buffer.
    size: u64,
    buffer: MmapMut,
    buffered: usize,
    manifest: Vec<u8>,
}

impl Packer {
    fn new(stem: PathBuf) -> Result<Self> {
        let buffer = MmapMut::map_anon(WRITTEN_AT_ONCE + LARGEST_SOURCE)?;
        let _ = buffer.advise(Advice::HugePage);
        Ok(Self {
            stem,
            outputs: 0,
            output: None,
            size: 0,
            buffer,
            buffered: 0,
            manifest: Vec::new(),
        })
    }

    fn add_dir(&mut self, path: &Path) -> Result<()> {
        let sized = |entry: Result<fs::DirEntry>| {
            entry.and_then(|entry| Ok((entry.file_name(), entry.metadata()?.len())))
        };
        let mut sources: Vec<_> = fs::read_dir(path)?.map(sized).collect::<Result<_>>()?;
        sources.sort_unstable();
        let dir = File::open(path)?;
        for (name, size) in sources {
            if self.size + size > CAP {
                self.close_output()?;
            }
            let mut source = File::from(openat(&dir, &name, OFlags::NOATIME, Mode::empty())?);
            let content = &mut self.buffer[self.buffered..][..size as usize];
            source.read_exact(content)?;
            let (crc, after) = (crc32fast::hash(content), source.metadata()?);
            let (id, changed, offset) = (after.ino(), after.ctime(), self.size);
            writeln!(
                self.manifest,
                "{name:?} {size} {id} {changed} {crc} {offset}"
            )?;
            self.size += size;
            self.buffered += size as usize;
            if self.buffered >= WRITTEN_AT_ONCE {
                self.write(self.buffered - self.buffered % PAGE)?;
            }
        }
        Ok(())
    }

    fn write(&mut self, length: usize) -> Result<&File> {
        if self.output.is_none() {
            self.outputs += 1;
            let path = self.stem.with_extension(self.outputs.to_string());
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::DIRECT;
            let file = open(path, flags, Mode::from(0o644))?;
            fallocate(&file, FallocateFlags::empty(), 0, CAP)?;
            self.output = Some(file.into());
        }
        let mut output = self.output.as_ref().unwrap();
        output.write_all(&self.buffer[..length])?;
        self.buffer
            .copy_within(length..self.buffered.max(length), 0);
        self.buffered = self.buffered.saturating_sub(length);
        Ok(output)
    }

    fn close_output(&mut self) -> Result<()> {
        let size = std::mem::take(&mut self.size);
        let output = self.write(self.buffered.next_multiple_of(PAGE))?;
        output.set_len(size)?;
        output.sync_all()?;
        self.output = None;
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        self.close_output()?;
        let mut file = File::create(self.stem.with_extension("manifest"))?;
        file.write_all(&self.manifest)?;
        file.sync_all()
    }
}
