//! A test in a copy of its tree. An overlay needs a system that allows one, so `repro`'s tests
//! cover that where they can.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use interestingness::{Ending, Logging, Options, Pool, Run, TestLog, View};

use crate::{pool, shell, text};

struct Project {
    pool: Pool,
    folder: tempfile::TempDir,
    view: View,
}

impl Project {
    /// `tree/app` is `false`, and is `true` in the view. `link` leads to `tree`.
    fn new() -> Self {
        let (pool, folder) = (pool(), tempfile::tempdir().unwrap());
        let top = folder.path().canonicalize().unwrap();
        let tree = top.join("tree");
        let making = "mkdir tree; cp /bin/false tree/app; echo old >tree/data; echo near >beside";
        assert!(pool.exec(&shell(making).in_dir(&top), &Options::default()).unwrap().success());
        symlink(&tree, top.join("link")).unwrap();
        symlink(tree.join("data"), tree.join("absolute")).unwrap();
        let copy = Some(tempfile::tempdir_in(pool.temp_dir()).unwrap().keep());
        let swaps = vec![(tree.join("app"), "/bin/true".into())];
        Self { pool, folder, view: View { roots: vec![tree], copy, swaps, logging: None } }
    }

    fn tree(&self) -> &Path {
        &self.view.roots[0]
    }

    fn run(&self, script: &str) -> Run {
        let test = shell(script).in_dir(self.tree()).with_env("TOP", self.folder.path());
        let command = self.pool.in_view(&self.view, &test, self.pool.temp_dir()).unwrap();
        self.pool.exec(&command, &Options::default()).unwrap()
    }
}

#[test]
fn every_path_leads_into_the_view_and_each_run_starts_from_the_tree() {
    let mut project = Project::new();
    let script = r#"set -e; ./app; "$TOP/tree/app"; "$TOP/link/app"; test ! -e made
        cat data ../beside; echo new >absolute; cat "$TOP/link/data"
        (cd "$TOP"; tree/app; echo lost >tree/data; mkdir -p "$TOP/tree/deep/er")
        mkdir "$TOP/tree/made"; mv "$TOP/tree/data" "$TOP/tree/made/"; chmod 700 "$TOP/tree/app""#;
    for _ in 0..2 {
        let run = project.run(script);
        assert_eq!(text(&run.stdout), "old\nnear\nnew\n", "{}", run.printed());
        assert!(run.success());
    }
    assert_eq!(fs::read(project.tree().join("data")).unwrap(), b"old\n");
    assert_eq!(project.tree().read_dir().unwrap().count(), 3);
    assert_ne!(project.tree().join("app").metadata().unwrap().permissions().mode() & 0o77, 0);
    project.view.swaps.clear();
    assert_eq!(project.run("./app").ending, Ending::Exit(1));
    assert_eq!(project.run("kill -SEGV $$").ending, Ending::Signal(11));
}

#[test]
fn a_file_outside_the_view_is_never_replaced() {
    let mut project = Project::new();
    let beside = project.tree().with_file_name("beside");
    project.view.swaps[0].0 = beside.clone();
    assert!(project.run("true").trouble_with_view().unwrap().contains("not in the view"));
    assert_eq!(fs::read(beside).unwrap(), b"near\n");
}

#[test]
fn the_log_tells_what_each_process_loads_and_writes() {
    let mut project = Project::new();
    let (file, process_limit) = (project.pool.temp_dir().join("log"), Duration::from_secs(60));
    project.view.logging =
        Some(Logging { file: file.clone(), stops_at_build: true, process_limit });
    project.run("./app -x >out; sh -c 'exit 3'; clang-19 --version; :");
    let log = TestLog::read(&file).unwrap();
    let app = &log.processes[1];
    assert_eq!((app.parent, &app.ending), (Some(0), &Some(Ending::Exit(0))));
    assert_eq!(app.command.argv[1], "-x");
    assert!(app.loaded.contains(&project.tree().join("app")));
    assert!(app.loaded.iter().any(|it| it.ends_with("libc.so.6")));
    assert_eq!(log.processes[2].ending, Some(Ending::Exit(3)));
    assert_eq!(
        Vec::from_iter(log.written.into_keys()),
        [project.tree().join("out")] as [PathBuf; 1]
    );
    assert!(!log.builds);
    assert!(project.run("clang-19 -c x.c; echo went on").stdout.is_empty());
    assert!(TestLog::read(&file).unwrap().builds);
}
