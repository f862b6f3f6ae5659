//! Hides the caller's judge and error types, so that the search is compiled once for each document.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{CancelToken, Care, Cost, Counts, Course, Judge, Observer, Proof, Ruling};

pub(super) type AnyJudge<'a> = dyn Judge<Error = Stopped, CancelToken = AnyToken> + 'a;

/// The judge or the observer has failed. Only a [`FirstError`] makes one, as it keeps the error.
pub struct Stopped(());

pub(super) struct FirstError<E>(Mutex<Option<E>>);

impl<E> FirstError<E> {
    pub(super) fn new() -> Self {
        Self(Mutex::new(None))
    }

    fn keep(&self, error: E) -> Stopped {
        lock(&self.0).get_or_insert(error);
        Stopped(())
    }

    pub(super) fn take(&self, _: Stopped) -> E {
        lock(&self.0).take().expect("a search stops only once an error is kept")
    }
}

/// Cancels the judge's own token for each test that it is given to.
#[derive(Clone, Default)]
pub(super) struct AnyToken(Arc<Mutex<Tokens>>);

#[derive(Default)]
struct Tokens {
    is_cancelled: bool,
    cancels: Vec<Box<dyn FnOnce() + Send>>,
}

impl AnyToken {
    fn child<T: CancelToken>(&self) -> T {
        let (child, mut tokens) = (T::default(), lock(&self.0));
        if tokens.is_cancelled {
            child.cancel();
        } else {
            let child = child.clone();
            tokens.cancels.push(Box::new(move || child.cancel()));
        }
        child
    }
}

impl CancelToken for AnyToken {
    fn cancel(&self) {
        let mut tokens = lock(&self.0);
        tokens.is_cancelled = true;
        tokens.cancels.drain(..).for_each(|cancel| cancel());
    }
}

/// A judge or an observer, whose errors go to `error`.
pub(super) struct Erased<'a, T, E> {
    pub(super) inner: T,
    pub(super) error: &'a FirstError<E>,
}

impl<J: Judge + ?Sized> Judge for Erased<'_, &J, J::Error> {
    type Error = Stopped;
    type CancelToken = AnyToken;

    fn guess(&self, text: &[u8], care: Care, token: &AnyToken) -> Result<Ruling, Stopped> {
        self.inner.guess(text, care, &token.child()).map_err(|it| self.error.keep(it))
    }

    fn confirm(&self, text: &[u8], proof: Proof, token: &AnyToken) -> Result<Ruling, Stopped> {
        self.inner.confirm(text, proof, &token.child()).map_err(|it| self.error.keep(it))
    }

    fn cost(&self) -> Cost {
        self.inner.cost()
    }
}

impl<E, O: Observer<E> + ?Sized> Observer<Stopped> for Erased<'_, &mut O, E> {
    fn confirmed(&mut self, text: &[u8], counts: Counts) -> Result<(), Stopped> {
        self.inner.confirmed(text, counts).map_err(|it| self.error.keep(it))
    }

    fn tested(&mut self, reducer: &'static str, counts: Counts) {
        self.inner.tested(reducer, counts);
    }

    fn invalid(&mut self, reducer: &'static str, text: &[u8]) -> Result<(), Stopped> {
        self.inner.invalid(reducer, text).map_err(|it| self.error.keep(it))
    }

    fn changed_course(&mut self, course: Course) {
        self.inner.changed_course(course);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;

    #[derive(Clone, Default)]
    struct Flag(Arc<AtomicBool>);

    impl CancelToken for Flag {
        fn cancel(&self) {
            self.0.store(true, Relaxed);
        }
    }

    #[test]
    fn cancelling_reaches_running_tests_and_later_ones() {
        let token = AnyToken::default();
        let running: Flag = token.child();
        assert!(!running.0.load(Relaxed));
        token.clone().cancel();
        assert!(running.0.load(Relaxed) && token.child::<Flag>().0.load(Relaxed));
    }

    #[test]
    fn the_first_error_is_the_cause() {
        let error = FirstError::new();
        error.keep("disk full");
        assert_eq!(error.take(error.keep("interrupted")), "disk full");
    }
}
