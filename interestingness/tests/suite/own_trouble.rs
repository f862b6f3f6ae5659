//! Trouble on our side is an error, and never an answer about the module or LLVM.

use interestingness::{Options, Pool, Result, Test, Validity};

use crate::{TINY, llvm, llvm_without_library, pool, settings, settings_after, shell};

#[track_caller]
fn assert_own_trouble<T: std::fmt::Debug>(result: Result<T>) {
    assert!(result.as_ref().is_err_and(|it| it.is_own_trouble()), "{result:?}");
}

#[test]
fn a_child_that_cannot_write_to_its_worker_blames_nobody() {
    for limit in ["ulimit -f 0", "ulimit -f 0; trap '' XFSZ"] {
        let folder = tempfile::tempdir().unwrap();
        let pool = Pool::new(settings_after(limit, folder.path())).unwrap();
        assert_own_trouble(pool.verify(&llvm(22), b"define oops", &Options::default()));
        assert_own_trouble(pool.rewrite(&llvm(22), TINY, "dce", &Options::default()));
    }
}

#[test]
fn an_output_that_cannot_be_read_is_not_a_missing_one() {
    let run = |script| {
        let mut command = shell(script);
        command.argv.extend(["{}", "-o", "out.ll"].map(Into::into));
        let options = Options { want_output: true, ..Options::default() };
        pool().run(&Test::Command(command), TINY, &options)
    };
    assert_eq!(run("true").unwrap().output, None);
    assert_own_trouble(run(r#"ln -s "$2" "$2""#));
}

#[test]
fn a_tool_that_is_stopped_has_not_refused_the_module() {
    let folder = tempfile::tempdir().unwrap();
    let toolchain = llvm_without_library(22, folder.path());
    let stop = shell("sed -i '2i kill -TERM $$' opt llvm-as").in_dir(folder.path());
    assert!(pool().exec(&stop, &Options::default()).unwrap().success());
    assert_eq!(pool().verify(&toolchain, TINY, &Options::default()).unwrap(), Validity::Unknown);
    assert_own_trouble(pool().to_bitcode(&toolchain, TINY));

    let settings = settings();
    settings.cancel.cancel();
    assert_own_trouble(Pool::new(settings).unwrap().to_bitcode(&llvm(22), TINY));
}
