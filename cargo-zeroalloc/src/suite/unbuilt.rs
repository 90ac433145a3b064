//! Why an entry has no binary.

use crate::report::Fault;
use zeroalloc_config::{Problem, Source};

#[derive(Clone)]
pub enum Unbuilt {
    /// The entry does not fit this workspace.
    Rejected(Rejected),
    /// The workspace, or the harness, does not build.
    Failed(String),
    Skipped(String),
}

/// What is wrong with an entry as it is written.
#[derive(Clone, Default)]
pub struct Rejected {
    pub problems: Vec<Problem>,
    /// Text that has no place in the file, such as the linker's output.
    pub output: Option<String>,
}

impl From<Problem> for Rejected {
    fn from(problem: Problem) -> Self {
        Self { problems: vec![problem], output: None }
    }
}

impl Unbuilt {
    /// The whole explanation. `file` is the file of entries that the problems point into.
    pub fn message(&self, file: &Source) -> String {
        match self {
            Self::Failed(message) | Self::Skipped(message) => message.clone(),
            Self::Rejected(Rejected { problems, output }) => {
                let rendered: Vec<_> = problems.iter().map(|problem| problem.render(file)).collect();
                match output {
                    None => rendered.join("\n\n"),
                    Some(output) if rendered.is_empty() => output.clone(),
                    Some(output) => format!("{}\n{output}", rendered.join("\n\n")),
                }
            }
        }
    }

    /// The problems as a report holds them.
    pub fn faults(&self, file: &Source) -> Vec<Fault> {
        let Self::Rejected(rejected) = self else { return Vec::new() };
        let fault = |problem: &Problem| {
            let position = problem.places.first().map(|(span, _)| file.position(span.start));
            Fault {
                summary: problem.message.clone(),
                line: position.map(|position| position.line),
                column: position.map(|position| position.column),
                suggestion: problem.suggestion.clone(),
            }
        };
        rejected.problems.iter().map(fault).collect()
    }
}
