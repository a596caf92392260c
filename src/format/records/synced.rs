//! Outputs that are a header, then data with a sync marker here and there: Avro and SequenceFile.
//!
//! A reader that starts in the middle of a file looks for the marker, so the data must not hold it.
//! It is a hash of the output's first block, and a later block that holds it goes to another output.

use bytes::{Bytes, BytesMut};
use memchr::memmem;
use twox_hash::XxHash3_128;

use crate::format::{Assembler, Block, Out};
use crate::{Error, Result};

pub const MARKER: usize = 16;

/// A block in the making, with gaps for a marker that is not known yet.
#[derive(Default)]
pub struct Gapped {
    pub data: Vec<u8>,
    pub records: u64,
    gaps: Vec<usize>,
}

impl Gapped {
    pub fn with_capacity(bytes: usize) -> Self {
        Self {
            data: Vec::with_capacity(bytes),
            ..Self::default()
        }
    }

    pub fn leave_gap(&mut self) {
        self.gaps.push(self.data.len());
        self.data.extend_from_slice(&[0; MARKER]);
    }

    /// How many bytes follow the last gap, if there is one.
    pub fn since_gap(&self) -> Option<usize> {
        self.gaps.last().map(|gap| self.data.len() - gap)
    }

    pub fn into_block(mut self) -> Block {
        Block {
            chunks: vec![std::mem::take(&mut self.data).into()],
            crc: None,
            detail: Some(Box::new(self)),
        }
    }
}

/// Starts an output with `header`, which lacks only its marker.
pub fn start(header: Bytes) -> Box<dyn Assembler> {
    Box::new(Synced {
        size: (header.len() + MARKER) as u64,
        header,
        marker: None,
        records: 0,
    })
}

struct Synced {
    header: Bytes,
    marker: Option<[u8; MARKER]>,
    size: u64,
    records: u64,
}

impl Assembler for Synced {
    fn size_with(&self, block: &Block) -> u64 {
        match &self.marker {
            Some(marker) if memmem::find(&block.chunks[0], marker).is_some() => u64::MAX,
            _ => self.size + block.size(),
        }
    }

    fn append(&mut self, mut block: Block, out: &mut dyn Out) -> Result<u64> {
        self.size = self.size_with(&block);
        if self.size == u64::MAX {
            return Err(Error::unsupported(
                "a record holds the output's sync marker",
            ));
        }
        let mut data = BytesMut::from(block.chunks.remove(0));
        if self.marker.is_none() {
            let seed = XxHash3_128::oneshot(&self.header) as u64;
            let marker = XxHash3_128::oneshot_with_seed(seed, &data).to_le_bytes();
            out.put(&[self.header.clone(), marker.to_vec().into()], None)?;
            self.marker = Some(marker);
        }
        let gapped = block.detail.and_then(|detail| detail.downcast().ok());
        let gapped: Box<Gapped> = gapped.expect("blocks come from `Gapped`");
        for gap in gapped.gaps {
            data[gap..gap + MARKER].copy_from_slice(&self.marker.unwrap_or_default());
        }
        out.put(&[data.freeze()], None)?;
        self.records += gapped.records;
        Ok(self.records - gapped.records)
    }

    fn finish(self: Box<Self>, _out: &mut dyn Out) -> Result<()> {
        Ok(())
    }
}
