//! Which physical registers overlap, as far as their names tell.
//!
//! A wrong answer costs an invalid candidate or a needless `undef`, never a wrong result.

use std::hash::BuildHasher;

use bstr::ByteSlice;
use rustc_hash::FxBuildHasher;

use super::scan;

/// A piece of the register file. Registers overlap when they share one.
pub(super) type Unit = u64;

/// The verifier checks that each predecessor provides these. It takes other live-ins on trust.
pub(super) fn is_condition_code(register: &[u8]) -> bool {
    matches!(register, b"$nzcv" | b"$cpsr" | b"$eflags" | b"$scc" | b"$cc")
}

/// On 32-bit Arm `$d1` is `$s2` and `$s3`. On AArch64 it holds `$s1`.
pub(super) fn units(register: &[u8], is_arm: bool) -> Vec<Unit> {
    let unit = |file: &[u8], number: u64| FxBuildHasher.hash_one((file, number));
    let mut units = Vec::new();
    // A tuple lists its members, as in `$vgpr0_vgpr1`. `$f0_d` and `$vcc_lo` name a part.
    for member in register.get(1..).unwrap_or_default().split_str("_") {
        let (letters, rest) =
            member.split_at(member.iter().take_while(|it| it.is_ascii_alphabetic()).count());
        let Some((number, rest)) = scan::number(rest) else {
            if units.is_empty() {
                units.push(match letters {
                    b"fp" => unit(b"r", 29),
                    b"lr" => unit(b"r", 30),
                    _ => unit(x86_stem(letters), u64::MAX),
                });
            }
            continue;
        };
        let number = u64::from(number);
        // RISC-V's `$v8m4` is four vector registers.
        let group = rest.strip_prefix(b"m").and_then(scan::number).map_or(1, |it| it.0.min(8));
        let (file, numbers): (&[u8], _) = match letters {
            b"" | b"lo" | b"hi" => continue,
            b"d" if is_arm => (b"v", 2 * number..2 * number + 2),
            b"q" if is_arm => (b"v", 4 * number..4 * number + 4),
            b"r" | b"w" | b"x" => (b"r", number..number + 1),
            b"b" | b"h" | b"s" | b"d" | b"q" | b"z" | b"v" | b"xmm" | b"ymm" | b"zmm" => {
                (b"v", number..number + u64::from(group))
            }
            _ => (letters, number..number + 1),
        };
        units.extend(numbers.map(|number| unit(file, number)));
    }
    units
}

/// `rax`, `eax`, `ax` and `al` have one stem, and so have `rsi`, `esi`, `si` and `sil`.
fn x86_stem(name: &[u8]) -> &[u8] {
    match name {
        [b'r' | b'e', b'a'..=b'd', b'x'] => &name[1..2],
        [b'a'..=b'd', b'x' | b'l' | b'h'] => &name[..1],
        [b'r' | b'e', _, b'i' | b'p'] => &name[1..],
        [_, b'i' | b'p', b'l'] => &name[..2],
        _ => name,
    }
}
