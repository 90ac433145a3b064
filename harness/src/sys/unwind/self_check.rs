//! Takes a stack of known shape, which the unwinder must report exactly.

use super::Frames;
use crate::protocol::Module;
use std::hint::black_box;

/// How often the stack has the same return address.
const LEVELS: usize = 5;

pub(super) fn passes() -> bool {
    let mut frames = Frames::new();
    descend(black_box(LEVELS), &mut frames);
    is_of_descent(frames.as_slice(), &crate::sys::loaded_modules())
}

#[inline(never)]
fn descend(levels: usize, frames: &mut Frames) {
    match levels {
        0 => super::walk(frames),
        _ => descend(black_box(levels - 1), frames),
    }
    // Keeps both calls from becoming jumps.
    black_box(frames);
}

/// Whether the stack has one frame for each level, in a known module, and goes on to their caller.
fn is_of_descent(stack: &[u64], modules: &[Module]) -> bool {
    let Some(first) = stack.windows(2).position(|pair| pair[0] == pair[1]) else { return false };
    let address = stack[first];
    let levels = stack[first..].iter().take_while(|&&other| other == address).count();
    let is_known = modules.iter().any(|module| (module.start..module.end).contains(&address));
    levels == LEVELS && first + levels < stack.len() && is_known
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lost_frame_a_short_walk_and_a_misplaced_module_each_fail() {
        let module = |start| [Module { path: String::new(), bias: 0, start, end: start + 10 }];
        assert!(is_of_descent(&[1, 2, 7, 7, 7, 7, 7, 3], &module(0)));
        assert!(!is_of_descent(&[1, 2, 7, 7, 7, 7, 7, 3], &module(10)));
        for stack in [&[][..], &[1, 2, 3], &[1, 7, 7, 7, 7, 3], &[1, 7, 7, 7, 7, 7], &[7, 7, 7, 7, 7, 7, 3]] {
            assert!(!is_of_descent(stack, &module(0)), "{stack:?}");
        }
    }

    #[cfg(all(any(target_os = "linux", target_os = "macos", windows), target_pointer_width = "64"))]
    #[test]
    fn this_systems_unwinder_passes() {
        assert!(passes());
    }
}
