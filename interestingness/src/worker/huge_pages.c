// Moves LLVM's busy code onto huge pages, in a worker or in the compiler that `preload.c` stopped.
//
// `fork` does not copy the page tables of a mapped file, so each child faults in again all the code
// that it runs, and that is nearly half of what a small test costs. A private copy of 2 MiB on a
// huge page takes one entry, which `fork` does copy. Each such piece is copied once its faults have
// cost about as much as the copy does, which is much more where a virtual machine's host must first
// find the memory.

#define _GNU_SOURCE
#include "worker.h"

#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, PAGE = 4096, PAGES_PER_FAULT = 16, MICROS_PER_FAULT = 12 };
enum { MOST_PIECES = 512, MOST_MOVED = 96, ENOUGH_SAMPLES = 4 };

// Null once it has been moved.
static char *pieces[MOST_PIECES];
static int piece_count, moved;
static uint64_t runs, copy_micros = 1000;
// Shared with the children, the first of which add up the pages that they have mapped.
static struct { uint32_t samples, pages[MOST_PIECES]; } *use;

static uintptr_t round_up(uintptr_t address) { return (address + HUGE_PAGE - 1) & -HUGE_PAGE; }

static int find_pieces(struct dl_phdr_info *object, size_t size, void *unused) {
    (void)size, (void)unused;
    for (int at = 0; at < object->dlpi_phnum; at++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[at];
        if (segment->p_type != PT_LOAD || segment->p_flags != (PF_R | PF_X)) continue;
        uintptr_t start = object->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        for (start = round_up(start); start + HUGE_PAGE <= end; start += HUGE_PAGE)
            if (piece_count < MOST_PIECES) pieces[piece_count++] = (char *)start;
    }
    return 0;
}

// `mremap` puts the same bytes in the code's place in one step, or fails and leaves it alone.
static void move(char *code) {
    char *room = mmap(NULL, 2 * HUGE_PAGE, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) return;
    char *copy = (char *)round_up((uintptr_t)room);
    if (madvise(copy, HUGE_PAGE, MADV_HUGEPAGE) == 0 &&
        mprotect(memcpy(copy, code, HUGE_PAGE), HUGE_PAGE, PROT_READ | PROT_EXEC) == 0)
        mremap(copy, HUGE_PAGE, HUGE_PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code);
    munmap(room, 2 * HUGE_PAGE);
}

// For the parent before each fork. It must have one thread.
void llwhittle_move_busy_code(void) {
    if (runs++ == 0 && getpagesize() == PAGE) {
        use = mmap(NULL, sizeof *use, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (use != MAP_FAILED) dl_iterate_phdr(find_pieces, NULL);
    }
    for (int at = 0; at < piece_count && use->samples && moved < MOST_MOVED; at++) {
        uint64_t faults = runs * use->pages[at] / use->samples / PAGES_PER_FAULT;
        if (!pieces[at] || faults * MICROS_PER_FAULT < copy_micros) continue;
        clock_t start = clock();
        move(pieces[at]);
        copy_micros = (copy_micros + (clock() - start)) / 2;
        pieces[at] = NULL;
        moved++;
    }
}

// For a child that has done its work.
void llwhittle_note_busy_code(void) {
    if (!piece_count || use->samples >= ENOUGH_SAMPLES) return;
    int map = open("/proc/self/pagemap", O_RDONLY);
    for (int at = 0; at < piece_count; at++) {
        // The top bit of each page's entry says that it is present.
        uint64_t entries[HUGE_PAGE / PAGE];
        off_t offset = (uintptr_t)pieces[at] / PAGE * sizeof *entries;
        if (!pieces[at] || pread(map, entries, sizeof entries, offset) != sizeof entries) continue;
        for (int page = 0; page < HUGE_PAGE / PAGE; page++) use->pages[at] += entries[page] >> 63;
    }
    use->samples++;
}
