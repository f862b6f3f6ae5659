// A pass plugin. `-passes=faulty` goes wrong in the way that a function's name asks for.

#undef NDEBUG
#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <unistd.h>

#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"

using namespace llvm;

// Tells the test which process to look for.
static void publish(pid_t pid) {
  FILE *file = fopen("pid.new", "w");
  fprintf(file, "%d", pid);
  fclose(file);
  rename("pid.new", "pid");
}

struct Faulty : PassInfoMixin<Faulty> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    for (BasicBlock &Block : F)
      for (Instruction &I : Block)
        assert(I.getOpcode() != Instruction::URem && "no remainders");
    StringRef Fault = F.getName();
    if (Fault == "parent")
      printf("%d", getppid());
    // Prints what a run can see of earlier ones, and leaves all of that changed.
    if (static int Runs; Fault == "traces") {
      bool IsIgnored = signal(SIGUSR2, SIG_IGN) == SIG_IGN;
      printf("%d %d %d %d %p %p", getpid(), ++Runs, IsIgnored, dup(0), malloc(99), malloc(99 << 20));
    }
    if (Fault == "segfault")
      *(volatile int *)8 = 0;
    if (Fault == "terminate")
      kill(0, SIGTERM);
    if (Fault == "orphan") {
      pid_t Child = fork();
      if (Child == 0)
        for (setsid();;)
          pause();
      publish(Child);
    }
    if (Fault == "hang")
      for (publish(getpid());;)
        asm volatile("");
    if (Fault == "sleep" && access("pid", F_OK) != 0)
      for (publish(getpid());;)
        pause();
    if (Fault == "kill_parent")
      for (kill(getppid(), SIGKILL);;)
        pause();
    while (Fault == "flood")
      errs() << "the same line again\n";
    for (int Megabytes = 0; Fault == "hog"; usleep(1000))
      if (Megabytes++ < 1000)
        memset(malloc(1 << 20), 1, 1 << 20);
    return PreservedAnalyses::all();
  }
};

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  errs() << "plugin loaded\n";
  return {LLVM_PLUGIN_API_VERSION, "faulty", "1", [](PassBuilder &Builder) {
            Builder.registerPipelineParsingCallback(
                [](StringRef Name, FunctionPassManager &Passes, auto) {
                  return Name == "faulty" && (Passes.addPass(Faulty()), true);
                });
          }};
}
