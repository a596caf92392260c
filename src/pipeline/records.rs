//! What the manifest is to say about an output and its sources.

use std::collections::HashSet;

use super::Job;
use super::batch::Pending;
use crate::Result;
use crate::ledger::{DirRecord, ManifestWriter, OutputRecord, SourceRecord, Staged};
use crate::scan::{File, FileId, Listing};
use crate::write::Member;

/// `going` are the sources that the commit is to dispose of.
pub fn describe(
    manifest: &mut ManifestWriter,
    staged: &Staged,
    output: &Pending,
    listing: &Listing,
    job: &Job,
    going: &HashSet<FileId>,
) -> Result<()> {
    manifest.output(OutputRecord {
        path: staged.path(),
        id: staged.id.clone(),
        size: staged.size,
        crc32: staged.crc32,
        format: output.kind.format,
        codec: output.kind.codec,
        heading: output.kind.heading(),
        in_place: job.options.in_place,
        delivered: job.feed.is_some(),
        superseded: false,
    });
    let same_dir = |a: &Member, b: &Member| listing.file(a.file).dir == listing.file(b.file).dir;
    for members in output.members.chunk_by(same_dir) {
        let dir = listing.dir_of(members[0].file);
        let (uri, relative) = (dir.location.uri(), dir.relative.clone());
        let dir = DirRecord { uri, relative };
        for member in members {
            let gone = !going.is_empty() && going.contains(&member.file);
            manifest.source(
                &dir,
                &source_record(member, listing.file(member.file), gone),
            )?;
        }
    }
    Ok(())
}

fn source_record(member: &Member, file: &File, gone: bool) -> SourceRecord {
    let (from, to) = member.span;
    SourceRecord {
        name: file.name.to_os_string(),
        size: file.version.size,
        mtime: file.version.mtime,
        ctime: file.version.ctime,
        id: file.version.id,
        mode: file.access.mode,
        crc32: member.stored_crc,
        offset: member.offset,
        from,
        to: Some(to).filter(|&to| to != file.version.size),
        more: !member.last,
        length: Some(member.length).filter(|&length| length != to - from),
        part_crc32: Some(member.crc).filter(|&crc| crc != member.stored_crc),
        edits: member.edits.as_deref().cloned().map(Box::new),
        gone,
        seen: None,
    }
}
