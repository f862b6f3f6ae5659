//! The worker for this crate's tests, whose own `main` belongs to the test harness.

fn main() {
    interestingness::serve_if_worker();
}
