//! Rust source for one entry, and the way back from it to the file that the user wrote.

mod adapt;
mod discards;
mod file_paths;
mod own_module;
pub mod program;
mod variable_uses;

use crate::suite::{EntrySource, generated};
use adapt::{Adapted, Adapter, Role};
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
    /// `folder` is what relative paths in `include!`, its kin and `#[path]` start from.
    pub fn new(number: usize, code: &Code, placement: Placement, folder: &Path) -> Result<Self, Problem> {
        let checks_result = code.returns.is_none();
        let mut adapter = Adapter::new(folder, checks_result);
        let has_own_module = match (&code.prelude, placement) {
            (Some(prelude), Placement::Inside) => own_module::is_needed(prelude)?,
            _ => false,
        };
        let relocated = |snippet: &Snippet| {
            if has_own_module { own_module::relocate(snippet) } else { Ok(snippet.clone()) }
        };
        let prelude =
            code.prelude.as_ref().map(|snippet| adapter.prelude(&relocated(snippet)?)).transpose()?;
        let mut adapt = |snippet: &Snippet, role| adapter.code(&relocated(snippet)?, role);
        let mut optional = |snippet: &Option<Snippet>, role| {
            snippet.as_ref().map(|snippet| adapt(snippet, role)).transpose()
        };
        let setup = optional(&code.setup, Role::Preparation)?;
        let each = optional(&code.each, Role::Preparation)?;
        let verify = optional(&code.verify, Role::Verify)?;
        let (call, args) = match &code.call {
            Call::Expression(expression) => (adapt(expression, Role::Call)?, None),
            Call::Function { function, args } => {
                let args: Result<Vec<_>, _> = args.iter().map(|arg| adapt(arg, Role::Argument)).collect();
                (adapt(function, Role::Argument)?, Some(args?))
            }
        };
        let awaits = [&setup, &each, &verify]
            .into_iter()
            .flatten()
            .chain([&call])
            .chain(args.iter().flatten())
            .any(|snippet| snippet.awaits);

        let mut source = Self { call: call.snippet.span(), ..Self::default() };
        let closing = source.open_function(number, prelude.as_ref(), placement, has_own_module)?;
        source.line(&format!("use {HARNESS}::driver::Propagate as _;"));
        source.start_runtime(code, awaits);
        source.statements(setup.as_ref());
        source.line("let mut __zeroalloc_begun = 0;");
        source.line(&format!("while let {HARNESS}::driver::Some(iteration) ="));
        source.line("__zeroalloc_session.next_call(&mut __zeroalloc_begun) {");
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
        source.line("} } }");
        source.line(&format!("{HARNESS}::driver::inspect::demand_statements_done();"));
        source.line("__zeroalloc_session.finish()");
        source.line(if awaits { "}) }" } else { "}" });
        source.line(closing);
        Ok(source)
    }

    /// Writes the prelude and the head of the entry's function. Returns what must follow the function.
    fn open_function(
        &mut self,
        number: usize,
        prelude: Option<&Snippet>,
        placement: Placement,
        has_own_module: bool,
    ) -> Result<&'static str, Problem> {
        let name = generated::function(number);
        let signature = format!(
            "pub fn {name}(__zeroalloc_session: &mut {HARNESS}::driver::Session) \
             -> {HARNESS}::driver::Flow<{HARNESS}::driver::Never> {{"
        );
        let method = format!("impl crate::{} {{ {signature}", generated::HOLDER);
        // A `no_std` module has no other way to it.
        let import_std = format!("use {HARNESS}::driver::std;");
        let (before, after, closing) = match (placement, prelude) {
            (Placement::Outside, _) => (String::new(), signature, ""),
            (Placement::Inside, Some(prelude)) if has_own_module => {
                let scopes = own_module::scopes(prelude)?;
                (format!("mod {name} {{"), format!("{import_std}\n{scopes}\n{method}"), "} }")
            }
            (Placement::Inside, _) => (method, import_std, "}"),
        };
        self.line(&before);
        if let Some(prelude) = prelude {
            self.snippet(prelude);
        }
        self.line(&after);
        Ok(closing)
    }

    fn start_runtime(&mut self, code: &Code, awaits: bool) {
        match &code.runtime {
            Some(runtime) => {
                let Runtime::Tokio = runtime.value;
                let start = self.text.len();
                let builder = "::tokio::runtime::Builder::new_current_thread()";
                self.line(&format!("let __zeroalloc_runtime = {builder}.enable_all().build()?;"));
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
