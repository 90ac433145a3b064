//! The questions that measuring asks of a binary, on small programs that rustc builds.

use super::analysis::Analysis;
use super::assumptions::Assumptions;
use super::linked_allocators;
use crate::binary::{Image, Images};
use crate::suite::{PackageFolders, generated};
use std::rc::Rc;
use tempfile::TempDir;

/// What the harness's `window!` needs of its crate.
const DRIVER: &str = "
pub mod driver {
    pub use std::{hint::black_box, ops::FnOnce};
    pub mod inspect { pub fn enter_call() {} pub fn leave_call() {} }
    pub struct Session;
    impl Session { pub fn open(&mut self) {} pub fn close<R>(&mut self) {} }
}
struct Point { x: u64, rest: [u64; 5] }
fn pure(n: u64) -> u64 { n * 3 + 1 }
#[inline(never)] fn opaque() { std::hint::black_box(1); }
";

/// An optimised program that makes each call in the harness's own window. A call is a callee and its
/// arguments.
fn build(items: &str, calls: &[(&str, &[&str])]) -> (TempDir, Rc<Image>) {
    let mut harness = zeroalloc_harness::sources::FILES.iter();
    let macros = harness.find(|file| file.path.ends_with("driver/window.rs")).unwrap().text;
    let mut source = format!("{macros}{DRIVER}{items}\nfn main() {{\n");
    source += "let n = std::env::args().count() as u64; let mut point = Point { x: n, rest: [n; 5] };\n";
    for (number, (callee, arguments)) in calls.iter().enumerate() {
        let parameters: String = (0..arguments.len()).map(|index| format!(", a{index}: A{index}")).collect();
        source += &format!("{{ window!(call, {}, {number}{parameters});\n", generated::window(number));
        source += &format!("call(&mut driver::Session, {callee}, {}); }}\n", arguments.join(", "));
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("main.rs"), source + "}").unwrap();
    let mut rustc = std::process::Command::new("rustc");
    rustc.args(["main.rs", "--edition=2021", "-Copt-level=3", "-Cdebuginfo=1", "-Awarnings"]);
    assert!(rustc.current_dir(&folder).status().unwrap().success());
    let image = Images::default().image(&folder.path().join("main"));
    (folder, image)
}

#[test]
fn a_call_is_deleted_only_if_none_of_its_work_is_left() {
    let deleted: &[(&str, &[&str])] = &[
        ("|| { let _ = vec![1, 2, 3]; }", &[]),
        ("|| vec![1, 2, 3].len()", &[]),
        ("|| for i in 0..4 { pure(i); }", &[]),
        ("|| for i in 0..n { pure(i + point.x + point.rest[2]); }", &[]),
        ("|n| { pure(n); }", &["4"]),
        ("|n, _| { pure(n); }", &["n", "point.rest"]),
    ];
    let kept: &[(&str, &[&str])] = &[
        ("|| n.wrapping_mul(31)", &[]),
        ("|| point.x", &[]),
        ("|| &point.x", &[]),
        ("|| point.x = 0", &[]),
        ("|| 42", &[]),
        ("|| opaque()", &[]),
        ("|| { let _ = vec![1]; opaque() }", &[]),
        ("|| Box::new(1)", &[]),
        ("|| std::hint::spin_loop()", &[]),
        ("|| { std::hint::black_box(n); }", &[]),
        ("|n: u64| n", &["3"]),
        ("|rest: [u64; 5]| rest[2]", &["point.rest"]),
        ("|_| 42", &["n"]),
    ];
    let calls = [deleted, kept].concat();
    let (_folder, image) = build("", &calls);
    for (number, (callee, arguments)) in calls.iter().enumerate() {
        let is_deleted = image.is_call_deleted(&generated::window(number), arguments.len());
        assert_eq!(is_deleted, number < deleted.len(), "{callee}");
    }
    assert!(!linked_allocators::is_any_in(&image));
}

#[test]
fn a_linked_allocator_counts_only_where_it_is_called_past_the_global_one() {
    let items = r#"
        use std::alloc::{GlobalAlloc, Layout};
        extern "C" { fn __libc_malloc(size: usize) -> *mut u8; }
        extern "C" { fn calloc(count: usize, size: usize) -> *mut u8; }
        #[no_mangle] #[inline(never)]
        unsafe extern "C" fn mi_malloc(size: usize) -> *mut u8 { calloc(1, size) }
        struct Linked;
        unsafe impl GlobalAlloc for Linked {
            unsafe fn alloc(&self, layout: Layout) -> *mut u8 { mi_malloc(layout.size()) }
            unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
        }
        #[global_allocator] static GLOBAL: Linked = Linked;
        #[inline(never)] fn scratch(n: u64) -> usize { unsafe { mi_malloc(n as usize) as usize + 1 } }
    "#;
    let calls: &[(&str, &[&str])] = &[
        ("|| (Box::new(n), vec![1u8; n as usize], n.to_string())", &[]),
        ("|| scratch(n)", &[]),
        ("|| unsafe { GLOBAL.alloc(Layout::new::<u64>()) }", &[]),
        ("|| unsafe { (__libc_malloc(8), calloc(1, 8)) }", &[]),
    ];
    let (_folder, image) = build(items, calls);
    assert!(linked_allocators::is_any_in(&image));
    let mut analysis = Analysis::new(image, PackageFolders::default()).unwrap();
    let mut reached = |number, allow: &[String]| {
        linked_allocators::reachable(
            &generated::window(number),
            &mut analysis,
            &mut Assumptions::new(allow, &[], None),
        )
    };
    assert_eq!(reached(0, &[]), [""; 0]);
    assert_eq!(reached(1, &[]), ["mi_malloc"]);
    assert_eq!(reached(1, &["main::scratch".to_owned()]), [""; 0]);
    assert_eq!(reached(2, &[]), ["mi_malloc"]);
    assert_eq!(reached(3, &[]), ["__libc_malloc"]);
}
