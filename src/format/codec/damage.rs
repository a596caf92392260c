//! The errors of a stream that cannot be decompressed.

use std::fmt::Display;

use crate::Error;
use crate::format::Codec;

pub fn damaged(codec: Codec, cause: impl Display) -> Error {
    Error::bad_data(format!("its {codec} data is damaged: {cause}"))
}

pub fn cut_short(codec: Codec) -> Error {
    Error::bad_data(format!("its {codec} data is cut short"))
}
