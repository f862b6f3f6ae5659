//! Runs the `sh` blocks of each page under `docs/`, in a scratch copy of the files that they name.

use std::path::Path;
use std::process::Command;

fn run_blocks(page: &Path) -> datatest_stable::Result<()> {
    let (text, scratch) = (std::fs::read_to_string(page)?, tempfile::tempdir()?);
    assert!(
        Command::new("cp")
            .args(["-r", "examples", "tests"])
            .arg(scratch.path())
            .status()?
            .success()
    );
    let programs = Path::new(env!("CARGO_BIN_EXE_reduce")).with_file_name("");
    let others = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths([programs].into_iter().chain(std::env::split_paths(&others)))?;
    for block in text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()) {
        let output = Command::new("sh")
            .args(["-ec", block])
            .env("PATH", &path)
            .current_dir(&scratch)
            .output()?;
        assert!(output.status.success(), "{block}{}", String::from_utf8_lossy(&output.stderr));
    }
    for link in text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next()) {
        assert!(
            link.is_empty() || link.contains("://") || page.with_file_name(link).exists(),
            "{link} does not exist"
        );
    }
    Ok(())
}

datatest_stable::harness! {
    { test = run_blocks, root = "docs", pattern = r"\.md$" },
}
