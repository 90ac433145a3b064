//! A stack walk by Windows, which on 64-bit systems reads the unwind tables that every function must have.

use super::{Frames, MOST_FRAMES};

#[link(name = "kernel32")]
extern "system" {
    fn RtlCaptureStackBackTrace(skipped: u32, room: u32, addresses: *mut usize, hash: *mut u32) -> u16;
}

pub(super) fn walk(frames: &mut Frames) {
    let (mut shallow, mut deep) = ([0; MOST_FRAMES], Vec::new());
    let mut addresses = capture_into(&mut shallow);
    // A walk cannot be resumed, so a deep stack is taken again.
    if addresses.len() == MOST_FRAMES && frames.is_unlimited {
        deep.resize(u16::MAX.into(), 0);
        addresses = capture_into(&mut deep);
    }
    for &address in addresses {
        frames.push(address);
    }
}

fn capture_into(room: &mut [usize]) -> &[usize] {
    // SAFETY: there is room for that many addresses, and the hash is optional.
    let length =
        unsafe { RtlCaptureStackBackTrace(0, room.len() as u32, room.as_mut_ptr(), std::ptr::null_mut()) };
    &room[..length.into()]
}
