//! The files in memory through which a worker and its child exchange one job.

use std::fs::File;
use std::io::{self, Write};

use super::child::Child;
use super::diagnostic;
use super::library::{Codegen, Library};
use super::module::Context;
use super::notes::give_up;
use super::warm::Warm;
use crate::memory;
use crate::protocol::Compile;
use crate::worker::JobHandler;

pub(super) struct JobFiles {
    /// For a resident, which was forked before there was such a job.
    job: File,
    pub notes: File,
    pub output: File,
}

impl JobFiles {
    pub fn new() -> io::Result<Self> {
        Ok(Self { job: memory::file()?, notes: memory::file()?, output: memory::file()? })
    }

    pub fn clear(&self) -> io::Result<()> {
        memory::empty(&self.job).and(memory::empty(&self.notes))
    }

    pub fn put(&self, task: &Compile, source: &[u8]) -> io::Result<()> {
        let task = postcard::to_stdvec(task).map_err(io::Error::other)?;
        (&self.job).write_all(&[&task, source].concat())
    }
}

/// What a resident keeps from one job to the next.
pub(super) struct ChildState<'a> {
    pub files: &'a JobFiles,
    pub library: &'a mut Library,
    pub warm: &'a mut Warm,
    pub context: Context,
    pub spent: Option<Codegen>,
}

impl JobHandler for ChildState<'_> {
    fn run(&mut self) -> i32 {
        let Self { files: JobFiles { job, notes, output }, library, warm, context, spent } = self;
        let job = memory::contents(job).unwrap_or_else(|error| give_up(error));
        let (task, source) = postcard::take_from_bytes(&job).unwrap_or_else(|error| give_up(error));
        Child { library, context: *context, warm, task: &task, notes, spent }
            .run(source, output, false)
    }

    /// A context keeps the names of types and the uses of constants, so none sees two candidates.
    fn clean_up(&mut self) {
        let api = self.library.api;
        if let Some(codegen) = self.spent.take() {
            self.library.close(codegen);
        }
        // SAFETY: the run that used the context and its module is over.
        unsafe { self.context.dispose(api) };
        self.context = Context::new(api, diagnostic::print);
        diagnostic::forget();
    }
}
