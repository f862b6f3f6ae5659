//! What attributes allow a call to do to memory.

use std::ops::BitAnd;

use super::contents::Dead;
use crate::halt::{Step, ensure, undefined, unsupported};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Permission {
    pub read: bool,
    pub write: bool,
}

/// What a function may do with one pointer parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rights {
    pub permission: Permission,
    pub noalias: bool,
    pub captures: Captures,
    pub dead: Dead,
}

/// What a pointer may still be used for once the call has returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Captures {
    pub address: bool,
    pub provenance: Permission,
}

/// The `memory` attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Effects {
    pub arguments: Permission,
    pub inaccessible: Permission,
    pub other: Permission,
}

impl Permission {
    pub const ALL: Permission = Permission { read: true, write: true };
    pub const NONE: Permission = Permission { read: false, write: false };

    pub(super) fn allows(self, write: bool) -> bool {
        if write { self.write } else { self.read }
    }

    pub(super) fn require(self, write: bool, whose: &str) -> Step {
        ensure(self.allows(write), || match (write, self.write) {
            (true, _) => undefined(format!("a write that the attributes of {whose} rule out")),
            (_, false) => undefined(format!("a read that the attributes of {whose} rule out")),
            // Such a read is allowed if nothing outside the call can tell.
            (_, true) => unsupported(format!("a read where {whose} may only write")),
        })
    }
}

impl BitAnd for Permission {
    type Output = Permission;

    fn bitand(self, other: Permission) -> Permission {
        Permission { read: self.read && other.read, write: self.write && other.write }
    }
}

impl BitAnd for Effects {
    type Output = Effects;

    fn bitand(self, other: Effects) -> Effects {
        Effects {
            arguments: self.arguments & other.arguments,
            inaccessible: self.inaccessible & other.inaccessible,
            other: self.other & other.other,
        }
    }
}

impl Rights {
    pub const ALL: Rights = Rights {
        permission: Permission::ALL,
        noalias: false,
        captures: Captures { address: true, provenance: Permission::ALL },
        dead: Dead::Never,
    };
}

impl Effects {
    pub const ALL: Effects = Effects::everywhere(Permission::ALL);

    pub const fn everywhere(permission: Permission) -> Effects {
        Effects { arguments: permission, inaccessible: permission, other: permission }
    }
}
