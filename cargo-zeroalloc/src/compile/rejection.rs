//! Says why an entry did not compile, in terms of the file that the user wrote.

use super::cfg_test::Sources;
use crate::compile::functions::Function;
use crate::compile::watching::BuiltPrograms;
use crate::compile::wrapper::expansions;
use crate::compile::wrapper::plan::Rejection;
use crate::project::{Mode, Subject};
use crate::suite::{EntrySource, Rejected, Unbuilt, generated};
use cargo_metadata::diagnostic::{Diagnostic, DiagnosticSpan};
use zeroalloc_config::{Call, Entry, Problem, Span};

const MOST_ERRORS: usize = 5;

const NEEDS_TOKIO: &str = "the package must depend on `tokio` with its `rt` feature; \
    for a dev-dependency, set `dev-dependencies = true`";
const TWO_COPIES: &str = "a dev-dependency that depends on this package has its own copy of it; \
    set `package` to that dev-dependency";
const PRIVATE: &str = "set `module` to the item's module (`module = \"crate::solver\"`, or `--module` beside \
                       `--call`) to measure private code";
const CONSUMED: &str =
    "the call runs many times: make a value that it consumes in `each` or `args`, not in `setup`";
const UNQUOTED: &str =
    "each of `args` is Rust code, so a string needs quotes of its own: `args = ['\"text\"']`";
const OWN_CRATE: &str = "this entry is compiled inside the crate: start the path with `crate::`";
const UNKNOWN_CRATE: &str =
    "snippets see the package and its dependencies; `dev-dependencies = true` adds those too";

const ONLY_IN_TESTS: &str =
    "it exists only under `cfg(test)`: set `test = true` to compile the entry in the unit-test build";

/// The wrapper's reason for leaving an entry out, as problems in the file of entries.
pub fn explain(rejection: &Rejection, entry: &Entry, subject: &Subject, source: &EntrySource) -> Unbuilt {
    let (module, module_span) = match &entry.build.module {
        Some(module) => (module.value.as_str(), &module.span),
        None => ("crate", &entry.span),
    };
    let rejected = match rejection {
        Rejection::Crate(said) | Rejection::Accident(said) => {
            return Unbuilt::Failed(explain_failure(&subject.settings.package, said));
        }
        Rejection::Diagnostics(errors) => {
            let shown = errors.iter().take(MOST_ERRORS);
            let mut problems: Vec<_> = shown.map(|error| translate(error, entry, subject, source)).collect();
            problems.dedup();
            Rejected { problems, output: None }
        }
        Rejection::Unplaced(said) => {
            let summary = "the build fails with this entry, and succeeds without it";
            Rejected {
                problems: vec![Problem::at(source.call_span(), summary)],
                output: Some(generated::without_generated_paths(said)),
            }
        }
        Rejection::UnknownModule { known } => unknown_module(module, module_span, known).into(),
        Rejection::DisabledModule => {
            let remedy = match subject.unit.mode() {
                Some(Mode::Plain | Mode::DevDependencies) => ", or set `test = true` if it needs `cfg(test)`",
                _ => "",
            };
            Problem::at(module_span, format!("module `{module}` is not part of this build"))
                .help(format!("a `cfg` leaves it out: turn on the `features` that it needs{remedy}"))
                .into()
        }
        Rejection::SharedFile => {
            Problem::at(module_span, format!("the file of module `{module}` is compiled as several modules"))
                .help("name a module that has a file to itself, such as this one's parent")
                .into()
        }
    };
    Unbuilt::Rejected(rejected)
}

/// `known` has the path of each of the crate's modules.
pub fn unknown_module(module: &str, span: &Span, known: &[String]) -> Problem {
    let mut known: Vec<_> = known.iter().map(String::as_str).collect();
    known.sort_by_key(|path| (path.matches("::").count(), *path));
    known.dedup();
    let wanted = format!("crate::{}", module.trim_start_matches("crate::"));
    Problem::at(span, format!("the crate has no module `{module}`"))
        .suggest(&wanted, "modules", &known)
        .help("for a module that a macro or `include!` writes, name its parent")
}

/// Why an entry with `run` cannot use the programs that were built for it, if it cannot.
pub fn of_programs(entry: &Entry, functions: &[Function], built: &BuiltPrograms) -> Option<Unbuilt> {
    let (run, watch) = (entry.run()?, entry.watch.as_ref()?);
    let errors = |function: &Function| Some((function.path.clone(), built.unwatched.get(&function.id)?));
    if let Some((path, errors)) = functions.iter().find_map(errors) {
        let problem = Problem::at(&watch.span, format!("`{path}` does not compile inside a window"))
            .help("its body must work as a closure's; watch a caller, or a function that it calls");
        return Some(Unbuilt::Rejected(Rejected { problems: vec![problem], output: Some(errors.clone()) }));
    }
    let problem = Problem::at(&run.span, format!("`cargo {run}` builds nothing to run"))
        .help("name a target, as in `test --lib`, or turn on the `features` that the targets require");
    built.programs.is_empty().then(|| Unbuilt::Rejected(problem.into()))
}

/// Says why the crate did not link into a harness, with any entry or none.
fn explain_failure(package: &str, said: &str) -> String {
    let remedy = if said.contains("duplicate lang item") && said.contains("`panic_impl`") {
        "\nhelp: the harness links `std`; put the `#[panic_handler]` behind a feature that the entry leaves off"
    } else {
        ""
    };
    format!("could not build package `{package}`\n{said}{remedy}")
}

fn mentions_two_copies(error: &Diagnostic) -> bool {
    let signs = ["multiple different versions of crate", "compiled multiple times"];
    error.children.iter().any(|note| signs.iter().any(|sign| note.message.contains(sign)))
}

/// Whether the error is about a name that only a unit-test build has.
fn misses_test_item(error: &Diagnostic, subject: &Subject) -> bool {
    const NOT_FOUND: [&str; 8] = ["E0405", "E0412", "E0422", "E0425", "E0432", "E0433", "E0531", "E0599"];
    let is_not_found = error.code.as_ref().is_some_and(|code| NOT_FOUND.contains(&code.code.as_str()));
    if !is_not_found || subject.unit.mode() == Some(Mode::UnitTests) {
        return false;
    }
    // rustc points at the condition of an item that a path names, even in another crate, but not a method's.
    let notes = error.children.iter().filter(|note| note.message.contains("configured out"));
    let mut lines = notes.flat_map(|note| &note.spans).flat_map(|span| &span.text);
    if lines.any(|line| line.text.contains("cfg(test)")) {
        return true;
    }
    let Some(name) = error.message.split('`').nth(1).and_then(|path| path.rsplit("::").next()) else {
        return false;
    };
    subject.unit.mode().is_some()
        && Sources::open(&subject.root_file).is_some_and(|sources| sources.gates_item(name))
}

fn translate(error: &Diagnostic, entry: &Entry, subject: &Subject, source: &EntrySource) -> Problem {
    let origin = |span: &DiagnosticSpan| -> Option<Span> {
        let mut in_entry =
            expansions(span).filter(|span| generated::entry_of_file(&span.file_name).is_some());
        in_entry.find_map(|span| source.origin(&(span.byte_start as usize..span.byte_end as usize)))
    };
    let code = error.code.as_ref().map(|code| format!(" [{}]", code.code)).unwrap_or_default();
    let mut problem = Problem::new(generated::without_generated_paths(&error.message) + &code);
    let mut spans: Vec<_> = error.spans.iter().collect();
    spans.sort_by_key(|span| !span.is_primary);
    for span in spans {
        let label = generated::without_generated_paths(span.label.as_deref().unwrap_or_default());
        match origin(span) {
            Some(place) => problem = problem.label(&place, label),
            None if span.is_primary => problem = problem.label(source.call_span(), label),
            None => {}
        }
    }
    for child in error.children.iter().filter(|child| !is_about_generated_code(child)) {
        let suggestions: Vec<_> = child
            .spans
            .iter()
            .filter_map(|span| span.suggested_replacement.as_deref())
            .map(str::trim)
            .filter(|text| !text.is_empty())
            .take(3)
            .collect();
        let place = child
            .spans
            .iter()
            .find(|span| span.is_primary && generated::entry_of_file(&span.file_name).is_none());
        let detail = match place {
            _ if !suggestions.is_empty() => format!(": `{}`", suggestions.join("`, `")),
            Some(span) => format!(" ({}:{})", span.file_name, span.line_start),
            None => String::new(),
        };
        problem = problem.help(generated::without_generated_paths(&format!("{}{detail}", child.message)));
    }
    match remedy(error, entry, subject, &problem) {
        Some(remedy) => problem.help(remedy),
        None => problem,
    }
}

fn is_about_generated_code(note: &Diagnostic) -> bool {
    let suggestions = note.spans.iter().filter_map(|span| span.suggested_replacement.as_ref());
    note.message.contains("originates in")
        || suggestions.chain([&note.message]).any(|text| text.contains("__zeroalloc"))
}

/// The key that usually cures this kind of error.
fn remedy(error: &Diagnostic, entry: &Entry, subject: &Subject, problem: &Problem) -> Option<&'static str> {
    let runtime = entry.code().and_then(|code| code.runtime.as_ref());
    let first_place = problem.places.first().map(|(place, _)| place);
    if runtime.is_some_and(|runtime| Some(&runtime.span) == first_place) {
        return Some(NEEDS_TOKIO);
    }
    if subject.unit.needs_cargo_test() && mentions_two_copies(error) {
        return Some(TWO_COPIES);
    }
    if misses_test_item(error, subject) {
        return Some(ONLY_IN_TESTS);
    }
    let is_inside = entry.build.module.is_some() || !subject.unit.has_dependents();
    let names_own_crate = error.message.contains(&format!("`{}`", subject.crate_name()));
    let is_whole_argument = || match entry.code().map(|code| &code.call) {
        Some(Call::Function { args, .. }) => {
            args.iter().any(|argument| error.message.contains(&format!("value `{}`", argument.text())))
        }
        _ => false,
    };
    match error.code.as_ref()?.code.as_str() {
        "E0432" | "E0433" if is_inside && names_own_crate => Some(OWN_CRATE),
        "E0603" | "E0616" | "E0624" | "E0451" => Some(PRIVATE),
        "E0425" if is_whole_argument() => Some(UNQUOTED),
        "E0382" => Some(CONSUMED),
        "E0432" | "E0433" if error.message.contains("crate") && !subject.unit.has_dev_dependencies() => {
            Some(UNKNOWN_CRATE)
        }
        _ => None,
    }
}
