//! The rows for the intrinsics that every target has, and for library functions.

use super::Category::*;
use super::Rows;
use super::Standing::*;

#[rustfmt::skip]
pub(super) const ROWS: &[Rows] = &[
    (Intrinsic, Checked, "
        abs assume bitreverse bswap canonicalize ceil copysign ctlz ctpop cttz debugtrap
        eh.typeid.for experimental.memset.pattern experimental.noalias.scope.decl
        experimental.vector.extract experimental.vector.insert experimental.vector.interleave2
        experimental.vector.reverse fabs floor fma fptosi.sat fptoui.sat frexp fshl fshr
        invariant.end invariant.start is.fpclass launder.invariant.group ldexp lifetime.end
        lifetime.start llrint llround load.relative lrint lround masked.gather masked.load
        masked.scatter masked.store maximum maximumnum maxnum memcpy
        memcpy.element.unordered.atomic memcpy.inline memmove memmove.element.unordered.atomic
        memset memset.element.unordered.atomic memset.inline minimum minimumnum minnum modf
        nearbyint objectsize powi ptrmask rint round roundeven sadd.sat sadd.with.overflow scmp
        smax smin smul.with.overflow sqrt sshl.sat ssub.sat ssub.with.overflow stackrestore
        stacksave strip.invariant.group threadlocal.address trap trunc uadd.sat uadd.with.overflow
        ucmp umax umin umul.with.overflow ushl.sat usub.sat usub.with.overflow va_copy va_end
        va_start vector.extract vector.insert vector.interleave2 vector.reduce.add
        vector.reduce.and vector.reduce.fadd vector.reduce.fmax vector.reduce.fmaximum
        vector.reduce.fmin vector.reduce.fminimum vector.reduce.fmul vector.reduce.mul
        vector.reduce.or vector.reduce.smax vector.reduce.smin vector.reduce.umax
        vector.reduce.umin vector.reduce.xor vector.reverse
    "),
    (Intrinsic, MeansNothing, "
        annotation arithmetic.fence dbg.addr dbg.assign dbg.declare dbg.label dbg.value donothing
        expect expect.with.probability fake.use prefetch pseudoprobe ptr.annotation sideeffect
        ssa.copy var.annotation
    "),
    // These run, but LLVM may choose other results than a run tries.
    (Intrinsic, Unproved, "
        acos asin atan atan2 cos cosh exp exp2 fmuladd is.constant log log10 log2 pow sin sincos
        sinh tan tanh
    "),
    // These stop a run.
    (Intrinsic, Unproved, "
        addressofreturnaddress adjust.trampoline alloc.token.id allow.* asan.check.memaccess
        call.preallocated.* callbr.landingpad clear_cache clmul codeview.annotation
        convert.from.fp16 convert.to.fp16 coro.* eh.dwarf.cfa eh.exceptioncode eh.exceptionpointer
        eh.recoverfp eh.return eh.sjlj.* eh.unwind.init exp10 experimental.constrained.*
        experimental.convergence.* experimental.cttz.elts experimental.deoptimize experimental.gc.*
        experimental.get.vector.length experimental.guard experimental.patchpoint
        experimental.patchpoint.void experimental.stackmap experimental.stepvector
        experimental.vector.compress experimental.vector.extract.last.active
        experimental.vector.histogram.* experimental.vector.match experimental.vector.splice
        experimental.vp.* experimental.widenable.condition flt.rounds fptrunc.round frameaddress
        gcread gcroot gcwrite get.active.lane.mask get.dynamic.area.offset get.fpenv get.fpmode
        get.rounding hwasan.* icall.branch.funnel init.trampoline instrprof.* localaddress
        localescape localrecover loop.decrement loop.decrement.reg loop.dependence.raw.mask
        loop.dependence.war.mask masked.compressstore masked.expandload matrix.* objc.* pcmarker
        preserve.* protected.field.ptr ptrauth.* public.type.test read_register
        read_volatile_register readcyclecounter readsteadycounter reloc.none reset.fpenv
        reset.fpmode returnaddress sdiv.fix sdiv.fix.sat seh.* set.fpenv set.fpmode
        set.loop.iterations set.rounding sincospi smul.fix smul.fix.sat sponentry stackaddress
        stackguard stackprotector start.loop.iterations stepvector swift.async.context.addr
        test.set.loop.iterations test.start.loop.iterations thread.pointer type.checked.load
        type.checked.load.relative type.test ubsantrap udiv.fix udiv.fix.sat umul.fix umul.fix.sat
        vector.deinterleave2 vector.deinterleave3 vector.deinterleave4 vector.deinterleave5
        vector.deinterleave6 vector.deinterleave7 vector.deinterleave8 vector.interleave3
        vector.interleave4 vector.interleave5 vector.interleave6 vector.interleave7
        vector.interleave8 vector.partial.reduce.add vector.partial.reduce.fadd vector.splice.left
        vector.splice.right vp.* vscale write_register xray.customevent xray.typedevent
    "),

    (LibraryFunction, Checked, "
        _IO_putc _ZNSt9exceptionD1Ev _ZNSt9exceptionD2Ev _ZSt9terminatev _ZdaPv _ZdaPvj _ZdaPvm
        _ZdlPv _ZdlPvSt11align_val_t _ZdlPvj _ZdlPvm _ZdlPvmSt11align_val_t _Znaj _Znam
        _ZnamRKSt9nothrow_t _Znwj _Znwm _ZnwmRKSt9nothrow_t _ZnwmSt11align_val_t __assert_fail
        __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc __cxa_allocate_exception __cxa_atexit
        __cxa_begin_catch __cxa_end_catch __cxa_free_exception __cxa_get_exception_ptr
        __cxa_guard_abort __cxa_guard_acquire __cxa_guard_release __cxa_pure_virtual __cxa_rethrow
        __cxa_throw __fprintf_chk __printf_chk __rust_alloc __rust_alloc_zeroed __rust_dealloc
        __rust_no_alloc_shim_is_unstable_v2 __rust_realloc abort abs aligned_alloc atexit atoi atol
        atoll bsearch calloc exit fflush fprintf fputc fputc_unlocked fputs fputs_unlocked free
        fwrite fwrite_unlocked isalnum isalpha isblank iscntrl isdigit isgraph islower isprint
        ispunct isspace isupper isxdigit labs llabs malloc memalign memchr memcmp memcpy memmove
        mempcpy memset posix_memalign printf putc putchar putchar_unlocked puts qsort rand realloc
        setbuf setvbuf snprintf sprintf srand stpcpy strcasecmp strcat strchr strcmp strcpy strcspn
        strdup strlen strncasecmp strncat strncmp strncpy strndup strnlen strpbrk strrchr strspn
        strstr strtol strtoll strtoul strtoull tolower toupper vfprintf vprintf vsnprintf vsprintf
    "),
    // libstdc++. Those that only throw need no row, as no run finishes after one.
    (LibraryFunction, Checked, "
        _ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE4findEPKcmm
        _ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE4findEcm
        _ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7compareEPKc
        _ZNKSt8__detail20_Prime_rehash_policy14_M_need_rehashEmmm _ZNSo3putEc _ZNSo5flushEv
        _ZNSo5writeEPKcl _ZNSo9_M_insertIbEERSoT_ _ZNSo9_M_insertIdEERSoT_ _ZNSo9_M_insertIlEERSoT_
        _ZNSo9_M_insertImEERSoT_ _ZNSo9_M_insertIxEERSoT_ _ZNSo9_M_insertIyEERSoT_ _ZNSolsEPFRSoS_E
        _ZNSolsEb _ZNSolsEd _ZNSolsEf _ZNSolsEi _ZNSolsEj _ZNSolsEl _ZNSolsEm _ZNSolsEs _ZNSolsEt
        _ZNSolsEx _ZNSolsEy _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE10_M_disposeEv
        _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE10_M_replaceEmmPKcm
        _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE12_M_constructEmc
        _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE14_M_replace_auxEmmmc
        _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE6resizeEmc
        _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE7reserveEm
        _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE8_M_eraseEmm
        _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_appendEPKcm
        _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_assignERKS4_
        _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_createERmm
        _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE9_M_mutateEmmPKcm
        _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEED1Ev
        _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEED2Ev
        _ZNSt8__detail15_List_node_base7_M_hookEPS0_ _ZNSt8__detail15_List_node_base9_M_unhookEv
        _ZNSt8ios_base4InitC1Ev _ZNSt8ios_base4InitD1Ev
        _ZSt16__ostream_insertIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_PKS3_l
        _ZSt18_Rb_tree_decrementPKSt18_Rb_tree_node_base
        _ZSt18_Rb_tree_decrementPSt18_Rb_tree_node_base
        _ZSt18_Rb_tree_incrementPKSt18_Rb_tree_node_base
        _ZSt18_Rb_tree_incrementPSt18_Rb_tree_node_base _ZSt21__glibcxx_assert_failPKciS0_S0_
        _ZSt28_Rb_tree_rebalance_for_erasePSt18_Rb_tree_node_baseRS_
        _ZSt29_Rb_tree_insert_and_rebalancebPSt18_Rb_tree_node_baseS0_RS_
        _ZSt4endlIcSt11char_traitsIcEERSt13basic_ostreamIT_T0_ES6_
        _ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_PKc
        _ZStlsISt11char_traitsIcEERSt13basic_ostreamIcT_ES5_c
    "),
    // Rust's library, by the names of `RustName`. Most panics have no row, for the same reason.
    (LibraryFunction, Checked, "
        rust.Arguments.Debug rust.Arguments.Display rust.DebugList.entry rust.DebugList.finish
        rust.DebugMap.entry rust.DebugMap.finish rust.DebugSet.entry rust.DebugSet.finish
        rust.DebugStruct.field rust.DebugStruct.finish rust.DebugTuple.field rust.DebugTuple.finish
        rust.Formatter.debug_list rust.Formatter.debug_map rust.Formatter.debug_set
        rust.Formatter.debug_struct rust.Formatter.debug_struct_field1_finish
        rust.Formatter.debug_struct_field2_finish rust.Formatter.debug_struct_field3_finish
        rust.Formatter.debug_struct_field4_finish rust.Formatter.debug_struct_field5_finish
        rust.Formatter.debug_struct_fields_finish rust.Formatter.debug_tuple
        rust.Formatter.debug_tuple_field1_finish rust.Formatter.debug_tuple_field2_finish
        rust.Formatter.debug_tuple_field3_finish rust.Formatter.debug_tuple_field4_finish
        rust.Formatter.debug_tuple_field5_finish rust.Formatter.pad rust.Formatter.write_char
        rust.Formatter.write_str rust.RawVecInner.deallocate rust.RawVecInner.grow_amortized
        rust.RawVec_u8.drop rust.RawVec_u8.grow_one rust.String.clone rust.Vec_u8.drop
        rust.Vec_u8.reserve rust.bool.Display rust.char.Debug rust.char.Display
        rust.converts.from_utf8 rust.copy_from_slice_impl.len_mismatch_fail
        rust.count.char_count_general_case rust.count.do_count_chars rust.float.Debug
        rust.float.Display rust.float.LowerExp rust.fmt.write rust.format.format_inner
        rust.index.slice_index_fail rust.integer.Binary rust.integer.Display rust.integer.LowerHex
        rust.integer.Octal rust.integer.UpperHex rust.memchr.memchr_aligned
        rust.option.expect_failed rust.option.unwrap_failed rust.panicking.panic
        rust.panicking.panic_fmt rust.panicking.panic_nounwind rust.panicking.panic_nounwind_fmt
        rust.process.abort rust.process.exit rust.raw_vec.capacity_overflow
        rust.raw_vec.handle_error rust.result.unwrap_failed rust.rt.lang_start_internal
        rust.stdio._eprint rust.stdio._print rust.str.Debug rust.str.Display
        rust.str.slice_error_fail rust.str_ref.Debug rust.str_ref.Display rust.u16._fmt
        rust.u32._fmt rust.u64._fmt rust.u8._fmt rust.usize._fmt
    "),
    // Maths with one right answer.
    (LibraryFunction, Checked, "
        ceil ceilf ceill copysign copysignf copysignl fabs fabsf fabsl floor floorf floorl fma fmaf
        fmal fmax fmaxf fmaxl fmin fminf fminl fmod fmodf fmodl frexp frexpf frexpl ldexp ldexpf
        ldexpl llrint llrintf llrintl llround llroundf llroundl lrint lrintf lrintl lround lroundf
        lroundl modf modff modfl nearbyint nearbyintf nearbyintl rint rintf rintl round roundf
        roundl roundeven roundevenf roundevenl scalbn scalbnf scalbnl sqrt sqrtf sqrtl trunc truncf
        truncl
    "),
    // These run, but LLVM may fold them to other results than the library gives.
    (LibraryFunction, Unproved, "
        bcmp acos acosf acosl asin asinf asinl atan atanf atanl atan2 atan2f atan2l cos cosf cosl
        cosh coshf coshl exp expf expl exp2 exp2f exp2l expm1 expm1f expm1l hypot hypotf hypotl log
        logf logl log10 log10f log10l log1p log1pf log1pl log2 log2f log2l pow powf powl sin sinf
        sinl sinh sinhf sinhl tan tanf tanl tanh tanhf tanhl
    "),
    // These stop a run. LLVM knows them by name, even where the program defines them.
    (LibraryFunction, Unproved, "
        _Exit _IO_getc _ZdaPvRKSt9nothrow_t _ZdaPvSt11align_val_t
        _ZdaPvSt11align_val_tRKSt9nothrow_t _ZdaPvjSt11align_val_t _ZdaPvmSt11align_val_t
        _ZdlPvRKSt9nothrow_t _ZdlPvSt11align_val_tRKSt9nothrow_t _ZdlPvjSt11align_val_t
        _ZnajRKSt9nothrow_t _ZnajSt11align_val_t _ZnajSt11align_val_tRKSt9nothrow_t
        _Znam12__hot_cold_t _ZnamRKSt9nothrow_t12__hot_cold_t _ZnamSt11align_val_t
        _ZnamSt11align_val_t12__hot_cold_t _ZnamSt11align_val_tRKSt9nothrow_t
        _ZnamSt11align_val_tRKSt9nothrow_t12__hot_cold_t _ZnwjRKSt9nothrow_t _ZnwjSt11align_val_t
        _ZnwjSt11align_val_tRKSt9nothrow_t _Znwm12__hot_cold_t _ZnwmRKSt9nothrow_t12__hot_cold_t
        _ZnwmSt11align_val_t12__hot_cold_t _ZnwmSt11align_val_tRKSt9nothrow_t
        _ZnwmSt11align_val_tRKSt9nothrow_t12__hot_cold_t __acos_finite __acosf_finite
        __acosh_finite __acoshf_finite __acoshl_finite __acosl_finite __asin_finite __asinf_finite
        __asinl_finite __atan2_finite __atan2f_finite __atan2l_finite __atanh_finite
        __atanhf_finite __atanhl_finite __atomic_load __atomic_store __cosh_finite __coshf_finite
        __coshl_finite __cospi __cospif __exp10_finite __exp10f_finite __exp10l_finite
        __exp2_finite __exp2f_finite __exp2l_finite __exp_finite __expf_finite __expl_finite
        __isoc99_scanf __isoc99_sscanf __kmpc_alloc_shared __kmpc_free_shared __log10_finite
        __log10f_finite __log10l_finite __log2_finite __log2f_finite __log2l_finite __log_finite
        __logf_finite __logl_finite __memccpy_chk __memcpy_chk __memmove_chk __mempcpy_chk
        __memset_chk __nvvm_reflect __pow_finite __powf_finite __powl_finite __sincospi_stret
        __sincospif_stret __sinh_finite __sinhf_finite __sinhl_finite __sinpi __sinpif
        __size_returning_new __size_returning_new_aligned __size_returning_new_aligned_hot_cold
        __size_returning_new_hot_cold __small_fprintf __small_printf __small_sprintf __snprintf_chk
        __sprintf_chk __sqrt_finite __sqrtf_finite __sqrtl_finite __stpcpy_chk __stpncpy_chk
        __strcat_chk __strcpy_chk __strdup __strlcat_chk __strlcpy_chk __strlen_chk __strncat_chk
        __strncpy_chk __strndup __strtok_r __vsnprintf_chk __vsprintf_chk access acosh acoshf
        acoshl asinh asinhf asinhl atanh atanhf atanhl atof bcopy bzero cabs cabsf cabsl cbrt cbrtf
        cbrtl chmod chown clearerr closedir ctermid erf erff erfl execl execle execlp execv execvP
        execve execvp execvpe exp10 exp10f exp10l fclose fdim fdimf fdiml fdopen feof ferror ffs
        ffsl ffsll fgetc fgetc_unlocked fgetpos fgets fgets_unlocked fileno fiprintf flockfile fls
        flsl flsll fmaximum_num fmaximum_numf fmaximum_numl fminimum_num fminimum_numf
        fminimum_numl fopen fopen64 fork fread fread_unlocked fscanf fseek fseeko fseeko64 fsetpos
        fstat fstat64 fstatvfs fstatvfs64 ftell ftello ftello64 ftrylockfile funlockfile getc
        getc_unlocked getchar getchar_unlocked getenv getitimer getlogin_r getpwnam gets
        gettimeofday htonl htons ilogb ilogbf ilogbl iprintf isascii lchown logb logbf logbl lstat
        lstat64 memccpy memrchr memset_pattern16 memset_pattern4 memset_pattern8 mkdir mktime nan
        nanf nanl nextafter nextafterf nextafterl nexttoward nexttowardf nexttowardl ntohl ntohs
        open open64 opendir pclose perror popen pread putc_unlocked pvalloc pwrite read readlink
        reallocarray reallocf realpath remainder remainderf remainderl remove remquo remquof
        remquol rename rewind rmdir scalbln scalblnf scalblnl scanf setitimer sincos sincosf
        sincosl siprintf sscanf stat stat64 statvfs statvfs64 stpncpy strcoll strlcat strlcpy
        strtod strtof strtok strtok_r strtold strxfrm system tgamma tgammaf tgammal times tmpfile
        tmpfile64 toascii uname ungetc unlink unsetenv utime utimes valloc vec_calloc vec_free
        vec_malloc vec_realloc vfscanf vscanf vsscanf wcslen write
    "),
];
