//! What the manifest is to say about an output and its sources.

use std::collections::HashSet;

use super::options::Scope;
use super::recognise::Outputs;
use crate::Result;
use crate::access::DirAccessCache;
use crate::destination::commit::Staged;
use crate::format::Kind;
use crate::ledger::{DirRecord, ManifestWriter, OutputRecord, Presence, Purpose, SourceRecord};
use crate::rewrite::{Member, Written};
use crate::scan::FileId;

pub struct Describer<'a> {
    pub scope: Scope<'a>,
    pub outputs: &'a Outputs,
    /// The sources that the commit is to dispose of.
    pub going: &'a HashSet<FileId>,
    /// Among all users.
    pub dirs: &'a DirAccessCache,
}

impl Describer<'_> {
    pub fn describe(
        &self,
        manifest: &mut ManifestWriter,
        staged: &Staged,
        kind: &Kind,
        output: &Written,
    ) -> Result<()> {
        let (options, listing) = (self.scope.options, self.scope.listing);
        manifest.output(OutputRecord {
            path: staged.path(),
            id: staged.id.clone(),
            size: staged.size,
            crc32: staged.crc32,
            format: kind.format,
            codec: kind.codec,
            heading: kind.heading(),
            purpose: options.purpose,
            superseded: None,
            etag: None,
            held_by: Vec::new(),
        });
        // The writer has found that whoever reaches the root reaches these sources.
        let are_all_open = output.public && self.dirs.is_open(&options.root)?;
        let is_reviewed = options.purpose == Purpose::Delivered && !options.disposes();
        let same_dir =
            |a: &Member, b: &Member| listing.file(a.file).dir == listing.file(b.file).dir;
        for members in output.members.chunk_by(same_dir) {
            let dir = listing.dir_of(members[0].file);
            let dir = DirRecord {
                uri: dir.location.uri(),
                relative: dir.relative.clone(),
                closed: !are_all_open && !self.dirs.is_open(&dir.location)?,
                id: match is_reviewed {
                    true => dir.location.stat()?.map(|stat| stat.version.id),
                    false => None,
                },
            };
            members
                .iter()
                .try_for_each(|member| manifest.source(&dir, &self.source(member)))?;
        }
        Ok(())
    }

    fn source(&self, member: &Member) -> SourceRecord {
        let file = self.scope.listing.file(member.file);
        let mode = member.mode_with_acl.map_or(file.access.mode, u32::from);
        SourceRecord {
            sample: member.sample,
            span: member.span,
            more: !member.last,
            span_crc32: member.crc,
            offset: member.offset,
            length: member.length,
            edits: member.edits.as_deref().cloned().map(Box::new),
            presence: if self.going.contains(&member.file) {
                Presence::Gone
            } else {
                Presence::Kept
            },
            was_output: self.outputs.contains_key(&member.file),
            ..SourceRecord::whole(
                file.name.to_os_string(),
                file.version,
                mode,
                member.stored_crc,
            )
        }
    }
}
