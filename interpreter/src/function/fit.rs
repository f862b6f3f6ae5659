//! Carries an input over to a function that may have been edited.

use bstr::ByteSlice;

use crate::input::{Argument, Data, Input};
use crate::machine::alone::Entry;
use crate::shape::Shape;

/// Whether an old argument is meant for a new parameter.
type Rule<'r> = &'r dyn Fn(&Argument, &Argument) -> bool;

/// The input with one argument for each parameter, and the indices of those that are new and zero.
pub(super) fn fitted(input: &Input, entry: &Entry) -> (Input, Vec<usize>) {
    let blank = entry.parameters.iter().map(|parameter| Argument {
        name: parameter.name.clone(),
        ty: parameter.ty.text().to_str_lossy().into(),
        data: Data::of(vec![0; parameter.shape.stored as usize]),
    });
    let mut arguments = Vec::from_iter(blank);
    let mut left = Vec::from_iter(&input.arguments);
    let mut missing = Vec::from_iter(0..arguments.len());
    // A number is only a position, which says nothing once a parameter has gone.
    let is_named = |it: &Argument| {
        input.arguments.len() == entry.parameters.len()
            || !it.name.bytes().skip(1).all(|it| it.is_ascii_digit())
    };
    let rules: [Rule; 4] = [
        &|old, new| old.name == new.name && old.ty == new.ty && is_named(old),
        &|old, new| old.name == new.name && is_named(old),
        &|old, new| old.ty == new.ty,
        &|old, new| old.ty.ends_with('*') && new.ty == "ptr",
    ];
    for matches in rules {
        missing.retain(|index| {
            let new = &mut arguments[*index];
            let Some(found) = left.iter().position(|old| matches(old, new)) else { return true };
            let (old, size) = (left.remove(found), new.data.bytes.len());
            new.data = old.data.clone();
            new.data.truncate(size);
            new.data.bytes.resize(size, 0);
            if old.ty != new.ty {
                keep_in_range(&mut new.data, &entry.parameters[*index].shape, entry.big_endian);
            }
            false
        });
    }
    let grid = entry.launch.filter(|_| entry.is_kernel);
    let grid =
        grid.map(|launch| input.grid.filter(|it| launch.allows(it)).unwrap_or(launch.smallest()));
    let (objects, replies) = (input.objects.clone(), input.replies.clone());
    let (is_native, big_endian) = (input.is_native, entry.big_endian);
    (Input { arguments, objects, replies, grid, is_native, big_endian }, missing)
}

/// Clears the bits above an integer that is not whole bytes.
fn keep_in_range(data: &mut Data, shape: &Shape, big_endian: bool) {
    shape.each_field(0, &mut |at, scalar| {
        let top = if big_endian { at } else { at + scalar.width as usize / 8 };
        if let Some(byte) = data.bytes.get_mut(top).filter(|_| scalar.width % 8 != 0) {
            *byte &= (1 << (scalar.width % 8)) - 1;
        }
    });
}
