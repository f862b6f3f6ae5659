//! Stops runs from another thread.

use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::protocol;

/// Cancels every run that was given this token, a clone of it, or a child of it.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<State>);

#[derive(Debug, Default)]
struct State {
    cancelled: AtomicBool,
    parent: Option<Cancel>,
    /// The sockets of the workers that are busy on this token's behalf.
    workers: Mutex<Vec<Arc<UnixStream>>>,
}

impl Cancel {
    pub fn new() -> Self {
        Self::default()
    }

    /// A token that is cancelled with this one, and can be cancelled alone.
    pub fn child(&self) -> Self {
        Self(Arc::new(State { parent: Some(self.clone()), ..State::default() }))
    }

    /// Kills the runs in progress and refuses later ones. It does not wait for them.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Ordering::SeqCst);
        for worker in self.workers().drain(..) {
            protocol::send_cancel(&worker);
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.lineage().any(|token| token.0.cancelled.load(Ordering::SeqCst))
    }

    /// Forwards cancellation to `worker`, which has been sent its job, until the guard drops.
    pub(crate) fn forward_to<'a>(&'a self, worker: &'a Arc<UnixStream>) -> Forwarding<'a> {
        for token in self.lineage() {
            token.workers().push(Arc::clone(worker));
        }
        if self.is_cancelled() {
            protocol::send_cancel(worker);
        }
        Forwarding { token: self, worker }
    }

    fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |token| token.0.parent.as_ref())
    }

    fn workers(&self) -> MutexGuard<'_, Vec<Arc<UnixStream>>> {
        self.0.workers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Forwarding<'a> {
    token: &'a Cancel,
    worker: &'a Arc<UnixStream>,
}

impl Drop for Forwarding<'_> {
    fn drop(&mut self) {
        for token in self.token.lineage() {
            token.workers().retain(|worker| !Arc::ptr_eq(worker, self.worker));
        }
    }
}
