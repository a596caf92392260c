//! Checking that the columns of a list agree on its elements. Readers pair them by position, so one
//! element too few would shift the values of every later source in the same row group.

use parquet::basic::Repetition;
use parquet::schema::types::{SchemaDescriptor, Type};

use super::group::{Chunk, Group};
use super::levels::{BATCH, DataPage};
use super::pages::{Pages, guarded};
use crate::Result;
use crate::format::records::damaged;

/// The lists that each column of a schema lies in.
pub struct Nesting(Vec<Lists>);

struct Lists {
    /// From the outermost, the definition level at which each has an element.
    levels: Vec<u32>,
    /// How many of them the column before lies in too.
    shared: usize,
}

impl Nesting {
    pub fn of(schema: &SchemaDescriptor) -> Self {
        let mut nesting = Self(Vec::new());
        for field in schema.root_schema().get_fields() {
            nesting.add(field, 0, Vec::new(), 0);
        }
        nesting
    }

    fn add(&mut self, node: &Type, mut level: u32, mut levels: Vec<u32>, shared: usize) {
        let repetition = node.get_basic_info().repetition();
        level += u32::from(repetition != Repetition::REQUIRED);
        levels.extend((repetition == Repetition::REPEATED).then_some(level));
        if node.is_primitive() {
            return self.0.push(Lists { levels, shared });
        }
        let first = self.0.len();
        for field in node.get_fields() {
            let is_first = self.0.len() == first;
            let shared = if is_first { shared } else { levels.len() };
            self.add(field, level, levels.clone(), shared);
        }
    }

    pub fn check(&self, group: &Group) -> Result<()> {
        let mut expected = None;
        for (index, (lists, chunk)) in self.0.iter().zip(&group.chunks).enumerate() {
            if lists.levels.is_empty() {
                continue;
            }
            let with_next = self.0.get(index + 1).map_or(0, |next| next.shared);
            let shapes = shapes(chunk, &lists.levels, [lists.shared, with_next])?;
            if let (1.., Some(expected), Some([found, _])) = (lists.shared, expected, shapes)
                && found != expected
            {
                return Err(damaged("the columns of a list differ in its length"));
            }
            expected = shapes.map(|[_, for_next]| for_next);
        }
        Ok(())
    }
}

/// For each of `depths`, a checksum of the lengths of that many outer lists. `None` for levels in
/// the encoding that the format has dropped.
fn shapes(chunk: &Chunk, lists: &[u32], depths: [usize; 2]) -> Result<Option<[u32; 2]>> {
    let mut pages = guarded(|| Pages::new(chunk))?;
    let mut sums = depths.map(|depth| (depth, crc32fast::Hasher::new()));
    let (mut repetitions, mut definitions, mut shape) = (Vec::new(), Vec::new(), Vec::new());
    let mut previous = 0;
    while let Some(page) = guarded(|| pages.next().transpose())? {
        let mut decoders = match DataPage::of(&page, &chunk.leaf)? {
            Some(data) => data.repetitions.zip(data.definitions),
            None if page.is_dictionary_page() => continue,
            None => None,
        };
        let Some((of_repetitions, of_definitions)) = &mut decoders else {
            return Ok(None);
        };
        let count = page.num_values() as usize;
        for start in (0..count).step_by(BATCH) {
            of_repetitions.read(BATCH.min(count - start), &mut repetitions)?;
            of_definitions.read(BATCH.min(count - start), &mut definitions)?;
            // From here on, a definition is the number of lists that have an element.
            let mut is_sound = true;
            for (&repetition, definition) in repetitions.iter().zip(&mut definitions) {
                *definition = lists.iter().filter(|&level| level <= definition).count() as u32;
                is_sound &= repetition <= previous.min(*definition);
                previous = *definition;
            }
            if !is_sound {
                return Err(damaged("an empty list has an element"));
            }
            for (depth, sum) in sums.iter_mut().filter(|(depth, _)| *depth > 0) {
                let depth = *depth as u32;
                let levels = repetitions.iter().zip(&definitions);
                let outer = levels.filter(|&(&repetition, _)| repetition <= depth);
                shape.clear();
                shape.extend(
                    outer.flat_map(|(&again, &filled)| [again as u8, filled.min(depth) as u8]),
                );
                sum.update(&shape);
            }
        }
    }
    Ok(Some(sums.map(|(_, sum)| sum.finalize())))
}
