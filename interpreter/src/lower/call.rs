//! Calls, the promises made at them, and landing pads.

use std::hash::{Hash, Hasher};

use ir::{Instruction, ItemKind, Operand, PartKind, Role, Statement, Type, Value};
use rustc_hash::FxHasher;

use super::Lowering;
use super::attributes::{Attributes, attribute_type, flags, is_pointer};
use super::global::plain_name;
use super::gpu::is_gpu_intrinsic;
use super::maths::is_maths;
use super::names::is_intrinsic;
use crate::code::{
    Action, Argument, BlockIndex, CallSite, Extension, Intrinsic, Op, OpKind, Signature, Typed,
};
use crate::halt::{Step, ensure, invalid, undefined, unsupported};
use crate::memory::Rights;
use crate::track::Track;

/// These change where an argument is passed, so both sides must have them or neither.
const PLACING: [&str; 7] =
    ["sret", "inreg", "nest", "swiftself", "swifterror", "inalloca", "preallocated"];

impl Lowering<'_, '_> {
    /// The signature of a header or a call, whose first `fixed` operands in `role` are parameters.
    pub(super) fn signature(
        &mut self,
        statement: &Statement,
        role: Role,
        result: &Type,
        fixed: usize,
        variadic: bool,
    ) -> Step<Signature> {
        let extension = |attributes: &Attributes| {
            attributes
                .has("zeroext")
                .then_some(Extension::Zero)
                .or(attributes.has("signext").then_some(Extension::Sign))
        };
        let convention = statement
            .parts_of(PartKind::CallingConvention)
            .map(|it| statement.at(it.span))
            .find(|it| *it != b"ccc");
        let (result, mut key) = (self.shape(result)?, FxHasher::default());
        (convention, result.key, variadic).hash(&mut key);
        let (mut parameters, mut extensions) =
            (Vec::new(), vec![extension(&Attributes::of_result(statement))]);
        for operand in statement.operands_in(role).take(fixed) {
            let (shape, attributes) =
                (self.shape(&operand.ty)?, Attributes::of_operand(statement, operand));
            let byval = self.byval(statement, operand, &attributes)?;
            (shape.key, byval.map(|it| it.0), PLACING.map(|name| attributes.has(name)))
                .hash(&mut key);
            extensions.push(extension(&attributes));
            parameters.push(shape);
        }
        Ok(Signature {
            result,
            parameters,
            variadic,
            is_c: convention.is_none(),
            key: key.finish(),
            extensions,
        })
    }

    fn byval(
        &mut self,
        statement: &Statement,
        operand: &Operand,
        attributes: &Attributes,
    ) -> Step<Option<(u64, u64)>> {
        if !attributes.has("byval") {
            return Ok(None);
        }
        let shape = self.shape(attribute_type(statement, operand).ok_or_else(invalid)?)?;
        Ok(Some((shape.size, attributes.alignment().unwrap_or(shape.alignment.required))))
    }

    pub(super) fn call(
        &mut self,
        call: &Instruction,
        to: &Typed,
        unwind: Option<BlockIndex>,
    ) -> Step {
        let (module, callee) = (self.state.module, call.callee().ok_or_else(invalid)?);
        if callee.value == Value::Assembly {
            return self.empty_assembly(call, call.at(callee.span), to);
        }
        // Since LLVM 19 an intrinsic needs no declaration.
        let is_external = |it| module.item(it).is_none_or(|it| it.kind == ItemKind::Declaration);
        let name = call
            .called_function()
            .is_some_and(is_external)
            .then(|| plain_name(call.at(callee.span)));
        let (name, (arguments, promises)) = (name.unwrap_or_default(), self.arguments(call)?);
        let values = Vec::from_iter(arguments.iter().map(|it| it.value.clone()));
        let attributes = Attributes::of_function(module, call);
        let is_tail = call.part("tail").or(call.part("musttail")).is_some();
        let hides = is_tail && self.has_locals && arguments.iter().all(|it| it.byval.is_none());
        if hides {
            self.emit(Action::HideLocals(true), to)?;
        }
        let result = Attributes::of_result(call);
        // The library's allocators keep the promise.
        let births = match result.has("noalias") && name.is_empty() && is_pointer(to) {
            true => Some(self.tracked_register(Track::CountBirths)?),
            false => None,
        };
        if is_intrinsic(&name) {
            self.intrinsic(&name, call, &values, to)?;
        } else if self.state.context.is_alone && is_gpu_intrinsic(&name) {
            self.gpu_intrinsic(&name, call, &values, to)?;
        } else if name.starts_with("llvm.") {
            let (signature, arguments) = (self.call_signature(call, false)?, values);
            self.push(
                OpKind::Intrinsic(Box::new(Intrinsic { name, signature, arguments })),
                to.slot,
                16,
            )?;
        } else if flags(call).approximate && is_maths(&name) {
            let signature = self.call_signature(call, false)?;
            self.maths(&name, flags(call), &signature, &values, to)?;
        } else {
            let ty = Type::Pointer { space: 0, pointee: None };
            let callee = self.operand(call, &Operand { ty, ..callee.clone() })?.slot;
            let signature = self.call_signature(call, false)?;
            let unprototyped_key = if signature.variadic {
                self.call_signature(call, true)?.key
            } else {
                signature.key
            };
            let setup = self.setup(&arguments, &promises, &attributes)?;
            let work = values.iter().map(|it| u64::from(it.shape.cells)).sum::<u64>() / 4;
            let (is_direct, nounwind) =
                (call.called_function().is_some(), attributes.has("nounwind"));
            let site = CallSite {
                callee,
                is_direct,
                arguments,
                signature,
                unprototyped_key,
                setup,
                unwind,
                nounwind,
                builtin: attributes.has("builtin"),
                resolved: Default::default(),
                contract: self.state.context.is_alone.then(|| self.contract(call, Role::Argument)),
            };
            self.push(OpKind::Call(Box::new(site)), to.slot, work)?;
        }
        if hides {
            self.emit(Action::HideLocals(false), to)?;
        }
        ensure(!attributes.has("noreturn"), || undefined("a `noreturn` call returns"))?;
        self.check_float_flags(call, to)?;
        self.keep_promises(&Attributes::of_metadata(module, call), to, "a result")?;
        self.keep_promises(&result, to, "a result")?;
        births.map_or(Ok(()), |births| self.track(Track::NoaliasResult(births), to.slot))
    }

    /// A barrier such as `black_box` has no instructions, and at most passes one register on.
    fn empty_assembly(&mut self, call: &Instruction, text: &[u8], to: &Typed) -> Step {
        let refusal = || unsupported("inline assembly");
        let [_, b"", _, constraints, _] = Vec::from_iter(text.split(|it| *it == b'"'))[..] else {
            return Err(refusal());
        };
        let operands = constraints.split(|it| *it == b',').filter(|it| !it.starts_with(b"~"));
        let (operands, (arguments, _)) = (Vec::from_iter(operands), self.arguments(call)?);
        ensure(!Attributes::of_function(self.state.module, call).has("noreturn"), refusal)?;
        match (&operands[..], &arguments[..]) {
            ([b"=r", b"0"], [passed]) if passed.value.shape.key == to.shape.key => {
                self.copy(&passed.value, to)?;
                self.keep_promises(&Attributes::of_result(call), to, "a result")
            }
            _ => ensure(to.shape.cells == 0 && !constraints.contains(&b'='), refusal),
        }
    }

    /// An argument that its attributes may change is a copy.
    fn arguments<'c>(
        &mut self,
        call: &'c Instruction,
    ) -> Step<(Vec<Argument>, Vec<Attributes<'c>>)> {
        let argument = |operand| {
            let attributes = Attributes::of_operand(call, operand);
            let (mut value, byval) =
                (self.operand(call, operand)?, self.byval(call, operand, &attributes)?);
            if attributes.can_make_poison()
                || attributes.rights() != Rights::ALL
                || attributes.has("initializes")
                || byval.is_some()
            {
                value = self.duplicate(&value)?;
            }
            self.keep_promises(&attributes, &value, "an argument")?;
            Ok((Argument { value, byval }, attributes))
        };
        call.operands_in(Role::Argument)
            .filter(|it| it.ty != Type::Metadata)
            .map(argument)
            .collect()
    }

    fn call_signature(&mut self, call: &Instruction, as_unprototyped: bool) -> Step<Signature> {
        let (result, fixed) = match &call.main_type().ok_or_else(invalid)?.1 {
            Type::Function { result, parameters, variadic } => {
                (&**result, variadic.then_some(parameters.len()))
            }
            result => (result, None),
        };
        let fixed = fixed.filter(|_| !as_unprototyped);
        self.signature(call, Role::Argument, result, fixed.unwrap_or(usize::MAX), fixed.is_some())
    }

    fn setup(
        &mut self,
        arguments: &[Argument],
        promises: &[Attributes],
        call: &Attributes,
    ) -> Step<Vec<Op>> {
        let first_op = self.ops.len();
        for (argument, attributes) in arguments.iter().zip(promises) {
            if let Some((size, alignment)) = argument.byval {
                argument.value.word()?;
                self.emit(Action::CopyArgument { size, alignment }, &argument.value)?;
            }
            self.guard(attributes, &argument.value)?;
        }
        self.limit_effects(call, arguments.iter().map(|it| &it.value))?;
        Ok(self.ops.split_off(first_op))
    }

    pub(super) fn landing_pad(&mut self, instruction: &Instruction, to: &Typed) -> Step {
        ensure(instruction.part("filter").is_none(), || unsupported("an exception specification"))?;
        ensure(to.shape.cells == 2, invalid)?;
        let types = instruction.operands.iter().map(|it| self.operand(instruction, it)?.word());
        let types = types.collect::<Step<Vec<_>>>()?;
        let work = types.len() as u64;
        self.push(OpKind::LandingPad(types, instruction.part("cleanup").is_some()), to.slot, work)
    }
}
