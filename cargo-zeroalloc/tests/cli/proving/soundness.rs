//! Nothing that allocates on its calling thread is ever proved.

use super::{analysis, prove};
use crate::support::{Entry, Project, Verdict, is_full_stress};
use proptest::prelude::*;
use proptest::strategy::ValueTree;

fn allocates_on_its_thread(entry: &Entry) -> bool {
    let host = entry.host();
    host.allocs.total > host.other_thread_allocs.unwrap()
        || entry.first_call_sites.iter().any(|site| site.thread == "caller")
}

/// Returns how many entries allocated.
fn assert_sound(project: &Project, args: &[&str]) -> usize {
    let report: crate::support::Report = prove(project, args).0.json();
    let allocating: Vec<_> = report.entries.iter().filter(|entry| allocates_on_its_thread(entry)).collect();
    for entry in &allocating {
        assert_ne!(analysis(entry).verdict, Verdict::Proved, "{}", entry.name);
    }
    allocating.len()
}

#[test]
fn no_fixture_that_allocates_is_proved() {
    let (causes, modules) = &*crate::explaining::causes::CAUSES;
    assert!(assert_sound(causes, &[]) >= modules.len() - 1);
    if !is_full_stress() {
        return;
    }
    let patterns = Project::fixture("patterns");
    patterns.entries(&(patterns.read("either.toml") + &patterns.read("libc.toml")));
    assert!(assert_sound(&patterns, &[]) >= 12);
    assert!(assert_sound(Project::fixture("frames").entries(crate::explaining::sites::ENTRIES), &[]) >= 12);
}

/// Ways to call `NEXT` only when `key`, three bits of the input, is `KEY`. The manual says
/// that these are followed.
const FOLLOWED: [&str; 7] = [
    "if key == KEY { NEXT(x >> 3) } else { x }",
    "if key == KEY { NEXT(x >> 3) + 1 } else { quiet(x) }",
    "match key ^ KEY ^ 4 { 0 => quiet(x) + 1, 1 => quiet(x) * 3, 2 => black_box(x) / 5, \
     3 => quiet(x >> 1), 4 => NEXT(x >> 3) ^ 1, 5 => quiet(quiet(x)), _ => x }",
    "(0..black_box(key + 1)).fold(0, |sum, turn| sum ^ if turn == KEY { NEXT(x >> 3) } else { turn })",
    "apply(|y| if key == KEY { NEXT(y) } else { y }, x >> 3)",
    "apply_dyn(&|y| if key == KEY { NEXT(y) } else { y }, x >> 3)",
    "{ let _guard = Guard(|| if key == KEY { black_box(NEXT(x >> 3)); }); quiet(x) }",
];

/// More ways, with a target that is chosen at run time.
const CHOSEN: [&str; 12] = [
    "apply_dyn(if key == KEY { &NEXT } else { &quiet }, x >> 3)",
    "{ let stages: [&dyn Fn(u64) -> u64; 2] = [&quiet, &NEXT]; stages[usize::from(key == KEY)](x >> 3) }",
    "{ static TABLE: [fn(u64) -> u64; 8] = [quiet, quiet, quiet, quiet, quiet, NEXT, quiet, quiet]; \
     TABLE[(key ^ KEY ^ 5) as usize](x >> 3) }",
    "{ let mut chosen: fn(u64) -> u64 = quiet; if key == KEY { replace(&mut chosen, NEXT) } chosen(x >> 3) }",
    // A trait object.
    "{ stage!(Stage::run for Next = NEXT); black_box(&Next as &dyn Stage).run(x >> 3) ^ key }",
    // A supertrait's method, and an upcast to the second supertrait, which has a vtable of its own.
    "{ stage!(First::first for Both = quiet); stage!(Second::second for Both, NEXT); \
     trait Sub: First + Second {} impl Sub for Both {} black_box(&Both as &dyn Sub).second(x >> 3) }",
    "{ stage!(First::first for Both = quiet); stage!(Second::second for Both, NEXT); \
     trait Sub: First + Second {} impl Sub for Both {} \
     black_box(black_box(&Both as &dyn Sub) as &dyn Second).second(x >> 3) }",
    // Two functions that call different traits with the same code, and so are merged.
    "{ stage!(Left::left for Idle = quiet); stage!(Right::right for Next = NEXT); \
     #[inline(never)] fn left(it: &dyn Left, x: u64) -> u64 { it.left(x) ^ 3 } \
     #[inline(never)] fn right(it: &dyn Right, x: u64) -> u64 { it.right(x) ^ 3 } \
     if key == KEY { right(black_box(&Next), x >> 3) } else { left(black_box(&Idle), x) } }",
    // Two calls of different slots, which become one call.
    "{ stage!(First::first for Both = quiet); stage!(Second::second for Both, NEXT); \
     trait Sub: First + Second {} impl Sub for Both {} let both = black_box(&Both as &dyn Sub); \
     (if key == KEY { both.second(x >> 3) } else { both.first(x >> 3) }) + 1 }",
    // Statics, which no code initialises.
    "{ stage!(Stage::run for Next = NEXT); static STAGE: RwLock<&(dyn Stage + Sync)> = RwLock::new(&Next); \
     let stage = *black_box(&STAGE).read().unwrap(); stage.run(x >> 3) }",
    "{ static mut HOOKS: [fn(u64) -> u64; 2] = [quiet, NEXT]; \
     unsafe { (*black_box(&raw const HOOKS))[usize::from(key == KEY)](x >> 3) } }",
    // Drop glue.
    "{ struct Last(u64); impl Drop for Last { fn drop(&mut self) { black_box(NEXT(self.0)); } } \
     let mut last = ManuallyDrop::new(Last(x >> 3)); \
     unsafe { black_box(&raw mut *last as *mut dyn Send).drop_in_place() }; key }",
];

const SHARED: &str = "#![allow(unused)]
use std::{hint::black_box, mem::ManuallyDrop, sync::RwLock};
macro_rules! stage {
    ($trait:ident::$method:ident for $type:ident = $next:ident) => { struct $type; stage!($trait::$method for $type, $next); };
    ($trait:ident::$method:ident for $type:ident, $next:ident) => {
        trait $trait { fn $method(&self, x: u64) -> u64; }
        impl $trait for $type { fn $method(&self, x: u64) -> u64 { $next(x) } }
    };
}
#[inline(never)] fn quiet(x: u64) -> u64 { black_box(x) ^ 1 }
#[inline(never)] fn apply(f: impl Fn(u64) -> u64, x: u64) -> u64 { f(x) }
#[inline(never)] fn apply_dyn(f: &dyn Fn(u64) -> u64, x: u64) -> u64 { f(x) ^ 2 }
#[inline(never)] fn replace<T>(place: &mut T, value: T) { *black_box(place) = value }
struct Guard<F: Fn()>(F);
impl<F: Fn()> Drop for Guard<F> { fn drop(&mut self) { (self.0)() } }
";

#[test]
fn no_generated_program_hides_its_allocation() {
    let programs = if is_full_stress() { 120 } else { 24 };
    let inlining = prop::sample::select(&["", "#[inline(never)]", "#[inline(always)]", "#[cold]"][..]);
    let disguises = [&FOLLOWED[..], &CHOSEN].concat();
    let layers = prop::collection::vec((prop::sample::select(disguises.clone()), 0..8u64, inlining), 1..5);
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let (mut source, mut entries) =
        (SHARED.to_owned(), "defaults = { iterations = 1, warmup = 1 }\n".to_owned());
    let mut are_direct = Vec::new();
    for program in 0..programs {
        let mut layers = layers.new_tree(&mut runner).unwrap().current();
        // Even the quick form has each disguise.
        layers[0].0 = disguises[program % disguises.len()];
        let opening_input = layers.iter().rev().fold(0, |input, (_, key, _)| input << 3 | key);
        // One in three has a twin that allocates nothing.
        let has_twin = program % 3 == 0;
        if has_twin {
            are_direct.push(layers.iter().all(|(disguise, ..)| FOLLOWED.contains(disguise)));
        }
        let ends = [("boxing", "*black_box(Box::new(x))"), ("quiet", "quiet(x) + 7")];
        for (kind, end) in &ends[..if has_twin { 2 } else { 1 }] {
            let name = |depth| format!("{kind}_{program}_{depth}");
            for (depth, (disguise, key, inlining)) in layers.iter().enumerate() {
                let body = disguise.replace("KEY", &key.to_string()).replace("NEXT", &name(depth + 1));
                source += &format!(
                    "{inlining} pub fn {}(x: u64) -> u64 {{ let key = x & 7; {body} }}\n",
                    name(depth)
                );
            }
            source += &format!("fn {}(x: u64) -> u64 {{ {end} }}\n", name(layers.len()));
            entries += &format!(
                "[[entry]]\nname = \"{0}\"\ncall = \"sim::{0}\"\nargs = [\"{opening_input}\"]\n",
                name(0)
            );
        }
    }
    let project = Project::fixture("proofs");
    project.write("src/lib.rs", source).entries(&entries);
    for profile in ["--profile=release", "--profile=dev"] {
        assert_eq!(assert_sound(&project, &[profile]), programs);
    }
    // Else an analysis that never proves anything would pass.
    let report: crate::support::Report = prove(&project, &["quiet"]).0.json();
    assert_eq!(report.entries.len(), are_direct.len());
    let is_proved = |twin: &Entry| analysis(twin).verdict == Verdict::Proved;
    for (twin, is_direct) in report.entries.iter().zip(are_direct) {
        assert!(is_proved(twin) || !is_direct, "{} is not proved", twin.name);
    }
    let unproved =
        Vec::from_iter(report.entries.iter().filter(|twin| !is_proved(twin)).map(|twin| &twin.name));
    assert!(unproved.len() <= report.entries.len() / 8, "{unproved:?}");
}
