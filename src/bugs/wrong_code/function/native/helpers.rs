//! The functions that a backend calls on its own, and that a C library or compiler-rt would have.
//!
//! They are written in IR, with loops that need no other helper.

use super::machine::Machine;

/// Functions of this machine's libraries with one right result. Each also has a form for `float`
/// and for `long double`.
const EXACT_MATHS: &str = "sqrt fabs floor ceil trunc rint nearbyint round roundeven lrint llrint \
    lround llround fmod fma fmin fmax copysign ldexp frexp modf";
const QUAD_ARITHMETIC: &str = "__addtf3 __subtf3 __multf3 __divtf3 __eqtf2 __netf2 __lttf2 __letf2 \
    __gttf2 __getf2 __unordtf2 __extenddftf2 __extendsftf2 __trunctfdf2 __trunctfsf2 __floatsitf \
    __floatditf __fixtfsi __fixtfdi __floattidf __floatuntidf __fixdfti __fixunsdfti";
const OF_MEMORY: [&str; 6] = ["memcpy", "memmove", "memset", "memcmp", "bcmp", "strlen"];

const COPY: &str = "(i8* %to, i8* %from, WORD %count) FEATURES {
entry:
  %is_forward = icmp ult i8* %to, %from
  br label %test
test:
  %done = phi WORD [ 0, %entry ], [ %next, %copy ]
  %is_over = icmp eq WORD %done, %count
  br i1 %is_over, label %exit, label %copy
copy:
  %next = add WORD %done, 1
  %back = sub WORD %count, %next
  %at = select i1 %is_forward, WORD %done, WORD %back
  %source = getelementptr i8, i8* %from, WORD %at
  %target = getelementptr i8, i8* %to, WORD %at
  %byte = load i8, i8* %source
  store i8 %byte, i8* %target
  br label %test
exit:
  ret i8* %to
}";
const FILL: &str = " FEATURES {
entry:
  %byte = trunc i32 VALUE to i8
  br label %test
test:
  %at = phi WORD [ 0, %entry ], [ %next, %fill ]
  %is_over = icmp eq WORD %at, %count
  br i1 %is_over, label %exit, label %fill
fill:
  %target = getelementptr i8, i8* %to, WORD %at
  store i8 %byte, i8* %target
  %next = add WORD %at, 1
  br label %test
exit:
  ret i8* %to
}";
const COMPARE: &str = "(i8* %left, i8* %right, WORD %count) FEATURES {
entry:
  br label %test
test:
  %at = phi WORD [ 0, %entry ], [ %next, %compare ]
  %is_over = icmp eq WORD %at, %count
  br i1 %is_over, label %exit, label %compare
compare:
  %a.at = getelementptr i8, i8* %left, WORD %at
  %b.at = getelementptr i8, i8* %right, WORD %at
  %a.byte = load i8, i8* %a.at
  %b.byte = load i8, i8* %b.at
  %a = zext i8 %a.byte to i32
  %b = zext i8 %b.byte to i32
  %order = sub i32 %a, %b
  %next = add WORD %at, 1
  %is_same = icmp eq i32 %order, 0
  br i1 %is_same, label %test, label %exit
exit:
  %result = phi i32 [ 0, %test ], [ %order, %compare ]
  ret i32 %result
}";
const LENGTH: &str = "(i8* %text) FEATURES {
entry:
  br label %test
test:
  %at = phi WORD [ 0, %entry ], [ %next, %test ]
  %byte.at = getelementptr i8, i8* %text, WORD %at
  %byte = load i8, i8* %byte.at
  %next = add WORD %at, 1
  %is_over = icmp eq i8 %byte, 0
  br i1 %is_over, label %exit, label %test
exit:
  ret WORD %at
}";
const MULTIPLY: &str = "(INT %a, INT %b) FEATURES {
entry:
  br label %bit
bit:
  %sum = phi INT [ 0, %entry ], [ %sum.next, %bit ]
  %term = phi INT [ %a, %entry ], [ %term.next, %bit ]
  %rest = phi INT [ %b, %entry ], [ %rest.next, %bit ]
  %is_set = trunc INT %rest to i1
  %more = select i1 %is_set, INT %term, INT 0
  %sum.next = add INT %sum, %more
  %term.next = add INT %term, %term
  %rest.next = lshr INT %rest, 1
  %is_over = icmp eq INT %rest.next, 0
  br i1 %is_over, label %exit, label %bit
exit:
  ret INT %sum.next
}";
/// Long division of the magnitudes. It leaves `%quotient`, `%remainder` and the pair `%both`.
const DIVIDE: &str = "(INT %a, INT %b) FEATURES {
entry:
  %a.negative = icmp BELOW INT %a, 0
  %b.negative = icmp BELOW INT %b, 0
  %a.minus = sub INT 0, %a
  %b.minus = sub INT 0, %b
  %dividend = select i1 %a.negative, INT %a.minus, INT %a
  %divisor = select i1 %b.negative, INT %b.minus, INT %b
  br label %bit
bit:
  %left = phi i32 [ BITS, %entry ], [ %left.next, %bit ]
  %low = phi INT [ %dividend, %entry ], [ %low.next, %bit ]
  %high = phi INT [ 0, %entry ], [ %high.next, %bit ]
  %moves = icmp slt INT %low, 0
  %carries = icmp slt INT %high, 0
  %moved = zext i1 %moves to INT
  %high.twice = add INT %high, %high
  %part = or INT %high.twice, %moved
  %reaches = icmp uge INT %part, %divisor
  %fits = or i1 %reaches, %carries
  %less = sub INT %part, %divisor
  %high.next = select i1 %fits, INT %less, INT %part
  %digit = zext i1 %fits to INT
  %low.twice = add INT %low, %low
  %low.next = or INT %low.twice, %digit
  %left.next = sub i32 %left, 1
  %is_over = icmp eq i32 %left.next, 0
  br i1 %is_over, label %exit, label %bit
exit:
  %differ = xor i1 %a.negative, %b.negative
  %low.minus = sub INT 0, %low.next
  %high.minus = sub INT 0, %high.next
  %quotient = select i1 %differ, INT %low.minus, INT %low.next
  %remainder = select i1 %a.negative, INT %high.minus, INT %high.next
  %first = insertvalue { INT, INT } zeroinitializer, INT %quotient, 0
  %both = insertvalue { INT, INT } %first, INT %remainder, 1
  ret RESULT
}";

/// Whether a backend knows this library function, so that a call of it has to stay what it is.
pub fn is_known_to_backends(name: &str) -> bool {
    OF_MEMORY.contains(&name) || is_exact_maths(name)
}

/// Whether the linker finds it on this machine.
pub fn is_linked(name: &str, machine: &Machine) -> bool {
    machine.is_host()
        && (is_exact_maths(name) || QUAD_ARITHMETIC.split_whitespace().any(|it| it == name))
}

fn is_exact_maths(name: &str) -> bool {
    let mut suffixes = EXACT_MATHS.split_whitespace().filter_map(|it| name.strip_prefix(it));
    suffixes.any(|it| ["", "f", "l"].contains(&it))
}

/// Those that the driver's own code may call.
pub fn of_driver(machine: &Machine) -> &'static [&'static str] {
    match machine.is_arm() {
        true => &["memcpy", "__aeabi_memcpy", "__aeabi_memcpy4", "__aeabi_memcpy8"],
        false => &["memcpy"],
    }
}

/// The helper of this name, with `WORD` and `FEATURES` still to be filled in.
pub fn definition(name: &str) -> Option<String> {
    let fill = |parameters: &str, value| format!("({parameters}){}", FILL.replace("VALUE", value));
    let eabi = name.strip_prefix("__aeabi_").map(|it| it.trim_end_matches(['4', '8']));
    let (result, rest) = match (name, eabi) {
        ("memcpy" | "memmove", _) | (_, Some("memcpy" | "memmove")) => ("i8*".into(), COPY.into()),
        ("memset", _) => ("i8*".into(), fill("i8* %to, i32 %value, WORD %count", "%value")),
        (_, Some("memset")) => ("i8*".into(), fill("i8* %to, WORD %count, i32 %value", "%value")),
        (_, Some("memclr")) => ("i8*".into(), fill("i8* %to, WORD %count", "0")),
        ("memcmp" | "bcmp", _) => ("signext i32".into(), COMPARE.into()),
        ("strlen", _) => ("WORD".into(), LENGTH.into()),
        (_, Some("lmul")) => arithmetic("mul", 64)?,
        (_, Some("idiv" | "idivmod")) => arithmetic("divmod", 32)?,
        (_, Some("uidiv" | "uidivmod")) => arithmetic("udivmod", 32)?,
        (_, Some("ldivmod")) => arithmetic("divmod", 64)?,
        (_, Some("uldivmod")) => arithmetic("udivmod", 64)?,
        _ => {
            let widths = [("si3", 32), ("di3", 64), ("ti3", 128)];
            let name = name.strip_prefix("__")?;
            widths.iter().find_map(|(end, bits)| arithmetic(name.strip_suffix(end)?, *bits))?
        }
    };
    Some(format!("define weak hidden {result} @{name}{rest}\n"))
}

/// The result's type, and all after the name.
fn arithmetic(operation: &str, bits: u32) -> Option<(String, String)> {
    let (body, ty, value) = match operation.strip_prefix('u').unwrap_or(operation) {
        "mul" => (MULTIPLY, "INT", ""),
        "div" => (DIVIDE, "INT", "%quotient"),
        "mod" => (DIVIDE, "INT", "%remainder"),
        "divmod" => (DIVIDE, "{ INT, INT }", "%both"),
        _ => return None,
    };
    let body = body
        .replace("RESULT", &format!("{ty} {value}"))
        .replace("BELOW", if operation.starts_with('u') { "ult" } else { "slt" })
        .replace("BITS", &bits.to_string());
    let [ty, body] = [ty, &body].map(|it| it.replace("INT", &format!("i{bits}")));
    Some((ty, body))
}
