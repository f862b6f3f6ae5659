// Takes a process back to an earlier moment, which is far cheaper than forking a new one.
//
// A fork copies page tables, faults in each page that it touches and tears all that down again,
// which is most of what a small test costs. Here the few megabytes that are writable are copied
// back, with the registers. What the kernel keeps is put back too, or else the rewind is refused.

#define _GNU_SOURCE
#include "worker.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

// musl lacks these, and then there is no snapshot.
#pragma weak getcontext
#pragma weak makecontext
#pragma weak setcontext
int mallopt(int, int) __attribute__((weak));
enum { TRIM_THRESHOLD = -1, MMAP_THRESHOLD = -3 };
// From glibc 2.35. The kernel writes there, and forbids that anyone else does.
extern const ptrdiff_t __rseq_offset __attribute__((weak));
enum { RSEQ_BYTES = 32 };
#ifdef __x86_64__
// GCC has the builtin for this target only from 11.
#define THREAD_POINTER ((char *)pthread_self())
#else
#define THREAD_POINTER ((char *)__builtin_thread_pointer())
#endif

enum { PAGE = 4096, MEGABYTE = 1 << 20 };
// With more to copy, as under AddressSanitizer, a fork is cheaper.
enum { MOST_BYTES = 24 * MEGABYTE };
// The heap is grown by this much beforehand, or each run would fault its share in again.
enum { RESERVE = 30 * MEGABYTE };
// A run is taken to have used no heap beyond this many pages of zeroes.
enum { CLEAN_PAGES = 32 };
// Fewer are quicker to copy than to ask about.
enum { FEW_PAGES = 12 };
enum { MOST_RANGES = 2048, DESCRIPTORS = 128, SIGNALS = 32 };

struct Range { char *start, *end; };
struct Mapping { struct Range range; int is_private_data, is_stack; };
// The size depends on the C library, which may not be the one that this was compiled against.
union Context { ucontext_t registers; char room[2 * sizeof(ucontext_t)]; };

static struct Snapshot {
    union Context saved, rewinding;
    int is_valid, is_rewound;
    char *heap_end;
    struct Range reserve, copied[MOST_RANGES], mapped[MOST_RANGES];
    int copied_count, mapped_count;
    long mapped_kilobytes;
    struct pollfd descriptors[DESCRIPTORS];
    struct sigaction actions[SIGNALS];
    stack_t signal_stack;
    int page_map;
    uint64_t page_entries[MOST_BYTES / PAGE + 1];
    char text[256 << 10], stack[64 << 10], bytes[MOST_BYTES];
} *snapshot;

// Nothing here may allocate, since a run may have ended inside malloc.

static int open_to_read(const char *path) { return open(path, O_RDONLY | O_CLOEXEC); }

static char *read_text(const char *path) {
    int file = open_to_read(path);
    size_t length = 0, room = sizeof snapshot->text - 1;
    ssize_t count;
    while ((count = read(file, snapshot->text + length, room - length)) > 0)
        length += count;
    close(file);
    snapshot->text[length] = 0;
    return count == 0 && length < room ? snapshot->text : NULL;
}

static long field(const char *status, const char *name) {
    const char *found = status ? strstr(status, name) : NULL;
    return found ? strtol(found + strlen(name), NULL, 10) : -1;
}

// Without the stack, which may grow. Negative if there is another thread.
static long mapped_kilobytes(void) {
    const char *status = read_text("/proc/self/status");
    if (field(status, "\nThreads:") != 1) return -1;
    return field(status, "\nVmSize:") - field(status, "\nVmStk:");
}

// Reads one line of /proc/self/maps.
static int next_mapping(char **text, struct Mapping *mapping) {
    char *at, *end = *text ? strchr(*text, '\n') : NULL;
    if (!end) return 0;
    mapping->range.start = (char *)strtoull(*text, &at, 16);
    mapping->range.end = (char *)strtoull(at + 1, &at, 16);
    mapping->is_private_data = at[2] == 'w' && at[4] == 'p';
    mapping->is_stack = memcmp(end - 8, " [stack]", 8) == 0;
    *text = end + 1;
    return 1;
}

static void list_descriptors(struct pollfd list[DESCRIPTORS]) {
    for (int at = 0; at < DESCRIPTORS; at++) list[at] = (struct pollfd){.fd = at};
    poll(list, DESCRIPTORS, 0);
}

static char *heap_end(char *wanted) { return (char *)syscall(SYS_brk, wanted); }

// Empty unless malloc takes it from the end of the heap, and keeps it there.
static struct Range reserve_heap(void) {
    struct Range none = {0};
    if (!mallopt || !mallopt(MMAP_THRESHOLD, RESERVE + MEGABYTE)) return none;
    mallopt(TRIM_THRESHOLD, 4 * RESERVE);
    char *volatile block = malloc(RESERVE);
    uintptr_t start = (uintptr_t)block, end = (uintptr_t)heap_end(NULL);
    free(block);
    if (start + RESERVE > end || start + 2 * RESERVE < end) return none;
    return (struct Range){(char *)((start + 2 * PAGE) & -PAGE), (char *)end};
}

// Lists what is left of `range` without the `holes`. False if there are too many pieces.
static int list_outside(struct Range range, const struct Range *holes, int count) {
    if (range.start >= range.end) return 1;
    if (count == 0) {
        if (snapshot->copied_count == MOST_RANGES) return 0;
        return snapshot->copied[snapshot->copied_count++] = range, 1;
    }
    struct Range below = range, above = range;
    if (below.end > holes->start) below.end = holes->start;
    if (above.start < holes->end) above.start = holes->end;
    return list_outside(below, holes + 1, count - 1) && list_outside(above, holes + 1, count - 1);
}

// The stack counts from `frame` up.
static int list_memory(char *frame) {
    struct Range holes[3] = {{(char *)snapshot, (char *)(snapshot + 1)}, snapshot->reserve};
    if (&__rseq_offset) {
        char *rseq = THREAD_POINTER + __rseq_offset;
        holes[2] = (struct Range){rseq, rseq + RSEQ_BYTES};
    }
    snapshot->copied_count = snapshot->mapped_count = 0;
    char *text = read_text("/proc/self/maps");
    for (struct Mapping it; next_mapping(&text, &it);) {
        if (snapshot->mapped_count == MOST_RANGES) return 0;
        snapshot->mapped[snapshot->mapped_count++] = it.range;
        if (it.range.start <= frame && frame < it.range.end) it.range.start = frame;
        if (it.is_private_data && !list_outside(it.range, holes, 3)) return 0;
    }
    size_t bytes = 0;
    for (int at = 0; at < snapshot->copied_count; at++)
        bytes += snapshot->copied[at].end - snapshot->copied[at].start;
    return bytes > 0 && bytes <= MOST_BYTES;
}

static void save_memory(void) {
    char *copy = snapshot->bytes;
    for (int at = 0; at < snapshot->copied_count; at++) {
        struct Range range = snapshot->copied[at];
        copy = mempcpy(copy, range.start, range.end - range.start);
    }
}

// A page that is still shared with the parent has never been written. Other allocators than the one
// that gave the reserve drop pages, which then come back as a shared page of zeroes.
static void restore_range(struct Range range, const char *copy) {
    const uint64_t present = 1ULL << 63, exclusive = 1ULL << 56;
    uint64_t *entries = snapshot->page_entries;
    uintptr_t first = (uintptr_t)range.start / PAGE, count = ((uintptr_t)range.end - 1) / PAGE + 1 - first;
    ssize_t length = count * sizeof *entries;
    if (count < FEW_PAGES || !snapshot->reserve.start ||
        pread(snapshot->page_map, entries, length, first * sizeof *entries) != length) {
        memcpy(range.start, copy, range.end - range.start);
        return;
    }
    for (char *at = range.start, *end; at < range.end; at = end) {
        end = (char *)(((uintptr_t)at + PAGE) & -PAGE);
        if (end > range.end) end = range.end;
        if ((*entries++ & (present | exclusive)) != present)
            memcpy(at, copy + (at - range.start), end - at);
    }
}

static void restore_memory(void) {
    const char *copy = snapshot->bytes;
    for (int at = 0; at < snapshot->copied_count; at++) {
        restore_range(snapshot->copied[at], copy);
        copy += snapshot->copied[at].end - snapshot->copied[at].start;
    }
}

// In a frame of its own, which lies below all that a rewind returns to.
__attribute__((noinline)) static void save(void) {
    snapshot->is_valid = 0;
    if (!list_memory(__builtin_frame_address(0))) return;
    snapshot->mapped_kilobytes = mapped_kilobytes();
    snapshot->heap_end = heap_end(NULL);
    list_descriptors(snapshot->descriptors);
    for (int at = 1; at < SIGNALS; at++) sigaction(at, NULL, &snapshot->actions[at]);
    sigaltstack(NULL, &snapshot->signal_stack);
    save_memory();
    snapshot->is_valid = snapshot->mapped_kilobytes > 0;
}

int llwhittle_take_snapshot(void) {
    if (!getcontext || !makecontext || !setcontext || getpagesize() != PAGE) return 0;
    // The time of all runs would count towards the limit that is meant for each.
    struct rlimit cpu;
    if (getrlimit(RLIMIT_CPU, &cpu) != 0 || cpu.rlim_cur != RLIM_INFINITY) return 0;
    if (!snapshot) {
        void *room = mmap(NULL, sizeof *snapshot, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (room == MAP_FAILED) return 0;
        snapshot = room;
        madvise(room, sizeof *snapshot, MADV_HUGEPAGE);
        snapshot->page_map = open_to_read("/proc/self/pagemap");
        if (!list_memory(__builtin_frame_address(0))) return 0;
    } else if (!snapshot->is_valid) {
        return 0;
    }
    snapshot->reserve = reserve_heap();
    snapshot->is_rewound = 0;
    getcontext(&snapshot->saved.registers);
    if (!*(volatile int *)&snapshot->is_rewound) save();
    return snapshot->is_rewound;
}

static void unmap_new_memory(void) {
    const struct Range *old = snapshot->mapped, *last = old + snapshot->mapped_count;
    char *text = read_text("/proc/self/maps");
    for (struct Mapping it; next_mapping(&text, &it);) {
        // Both lists are in order, and the kernel joins mappings that touch.
        for (char *at = it.range.start; at < it.range.end && !it.is_stack;) {
            while (old < last && old->end <= at) old++;
            char *end = old < last && old->start < it.range.end ? old->start : it.range.end;
            if (at < end) munmap(at, end - at);
            at = at < end ? end : old->end;
        }
    }
}

// What LLVM reads without having written it is then what it would be in a new process.
static void clear_reserve(void) {
    static const char zeroes[PAGE];
    char *page = snapshot->reserve.start;
    for (int clean = 0; clean < CLEAN_PAGES && page < snapshot->reserve.end; page += PAGE) {
        clean = memcmp(page, zeroes, PAGE) == 0 ? clean + 1 : 0;
        if (clean == 0) memset(page, 0, PAGE);
    }
}

static int put_back_kernel_state(void) {
    if (waitpid(-1, NULL, WNOHANG) != -1 || errno != ECHILD) return 0;
    long kilobytes = mapped_kilobytes();
    if (kilobytes < snapshot->mapped_kilobytes) return 0;
    if (kilobytes > snapshot->mapped_kilobytes) {
        heap_end(snapshot->heap_end);
        unmap_new_memory();
        if (mapped_kilobytes() != snapshot->mapped_kilobytes) return 0;
    }
    struct pollfd now[DESCRIPTORS];
    list_descriptors(now);
    for (int at = STDERR_FILENO + 1; at < DESCRIPTORS; at++) {
        int was_open = !(snapshot->descriptors[at].revents & POLLNVAL);
        int is_open = !(now[at].revents & POLLNVAL);
        if (was_open && !is_open) return 0;
        if (is_open && !was_open) close(at);
    }
    // LLVM sets an alarm while it prints a stack dump.
    alarm(0);
    return 1;
}

static void (*on_verdict)(int can_rewind);

static void rewind_on_own_stack(void) {
    on_verdict(put_back_kernel_state());
    for (int at = 1; at < SIGNALS; at++) sigaction(at, &snapshot->actions[at], NULL);
    sigaltstack(&snapshot->signal_stack, NULL);
    restore_memory();
    clear_reserve();
    snapshot->is_rewound = 1;
    setcontext(&snapshot->saved.registers);
}

void llwhittle_rewind(void (*verdict)(int can_rewind)) {
    if (!snapshot || !snapshot->is_valid) return;
    on_verdict = verdict;
    ucontext_t *context = &snapshot->rewinding.registers;
    getcontext(context);
    context->uc_stack = (stack_t){.ss_sp = snapshot->stack, .ss_size = sizeof snapshot->stack};
    context->uc_link = NULL;
    makecontext(context, rewind_on_own_stack, 0);
    setcontext(context);
}
