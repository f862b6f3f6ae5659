// Preloaded into the user's opt, llc or clang. When the compiler first reaches for its input, it
// has loaded, registered its targets and parsed its flags. It stops there and forks a resident, which
// carries on for each candidate as if nothing had happened. server.rs is the other end.

#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#define _GNU_SOURCE
#include "worker.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

// musl lacks the first two, and may spell open64 as open.
int backtrace(void **, int) __attribute__((weak));
int on_exit(void (*)(int, void *), void *) __attribute__((weak));
#undef open64

// The definition that ours hides.
#define NEXT(name) ({ \
    static __typeof__(&name) next; \
    next ? next : (next = (__typeof__(&name))dlsym(RTLD_NEXT, #name)); })

enum { SOCKET = 99 };

// The input's path, until the first attempt to read it.
static const char *input;
static int input_is_stdin;

// The worker starts a session. A wrapper may hand that on with `exec`, but its children are not it.
__attribute__((constructor)) static void start(void) {
    if (getsid(0) != getpid()) return;
    input_is_stdin = getenv("LLWHITTLE_STDIN") != NULL;
    input = getenv(input_is_stdin ? "LLWHITTLE_STDIN" : "LLWHITTLE_INPUT");
    llwhittle_catch_fatal_signals();
}

// LLVM's crash handler asks `dladdr` twice about each frame, and each call reads a whole symbol
// table. Children have the same addresses, so they keep the answers in memory that they share.
enum { KNOWN_FRAMES = 1021 };
static struct Frame { const void *volatile address; Dl_info info; } *frames;
static unsigned long long loads_before_fork;

static int note_loads(struct dl_phdr_info *object, size_t size, void *loads) {
    (void)size;
    *(unsigned long long *)loads = object->dlpi_adds;
    return 1;
}

static unsigned long long loads(void) {
    unsigned long long count = 0;
    dl_iterate_phdr(note_loads, &count);
    return count;
}

int dladdr(const void *address, Dl_info *info) {
    // Where a child loads a library of its own, the next child may have something else.
    if (!frames || loads() != loads_before_fork) return NEXT(dladdr)(address, info);
    struct Frame *frame = &frames[(uintptr_t)address % KNOWN_FRAMES];
    if (address && frame->address == address) return *info = frame->info, 1;
    if (!NEXT(dladdr)(address, info)) return 0;
    // The child may be killed between any two of these.
    frame->address = NULL;
    __sync_synchronize();
    frame->info = *info;
    __sync_synchronize();
    frame->address = address;
    return 1;
}

static void prepare_for_crashes(void) {
    // The first backtrace loads the unwinder.
    void *top;
    if (backtrace) backtrace(&top, 1);
    void *shared = mmap(NULL, KNOWN_FRAMES * sizeof *frames, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    frames = shared == MAP_FAILED ? NULL : shared;
    loads_before_fork = loads();
}

// The destructors of LLVM's thousands of options would copy every page that holds one.
static void skip_destructors(int status, void *unused) {
    (void)unused;
    fflush(NULL);
    llwhittle_end_run((status & 0xff) << 8);
}

static int64_t in_micros(struct timeval time) { return time.tv_sec * 1000000LL + time.tv_usec; }

static void await_end(pid_t child) {
    int status;
    struct rusage usage;
    if (wait4(child, &status, 0, &usage) != child) _exit(1);
    // Once this process is gone, the worker inherits whatever the child left, and kills it.
    int has_orphans = waitpid(-1, NULL, WNOHANG) != -1;
    llwhittle_report(SOCKET, has_orphans ? ENDED_WITH_ORPHANS : ENDED, status,
                     in_micros(usage.ru_utime) + in_micros(usage.ru_stime));
    if (has_orphans) _exit(0);
}

static void become_run(pid_t server, const char *path, const struct Request *request) {
    fcntl(SOCKET, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // The kernel sends nothing for a death between the fork and the request.
    if (getppid() != server) raise(SIGKILL);
    setsid();
    llwhittle_stay(SOCKET, request);
    if (input_is_stdin) {
        close(STDIN_FILENO);
        NEXT(open)(path, O_RDONLY);
    }
}

// Returns only in a child.
static void serve(void) {
    const char *path = input;
    input = NULL;
    if (getsid(0) != getpid()) return;
    unsetenv("LLWHITTLE_STDIN");
    unsetenv("LLWHITTLE_INPUT");
    // A fork has one thread, and would wait for the others for ever. Each is a link to this folder.
    struct stat threads;
    if (stat("/proc/self/task", &threads) != 0 || threads.st_nlink > 3) {
        fputs("a second thread runs before the input is read\n", stderr);
        _exit(1);
    }
    // LLVM's handlers are for the children.
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    // If the worker has died already, its socket is closed, and the first report ends this process.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prepare_for_crashes();
    if (on_exit) on_exit(skip_destructors, NULL);
    fflush(NULL);
    llwhittle_report(SOCKET, READY, 0, 0);
    for (pid_t server = getpid();;) {
        struct Request request = llwhittle_await_request(SOCKET);
        if (request.allows_huge_pages) llwhittle_move_busy_code();
        pid_t child = fork();
        if (child == 0) return become_run(server, path, &request);
        if (child < 0) _exit(1);
        close(request.streams[0]);
        close(request.streams[1]);
        await_end(child);
    }
}

#define INTERCEPT_OPEN(name) \
    int name(const char *path, int flags, ...) { \
        va_list rest; \
        va_start(rest, flags); \
        int has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE; \
        mode_t mode = has_mode ? va_arg(rest, mode_t) : 0; \
        va_end(rest); \
        if (input && !input_is_stdin && strcmp(path, input) == 0) serve(); \
        return NEXT(name)(path, flags, mode); \
    }

INTERCEPT_OPEN(open)
INTERCEPT_OPEN(open64)

ssize_t read(int descriptor, void *buffer, size_t size) {
    if (input && input_is_stdin && descriptor == STDIN_FILENO) serve();
    return NEXT(read)(descriptor, buffer, size);
}
