//! Runs a kernel's grid: one group after the other, and each work-item up to its next barrier.

use ir::Type;

use super::{Entry, Frame, Machine};
use crate::gpu::{self, Launch, Query};
use crate::halt::{Halt, NOWHERE, Site, Step, ensure, invalid, undefined, unsupported};
use crate::input::{Grid, Input, Order, Target};
use crate::lane::{Cause, Cell};
use crate::memory::{Kind, Place, Regions, Suspended};

/// The packet of a dispatch, and the implicit arguments of code object version 5.
const DISPATCH_BYTES: u64 = 64;
const IMPLICIT_BYTES: u64 = 256;
const LARGEST_SEGMENT: u64 = 1 << 16;
/// The attributes by which a kernel promises not to ask. It may always ask for its `x`.
const UNASKED: [(&str, Query); 6] = [
    ("amdgpu-no-workitem-id-y", Query::Item(1)),
    ("amdgpu-no-workitem-id-z", Query::Item(2)),
    ("amdgpu-no-workgroup-id-y", Query::Group(1)),
    ("amdgpu-no-workgroup-id-z", Query::Group(2)),
    ("amdgpu-no-dispatch-ptr", Query::Dispatch),
    ("amdgpu-no-implicitarg-ptr", Query::ImplicitArguments),
];

/// A work-item at a barrier.
struct Waiting {
    item: u32,
    /// The calls that led to the barrier.
    sites: Vec<Site>,
    frames: Vec<Frame>,
    stack: Vec<Cell>,
    locals: Vec<usize>,
    guards: Suspended,
    regions: Regions,
}

/// The numbers below the product of `sizes`, in this order.
fn ordered(sizes: [u32; 3], order: Order) -> Vec<u32> {
    let mut all = Vec::from_iter(0..sizes.iter().product());
    match order {
        Order::Ascending => {}
        Order::Descending => all.reverse(),
        Order::Shuffled(seed) => fastrand::Rng::with_seed(seed).shuffle(&mut all),
    }
    all
}

impl Machine<'_> {
    pub(super) fn run_grid(
        &mut self,
        entry: &Entry,
        launch: &Launch,
        input: &Input,
        arguments: &[Cell],
    ) -> Step {
        let is_reference = !self.state.context.any_choice;
        let grid = input.grid.filter(|_| entry.is_kernel).unwrap_or(launch.smallest());
        ensure(launch.allows(&grid) || !is_reference, || {
            undefined("the kernel's attributes rule out the grid")
        })?;
        let given_shared = self.check_spaces(entry, input)?;
        self.lay_out_segments(entry, &grid, arguments)?;
        self.state.memory.races = (is_reference && grid.work_items() > 1).then(Default::default);
        let (module, symbol) = (self.state.module, entry.function.code.symbol);
        let header = &module.function(symbol).ok_or_else(invalid)?.header;
        let unasked = UNASKED
            .iter()
            .filter(|it| is_reference && gpu::attribute(module, header, it.0).is_some());
        let unasked = Vec::from_iter(unasked.map(|it| it.1));
        if !entry.is_kernel {
            self.become_item(&grid, 0, 0, &unasked);
            self.enter_function(entry, arguments)?;
            let mut waiting = self.run_item(0)?;
            while let Some(item) = waiting {
                self.resume_item(item);
                waiting = self.run_item(0)?;
            }
            return Ok(());
        }
        let items = ordered(grid.group_size, grid.order);
        for group in ordered(grid.groups, grid.order) {
            let shared = [&self.state.shared[..], &given_shared].concat();
            for slot in &shared {
                let object = &mut self.state.memory.objects[*slot];
                self.state.context.spend_on_bytes(object.size() / 8)?;
                object.forget(0, object.size() as usize);
            }
            self.state.memory.races.iter_mut().for_each(|it| it.forget(&shared));
            let mut waiting = Vec::new();
            for item in &items {
                self.become_item(&grid, group, *item, &unasked);
                self.enter_function(entry, arguments)?;
                waiting.extend(self.run_item(*item)?);
            }
            while let Some(first) = waiting.first() {
                let are_together = waiting.len() == items.len()
                    && waiting.iter().all(|it| it.sites == first.sites);
                ensure(are_together || !is_reference, || {
                    undefined("only some work-items reach a barrier")
                })?;
                self.state.memory.races.iter_mut().for_each(|it| it.epoch += 1);
                for suspended in std::mem::take(&mut waiting) {
                    let item = suspended.item;
                    self.become_item(&grid, group, item, &unasked);
                    self.resume_item(suspended);
                    waiting.extend(self.run_item(item)?);
                }
            }
        }
        Ok(())
    }

    /// Address spaces do not overlap. Gives the slots of the arguments that are shared memory.
    fn check_spaces(&mut self, entry: &Entry, input: &Input) -> Step<Vec<usize>> {
        let mut shared = Vec::new();
        for (parameter, argument) in entry.parameters.iter().zip(&input.arguments) {
            let Type::Pointer { space: space @ 2.., .. } = parameter.ty else { continue };
            let Some(&Target::Object(index)) = argument.data.pointers.first().map(|it| &it.target)
            else {
                continue;
            };
            let is_alone = input.references_to(index) == 1
                && input.objects.get(index).is_some_and(|it| it.global.is_none());
            ensure(is_alone, || undefined("an object is in two address spaces"))?;
            if space == gpu::SHARED && entry.is_kernel {
                self.outside.objects[index].is_private = true;
                shared.extend(self.state.memory.slot(&self.outside.objects[index].pointer));
            }
        }
        Ok(shared)
    }

    fn become_item(&mut self, grid: &Grid, group: u32, item: u32, unasked: &[Query]) {
        let answers = &mut self.state.answers;
        let id = |number: u32, sizes: [u32; 3], at: usize| {
            number / sizes[..at].iter().product::<u32>() % sizes[at]
        };
        for at in 0..3 {
            for (query, answer) in [
                (Query::Item(at), id(item, grid.group_size, at)),
                (Query::Group(at), id(group, grid.groups, at)),
                (Query::GroupSize(at), grid.group_size[at]),
                (Query::Groups(at), grid.groups[at]),
            ] {
                answers[query.index()] = Cell::known(answer.into());
            }
        }
        unasked.iter().for_each(|it| answers[it.index()] = Cell::poison(Cause::Constant, NOWHERE));
        self.state.memory.races.iter_mut().for_each(|it| (it.group, it.item) = (group, item));
    }

    fn run_item(&mut self, item: u32) -> Step<Option<Waiting>> {
        match self.execute(0) {
            Err(halt) if matches!(*halt, Halt::Barrier) => {}
            ended => return ended.map(|_| None),
        }
        let (state, frames) = (&mut self.state, std::mem::take(&mut self.frames));
        frames.iter().for_each(|it| it.function.active.set(0));
        let memory = &mut state.memory;
        if !state.context.any_choice {
            ensure(frames.iter().all(|it| !it.function.code.nosync), || {
                undefined("a `nosync` function has a barrier")
            })?;
            ensure(!memory.regions.is_joined(), || unsupported("a barrier with `!noalias`"))?;
            memory.guards.check_side_effect()?;
            memory.races.iter_mut().for_each(|it| it.exclusive.extend(memory.guards.exclusive()));
        }
        Ok(Some(Waiting {
            item,
            sites: frames.iter().map(|it| it.site).collect(),
            frames,
            stack: std::mem::take(&mut state.registers.stack),
            locals: std::mem::take(&mut state.locals),
            guards: memory.guards.suspend(&mut memory.objects),
            regions: std::mem::take(&mut memory.regions),
        }))
    }

    fn resume_item(&mut self, Waiting { frames, stack, locals, guards, regions, .. }: Waiting) {
        let state = &mut self.state;
        frames.iter().for_each(|it| it.function.active.set(it.function.active.get() + 1));
        if let Some(frame) = frames.last() {
            (state.registers.base, state.first_local) = (frame.base, frame.height.locals);
        }
        (self.frames, state.registers.stack, state.locals) = (frames, stack, locals);
        state.memory.guards.resume(guards, &mut state.memory.objects);
        state.memory.regions = regions;
    }

    /// Fills what AMDGPU's `dispatch.ptr`, `implicitarg.ptr` and `kernarg.segment.ptr` point to.
    fn lay_out_segments(&mut self, entry: &Entry, grid: &Grid, arguments: &[Cell]) -> Step {
        let (mut offsets, mut end) = (Vec::new(), 0u64);
        for parameter in &entry.parameters {
            let (size, alignment) = parameter
                .copied
                .unwrap_or((parameter.shape.size, parameter.shape.alignment.required));
            let offset = end.next_multiple_of(alignment);
            end = offset + size;
            ensure(end <= LARGEST_SEGMENT, || unsupported("a kernel with such large arguments"))?;
            offsets.push((self.state.shapes.layout.first_argument + offset) as usize);
        }
        let end = (self.state.shapes.layout.first_argument + end).next_multiple_of(8);
        let (memory, context) = (&mut self.state.memory, &mut self.state.context);
        let segments = match self.outside.segments {
            Some(segments) => segments,
            None => {
                let mut allocate = |size: u64| {
                    let pointer = memory.allocate(Kind::Library, size, 64, context)?;
                    memory
                        .fresh(pointer)
                        .fill(0, size as usize, Cell::ZERO, context)
                        .map(|()| pointer)
                };
                let all = [
                    allocate(DISPATCH_BYTES)?,
                    allocate(IMPLICIT_BYTES)?,
                    allocate(end + IMPLICIT_BYTES)?,
                ];
                *self.outside.segments.insert(all)
            }
        };
        let [dispatch, implicit, explicit] = segments;
        for (query, pointer) in
            [Query::Dispatch, Query::ImplicitArguments, Query::Arguments].into_iter().zip(segments)
        {
            self.state.answers[query.index()] = pointer;
        }
        for at in 0..3 {
            let (groups, size) = (grid.groups[at], grid.group_size[at]);
            memory.fresh(dispatch).write_bytes(4 + 2 * at, &(size as u16).to_le_bytes());
            memory
                .fresh(dispatch)
                .write_bytes(12 + 4 * at, &groups.wrapping_mul(size).to_le_bytes());
            memory.fresh(implicit).write_bytes(4 * at, &groups.to_le_bytes());
            memory.fresh(implicit).write_bytes(12 + 2 * at, &(size as u16).to_le_bytes());
        }
        memory.fresh(implicit).write_bytes(64, &3u16.to_le_bytes());
        let (slot, mut rest) = (memory.slot(&explicit).ok_or_else(invalid)?, arguments);
        for (parameter, offset) in entry.parameters.iter().zip(offsets) {
            let cells = rest.split_off(..parameter.shape.cells as usize).ok_or_else(invalid)?;
            let state = &mut self.state;
            match (parameter.copied, cells) {
                (Some((size, _)), [pointer]) => {
                    let contents = state.memory.extract(*pointer, size, &mut state.context)?;
                    state.memory.objects[slot].insert(offset, &contents, &mut state.context)?;
                }
                _ => state.write(Place { slot, offset }, &parameter.shape, cells)?,
            }
        }
        Ok(())
    }
}
