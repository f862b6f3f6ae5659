//! How a declared function is run when one function runs alone.
//!
//! What LLVM folds or rewrites must be run as the library has it. Anything else is made up, which
//! for a function that LLVM knows by name means keeping the promises that LLVM infers for it.

use super::{Category, library_name, listed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Treatment {
    /// By the interpreter's own library, or not at all.
    Library,
    /// LLVM knows only its attributes.
    MadeUp,
    Known(Known),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Known {
    pub is_pure: bool,
    pub never_returns: bool,
    /// The arguments that it may write through, one bit each.
    pub writes: u32,
}

/// These need the interpreter's heap or streams, which a native run has not.
const STATEFUL: &str = "\
    _IO_putc __cxa_atexit __fprintf_chk __printf_chk aligned_alloc atexit atoi atol atoll calloc \
    fflush fprintf fputc fputc_unlocked fputs fputs_unlocked free fwrite fwrite_unlocked malloc \
    memalign posix_memalign printf putc putchar putchar_unlocked puts realloc snprintf sprintf \
    strdup strndup strtol strtoll strtoul strtoull vfprintf vprintf vsnprintf vsprintf";
/// The interpreter has these for whole programs, but LLVM knows nothing of them.
const UNKNOWN: &str = "\
    __assert_fail __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc __cxa_allocate_exception \
    __cxa_begin_catch __cxa_end_catch __cxa_free_exception __cxa_get_exception_ptr \
    __cxa_pure_virtual __cxa_rethrow bsearch isalnum isalpha isblank iscntrl isgraph islower \
    isprint ispunct isspace isupper isxdigit rand srand tolower toupper";
/// How the names begin in runtimes that passes of their own know, such as OpenMP's.
const REWRITTEN: [&str; 8] =
    ["__kmpc_", "__nvvm_", "__read_pipe_", "__tgt_", "__write_pipe_", "objc_", "omp_", "ompx_"];
const NEVER_RETURN: &str = "_Exit _ZSt9terminatev __cxa_throw abort exit";
const PURE: &str = "atof ferror getenv htonl htons ntohl ntohs strcoll";
/// LLVM gives these attributes, and leaves their calls as they are.
const ANNOTATED: &str = "\
    _IO_getc __cxa_guard_abort __cxa_guard_acquire __cxa_guard_release __strtok_r access chmod \
    chown clearerr closedir ctermid execl execle execlp execv execvP execve execvp execvpe \
    fclose fdopen feof fgetc fgetc_unlocked fgetpos fileno flockfile fopen fopen64 fork fseek \
    fseeko fseeko64 fsetpos ftell ftello ftello64 ftrylockfile funlockfile getc getc_unlocked \
    getchar getchar_unlocked getitimer getlogin_r getpwnam gets lchown mkdir mktime open open64 \
    opendir pclose perror popen putc_unlocked pwrite qsort remove rename rewind rmdir setbuf \
    setitimer setvbuf strtok strtok_r strxfrm system tmpfile tmpfile64 ungetc unlink unsetenv \
    utime utimes vfscanf vscanf vsscanf write";
/// Likewise, with the arguments that they fill.
const WRITERS: [(u32, &str); 4] = [
    (1, "fgets fgets_unlocked fread fread_unlocked gettimeofday times uname"),
    (
        2,
        "fstat fstat64 fstatvfs fstatvfs64 lstat lstat64 pread read readlink realpath stat stat64 \
         statvfs statvfs64 strtod strtof strtold",
    ),
    (!1, "__isoc99_scanf scanf"),
    (!3, "__isoc99_sscanf fscanf sscanf"),
];

/// AMDGPU's passes fold such as `_Z3powff`, and leave such as `_Z12get_local_idj`.
fn may_be_opencl_maths(name: &str) -> bool {
    name.strip_prefix("_Z")
        .is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit()) && !it.contains("get_"))
}

pub(crate) fn treatment(name: &str, is_native: bool, is_gpu: bool) -> Treatment {
    let name = &*library_name(name);
    let is_in = |names: &str| names.split(' ').any(|it| it == name);
    let is_allocator = ["_Zn", "_Zd", "__rust_"].iter().any(|it| name.starts_with(it));
    let is_runtime = ["rust.", "_ZN", "_ZSt"].iter().any(|it| name.starts_with(it));
    let writes = WRITERS.iter().find(|it| is_in(it.1)).map_or(0, |it| it.0);
    let known = Known { is_pure: is_in(PURE), never_returns: is_in(NEVER_RETURN), writes };
    match listed(Category::LibraryFunction, name) {
        None if REWRITTEN.iter().any(|it| name.starts_with(it)) => Treatment::Library,
        None if is_gpu && may_be_opencl_maths(name) => Treatment::Library,
        None => Treatment::MadeUp,
        _ if known != Known::default() || is_in(ANNOTATED) => Treatment::Known(known),
        _ if is_runtime || is_in(UNKNOWN) => Treatment::MadeUp,
        _ if is_native && (is_allocator || is_in(STATEFUL)) => Treatment::Known(known),
        _ => Treatment::Library,
    }
}
