//! A job that is run on many candidates, with their common headers parsed once.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use interestingness::{Error, Invocation, Options, Pool, Run, Test};
use ir::Bytes;
use source::split_headers;
use tempfile::TempDir;

use crate::case::Context;
use crate::files::write;
use crate::trouble::{Result, Trouble};

/// How often a crash that depends on the layout of memory gets to show.
pub const FLAKY_TRIES: usize = 4;

#[derive(Clone, Debug)]
pub struct Compile {
    pub job: Invocation,
    headers: Option<Arc<Precompiled>>,
    /// Each run is a new process, since all forks of one have the same addresses, and one that
    /// succeeds is made again.
    pub is_flaky: bool,
    /// For a run that skips the headers. Garbage can also send clang into an endless loop.
    pub patience: Option<Duration>,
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
        Self { job, headers: None, is_flaky: false, patience: None }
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
        Ok(Ok(Self { headers: Some(headers.into()), ..Self::plain(job) }))
    }

    pub fn run(&self, pool: &Pool, text: &[u8], options: &Options) -> Result<Run> {
        if !self.is_flaky {
            return match self.run_once(pool, text, &Options { forked: true, ..options.clone() }) {
                Err(Trouble::Run(Error::Unforkable { .. })) => self.run_once(pool, text, options),
                run => run,
            };
        }
        for _ in 1..FLAKY_TRIES {
            let run = self.run_once(pool, text, options)?;
            if !run.success() {
                return Ok(run);
            }
        }
        self.run_once(pool, text, options)
    }

    pub fn run_once(&self, pool: &Pool, text: &[u8], options: &Options) -> Result<Run> {
        let mut options = Options { local: true, ..options.clone() };
        let (job, text) = match self.headers.as_ref().zip(split_headers(text)) {
            Some((known, (headers, rest))) if known.text == headers => {
                options.cpu_limit = options.cpu_limit.into_iter().chain(self.patience).min();
                (&known.job, rest)
            }
            _ => (&self.job, text),
        };
        Ok(pool.run(&Test::Command(job.command()), text, &options)?)
    }
}
