//! Seeded properties of the reader, the printer and the editor.

#[path = "../../fuzz/fuzz_targets/edits.rs"]
mod edits;

use ir::{Cleanup, MAX_NESTING};
use mlir::{Module, ReadError};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

/// Every part of the grammar. A `~` may become any blanks or comments, or nothing.
const SAMPLE: &str = r#"~#map~=~affine_map<(d0)[s0] -> (d0 + s0)>
~!pair~=~!d.pair<"}", i32>
"builtin.module"~(~)~(~{~
"func.func"()~<~{~function_type~=~(i32, !pair) -> i32~,~sym_name = "f\22//"~}>~({
^entry~(~%a~:~i32 ~loc("x":1:2)~,~%p: !pair)~:~
  %r~:~2~,~%s~=~"d.loop"(~%a~,~%late~)~<[1, 2]>~({~}~,~{
  ^bb0(%i: i32):
    "d.yield"(%i, %i, %a)~{~"odd name"~=~affine_set<(d0) : (d0 >= 0)>,~unit~}~:~(i32, i32, i32)~->~(~)
  })~{map = #map}~:~(~i32~,~i32~)~->~(i32, i32, tensor<4x?xf32, "e">)~loc(#end)
  %late = "d.const"() {value = dense_resource<blob> : tensor<2xi8>} : () -> (i32)
  "cf.cond_br"(%a, %r~#1, %r#0)~[~^next~,~^next~]~<{operandSegmentSizes = array<i32: 1, 1, 1>}> : (i32, i32, i32) -> ()
^next(%b: i32):
  %f = "d.call"(%b, %p) {callee = @"f\22//"} : (i32, !pair) -> ((i32) -> i32)
  "cf.br"()[^last] : () -> ()
^last~:~"func.return"(%b) : (i32) -> ()
~}~)~:~() -> ()
}) : () -> ()
#end = loc(unknown)
~{-#~dialect_resources~:~{~builtin: {~blob~:~"0x010000000102"~}~}~#-}~"#;
const GAPS: [&[u8]; 7] = [b"", b"", b" ", b"\t", b"\r\n", b"\n\n  ", b" // \"{ \xff\n"];

fn spellings() -> impl Strategy<Value = Vec<u8>> {
    let gaps = proptest::collection::vec(select(&GAPS[..]), SAMPLE.matches('~').count());
    gaps.prop_map(|gaps| {
        let gaps = gaps.into_iter().chain([&b""[..]]);
        SAMPLE
            .split('~')
            .zip(gaps)
            .flat_map(|(text, gap)| [text.as_bytes(), gap].concat())
            .collect()
    })
}

fn laid_out(module: &Module) -> Vec<u8> {
    module.apply(&[], Cleanup::Minimal).print()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(27),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_spelling_prints_back_and_means_the_same(text in spellings()) {
        let module = Module::read(&text).unwrap();
        prop_assert_eq!(module.print(), text);
        let plain = laid_out(&Module::read(SAMPLE.replace('~', "").as_bytes()).unwrap());
        prop_assert_eq!(&laid_out(&module), &plain);
        prop_assert_eq!(laid_out(&Module::read(&plain).unwrap()), plain);
    }

    #[test]
    fn damaged_text_is_refused_or_can_be_edited(
        mut text in spellings(),
        damage in proptest::collection::vec((any::<Index>(), any::<Index>()), 0..3),
    ) {
        for (to, from) in damage {
            let (to, from) = (to.index(text.len()), from.index(text.len()));
            text[to] = text[from];
        }
        if let Ok(module) = Module::read(&text) {
            edits::exercise(&module, &text);
        }
    }
}

#[test]
fn nesting_is_read_up_to_the_limit() {
    let nested = |depth: usize| "\"d.op\"() ({".repeat(depth) + &"}) : () -> ()".repeat(depth);
    let check = move || {
        let text = nested(MAX_NESTING);
        let module = Module::read(text.as_bytes()).unwrap();
        edits::exercise(&module, text.as_bytes());
        let refused = Module::read(nested(MAX_NESTING + 1).as_bytes());
        assert!(matches!(refused, Err(ReadError::TooDeep { line: 1 })));
    };
    // As much stack as the programs give their threads.
    std::thread::Builder::new().stack_size(8 << 20).spawn(check).unwrap().join().unwrap();
}
