//! Settings of the whole process, which a library must leave to its caller.

use std::panic;

/// Keeps the panics that the library reports as damaged files off the terminal.
pub fn hide_handled_panics() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !combiner::panic_is_handled() {
            report(panic);
        }
    }));
}

/// For a process that lives for weeks, and should not keep all that its busiest moment needed.
pub fn release_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: they take only integers.
    unsafe {
        // glibc raises these from 128 KB as it sees large blocks, and each thread then keeps more.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 128 << 10);
    }
    trim_memory();
}

/// Gives freed pages back to the system. glibc keeps them for the thread that first used them.
pub fn trim_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and frees only what the allocator holds as unused.
    unsafe {
        libc::malloc_trim(0);
    }
}
