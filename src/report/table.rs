//! Rows held in memory and written as Parquet, in which any text stays data.

use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Number,
}

pub enum Cell {
    Text(Option<String>),
    Number(Option<i64>),
}

#[derive(Clone, Default)]
struct Column {
    /// For each row, 1 if it has a value.
    levels: Vec<i16>,
    texts: Vec<ByteArray>,
    numbers: Vec<i64>,
}

pub struct Table {
    pub name: &'static str,
    pub columns: &'static [(&'static str, Kind)],
    values: Vec<Column>,
}

impl Table {
    pub fn new(name: &'static str, columns: &'static [(&'static str, Kind)]) -> Self {
        let values = vec![Column::default(); columns.len()];
        Self {
            name,
            columns,
            values,
        }
    }

    pub fn rows(&self) -> usize {
        self.values[0].levels.len()
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = Cell>) {
        for (column, cell) in self.values.iter_mut().zip(row) {
            let is_null = matches!(cell, Cell::Text(None) | Cell::Number(None));
            column.levels.push((!is_null).into());
            match cell {
                Cell::Text(text) => column.texts.extend(text.map(|t| t.into_bytes().into())),
                Cell::Number(number) => column.numbers.extend(number),
            }
        }
    }

    /// Leaves the table empty.
    pub fn take_as_parquet(&mut self) -> Result<Vec<u8>> {
        let full = std::mem::replace(self, Self::new(self.name, self.columns));
        full.encode()
            .map_err(|error| Error::new(ErrorKind::Io, error))
    }

    fn encode(self) -> parquet::errors::Result<Vec<u8>> {
        let field = |&(name, kind): &(&str, Kind)| match kind {
            Kind::Text => format!("optional binary {name} (UTF8);"),
            Kind::Number => format!("optional int64 {name};"),
        };
        let fields: String = self.columns.iter().map(field).collect();
        let schema = parse_message_type(&format!("message {} {{ {fields} }}", self.name))?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
        let properties = Arc::new(properties.build());
        let mut file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), properties)?;
        let mut group = file.next_row_group()?;
        for (column, (_, kind)) in self.values.iter().zip(self.columns) {
            let mut writer = group.next_column()?.expect("the schema has every column");
            let levels = Some(&column.levels[..]);
            match kind {
                Kind::Text => {
                    (writer.typed::<ByteArrayType>()).write_batch(&column.texts, levels, None)
                }
                Kind::Number => {
                    (writer.typed::<Int64Type>()).write_batch(&column.numbers, levels, None)
                }
            }?;
            writer.close()?;
        }
        group.close()?;
        file.into_inner()
    }
}
