//! The type of each value.

use std::sync::Arc;

use crate::parse::address_space_number;
use crate::{
    Definition, Function, Instruction, Module, Opcode, PartKind, Role, Symbol, Type, integer,
};

impl Module {
    /// The type of a parameter or an instruction's value.
    pub fn type_of(&self, function: &Function, value: Symbol) -> Type {
        let declared = match function.analysis().definition(value) {
            Some(Definition::Parameter(index)) => {
                function.header.operands.get(index).map(|parameter| parameter.ty.clone())
            }
            Some(Definition::Block(_)) => Some(Type::Label),
            Some(Definition::Instruction(at)) => self.result_type(function.at(at)),
            None => None,
        };
        // A use spells the type out, which is all we have for an unknown opcode.
        let used = || {
            let uses = function.users(value).flat_map(|user| user.locals());
            uses.filter(|(operand, local)| *local == value && operand.ty != Type::Unknown)
                .map(|(operand, _)| operand.ty.clone())
                .next()
        };
        declared.or_else(used).unwrap_or(Type::Unknown)
    }

    pub fn result_type(&self, instruction: &Instruction) -> Option<Type> {
        let operand = |index: usize| instruction.operands.get(index).map(|operand| &operand.ty);
        let main = || instruction.main_type().map(|(_, ty)| ty.clone());
        match instruction.opcode {
            Opcode::Opaque => None,
            _ if !instruction.has_value() => Some(Type::Void),
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => instruction.call_result().cloned(),
            Opcode::CatchSwitch | Opcode::CatchPad | Opcode::CleanupPad => Some(Type::Token),
            Opcode::Cast | Opcode::Load | Opcode::Phi | Opcode::VaArg | Opcode::LandingPad => {
                main()
            }
            Opcode::Compare => Some(operand(0)?.with_scalar(Type::BOOL)),
            Opcode::Select | Opcode::AtomicRmw => operand(1).cloned(),
            Opcode::ExtractElement => Some(operand(0)?.scalar().clone()),
            Opcode::ShuffleVector => Some(operand(2)?.with_scalar(operand(0)?.scalar().clone())),
            Opcode::CmpXchg => Some(Type::Struct {
                packed: false,
                fields: [operand(1)?.clone(), Type::BOOL].into(),
            }),
            Opcode::ExtractValue => (instruction.parts_of(PartKind::FieldIndex))
                .try_fold(operand(0)?.clone(), |ty, index| {
                    self.member(&ty, integer(instruction.at(index.span)))
                }),
            Opcode::Alloca => {
                let space = instruction.parts_of(PartKind::AddressSpace).next();
                let space =
                    space.map_or(Some(0), |it| address_space_number(instruction.at(it.span)));
                Some(self.dialect.pointer_to(main()?, space?))
            }
            Opcode::GetElementPtr => self.address_type(instruction),
            _ => operand(0).cloned(),
        }
    }

    /// Whether a call names a function, and passes and expects what that is declared with.
    pub fn has_type_of_callee(&self, call: &Instruction) -> bool {
        let callee = call.called_function().and_then(|it| self.item(it));
        let Some(header) = callee.filter(|it| it.is_function()).map(|it| it.statement()) else {
            return false;
        };
        let declared = header.operands_in(Role::Parameter).map(|it| &it.ty);
        call.call_result() == header.main_type().map(|(_, ty)| ty)
            && match call.main_type() {
                Some((_, Type::Function { parameters, variadic, .. })) => {
                    *variadic == header.variadic && declared.eq(parameters.iter())
                }
                _ => {
                    !header.variadic
                        && declared.eq(call.operands_in(Role::Argument).map(|it| &it.ty))
                }
            }
    }

    fn address_type(&self, gep: &Instruction) -> Option<Type> {
        let base = &gep.operands.first()?.ty;
        let pointer = match base.scalar() {
            Type::Pointer { space, pointee: Some(_) } => {
                let pointee = Some(Arc::new(self.indexed_types(gep).pop().flatten()?));
                Type::Pointer { space: *space, pointee }
            }
            opaque => opaque.clone(),
        };
        let vector = gep.operands.iter().find(|operand| operand.ty.lanes().is_some());
        Some(vector.map_or(base, |operand| &operand.ty).with_scalar(pointer))
    }

    /// The type that each index of a `getelementptr` arrives at.
    pub fn indexed_types(&self, gep: &Instruction) -> Vec<Option<Type>> {
        let mut types = vec![gep.main_type().map(|(_, ty)| ty.clone())];
        for index in gep.operands_in(Role::Index).skip(1) {
            let outer = types.last().and_then(Option::as_ref);
            types.push(outer.and_then(|outer| self.member(outer, integer(gep.at(index.span)))));
        }
        types
    }

    /// The type of one member of an aggregate. Only a struct needs to know which.
    pub(crate) fn member(&self, aggregate: &Type, index: Option<i128>) -> Option<Type> {
        match self.resolve(aggregate) {
            Type::Struct { fields, .. } => fields.get(usize::try_from(index?).ok()?).cloned(),
            Type::Array { element, .. } | Type::Vector { element, .. } => Some((**element).clone()),
            _ => None,
        }
    }

    /// The body of a named type, or the type itself.
    pub fn resolve<'a>(&'a self, ty: &'a Type) -> &'a Type {
        let Type::Named(name, _) = ty else { return ty };
        self.item(*name).and_then(|item| item.statement().main_type()).map_or(ty, |(_, body)| body)
    }
}

impl crate::Item {
    /// The type of the function or variable itself, not of its address.
    pub fn value_type(&self) -> Option<Type> {
        let Some(function) = self.function() else {
            return Some(self.statement().main_type()?.1.clone());
        };
        Some(Type::Function {
            result: function.return_type().clone().into(),
            parameters: function.typed_parameters().map(|(_, it)| it.ty.clone()).collect(),
            variadic: function.header.variadic,
        })
    }
}
