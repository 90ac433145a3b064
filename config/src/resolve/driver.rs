//! Whether snippets or a Cargo command drive an entry, and which keys go with each.

use super::build;
use super::code::WrittenCode;
use super::layers::Layers;
use crate::file::Table;
use crate::matrix::{Combination, Placeholders};
use crate::{Build, Driver, Located, Problem, Source, Span, Subcommand, run};

/// A driver that may still hold `$key`.
#[allow(clippy::large_enum_variant, reason = "there is one at a time")]
pub(super) enum WrittenDriver {
    Snippets(WrittenCode),
    Run {
        words: Vec<Located<String>>,
        span: Span,
        /// The layer that has `run`.
        layer: usize,
    },
}

impl WrittenDriver {
    /// The nearest entry with `call` or `run` decides. With neither, `watch` runs the default command.
    pub(super) fn new(layers: &Layers<'_>, source: &Source) -> Result<Self, Problem> {
        let entries = layers.entries();
        let deciding = entries.iter().position(|table| table.call.is_some() || table.run.is_some());
        let deciding = deciding.unwrap_or(entries.len() - 1);
        match (&entries[deciding].call, &entries[deciding].run) {
            (Some(call), Some(run)) => {
                return Err(Problem::at(&run.span, "an entry cannot have both `run` and `call`")
                    .label(&call.span, "")
                    .help("`run` starts tests, benchmarks or a program, and `call` a snippet; remove one"));
            }
            (Some(call), None) => {
                return Ok(Self::Snippets(WrittenCode::new(layers, call, deciding, source)));
            }
            (None, _) => {}
        }
        let run = layers.find(|table| &table.run);
        let Some(watch) = layers.get(|table| &table.watch) else {
            let span = run.map(|run| run.value.span.clone()).unwrap_or_default();
            return Err(Problem::at(&span, "`run` needs `watch`")
                .help("name the function whose calls count, such as `watch = \"Engine::process\"`"));
        };
        // Farther tables may have these keys for a `call` of their own, or for other entries.
        entries[..=deciding].iter().try_for_each(|table| check_has_no_snippet_keys(table))?;
        Ok(match run {
            Some(run) => {
                Self::Run { words: run::words(run.value)?, span: run.value.span.clone(), layer: run.layer }
            }
            None => {
                let test = Located { value: "test".to_owned(), span: watch.span.clone() };
                Self::Run { words: vec![test], span: watch.span.clone(), layer: 0 }
            }
        })
    }

    /// The size of the text that each combination gets a copy of.
    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Snippets(code) => code.snippets().iter().map(|snippet| snippet.text().len()).sum(),
            Self::Run { span, .. } => span.len(),
        }
    }

    pub(super) fn add_placeholders(&self, placeholders: &mut Placeholders) {
        match self {
            Self::Snippets(code) => {
                code.snippets().into_iter().for_each(|code| placeholders.add_snippet(code))
            }
            Self::Run { words, .. } => words.iter().for_each(|word| placeholders.add_text(&word.value)),
        }
    }

    /// The driver of one combination of the matrix, with its values filled in. It adds to `build` what only
    /// its kind of driver has.
    pub(super) fn resolve(
        &self,
        layers: &Layers<'_>,
        combination: &Combination<'_>,
        build: &mut Build,
    ) -> Result<Driver, Problem> {
        match self {
            Self::Snippets(code) => {
                build::place_snippets(build, layers)?;
                Ok(Driver::Snippets(code.resolve(combination)?))
            }
            Self::Run { words, span, layer } => {
                let words: Vec<_> = words.iter().map(|word| combination.fill_text(word)).collect();
                let (run, flags) = run::parse(&words, span)?;
                if run.subcommand == Subcommand::Bench && layers.get(|table| &table.profile).is_none() {
                    build.profile = "bench".to_owned();
                }
                build::apply_flags(build, layers, flags, *layer)?;
                Ok(Driver::Run(run))
            }
        }
    }
}

/// Refuses a key that only says how snippets are built or run, and which `run` would ignore.
fn check_has_no_snippet_keys(table: &Table) -> Result<(), Problem> {
    fn span<T>(key: &Option<Located<T>>) -> Option<&Span> {
        key.as_ref().map(|value| &value.span)
    }
    const SNIPPET: &str = "remove it, or drive the function with a `call` in place of `run`";
    let keys = [
        ("args", span(&table.args), "a program's arguments go in `run`, after `--`: `run = \"run -- ARGS\"`"),
        ("prelude", span(&table.prelude), SNIPPET),
        ("setup", span(&table.setup), SNIPPET),
        ("each", span(&table.each), SNIPPET),
        ("verify", span(&table.verify), SNIPPET),
        ("returns", span(&table.returns), SNIPPET),
        ("runtime", span(&table.runtime), SNIPPET),
        ("module", span(&table.module), "remove it: `watch` takes a path, and reaches private functions too"),
        ("bin", span(&table.bin), "write `run = \"run --bin NAME\"`, or `run = \"test --bin NAME\"`"),
        ("test", span(&table.test), "write `run = \"test --test NAME\"`, or `run = \"test --lib\"`"),
        ("bench", span(&table.bench), "write `run = \"bench --bench NAME\"`"),
        ("example", span(&table.example), "write `run = \"run --example NAME\"`"),
        (
            "dev-dependencies",
            span(&table.dev_dependencies),
            "remove it: tests, benchmarks and examples have their dev-dependencies, as under Cargo",
        ),
    ];
    match keys.into_iter().find_map(|(key, span, help)| Some((key, span?, help))) {
        Some((key, span, help)) => {
            let message = format!("`{key}` needs `call`, and this entry runs a Cargo command");
            Err(Problem::at(span, message).help(help))
        }
        None => Ok(()),
    }
}
