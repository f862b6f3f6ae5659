//! The libraries that a program of C++ or Rust links with.

use std::ffi::OsString;

use interestingness::{Command, Options};
use ir::{ItemKind, Module};

use super::build::Build;
use crate::trouble::{Explain, Result};

impl Build {
    /// With the runtime library that `module` needs, if it needs one.
    pub fn linking(mut self, module: &Module) -> Result<Self> {
        let runtimes = runtimes(&self, module)?;
        self.libraries.extend(runtimes);
        Ok(self)
    }
}

fn runtimes(build: &Build, module: &Module) -> Result<Vec<OsString>> {
    let declared = module.globals().filter(|item| match item.kind {
        ItemKind::Variable => item.statement().operands.is_empty(),
        kind => kind == ItemKind::Declaration,
    });
    let names: Vec<_> =
        declared.map(|it| String::from_utf8_lossy(it.name()).replace('"', "")).collect();
    let has = |parts: &[&str]| names.iter().any(|name| parts.iter().any(|it| name.contains(it)));
    if !has(&["@_RNv", "@__rust", "@rust_", "@_ZN3std2rt", "@_ZN4core"]) {
        return Ok(Vec::from_iter(has(&["@_Z", "@__cxa_", "@__gxx"]).then(|| "-lstdc++".into())));
    }
    let rustc = build.toolchain.tool("rustc").unwrap_or("rustc".into());
    let asking = Command::new([rustc.as_os_str(), "--print".as_ref(), "target-libdir".as_ref()]);
    let answer = build.cx.exec(&asking, &Options::timeout(build.cx.timeout()));
    let answer = answer.context("the program calls Rust's std, which rustc would have")?;
    let folder = String::from_utf8_lossy(&answer.stdout).trim().to_owned();
    let files = std::fs::read_dir(&folder).into_iter().flatten().flatten();
    let std = files.map(|file| file.path()).find(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("libstd-") && name.ends_with(".so")
    });
    let std = std.with_context(|| format!("found no libstd-*.so in {folder:?} to link with"))?;
    Ok(vec![std.into(), "-Xlinker".into(), "-rpath".into(), "-Xlinker".into(), folder.into()])
}
