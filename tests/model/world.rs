//! The files of a story, what their owner and a consumer do to them, and what must hold of them.
//!
//! A paused command may still have a call under way on another thread. So a file that was just
//! listed can be gone, and a name that was just free can be taken.

use std::collections::BTreeMap;
use std::fs;
use std::io::{ErrorKind, read_to_string};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use flate2::read::MultiGzDecoder;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::disk::Unsynced;
use crate::story::{Act, PARTITIONS, Plot, Rotation};
use crate::support::Scratch;

/// How the names of the owner's files start, unlike those of the outputs that lie among them.
const OWNED: &str = "app";

pub struct World {
    pub plot: Plot,
    pub files: Scratch,
    pub unsynced: Unsynced,
    /// The model: each record that was written, and its partition.
    records: Mutex<BTreeMap<String, PathBuf>>,
    names: AtomicUsize,
    log: Mutex<Vec<String>>,
}

impl World {
    pub fn new(plot: Plot) -> Self {
        let files = Scratch::new();
        for (root, partition) in (0..PARTITIONS).flat_map(|at| [("table", at), ("out", at)]) {
            fs::create_dir_all(files.path(format!("{root}/dt={partition}"))).unwrap();
        }
        Self {
            plot,
            files,
            unsynced: Unsynced::default(),
            records: Mutex::default(),
            names: AtomicUsize::new(0),
            log: Mutex::new(vec![format!("{plot:?}")]),
        }
    }

    pub fn tell(&self, line: String) {
        self.log.lock().unwrap().push(line);
    }

    /// What has happened so far, and the files that it has left.
    pub fn account(&self) -> String {
        let mut lines = self.log.lock().unwrap().clone();
        for (path, content) in self.files.tree("") {
            let text = String::from_utf8_lossy(&content).replace("record ", "");
            let shown = if content.starts_with(b"record") {
                text.replace('\n', " ")
            } else {
                String::new()
            };
            lines.push(format!("    {} {shown}", path.display()));
        }
        lines
            .join("\n")
            .replace(self.files.path("").to_str().unwrap(), "")
    }

    /// Does what `act` says, if there is a file to do it to.
    pub fn act(&self, act: Act) {
        let mut owned = self.in_view("table");
        owned.retain(|path| {
            path.file_name()
                .unwrap()
                .to_string_lossy()
                .starts_with(OWNED)
        });
        if self.plot.has_logs {
            let is_in_use = |path: &PathBuf| path.extension().unwrap() == "log";
            owned.retain(|path| is_in_use(path) != matches!(act, Act::RemoveDelivered { .. }));
        }
        let picked = |pick: usize| owned[pick % owned.len()].as_path();
        match act {
            Act::Make { partition, records } => {
                let dir = PathBuf::from(format!("table/dt={partition}"));
                self.append(&dir.join(self.new_name()), records);
            }
            Act::Consume { most } => self.consume(most),
            _ if owned.is_empty() => {}
            Act::Append { pick, records } => self.append(picked(pick), records),
            Act::Rename { pick } => {
                self.rename(picked(pick), &picked(pick).with_file_name(self.new_name()));
            }
            Act::Rotate { pick } => {
                self.make_way(picked(pick));
                self.append(picked(pick), 2);
            }
            Act::Logrotate { pick, how } => self.logrotate(picked(pick), how),
            Act::RemoveDelivered { pick } => self.remove_if_delivered(picked(pick)),
        }
    }

    fn new_name(&self) -> String {
        format!("{OWNED}{}.log", self.names.fetch_add(1, SeqCst))
    }

    fn append(&self, file: &Path, count: usize) {
        let mut records = self.records.lock().unwrap();
        let numbers = records.len()..records.len() + count;
        self.tell(format!("append records {numbers:?} to {}", file.display()));
        for record in numbers.map(|number| format!("record {number:03}")) {
            self.files.append(file, format!("{record}\n"));
            records.insert(record, partition_of(file));
        }
    }

    fn rename(&self, from: &Path, to: &Path) {
        let (old, new) = (self.files.path(from), self.files.path(to));
        match renameat_with(CWD, old, CWD, new, RenameFlags::NOREPLACE) {
            Ok(()) => self.tell(format!("rename {} to {}", from.display(), to.display())),
            Err(error) => assert!(matches!(error, Errno::NOENT | Errno::EXIST), "{error}"),
        }
    }

    /// Shifts a file and its older generations by one name each, as log rotation does.
    fn make_way(&self, file: &Path) {
        let older = file.with_extension("old.log");
        if self.files.path(&older).exists() {
            self.make_way(&older);
        }
        self.rename(file, &older);
    }

    /// A file that a paused command has set aside is missing, and is passed over.
    fn logrotate(&self, log: &Path, how: Rotation) {
        self.tell(format!("logrotate {} with {how:?}", log.display()));
        let script = format!(
            "f={}; for n in $(seq 30 -1 1); do for z in '' .gz; do
                 ! test -e $f.$n$z || mv -n $f.$n$z $f.$((n + 1))$z
             done; done
             if {}; then cp $f $f.1 && : > $f; else mv $f $f.1 && : >> $f; fi || true
             for n in $(seq {} 2); do ! test -e $f.$n || gzip $f.$n; done",
            log.display(),
            how.copytruncate,
            how.compressed_from.min(3),
        );
        self.files.shell(&script).exits(0);
    }

    /// Removes each source that `report` names, if all its records have arrived.
    pub fn remove_named_if_delivered(&self, report: &str) {
        for source in self.in_view("table") {
            if report.contains(&format!("{}: ", source.display())) {
                self.remove_if_delivered(&source);
            }
        }
    }

    /// The same for the outputs that a killed compaction had set aside.
    pub fn remove_claims_if_delivered(&self, report: &str) {
        for file in self.files.tree("out").into_keys() {
            if file.extension() == Some("claim".as_ref())
                && report.contains(&*file.to_string_lossy())
            {
                self.remove_if_delivered(&Path::new("out").join(file));
            }
        }
    }

    fn remove_if_delivered(&self, file: &Path) {
        let (delivered, records) = (self.places(self.plot.result()), self.records_in(file));
        let is_delivered = records.iter().all(|record| delivered.contains_key(record));
        if !records.is_empty() && is_delivered && fs::remove_file(self.files.path(file)).is_ok() {
            self.tell(format!("remove {}", file.display()));
        }
    }

    fn consume(&self, most: usize) {
        for output in self.in_view("out").iter().take(most) {
            let dir = Path::new("taken").join(partition_of(output));
            fs::create_dir_all(self.files.path(&dir)).unwrap();
            self.rename(output, &dir.join(self.new_name()));
        }
    }

    /// The files that a reader of `root` would see.
    fn in_view(&self, root: &str) -> Vec<PathBuf> {
        let base = self.files.path("");
        let walk = walkdir::WalkDir::new(base.join(root))
            .sort_by_file_name()
            .into_iter();
        let shown =
            walk.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
        let files = shown.flatten().filter(|entry| entry.file_type().is_file());
        files
            .map(|file| file.path().strip_prefix(&base).unwrap().into())
            .collect()
    }

    fn records_in(&self, file: &Path) -> Vec<String> {
        let text = match fs::read(self.files.path(file)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Vec::new(),
            Ok(gzip) if gzip.starts_with(b"\x1f") => read_to_string(MultiGzDecoder::new(&gzip[..])),
            plain => read_to_string(&plain.unwrap()[..]),
        };
        text.unwrap().lines().map(String::from).collect()
    }

    /// For each record that is in view in `root` or was consumed, its partition each time.
    fn places(&self, root: &str) -> BTreeMap<String, Vec<PathBuf>> {
        let mut places = BTreeMap::<_, Vec<_>>::new();
        for file in [self.in_view(root), self.in_view("taken")].concat() {
            for record in self.records_in(&file) {
                places.entry(record).or_default().push(partition_of(&file));
            }
        }
        places
    }

    /// Holds at all times: what is in view was written, and is in its partition once.
    pub fn check_nothing_doubled(&self, root: &str) -> Result<(), String> {
        let records = self.records.lock().unwrap();
        for (record, places) in self.places(root) {
            if places.len() > 1 || records.get(&record) != places.first() {
                return Err(format!("{root} has {record:?} in {places:?}"));
            }
        }
        Ok(())
    }

    pub fn check_each_record_once(&self, root: &str) -> Result<(), String> {
        self.check_nothing_doubled(root)?;
        let (records, places) = (self.records.lock().unwrap(), self.places(root));
        match records.keys().find(|record| !places.contains_key(*record)) {
            Some(record) => Err(format!("{root} lacks {record:?}")),
            None => Ok(()),
        }
    }

    /// No unfinished output, claim or intent is left, nor a source that was to go.
    pub fn check_nothing_left(&self) -> Result<(), String> {
        let is_drained = self.plot.carrier.is_some() && !self.plot.keeps_sources();
        let sources = self.in_view("table").into_iter().filter(|_| is_drained);
        let litter = self.files.tree("").into_keys().filter(|path| {
            let path = path.to_string_lossy();
            path.contains(".cmb-") || path.contains(".intent")
        });
        match litter.chain(sources).next() {
            Some(path) => Err(format!("{} is left", path.display())),
            None => Ok(()),
        }
    }
}

fn partition_of(file: &Path) -> PathBuf {
    file.parent().unwrap().file_name().unwrap().into()
}
