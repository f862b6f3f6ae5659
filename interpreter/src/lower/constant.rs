//! Constants, and constant expressions, which are run as the instructions that they resemble.

use std::rc::Rc;

use bstr::ByteSlice;
use ir::lexer::{Kind, tokens};
use ir::{Bytes, Module, Span, Symbol, Value, cat};

use super::Lowering;
use crate::code::Typed;
use crate::compute::literal;
use crate::halt::{Step, ensure, invalid, unsupported};
use crate::lane::{Cause, Cell, Flaw, JUNK, Lane, Mark};
use crate::shape::{Form, Scalar, Shape};
use crate::word::{Wide, Word};

const DEEPEST: u32 = 32;

impl Lowering<'_, '_> {
    pub(super) fn constant(
        &mut self,
        text: &Bytes,
        value: Value,
        span: Span,
        shape: Rc<Shape>,
    ) -> Step<Typed> {
        self.in_constant(|this| {
            let to = this.temporary(shape)?;
            this.fill(text, value, span, &to).map(|()| to)
        })
    }

    pub(super) fn known(&mut self, scalar: Scalar, bits: u128) -> Step<Typed> {
        self.constant_lane(scalar, Lane::known(Wide::of(bits) & Wide::mask(scalar.width)))
    }

    pub(super) fn constant_lane(&mut self, scalar: Scalar, lane: Lane<Wide>) -> Step<Typed> {
        let shape = self.state.shapes.single(scalar);
        let to = self.in_constant(|this| this.temporary(shape))?;
        self.state.registers.set_lane(to.slot, scalar.cells(), lane);
        Ok(to)
    }

    /// The first cell of an operand that must be a constant.
    pub(super) fn immediate(&self, value: &Typed) -> Step<u64> {
        ensure(value.slot.is_constant() && value.shape.cells > 0, invalid)?;
        Ok(self.state.registers[value.slot].bits)
    }

    fn in_constant<T>(&mut self, work: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        ensure(self.nesting < DEEPEST, || {
            unsupported(format!("a constant expression nested more than {DEEPEST} deep"))
        })?;
        self.nesting += 1;
        let result = work(self);
        self.nesting -= 1;
        result
    }

    /// Writes a constant over the zeros in `to`.
    fn fill(&mut self, text: &Bytes, value: Value, span: Span, to: &Typed) -> Step {
        let (written, site) = (span.of(text), self.site);
        match (value, &to.shape.form) {
            (Value::Literal | Value::Null, _)
                if matches!(written, b"zeroinitializer" | b"null") => {}
            (Value::Literal, Form::Scalar(scalar)) => {
                let unknown = || unsupported(format!("the constant {}", written.as_bstr()));
                let bits = literal::read(written, *scalar).ok_or_else(unknown)?;
                self.state.registers.set_lane(to.slot, scalar.cells(), Lane::known(bits));
            }
            (Value::Undefined, _) => {
                let flaw = if written == b"undef" {
                    Flaw::Uninitialised
                } else {
                    Flaw::Poison(Cause::Constant)
                };
                let is_settled = flaw == Flaw::Uninitialised && self.state.context.settles_undef();
                let cell = |width| match is_settled {
                    true => Lane::known(JUNK & u64::mask(width)),
                    false => Lane::marked(0, u64::mask(width), Mark::new(flaw, site)),
                };
                let mut cells = Vec::new();
                to.shape.each_scalar(&mut |scalar| cells.extend(scalar.limbs().map(cell)));
                self.state.registers.put(to.slot, cells);
            }
            (Value::Global(symbol), _) => {
                let (address, width) = (self.global(symbol)?, to.shape.lanes()?.0.width);
                self.state.registers[to.word()?] =
                    Lane { unknown: address.unknown & u64::mask(width), ..address };
            }
            (Value::Aggregate, form) => {
                if let Some(bytes) = ir::string_bytes(written) {
                    ensure(bytes.len() == to.shape.cells as usize, invalid)?;
                    self.state
                        .registers
                        .put(to.slot, bytes.into_iter().map(|it| Cell::known(it.into())));
                    return Ok(());
                }
                for (index, element) in (0..).zip(ir::elements(text, span)) {
                    let member = if matches!(form, Form::Vector(..)) {
                        self.lane_of(to, index)?
                    } else {
                        to.member(index.into())?
                    };
                    self.fill(text, element.value, element.span, &member)?;
                }
                if let (Form::Vector(scalar, lanes), true) = (form, written.starts_with(b"splat")) {
                    let cells = scalar.cells();
                    (1..*lanes).for_each(|it| {
                        self.state.registers.copy(to.slot.plus(it * cells), to.slot, cells)
                    });
                }
            }
            (Value::Expression, _) => self.expression(&text.slice_ref(written), to)?,
            _ => return Err(invalid()),
        }
        Ok(())
    }

    fn expression(&mut self, text: &Bytes, to: &Typed) -> Step {
        let keyword = tokens(text).next().map(|it| it.span.of(text)).unwrap_or_default();
        let mut symbols = tokens(text).filter_map(|it| Symbol::of_token(it.kind, it.span.of(text)));
        let address = match (keyword, symbols.next(), symbols.next()) {
            (b"dso_local_equivalent" | b"no_cfi", Some(function), _) => self.global(function)?,
            (b"blockaddress", Some(function), Some(block)) => {
                self.block_address(function, block)?
            }
            _ => {
                let source =
                    cat!("define void @f() {\n%r = ", as_instruction(text, keyword), "\n}");
                let module = Module::read(source).map_err(|_| invalid())?;
                let instruction = module
                    .definitions()
                    .flat_map(|it| it.instructions())
                    .next()
                    .ok_or_else(invalid)?;
                let result = self.result(instruction)?;
                self.instruction(instruction, &result)?;
                return self.copy(&result, to);
            }
        };
        self.state.registers[to.word()?] = address;
        Ok(())
    }
}

/// `add (i64 1, i64 2)` becomes `add i64 1, 2`.
fn as_instruction(text: &Bytes, keyword: &[u8]) -> Vec<u8> {
    let shares_type = matches!(
        keyword,
        b"add"
            | b"sub"
            | b"mul"
            | b"shl"
            | b"lshr"
            | b"ashr"
            | b"and"
            | b"or"
            | b"xor"
            | b"udiv"
            | b"sdiv"
            | b"urem"
            | b"srem"
            | b"icmp"
            | b"fcmp"
    );
    let second = shares_type.then(|| ir::elements(text, Span::all(text)).get(1).cloned()).flatten();
    let second_type = second.map_or(Span::default(), |it| Span::new(it.whole.start, it.span.start));
    let (mut kept, mut depth, mut after_inrange) = (Vec::new(), 0usize, false);
    for token in tokens(text) {
        let word = token.span.of(text);
        let is_range = after_inrange && (depth > 0 || token.kind == Kind::OpenParen);
        depth = depth.saturating_sub(token.kind.closes().into());
        let is_outer = depth == 0 && (token.kind.opens() || token.kind.closes());
        depth += usize::from(token.kind.opens());
        // Before LLVM 19, `inrange` stands before an index and has no range of its own.
        after_inrange = if word == b"inrange" { depth == 0 } else { is_range && depth > 0 };
        if !(is_outer || is_range || word == b"inrange" || second_type.contains(token.span)) {
            kept.push(word);
        }
    }
    bstr::join(" ", kept)
}
