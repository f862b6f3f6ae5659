//! What LLVM's testing guide asks of a test's IR, which a minimal module lacks: no access to `null`,
//! no `undef`, no dead results, and a name that tells what is tested.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use bstr::ByteSlice;
use ir::lexer::tokens;
use ir::{
    BodyEdit, Cleanup, Edit, Function, Instruction, ItemKind, Module, Opcode, Operand, Replacement,
    Role, Type, Value, cat,
};
use reducers::{Document, Tactic};

/// One way to better a module. Any of its places may be left out, as the bug may need them.
pub struct Rule {
    pub places: fn(&Module) -> usize,
    /// Mends the places with these indices.
    pub mend: fn(&Module, &[usize]) -> Vec<u8>,
}

/// Later rules take what earlier ones have left.
pub const RULES: [Rule; 6] = [
    Rule { places: |it| arguments(it).len(), mend: |it, at| edited(it, &arguments(it), at) },
    Rule { places: |it| buffers(it).len(), mend: |it, at| edited(it, &buffers(it), at) },
    Rule { places: |it| undefs(&it.print()).len(), mend: without_undef },
    Rule { places: |it| returns(it).len(), mend: |it, at| edited(it, &returns(it), at) },
    Rule { places: |it| dead(it).len(), mend: with_stores },
    Rule { places: |it| short_names(it).len(), mend: |it, at| edited(it, &short_names(it), at) },
];

/// Stands for a new pointer argument, in a store that is added.
const NEW_ADDRESS: &str = "inttoptr (i32 0 to ";

fn edited(module: &Module, edits: &[Edit], chosen: &[usize]) -> Vec<u8> {
    module.apply(chosen.iter().filter_map(|at| edits.get(*at)), Cleanup::Minimal).print()
}

fn with_arguments(
    module: &Module,
    wants: impl Fn(&Instruction, usize, &Operand) -> bool,
) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in module.definitions().filter(|it| module.has_free_signature(it.symbol)) {
        for user in function.instructions() {
            let operands = user.operands.iter().enumerate();
            let wanted = operands
                .filter(|(at, it)| wants(user, *at, it) && module.is_free(function, user, *at));
            edits.extend(wanted.map(|(at, _)| {
                Edit::Body(
                    function.symbol,
                    BodyEdit::SetOperand(user.id, at, Replacement::Argument),
                )
            }));
        }
    }
    edits
}

/// An argument for each operand that makes its instruction undefined, and for each `undef`.
fn arguments(module: &Module) -> Vec<Edit> {
    with_arguments(module, |user, at, operand| {
        let is_address = matches!(operand.role, Role::Address | Role::Callee)
            || operand.ty.is_pointer()
                && (user.opcode == Opcode::GetElementPtr || user.intrinsic().is_some());
        let text = user.at(operand.span);
        let is_divisor = at == 1 && [b"div", b"rem"].iter().any(|it| user.keyword().ends_with(*it));
        // Poison is how LLVM itself says that these do not matter.
        let is_unset = matches!(
            (user.opcode, at),
            (Opcode::ShuffleVector, 1) | (Opcode::InsertElement | Opcode::InsertValue, 0)
        );
        match operand.value {
            Value::Null => is_address,
            Value::Expression => is_address && text.contains_str("null"),
            Value::Undefined => !is_unset && operand.role != Role::Debug,
            Value::Literal => {
                is_divisor && user.keyword()[0] != b'f' && matches!(text, b"0" | b"zeroinitializer")
            }
            _ => false,
        }
    })
}

/// A variable for each `null` that is still accessed, as the bug may need to know its alignment.
fn buffers(module: &Module) -> Vec<Edit> {
    let mut edits = Vec::new();
    for function in module.definitions().filter(|_| module.dialect.opaque_pointers) {
        for user in function.instructions() {
            for (at, operand) in user.operands.iter().enumerate() {
                let is_address =
                    operand.role == Role::Address || user.opcode == Opcode::GetElementPtr;
                let (Type::Pointer { space, .. }, Value::Null, true) =
                    (&operand.ty, operand.value, is_address)
                else {
                    continue;
                };
                let (name, place) = (
                    format!("@buffer{space}"),
                    if *space == 0 { String::new() } else { format!("addrspace({space}) ") },
                );
                let text = format!("{name} = external {place}global [64 x i8], align 16\n").into();
                let set = BodyEdit::SetOperand(user.id, at, Replacement::Constant(name.into()));
                let add = Edit::Add { beside: function.symbol, text };
                edits.push(Edit::All(vec![add, Edit::Body(function.symbol, set)]));
            }
        }
    }
    edits
}

fn undefs(text: &[u8]) -> Vec<usize> {
    let found = tokens(text).filter(|it| it.span.of(text) == b"undef");
    found.map(|it| it.span.start as usize).collect()
}

fn without_undef(module: &Module, chosen: &[usize]) -> Vec<u8> {
    let mut text = module.print();
    let places = undefs(&text);
    for start in chosen.iter().rev().filter_map(|at| places.get(*at)) {
        text.splice(*start..start + "undef".len(), *b"poison");
    }
    text
}

/// Each result that nothing uses.
fn dead(module: &Module) -> Vec<(&Function, &Instruction, Type)> {
    let mut all = Vec::new();
    for function in module.definitions().filter(|it| module.has_free_signature(it.symbol)) {
        for instruction in function.instructions().filter(|it| it.name.is_some()) {
            let unused = instruction.result.filter(|it| !function.is_used(*it));
            let ty = unused.map(|it| module.type_of(function, it)).filter(Type::is_plain);
            let can_follow =
                !instruction.opcode.is_terminator() && !instruction.must_precede_return();
            all.extend(ty.filter(|_| can_follow).map(|ty| (function, instruction, ty)));
        }
    }
    all
}

/// A function that returns nothing of its own returns its last dead result.
fn returns(module: &Module) -> Vec<Edit> {
    let dead = dead(module);
    let returning = |function: &Function| {
        let mut exits = function.instructions().filter(|it| it.opcode == Opcode::Ret).peekable();
        let is_free = exits.peek().is_some() && exits.all(|it| it.locals().next().is_none());
        let reaches_exit = |instruction: &Instruction| {
            let place = function.analysis().position(instruction.id);
            let mut exits = function.positioned().filter(|(_, it)| it.opcode == Opcode::Ret);
            exits.any(|(at, _)| {
                place.is_some_and(|it| function.analysis().dominates(it.block, at.block))
            })
        };
        let last = dead.iter().rfind(|it| it.0.symbol == function.symbol && reaches_exit(it.1))?;
        (is_free && function.may_return_value())
            .then_some(Edit::Return { function: function.symbol, value: last.1.result })
    };
    module.definitions().filter_map(returning).collect()
}

/// Stores each chosen result through a new argument.
fn with_stores(module: &Module, chosen: &[usize]) -> Vec<u8> {
    let (dead, mut text) = (dead(module), Vec::new());
    for item in module.items() {
        let mut own = item.text.to_vec();
        let here =
            chosen.iter().filter_map(|at| dead.get(*at)).filter(|it| it.0.symbol == item.symbol);
        for (function, instruction, ty) in here.rev() {
            let block =
                function.analysis().position(instruction.id).map(|at| &function.blocks[at.block]);
            let leading = block.and_then(|it| it.pad().or(it.phis().last()));
            let after =
                leading.filter(|_| instruction.opcode == Opcode::Phi).unwrap_or(instruction);
            let (line, name) =
                (after.at(after.span), instruction.name.map(|it| instruction.at(it)));
            let pointer =
                if module.dialect.opaque_pointers { cat!("ptr") } else { cat!(ty.text(), "*") };
            let address = cat!(pointer, " ", NEW_ADDRESS, pointer, ")");
            let store = cat!("\n  store ", ty.text(), " ", name.unwrap_or_default(), ", ", address);
            if let Some(end) = own.find(line).map(|at| at + line.len()) {
                own.splice(end..end, store);
            }
        }
        text.extend(own);
    }
    let Ok(mut stored) = Module::read(text) else { return module.print() };
    stored.dialect = module.dialect;
    let edits =
        with_arguments(&stored, |user, _, it| user.at(it.span).starts_with_str(NEW_ADDRESS));
    stored.apply(&edits, Cleanup::Minimal).print()
}

/// For the arguments that other rules have added.
fn short_names(module: &Module) -> Vec<Edit> {
    let names = Module::REDUCERS.iter().find(|it| it.name == "names");
    match names.and_then(|it| it.tactics.first()) {
        Some(Tactic::Together(propose)) => propose(module),
        _ => Vec::new(),
    }
}

/// Names the largest function after its commonest operation and the `fault`, as in
/// `@shufflevector_vector_combine_crash`.
pub fn with_telling_name(module: &Module, fault: &str) -> Option<Vec<u8>> {
    let function = module.definitions().max_by_key(|it| it.instructions().count())?;
    let is_plumbing = |it: &Instruction| {
        use Opcode::*;
        matches!(it.opcode, Ret | Br | Unreachable | Load | Store | Alloca | GetElementPtr | Phi)
    };
    let operation = |it: &'_ Instruction| {
        let words = it.intrinsic().unwrap_or(it.keyword()).split_str(".");
        // The rest of an intrinsic's name gives its types.
        let words = words.take_while(|it| !it.iter().any(u8::is_ascii_digit));
        (is_plumbing(it), bstr::join("_", words))
    };
    let mut counts = BTreeMap::<_, usize>::new();
    function.instructions().for_each(|it| *counts.entry(operation(it)).or_default() += 1);
    let ((_, commonest), _) = counts.iter().min_by_key(|(it, count)| (it.0, Reverse(**count)))?;
    let words = format!("{} {fault}", commonest.as_bstr()).to_lowercase();
    let words = words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let name = words.collect::<Vec<_>>().join("_");
    let is_ours = module
        .item(function.symbol)
        .is_some_and(|it| it.kind == ItemKind::Definition && !it.is_reserved());
    let rename = Edit::Rename { old: function.symbol, name: name.into() };
    is_ours.then(|| module.apply([&rename], Cleanup::Minimal).print())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_together_leaves_a_test_in_llvms_style() {
        let mut text = b"define void @f() {\nentry:\n  %a = load i32, ptr null\n  br i1 undef, label %x, label %x\n\n\
            x:\n  %b = phi i32 [ 0, %entry ], [ 0, %entry ]\n  %c = phi i32 [ %a, %entry ], [ %a, %entry ]\n  \
            %d = insertelement <2 x i32> undef, i32 %c, i32 0\n  ret void\n}\n"
            .to_vec();
        for rule in RULES {
            let module = Module::read(text).unwrap();
            text = (rule.mend)(&module, &Vec::from_iter(0..(rule.places)(&module)));
        }
        let text = with_telling_name(&Module::read(text).unwrap(), "gvn crash").unwrap();
        let expected = "define <2 x i32> @insertelement_gvn_crash(ptr %p, i1 %x, ptr %q) {\nentry:\n  \
            %v0 = load i32, ptr %p\n  br i1 %x, label %bb0, label %bb0\n\nbb0:\n  \
            %v1 = phi i32 [ 0, %entry ], [ 0, %entry ]\n  %v2 = phi i32 [ %v0, %entry ], [ %v0, %entry ]\n  \
            store i32 %v1, ptr %q\n  %v3 = insertelement <2 x i32> poison, i32 %v2, i32 0\n  \
            ret <2 x i32> %v3\n}\n";
        assert_eq!(text.as_bstr(), expected);
    }
}
