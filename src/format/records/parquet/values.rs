//! Decoding a column's values and levels, and checking them.

use parquet::basic::Type;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{
    AsBytes, BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType,
    Int32Type, Int64Type, Int96Type,
};
use parquet::errors::Result as ParquetResult;
use rayon::prelude::*;

use super::group::{Chunk, Group};
use super::levels;
use super::pages::{self, Pages, external, guarded};
use crate::Result;
use crate::format::records::{check_utf8, damaged};
use crate::memory::{Lease, Permit};

const BATCH_ROWS: u64 = 4096;
/// The most values in a batch, unless one row has more.
const BATCH_VALUES: u64 = 32 << 10;
/// What a value takes in a batch, with its levels, and in the writer that it goes to.
const BYTES_PER_VALUE: u64 = 48;
const SMALL_CHUNK: u64 = 1 << 20;

/// How a chunk is read within the memory budget.
#[derive(Clone, Copy)]
pub struct Batching {
    pub rows: usize,
    pub bytes: u64,
}

impl Batching {
    pub fn of(chunk: &Chunk) -> Result<Self> {
        let may_be_long = chunk.leaf.max_rep_level() > 0 && chunk.values > BATCH_VALUES;
        let longest = if may_be_long {
            levels::longest_row(chunk)?
        } else {
            1
        };
        let rows = (BATCH_VALUES / longest.max(1)).clamp(1, BATCH_ROWS);
        let pages = match chunk.uncompressed {
            small @ ..SMALL_CHUNK => small,
            _ => pages::decompressed_at_once(chunk)?,
        };
        Ok(Self {
            rows: rows as usize,
            bytes: pages.saturating_add((rows * longest).saturating_mul(BYTES_PER_VALUE)),
        })
    }

    pub fn reserve(self, lease: &Lease) -> Result<Option<Permit>> {
        lease.scratch("decoded, a page or a row of lists", self.bytes)
    }
}

/// Work on a column, which needs to know the type of its values.
pub trait Typed {
    type Output;

    fn run<T: DataType>(self) -> ParquetResult<Self::Output>;

    fn run_as(self, physical: Type) -> ParquetResult<Self::Output>
    where
        Self: Sized,
    {
        match physical {
            Type::BOOLEAN => self.run::<BoolType>(),
            Type::INT32 => self.run::<Int32Type>(),
            Type::INT64 => self.run::<Int64Type>(),
            Type::INT96 => self.run::<Int96Type>(),
            Type::FLOAT => self.run::<FloatType>(),
            Type::DOUBLE => self.run::<DoubleType>(),
            Type::BYTE_ARRAY => self.run::<ByteArrayType>(),
            Type::FIXED_LEN_BYTE_ARRAY => self.run::<FixedLenByteArrayType>(),
        }
    }
}

/// Some rows of a column. A list of levels that the column lacks is empty.
pub struct Batch<T: DataType> {
    pub values: Vec<T::T>,
    pub definitions: Vec<i16>,
    pub repetitions: Vec<i16>,
}

impl<T: DataType> Default for Batch<T> {
    fn default() -> Self {
        Self {
            values: Vec::new(),
            definitions: Vec::new(),
            repetitions: Vec::new(),
        }
    }
}

pub fn reader<T: DataType>(chunk: &Chunk) -> ParquetResult<ColumnReaderImpl<T>> {
    let pages = Box::new(Pages::new(chunk)?);
    Ok(ColumnReaderImpl::new(chunk.leaf.clone(), pages))
}

impl<T: DataType> Batch<T> {
    /// Reads at most `rows` more rows. Returns how many rows and levels it got.
    pub fn extend(
        &mut self,
        from: &mut ColumnReaderImpl<T>,
        rows: usize,
    ) -> ParquetResult<(u64, u64)> {
        let (definitions, repetitions) = (Some(&mut self.definitions), Some(&mut self.repetitions));
        let (rows, _, levels) =
            from.read_records(rows, definitions, repetitions, &mut self.values)?;
        Ok((rows as u64, levels as u64))
    }

    /// Calls `each` with all of a chunk of `rows` rows, a checked batch at a time.
    pub fn read(
        &mut self,
        chunk: &Chunk,
        rows: u64,
        batching: Batching,
        mut each: impl FnMut(&mut Self) -> ParquetResult<()>,
    ) -> ParquetResult<()> {
        let (mut from, mut found) = (reader(chunk)?, (0, 0));
        while let (rows, levels @ 1..) = self.extend(&mut from, batching.rows)? {
            found = (found.0 + rows, found.1 + levels);
            self.check(chunk).map_err(external)?;
            each(self)?;
            self.values.clear();
            self.definitions.clear();
            self.repetitions.clear();
        }
        // Or else this column would slip against the others for the rest of the output.
        if found != (rows, chunk.values) {
            return Err(external(damaged("a column has too few or too many rows")));
        }
        Ok(())
    }

    fn check(&self, chunk: &Chunk) -> Result<()> {
        let highest = |levels: &[i16]| levels.iter().copied().fold(0, i16::max);
        if highest(&self.definitions) > chunk.leaf.max_def_level()
            || highest(&self.repetitions) > chunk.leaf.max_rep_level()
        {
            return Err(damaged("a value lies deeper than its column"));
        }
        match chunk.is_text() {
            true => (self.values.iter()).try_for_each(|value| check_utf8(value.as_bytes())),
            false => Ok(()),
        }
    }
}

/// Decodes all of a row group, whose page headers have been checked.
pub fn check(group: &Group, lease: &Lease) -> Result<()> {
    struct Check<'a>(&'a Chunk, u64, Batching);
    impl Typed for Check<'_> {
        type Output = ();

        fn run<T: DataType>(self) -> ParquetResult<()> {
            Batch::<T>::default().read(self.0, self.1, self.2, |_| Ok(()))
        }
    }
    group.chunks.par_iter().try_for_each(|chunk| {
        let batching = Batching::of(chunk)?;
        let _permit = batching.reserve(lease)?;
        guarded(|| Check(chunk, group.rows, batching).run_as(chunk.leaf.physical_type()))
    })
}
