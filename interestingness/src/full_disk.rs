//! Tells a run that found its disk full from one that failed by itself.

use std::path::Path;
use std::sync::LazyLock;

use bstr::ByteSlice;
use rustix::fs::statvfs;

use crate::error_texts;

/// The cause ends its line. Within a line, it may be a string in the IR that LLVM prints.
pub(crate) fn is_reported_in(stderr: &[u8]) -> bool {
    static CAUSES: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
        let forms = |errno| {
            let by_rust = format!("(os error {errno})").into_bytes();
            error_texts(errno).into_iter().chain([by_rust])
        };
        [libc::ENOSPC, libc::EDQUOT].into_iter().flat_map(forms).collect()
    });
    // clang quotes it.
    let mut lines = stderr.lines().map(|line| line.strip_suffix(b"'").unwrap_or(line));
    lines.any(|line| CAUSES.iter().any(|cause| line.ends_with(cause)))
}

/// Whether its file system is out of blocks or of inodes. Some keep no count of either.
pub(crate) fn holds(folder: &Path) -> bool {
    statvfs(folder)
        .is_ok_and(|it| it.f_blocks > 0 && it.f_bavail == 0 || it.f_files > 0 && it.f_favail == 0)
}
