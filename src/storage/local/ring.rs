//! Reading many files in one system call, with io_uring. Reads that are submitted
//! together also reach the disk together, where neighbours become one request.

use std::cell::RefCell;
use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::AsRawFd;

use io_uring::{IoUring, Probe, opcode, squeue, types::Fd};

/// The most operations in one call.
pub const ENTRIES: usize = 128;
/// Fewer do not pay for making a ring.
const FEWEST: usize = 16;

thread_local!(static RING: RefCell<Option<IoUring>> = RefCell::new(create()));

/// `None` on kernels before 5.6, and where io_uring is turned off, as in most containers.
fn create() -> Option<IoUring> {
    let (ring, mut probe) = (IoUring::new(ENTRIES as u32).ok()?, Probe::new());
    ring.submitter().register_probe(&mut probe).ok()?;
    probe.is_supported(opcode::Read::CODE).then_some(ring)
}

/// Gives each operation's result, or `None` if none was begun.
///
/// # Safety
/// What the operations point to must stay valid until this returns.
unsafe fn run(operations: impl ExactSizeIterator<Item = squeue::Entry>) -> Option<Vec<i32>> {
    let count = operations.len();
    if !(FEWEST..=ENTRIES).contains(&count) {
        return None;
    }
    RING.with_borrow_mut(|slot| {
        let ring = slot.as_mut()?;
        let operations = Vec::from_iter(operations.zip(0..).map(|(entry, at)| entry.user_data(at)));
        // SAFETY: the caller keeps the memory valid, and we return only when none is in use.
        unsafe { ring.submission().push_multiple(&operations) }.ok()?;
        let (mut results, mut left) = (vec![0; count], count);
        while left > 0 {
            let failure = ring.submit_and_wait(left).err().map(|error| error.kind());
            if failure.is_some_and(|kind| kind != ErrorKind::Interrupted)
                && ring.submission().len() == count
            {
                *slot = None;
                return None;
            }
            for done in ring.completion() {
                results[done.user_data() as usize] = done.result();
                left -= 1;
            }
        }
        Some(results)
    })
}

/// Reads the start of each file, and tells which buffers that filled. `None` if nothing was read.
pub fn read(files: &mut [(&File, &mut [u8])]) -> Option<Vec<bool>> {
    // Unlike `pread`, the ring would wait on a FIFO that has taken a file's place, and drain it.
    if files.len() < FEWEST
        || files
            .iter()
            .any(|(file, _)| rustix::fs::tell(file).is_err())
    {
        return None;
    }
    let reads = files.iter_mut().map(|(file, into)| {
        let length = into.len().try_into().unwrap_or(u32::MAX);
        opcode::Read::new(Fd(file.as_raw_fd()), into.as_mut_ptr(), length).build()
    });
    // SAFETY: the files and the buffers are borrowed for the whole call.
    let lengths = unsafe { run(reads) }?.into_iter().zip(files);
    Some(
        lengths
            .map(|(length, (_, into))| usize::try_from(length) == Ok(into.len()))
            .collect(),
    )
}
