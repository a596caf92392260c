//! Which cluster a URI means.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::{Component, Path, PathBuf};

use super::config::Config;
use crate::{Error, Result, show};

const DEFAULT_PORT: u16 = 8020;

/// A cluster, under the one name that all its spellings share.
#[derive(Debug, PartialEq)]
pub struct Address {
    /// A name service, or `host:port`.
    pub name: String,
    /// The `host:port` of each NameNode.
    pub namenodes: Vec<String>,
}

impl Address {
    /// The cluster of `hdfs://authority`; an empty authority is the default file system.
    pub fn find(authority: &str, in_use: &[&str], config: &Config) -> Result<Self> {
        let default = default_authority("hdfs", config);
        let authority = Some(authority)
            .filter(|given| !given.is_empty())
            .or(default);
        let authority = authority.ok_or_else(|| no_default(config))?;
        let typed = Self::as_written(authority, config)?;
        if typed.is_service() {
            return Ok(typed);
        }
        // A NameNode that the settings know, or that is in use, keeps its name however it is typed.
        let services = config.below("dfs.ha.namenodes.").map(|(name, _)| name);
        let known = services.chain(default).chain(in_use.iter().copied());
        let mut known = known.filter_map(|name| Self::as_written(name, config).ok());
        let has_typed = |known: &Self| known.namenodes.iter().any(|n| same_server(n, &typed.name));
        Ok(known.find(has_typed).unwrap_or(typed))
    }

    pub fn is_service(&self) -> bool {
        !self.name.contains(':')
    }

    fn as_written(authority: &str, config: &Config) -> Result<Self> {
        let host = authority
            .split_once(':')
            .map_or(authority, |(host, _)| host);
        let rpc_address = format!("dfs.namenode.rpc-address.{host}");
        let Some(ids) = config.get(&format!("dfs.ha.namenodes.{host}")) else {
            let federated = config.get(&rpc_address).filter(|_| host == authority);
            let name = with_port(federated.unwrap_or(authority))?;
            let namenodes = vec![name.clone()];
            return Ok(Self { name, namenodes });
        };
        let namenode = |id| {
            let key = format!("{rpc_address}.{id}");
            let missing = || Error::usage(format!("the Hadoop setting {key} is missing"));
            with_port(config.get(&key).ok_or_else(missing)?)
        };
        let ids = ids.trim_matches(',').split(',');
        Ok(Self {
            name: host.to_owned(),
            namenodes: ids.map(namenode).collect::<Result<_>>()?,
        })
    }
}

/// Settings may give an address as a URI.
fn with_port(address: &str) -> Result<String> {
    let authority = address.strip_prefix("hdfs://").unwrap_or(address);
    let (host, port) = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => (host, port.parse().ok()),
        _ => (authority, Some(DEFAULT_PORT)),
    };
    let fits = |c: char| c.is_ascii_alphanumeric() || "-._[:]".contains(c);
    match port {
        Some(port) if !host.is_empty() && host.chars().all(fits) => {
            Ok(format!("{}:{port}", host.to_ascii_lowercase()))
        }
        _ => Err(Error::usage(format!(
            "`{}` is not a NameNode's address: write hdfs://host:port/path",
            show::name(authority)
        ))),
    }
}

fn same_server(a: &str, b: &str) -> bool {
    let sockets =
        |name: &str| -> Vec<SocketAddr> { name.to_socket_addrs().into_iter().flatten().collect() };
    let same_port = a.rsplit(':').next() == b.rsplit(':').next();
    a == b || same_port && sockets(a).iter().any(|socket| sockets(b).contains(socket))
}

/// The authority and path of `uri`, if it has this scheme.
fn split<'a>(uri: &'a str, scheme: &str) -> Option<(&'a str, &'a str)> {
    let rest = uri.strip_prefix(scheme)?.strip_prefix(':')?;
    let rest = rest.strip_prefix("//").unwrap_or(rest);
    Some(rest.split_at(rest.find('/').unwrap_or(rest.len())))
}

fn default_authority<'a>(scheme: &str, config: &'a Config) -> Option<&'a str> {
    let (authority, _) = split(config.get("fs.defaultFS")?, scheme)?;
    Some(authority).filter(|authority| !authority.is_empty())
}

fn no_default(config: &Config) -> Error {
    let default = show::name(config.get("fs.defaultFS").unwrap_or("not set"));
    Error::usage(format!(
        "the URI names no cluster, and fs.defaultFS is {default}: write hdfs://host:port/path, \
         or set HADOOP_CONF_DIR to the directory that holds core-site.xml"
    ))
}

/// `path` from the root, without `.` and `..`. HDFS follows no links, so the text decides.
pub fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::from("/");
    for component in path.components() {
        match component {
            Component::Normal(name) => normal.push(name),
            Component::ParentDir => drop(normal.pop()),
            _ => {}
        }
    }
    normal
}

/// The `hdfs:` authority and path that `viewfs://table/path` stands for.
pub fn follow_mount(table: &str, path: &Path, config: &Config) -> Result<(String, PathBuf)> {
    let table = Some(table).filter(|table| !table.is_empty());
    let table = table.or(default_authority("viewfs", config));
    let table = table.unwrap_or("default");
    let path = normalize(path);
    let shown = show::name(format!("viewfs://{table}{}", path.display()));
    let refuse = |why: String| Error::usage(format!("{shown} {why}"));

    let prefix = format!("fs.viewfs.mounttable.{table}.link");
    let links = config
        .below(&prefix)
        .filter_map(|(kind, target)| match kind {
            "Fallback" | "MergeSlash" => Some((PathBuf::from("/"), target)),
            _ => Some((normalize(kind.strip_prefix('.')?.as_ref()), target)),
        });
    let links: Vec<_> = links.collect();
    let inside = |mount: &Path| mount != path && mount.starts_with(&path);
    if let Some((mount, _)) = links.iter().find(|(mount, _)| inside(mount)) {
        let mount = show::name(mount);
        return Err(refuse(format!(
            "spans mount points: name one of them, such as {mount}"
        )));
    }
    let above = links.iter();
    let above = above.filter_map(|(mount, target)| Some((path.strip_prefix(mount).ok()?, target)));
    let Some((below, target)) = above.min_by_key(|(below, _)| below.as_os_str().len()) else {
        return Err(refuse(format!(
            "is under no mount point: check {}.* in HADOOP_CONF_DIR",
            show::name(&prefix)
        )));
    };
    let not_hdfs = || {
        refuse(format!(
            "leads to {}, which is not HDFS",
            show::name(target)
        ))
    };
    let (authority, root) = split(target, "hdfs").ok_or_else(not_hdfs)?;
    Ok((authority.into(), normalize(&Path::new(root).join(below))))
}

#[cfg(test)]
mod tests {
    use super::super::config::tests::config;
    use super::*;

    #[test]
    fn every_spelling_of_a_cluster_has_one_name() {
        let single = config(&[("fs.defaultFS", "hdfs://localhost/")]);
        for typed in ["", "localhost", "LocalHost:8020", "127.0.0.1"] {
            assert_eq!(
                Address::find(typed, &[], &single).unwrap().name,
                "localhost:8020"
            );
        }
        let ha = config(&[
            ("fs.defaultFS", "hdfs://prod"),
            ("dfs.ha.namenodes.prod", "a, b"),
            ("dfs.namenode.rpc-address.prod.a", "127.0.0.1"),
            ("dfs.namenode.rpc-address.prod.b", "hdfs://127.0.0.1:9000"),
        ]);
        for typed in ["", "prod", "prod:8020", "localhost:9000"] {
            let found = Address::find(typed, &[], &ha).unwrap();
            assert_eq!(found.name, "prod");
            assert_eq!(found.namenodes, ["127.0.0.1:8020", "127.0.0.1:9000"]);
        }
        assert_eq!(
            Address::find("localhost:1", &[], &ha).unwrap().name,
            "localhost:1"
        );
    }

    #[test]
    fn an_address_that_cannot_be_one_is_a_usage_error() {
        for typed in ["", "nn:port", "nn:99999", ":8020", "two words"] {
            let error = Address::find(typed, &[], &Config::default()).unwrap_err();
            assert!(
                error.to_string().contains("hdfs://host:port/path"),
                "{error}"
            );
        }
    }

    #[test]
    fn a_viewfs_path_follows_its_nearest_mount() {
        let config = config(&[
            ("fs.defaultFS", "viewfs://all/"),
            ("fs.viewfs.mounttable.all.link./data/logs", "hdfs://a/l"),
            ("fs.viewfs.mounttable.all.link./cloud", "s3a://bucket"),
            ("fs.viewfs.mounttable.all.linkFallback", "hdfs://b"),
        ]);
        let follow = |path: &str| follow_mount("", path.as_ref(), &config);
        assert_eq!(follow("/data/logs/x").unwrap(), ("a".into(), "/l/x".into()));
        assert_eq!(
            follow("/data/logs/../logs2").unwrap(),
            ("b".into(), "/data/logs2".into())
        );
        assert!(
            follow("/data")
                .unwrap_err()
                .to_string()
                .contains("/data/logs")
        );
        assert!(
            follow("/cloud/x")
                .unwrap_err()
                .to_string()
                .contains("not HDFS")
        );
    }
}
