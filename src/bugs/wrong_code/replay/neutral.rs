//! Takes recorded data out of a call window, since the program may have read anything.

use std::collections::VecDeque;

use super::trace::{Data, Place};
use super::window::{CallWindow, ExternalCall, Next};
use crate::trouble::{Result, check_interrupt};

/// What a byte at some index becomes. Zeros reduce best, but end a string and hide a product.
const FILLERS: [fn(usize) -> u8; 2] = [|_| 0, |at| b'A' + (at % 23) as u8];

/// `found` is what `test` finds in `window`. Gives what it finds once all the recorded bytes that
/// can go are overwritten, and the bytes that stay.
pub fn overwrite<T>(
    mut window: CallWindow,
    mut found: T,
    test: impl Fn(&CallWindow) -> Result<Option<T>>,
) -> Result<(T, Vec<u8>)> {
    let mut adopt = |window: &mut CallWindow, changed: CallWindow| -> Result<bool> {
        let seen = test(&changed)?;
        check_interrupt()?;
        Ok(seen.map(|it| (*window, found) = (changed, it)).is_some())
    };
    // Only the wrong call need be looked at byte by byte. The last is wrong once `right` are not.
    let mut right = 0;
    while let calls = turns_of_main(&window).len() - 1
        && right + 1 < calls
    {
        let count = (right + calls) / 2;
        let shorter = ending_at(&window, turns_of_main(&window)[count] + 1);
        if !adopt(&mut window, shorter)? {
            right = count;
        }
    }
    let (turns, mut kept) = (turns_of_main(&window), 1);
    while kept + 1 < turns.len() {
        let shorter = starting_at(&window, turns[turns.len() - 1 - kept]);
        kept = if adopt(&mut window, shorter)? { turns.len() } else { kept * 4 };
    }
    let mut length = 2;
    while length < window.externals.len() {
        let shorter = ending_at(&window, length);
        adopt(&mut window, shorter)?;
        length *= 2;
    }
    let mut recorded = Vec::new();
    visit(&mut window, |at, byte| recorded.extend((*byte != 0).then_some((at, *byte))));
    let (mut chunks, mut kept) = (VecDeque::from([&recorded[..]]), Vec::new());
    'chunks: while let Some(chunk) = chunks.pop_front().filter(|it| !it.is_empty()) {
        for filler in FILLERS {
            let mut changed = window.clone();
            visit(&mut changed, |at, byte| {
                if chunk.binary_search_by_key(&at, |it| it.0).is_ok() {
                    *byte = filler(at);
                }
            });
            if adopt(&mut window, changed)? {
                continue 'chunks;
            }
        }
        match chunk {
            [only] => kept.push(*only),
            _ => chunks.extend(<[_; 2]>::from(chunk.split_at(chunk.len() / 2))),
        }
    }
    kept.sort_unstable();
    Ok((found, kept.into_iter().map(|(_, byte)| byte).collect()))
}

/// The external calls in which `main` has control: before each call, and after the last.
fn turns_of_main(window: &CallWindow) -> Vec<usize> {
    let externals = &window.externals;
    let turns = (0..externals.len() - 1).filter(|at| externals[*at].call.is_none());
    turns.chain([externals.len() - 1]).collect()
}

fn ending_at(window: &CallWindow, length: usize) -> CallWindow {
    let mut shorter = window.clone();
    shorter.externals.truncate(length);
    shorter.externals[length - 1].next = Next::Exit;
    shorter
}

/// `main` stores at the start what the external calls before `first` have stored.
fn starting_at(window: &CallWindow, first: usize) -> CallWindow {
    let mut shorter = window.clone();
    let mut start =
        ExternalCall { next: window.externals[first].next.clone(), ..Default::default() };
    let lasts = |place: &Place| !window.inner.contains(&place.object);
    for external in shorter.externals.drain(..=first) {
        start.bytes.extend(external.bytes.into_iter().filter(|it| lasts(&it.0)));
        start
            .pointers
            .extend(external.pointers.into_iter().filter(|it| lasts(&it.0) && lasts(&it.1)));
    }
    shorter.externals.insert(0, start);
    shorter
}

/// Numbers each recorded byte that is no part of an address.
fn visit(window: &mut CallWindow, mut each: impl FnMut(usize, &mut u8)) {
    let mut count = 0..;
    let mut next = |byte: &mut u8| each(count.next().unwrap_or(0), byte);
    window.initial.values_mut().for_each(&mut next);
    for external in &mut window.externals {
        external.bytes.values_mut().for_each(&mut next);
        let values = match &mut external.next {
            Next::Call(arguments) => &mut arguments[..],
            Next::Return(result) => result.as_mut_slice(),
            Next::Exit => &mut [],
        };
        for Data { bytes, pointers } in values {
            let is_address =
                |at| pointers.iter().any(|(start, _)| (*start..start + 8).contains(&at));
            let mut own = bytes.to_vec();
            (0..).zip(&mut own).filter(|it| !is_address(it.0)).for_each(|it| next(it.1));
            *bytes = own.into();
        }
    }
}
