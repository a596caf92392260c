//! Hadoop's settings, read as `hadoop fs` reads them.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use regex::{Captures, Regex};
use roxmltree::{Document, Node, ParsingOptions};

use crate::{Error, Result, show};

/// How deep includes and `${variables}` may nest; it ends a cycle.
const MAX_DEPTH: usize = 20;

/// Settings that are trimmed, expanded and never empty.
#[derive(Clone, Default)]
pub struct Config(BTreeMap<String, String>);

impl Config {
    /// Reads the directory that the environment names, if any.
    pub fn load(overrides: &[(String, String)]) -> Result<Self> {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty());
        let dir = match set("HADOOP_CONF_DIR") {
            Some(dir) if !Path::new(&dir).is_dir() => {
                let dir = show::name(dir);
                return Err(Error::usage(format!(
                    "HADOOP_CONF_DIR is {dir}, which is not a directory"
                )));
            }
            Some(dir) => Some(PathBuf::from(dir)),
            None => set("HADOOP_HOME").map(|home| Path::new(&home).join("etc/hadoop")),
        };
        Self::read(dir.as_deref(), overrides)
    }

    pub fn read(dir: Option<&Path>, overrides: &[(String, String)]) -> Result<Self> {
        let mut written = Written::default();
        for name in ["core-site.xml", "hdfs-site.xml"] {
            if let Some(file) = dir.map(|dir| dir.join(name)).filter(|file| file.exists()) {
                written.read_file(&file, 0)?;
            }
        }
        for (key, value) in overrides {
            written.values.insert(current_name(key), value.clone());
        }
        let values = written.values.keys();
        let values = values.map(|key| (key.clone(), written.value(key)));
        Ok(Self(values.filter(|(_, v)| !v.is_empty()).collect()))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.0.insert(key.to_owned(), value.to_string());
    }

    /// The settings whose keys start with `prefix`, without it.
    pub fn below<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let all = self.0.iter();
        all.filter_map(move |(key, value)| Some((key.strip_prefix(prefix)?, value.as_str())))
    }

    /// A number, which may end in a binary prefix, as in `128m`.
    pub fn number(&self, key: &str) -> Result<Option<u64>> {
        self.parsed(key, |text| {
            let digits = text.trim_end_matches(char::is_alphabetic);
            let prefix = text[digits.len()..].to_ascii_lowercase();
            let power = ["", "k", "m", "g", "t"].iter().position(|p| *p == prefix)?;
            digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
        })
    }

    /// A timeout. Zero means none to Hadoop, but every call of ours has one.
    pub fn timeout(&self, key: &str, default_seconds: u64) -> Result<Duration> {
        let millis = self.parsed(key, |text| text.parse::<i32>().ok())?;
        let millis = millis.filter(|&millis| millis > 0).map(|ms| ms as u64);
        Ok(Duration::from_millis(
            millis.unwrap_or(default_seconds * 1000),
        ))
    }

    pub fn umask(&self) -> Result<u32> {
        let umask = self.parsed("fs.permissions.umask-mode", |text| {
            let octal = u32::from_str_radix(text, 8).ok();
            octal.or_else(|| symbolic_umask(text)).map(|u| u & 0o777)
        })?;
        Ok(umask.unwrap_or(0o022))
    }

    pub fn parsed<T>(&self, key: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let parse = |text| {
            parse(text).ok_or_else(|| {
                let text = show::name(text);
                Error::usage(format!("the Hadoop setting {key} cannot be `{text}`"))
            })
        };
        self.get(key).map(parse).transpose()
    }
}

/// `u=rwx,g=rx,o=` lists the bits to keep.
fn symbolic_umask(text: &str) -> Option<u32> {
    let bits = |letters: &str, names: &str, values: &[u32]| {
        let mut letters = letters.trim().chars();
        letters.try_fold(0, |sum, letter| Some(sum | values[names.find(letter)?]))
    };
    text.split(',').try_fold(0o777, |umask, clause| {
        let (who, what) = clause.split_once(['=', '+'])?;
        let who = bits(who, "ugoa", &[0o700, 0o070, 0o007, 0o777])?;
        let what = bits(what, "rwx", &[0o444, 0o222, 0o111])?;
        Some(umask & !(what & if who == 0 { 0o777 } else { who }))
    })
}

fn current_name(key: &str) -> String {
    match key.trim() {
        "fs.default.name" => "fs.defaultFS",
        "dfs.block.size" => "dfs.blocksize",
        "dfs.umaskmode" => "fs.permissions.umask-mode",
        key => key,
    }
    .to_owned()
}

/// Settings as the files have them.
#[derive(Default)]
struct Written {
    values: BTreeMap<String, String>,
    finals: HashSet<String>,
}

impl Written {
    fn read_file(&mut self, file: &Path, depth: usize) -> Result<()> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            let file = show::name(file);
            Error::usage(format!("cannot read the Hadoop settings {file}: {cause}"))
        };
        if depth > MAX_DEPTH {
            return Err(unreadable(&"it includes itself"));
        }
        let bytes = fs::read(file).map_err(|error| unreadable(&error))?;
        let text = String::from_utf8_lossy(&bytes);
        // The parser borrows an external entity for as long as it likes, hence the leak.
        let entity = |_: Option<&str>, href: &str| match fs::read_to_string(beside(file, href)) {
            Ok(text) => Ok(Some(&*text.leak())),
            Err(error) => Err(error.to_string()),
        };
        let options = ParsingOptions {
            allow_dtd: true,
            entity_resolver: Some(&entity),
            ..ParsingOptions::default()
        };
        let document = Document::parse_with_options(&text, options).map_err(|e| unreadable(&e))?;
        self.read_children(document.root(), file, depth)
    }

    fn read_children(&mut self, parent: Node, file: &Path, depth: usize) -> Result<()> {
        for node in parent.children() {
            match (node.tag_name().name(), node.attribute("href")) {
                ("property", _) => self.read_property(node),
                ("include", Some(href)) => {
                    let included = beside(file, href);
                    match child(node, "fallback").filter(|_| !included.exists()) {
                        Some(fallback) => self.read_children(fallback, file, depth)?,
                        None => self.read_file(&included, depth + 1)?,
                    }
                }
                ("configuration", _) => self.read_children(node, file, depth)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn read_property(&mut self, property: Node) {
        let field = |name| match child(property, name) {
            Some(field) => {
                let parts = field.children().filter(Node::is_text);
                parts.filter_map(|part| part.text()).collect()
            }
            None => property.attribute(name).unwrap_or_default().to_owned(),
        };
        let (key, value) = (current_name(&field("name")), field("value"));
        if !self.finals.contains(&key) && !value.is_empty() {
            self.values.insert(key.clone(), value);
        }
        if field("final").trim() == "true" {
            self.finals.insert(key);
        }
    }

    /// The value of `key`, in the strict form that hdfs-native needs.
    fn value(&self, key: &str) -> String {
        let value = self.expand(&self.values[key]);
        if key.starts_with("dfs.ha.namenodes.") {
            value.split_whitespace().collect()
        } else if key == "hadoop.security.authentication" {
            value.trim().to_lowercase()
        } else {
            value.trim().to_owned()
        }
    }

    fn expand(&self, value: &str) -> String {
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$\{([^}$ ]+)\}").expect("the pattern is valid"));
        let mut value = value.to_owned();
        for _ in 0..MAX_DEPTH {
            let known = |found: Captures| Some((found.get(0)?.range(), self.variable(&found[1])?));
            let Some((place, text)) = VARIABLE.captures_iter(&value).find_map(known) else {
                break;
            };
            value.replace_range(place, text.trim());
        }
        value
    }

    fn variable(&self, name: &str) -> Option<String> {
        let Some(name) = name.strip_prefix("env.") else {
            return match name {
                "user.name" => env::var("USER").or_else(|_| env::var("LOGNAME")).ok(),
                _ => self.values.get(name).cloned(),
            };
        };
        let Some((name, default)) = name.split_once('-') else {
            return env::var(name).ok();
        };
        let value = match name.strip_suffix(':') {
            Some(name) => env::var(name).ok().filter(|value| !value.is_empty()),
            None => env::var(name).ok(),
        };
        value.or_else(|| Some(default.to_owned()))
    }
}

fn child<'a, 'text>(parent: Node<'a, 'text>, name: &str) -> Option<Node<'a, 'text>> {
    parent.children().find(|c| c.tag_name().name() == name)
}

fn beside(file: &Path, href: &str) -> PathBuf {
    let dir = file.parent().unwrap_or(file);
    dir.join(href.strip_prefix("file:").unwrap_or(href))
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn config(settings: &[(&str, &str)]) -> Config {
        let owned = settings.iter().map(|&(k, v)| (k.into(), v.into()));
        Config::read(None, &owned.collect::<Vec<_>>()).unwrap()
    }

    fn from_files(files: &[(&str, &str)]) -> Result<Config> {
        let dir = tempfile::tempdir().unwrap();
        for (name, body) in files {
            let xml = format!(
                "\u{feff}<?xml version='1.0'?>\r\n\
                 <configuration xmlns:xi='http://www.w3.org/2001/XInclude'>{body}</configuration>"
            );
            fs::write(dir.path().join(name), xml).unwrap();
        }
        Config::read(Some(dir.path()), &[])
    }

    #[test]
    fn files_are_read_as_people_write_them() {
        let core = "<property><name> fs.default.name </name>
              <value><!-- production -->
                hdfs://${cluster}
              </value><final>true</final></property>
            <xi:include href='more.xml'/>
            <xi:include href='absent.xml'><xi:fallback/></xi:include>";
        let more = "<property name='cluster' value='${env.NO_SUCH_VARIABLE:-prod}'/>";
        let hdfs = "<property><name>dfs.ha.namenodes.prod</name><value>a,\n b</value></property>
            <property><name>fs.defaultFS</name><value>hdfs://other</value></property>
            <property><name>dfs.data.transfer.protection</name><value> </value></property>";
        let files = [
            ("core-site.xml", core),
            ("more.xml", more),
            ("hdfs-site.xml", hdfs),
        ];
        let config = from_files(&files).unwrap();
        assert_eq!(config.get("fs.defaultFS"), Some("hdfs://prod"));
        assert_eq!(config.get("dfs.ha.namenodes.prod"), Some("a,b"));
        assert_eq!(config.get("dfs.data.transfer.protection"), None);
    }

    #[test]
    fn a_broken_file_is_named() {
        for body in ["<property>", "<xi:include href='core-site.xml'/>"] {
            let error = from_files(&[("core-site.xml", body)]).err().unwrap();
            assert!(error.to_string().contains("core-site.xml"), "{error}");
        }
    }

    #[test]
    fn variables_that_name_each_other_do_not_hang() {
        let config = config(&[("a", "${b}${b}"), ("b", "${a}${a}")]);
        assert!(config.get("a").unwrap().len() < 1000);
    }

    #[test]
    fn sizes_and_umasks_take_hadoops_spellings() {
        let size = |text| config(&[("dfs.block.size", text)]).number("dfs.blocksize");
        assert_eq!(size("128M").unwrap(), Some(128 << 20));
        assert!(size("128 MB").is_err());
        let umask = |text| config(&[("fs.permissions.umask-mode", text)]).umask();
        assert_eq!(umask("0027").unwrap(), 0o027);
        assert_eq!(umask("u=rwx, g=rx, o=").unwrap(), 0o027);
        assert!(umask("loose").is_err());
    }
}
