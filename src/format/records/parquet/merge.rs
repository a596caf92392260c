//! Choosing which row groups to re-encode together, and which to copy.

use std::sync::Arc;

use parquet::basic::{CompressionCodec, Type};

use super::categories::{self, Categories};
use super::group::Group;
use super::notes::Extent;
use super::output::{self, Output};
use super::recode::{Run, recode};
use super::schema::Link;
use super::table::{OutputTable, Table};
use super::{pages, values};
use crate::format::records::detailed;
use crate::format::{Assembler, Block, Merger, Piece};
use crate::memory::Lease;
use crate::{Error, Result};

/// A row group is large enough as it is with this many stored bytes, or rows.
const LARGE_BYTES: u64 = 8 << 20;
const LARGE_ROWS: u64 = 1 << 20;
/// The most that a new row group takes in, which bounds the memory of its writer and its readers.
const FULL_UNCOMPRESSED: u64 = 128 << 20;
const FULL_ROWS: u64 = 4 << 20;
/// Row groups are copied after all if together they take more than this percentage of their size.
const MOST_GROWTH: u64 = 125;
/// Below this size, growth is only that of the indexes.
const LEAST_TO_GROW: u64 = 16 << 10;

/// A piece's detail: a row group, and the table of its file.
pub struct Sourced {
    pub group: Group,
    pub table: Arc<Table>,
}

pub struct Compactor {
    pub table: Arc<OutputTable>,
    /// The codec that the user asks for, if any.
    pub codec: Option<CompressionCodec>,
    pub level: Option<i32>,
    pub lease: Arc<Lease>,
}

/// A row group as the output's schema sees it.
struct Member<'a> {
    group: &'a Group,
    links: Arc<[Link]>,
    may_copy: bool,
}

fn is_large(group: &Group) -> bool {
    group.pages_size() >= LARGE_BYTES
        || group.rows >= LARGE_ROWS
        || group.uncompressed() >= FULL_UNCOMPRESSED
}

impl Compactor {
    /// The row groups of `pieces`, and the extent of their rows.
    fn members<'a>(&self, pieces: &'a [Piece]) -> Result<(Vec<Member<'a>>, Extent)> {
        let (mut members, mut extent) = (Vec::new(), Extent::default());
        let sourced: Vec<_> = detailed::<Sourced>(pieces).map(|pair| pair.1).collect();
        for alike in sourced.chunk_by(|a, b| Arc::ptr_eq(&a.table, &b.table)) {
            let (root, table) = (&self.table.signature.root, &alike[0].table);
            let links: Arc<[_]> = root.links(&table.own().root).into();
            let is_alike = root.is_laid_out_like(&table.own().root);
            extent.add(&table.extent);
            for Sourced { group, .. } in alike {
                group.chunks.iter().try_for_each(pages::check_headers)?;
                table.nesting.check(group)?;
                let has_codec = |codec| group.chunks.iter().all(|chunk| chunk.codec == codec);
                // pyarrow numbers plain values on from one row group to the next, and overflows.
                let mut columns = self.table.categoricals.iter().zip(&*links);
                let has_plain_categories = columns.any(|(categorical, link)| {
                    categorical.is_some_and(|of| of.capacity <= 1 << 16)
                        && pages::dictionary_size(&group.chunks[link.column]).is_none()
                });
                members.push(Member {
                    group,
                    links: links.clone(),
                    may_copy: is_alike && !has_plain_categories && self.codec.is_none_or(has_codec),
                });
            }
        }
        Ok((members, extent))
    }

    /// The first of `members` that can become one row group; at least one.
    fn next_run<'a>(&self, members: &[Member<'a>]) -> Result<Run<'a>> {
        let columns = self
            .table
            .categoricals
            .iter()
            .zip(self.table.schema.columns());
        let categories = columns.map(|(categorical, leaf)| {
            let is_categorical = categorical.is_some() && leaf.physical_type() == Type::BYTE_ARRAY;
            is_categorical.then(Categories::default)
        });
        let mut run = Run {
            groups: Vec::new(),
            categories: categories.collect(),
        };
        let (mut rows, mut bytes) = (0, 0u64);
        for member in members {
            rows += member.group.rows;
            bytes = bytes.saturating_add(member.group.uncompressed());
            let fits = !is_large(member.group) && rows <= FULL_ROWS && bytes <= FULL_UNCOMPRESSED;
            let is_first = run.groups.is_empty();
            let joins = (fits || is_first) && self.add_categories(&mut run, member)?;
            if joins || is_first {
                run.groups.push((member.group, member.links.clone()));
            }
            if is_first && !joins {
                run.categories.fill_with(|| None);
            }
            if !(joins && fits) {
                break;
            }
        }
        Ok(run)
    }

    /// False, and nothing is added, if one dictionary cannot stand for the run's and the member's.
    fn add_categories(&self, run: &mut Run, member: &Member) -> Result<bool> {
        let mut additions = Vec::new();
        let columns = run.categories.iter_mut().zip(&self.table.categoricals);
        for (column, link) in columns
            .zip(&*member.links)
            .filter(|(_, link)| !link.is_null)
        {
            let (Some(categories), Some(categorical)) = column else {
                continue;
            };
            let more = categories::of_chunk(&member.group.chunks[link.column], member.group.rows)?;
            if !categories.can_take(&more, *categorical) {
                // pyarrow joins the dictionaries of a nested column across row groups.
                if member.group.chunks[link.column].leaf.path().parts().len() > 1
                    && !categorical.is_ordered
                {
                    return Err(Error::unsupported(
                        "together, these files have more categories in a nested column than its \
                         index type can count; write them with a wider one",
                    ));
                }
                return Ok(false);
            }
            additions.push((categories, more));
        }
        (additions.into_iter()).for_each(|(categories, more)| categories.take(more));
        Ok(true)
    }

    /// What the output has in place of a run's `members`.
    fn compact(&self, run: &Run, members: &[Member]) -> Result<Vec<Group>> {
        let may_copy = members.iter().all(|member| member.may_copy);
        let copies = || members.iter().map(|member| member.group.clone()).collect();
        if let [only] = members
            && may_copy
            && is_large(only.group)
        {
            return values::check(only.group, &self.lease).map(|()| copies());
        }
        let recoded = recode(&self.table.schema, run, self.codec, self.level, &self.lease)?;
        let size = |group: &Group| group.stored_size() + group.encoded.len() as u64;
        let grows = match members {
            // A row group that fits under the cap must not outgrow it.
            [only] => only.group.stored_size() <= recoded.stored_size(),
            _ => {
                let before: u64 = members.iter().map(|member| size(member.group)).sum();
                size(&recoded) > before.max(LEAST_TO_GROW) * MOST_GROWTH / 100
            }
        };
        Ok(if may_copy && grows {
            copies()
        } else {
            vec![recoded]
        })
    }
}

impl Merger for Compactor {
    fn block_bytes(&self) -> u64 {
        32 << 20
    }

    fn is_verbatim(&self) -> bool {
        false
    }

    fn encode(&self, pieces: &[Piece]) -> Result<Block> {
        let (members, extent) = self.members(pieces)?;
        let (mut rest, mut groups) = (&members[..], Vec::new());
        while !rest.is_empty() {
            let (run, taken);
            run = self.next_run(rest)?;
            (taken, rest) = rest.split_at(run.groups.len());
            groups.extend(self.compact(&run, taken)?);
        }
        output::block(groups, extent)
    }

    fn check(&self, piece: &Piece) -> Result<()> {
        let (members, _) = self.members(std::slice::from_ref(piece))?;
        members
            .iter()
            .try_for_each(|member| values::check(member.group, &self.lease))
    }

    fn start(&self) -> Result<Box<dyn Assembler>> {
        Ok(Box::new(Output::new(self.table.clone())))
    }
}
