//! The rows for attributes, flags, linkage, metadata and operand bundles, from LLVM 13 to 22.

use super::Category::*;
use super::Rows;
use super::Standing::*;

#[rustfmt::skip]
pub(super) const ROWS: &[Rows] = &[
    (FunctionAttribute, Checked, "memory norecurse noreturn nounwind willreturn"),
    // The spellings of `memory` before LLVM 16.
    (FunctionAttribute, Checked, "
        argmemonly inaccessiblemem_or_argmemonly inaccessiblememonly readnone readonly writeonly
    "),
    // These concern other threads, and programs that never end.
    (FunctionAttribute, MeansNothing, "convergent mustprogress nodivergencesource nosync"),
    // These only forbid transformations.
    (FunctionAttribute, MeansNothing, r#"
        nobuiltin noduplicate noimplicitfloat nomerge null_pointer_is_valid returns_twice strictfp
        "no-builtins"
    "#),
    // Hints, hardening, instrumentation and the choice of instructions.
    (FunctionAttribute, MeansNothing, r#"
        align alignstack alwaysinline cold disable_sanitizer_instrumentation fn_ret_thunk_extern
        hot hybrid_patchable inlinehint jumptable minsize nocf_check noinline nonlazybind noprofile
        noredzone nosanitize_bounds nosanitize_coverage optdebug optforfuzzing optnone optsize
        safestack sanitize_address sanitize_alloc_token sanitize_hwaddress sanitize_memory
        sanitize_memtag sanitize_numerical_stability sanitize_realtime sanitize_realtime_blocking
        sanitize_thread sanitize_type shadowcallstack skipprofile speculative_load_hardening ssp
        sspreq sspstrong uwtable vscale_range "allow_direct_access_in_hot_patch_function"
        "branch-target-enforcement" "disable-tail-calls" "dontcall-error" "dontcall-warn"
        "frame-pointer" "marked_for_windows_hot_patching" "min-legal-vector-width"
        "no-inline-line-tables" "no-jump-tables" "no-stack-arg-probe" "patchable-function"
        "patchable-function-entry" "patchable-function-prefix" "prefer-vector-width" "probe-stack"
        "profile-sample-accurate" "sign-return-address" "sign-return-address-key"
        "stack-probe-size" "stack-protector-buffer-size" "stackrealign" "target-abi" "target-cpu"
        "target-features" "tune-cpu" "use-sample-profile" "use-soft-float" "warn-stack-size"
        "zero-call-used-regs"
    "#),
    // A program that runs here cannot ask for a trap.
    (FunctionAttribute, MeansNothing, r#" "no-trapping-math" "#),
    (FunctionAttribute, Unproved, r#"
        allockind allocsize builtin coro_elide_safe coro_only_destroy_when_complete naked
        nocallback nocreateundeforpoison nofree preallocated presplitcoroutine speculatable
        "alloc-family" "alloc-variant-zeroed" "approx-func-fp-math" "denormal-fp-math"
        "denormal-fp-math-f32" "less-precise-fpmad" "loader-replaceable" "modular-format"
        "no-infs-fp-math" "no-nans-fp-math" "no-signed-zeros-fp-math" "reciprocal-estimates"
        "unsafe-fp-math" "vector-function-abi-variant"
    "#),

    (ParameterAttribute, Checked, "
        align byval captures dead_on_return dead_on_unwind dereferenceable dereferenceable_or_null
        initializes inreg nest noalias nocapture nofpclass nonnull noundef range readnone readonly
        returned signext sret swiftself writable writeonly zeroext
    "),
    (ParameterAttribute, MeansNothing, "alignstack elementtype immarg noext"),
    (ParameterAttribute, Unproved, "
        allocalign allocptr byref inalloca nofree preallocated swiftasync swifterror
    "),

    (ResultAttribute, Checked, "
        align dereferenceable dereferenceable_or_null noalias nofpclass nonnull noundef range
        signext zeroext
    "),
    (ResultAttribute, MeansNothing, "alignstack noext"),
    (ResultAttribute, Unproved, "inreg"),

    (Flag, Checked, "disjoint exact inbounds musttail ninf nnan nneg nsw nusw nuw samesign tail"),
    (Flag, MeansNothing, "atomic notail volatile"),
    (Flag, Unproved, "afn arcp contract fast inalloca inrange nsz reassoc swifterror weak"),

    (Linkage, Checked, "local_unnamed_addr unnamed_addr"),
    // A whole program has one definition of each name.
    (Linkage, MeansNothing, "
        appending common default dllexport dllimport dso_local dso_preemptable extern_weak external
        externally_initialized hidden internal linkonce linkonce_odr private protected thread_local
        weak weak_odr
    "),
    (Linkage, Unproved, "available_externally"),

    (Metadata, Checked, "
        alias.scope align dereferenceable dereferenceable_or_null invariant.group invariant.load
        llvm.access.group noalias nonnull noundef range tbaa tbaa.struct
    "),
    (Metadata, MeansNothing, "
        DIAssignID alloc_token annotation associated callsite dbg exclude func_sanitize
        heapallocsite implicit.ref irr_loop kcfi_type memprof mmra nontemporal nosanitize
        pcsections prof section_prefix srcloc type unpredictable
    "),
    // Its properties have their own rows.
    (Metadata, MeansNothing, "llvm.loop"),
    (Metadata, Unproved, "
        absolute_symbol callback callee_type callees captures coro.outside.frame fpmath
        llvm.mem.parallel_loop_access llvm.preserve.access.index make.implicit noalias.addrspace
        nofpclass nofree vcall_visibility
    "),

    (LoopProperty, Checked, "llvm.loop.parallel_accesses"),
    (LoopProperty, MeansNothing, "
        llvm.loop.disable_nonforced llvm.loop.distribute.enable llvm.loop.estimated_trip_count
        llvm.loop.interleave.count llvm.loop.isdistributed llvm.loop.isvectorized
        llvm.loop.licm_versioning.disable llvm.loop.mustprogress llvm.loop.peeled.count
        llvm.loop.pipeline.disable llvm.loop.pipeline.initiationinterval llvm.loop.unroll.count
        llvm.loop.unroll.disable llvm.loop.unroll.enable llvm.loop.unroll.full
        llvm.loop.unroll.runtime.disable llvm.loop.unroll_and_jam.count
        llvm.loop.unroll_and_jam.disable llvm.loop.unroll_and_jam.enable
        llvm.loop.unswitch.injection.disable llvm.loop.unswitch.nontrivial.disable
        llvm.loop.unswitch.partial.disable llvm.loop.vectorize.predicate.enable
        llvm.loop.vectorize.scalable.enable llvm.licm.disable
    "),
    // These let the vectoriser reorder arithmetic on floats.
    (LoopProperty, Unproved, "llvm.loop.vectorize.enable llvm.loop.vectorize.width"),

    (Bundle, Checked, "align dereferenceable nonnull noundef separate_storage"),
    (Bundle, MeansNothing, "cold ignore"),
    (Bundle, Unproved, "
        cfguardtarget clang.arc.attachedcall convergencectrl deactivation-symbol deopt funclet
        gc-live gc-transition kcfi preallocated ptrauth
    "),
];
