//! A job that is run on many candidates, with their common headers parsed once.

use std::path::Path;
use std::sync::Arc;

use interestingness::{Error, Invocation, Options, Pool, Run, Test};
use ir::Bytes;
use source::split_headers;
use tempfile::TempDir;

use crate::case::Context;
use crate::files::write;
use crate::trouble::Result;

#[derive(Clone, Debug)]
pub struct Compile {
    pub job: Invocation,
    headers: Option<Arc<Precompiled>>,
}

#[derive(Debug)]
struct Precompiled {
    text: Bytes,
    /// The job for the code after them.
    job: Invocation,
    _folder: TempDir,
}

impl Compile {
    pub fn plain(job: Invocation) -> Self {
        Self { job, headers: None }
    }

    /// Precompiles the headers of `text`, if it has any. Gives the run in which that fails.
    pub fn new(
        job: Invocation,
        text: &Bytes,
        options: &Options,
        cx: &Context,
    ) -> Result<Result<Self, Run>> {
        let Some((headers, _)) = split_headers(text) else { return Ok(Ok(Self::plain(job))) };
        let folder = cx.temp_folder()?;
        let [source, output] = ["headers.h", "headers.pch"].map(|it| folder.path().join(it));
        write(&source, headers)?;
        let making = job.doing(&["-emit-pch", "-fpch-instantiate-templates"]).writing(&output);
        let mut making = making.command();
        making.argv = making.argv_for(&source);
        let run = cx.exec(&making, &Options { local: true, ..options.clone() })?;
        if !run.success() {
            return Ok(Err(run));
        }
        let flags = ["-fno-validate-pch".as_ref(), "-include-pch".as_ref(), &*output] as [&Path; 3];
        let after = job.without(&["include", "finclude-default-header"]).and(flags);
        let headers = Precompiled { text: text.slice_ref(headers), job: after, _folder: folder };
        Ok(Ok(Self { job, headers: Some(headers.into()) }))
    }

    pub fn run(&self, pool: &Pool, text: &[u8], options: &Options) -> Result<Run> {
        let (job, text) = match self.headers.as_ref().zip(split_headers(text)) {
            Some((known, (headers, rest))) if known.text == headers => (&known.job, rest),
            _ => (&self.job, text),
        };
        let (test, options) =
            (Test::Command(job.command()), Options { local: true, ..options.clone() });
        Ok(match pool.run(&test, text, &Options { forked: true, ..options.clone() }) {
            Err(Error::Unforkable { .. }) => pool.run(&test, text, &options)?,
            run => run?,
        })
    }
}
