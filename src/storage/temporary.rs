//! A file that is removed unless someone takes it over.

use std::ops::Deref;

use super::Location;
use crate::names;

pub struct Temporary(Location, bool);

impl Temporary {
    pub fn new(location: Location) -> Self {
        Self(location, true)
    }

    /// A file of a fresh hidden name in `dir`, yet to be created.
    pub fn within(dir: &Location) -> Self {
        Self::new(dir.join(names::staged(&names::fresh_id())))
    }

    /// A place where no file is, in a plan.
    pub fn planned(location: Location) -> Self {
        Self(location, false)
    }

    /// Hands the duty of removing the file to the result.
    pub fn take(&mut self) -> Self {
        Self(self.0.clone(), std::mem::take(&mut self.1))
    }

    /// From now on the file is the caller's to remove.
    pub fn keep(&mut self) {
        self.1 = false;
    }
}

impl Deref for Temporary {
    type Target = Location;

    fn deref(&self) -> &Location {
        &self.0
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if self.1 {
            // What cannot be removed now is swept up by a later run.
            let _ = self.0.remove();
        }
    }
}
