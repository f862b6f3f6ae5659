//! The files in memory through which a worker and its child exchange one job.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::child::Child;
use super::diagnostic;
use super::library::Library;
use super::module::Context;
use super::notes::give_up;
use super::warm::{Need, Warm};
use crate::memory;
use crate::protocol::Compile;
use crate::worker::JobEnd;

/// What a resident is asked to do. The module follows it in the file.
#[derive(Serialize, Deserialize)]
pub(super) enum Job<'a> {
    Compile(Cow<'a, Compile>),
    Warm(Need),
}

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

    pub fn put(&self, job: &Job, source: &[u8]) -> io::Result<()> {
        let job = postcard::to_stdvec(job).map_err(io::Error::other)?;
        (&self.job).write_all(&[&job, source].concat())
    }

    /// In a resident, does the job that was put.
    pub fn work(&self, library: &mut Library, warm: &mut Warm, context: Context) -> JobEnd {
        let bytes = memory::contents(&self.job).unwrap_or_else(|error| give_up(error));
        match postcard::take_from_bytes(&bytes).unwrap_or_else(|error| give_up(error)) {
            (Job::Compile(task), source) => {
                let child = Child { library, context, warm, task: &task, notes: &self.notes };
                JobEnd::Exit(child.run(source, &self.output, false))
            }
            (Job::Warm(need), _) => {
                library.write_to(None).unwrap_or_else(|error| give_up(error));
                let is_met = warm.has(&need) || warm.meet(library, &need).is_ok();
                if is_met && !diagnostic::saw_error() { JobEnd::Kept } else { JobEnd::Exit(1) }
            }
        }
    }
}
