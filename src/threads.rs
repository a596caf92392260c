//! How many threads a command gets, and the pool that holds them.

use rustix::process;

use crate::{Error, ErrorKind, Result};

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// How many files this process may have open.
pub fn descriptor_limit() -> usize {
    let limit = process::getrlimit(process::Resource::Nofile).current;
    limit.map_or(usize::MAX, |limit| limit as usize)
}

/// Threads that wait on a disk or a network use no core, so there are more of them than cores.
pub fn thread_count(wanted: Option<usize>, remote: bool) -> usize {
    let default = if remote { 16 } else { cores().clamp(8, 32) };
    wanted
        .unwrap_or(default)
        .min(descriptor_limit() / 10)
        .clamp(1, 1024)
}

/// A pool whose one extra thread is for the caller that drives the others. Under a limit on
/// threads it is smaller, and leaves room for as many again.
pub fn thread_pool(mut threads: usize) -> Result<rayon::ThreadPool> {
    loop {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads + 1)
            .stack_size(8 << 20);
        match pool.build() {
            Ok(pool) => return Ok(pool),
            Err(error) if threads <= 1 => return Err(cannot_start(error)),
            Err(_) => threads = (threads / 3).max(1),
        }
        // The threads of the failed pool are still ending.
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
}

pub fn cannot_start(cause: impl std::fmt::Display) -> Error {
    let advice = "raise ulimit -u or TasksMax, or lower --threads";
    Error::new(
        ErrorKind::Io,
        format!("cannot start threads: {cause}; {advice}"),
    )
}
