//! A compile that takes several times as long as another LLVM does.

use std::time::Duration;

use crate::{Failure, Kind, Run, Toolchain};

/// Below this, starting up and a busy cache can make one build several times as slow as another.
const FLOOR: Duration = Duration::from_millis(250);

/// The other LLVM's time on one module.
#[derive(Clone, Debug)]
pub struct Slowness {
    pub reference: Toolchain,
    pub reference_cpu: Duration,
    pub factor: f64,
}

impl Slowness {
    /// The CPU time from which a compile of that module is slow.
    pub fn limit(&self) -> Duration {
        self.reference_cpu.mul_f64(self.factor).max(FLOOR)
    }

    /// The failure of a compile, of which `stopped` may tell the pass.
    pub fn failure(&self, timed: &Run, stopped: &Run) -> Failure {
        let place = Failure::of(stopped).unwrap_or(Failure::of_kind(Kind::Slow));
        Failure { kind: Kind::Slow, message: Some(self.figures(timed)), ..place }
    }

    /// Such as `8.01 s of CPU, against 0.11 s on LLVM 16`.
    pub fn figures(&self, timed: &Run) -> String {
        let [cpu, reference_cpu] = [timed.cpu, self.reference_cpu].map(|it| it.as_secs_f64());
        let over = if timed.success() { "" } else { "over " };
        let reference =
            self.reference.major().map_or("the other LLVM".into(), |it| format!("LLVM {it}"));
        format!("{over}{cpu:.2} s of CPU, against {reference_cpu:.2} s on {reference}")
    }
}
