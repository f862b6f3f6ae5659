//! Promises that two sets of accesses in one call of a function do not meet: `!alias.scope`
//! against `!noalias`, and one iteration of a parallel loop against the earlier ones.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::chunks;
use super::object::{Kind, Object};
use crate::compute::Context;
use crate::halt::{Step, undefined};
use crate::table::Category;

const REGION_BYTES: u64 = 64;
const CHUNK_BYTES: u64 = 96;

/// An instruction's part in one of its function's regions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Membership {
    pub region: usize,
    pub role: Role,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Role {
    /// In the scopes, or `!noalias` to them. Whether the function has a loop matters if it does
    /// not declare them: loop versioning makes scopes that hold for one run of one loop.
    Scope {
        is_inside: bool,
        in_loop: bool,
    },
    Parallel,
}

#[derive(Default)]
pub(crate) struct Regions {
    open: Vec<Region>,
    joined: Vec<Joined>,
}

/// An instruction that is running.
struct Joined {
    first_region: usize,
    memberships: Rc<[Membership]>,
    last_birth: u64,
}

#[derive(Default)]
struct Region {
    /// By address, which no two objects of a run share.
    chunks: FxHashMap<u64, Chunk>,
    iteration: u64,
    is_declared: bool,
}

/// Masks of 64 bytes for two sides: outside and inside a scope, or earlier iterations and this one.
#[derive(Default)]
struct Chunk {
    touched: [u64; 2],
    written: [u64; 2],
    iteration: u64,
}

impl Regions {
    pub fn height(&self) -> usize {
        self.open.len()
    }

    pub fn is_joined(&self) -> bool {
        !self.joined.is_empty()
    }

    pub fn open(&mut self, count: usize, context: &mut Context) -> Step {
        context.reserve(REGION_BYTES * count as u64)?;
        self.open.resize_with(self.open.len() + count, Region::default);
        Ok(())
    }

    #[inline]
    pub fn release(&mut self, height: usize, context: &mut Context) {
        if self.open.len() > height {
            self.leave(height);
            for region in self.open.drain(height..) {
                context.release(REGION_BYTES + CHUNK_BYTES * region.chunks.len() as u64);
            }
        }
    }

    pub fn restart(&mut self, region: usize, context: &mut Context) {
        let Some(region) = self.open.get_mut(region) else { return };
        context.release(CHUNK_BYTES * std::mem::take(&mut region.chunks).len() as u64);
        region.is_declared = true;
    }

    pub fn next_iteration(&mut self, region: usize) {
        self.open.get_mut(region).into_iter().for_each(|region| region.iteration += 1);
    }

    pub fn join(&mut self, first_region: usize, memberships: Rc<[Membership]>, last_birth: u64) {
        self.joined.push(Joined { first_region, memberships, last_birth });
    }

    pub fn leave(&mut self, first_region: usize) {
        while self.joined.pop_if(|it| it.first_region >= first_region).is_some() {}
    }

    pub(super) fn check(
        &mut self,
        object: &Object,
        address: u64,
        size: u64,
        write: bool,
        context: &mut Context,
    ) -> Step {
        let is_local = matches!(object.kind, Kind::Stack);
        for joined in self.joined.iter().filter(|it| !is_local || object.birth <= it.last_birth) {
            context.spend(joined.memberships.len() as u64 * (1 + size / 64) / 4)?;
            for Membership { region, role } in joined.memberships.iter() {
                let Some(region) = self.open.get_mut(joined.first_region + region) else {
                    continue;
                };
                let side = !matches!(role, Role::Scope { is_inside: false, .. });
                if !region.meets(address, size, side, write, context)? {
                    continue;
                }
                match role {
                    Role::Scope { in_loop: true, .. } if !region.is_declared => {
                        context.leave_undecided(Category::Metadata, "noalias")
                    }
                    Role::Scope { .. } => return Err(undefined(SCOPES_MEET)),
                    // Clang also marks the accesses to locals that will become registers.
                    Role::Parallel if is_local && !object.declared.is_array => context
                        .leave_undecided(Category::LoopProperty, "llvm.loop.parallel_accesses"),
                    Role::Parallel => return Err(undefined(ITERATIONS_MEET)),
                }
            }
        }
        context.spend(self.joined.len() as u64 / 4)
    }
}

const SCOPES_MEET: &str =
    "memory that changes is reached both in an `!alias.scope` and by what is `!noalias` to it";
const ITERATIONS_MEET: &str =
    "an iteration of a loop with `llvm.loop.parallel_accesses` depends on an earlier one";

impl Region {
    /// Records an access, and says whether it or one by the other side writes bytes of both.
    fn meets(
        &mut self,
        address: u64,
        size: u64,
        side: bool,
        write: bool,
        context: &mut Context,
    ) -> Step<bool> {
        let (own, other, mut meets) = (usize::from(side), usize::from(!side), false);
        for (index, bytes) in chunks(address, size) {
            if !self.chunks.contains_key(&index) {
                context.reserve(CHUNK_BYTES)?;
            }
            let chunk = self.chunks.entry(index).or_default();
            if std::mem::replace(&mut chunk.iteration, self.iteration) != self.iteration {
                for masks in [&mut chunk.touched, &mut chunk.written] {
                    *masks = [masks[0] | masks[1], 0];
                }
            }
            chunk.touched[own] |= bytes;
            chunk.written[own] |= if write { bytes } else { 0 };
            meets |= bytes & if write { chunk.touched[other] } else { chunk.written[other] } != 0;
        }
        Ok(meets)
    }
}
