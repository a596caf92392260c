//! The messages of an ORC file's tail, by their field numbers in the ORC specification.
//!
//! Messages that are only passed on are declared as bytes, which is the same on the wire.

use bytes::Bytes;
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct PostScript {
    #[prost(uint64, optional, tag = "1")]
    pub footer_length: Option<u64>,
    #[prost(uint32, optional, tag = "2")]
    pub compression: Option<u32>,
    #[prost(uint64, optional, tag = "3")]
    pub compression_block_size: Option<u64>,
    #[prost(uint32, repeated, tag = "4")]
    pub version: Vec<u32>,
    #[prost(uint64, optional, tag = "5")]
    pub metadata_length: Option<u64>,
    #[prost(uint32, optional, tag = "6")]
    pub writer_version: Option<u32>,
    #[prost(bytes = "bytes", optional, tag = "8000")]
    pub magic: Option<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Footer {
    #[prost(uint64, optional, tag = "1")]
    pub header_length: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    pub content_length: Option<u64>,
    #[prost(message, repeated, tag = "3")]
    pub stripes: Vec<Stripe>,
    #[prost(bytes = "bytes", repeated, tag = "4")]
    pub types: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = "5")]
    pub metadata: Vec<Bytes>,
    #[prost(uint64, optional, tag = "6")]
    pub rows: Option<u64>,
    #[prost(bytes = "bytes", repeated, tag = "7")]
    pub statistics: Vec<Bytes>,
    #[prost(uint32, optional, tag = "8")]
    pub row_index_stride: Option<u32>,
    #[prost(uint32, optional, tag = "9")]
    pub writer: Option<u32>,
    #[prost(bytes = "bytes", optional, tag = "10")]
    pub encryption: Option<Bytes>,
    #[prost(uint32, optional, tag = "11")]
    pub calendar: Option<u32>,
    #[prost(bytes = "bytes", optional, tag = "12")]
    pub software_version: Option<Bytes>,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Stripe {
    #[prost(uint64, required, tag = "1")]
    pub offset: u64,
    #[prost(uint64, required, tag = "2")]
    pub index_length: u64,
    #[prost(uint64, required, tag = "3")]
    pub data_length: u64,
    #[prost(uint64, required, tag = "4")]
    pub footer_length: u64,
    #[prost(uint64, required, tag = "5")]
    pub rows: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Type {
    #[prost(uint32, tag = "1")]
    pub kind: u32,
    #[prost(uint32, repeated, tag = "2")]
    pub subtypes: Vec<u32>,
    #[prost(bytes = "bytes", repeated, tag = "3")]
    pub field_names: Vec<Bytes>,
    #[prost(message, repeated, tag = "7")]
    pub attributes: Vec<UserMetadata>,
}

#[derive(Clone, PartialEq, Message)]
pub struct UserMetadata {
    #[prost(bytes = "bytes", tag = "1")]
    pub name: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub value: Bytes,
}

/// A list in field 1: of stripes' statistics in the metadata, or of columns' in one of those.
#[derive(Clone, PartialEq, Message)]
pub struct List {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub items: Vec<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
pub struct StripeFooter {
    #[prost(message, repeated, tag = "1")]
    pub streams: Vec<Stream>,
    #[prost(message, repeated, tag = "2")]
    pub encodings: Vec<Encoding>,
    #[prost(string, optional, tag = "3")]
    pub time_zone: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Encoding {
    #[prost(uint32, tag = "1")]
    pub kind: u32,
    #[prost(uint32, tag = "2")]
    pub dictionary_size: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Stream {
    #[prost(uint32, tag = "1")]
    pub kind: u32,
    #[prost(uint32, tag = "2")]
    pub column: u32,
    #[prost(uint64, tag = "3")]
    pub length: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct StripeStatistics {
    #[prost(message, repeated, tag = "1")]
    pub columns: Vec<Statistics>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Statistics {
    #[prost(uint64, optional, tag = "1")]
    pub values: Option<u64>,
    #[prost(message, optional, tag = "2")]
    pub integers: Option<Integers>,
    #[prost(message, optional, tag = "3")]
    pub doubles: Option<Doubles>,
    #[prost(message, optional, tag = "4")]
    pub strings: Option<Strings>,
    #[prost(message, optional, tag = "5")]
    pub booleans: Option<Booleans>,
    #[prost(message, optional, tag = "6")]
    pub decimals: Option<Decimals>,
    /// Dates have no sum, and are otherwise spelled as integers are.
    #[prost(message, optional, tag = "7")]
    pub dates: Option<Integers>,
    #[prost(message, optional, tag = "8")]
    pub binaries: Option<Binaries>,
    #[prost(message, optional, tag = "9")]
    pub timestamps: Option<Timestamps>,
    #[prost(bool, optional, tag = "10")]
    pub has_null: Option<bool>,
    #[prost(uint64, optional, tag = "11")]
    pub bytes_on_disk: Option<u64>,
    #[prost(message, optional, tag = "12")]
    pub collections: Option<Collections>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Integers {
    #[prost(sint64, optional, tag = "1")]
    pub min: Option<i64>,
    #[prost(sint64, optional, tag = "2")]
    pub max: Option<i64>,
    #[prost(sint64, optional, tag = "3")]
    pub sum: Option<i64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Doubles {
    #[prost(double, optional, tag = "1")]
    pub min: Option<f64>,
    #[prost(double, optional, tag = "2")]
    pub max: Option<f64>,
    #[prost(double, optional, tag = "3")]
    pub sum: Option<f64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Strings {
    #[prost(bytes = "bytes", optional, tag = "1")]
    pub min: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub max: Option<Bytes>,
    #[prost(sint64, optional, tag = "3")]
    pub sum: Option<i64>,
    /// Stands in for a minimum that is too long.
    #[prost(bytes = "bytes", optional, tag = "4")]
    pub lower_bound: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "5")]
    pub upper_bound: Option<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Booleans {
    #[prost(uint64, repeated, tag = "1")]
    pub trues: Vec<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Decimals {
    #[prost(string, optional, tag = "1")]
    pub min: Option<String>,
    #[prost(string, optional, tag = "2")]
    pub max: Option<String>,
    #[prost(string, optional, tag = "3")]
    pub sum: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Binaries {
    #[prost(sint64, optional, tag = "1")]
    pub sum: Option<i64>,
}

/// Fields 1 and 2 are left out: they depend on a stripe's time zone, and readers distrust them.
#[derive(Clone, PartialEq, Message)]
pub struct Timestamps {
    #[prost(sint64, optional, tag = "3")]
    pub min_millis: Option<i64>,
    #[prost(sint64, optional, tag = "4")]
    pub max_millis: Option<i64>,
    /// One more than the nanoseconds past `min_millis`.
    #[prost(int32, optional, tag = "5")]
    pub min_nanos: Option<i32>,
    #[prost(int32, optional, tag = "6")]
    pub max_nanos: Option<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Collections {
    #[prost(uint64, optional, tag = "1")]
    pub min: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    pub max: Option<u64>,
    #[prost(uint64, optional, tag = "3")]
    pub sum: Option<u64>,
}
