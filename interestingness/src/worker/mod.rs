//! How a worker starts and watches runs. It has one thread, so that it can fork, and is their subreaper.

mod capture;
pub(crate) mod huge_pages;
mod resident;
mod running;
mod server;
mod start;
mod supervise;

pub(crate) use resident::{JobEnd, Resident, end_run, exit_run};
pub(crate) use server::Server;
pub(crate) use start::{CHILD_TROUBLE, exit};
pub(crate) use supervise::Supervisor;
