//! Rust source for one entry, and the way back from it to the file that the user wrote.

mod adapt;
pub mod program;

use crate::suite::{EntrySource, generated};
use adapt::Adapted;
use std::fmt::Write;
use std::path::Path;
use zeroalloc_config::{Call, Code, Problem, Runtime, Snippet};

/// How generated code reaches the harness, from any module and in any edition.
const HARNESS: &str = "crate::__zeroalloc";

/// Where an entry's code is compiled.
#[derive(Clone, Copy, PartialEq)]
pub enum Placement {
    /// As a module of the harness binary, which depends on the package.
    Outside,
    /// At the end of one of the package's own modules.
    Inside,
}

impl EntrySource {
    /// `folder` is what relative paths in `include!` and its kin start from.
    pub fn new(number: usize, code: &Code, placement: Placement, folder: &Path) -> Result<Self, Problem> {
        let statements = |snippet: &Option<Snippet>| {
            snippet.as_ref().map(|snippet| adapt::statements(snippet, folder)).transpose()
        };
        let (setup, each, verify) =
            (statements(&code.setup)?, statements(&code.each)?, statements(&code.verify)?);
        let prelude = code.prelude.as_ref().map(|snippet| adapt::items(snippet, folder)).transpose()?;
        let checks_result = code.returns.is_none();
        let (call, args) = match &code.call {
            Call::Expression(expression) => (adapt::call(expression, checks_result, folder)?, None),
            Call::Function { function, args } => {
                let args =
                    args.iter().map(|arg| adapt::statements(arg, folder)).collect::<Result<Vec<_>, _>>()?;
                (adapt::statements(function, folder)?, Some(args))
            }
        };
        let awaits = [&setup, &each, &verify]
            .into_iter()
            .flatten()
            .chain([&call])
            .chain(args.iter().flatten())
            .any(|snippet| snippet.awaits);

        let mut source = Self { call: call.snippet.span(), ..Self::default() };
        let signature = format!(
            "pub fn {}(__zeroalloc_session: &mut {HARNESS}::driver::Session) -> {HARNESS}::driver::Flow<{HARNESS}::driver::Never> {{",
            generated::function(number)
        );
        if placement == Placement::Inside {
            source.line(&format!("impl crate::{} {{ {signature}", generated::HOLDER));
        }
        if let Some(prelude) = &prelude {
            source.snippet(prelude);
        }
        source.line(&match placement {
            // A `no_std` module has no other way to it.
            Placement::Inside => format!("use {HARNESS}::driver::std;"),
            Placement::Outside => signature,
        });
        source.line(&format!("use {HARNESS}::driver::Propagate as _;"));
        source.start_runtime(code, awaits);
        source.statements(setup.as_ref());
        source.line("let mut __zeroalloc_begun = 0;");
        source.line(&format!(
            "while let {HARNESS}::driver::Some(iteration) = __zeroalloc_session.next_call(&mut __zeroalloc_begun) {{"
        ));
        source.statements(each.as_ref());
        source.call(number, &call, args.as_deref());
        if checks_result {
            source.line(&format!("{HARNESS}::demand_work_done!(result);"));
        }
        if let Some(verify) = &verify {
            source.line(&format!("{HARNESS}::driver::inspect::verify("));
            source.expression(verify);
            source.line(");");
        }
        source.line("} } }\n__zeroalloc_session.finish()");
        source.line(if awaits { "}) }" } else { "}" });
        if placement == Placement::Inside {
            source.line("}");
        }
        Ok(source)
    }

    fn start_runtime(&mut self, code: &Code, awaits: bool) {
        match &code.runtime {
            Some(runtime) => {
                let Runtime::Tokio = runtime.value;
                let start = self.text.len();
                self.line("let __zeroalloc_runtime = ::tokio::runtime::Builder::new_current_thread().enable_all().build()?;");
                self.keys.push((start..self.text.len(), runtime.span.clone()));
                self.line(if awaits {
                    "__zeroalloc_runtime.block_on(async {"
                } else {
                    "let __zeroalloc_context = __zeroalloc_runtime.enter();"
                });
            }
            None if awaits => self.line(&format!("{HARNESS}::driver::block_on(async {{")),
            None => {}
        }
    }

    /// Opens a `match` on the result, which keeps the arguments' temporaries alive for it to borrow.
    fn call(&mut self, number: usize, call: &Adapted, args: Option<&[Adapted]>) {
        let is_async = call.awaits && args.is_none();
        let mut window = format!(
            "{HARNESS}::{}!(__zeroalloc_call, {}, {number}",
            if is_async { "async_window" } else { "window" },
            generated::window(number)
        );
        for index in 0..args.map_or(0, <[_]>::len) {
            let _ = write!(window, ", __zeroalloc_{index}: A{index}");
        }
        self.line(&format!("{window});\nmatch __zeroalloc_call(__zeroalloc_session,"));
        if let Some(args) = args {
            for value in std::iter::once(call).chain(args) {
                self.expression(value);
                self.line(",");
            }
            self.line(")");
        } else {
            self.line(&format!("{} {{ {HARNESS}::driver::flow(", if is_async { "async" } else { "||" }));
            self.expression(call);
            self.line(if is_async { ") }).await?" } else { ") })?" });
        }
        self.line("{ mut result => {");
    }

    fn statements(&mut self, statements: Option<&Adapted>) {
        if let Some(statements) = statements {
            self.snippet(&statements.snippet);
            self.line(";");
        }
    }

    fn expression(&mut self, expression: &Adapted) {
        let (open, close) = if expression.is_expression { ("", "") } else { ("{", "}") };
        self.line(open);
        self.snippet(&expression.snippet);
        self.line(close);
    }

    fn snippet(&mut self, snippet: &Snippet) {
        self.snippets.push((self.text.len()..self.text.len() + snippet.text().len(), snippet.clone()));
        self.line(snippet.text());
    }

    fn line(&mut self, line: &str) {
        if !line.is_empty() {
            self.text += line;
            self.text += "\n";
        }
    }
}
