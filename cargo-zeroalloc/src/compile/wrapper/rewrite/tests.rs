//! Source text before and after each rewrite.

use super::modules::Module;
use super::{Patches, allocator, main_function};
use crate::support::files;
use std::path::{Path, PathBuf};
use tempfile::TempDir;
use zeroalloc_config::Counter;

/// A folder with these files, and the path of the first.
fn folder_with(sources: &[(&str, &str)]) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in sources {
        files::write(&folder.path().join(name), text).unwrap();
    }
    let root = folder.path().join(sources[0].0);
    (folder, root)
}

/// The root after a rewrite. It must still be Rust, with every line where it was.
fn rewritten(source: &str, rewrite: impl FnOnce(&Path) -> Patches) -> String {
    let (_folder, root) = folder_with(&[("lib.rs", source)]);
    let text = rewrite(&root).apply(&root).unwrap();
    assert!(syn::parse_file(&text).is_ok(), "{text}");
    assert_eq!(text.lines().count(), source.lines().count(), "{text}");
    text
}

fn with_counter(source: &str, counter: Counter) -> String {
    rewritten(source, |root| allocator::rewrite(root, counter).patches)
}

fn is_wrapped(source: &str) -> bool {
    with_counter(source, Counter::Libc).contains("Wrapped")
}

#[test]
fn the_attribute_moves_to_a_wrapper() {
    assert_eq!(
        with_counter("#[global_allocator]\nstatic HEAP: Bump = Bump::new();\nfn f() {}", Counter::Libc),
        "#[cfg(all())]\nstatic HEAP: Bump = Bump::new(); #[cfg(all(any(all())))] const _: () = { \
         extern crate zeroalloc_harness; #[global_allocator] static ZEROALLOC_WRAPPED: \
         zeroalloc_harness::Wrapped<Bump> = zeroalloc_harness::Wrapped::new(&HEAP); };\nfn f() {}"
    );
}

#[test]
fn the_wrapper_has_the_conditions_of_the_declaration() {
    let source = "#[cfg(unix,)] #[cfg_attr(a, allow(x), cfg_attr(b, global_allocator))] static H: B = B;";
    let text = with_counter(source, Counter::Libc);
    assert!(text.contains("#[cfg(all(unix, any(all(all(all(), a), b))))] const _"), "{text}");
    assert!(text.contains("cfg_attr(b, cfg(all())))] static H"), "{text}");
}

#[test]
fn a_mutable_static_gets_a_mutable_wrapper() {
    let text = with_counter("#[global_allocator] pub static mut H: B<{ 1 }> = B;", Counter::Libc);
    assert!(text.contains("static mut ZEROALLOC_WRAPPED") && text.contains("new(unsafe { &H })"), "{text}");
}

#[test]
fn declarations_are_found_in_macros_and_never_in_text() {
    assert!(is_wrapped("cfg_if! { if #[cfg(a)] { #[global_allocator] static H: B = B; } }"));
    assert!(is_wrapped("const _: () = { #[::core::prelude::v1::global_allocator] static H: B = B; };"));
    assert!(!is_wrapped(
        "// #[global_allocator]\nstatic H: &str = \"#[global_allocator] static H: B = B;\";"
    ));
    assert!(!is_wrapped("#[doc = \"global_allocator\"] fn f() {} static H: B = B;"));
}

#[test]
fn system_stays_for_the_libc_counter_and_gives_way_to_the_rust_one() {
    let source = "#[global_allocator] static A: std::alloc::System = std::alloc::System;";
    assert_eq!(with_counter(source, Counter::Libc), source);
    assert_eq!(with_counter(source, Counter::Rust), source.replace("global_allocator", "cfg(all())"));
}

#[test]
fn only_an_allocator_that_does_nothing_but_forward_is_left_alone() {
    let allocator = |definition: &str, kind: &str, alloc: &str| {
        is_wrapped(&format!(
            "struct {definition}; #[global_allocator] static A: {kind} = todo!();
            unsafe impl GlobalAlloc for Own {{
                unsafe fn alloc(&self, layout: Layout) -> *mut u8 {{ {alloc} }}
                unsafe fn dealloc(&self, at: *mut u8, layout: Layout) {{ System.dealloc(at, layout); }}
            }}"
        ))
    };
    assert!(!allocator("Own", "Own", "System.alloc(layout)"));
    assert!(!allocator("Own(System)", "Own", "unsafe { self.0.alloc(layout) }"));
    assert!(!allocator("Own<A>(A)", "Own<System>", "self.0.alloc(layout)"));

    assert!(allocator("Own<A>(A)", "Own<Arena>", "self.0.alloc(layout)"));
    assert!(allocator("Own(Arena)", "Own", "self.0.alloc(layout)"));
    assert!(allocator("Own", "Own", "COUNT.fetch_add(1, Relaxed); System.alloc(layout)"));
    assert!(allocator("Own", "Own", "if HOT.get() { arena(layout) } else { System.alloc(layout) }"));
    assert!(allocator("Own", "Own", "System.alloc(layout.pad_to_align())"));
    assert!(allocator("Own", "Own", "ARENA.alloc(layout)"));
    assert!(allocator("Own; struct System", "Own", "System.alloc(layout)"));
    assert!(allocator("Own", "arena::System", "System.alloc(layout)"));
}

#[test]
fn a_name_that_may_mean_another_type_is_wrapped() {
    let forwarder = "struct Heap; unsafe impl GlobalAlloc for Heap {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 { System.alloc(layout) } }";
    let declared = |kind| format!("#[global_allocator] static A: {kind} = todo!();");
    let (heap, system) = (declared("Heap"), declared("System"));
    assert!(!is_wrapped(&format!("use std::alloc::{{Layout, System}}; {forwarder} {heap}")));
    for source in [
        format!("#[cfg(miri)] mod arena {{ {forwarder} }} {}", declared("arena::Heap")),
        format!("#[cfg(miri)] mod arena {{ {forwarder} }} use arena::*; {heap}"),
        format!("#[cfg(miri)] {forwarder} use arena::*; {heap}"),
        format!("{forwarder} mod inner {{ use arena::Heap; {heap} }}"),
        format!("use arena::System; {system}"),
        format!("macro_rules! install {{ () => {{ {system} }} }}"),
    ] {
        assert!(is_wrapped(&source), "{source}");
    }
}

#[test]
fn a_forwarder_without_realloc_gains_one() {
    let source = "struct Own(System); #[global_allocator] static A: Own = Own(System);
        unsafe impl GlobalAlloc for Own {
            unsafe fn alloc(&self, l: alloc::Layout) -> *mut u8 { self.0.alloc(l) } }";
    let text = with_counter(source, Counter::Libc);
    assert!(
        text.contains("layout: alloc::Layout, size: usize) -> *mut u8 { unsafe { self.0.realloc("),
        "{text}"
    );
    assert_eq!(with_counter(&text, Counter::Libc), text);
}

fn diverted(source: &str) -> Option<String> {
    let mut found = false;
    let text = rewritten(source, |root| {
        let mut patches = Patches::default();
        found = main_function::divert(root, &mut patches);
        patches
    });
    found.then_some(text)
}

#[test]
fn a_plain_main_starts_the_harness_before_its_first_statement() {
    let text = diverted("#!/usr/bin/env run\n/// Größe\nfn main() {\n#![allow(x)]\nwork() }").unwrap();
    assert!(text.contains("#![allow(x)] crate::__zeroalloc_start();\nwork() }"), "{text}");
}

#[test]
fn a_main_under_a_macro_moves_inside_a_new_one() {
    let text = diverted("#[cfg(\nunix)]\n#[tokio::main]\nasync fn main() { work() }").unwrap();
    let text: String = text.split_whitespace().collect();
    assert!(text.starts_with("#[cfg(unix)]fnmain()->impl"), "{text}");
    assert!(
        text.contains("{crate::__zeroalloc_start();#[cfg(unix)]#[tokio::main]asyncfnmain(){work()}main()}")
    );
    assert!(text.ends_with("}#[cfg(unix)]const__ZEROALLOC_DIVERTED:bool=false;"), "{text}");
}

#[test]
fn under_no_main_only_the_exported_function_is_diverted() {
    let text =
        diverted("#![no_main] fn main() {} #[export_name = \"main\"] extern \"C\" fn start() {}").unwrap();
    assert!(
        text.contains("fn main() {}") && text.contains("start() { crate::__zeroalloc_start();}"),
        "{text}"
    );
    assert!(diverted("#![no_main] fn main() {}").is_none());
    assert!(diverted("use app::main; mod inner { fn main() {} }").is_none());
}

#[test]
fn where_no_main_has_a_condition_both_kinds_of_main_are_diverted() {
    let start = "#![cfg_attr(bare, no_main)] #[cfg_attr(bare, export_name = \"main\")] fn start() {}";
    let text = diverted(&format!("{start} fn main() {{}}")).unwrap();
    assert_eq!((text.matches("__zeroalloc_start").count(), text.matches("DIVERTED").count()), (2, 1));
    assert!(diverted(&format!("{start} write_main!();")).is_none());
}

#[test]
fn modules_are_found_by_the_rules_of_the_reference() {
    let (folder, root) = folder_with(&[
        ("lib.rs", "mod a; mod b; mod c { mod d; } #[path = \"x/y.rs\"] mod e; m! { if p { mod f; } }"),
        ("a.rs", "mod child; #[path = \"beside.rs\"] mod moved;"),
        ("a/child.rs", ""),
        ("beside.rs", ""),
        ("b/mod.rs", "mod child;"),
        ("b/child.rs", ""),
        ("c/d.rs", ""),
        ("x/y.rs", "mod child;"),
        ("x/child.rs", ""),
        ("f.rs", "fn g() { mod in_a_function {} }"),
    ]);
    let root = Module::root(&root).unwrap();
    let files = root.files().into_iter().map(|file| files::relative(&file, folder.path()));
    let found: Vec<_> = root.paths().iter().zip(files).map(|(path, file)| format!("{path} {file}")).collect();
    assert_eq!(
        found.join(", ").replace("crate::", ""),
        "crate lib.rs, a a.rs, a::child a/child.rs, a::moved beside.rs, b b/mod.rs, b::child b/child.rs, \
         c lib.rs, c::d c/d.rs, e x/y.rs, e::child x/child.rs, f f.rs"
    );
}

#[test]
fn code_goes_inside_an_inline_module_and_below_a_final_comment() {
    let (_folder, file) = folder_with(&[("lib.rs", "\u{FEFF}mod größe { fn f() {} } // the end")]);
    let (root, mut patches) = (Module::root(&file).unwrap(), Patches::default());
    root.append("A", &mut patches);
    root.find(&["größe".to_owned()])[0].append("B", &mut patches);
    root.append("C", &mut patches);
    assert_eq!(patches.apply(&file).unwrap(), "mod größe { fn f() {}  B} // the end\nA\nC");
}
