//! The least that any packer must do: list, stat, read and checksum, on all cores, writing nothing.

use std::fs::File;
use std::io::Read;

use rayon::prelude::*;
use rustix::fs::{AtFlags, Dir, Mode, OFlags, openat, statat};

/// For a workload with one level of directories.
pub fn read_everything(workload: &str) {
    let dirs: Vec<_> = std::fs::read_dir(workload).unwrap().flatten().collect();
    dirs.par_iter().for_each_init(Vec::new, |buffer, dir| {
        let dir = File::open(dir.path()).unwrap();
        let entries = Dir::read_from(&dir).unwrap().flatten();
        for entry in entries.filter(|entry| entry.file_type().is_file()) {
            let size = statat(&dir, entry.file_name(), AtFlags::empty())
                .unwrap()
                .st_size as usize;
            buffer.resize(size.max(buffer.len()), 0);
            let file = openat(&dir, entry.file_name(), OFlags::RDONLY, Mode::empty()).unwrap();
            File::from(file).read_exact(&mut buffer[..size]).unwrap();
            std::hint::black_box(crc32fast::hash(&buffer[..size]));
        }
    });
}
