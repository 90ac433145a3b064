//! An ordinary test, under which `zeroalloc.toml` watches the solver.

use solver::Solver;

#[test]
#[ignore = "needs a GPU"]
fn both_kinds_of_step_can_alternate() {
    let mut solver = Solver::new().unwrap();
    for _ in 0..50 {
        solver.step_with_residual().unwrap();
        solver.step_on_a_copy().unwrap();
    }
}
