//! `init`, `--call`, `bless`, and the file as people save and type it.

mod bless;
#[cfg(unix)]
mod completions;
mod help;
mod init;
mod inline;
mod list;
#[cfg(unix)]
mod tutorial;

/// `boxes(n)` makes exactly `n` allocations of 8 bytes. `every_hundredth` makes one in 100 calls.
const LIBRARY: &str = "
pub fn boxes(count: usize) {
    for number in 0..count as u64 {
        std::hint::black_box(Box::new(number));
    }
}

pub fn every_hundredth(call: usize) {
    boxes(usize::from(call % 100 == 0));
}

mod inner {
    #[allow(dead_code)]
    fn three() {
        crate::boxes(3);
    }
}
";
