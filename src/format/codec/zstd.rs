//! Stretches of Zstandard blocks that can be put end to end in one frame.
//!
//! A frame's first block may use three repeat offsets that the decoder starts with, and no longer
//! has in mid-frame. zstd's own threads avoid them with a call that only its C library offers.

use std::cell::Cell;
use std::ptr::NonNull;

use zstd::zstd_safe::zstd_sys::{
    ZSTD_CCtx, ZSTD_CCtx_reset, ZSTD_CCtx_setParameter, ZSTD_CCtx_setPledgedSrcSize,
    ZSTD_EndDirective, ZSTD_ResetDirective, ZSTD_cParameter, ZSTD_compressStream2, ZSTD_createCCtx,
    ZSTD_freeCCtx, ZSTD_inBuffer, ZSTD_isError, ZSTD_outBuffer,
};
use zstd::zstd_safe::{compress_bound, get_error_name};

use super::spare::Spare;
use crate::{Error, ErrorKind, Result};

unsafe extern "C" {
    fn ZSTD_invalidateRepCodes(context: *mut ZSTD_CCtx);
}

const WINDOW_LOG: u8 = 22;
/// The magic, the flag for a checksum, and the window.
pub const FRAME_HEADER: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd, 0x04, (WINDOW_LOG - 10) << 3];
/// An empty block that is marked as the last.
pub const LAST_BLOCK: &[u8] = &[1, 0, 0];

struct Context(NonNull<ZSTD_CCtx>);

impl Context {
    fn new() -> Self {
        // SAFETY: the call takes nothing, and its result is checked.
        Self(NonNull::new(unsafe { ZSTD_createCCtx() }).expect("there is memory for a context"))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the context is ours, and is freed once.
        unsafe { ZSTD_freeCCtx(self.0.as_ptr()) };
    }
}

thread_local!(static CONTEXT: Cell<Option<Context>> = const { Cell::new(None) });

fn checked(code: usize) -> Result<usize> {
    // SAFETY: the call only looks at a number.
    match unsafe { ZSTD_isError(code) } {
        0 => Ok(code),
        _ => Err(Error::new(ErrorKind::Io, get_error_name(code)).context("zstd")),
    }
}

/// `content` as blocks that are not the last, and refer to nothing before them.
pub fn stretch(level: i32, content: &[u8]) -> Result<Vec<u8>> {
    use ZSTD_EndDirective::{ZSTD_e_continue, ZSTD_e_flush};
    use ZSTD_cParameter::{
        ZSTD_c_compressionLevel, ZSTD_c_contentSizeFlag, ZSTD_c_hashLog, ZSTD_c_windowLog,
    };
    let spare = Spare::take(&CONTEXT, Context::new);
    let context = spare.0.as_ptr();
    let parameters = [
        (ZSTD_c_compressionLevel, level),
        (ZSTD_c_windowLog, WINDOW_LOG.into()),
        // With more of a table, level 1 does about as well on logs as level 3.
        (ZSTD_c_hashLog, if level == 1 { 16 } else { 0 }),
        // Without the size, the frame's header is as long as ours.
        (ZSTD_c_contentSizeFlag, 0),
    ];
    let mut stored = Vec::<u8>::with_capacity(compress_bound(content.len()) + 64);
    let mut to = ZSTD_outBuffer {
        dst: stored.as_mut_ptr().cast(),
        size: stored.capacity(),
        pos: 0,
    };
    let mut from = ZSTD_inBuffer {
        src: content.as_ptr().cast(),
        size: 0,
        pos: 0,
    };
    // SAFETY: the context is valid and ours alone. The two buffers have the stated lengths, and
    // outlive the calls, which initialise the first `to.pos` bytes of `stored`.
    let unflushed = unsafe {
        checked(ZSTD_CCtx_reset(
            context,
            ZSTD_ResetDirective::ZSTD_reset_session_only,
        ))?;
        for (parameter, value) in parameters {
            checked(ZSTD_CCtx_setParameter(context, parameter, value))?;
        }
        checked(ZSTD_CCtx_setPledgedSrcSize(context, content.len() as u64))?;
        // A call with no input starts the frame, which sets the repeat offsets.
        checked(ZSTD_compressStream2(
            context,
            &mut to,
            &mut from,
            ZSTD_e_continue,
        ))?;
        ZSTD_invalidateRepCodes(context);
        from.size = content.len();
        let unflushed = checked(ZSTD_compressStream2(
            context,
            &mut to,
            &mut from,
            ZSTD_e_flush,
        ))?;
        stored.set_len(to.pos);
        unflushed
    };
    if unflushed > 0 || from.pos < content.len() {
        return Err(Error::new(ErrorKind::Io, "zstd: a block does not fit"));
    }
    Ok(stored[FRAME_HEADER.len()..].to_vec())
}
