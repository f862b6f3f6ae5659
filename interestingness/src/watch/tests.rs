use std::ops::ControlFlow::{self, Break, Continue};
use std::path::Path;
use std::time::Duration;

use super::{Exec, Seen, Usage, Watcher};
use crate::{Cancel, Command, Ending};

fn watch<B>(
    script: &str,
    folder: &Path,
    cancel: &Cancel,
    on_seen: impl FnMut(Seen) -> ControlFlow<B>,
) -> ControlFlow<B, Ending> {
    crate::time_limit::start();
    let limit = |_: &Exec, usage: Usage| {
        (usage.busy > Duration::from_millis(200)).then_some(Ending::TimedOut)
    };
    let watcher = Watcher { is_shown: false, cancel, limit: &limit };
    watcher.run(&Command::new(["sh", "-c", script]).in_dir(folder), on_seen).unwrap()
}

fn is_gone(pid_file: &Path) -> bool {
    let pid = std::fs::read_to_string(pid_file).unwrap();
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
    stat.is_err() || stat.is_ok_and(|it| it.contains(") Z "))
}

#[test]
fn each_program_is_seen_with_its_words_folder_environment_and_stderr() {
    let folder = tempfile::tempdir().unwrap();
    let script = r#"mkdir sub; cd sub; echo -O2 > flags
        (X='a b' sh -c 'cd /one; echo stdout; cd /two; kill -SEGV $$' '' @flags) 2>/dev/null
        rm flags; exit 3"#;
    let mut endings = Vec::new();
    let flow = watch::<()>(script, folder.path(), &Cancel::new(), |seen| {
        if seen.ending == Ending::Signal(11) {
            let command = seen.exec.command();
            assert_eq!(command.argv[3..], ["", "@flags"]);
            assert!(command.env.contains(&("X".into(), "a b".into())));
            let stderr = String::from_utf8(seen.stderr).unwrap();
            assert!(
                stderr.contains("/one") && stderr.contains("/two") && !stderr.contains("stdout")
            );
            assert_eq!(seen.exec.lineage().last().unwrap().argv[2], script);
            std::thread::sleep(Duration::from_millis(100));
            assert!(command.cwd.unwrap().join("flags").exists(), "the build went on");
        }
        endings.push((seen.exec.argv[0].to_str().unwrap().to_owned(), seen.ending));
        Continue(())
    });
    assert_eq!(flow, Continue(Ending::Exit(3)));
    let (done, crashed, failed) = (Ending::Exit(0), Ending::Signal(11), Ending::Exit(3));
    let expected = [("mkdir", done.clone()), ("sh", crashed), ("rm", done), ("sh", failed)];
    assert_eq!(endings, expected.map(|(name, ending)| (name.to_owned(), ending)));
}

#[test]
fn a_build_that_is_stopped_may_clean_up_and_leaves_no_process() {
    let folder = tempfile::tempdir().unwrap();
    let script = "trap 'rm half; exit' TERM; : > half; setsid sleep 600 & echo $! > daemon
        sh -c 'echo $$ > busy; while :; do :; done' & wait";
    let flow = watch(script, folder.path(), &Cancel::new(), |seen| Break(seen.ending));
    assert_eq!(flow, Break(Ending::TimedOut));
    assert!(!folder.path().join("half").exists());
    assert!(is_gone(&folder.path().join("daemon")) && is_gone(&folder.path().join("busy")));
}

#[test]
fn cancelling_kills_what_will_not_stop() {
    let (folder, cancel) = (tempfile::tempdir().unwrap(), Cancel::new());
    let script = "trap '' TERM; echo $$ > pid; /bin/true; exec sleep 600";
    let flow = watch::<()>(script, folder.path(), &cancel, |_| {
        cancel.cancel();
        Continue(())
    });
    assert_eq!(flow, Continue(Ending::Cancelled));
    assert!(is_gone(&folder.path().join("pid")));
}

#[test]
fn a_program_that_is_paused_at_a_limit_can_go_on() {
    let folder = tempfile::tempdir().unwrap();
    let script = "while [ ! -e go ]; do :; done; exit 7";
    let flow = watch::<()>(script, folder.path(), &Cancel::new(), |_| {
        std::fs::write(folder.path().join("go"), "").unwrap();
        Continue(())
    });
    assert_eq!(flow, Continue(Ending::Exit(7)));
}
