// A forked child that makes one run after another, and goes back to its snapshot after each,
// however the run ended. It reports its own starts and ends, and its parent reports its death.

#define _GNU_SOURCE
#include "worker.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

// `STOP` in server.rs. Unlike SIGKILL, it costs the run and not the process.
enum { STOP = SIGVTALRM };
static const int fatal_signals[] = {SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGTRAP};

static int link_socket, last_status;
// A process or a thread that the run starts is not the resident.
static pid_t resident;
static struct sigaction their_abort;

void llwhittle_report(int socket, enum Event event, int64_t value, int64_t cpu_micros) {
    int64_t message[] = {event, value, cpu_micros};
    if (send(socket, message, sizeof message, MSG_NOSIGNAL) != sizeof message) _exit(1);
}

struct Request llwhittle_await_request(int socket) {
    struct Request request;
    union { struct cmsghdr header; char room[CMSG_SPACE(sizeof request.streams)]; } control;
    char flags[2];
    struct iovec data = {flags, sizeof flags};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    if (recvmsg(socket, &message, 0) != sizeof flags || !CMSG_FIRSTHDR(&message)) _exit(1);
    memcpy(request.streams, CMSG_DATA(&control.header), sizeof request.streams);
    request.allows_huge_pages = flags[0];
    request.may_stay = flags[1];
    return request;
}

static void report_with_time(enum Event event, int64_t value) {
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    llwhittle_report(link_socket, event, value, cpu.tv_sec * 1000000LL + cpu.tv_nsec / 1000);
}

static sigset_t block_signals(void) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    return all;
}

static void unblock_signals(void) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static _Noreturn void die(void) {
    if (WIFSIGNALED(last_status)) {
        sigset_t fatal;
        sigemptyset(&fatal);
        sigaddset(&fatal, WTERMSIG(last_status));
        signal(WTERMSIG(last_status), SIG_DFL);
        raise(WTERMSIG(last_status));
        sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    }
    llwhittle_note_busy_code();
    _exit(WEXITSTATUS(last_status));
}

static void report_end(int can_stay) {
    if (!can_stay) die();
    report_with_time(ENDED_AND_STAYS, last_status);
}

void llwhittle_end_run(int status) {
    block_signals();
    last_status = status;
    if (syscall(SYS_gettid) == resident) llwhittle_rewind(report_end);
    die();
}

void llwhittle_keep_run(void) {
    block_signals();
    report_with_time(ENDED_AND_STAYS, 0);
}

static void handle(int number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    sigaction(number, &action, NULL);
}

void llwhittle_catch_fatal_signals(void) {
    for (size_t at = 0; at < sizeof fatal_signals / sizeof *fatal_signals; at++) {
        struct sigaction old;
        sigaction(fatal_signals[at], NULL, &old);
        if (old.sa_handler == SIG_DFL) handle(fatal_signals[at], llwhittle_end_run);
    }
}

// If LLVM's handler returns, `abort` takes ours away before it raises the signal again.
static void on_abort(int number, siginfo_t *info, void *context) {
    if (their_abort.sa_flags & SA_SIGINFO) their_abort.sa_sigaction(number, info, context);
    else their_abort.sa_handler(number);
    llwhittle_end_run(number);
}

static void settle(void) {
    resident = getpid();
    // What a run leaves behind then shows as a child, and the resident does not stay.
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    handle(STOP, llwhittle_end_run);
    sigaction(SIGABRT, NULL, &their_abort);
    if (their_abort.sa_handler == SIG_DFL || their_abort.sa_handler == SIG_IGN) return;
    struct sigaction ours = their_abort;
    ours.sa_sigaction = on_abort;
    ours.sa_flags |= SA_SIGINFO;
    sigaction(SIGABRT, &ours, NULL);
}

static void take_streams(struct Request request) {
    for (int at = 0; at < 2; at++) dup2(request.streams[at], STDOUT_FILENO + at);
    for (int at = 0; at < 2; at++) close(request.streams[at]);
}

void llwhittle_stay(int socket, const struct Request *first) {
    sigset_t all = block_signals();
    int may_stay = !first || first->may_stay;
    link_socket = socket;
    if (may_stay && resident != getpid()) settle();
    if (first) take_streams(*first);
    if ((may_stay && llwhittle_take_snapshot()) || !first)
        take_streams(llwhittle_await_request(socket));
    // A signal for the last run may have come just after its end.
    while (sigtimedwait(&all, NULL, &(struct timespec){0}) > 0) {}
    report_with_time(STARTED, getpid());
    unblock_signals();
}
