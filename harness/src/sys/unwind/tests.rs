//! Holds the cached unwinder against libgcc's, and its reading of tables against DWARF's rules.

use super::eh_frame::{interpret, Rule};
use super::{cached, capture, libgcc, Frames, MOST_FRAMES};
use std::ffi::c_int;
use std::hint::black_box;

/// The stack at one point, as each unwinder sees it.
struct Stacks {
    captured: Vec<u64>,
    by_libgcc: Vec<u64>,
    /// Whether `capture` gave up on the cached unwinder.
    fell_back: bool,
}

/// Takes the stack above this function, without the frames of the unwinders themselves.
#[inline(never)]
fn stacks() -> Stacks {
    #[inline(never)]
    fn own_return_address() -> u64 {
        let mut frames = Frames::new();
        assert!(cached::walk(&mut frames) || frames.length >= 3);
        // The walk returns here, this function into `stacks`, and that into its caller.
        black_box(frames.as_slice()[2])
    }
    let caller = own_return_address();
    let above = |frames: &Frames| -> Vec<u64> {
        frames.as_slice().iter().copied().skip_while(|&address| address != caller).collect()
    };
    let (mut captured, mut by_libgcc) = (Frames::new(), Frames::new());
    let walks = libgcc::WALKS.get();
    capture(&mut captured);
    let fell_back = libgcc::WALKS.get() != walks;
    libgcc::walk(&mut by_libgcc);
    black_box(Stacks { captured: above(&captured), by_libgcc: above(&by_libgcc), fell_back })
}

/// Asserts that the cached unwinder does the work and agrees, both with a cold cache and a warm one.
#[track_caller]
fn assert_fast_and_right(fewest_frames: usize, take: impl Fn() -> Stacks) {
    for _ in 0..2 {
        let stacks = take();
        assert!(stacks.by_libgcc.len() >= fewest_frames, "{:x?}", stacks.by_libgcc);
        assert_eq!(stacks.captured, stacks.by_libgcc);
        assert!(!stacks.fell_back);
    }
}

#[inline(never)]
fn recurse<R>(depth: usize, innermost: &dyn Fn() -> R) -> R {
    black_box(if depth == 0 { innermost() } else { recurse(black_box(depth - 1), innermost) })
}

#[inline(never)]
fn with_local<T, R>(local: T, inner: &dyn Fn() -> R) -> R {
    let mut local = [local];
    black_box(&mut local);
    let result = inner();
    black_box(&mut local);
    result
}

/// A local of this type makes a function realign its stack, and so find its CFA from `rbp`.
#[repr(align(256))]
struct Aligned(#[allow(dead_code)] u8);

#[test]
fn recursion() {
    for depth in [0, 1, 100] {
        assert_fast_and_right(depth + 2, || recurse(depth, &stacks));
    }
}

#[test]
fn a_deep_stack_keeps_its_innermost_frames() {
    let length = recurse(2 * MOST_FRAMES, &|| {
        let mut frames = Frames::new();
        capture(&mut frames);
        frames.length
    });
    assert_eq!(length, MOST_FRAMES);

    // The unwinders have different numbers of frames of their own, so they reach a little differently.
    let Stacks { captured, by_libgcc, fell_back } = recurse(2 * MOST_FRAMES, &stacks);
    assert_eq!(captured[..MOST_FRAMES - 8], by_libgcc[..MOST_FRAMES - 8]);
    assert!(!fell_back);
}

#[test]
fn large_frames() {
    assert_fast_and_right(4, || with_local([0u8; 100_000], &|| with_local([0u8; 5000], &stacks)));
}

#[test]
fn frames_that_find_their_cfa_from_rbp() {
    let inner = || recurse(3, &|| with_local(Aligned(2), &stacks));
    assert_fast_and_right(6, || with_local(Aligned(1), &inner));
}

#[test]
fn threads_that_share_the_cache() {
    std::thread::scope(|scope| {
        for depth in 0..8 {
            scope.spawn(move || assert_fast_and_right(depth + 2, || recurse(depth, &stacks)));
        }
    });
}

#[test]
fn frames_of_the_c_library() {
    type Compare = extern "C" fn(&u32, &u32) -> c_int;
    extern "C" {
        fn qsort(items: *mut u32, count: usize, size: usize, compare: Compare);
    }
    thread_local! {
        static SEEN: std::cell::RefCell<Vec<Stacks>> = const { std::cell::RefCell::new(Vec::new()) };
    }
    extern "C" fn compare(left: &u32, right: &u32) -> c_int {
        let stacks = stacks();
        SEEN.with_borrow_mut(|seen| seen.push(stacks));
        left.cmp(right) as c_int
    }
    let mut items = [5, 3, 8, 1, 9, 2, 7];
    // SAFETY: the count and the size are those of the array.
    unsafe { qsort(items.as_mut_ptr(), items.len(), 4, compare) };
    let seen = SEEN.take();
    assert!(seen.len() >= items.len() - 1);
    for stacks in seen {
        assert!(stacks.by_libgcc.len() >= 4);
        assert_eq!(stacks.captured, stacks.by_libgcc);
        assert!(!stacks.fell_back);
    }
}

// A function that finds its CFA from rbx, which the cached unwinder does not follow. It calls its
// first argument with its second.
std::arch::global_asm!(
    ".pushsection .text",
    ".globl zeroalloc_call_from_unusual_frame",
    "zeroalloc_call_from_unusual_frame:",
    ".cfi_startproc",
    "push rbx",
    ".cfi_def_cfa_offset 16",
    ".cfi_offset rbx, -16",
    "mov rbx, rsp",
    ".cfi_def_cfa_register rbx",
    "mov rax, rdi",
    "mov rdi, rsi",
    "call rax",
    "pop rbx",
    ".cfi_def_cfa rsp, 8",
    "ret",
    ".cfi_endproc",
    ".popsection",
);

#[test]
fn an_unusual_frame_is_left_to_libgcc() {
    extern "C" {
        fn zeroalloc_call_from_unusual_frame(callee: extern "C" fn(*mut ()), argument: *mut ());
    }
    extern "C" fn take(slot: *mut ()) {
        // SAFETY: the test passes a pointer to a live value of this type.
        unsafe { *slot.cast::<Option<Stacks>>() = Some(stacks()) };
    }
    let mut slot: Option<Stacks> = None;
    // SAFETY: the function above follows the C calling convention, and only makes the call.
    unsafe { zeroalloc_call_from_unusual_frame(take, std::ptr::from_mut(&mut slot).cast()) };
    let stacks = slot.unwrap();
    assert!(stacks.fell_back);
    assert!(stacks.by_libgcc.len() >= 4);
    assert_eq!(stacks.captured, stacks.by_libgcc);
}

/// The usual CIE: the CFA is `rsp + 8`, and the return address is the word below it.
const CIE: &[u8] = b"\x01zR\0\x01\x78\x10\x01\x1B\x0C\x07\x08\x90\x01";

fn rule(instructions: &[u8], offset: u64) -> Option<Rule> {
    interpret(CIE, &[&[0; 9], instructions].concat(), offset)
}

#[test]
fn each_address_of_a_function_has_its_own_row() {
    let function = [
        &[0x41, 0x0E, 16, 0x86, 2][..], // At 1, after `push rbp`.
        &[0x43, 0x0D, 6],               // At 4, after `mov rbp, rsp`.
        &[0x03, 0, 1, 0x0A],            // At 260, an early epilogue remembers the row,
        &[0x0C, 7, 8, 0xC6],            // and has done `pop rbp`.
        &[0x02, 1, 0x0B],               // At 261, after its `ret`, the row is back.
    ]
    .concat();
    let step = |cfa_from_rbp, cfa_offset, rbp_slot| Rule::Step { cfa_from_rbp, cfa_offset, rbp_slot };
    let (entry, pushed, body) = (step(false, 8, 0), step(false, 16, 2), step(true, 16, 2));
    let rows = [(0, entry), (1, pushed), (3, pushed), (4, body), (259, body), (260, entry), (261, body)];
    for (offset, expected) in rows {
        assert_eq!(rule(&function, offset), Some(expected), "at {offset}");
        assert_eq!(Rule::unpack(expected.pack()), expected);
    }
    assert_eq!(rule(&[0x07, 16], 0), Some(Rule::Outermost));
}

#[test]
fn what_is_not_understood_has_no_rule() {
    let cases: [(&str, &[u8]); 7] = [
        ("a CFA from an expression", &[0x0F, 1, 0x30]),
        ("a CFA from r10", &[0x0D, 10]),
        ("a frame of 8 MiB", &[0x0E, 0x80, 0x80, 0x80, 0x04]),
        ("a return address elsewhere", &[0x90, 2]),
        ("two remembered rows", &[0x0A, 0x0A]),
        ("no remembered row", &[0x0B]),
        ("a missing operand", &[0x0E]),
    ];
    for (case, instructions) in cases {
        assert_eq!(rule(instructions, 0), None, "{case}");
    }
    let signal_frame = [b"\x01zRS", &CIE[3..]].concat();
    assert_eq!(interpret(&signal_frame, &[0; 9], 0), None);
}
