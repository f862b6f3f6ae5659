// Preloaded into the user's opt, llc or clang. When the compiler first reaches for its input, it
// has loaded, registered its targets and parsed its flags. It stops there and forks once for each
// candidate, and each child carries on as if nothing had happened. server.rs is the other end.

#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#define _GNU_SOURCE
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

// huge_pages.c
void llwhittle_move_busy_code(void), llwhittle_note_busy_code(void);

enum { SOCKET = 99 };

// `Report` in server.rs.
enum Event { READY, STARTED, ENDED, ENDED_WITH_ORPHANS };
struct Report { int64_t event, value, cpu_micros; };

// The input's path, until the first attempt to read it.
static const char *input;
static int input_is_stdin;

// The worker starts a session. A wrapper may hand that on with `exec`, but its children are not it.
__attribute__((constructor)) static void start(void) {
    if (getsid(0) != getpid()) return;
    input_is_stdin = getenv("LLWHITTLE_STDIN") != NULL;
    input = getenv(input_is_stdin ? "LLWHITTLE_STDIN" : "LLWHITTLE_INPUT");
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
    llwhittle_note_busy_code();
    _exit(status);
}

static void report(enum Event event, int64_t value, int64_t cpu_micros) {
    struct Report message = {event, value, cpu_micros};
    if (send(SOCKET, &message, sizeof message, MSG_NOSIGNAL) != sizeof message) _exit(1);
}

// A request is the next run's stdout and stderr, and whether huge pages are allowed.
static void await_request(int streams[2]) {
    union { struct cmsghdr header; char room[CMSG_SPACE(2 * sizeof(int))]; } control;
    char allows_huge_pages;
    struct iovec data = {&allows_huge_pages, 1};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    if (recvmsg(SOCKET, &message, 0) != 1 || !CMSG_FIRSTHDR(&message)) _exit(1);
    memcpy(streams, CMSG_DATA(&control.header), 2 * sizeof(int));
    if (allows_huge_pages) llwhittle_move_busy_code();
}

static int64_t in_micros(struct timeval time) { return time.tv_sec * 1000000LL + time.tv_usec; }

static void await_end(pid_t child) {
    int status;
    struct rusage usage;
    if (wait4(child, &status, 0, &usage) != child) _exit(1);
    // Once this process is gone, the worker inherits whatever the child left, and kills it.
    int has_orphans = waitpid(-1, NULL, WNOHANG) != -1;
    report(has_orphans ? ENDED_WITH_ORPHANS : ENDED, status,
           in_micros(usage.ru_utime) + in_micros(usage.ru_stime));
    if (has_orphans) _exit(0);
}

static void become_run(pid_t server, const char *path, const int streams[2], const sigset_t *blocked) {
    close(SOCKET);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // The kernel sends nothing for a death between the fork and the request.
    if (getppid() != server) raise(SIGKILL);
    setsid();
    dup2(streams[0], STDOUT_FILENO);
    dup2(streams[1], STDERR_FILENO);
    close(streams[0]);
    close(streams[1]);
    if (input_is_stdin) {
        close(STDIN_FILENO);
        NEXT(open)(path, O_RDONLY);
    }
    sigprocmask(SIG_SETMASK, blocked, NULL);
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
    sigset_t all, blocked;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &blocked);
    // If the worker has died already, its socket is closed, and the first report ends this process.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prepare_for_crashes();
    if (on_exit) on_exit(skip_destructors, NULL);
    fflush(NULL);
    report(READY, 0, 0);
    for (pid_t server = getpid();;) {
        int streams[2];
        await_request(streams);
        pid_t child = fork();
        if (child == 0) return become_run(server, path, streams, &blocked);
        if (child < 0) _exit(1);
        close(streams[0]);
        close(streams[1]);
        report(STARTED, child, 0);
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
