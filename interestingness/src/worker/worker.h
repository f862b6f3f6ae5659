// What the C parts offer one another. A worker links them, and `preload.c` is built with them.

#include <stdint.h>

#pragma GCC visibility push(hidden)

// huge_pages.c
void llwhittle_move_busy_code(void), llwhittle_note_busy_code(void);

// snapshot.c. Both need all signals blocked.

// Returns 0, and then 1 after each rewind. As after `fork`, the caller finds all as it left it.
int llwhittle_take_snapshot(void);
// Returns only if there is no snapshot. `verdict` must end the process if it is told 0.
void llwhittle_rewind(void (*verdict)(int can_rewind));

// resident.c. server.rs has the other end of all this.

enum Event { READY, STARTED, ENDED, ENDED_WITH_ORPHANS, ENDED_AND_STAYS };
struct Request { int streams[2], allows_huge_pages, may_stay; };

void llwhittle_report(int socket, enum Event event, int64_t value, int64_t cpu_micros);
struct Request llwhittle_await_request(int socket);
// Has a fatal signal end the run, once the handlers that LLVM installs later have passed it on.
void llwhittle_catch_fatal_signals(void);
// Returns once for `first`, or else for the next request, and again for each one after that.
void llwhittle_stay(int socket, const struct Request *first);
// Ends the run, and keeps what it did. `llwhittle_stay` comes next.
void llwhittle_keep_run(void);
// `status` is as `wait` gives it. Where the process cannot stay, it ends in that way.
_Noreturn void llwhittle_end_run(int status);

#pragma GCC visibility pop
