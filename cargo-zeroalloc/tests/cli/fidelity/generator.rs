//! Seeded programs in which the optimiser's decisions matter: an allocation is removed only if its helper
//! is inlined, and a branch only if its static has no writer.

use super::large_helper;
use crate::support::{Project, manifest, repository};
use fastrand::Rng;

pub const HOT_PATHS: usize = 3;
/// Each hot path has one to itself, unless start-up or another hot path calls that too.
const HELPERS: usize = HOT_PATHS;

/// Where the hot paths are, and where the entries call them from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Binary,
    Library,
    InsideLibrary,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Allocator {
    Default,
    System,
    Forwarding,
    /// It never calls `malloc`, and counts its own requests.
    Bump,
}

#[derive(Debug)]
pub struct Program {
    shape: Shape,
    profile: String,
    allocator: Allocator,
    /// The hot paths that allocate once start-up has set a static. No run sets it.
    pub guarded: Vec<String>,
    code: String,
}

impl Program {
    /// Consecutive seeds go through every combination of shape, LTO mode and level of optimisation.
    pub fn new(seed: usize) -> Self {
        let random = &mut Rng::with_seed(seed as u64);
        let shape = [Shape::Binary, Shape::Library, Shape::InsideLibrary][seed % 3];
        let lto = ["false", "'fat'", "'thin'", "'off'"][seed % 4];
        let level = ["3", "'s'", "2", "1", "'z'", "0"][seed / 12 % 6];
        let units = [1, 16][random.usize(..2)];
        // The optimiser removes most under the default allocator, so that one comes twice.
        let allocators = [
            Allocator::Default,
            Allocator::System,
            Allocator::Default,
            Allocator::Bump,
            Allocator::Forwarding,
        ];
        let mut program = Self {
            shape,
            profile: format!(
                "[profile.release]\nlto = {lto}\nopt-level = {level}\ncodegen-units = {units}\n"
            ),
            allocator: allocators[seed % allocators.len()],
            guarded: Vec::new(),
            code: String::new(),
        };
        program.add_helpers(random);
        program.add_hot_paths(random);
        program
    }

    /// Private helpers, some in a module of their own, and a start-up function that calls a few of them.
    fn add_helpers(&mut self, random: &mut Rng) {
        let mut start_up = String::new();
        for number in 0..HELPERS {
            let name = format!("helper_{number}");
            let helper = match random.u8(..4) {
                0 => format!("fn {name}(x: f32) -> Box<[f32; 2]> {{ Box::new([x, {number}.0]) }}\n"),
                _ => large_helper(&name, 6 + number),
            };
            self.code += &match random.u8(..4) {
                0 => format!("mod part_{number} {{ pub {helper} }}\nuse part_{number}::{name};\n"),
                // In a binary, `pub` exports nothing.
                1 if self.shape == Shape::Binary => format!("pub {helper}"),
                _ => helper,
            };
            if random.u8(..4) == 0 {
                start_up += &format!("black_box({name}(black_box(1.0)));");
            }
        }
        self.code += &format!(
            "use std::hint::black_box;
            use std::sync::atomic::{{AtomicBool, Ordering::Relaxed}};
            static VERBOSE: AtomicBool = AtomicBool::new(false);
            pub fn start_up(verbose: bool) {{ VERBOSE.store(verbose, Relaxed); {start_up} }}\n"
        );
    }

    fn add_hot_paths(&mut self, random: &mut Rng) {
        for number in 0..HOT_PATHS {
            let mut body = format!("let mut sum = helper_{number}(x).iter().sum::<f32>();");
            match random.u8(..6) {
                0 => body += "sum += vec![x, sum, 2.0].iter().sum::<f32>();",
                1 => body += &format!("sum += helper_{}(sum).iter().sum::<f32>();", random.usize(..HELPERS)),
                _ => {}
            }
            if random.bool() {
                body += "if VERBOSE.load(Relaxed) { black_box(format!(\"{x}\")); }";
                self.guarded.push(format!("hot_{number}"));
            }
            self.code += &format!("#[inline(never)] pub fn hot_{number}(x: f32) -> f32 {{ {body} sum }}\n");
        }
    }

    /// The allocator, and a function that says how many requests it has served without `malloc`.
    fn allocator_code(&self) -> String {
        let forwarding = "struct Forward;
            unsafe impl GlobalAlloc for Forward {
                unsafe fn alloc(&self, layout: Layout) -> *mut u8 { System.alloc(layout) }
                unsafe fn dealloc(&self, block: *mut u8, layout: Layout) { System.dealloc(block, layout) }
            }
            #[global_allocator] static HEAP: Forward = Forward;";
        let (declaration, requests) = match self.allocator {
            Allocator::Default => ("", "0"),
            Allocator::System => ("#[global_allocator] static HEAP: System = System;", "0"),
            Allocator::Forwarding => (forwarding, "0"),
            Allocator::Bump => (
                "mod bump; #[global_allocator] static HEAP: bump::Bump = bump::Bump::new();",
                "HEAP.requests()",
            ),
        };
        format!(
            "use std::alloc::{{GlobalAlloc, Layout, System}};
            {declaration}
            pub fn own_requests() -> usize {{ {requests} }}\n"
        )
    }

    /// Its binary takes the number of a hot path and how often to call it, and prints `own_requests`.
    pub fn write(&self) -> Project {
        let hot_paths = || (0..HOT_PATHS).map(|number| (number, format!("hot_{number}")));
        let arms: String = hot_paths().map(|(number, name)| format!("{number} => {name}(x),")).collect();
        let main = format!(
            "fn main() {{
                let words: Vec<usize> = std::env::args().skip(1).map(|word| word.parse().unwrap()).collect();
                start_up(words.len() > 2);
                for _ in 0..words[1] {{
                    let x = std::hint::black_box(0.5);
                    std::hint::black_box(match words[0] {{ {arms} _ => 0.0 }});
                }}
                print!(\"{{}}\", own_requests());
            }}"
        );
        let code = format!("{}{}", self.allocator_code(), self.code);
        let project = Project::empty();
        match self.shape {
            Shape::Binary => project.write("src/main.rs", code + &main),
            _ => project.write("src/lib.rs", code).write("src/main.rs", format!("use sim::*;\n{main}")),
        };
        let (keys, path) = match self.shape {
            Shape::Binary => ("", ""),
            Shape::Library => ("", "sim::"),
            Shape::InsideLibrary => ("module = 'crate'", ""),
        };
        let entry = |(_, name)| format!("[[entry]]\nname = '{name}'\ncall = '{path}{name}'\nargs = [0.5]\n");
        let entries: String = hot_paths().map(entry).collect();
        let bump = repository().join("cargo-zeroalloc/tests/fixtures/bump/src/lib.rs");
        project
            .write("Cargo.toml", manifest("sim") + &self.profile)
            .write("src/bump.rs", std::fs::read(bump).unwrap())
            .entries(&format!("[defaults]\nbudget = 'none'\niterations = 100\n{keys}\n{entries}"));
        project
    }
}
