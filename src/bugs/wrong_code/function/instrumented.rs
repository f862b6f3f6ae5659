//! Code that a sanitizer or a profiler has instrumented does more than its input, by design.

use bstr::ByteSlice;

/// How the symbols of their runtimes begin.
const RUNTIMES: &str = "__asan_ __hwasan_ __msan_ __tsan_ __tysan_ __nsan_ __dfsan_ __rtsan_ \
    __memprof_ __sanitizer_ __sancov_ __llvm_gcov llvm_gcda_ __llvm_profile_ __profc_ __cyg_profile_ \
    __safestack_";

/// `output` is IR or an object file.
pub fn is_instrumented(input: &[u8], output: &[u8]) -> bool {
    RUNTIMES.split_whitespace().any(|it| output.contains_str(it) && !input.contains_str(it))
}
