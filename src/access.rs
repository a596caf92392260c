//! Who can reach a directory and read a file, so that nothing we write or move is more open than
//! its source.

use std::ffi::OsString;
use std::sync::Mutex;

use hashbrown::HashMap;

use crate::Result;
use crate::storage::{Access, Attributes, Location, Principal, Storage};

/// Who can pass through a directory and those above it.
#[derive(Clone, PartialEq)]
pub enum Audience {
    Everyone,
    Group(Principal),
    Owner(Principal),
    /// Those that an ACL or several groups let in.
    Some,
}

impl Audience {
    fn of(dir: &Location) -> Result<Self> {
        let Some(stat) = dir.stat()? else {
            return Ok(Self::Everyone);
        };
        let access = stat.access;
        Ok(match effective_mode(&*dir.storage, &access) {
            mode if mode & 0o011 == 0o011 => Self::Everyone,
            _ if access.mode & 0o011 == 0 => Self::Owner(access.owner),
            mode if mode & 0o011 == 0o010 && access.acl.is_none() => Self::Group(access.group),
            _ => Self::Some,
        })
    }

    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Everyone, other) | (other, Self::Everyone) => other,
            (owner @ Self::Owner(_), _) | (_, owner @ Self::Owner(_)) => owner,
            (a, b) if a == b => a,
            _ => Self::Some,
        }
    }
}

/// The audiences of directories, each looked up once.
pub struct DirAccessCache {
    /// The directories above this one keep nobody out who matters, and do not count.
    reachable: Option<Location>,
    known: Mutex<HashMap<OsString, Audience>>,
}

impl DirAccessCache {
    /// For audiences among those who can reach `dir`, or else among all users.
    pub fn beside(dir: Option<Location>) -> Self {
        Self {
            reachable: dir,
            known: Mutex::default(),
        }
    }

    pub fn is_open(&self, dir: &Location) -> Result<bool> {
        Ok(self.audience(dir)? == Audience::Everyone)
    }

    /// Whether only the user that we act as can reach `dir`.
    pub fn is_ours_alone(&self, dir: &Location) -> Result<bool> {
        Ok(self.audience(dir)? == Audience::Owner(dir.storage.traits().user.clone()))
    }

    pub fn audience(&self, dir: &Location) -> Result<Audience> {
        let (mut audience, mut unknown) = (Audience::Everyone, Vec::new());
        for dir in dir.path.ancestors().map(|path| dir.at(path)) {
            if let Some(known) = self.known.lock().unwrap().get(&dir.uri()) {
                audience = known.clone();
                break;
            } else if (self.reachable.as_ref()).is_some_and(|reachable| dir.contains(reachable)) {
                break;
            }
            unknown.push(dir);
        }
        for dir in unknown.iter().rev() {
            audience = audience.and(Audience::of(dir)?);
            (self.known.lock().unwrap()).insert(dir.uri(), audience.clone());
        }
        Ok(audience)
    }
}

/// A mode that lets in nobody whom `access` keeps out, even without its ACL.
pub fn effective_mode(storage: &dyn Storage, access: &Access) -> u32 {
    match &access.acl {
        Some(acl) => access.mode & (0o7700 | (storage.granted_by_all(acl) * 0o011)),
        None => access.mode,
    }
}

/// Whether someone who cannot reach the directory `from` may be able to reach `to`.
pub fn exposes(from: &Location, to: &Location) -> Result<bool> {
    let source = DirAccessCache::beside(Some(to.clone())).audience(from)?;
    if source == Audience::Everyone {
        return Ok(false);
    }
    let all = DirAccessCache::beside(None);
    let has_same_group = matches!(source, Audience::Group(_)) && all.audience(to)? == source;
    Ok(!has_same_group && !all.is_ours_alone(to)?)
}

/// Keeps everyone but its owner out of a file or a directory.
pub fn make_private(path: &Location) -> Result<()> {
    let Some(stat) = path.stat()? else {
        return Ok(());
    };
    let private = Attributes {
        acl: Some(None),
        ..Attributes::with_mode(stat.access.mode & 0o700)
    };
    path.storage.set_attributes(&path.path, &private)
}
