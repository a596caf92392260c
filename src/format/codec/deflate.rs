//! Stretches of raw deflate that can be put end to end. This goes through zlib's C interface,
//! because no safe one offers `deflateTune`.

use libz_rs_sys::{
    Z_DEFAULT_STRATEGY, Z_DEFLATED, Z_OK, Z_SYNC_FLUSH, deflate, deflateEnd, deflateInit2_,
    deflateTune, z_stream, zlibVersion,
};

use crate::{Error, ErrorKind, Result};

/// Level 5 is level 7's lazy matching with 8 tries at a match. On logs, CSV and JSON that is within
/// 4% of `gzip -6`, and faster than zlib's own level 5.
const TUNED_LEVEL: i32 = 5;
const LAZY_LEVEL: i32 = 7;

/// `content` as deflate blocks that are not final, refer to nothing before them, and end on a
/// byte boundary.
pub fn deflate_stretch(level: i32, content: &[u8]) -> Result<Vec<u8>> {
    let failed = || Error::new(ErrorKind::Io, "cannot deflate a block");
    let room = zlib_rs::compress_bound(content.len()) + 64;
    let mut stored = vec![0; room];
    let mut stream = z_stream {
        next_in: content.as_ptr(),
        avail_in: content.len().try_into().map_err(|_| failed())?,
        next_out: stored.as_mut_ptr(),
        avail_out: room.try_into().map_err(|_| failed())?,
        ..z_stream::default()
    };
    let (raw_32k_window, memory, size) = (-15, 8, size_of::<z_stream>() as i32);
    // SAFETY: `stream` points at two buffers of the stated lengths, which outlive it. It does not
    // move, is used only once it is initialised, and is ended once.
    let status = unsafe {
        let (method, strategy, version) = (Z_DEFLATED, Z_DEFAULT_STRATEGY, zlibVersion());
        let stream = &raw mut stream;
        if deflateInit2_(
            stream,
            if level == TUNED_LEVEL {
                LAZY_LEVEL
            } else {
                level
            },
            method,
            raw_32k_window,
            memory,
            strategy,
            version,
            size,
        ) != Z_OK
        {
            return Err(failed());
        }
        if level == TUNED_LEVEL {
            let (good, lazy, nice, tries) = (16, 64, 128, 8);
            deflateTune(stream, good, lazy, nice, tries);
        }
        let status = deflate(stream, Z_SYNC_FLUSH);
        deflateEnd(stream);
        status
    };
    // Room left over shows that the flush is complete.
    if status != Z_OK || stream.avail_out == 0 {
        return Err(failed());
    }
    stored.truncate(room - stream.avail_out as usize);
    stored.shrink_to_fit();
    Ok(stored)
}
