/* Linked into an instrumented program. Writes what its first thread does to $LLWHITTLE_TRACE. */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define CAPACITY (64u << 20)

struct record {
  uint32_t site, has_bytes;
  uint64_t address, size;
};

/* The file starts with the number of bytes in use, so a crash loses nothing. */
static __thread uint64_t *trace;

static void put(uint32_t site, uint32_t has_bytes, uint64_t address, uint64_t size) {
  struct record record = {site, has_bytes, address, size};
  uint64_t bytes = has_bytes ? size : 0;
  if (!trace)
    return;
  if (bytes > CAPACITY || *trace + sizeof record + bytes > CAPACITY)
    _exit(0);
  memcpy((char *)trace + *trace, &record, sizeof record);
  if (bytes)
    memcpy((char *)trace + *trace + sizeof record, (void *)address, bytes);
  *trace += sizeof record + bytes;
}

void llwhittle_note(uint32_t site, uint64_t address, uint64_t size) { put(site, 0, address, size); }

void llwhittle_bytes(uint32_t site, uint64_t address, uint64_t size) { put(site, 1, address, size); }

void llwhittle_string(uint32_t site, uint64_t address, uint64_t most) {
  uint64_t length = strnlen((char *)address, most);
  put(site, 1, address, length + (length < most));
}

void llwhittle_globals(void);

__attribute__((constructor(101))) static void start(void) {
  /* A confined program cannot open the file, and is given it in place of its stdin. */
  int is_confined = getenv("LLWHITTLE_WRITABLE_FILE") != 0;
  int file = is_confined ? dup(0) : open(getenv("LLWHITTLE_TRACE"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (is_confined)
    dup2(open("/dev/null", O_RDONLY), 0);
  if (file < 0 || ftruncate(file, CAPACITY) != 0)
    _exit(1);
  trace = mmap(0, CAPACITY, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (trace == MAP_FAILED)
    _exit(1);
  *trace = sizeof *trace;
  llwhittle_globals();
}
