/* Linked into an instrumented program, after a line that defines TRACE as the file to write.
 *
 * Each thread of each process has a slot in that file. A slot is a row of calls, each with all that
 * happens beneath it. A call is kept if it is one of its function's first, or if it does something
 * new, so that a long run is recorded to its end. A call that is too long is cut, and those that it
 * makes after that stand alone. trace.rs reads the file, and has the same numbers. */
#pragma GCC optimize("O2")
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CAPACITY (64l << 20)
#define HEADER (2l << 20)
#define SLOTS 2048
#define FIRST_CALLS 256
/* The shared count of bytes is brought up to date in steps of this size. */
#define STEP (64l << 10)
#define CUT 0xffffffffu
#define EXPORT __attribute__((visibility("hidden"), noinline))
#define FRAME ((char *)__builtin_frame_address(0))
#define ADD(counter, amount) __atomic_fetch_add(&(counter), amount, __ATOMIC_RELAXED)

enum { HAS_BYTES = 1, IS_NEW = 2 };

struct record {
  uint32_t site, flags;
  uint64_t address, size;
};

static struct {
  int64_t slots, is_partial, used;
  uint32_t calls[1 << 16];
  /* By a hash of the site, and of the kind of value that it had. */
  uint8_t seen[1 << 20];
} *shared;

static __thread struct {
  /* It starts with the number of bytes in use, so a crash loses nothing. */
  int64_t *slot;
  /* Where the open call starts, and how much of the slot `shared` knows of. */
  int64_t start, counted;
  char *frame;
  int depth, is_kept;
} own;

/* A confined program cannot open the file, and is given it in place of its stdin. */
static int given = -1;

/* Writing the last byte leaves a hole, and unlike ftruncate never makes the file shorter. */
static void *map(int64_t offset, int64_t length) {
  static char busy;
  void *memory = MAP_FAILED;
  while (__atomic_test_and_set(&busy, __ATOMIC_ACQUIRE))
    ;
  int file = given >= 0 ? given : open(TRACE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (lseek(file, offset + length - 1, SEEK_SET) > 0 && write(file, "", 1) == 1)
    memory = mmap(0, length, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
  if (file != given)
    close(file);
  __atomic_clear(&busy, __ATOMIC_RELEASE);
  return memory == MAP_FAILED ? 0 : memory;
}

static void forget_slot(void) { memset(&own, 0, sizeof own); }

__attribute__((constructor(101))) static void start(void) {
  if (getenv("LLWHITTLE_WRITABLE_FILE")) {
    given = dup(0);
    dup2(open("/dev/null", O_RDONLY), 0);
  }
  shared = map(0, HEADER);
  pthread_atfork(0, 0, forget_slot);
}

static int is_new(uint32_t site, uint64_t kind) {
  uint8_t *seen = &shared->seen[((uint64_t)site << 20 | kind) * 0x9e3779b97f4a7c15u >> 44];
  return !*seen && (*seen = own.is_kept = 1);
}

static int width(uint64_t value) { return value ? 64 - __builtin_clzll(value) : 0; }

/* Each byte and each small number, or else its width with its sign or exponent. */
static uint64_t kind_of(const void *bytes, uint64_t size) {
  uint64_t value = 0;
  if (size == 0 || size > 8)
    return width(size);
  memcpy(&value, bytes, size);
  return size == 1 || value < 32 ? value : 256 + (width(value) << 6 | value >> (8 * size - 6));
}

static void append(uint32_t site, uint32_t flags, uint64_t address, uint64_t size) {
  struct record record = {site, flags, address, size};
  char *end = (char *)own.slot + *own.slot;
  memcpy(end, &record, sizeof record);
  if (flags & HAS_BYTES && size)
    memcpy(end + sizeof record, (void *)address, size);
  *own.slot += sizeof record + (flags & HAS_BYTES ? size : 0);
}

static void count(void) {
  if (*own.slot != own.counted)
    ADD(shared->used, *own.slot - own.counted);
  own.counted = *own.slot;
}

static void close_call(int is_cut) {
  own.depth = 0;
  if (!own.is_kept)
    *own.slot = own.start;
  else if (is_cut)
    append(CUT, 0, 0, 0);
  shared->is_partial |= is_cut || !own.is_kept;
  count();
}

static void put(char *frame, uint32_t site, uint32_t flags, uint64_t address, uint64_t size) {
  uint64_t bytes = flags ? size : 0;
  if (*own.slot - own.counted > STEP || bytes > STEP)
    count();
  /* A call gets half of the room that is left. It may also have been left by a jump or a throw. */
  if (bytes > CAPACITY || frame > own.frame ||
      *own.slot - own.start + (int64_t)bytes + STEP > CAPACITY - shared->used)
    return close_call(1);
  if (is_new(site, flags ? kind_of((void *)address, size) : 0))
    flags |= IS_NEW;
  append(site, flags, address, size);
}

__attribute__((visibility("hidden"))) void llwhittle_globals(void);

static int open_call(char *frame, uint32_t site) {
  if (!shared)
    return 0;
  if (shared->used + 2 * STEP > CAPACITY || (!own.slot && shared->slots >= SLOTS))
    return shared->is_partial = 1, 0;
  own.frame = frame;
  if (!own.slot) {
    if (!(own.slot = map(HEADER + ADD(shared->slots, 1) * CAPACITY, CAPACITY)))
      return 0;
    *own.slot = sizeof *own.slot;
    own.depth = own.is_kept = 1;
    llwhittle_globals();
    close_call(0);
  }
  uint32_t *calls = &shared->calls[site & 0xffff];
  own.is_kept = *calls < FIRST_CALLS && ++*calls && shared->used < CAPACITY / 4;
  own.start = *own.slot;
  return 1;
}

EXPORT void llwhittle_enter(uint32_t site, uint64_t address, uint64_t size) {
  if (own.depth && FRAME >= own.frame)
    close_call(1);
  if (own.depth || open_call(FRAME, site)) {
    own.depth++;
    put(FRAME, site, 0, address, size);
  }
}

EXPORT void llwhittle_leave(uint32_t site, uint64_t address, uint64_t size) {
  if (!own.depth)
    return;
  if (own.depth > 1 && FRAME != own.frame) {
    own.depth--;
    return put(FRAME, site, 0, address, size);
  }
  /* A loop that runs for much longer than before is new too. */
  append(site, is_new(site, 1 + width(*own.slot - own.start)) ? IS_NEW : 0, address, size);
  close_call(0);
}

EXPORT void llwhittle_note(uint32_t site, uint64_t address, uint64_t size) {
  if (own.depth)
    put(FRAME, site, 0, address, size);
}

EXPORT void llwhittle_bytes(uint32_t site, uint64_t address, uint64_t size) {
  if (own.depth)
    put(FRAME, site, HAS_BYTES, address, size);
}

EXPORT void llwhittle_string(uint32_t site, uint64_t address, uint64_t most) {
  if (own.depth) {
    uint64_t length = strnlen((char *)address, most);
    put(FRAME, site, HAS_BYTES, address, length + (length < most));
  }
}
