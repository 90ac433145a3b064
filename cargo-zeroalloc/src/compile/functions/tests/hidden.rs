//! Names that may stand for more than the function that fits them best.

use super::other_crates::manifest;
use super::{MANIFEST, Sample};

impl Sample {
    fn warnings(&self, name: &str) -> String {
        Vec::from_iter(self.resolve(name).unwrap().into_iter().flat_map(|function| function.warnings))
            .join("\n")
    }

    /// Checks that the name is refused with exactly these candidates, and that each stands for itself.
    #[track_caller]
    fn assert_ambiguous(&self, name: &str, candidates: &[&str]) {
        let problem = self.resolve(name).unwrap_err();
        assert_eq!(Vec::from_iter(problem.helps[0].lines().skip(1).map(str::trim)), candidates, "{name}");
        for candidate in candidates {
            self.assert_names(candidate, &[candidate]);
        }
    }
}

#[test]
fn a_traits_method_is_followed_through_renames_and_macros() {
    let sample = Sample::library(
        "trait Effect { fn run(&self); } struct A; struct B; struct C;
         mod renamed { use crate::{Effect as Fx, A}; impl Fx for A { fn run(&self) {} } }
         macro_rules! inner { () => { fn run(&self) {} } } macro_rules! outer { () => { inner!(); } }
         macro_rules! unrelated { () => { fn run(&self) {} } }
         impl Effect for B { outer!(); }
         macro_rules! any { ($t:ident) => { impl $t for C { fn run(&self) {} } } } any!(Effect);
         macro_rules! other { ($t:ident) => { impl $t for C { fn run(&self) {} } } } other!(Task);
         use std::fmt::Write as FmtWrite; impl FmtWrite for A { fn flush(&self) {} }
         impl io::Write for B { fn flush(&self) {} }",
    );
    let all = ["<sim::renamed::A as Fx>::run", "sim::inner!::run", "<sim::any!::C as _>::run"];
    sample.assert_names("Effect::run", &all);
    assert!(!sample.warnings("Effect::run").contains("cannot be watched"));
    sample.assert_names("fmt::Write::flush", &["<sim::A as FmtWrite>::flush"]);
}

#[test]
fn an_implementation_that_cannot_be_wrapped_gets_a_warning() {
    for (hidden, expected) in [
        ("macro_rules! m { ($b:block) => { impl Effect for B { fn run(&self) $b } } }", "fills in its body"),
        (
            "macro_rules! m { ($b:block) => { impl Effect for B { fn a() -> u8 $b fn run(&self) {} } } }",
            "is not watched",
        ),
        ("macro_rules! m { ($f:ident) => { impl Effect for B { fn $f(&self) {} } } }", "`impl Effect for B`"),
        ("macro_rules! m { ($($i:item)*) => { impl Effect for B { $($i)* } } }", "`impl Effect for B`"),
        ("impl Effect for B { forward!(); }", "`impl Effect for B`"),
        ("impl Effect for B { delegate! { to self.0 { fn run(&self); } } }", "without a body"),
        ("#[derive(Clone, Effect)] struct B;", "`#[derive(Effect)]` on `B`"),
        ("include!(concat!(env!(\"OUT_DIR\"), \"/made.rs\"));", "an `include!` in"),
        ("impl Effect for B {} const TABLE: [u8; 2] = include!(concat!(\"a\", \".rs\"));", ""),
    ] {
        let sample = Sample::library(&format!(
            "trait Effect {{ fn run(&self) {{}} }} struct A; impl Effect for A {{ fn run(&self) {{}} }} {hidden}"
        ));
        let said = sample.warnings("Effect::run");
        assert!(said.contains(expected) && said.is_empty() == expected.is_empty(), "{hidden}: {said}");
        assert_eq!(sample.warnings("A::run"), "", "{hidden}");
    }
}

#[test]
fn a_module_or_a_binary_does_not_hide_another_crate() {
    let root = format!("{MANIFEST}[dependencies]\nring = {{ path = 'ring' }}");
    let buffer = "struct Buf; impl Buf { fn push(&self) {} } impl Drop for Buf { fn drop(&mut self) {} }";
    let sample = Sample::new(&[
        ("Cargo.toml", &root),
        ("src/lib.rs", &format!("mod mock {{ mod ring {{ {buffer} fn only_here() {{}} }} }}")),
        ("src/bin/ring.rs", "fn run() {}"),
        ("ring/Cargo.toml", &manifest("ring", "")),
        ("ring/src/lib.rs", &format!("{buffer} fn run() {{}} fn only_there() {{}}")),
    ]);
    sample.assert_ambiguous("ring::Buf::push", &["::ring::Buf::push", "sim::mock::ring::Buf::push"]);
    sample.assert_ambiguous(
        "ring::Buf::drop",
        &["<::ring::Buf as Drop>::drop", "<sim::mock::ring::Buf as Drop>::drop"],
    );
    sample.assert_ambiguous("ring::run", &["::ring::run", "ring[bin]::run"]);
    sample.assert_names("ring::only_here", &["sim::mock::ring::only_here"]);
    sample.assert_names("ring::only_there", &["ring::only_there"]);
}

#[test]
fn a_types_method_is_that_of_all_its_instances() {
    let sample = Sample::library(
        "struct V<T = u32>(T); type V8 = V<u8>;
         impl V<u16> { fn split(&self) {} fn aliased(&self) {} fn mixed(&self) {} fn plain(&self) {} }
         mod other { impl crate::V<u8> { fn split(&self) {} } }
         impl V8 { fn aliased(&self) {} }
         impl V { fn plain(&self) {} }
         impl Mix for V<u8> { fn mixed(&self) {} }
         trait Reset { fn reset(&self) {} } impl Reset for V<u8> { fn reset(&self) {} } impl Reset for V<u16> {}
         impl<T> V<T> { fn len(&self) {} } impl<U: Copy> Len for V<U> { fn len(&self) {} }",
    );
    for name in ["V::split", "sim::V::split"] {
        sample.assert_names(name, &["sim::V<u16>::split", "sim::other::V<u8>::split"]);
    }
    sample.assert_names("sim::V::aliased", &["sim::V<u16>::aliased", "sim::V8::aliased"]);
    sample.assert_names("V<u8>::aliased", &["sim::V8::aliased"]);
    sample.assert_names("sim::V::plain", &["sim::V<u16>::plain", "sim::V::plain[own]"]);
    sample.assert_ambiguous("sim::V::mixed", &["<sim::V as Mix>::mixed", "sim::V<u16>::mixed"]);
    for name in ["V::reset", "<sim::V as Reset>::reset"] {
        sample.assert_ambiguous(name, &["<Self as sim::Reset>::reset", "<sim::V<u8> as Reset>::reset"]);
    }
    sample.assert_names("V::len", &["sim::V::len"]);
}

#[test]
fn what_a_use_puts_in_a_functions_place_is_watched_with_it() {
    let sample = Sample::library(
        "mod real { fn now() {} fn fast() {} fn all() {} struct Clock; impl Clock { fn tick(&self) {} } }
         #[cfg(test)] fn now() {} #[cfg(not(test))] use real::{now, Clock};
         #[cfg(test)] struct Clock; #[cfg(test)] impl Clock { fn tick(&self) {} }
         cfg_if! { if #[cfg(unix)] { use self::real::fast as sum; } else { fn sum() {} } }
         mod globbed { #[cfg(test)] fn all() {} #[cfg(not(test))] use super::real::*; }
         #[cfg(test)] fn sleep() {} #[cfg(not(test))] use std::thread::sleep;
         #[cfg(unix)] mod parse { fn parse() {} } #[cfg(unix)] use parse::parse;",
    );
    sample.assert_names("sim::now", &["sim::now[own]", "sim::real::now"]);
    sample.assert_names("sim::Clock::tick", &["sim::Clock::tick[own]", "sim::real::Clock::tick"]);
    sample.assert_names("sum", &["sim::sum[own]", "sim::real::fast"]);
    sample.assert_names("globbed::all", &["sim::globbed::all[own]", "sim::real::all"]);
    assert!(sample.warnings("sim::sleep").contains("`std::thread::sleep`"));
    assert_eq!(sample.warnings("sim::sleep[own]"), "");
    sample.assert_names("parse", &["sim::parse::parse"]);
}

#[test]
fn a_library_and_a_binary_with_one_name_are_told_apart() {
    let sample = Sample::new(&[
        ("src/lib.rs", "mod shared; fn run() {} fn step() {} mod cli { fn start() {} } pub use cli::start;"),
        ("src/main.rs", "mod shared; use sim::step; fn run() {} fn start() {} fn serve() {}"),
        ("src/shared.rs", "fn both() {}"),
        ("tests/sim.rs", "#[test] fn step() {}"),
    ]);
    sample.assert_ambiguous("sim::run", &["sim[bin]::run", "sim[lib]::run"]);
    sample.assert_names("sim::start", &["sim::start[own]", "sim::cli::start"]);
    sample.assert_names("sim::step", &["sim::step"]);
    sample.assert_names("both", &["sim::shared::both"]);
    sample.assert_names("sim[bin]::serve", &["sim::serve"]);
    sample.assert_refuses("sim[lib]::serve", &["has no function"]);
    for function in sample.all() {
        sample.assert_names(&function.path, &[&function.path]);
    }
}

#[test]
fn a_public_path_leads_where_it_does_in_rust() {
    let root = format!("{MANIFEST}[dependencies]\nfx = {{ path = 'fx' }}");
    let source = "
        mod dsp { mod simd { fn mix() {} fn pan() {} } pub use simd::mix; pub use self::simd::*; }
        mod reference { mod dsp { fn mix() {} fn pan() {} } }
        mod imp { fn render_fast() {} } pub use imp::render_fast as render; pub use fx::blur;
        macro_rules! make { ($f:ident) => { fn $f() {} } } make!(made);
        mod text { fn render() {} fn blur() {} fn made() {} }
        struct Gain; mod ui { struct Gain; impl Gain { fn draw(&self) {} } }";
    let sample = Sample::new(&[
        ("Cargo.toml", &root),
        ("src/lib.rs", source),
        ("fx/Cargo.toml", &manifest("fx", "")),
        ("fx/src/lib.rs", "fn blur() {}"),
    ]);
    sample.assert_names("sim::dsp::mix", &["sim::dsp::simd::mix"]);
    sample.assert_names("sim::dsp::pan", &["sim::dsp::simd::pan"]);
    sample.assert_ambiguous("dsp::mix", &["sim::dsp::simd::mix", "sim::reference::dsp::mix"]);
    sample.assert_names("sim::render", &["sim::imp::render_fast"]);
    sample.assert_ambiguous("sim::blur", &["fx::blur", "sim::text::blur"]);
    assert!(sample.warnings("sim::made").contains("`make!`"));
    sample.assert_refuses("sim::Gain::draw", &["has no function", "`sim::ui::Gain::draw`"]);
}

#[test]
fn a_types_own_method_hides_only_what_it_always_hides() {
    let sample = Sample::library(
        "trait Node { fn process(&self); } struct Gain; impl Node for Gain { fn process(&self) {} }
         mod graph { struct Node; impl Node { fn process(&self) {} } }
         struct Voice; #[cfg(test)] impl Voice { fn tick(&self) {} } impl Tick for Voice { fn tick(&self) {} }
         trait Fx { fn apply(&self); } impl Fx for &dyn Fx { fn apply(&self) {} }
         fn host() { pass! { impl Fx for Gain { fn apply(&self) {} } } }",
    );
    sample.assert_refuses("Node::process", &["any of 2", "sim::Node::process", "sim::graph::Node::process"]);
    sample.assert_names("sim::Node::process", &["<sim::Gain as Node>::process"]);
    sample.assert_ambiguous("sim::Voice::tick", &["<sim::Voice as Tick>::tick", "sim::Voice::tick[own]"]);
    sample
        .assert_names("Fx::apply", &["sim::<impl Fx for &dyn Fx>::apply", "<sim::host::Gain as Fx>::apply"]);
}

#[test]
fn a_cfg_alternative_that_cannot_be_read_gets_a_warning() {
    let sample = Sample::library(
        "mod a { #[cfg(test)] fn step() {} fn always() {} #[cfg(not(test))] include!(concat!(\"b\", \".rs\")); }
         macro_rules! real { ($f:ident) => { fn $f() {} } }
         struct S; impl S { #[cfg(test)] fn run() {} #[cfg(not(test))] real!(run); }
         macro_rules! module { ($name:ident) => { mod $name; } }",
    );
    assert!(sample.warnings("sim::a::step").contains("an `include!`"));
    assert!(sample.warnings("sim::S::run").contains("`real!`"));
    assert_eq!(sample.warnings("always"), "");
    sample.assert_refuses("absent", &["`mod $name;`"]);
}

#[cfg(unix)]
#[test]
fn a_path_that_leaves_a_linked_folder_leads_to_the_real_file() {
    let sample = Sample::new(&[
        ("src/lib.rs", "#[path = \"link/../beside.rs\"] mod beside;"),
        ("shared/inner/empty.rs", ""),
        ("shared/beside.rs", "fn step() {}"),
    ]);
    let folder = sample.folder.path();
    std::os::unix::fs::symlink(folder.join("shared/inner"), folder.join("src/link")).unwrap();
    assert_eq!(
        sample.resolve("step").unwrap()[0].file,
        crate::support::files::real_path(folder.join("shared/beside.rs")).unwrap()
    );
}
