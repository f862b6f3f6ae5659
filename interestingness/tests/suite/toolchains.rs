//! Finding LLVMs.

use interestingness::{Tool, Toolchain};

use crate::common::llvm_tool;
use crate::{MAJORS, llvm, llvm_without_library};

#[test]
fn a_version_a_folder_and_a_tool_name_the_same_toolchain() {
    crate::time_limit::start();
    for major in MAJORS {
        let toolchain = llvm(major);
        assert_eq!(toolchain.major(), Some(major));
        assert!(toolchain.version().unwrap().starts_with(&format!("{major}.")));
        assert_eq!(toolchain.tool("llc"), Some(llvm_tool(major, "llc")));
        let root = toolchain.root();
        for spec in
            [major.to_string().into(), root.into(), root.join("bin"), llvm_tool(major, "llc")]
        {
            assert_eq!(Toolchain::find(spec.as_os_str()).unwrap(), toolchain, "{spec:?}");
        }
        let bare = Toolchain::find(toolchain.library().unwrap().as_os_str()).unwrap();
        assert_eq!((bare.major(), bare.tool("opt")), (Some(major), None));
    }
}

#[test]
fn installed_toolchains_are_listed_once_with_rustcs_last() {
    crate::time_limit::start();
    let all = Toolchain::installed();
    for major in MAJORS {
        assert_eq!(all.iter().filter(|&found| *found == llvm(major)).count(), 1);
    }
    let (rustc, others) = all.split_last().unwrap();
    assert!(rustc.is_rustc() && rustc.library().is_some() && rustc.version().is_some());
    assert!(others[1..].is_sorted_by(|newer, older| newer.major() >= older.major()));
}

#[test]
fn a_toolchain_without_a_library_is_asked_its_version() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(llvm_without_library(16, folder.path()).major(), Some(16));
}

#[test]
fn a_wrong_name_says_what_there_is() {
    crate::time_limit::start();
    let error = |spec: &str| Toolchain::find(spec.as_ref()).unwrap_err().to_string();
    assert!(error("3").contains("LLVM 19"));
    assert!(error("/no/such").contains("no such file"));
    assert!(error(env!("CARGO_MANIFEST_DIR")).contains("has no opt"));
}

#[test]
fn tools_are_known_by_name() {
    let names =
        ["bin/opt-19", "llc.old", "amdclang++", "x86_64-linux-clang-19", "optimize", "llc.sh"];
    let tools =
        [Some(Tool::Opt), Some(Tool::Llc), Some(Tool::Clang), Some(Tool::Clang), None, None];
    assert_eq!(names.map(|name| Tool::of(name.as_ref())), tools);
}

#[test]
fn a_rustc_that_shares_its_sysroot_with_opt_keeps_its_own_llvm() {
    crate::time_limit::start();
    let (usr, rustc) = (tempfile::tempdir().unwrap(), Toolchain::rustc().unwrap());
    std::fs::create_dir(usr.path().join("bin")).unwrap();
    for (name, tool) in [("rustc", rustc.tool("rustc").unwrap()), ("opt", llvm_tool(14, "opt"))] {
        std::os::unix::fs::symlink(tool, usr.path().join("bin").join(name)).unwrap();
    }
    assert_eq!(Toolchain::find(usr.path().as_os_str()).unwrap().major(), Some(14));
    assert_eq!(Toolchain::of_sysroot(usr.path().into()).unwrap().library(), rustc.library());
}
