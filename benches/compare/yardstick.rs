//! The two halves of what any packer must do, each alone and on all cores.

use std::fs::File;
use std::io::{Read, Write};

use rayon::prelude::*;
use rustix::fs::{AtFlags, Dir, Mode, OFlags, openat, statat};

use crate::workloads::Workload;

const OUTPUT: usize = 64 << 20;

/// Lists, stats, reads and checksums a workload with one level of directories.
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

/// Writes and syncs as many bytes as a workload has, from memory.
pub fn write_as_much(workload: Workload) {
    let block: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..))
        .take(1 << 20)
        .collect();
    let size = workload.files * workload.mean_size;
    let starts: Vec<_> = (0..size).step_by(OUTPUT).collect();
    starts.into_par_iter().for_each(|start| {
        let mut file = File::create(format!("out/{start}")).unwrap();
        for at in (start..size.min(start + OUTPUT)).step_by(block.len()) {
            file.write_all(&block[..block.len().min(size - at)])
                .unwrap();
        }
        file.sync_all().unwrap();
    });
}
