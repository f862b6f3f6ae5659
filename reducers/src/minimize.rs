//! Serial delta debugging of a plain list, such as passes or flags.

/// Removes items, in order-preserving chunks that halve, for as long as `keeps_failing` holds.
///
/// No single item can be removed from the result. `keeps_failing` is taken to hold for `items`.
pub fn minimize<T: Clone, E>(
    mut items: Vec<T>,
    mut keeps_failing: impl FnMut(&[T]) -> Result<bool, E>,
) -> Result<Vec<T>, E> {
    let mut chunk = items.len().div_ceil(2);
    while !items.is_empty() {
        let before = items.len();
        let mut end = before;
        while end > 0 {
            let start = end.saturating_sub(chunk);
            let rest = [&items[..start], &items[end..]].concat();
            if keeps_failing(&rest)? {
                items = rest;
            }
            end = start;
        }
        if chunk == 1 && items.len() == before {
            break;
        }
        chunk = chunk.min(items.len()).div_ceil(2);
    }
    Ok(items)
}
