//! What a caller can ask of packing.

use std::ffi::OsString;

use jiff::tz::TimeZone;

use crate::destination::directory::{Rerun, Sources};
use crate::format::{Codec, Format, FormatOptions};
use crate::memory::LEAST_MEMORY;
use crate::plan::Layout;
use crate::rewrite::{MapReduce, Oversize};
use crate::scan::Selection;
use crate::{Error, Result, names, show};

/// The most that an output may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Size {
    /// This many bytes.
    Bytes(u64),
    /// One block of the destination cluster.
    Block,
}

/// The size from which a file is not small.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SmallBelow {
    /// This many bytes.
    Bytes(u64),
    /// This share of the cap.
    Percent(u8),
}

impl Default for SmallBelow {
    fn default() -> Self {
        Self::Percent(75)
    }
}

impl SmallBelow {
    pub(crate) fn under(self, cap: u64) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.min(cap),
            Self::Percent(share) => (u128::from(cap) * u128::from(share.min(100)) / 100) as u64,
        }
    }
}

/// The options of [`pack`](crate::pack). Start from the default, and set at least
/// `selection.paths`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PackOptions {
    /// Which files to pack.
    pub selection: Selection,
    /// The output directory, as a path or URI. The default is the directory of the sources. It may
    /// hold `strftime` escapes, which follow each source's mtime.
    pub output: Option<OsString>,
    /// The zone of those escapes; the system's by default.
    pub time_zone: Option<TimeZone>,
    /// The cap. Without one, each group of files makes one output, except in place.
    pub size: Option<Size>,
    /// What stands before an output's number; `bigfile` by default.
    pub prefix: Option<String>,
    /// What stands after it; by default the extension that its format needs.
    pub suffix: Option<String>,
    /// Which directories are mirrored.
    pub layout: Layout,
    /// A regex over relative paths. Only files with equal captures share an output.
    pub group_by: Option<String>,
    /// Keep natural path order across outputs even if that makes more of them.
    pub ordered: bool,
    /// What to do with a file over the cap.
    pub oversize: Oversize,
    /// Formats and compression.
    pub formats: FormatOptions,
    /// The default is to keep them. In place, it is the trash where there is one, and else deletion.
    pub sources: Option<Sources>,
    /// Where damaged files go, each with its reason. Without it they stay, and fail again.
    pub error_dir: Option<OsString>,
    /// Replace the small files of each directory with outputs in that directory.
    pub in_place: bool,
    /// In place, take only files under this; 75% of the cap by default.
    pub small_below: Option<SmallBelow>,
    /// The sources are no buckets, although they have Hive's names, such as `000000_0`.
    pub not_bucketed: bool,
    /// No table format or index counts on the sources, although something suggests so.
    pub not_managed: bool,
    /// Pack everything again, and replace the earlier outputs.
    pub overwrite: bool,
    /// If the sources have changed, replace the earlier outputs with exactly those that are there.
    pub replace: bool,
    /// Add to the earlier outputs even if the sources are a dataset that has been written anew.
    pub append: bool,
    /// An output that went missing between a crash and the rerun is lost: pack its rows again.
    pub repack_missing: bool,
    /// Plan, and write nothing.
    pub dry_run: bool,
    /// Keep the manifests under this directory, away from the outputs.
    pub state_dir: Option<OsString>,
    /// The outputs' HDFS block size.
    pub block_size: Option<u64>,
    /// The outputs' HDFS replication.
    pub replication: Option<u32>,
    /// The most bytes to read, and to write, in a second.
    pub bandwidth: Option<u64>,
    /// How many files are worked on at once.
    pub threads: Option<usize>,
    /// The most bytes of memory for all but the bookkeeping for each file; 512 MB by default.
    pub memory: Option<u64>,
    /// Write on a cluster's nodes. `threads` and `bandwidth` are then those of each map.
    pub engine: Option<MapReduce>,
    /// Take a tree in batches of directories with about this many files. The default is two
    /// million on a cluster, and otherwise the whole tree.
    pub batch_files: Option<usize>,
}

impl PackOptions {
    pub(crate) fn prefix(&self) -> &str {
        self.prefix.as_deref().unwrap_or("bigfile")
    }

    pub(crate) fn sources(&self) -> &Sources {
        let default = if self.in_place {
            &Sources::Delete
        } else {
            &Sources::Keep
        };
        self.sources.as_ref().unwrap_or(default)
    }

    pub(crate) fn rerun(&self) -> Rerun {
        match (self.replace, self.overwrite, self.append) {
            (true, forced, _) => Rerun::Replace { forced },
            (_, true, _) => Rerun::Overwrite,
            (.., true) => Rerun::Append,
            _ => Rerun::Add,
        }
    }

    /// Whether files are taken as logs: in parts, and under whatever names rotation gives them.
    pub(crate) fn follows_rotation(&self) -> bool {
        let takes_files = |format: Format| format == Format::Raw || format.is_container();
        let is_whole =
            self.formats.events.is_some() || self.formats.format.is_some_and(takes_files);
        !(self.in_place || self.replace || is_whole)
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.formats.check()?;
        let (prefix, suffix) = (self.prefix(), self.suffix.as_deref().unwrap_or_default());
        let renamed_to = match self.sources() {
            Sources::Rename(suffix) => Some(suffix.as_str()),
            _ => None,
        };
        let is_codec = |last: &str| names::without_codec(&format!(".{last}")).is_empty();
        let in_place_with = |other: bool| self.in_place && other;
        let format = self.formats.format;
        let har_with = |other: bool| format == Some(Format::Har) && other;
        let faults = [
            (
                self.selection.paths.is_empty(),
                "-path is missing: it says what to pack",
            ),
            (
                self.size == Some(Size::Bytes(0)),
                "-size must be at least one byte",
            ),
            (self.threads == Some(0), "--threads must be at least 1"),
            (
                self.memory.is_some_and(|memory| memory < LEAST_MEMORY),
                "--memory must be at least 32 MB",
            ),
            (self.bandwidth == Some(0), "--bandwidth must be above zero"),
            (
                self.replication == Some(0),
                "--replication must be at least 1",
            ),
            (
                [prefix, suffix, renamed_to.unwrap_or_default()]
                    .concat()
                    .contains(['/', '\0']),
                "a prefix or suffix is part of a name, and cannot hold '/'",
            ),
            (
                prefix.starts_with(['.', '_']),
                "--prefix must not start with '.' or '_': Hadoop and Spark pass over such files",
            ),
            (
                suffix.starts_with(|c: char| c.is_ascii_digit()),
                "--suffix must not start with a digit, which would run into the output's number",
            ),
            (
                self.formats.compress.is_none()
                    && suffix.rsplit_once('.').is_some_and(|s| is_codec(s.1)),
                "--suffix names a codec: give --compress, which adds the codec's extension itself",
            ),
            (
                renamed_to == Some(""),
                "--sources rename: needs a suffix, as in rename:.done",
            ),
            (
                self.small_below.is_some() && !self.in_place,
                "--small-below goes with --in-place",
            ),
            (
                in_place_with(self.output.is_some()),
                "--in-place writes beside the sources, so it takes no -opath",
            ),
            (
                in_place_with(format.is_some_and(Format::is_container)),
                "readers of the directory would not find its files in a container, so \
                 --format sequence and --format har take -opath, not --in-place",
            ),
            (
                har_with(self.formats.compress.is_some_and(|c| c != Codec::None)),
                "a Hadoop Archive cannot be compressed; --format sequence can",
            ),
            (
                har_with(self.group_by.is_some()),
                "--format har writes one archive, so it does not go with --group-by",
            ),
            (
                har_with([prefix, suffix].concat().contains(char::is_whitespace)),
                "the parts of a Hadoop Archive cannot have a space in their prefix or suffix",
            ),
            (
                in_place_with(self.overwrite || self.replace || self.append),
                "--in-place does not go with --overwrite, --replace or --append",
            ),
            (
                self.append && (self.overwrite || self.replace),
                "--append keeps the earlier outputs, so it does not go with --overwrite or --replace",
            ),
            (
                in_place_with(self.layout == Layout::Flatten),
                "--in-place keeps every file in its directory, so it does not go with --flatten",
            ),
            (
                in_place_with(self.suffix.is_some()),
                "--in-place keeps the sources' extension, so it takes no --suffix",
            ),
            (
                in_place_with(*self.sources() == Sources::Keep || renamed_to.is_some()),
                "with --in-place, sources that stay in view would double the rows; \
                 give --sources delete, trash or move:DIR",
            ),
        ];
        if let Some((_, fault)) = faults.iter().find(|(found, _)| *found) {
            return Err(Error::usage(fault));
        }
        match (self.size, self.block_size) {
            (Some(Size::Bytes(size)), Some(block)) if block < size => Err(Error::usage(format!(
                "--block-size {} is below -size {}, so outputs would not be one block each",
                show::size(block),
                show::size(size)
            ))),
            _ => Ok(()),
        }
    }
}
