//! Paths in a prelude mean what they would in a file beside `zeroalloc.toml`.

use crate::support::{Project, Status, manifest};

const LIBRARY: &str = "
#![no_std]
const OUTER: u32 = 100;
pub mod host {
    const SHARED: u32 = 5;
    fn private() -> u32 { 9 }
}
pub fn checked(n: u32) -> Result<u32, ()> { if n > 0 { Ok(n) } else { Err(()) } }
pub struct Engine(u32);
impl Engine { pub fn tick(&mut self) -> u32 { self.0 += 1; self.0 } }
#[cfg(test)]
mod tests {}
";

const ENTRIES: &str = r#"
[defaults]
iterations = 2

[[entry]]
name = "path"
prelude = '''
    #[path = "tests/common/mod.rs"] mod plain;
    #[cfg_attr(all(), allow(unused), cfg_attr(all(), path = "tests/common/mod.rs"))]
    pub(crate) mod conditional;
    mod tests { #[path = "common/mod.rs"] pub mod nested; }
    #[path = "tests"] mod renamed { pub mod common; }
'''
call = "plain::input() + conditional::input() + tests::nested::input() + renamed::common::input()"
verify = "result == 28"

[[entry]]
name = "include"
prelude = 'include!("tests/common/mod.rs");'
call = "input()"
verify = "result == 7"

[[entry]]
name = "super"
prelude = "const N: u32 = 1; mod m { use super::*; pub fn f() -> u32 { N } }"
call = "m::f()"
verify = "result == 1"

[[entry]]
name = "path in a module"
module = "crate"
prelude = '#[path = "tests/common/mod.rs"] mod common;'
call = "{ checked(1); common::input() }"
verify = "result == 7"

[[entry]]
name = "include in a module"
module = "crate"
prelude = 'include!("tests/common/mod.rs");'
call = "input() + OUTER"
verify = "result == 107"

# In `m`, `SHARED` is the host's, as it is where the prelude has no such name. In `call` it is the prelude's.
[[entry]]
name = "super in a module"
module = "crate::host"
prelude = '''
    use core::cell::Cell;
    const N: u32 = 1;
    const SHARED: u32 = 6;
    struct Rig { field: u32 }
    mod m {
        use super::*;
        pub(super) fn all() -> [u32; 6] {
            let zero = Cell::new(0);
            [N, super::n::two(), SHARED, private(), super::super::OUTER, zero.get()]
        }
    }
    mod n { pub fn two() -> u32 { super::Rig { field: 2 }.field } }
'''
call = "(m::all(), [SHARED, self::SHARED, super::OUTER, private(), Rig { field: 3 }.field])"
verify = "result == ([1, 2, 5, 9, 100, 0], [6, 5, 100, 9, 3])"

# Two entries of one module have the same `impl`, as they do from a prelude in `[defaults]`.
[[entry]]
name = "shared impl"
module = "crate"
prelude = "impl Engine { fn fixture() -> Self { Engine(0) } }"
setup = "let mut engine = Engine::fixture();"
call = "engine.tick()"
verify = "result == iteration as u32 + 1"

[[entry]]
name = "shared impl again"
module = "crate"
prelude = "impl Engine { fn fixture() -> Self { Engine(0) } }"
setup = "let mut engine = Engine::fixture();"
call = "engine.tick() + 1"
verify = "result == iteration as u32 + 2"

[[entry]]
name = "only for tests"
module = "crate::tests"
call = "1 + iteration"
"#;

#[test]
fn paths_resolve_in_every_placement_and_edition() {
    for edition in ["2015", "2024"] {
        let project = Project::library(LIBRARY);
        project.write("Cargo.toml", manifest("sim").replace("2021", edition));
        project.write("tests/common/mod.rs", "pub fn input() -> u32 { 7 }").entries(ENTRIES);
        let report = project.check(&[]).exits(2);
        report.assert_error("only for tests", &["only under `cfg(test)`", "`test = true`"]);
        for entry in report.entries.iter().filter(|entry| entry.name != "only for tests") {
            assert_eq!(entry.status, Status::Pass, "{edition}, {}: {:?}", entry.name, entry.message);
        }
    }
}
