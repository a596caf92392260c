//! The numbers of the fields that we touch, by struct, from `parquet.thrift`.

pub mod file {
    pub const VERSION: i16 = 1;
    pub const SCHEMA: i16 = 2;
    pub const ROWS: i16 = 3;
    pub const ROW_GROUPS: i16 = 4;
    pub const KEY_VALUES: i16 = 5;
    pub const CREATED_BY: i16 = 6;
    pub const COLUMN_ORDERS: i16 = 7;
    pub const ENCRYPTION: i16 = 8;
}

pub mod element {
    pub const TYPE: i16 = 1;
    pub const LENGTH: i16 = 2;
    pub const REPETITION: i16 = 3;
    pub const NAME: i16 = 4;
    pub const CHILDREN: i16 = 5;
    pub const CONVERTED: i16 = 6;
    pub const SCALE: i16 = 7;
    pub const PRECISION: i16 = 8;
    pub const ID: i16 = 9;
    pub const LOGICAL: i16 = 10;
}

pub mod logical {
    pub const TIME: i16 = 7;
    pub const TIMESTAMP: i16 = 8;
    pub const NULL: i16 = 11;
    /// In a time or a timestamp.
    pub const IS_UTC: i16 = 1;
}

pub mod key_value {
    pub const KEY: i16 = 1;
    pub const VALUE: i16 = 2;
}

pub mod order {
    pub const BY_TYPE: i16 = 1;
    pub const IEEE_754: i16 = 2;
}

pub mod group {
    pub const COLUMNS: i16 = 1;
    pub const UNCOMPRESSED: i16 = 2;
    pub const ROWS: i16 = 3;
    pub const OFFSET: i16 = 5;
    pub const COMPRESSED: i16 = 6;
    pub const ORDINAL: i16 = 7;
}

pub mod chunk {
    pub const PATH: i16 = 1;
    pub const OFFSET: i16 = 2;
    pub const COLUMN: i16 = 3;
    pub const OFFSET_INDEX: i16 = 4;
    pub const OFFSET_INDEX_LENGTH: i16 = 5;
    pub const COLUMN_INDEX: i16 = 6;
    pub const COLUMN_INDEX_LENGTH: i16 = 7;
}

pub mod column {
    pub const TYPE: i16 = 1;
    pub const ENCODINGS: i16 = 2;
    pub const CODEC: i16 = 4;
    pub const VALUES: i16 = 5;
    pub const UNCOMPRESSED: i16 = 6;
    pub const COMPRESSED: i16 = 7;
    pub const DATA_PAGE: i16 = 9;
    pub const INDEX_PAGE: i16 = 10;
    pub const DICTIONARY_PAGE: i16 = 11;
    pub const STATISTICS: i16 = 12;
    pub const ENCODING_COUNTS: i16 = 13;
    pub const BLOOM_FILTER: i16 = 14;
    pub const BLOOM_FILTER_LENGTH: i16 = 15;
}

pub mod statistics {
    pub const SIGNED_MAX: i16 = 1;
    pub const SIGNED_MIN: i16 = 2;
    pub const MAX: i16 = 5;
    pub const MIN: i16 = 6;
    pub const MAX_IS_EXACT: i16 = 7;
    pub const MIN_IS_EXACT: i16 = 8;
    pub const NANS: i16 = 9;
}

pub mod page {
    pub const UNCOMPRESSED: i16 = 2;
    pub const COMPRESSED: i16 = 3;
    pub const DATA: i16 = 5;
    pub const DICTIONARY: i16 = 7;
    pub const DATA_V2: i16 = 8;
    /// In each of the three headers above.
    pub const VALUES: i16 = 1;
    /// In the first of them.
    pub const ENCODING: i16 = 2;
}

pub mod encoding_count {
    pub const ENCODING: i16 = 2;
}

pub mod offset_index {
    pub const PAGES: i16 = 1;
    /// In each of those.
    pub const PAGE_OFFSET: i16 = 1;
}

pub mod bloom_filter {
    pub const BYTES: i16 = 1;
}
