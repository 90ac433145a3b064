//! Refusals and warnings.

use super::Sample;

#[test]
fn what_cannot_be_watched_is_refused_with_the_way_round_it() {
    let sample = Sample::library(
        "pub const unsafe fn constant() {}
         #[unsafe(naked)] extern \"C\" fn bare() { naked_asm!(\"ret\") }
         unsafe extern \"C\" fn log(format: *const u8, mut rest: ...) {}
         extern \"C\" { fn puts(text: *const u8); }
         trait Effect { fn run(&self); fn reset(&self) {} }
         #[derive(Clone)] struct Gain; impl Effect for Gain {}
         macro_rules! getter { ($name:ident) => { fn $name() {} } } getter!(width);
         macro_rules! forward { ($($a:ident),*) => { fn forwarded($($a: u8),*) {} } }
         macro_rules! picky { (fn $name:ident() { self $(.$field:tt)+ }) => {} }
         picky! { fn limited() { self.0 } }
         macro_rules! hoist { (fn $name:ident() $body:block) => { const fn $name() $body } }
         hoist! { fn hoisted() {} }",
    );
    sample.assert_refuses("constant", &["`const fn`", "watch a function that calls it"]);
    sample.assert_refuses("bare", &["naked", "watch a function that calls it"]);
    sample.assert_refuses("log", &["variadic"]);
    sample.assert_refuses("puts", &["without a body"]);
    sample.assert_refuses("Effect::run", &["no implementation in the workspace"]);
    sample.assert_refuses("Gain::reset", &["watch `<Self as sim::Effect>::reset`"]);
    sample.assert_refuses("Gain::clone", &["`#[derive(Clone)]` writes it"]);
    sample.assert_refuses("width", &["the macro `getter!`"]);
    sample.assert_refuses("forwarded", &["a macro writes part of its signature"]);
    sample.assert_refuses("limited", &["would not accept another body"]);
    sample.assert_refuses("hoisted", &["would not accept another body"]);
    sample.assert_refuses("std::vec::Vec::push", &["standard library"]);
}

#[test]
fn a_wrong_name_gets_the_candidates() {
    let sample = Sample::new(&[
        ("src/lib.rs", "mod broken; impl Engine { fn process(&self) { let = || (); } fn reset(&self) {} }"),
        ("src/broken.rs", "fn unclosed() {"),
    ]);
    sample.assert_refuses("Engine::proces", &["did you mean `process`?", "`process`, `reset`"]);
    sample.assert_refuses("Engin::process", &["`sim::Engine::process`"]);
    sample.assert_refuses("proces", &["did you mean `sim::Engine::process`?"]);
    sample.assert_refuses("unclosed", &["broken.rs could not be parsed"]);
    sample.assert_refuses("process::{closure#0}", &["could not parse", "lib.rs:1"]);
    sample.assert_refuses("reset::{closure#0}", &["no closure or async block"]);
    let malformed = [
        "",
        "::",
        "a::",
        "a:::b",
        "process()",
        "Engine.process",
        "<>::a",
        "<a as>",
        "a::{{closure}}",
        "{closure#0}",
        "\"",
    ];
    for name in malformed {
        sample.assert_refuses(name, &["is not the path of a function"]);
    }
}

#[test]
fn work_outside_the_body_gets_a_warning() {
    let sample = Sample::library(
        "#[async_trait] impl Service for Echo { async fn call(&self) {} }
         #[cfg_attr(unix, tracing::instrument(skip_all))] fn traced() {}
         #[track_caller] fn located() {}
         fn boxed() -> Pin<Box<dyn Future<Output = ()>>> { Box::pin(async {}) }
         fn items() -> impl Iterator<Item = u8> { 0..1 }
         fn callback() -> impl FnMut() { || async {} }
         #[cfg(unix)] fn either() {} #[cfg(not(unix))] const fn either() {}
         /// Documented.
         #[inline(always)] #[unsafe(no_mangle)] #[rustfmt::skip] fn plain(_: impl Iterator) -> TcpStream {}",
    );
    for (name, expected) in [
        ("call", "`#[async_trait]` may add work"),
        ("traced", "`#[tracing::instrument]` may add work"),
        ("located", "`#[track_caller]`"),
        ("boxed", "watch `sim::boxed::{async_block#0}`"),
        ("items", "returns an iterator"),
        ("callback", "`sim::callback::{closure#0}`"),
        ("callback::{closure#0}", "watch `sim::callback::{closure#0}::{async_block#0}`"),
        ("either", "is not watched, because it is a `const fn`"),
    ] {
        let warnings = sample.resolve(name).unwrap().remove(0).warnings;
        assert!(matches!(&warnings[..], [only] if only.contains(expected)), "{name}: {warnings:?}");
    }
    assert_eq!(sample.resolve("plain").unwrap()[0].warnings, [""; 0]);
}
