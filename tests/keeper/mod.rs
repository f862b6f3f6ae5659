//! A judge for tests of the reducers: real LLVM verifies each candidate, and a closure decides.

use std::convert::Infallible;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use interestingness::{Options, Pool, Settings, Toolchain, Validity};
use reducers::{Agenda, Answer, Care, Counts, Judge, Observer, Outcome, Proof, Rewriter, Ruling};

static POOL: LazyLock<Pool> = LazyLock::new(|| {
    let worker = Some(env!("CARGO_BIN_EXE_reduce").into());
    Pool::new(Settings { worker, ..Settings::default() }).unwrap()
});

pub struct Keeper<F> {
    pub llvm: Toolchain,
    pub keeps: F,
    pub options: Options,
    /// Each invalid candidate, after LLVM's message.
    pub invalid: Mutex<Vec<(String, Vec<u8>)>>,
}

impl<F: Fn(&[u8]) -> bool + Sync> Keeper<F> {
    pub fn new(major: u32, keeps: F) -> Self {
        let llvm = Toolchain::find(major.to_string().as_ref()).expect("this test needs that LLVM");
        let options = Options::timeout(Duration::from_secs(600));
        Keeper { llvm, keeps, options, invalid: Mutex::default() }
    }

    pub fn is_valid(&self, text: &[u8]) -> bool {
        match POOL.verify(&self.llvm, text, &self.options).unwrap() {
            Validity::Valid => true,
            Validity::Invalid(why) => {
                self.invalid.lock().unwrap().push((why.message, text.to_vec()));
                false
            }
            Validity::Unknown => panic!("{} gave no verdict", self.llvm),
        }
    }

    pub fn reduce(&self, text: &[u8], agenda: &Agenda<ir::Module>) -> Outcome {
        let threads = rayon::ThreadPoolBuilder::new().num_threads(agenda.jobs).build().unwrap();
        let module = ir::Module::read(text.to_vec()).unwrap();
        let Ok(outcome) = reducers::reduce(module, agenda, self, self, &mut Unwatched, &threads);
        outcome
    }
}

impl<F: Fn(&[u8]) -> bool + Sync> Judge for Keeper<F> {
    type Error = Infallible;
    type CancelToken = ();

    fn guess(&self, text: &[u8], _: Care, (): &()) -> Result<Ruling, Infallible> {
        if self.is_valid(text) {
            self.confirm(text, Proof::Step, &())
        } else {
            Ok(Answer::Invalid.into())
        }
    }

    fn confirm(&self, text: &[u8], _: Proof, (): &()) -> Result<Ruling, Infallible> {
        Ok(if (self.keeps)(text) { Answer::Yes } else { Answer::No }.into())
    }
}

impl<F: Sync> Rewriter for Keeper<F> {
    fn rewrite(&self, text: &[u8], passes: &str) -> Option<Vec<u8>> {
        POOL.rewrite(&self.llvm, text, passes, &self.options).unwrap()
    }
}

struct Unwatched;

impl Observer<Infallible> for Unwatched {
    fn confirmed(&mut self, _: &[u8], _: Counts) -> Result<(), Infallible> {
        Ok(())
    }
}
