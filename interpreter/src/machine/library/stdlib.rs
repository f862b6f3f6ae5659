//! The rest of `<stdlib.h>`: ending, sorting, numbers in text and random numbers.

use super::string::is_space;
use super::{Entry, Machine};
use crate::compute::{Flags, Relation, compare};
use crate::halt::{Halt, Step, aborted, ensure, undefined, unsupported};
use crate::lane::Cell;
use crate::memory::{Access, Contents};
use crate::word::Word;

/// An index and a copy of each element that is being sorted.
const SORT_BYTES: u64 = 128;

pub(super) fn find(name: &str) -> Option<Entry> {
    Some(match name {
        "exit" => ("v:i", |m, a| {
            m.state.memory.guards.check_side_effect()?;
            Err(Box::new(Halt::Exit(a[0].bits as u8)))
        }),
        "abort" | "llvm.trap" | "llvm.debugtrap" | "_ZSt9terminatev" | "__cxa_pure_virtual" => {
            ("v:", |_, _| Err(aborted("the program aborts")))
        }
        "__assert_fail" => ("v:ppip", |_, _| Err(aborted("an assertion fails"))),
        "atexit" => ("i:p", |m, a| m.at_exit(a[0], None)),
        "__cxa_atexit" => ("i:ppp", |m, a| m.at_exit(a[0], Some(a[1]))),
        "__cxa_guard_acquire" => {
            ("i:p", |m, a| Ok(Cell::truth(m.state.read_word(a[0], 8)? == Cell::ZERO)))
        }
        "__cxa_guard_release" => {
            ("v:p", |m, a| m.state.write_word(a[0], 8, Cell::known(1)).map(|()| Cell::ZERO))
        }
        "__cxa_guard_abort" => ("v:p", |_, _| Ok(Cell::ZERO)),
        "qsort" => ("v:pzzp", |m, a| m.sort(a[0], a[1].bits, a[2].bits, a[3]).map(|()| Cell::ZERO)),
        "bsearch" => ("p:ppzzp", |m, a| {
            let (mut low, mut high) = (0, a[2].bits);
            while low < high {
                let middle = low.midpoint(high);
                let element = a[1].plus(middle.wrapping_mul(a[3].bits));
                match m.order(a[4], a[0], element)? {
                    (true, _) => high = middle,
                    (_, true) => low = middle + 1,
                    _ => return Ok(element),
                }
            }
            Ok(Cell::ZERO)
        }),
        "atoi" => ("i:p", |m, a| m.parse_integer(&[a[0], Cell::ZERO, Cell::known(10)], 32, true)),
        "atol" => ("z:p", |m, a| {
            m.parse_integer(&[a[0], Cell::ZERO, Cell::known(10)], m.state.pointer_width(), true)
        }),
        "atoll" => ("q:p", |m, a| m.parse_integer(&[a[0], Cell::ZERO, Cell::known(10)], 64, true)),
        "strtol" => ("z:ppi", |m, a| m.parse_integer(a, m.state.pointer_width(), true)),
        "strtoul" => ("z:ppi", |m, a| m.parse_integer(a, m.state.pointer_width(), false)),
        "strtoll" => ("q:ppi", |m, a| m.parse_integer(a, 64, true)),
        "strtoull" => ("q:ppi", |m, a| m.parse_integer(a, 64, false)),
        "srand" => ("v:i", |m, a| {
            m.state.memory.guards.check_side_effect()?;
            m.library.random = seeded(a[0].bits as u32);
            m.state.context.spend(64).map(|()| Cell::ZERO)
        }),
        "rand" => ("i:", |m, _| {
            m.state.memory.guards.check_side_effect()?;
            if m.library.random.is_empty() {
                m.library.random = seeded(1);
            }
            Ok(Cell::known((next_random(&mut m.library.random) >> 1).into()))
        }),
        _ => return None,
    })
}

/// The last 31 terms of glibc's additive generator.
fn seeded(seed: u32) -> Vec<u32> {
    let next = |term: &i64| Some((term * 16807).rem_euclid(i32::MAX.into()));
    let first = std::iter::successors(Some(i64::from(seed.max(1) as i32)), next);
    let mut terms: Vec<_> = first.take(31).map(|term| term as u32).collect();
    terms.rotate_left(3);
    (0..310).for_each(|_| _ = next_random(&mut terms));
    terms
}

fn next_random(terms: &mut [u32]) -> u32 {
    terms[0] = terms[0].wrapping_add(terms[28]);
    terms.rotate_left(1);
    terms[30]
}

impl Machine<'_> {
    fn at_exit(&mut self, handler: Cell, argument: Option<Cell>) -> Step<Cell> {
        self.state.memory.guards.check_side_effect()?;
        self.state.context.reserve(2 * size_of::<Cell>() as u64)?;
        self.library.at_exit.push((handler, argument));
        Ok(Cell::ZERO)
    }

    /// Whether `a` comes before `b`, and whether after.
    fn order(&mut self, function: Cell, a: Cell, b: Cell) -> Step<(bool, bool)> {
        let result = self.call_back(function, "i:pp", &[a, b])?;
        let context = &self.state.context;
        let holds = |relation| {
            let holds = compare(
                relation,
                true,
                &Flags::default(),
                32,
                [&result, &Cell::ZERO],
                context,
                |_, _| false,
            );
            Step::Ok(context.observe(&holds, "a sort")? != 0)
        };
        Ok((holds(Relation::LESS)?, holds(Relation::GREATER)?))
    }

    fn sort(&mut self, base: Cell, count: u64, size: u64, function: Cell) -> Step {
        if count < 2 || size == 0 {
            return Ok(());
        }
        self.state.memory.reach(
            base,
            count.saturating_mul(size),
            1,
            Access::Write,
            &mut self.state.context,
        )?;
        let reserved = count * (SORT_BYTES + 16 * size);
        self.state.context.reserve(reserved)?;
        let element = |index| base.plus(index * size);
        let contents = |index| {
            Ok((
                element(index),
                self.state.memory.extract(element(index), size, &mut self.state.context)?,
            ))
        };
        let elements = (0..count).map(contents).collect::<Step<Vec<_>>>()?;
        let sorted = self.merge_sort(&Vec::from_iter(&elements), function)?;
        for (index, (_, contents)) in (0..).zip(sorted) {
            let place = self.state.memory.reach(
                element(index),
                size,
                1,
                Access::Write,
                &mut self.state.context,
            )?;
            self.state.memory.objects[place.slot].insert(
                place.offset,
                contents,
                &mut self.state.context,
            )?;
        }
        self.state.context.release(reserved);
        Ok(())
    }

    /// Makes the comparisons that glibc makes. The standard library's sort may panic on a bad order.
    fn merge_sort<'e>(
        &mut self,
        elements: &[&'e (Cell, Contents)],
        function: Cell,
    ) -> Step<Vec<&'e (Cell, Contents)>> {
        if elements.len() < 2 {
            return Ok(elements.to_vec());
        }
        let (left, right) = elements.split_at(elements.len() / 2);
        let (left, right) = (self.merge_sort(left, function)?, self.merge_sort(right, function)?);
        let (mut left, mut right, mut merged) = (left.as_slice(), right.as_slice(), Vec::new());
        while let ([a, ..], [b, ..]) = (left, right) {
            let (before, after) = self.order(function, a.0, b.0)?;
            if !before && !after && a.1 != b.1 {
                self.state
                    .context
                    .choose("`qsort` may put elements that compare equal in any order")?;
            }
            merged.extend(if after { &mut right } else { &mut left }.split_off_first());
        }
        Ok([&merged, left, right].concat())
    }

    /// `strtol`, whose arguments are the text, where to put its end, and the base.
    fn parse_integer(&mut self, arguments: &[Cell], width: u32, is_signed: bool) -> Step<Cell> {
        let (start, end, base) = (arguments[0], arguments[1], arguments[2].bits as u32);
        ensure(base == 0 || (2..=36).contains(&base), || undefined("a base is out of range"))?;
        let spaces = self.bytes_until(start, u64::MAX, |byte| !is_space(&byte))?.len();
        let word = self.bytes_until(start.plus(spaces as u64), u64::MAX, |it| {
            !it.is_ascii_alphanumeric() && !b"+-".contains(&it)
        })?;
        let unsigned = word.strip_prefix(b"-").or(word.strip_prefix(b"+")).unwrap_or(&word);
        let (base, text) = match (base, unsigned) {
            (0 | 16, [b'0', b'x' | b'X', digit, ..]) if digit.is_ascii_hexdigit() => {
                (16, &unsigned[2..])
            }
            (0 | 2, [b'0', b'b' | b'B', ..]) => {
                return Err(unsupported("the prefix `0b`, which only some libraries read"));
            }
            (0, _) => (if unsigned.starts_with(b"0") { 8 } else { 10 }, unsigned),
            _ => (base, unsigned),
        };
        let digits: Vec<_> =
            text.iter().map_while(|byte| char::from(*byte).to_digit(base)).collect();
        let size = digits.iter().fold(0u128, |size, digit| {
            size.saturating_mul(base.into()).saturating_add((*digit).into())
        });
        if end != Cell::ZERO {
            let used =
                if digits.is_empty() { 0 } else { spaces + word.len() - text.len() + digits.len() };
            self.state.write_word(end, self.state.pointer_width(), start.plus(used as u64))?;
        }
        let is_negative = word.starts_with(b"-");
        let most = if is_signed {
            u64::mask(width - 1) + u64::from(is_negative)
        } else {
            u64::mask(width)
        };
        let saturates = size > most.into();
        Ok(Cell::known(
            (size.min(most.into()) as u64)
                .negated_if(is_negative && (is_signed || !saturates), width),
        ))
    }
}
