//! Whether some code can get to a function by direct calls, which are all that the optimiser sees through.

use super::{Arguments, Callee, Image, Terminator, explore};
use std::collections::BTreeSet;

/// What a search makes of a function, by one of its names.
#[derive(Clone, Copy, PartialEq)]
pub enum Interest {
    Goal,
    Followed,
    /// It is known to lead to no goal.
    DeadEnd,
}

impl Image {
    /// Starts from the functions that hold these addresses. One of those that cannot be read may reach anything.
    pub fn may_reach(
        &self,
        starts: impl IntoIterator<Item = u64>,
        interest: impl Fn(&str) -> Interest,
    ) -> bool {
        let Ok(executable) = self.executable() else { return true };
        let start_of = |address| executable.function_at(address).map(|function| function.start);
        let starts: BTreeSet<_> = starts.into_iter().filter_map(start_of).collect();
        let (mut seen, mut unread) = (starts.clone(), Vec::from_iter(starts.iter().copied()));
        while let Some(function) = unread.pop() {
            let interests =
                Vec::from_iter(self.symbols().names_at(function).iter().map(|name| interest(name)));
            if interests.contains(&Interest::Goal) {
                return true;
            } else if interests.contains(&Interest::DeadEnd) {
                continue;
            }
            for block in explore(&executable, function, &Arguments::default(), &mut |_| true).values() {
                match &block.terminator {
                    Terminator::Unreadable(_) if starts.contains(&function) => return true,
                    // It may be a jump table, with more of the function behind it.
                    Terminator::Call(call)
                        if call.is_tail_call()
                            && call.callee == Callee::Unknown
                            && starts.contains(&function) =>
                    {
                        return true;
                    }
                    Terminator::Call(call) => {
                        let callees = call.targets().iter().filter_map(|target| start_of(target.address()?));
                        unread.extend(callees.filter(|&callee| seen.insert(callee)));
                    }
                    _ => {}
                }
            }
        }
        false
    }
}
