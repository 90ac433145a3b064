//! What a name stands for within one package.

use super::Sample;
use crate::compile::functions::Finder;
use crate::compile::functions::body_size::BodySize;

#[test]
fn a_function_has_its_full_path_and_every_unique_ending() {
    let sample = Sample::library(
        "mod engine { pub struct Engine; impl Engine { fn process(&self) {} } }
         mod deep { mod io { impl crate::engine::Engine { fn save(&self) {} } } }",
    );
    let full = "sim::engine::Engine::process";
    for name in
        ["process", "Engine::process", "sim::Engine::process", "crate::Engine::process", "<Engine>::process"]
    {
        sample.assert_names(name, &[full]);
    }
    sample.assert_names(" ::sim :: engine::Engine::r#process ", &[full]);
    for name in ["sim::engine::Engine::save", "sim::deep::Engine::save", "io::Engine::save"] {
        sample.assert_names(name, &["sim::deep::io::Engine::save"]);
    }
    sample.assert_refuses("other::Engine::process", &["has no function", full]);
    sample.assert_refuses("sim::process", &["has no function", full]);
}

#[test]
fn the_closer_fit_wins() {
    let sample = Sample::library(
        "fn step() {} mod a { fn step() {} fn tick() {} }
         struct Gain; impl Gain { fn run(&self) {} } impl Effect for Gain { fn run(&self) {} }
         #[cfg(test)] mod tests { #[test] fn tick() {} }",
    );
    sample.assert_names("crate::step", &["sim::step"]);
    sample.assert_refuses("step", &["any of 2", "sim::step", "sim::a::step"]);
    sample.assert_names("Gain::run", &["sim::Gain::run"]);
    sample.assert_names("<Gain as Effect>::run", &["<sim::Gain as Effect>::run"]);
    sample.assert_names("tick", &["sim::a::tick"]);
    sample.assert_names("tests::tick", &["sim::tests::tick"]);
}

#[test]
fn two_types_with_one_name_are_not_confused() {
    let sample = Sample::library(
        "mod tcp { struct Socket; impl Socket { fn poll(&self) {} } }
         mod udp { struct Socket; impl Poll for Socket { fn poll(&self) {} } }",
    );
    sample.assert_refuses("Socket::poll", &["any of 2"]);
    sample.assert_names("udp::Socket::poll", &["<sim::udp::Socket as Poll>::poll"]);
}

#[test]
fn a_traits_method_is_all_its_implementations() {
    let sample = Sample::library(
        "mod fx { pub trait Effect { fn run(&self) {} fn reset(&self); } }
         struct Gain; impl fx::Effect for Gain { fn run(&self) {} fn reset(&self) {} }
         impl<T: Effect> Effect for Box<T> where T: Send { fn run(&self) {} }
         mod other { trait Effect { fn reset(&self); } impl Effect for u8 { fn reset(&self) {} } }
         impl Iterator for Gain { fn next(&mut self) -> Option<u8> { None } }",
    );
    let all = [
        "<Self as sim::fx::Effect>::run",
        "<sim::Gain as Effect>::run",
        "sim::<impl Effect for Box<T>>::run",
    ];
    sample.assert_names("Effect::run", &all);
    sample.assert_names("sim::fx::Effect::run", &all);
    sample.assert_names("<Self as Effect>::run", &all[..1]);
    sample.assert_names("Gain::run", &all[1..2]);
    sample.assert_refuses("Effect::reset", &["sim::fx::Effect::reset", "sim::other::Effect::reset"]);
    sample.assert_names("fx::Effect::reset", &["<sim::Gain as Effect>::reset"]);
    sample.assert_names("std::iter::Iterator::next", &["<sim::Gain as Iterator>::next"]);
}

#[test]
fn generic_arguments_narrow_the_choice() {
    let sample = Sample::library(
        "struct Buffer<T>(T);
         impl Buffer<u8> { fn fill(&self) {} } impl Buffer<f32> { fn fill(&self) {} }
         impl<'a, T: Into<fn() -> u8>> Buffer<&'a T> { fn clear(&self) {} }
         impl From<u8> for Buffer<u8> { fn from(_: u8) -> Self {} }
         impl From<std::string::String> for Buffer<u8> { fn from(_: String) -> Self {} }
         impl fmt::Write for Buffer<u8> { fn flush(&self) {} }
         impl io::Write for Buffer<u8> { fn flush(&self) {} }
         impl<'a> Neg for &'a Buffer<u8> { fn neg(self) {} } impl Neg for [u8; 2] { fn neg(self) {} }",
    );
    sample.assert_names("Buffer::fill", &["sim::Buffer<u8>::fill", "sim::Buffer<f32>::fill"]);
    sample.assert_names("Buffer::<f32>::fill", &["sim::Buffer<f32>::fill"]);
    sample.assert_refuses("Buffer<i8>::fill", &["sim::Buffer<u8>::fill"]);
    sample.assert_names("Buffer<&u8>::clear", &["sim::Buffer::clear"]);
    sample.assert_names(
        "<Buffer as From<String>>::from",
        &["<sim::Buffer<u8> as From<std::string::String>>::from"],
    );
    sample.assert_names("<Buffer as std::io::Write>::flush", &["<sim::Buffer<u8> as io::Write>::flush"]);
    sample.assert_names("Buffer::neg", &["sim::<impl Neg for &Buffer<u8>>::neg"]);
    sample.assert_names("<[u8; 2] as Neg>::neg", &["sim::<impl Neg for [u8; 2]>::neg"]);
}

#[test]
fn functions_are_found_wherever_they_are_written() {
    let sample = Sample::new(&[
        (
            "src/lib.rs",
            "cfg_if! { if #[cfg(unix)] { fn native() {} } else { fn native() {} } }
             struct Task; impl Task { cfg_rt! { pub(crate) async fn spawn(&self) {} } }
             const _: () = { impl Task { fn hidden(&self) {} } };
             fn outer() { if true { fn inner() {} } quote! { fn quoted() {} } }
             mod table { include!(\"generated/table.rs\"); }
             #[path = \"lib.rs\"] mod again;",
        ),
        ("src/generated/table.rs", "fn look_up() {} include!(\"table.rs\");"),
        ("src/main.rs", "#!/usr/bin/env it's\nfn outer() {} fn main() {}"),
        ("tests/a.rs", "mod common;"),
        ("tests/b.rs", "mod common;"),
        ("tests/common/mod.rs", "fn fixture() {}"),
        ("benches/speed.rs", "fn measured() {}"),
        ("examples/tiny-demo.rs", "fn shown() {}"),
    ]);
    sample.assert_names("native", &["sim::native", "sim::native"]);
    sample.assert_names("spawn", &["sim::Task::spawn"]);
    sample.assert_names("Task::hidden", &["sim::Task::hidden"]);
    sample.assert_names("inner", &["sim::outer::inner"]);
    sample.assert_refuses("quoted", &["has no function"]);
    sample.assert_names("look_up", &["sim::table::look_up"]);
    sample.assert_names("sim[bin]::outer", &["sim[bin]::outer"]);
    sample.assert_refuses("outer", &["sim[lib]::outer", "sim[bin]::outer"]);
    sample.assert_names("fixture", &["a::common::fixture"]);
    sample.assert_names("b::common::fixture", &["a::common::fixture"]);
    sample.assert_names("measured", &["speed::measured"]);
    sample.assert_names("shown", &["tiny_demo::shown"]);
}

#[test]
fn a_function_in_a_macro_is_known_by_where_the_macro_is_called() {
    let sample = Sample::library(
        "macro_rules! ops { ($kind:ident) => { impl Add for $kind { fn add(self, _: $kind) {} } } }
         macro_rules! getters { () => { $(#[$meta])* $vis fn len(&self) {} } }
         mod math { ops!(Vec3); impl Vec3 { getters!(); } }",
    );
    sample.assert_names("sim::math::Vec3::add", &["sim::ops!::<impl Add for _>::add"]);
    sample.assert_names("Vec3::len", &["sim::getters!::len"]);
    sample.assert_refuses("Vec4::add", &["has no function"]);
    assert!(sample.resolve("Vec3::add").unwrap()[0].warnings[0].contains("counted together"));
}

#[test]
fn closures_and_async_blocks_are_numbered_as_they_are_written() {
    let sample = Sample::library(
        "fn start() {
            fn nested() { || (); }
            spawn(|| {
                a.map(|x| x || y)
                 .map(|x| x)
            });
            spawn(async move { || () });
            assert!(a.all(|x| x), \"\");
        }",
    );
    for (steps, lines, is_async) in [
        ("{closure#0}", 3..=6, false),
        ("{closure#0}::{closure#1}", 5..=5, false),
        ("{async_block#0}", 7..=7, true),
        ("{async_block#0}::{closure#0}", 7..=7, false),
        ("{closure#1}", 8..=8, false),
    ] {
        sample.assert_names(&format!("start::{steps}"), &[&format!("sim::start::{steps}")]);
        let found = sample.resolve(&format!("start::{steps}")).unwrap().remove(0);
        assert_eq!((found.name.as_str(), found.lines, found.is_async), ("start", lines, is_async));
    }
    sample.assert_refuses("start::{closure#2}", &["sim::start::{closure#1}, on line 8"]);
}

#[test]
fn a_scan_takes_only_what_the_package_ships_and_can_wrap() {
    let sample = Sample::new(&[
        (
            "src/lib.rs",
            "fn sum(items: &[u8]) { let mut total = 0; for item in items { total += item } }
             #[cfg(any(test, unix))] fn either() {}
             #[cfg(all(test, unix))] fn both() {}
             #[cfg(test)] mod tests { fn helper() {} }
             mod inner { #![cfg(test)] fn helper() {} }
             #[tokio::test] async fn test() { fn nested() {} }
             #[cfg_attr(unix, track_caller)] fn located() {}
             const fn constant() {}
             foreign::dialect! { fn described() {} }
             macro_rules! on_unix { ($($item:item)*) => { $($item)* } } on_unix! { fn passed() {} }
             unsafe impl GlobalAlloc for Own { unsafe fn alloc(&self) {} }
             #[macro_export] macro_rules! exported { () => { fn elsewhere() {} } }",
        ),
        ("src/main.rs", "fn main() {} fn serve() {}"),
        ("tests/it.rs", "fn helper() {}"),
    ]);
    let all = sample.all();
    assert_eq!(
        Vec::from_iter(all.iter().map(|function| &function.path)),
        ["sim::sum", "sim::either", "sim::passed", "sim::serve"]
    );
    assert_eq!(all[0].body, BodySize { tokens: 15, has_loop: true });
    assert_eq!(all[1].body, BodySize::default());
}

#[test]
fn a_short_name_keeps_its_owner_and_means_one_function() {
    let sample = Sample::library(
        "mod a { pub struct Gain; impl Gain { fn run(&self) {} fn mix(&self) {} } }
         mod b { pub struct Gain; impl Gain { fn mix(&self) {} } }
         mod c { pub trait Effect { fn run(&self) {} } impl Effect for crate::a::Gain { fn run(&self) {} } }
         #[cfg_attr(feature = \"no-panic\", no_panic)] fn free() {}",
    );
    let mut finder = Finder::new(&sample.workspace);
    let names =
        sample.all().into_iter().map(|function| finder.short_name(sample.package(), &function).unwrap());
    let expected = [
        "a::Gain::run",
        "a::Gain::mix",
        "b::Gain::mix",
        "<Self as sim::c::Effect>::run",
        "c::Gain::run",
        "sim::free",
    ];
    assert_eq!(Vec::from_iter(names), expected);
}
