//! Work on several threads at once.

use std::thread;

/// Does `work` on every item, `jobs` at a time.
pub fn each<T: Sync, R: Send, E: Send>(
    jobs: usize,
    items: &[T],
    work: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let mut results = Vec::new();
    for batch in items.chunks(jobs.max(1)) {
        let batch: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = batch.iter().map(|item| scope.spawn(|| work(item))).collect();
            threads.into_iter().map(join).collect::<Result<_, E>>()
        })?;
        results.extend(batch);
    }
    Ok(results)
}

pub fn join<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
