//! A child whose parent dies just after the fork neither lives on nor keeps the pool waiting.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use interestingness::{Options, Pipeline, Pool, Test};

use crate::forking::compile;
use crate::supervision::{is_alive, pid_in, wait_for};
use crate::{TINY, llvm, settings_after, tool};

/// The first child under one `$FIRST_CHILD` writes its pid there. With `$KILLS_PARENT` it then
/// kills its parent, and returns from `fork` only once that has gone.
static FORK_HOOK: LazyLock<PathBuf> = LazyLock::new(|| {
    let source = r#"
        #include <dlfcn.h>
        #include <fcntl.h>
        #include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        extern "C" pid_t fork() noexcept {
            pid_t parent = getpid(), child = ((pid_t (*)())dlsym(RTLD_NEXT, "fork"))();
            int file = child ? -1 : open(getenv("FIRST_CHILD"), O_WRONLY | O_CREAT | O_EXCL, 0600);
            if (file < 0) return child;
            dprintf(file, "%d", getpid());
            close(file);
            if (getenv("KILLS_PARENT"))
                for (kill(parent, SIGKILL); getppid() == parent;) usleep(100);
            return 0;
        }"#;
    compile("fork_hook.so", source, &["-shared", "-fPIC"])
});

/// A pool whose workers and runs have the hook, and the file that will name the first child.
fn hooked(folder: &Path, variables: &str) -> (Pool, PathBuf) {
    let child = folder.join("child");
    let lines = format!("export LD_PRELOAD={:?} FIRST_CHILD={child:?} {variables}", *FORK_HOOK);
    (Pool::new(settings_after(&lines, folder)).unwrap(), child)
}

fn in_process() -> Test {
    Test::InProcess(llvm(22), Pipeline { passes: Some("dce".into()), ..Pipeline::default() })
}

#[test]
fn a_run_is_repeated_when_its_parent_dies_during_the_fork() {
    let opt = tool(22, "opt", &["-passes=dce", "-disable-output"]);
    for (test, options) in [
        (in_process(), Options { reuses_process: true, ..Options::default() }),
        (in_process(), Options::default()),
        (opt, Options { forked: true, ..Options::default() }),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let (pool, child) = hooked(folder.path(), "KILLS_PARENT=1");
        assert!(pool.run(&test, TINY, &options).unwrap().success());
        let orphan = pid_in(&child);
        wait_for("the orphan to die", || !is_alive(orphan));
    }
}

#[test]
fn a_resident_holds_no_socket_but_its_own_end_of_its_link() {
    let sockets = |pid: String| {
        let links = std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().flatten();
        let links = links.filter_map(|it| std::fs::read_link(it.path()).ok());
        Vec::from_iter(links.filter(|it| it.to_string_lossy().starts_with("socket:")))
    };
    let folder = tempfile::tempdir().unwrap();
    let (pool, child) = hooked(folder.path(), "");
    let options = Options { reuses_process: true, ..Options::default() };
    assert!(pool.run(&in_process(), TINY, &options).unwrap().success());
    // Whatever started the tests may have left them a socket.
    let (mut held, inherited) = (sockets(pid_in(&child).to_string()), sockets("self".into()));
    held.retain(|it| !inherited.contains(it));
    assert_eq!(held.len(), 1, "{held:?}");
}
