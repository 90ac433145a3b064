//! From tables as written to entries: applies defaults, expands matrices and checks values.

mod code;

use crate::file::{File, Matrix, Table};
use crate::matrix::{self, MAX_ENTRIES};
use crate::{Build, Entry, Located, Problem, Source};
use code::WrittenCode;
use std::collections::BTreeMap;
use std::time::Duration;

const DEFAULT_WARMUP: u64 = 16;
const DEFAULT_ITERATIONS: u64 = 1000;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_TIMEOUT_SECONDS: f64 = 1e7;
const MAX_NAME_BYTES: usize = 1000;
const MAX_EXPANDED_BYTES: usize = 32 << 20;

/// An entry's table over the file's defaults.
#[derive(Clone, Copy)]
struct Layers<'a> {
    own: &'a Table,
    defaults: &'a Table,
}

impl<'a> Layers<'a> {
    fn get<T>(self, key: fn(&Table) -> &Option<T>) -> Option<&'a T> {
        key(self.own).as_ref().or(key(self.defaults).as_ref())
    }
}

pub(crate) fn entries(file: File, source: &Source) -> Result<Vec<Entry>, Problem> {
    if file.entry.is_empty() {
        return Err(Problem::at(&(0..0), format!("{} has no entries", source.name()))
            .help("add an `[[entry]]` table with a `name` and a `call`"));
    }
    let mut entries = Vec::new();
    let mut expanded_bytes = 0;
    for (index, table) in file.entry.iter().enumerate() {
        let layers = Layers { own: &table.value, defaults: &file.defaults };
        let required = |key: &str, value: &Option<Located<String>>| {
            value.clone().ok_or_else(|| {
                Problem::at(&table.span, format!("this entry has no `{key}`"))
                    .help("every entry needs a `name` and a `call`")
            })
        };
        let (name, call) = (required("name", &table.value.name)?, required("call", &table.value.call)?);
        let written = WrittenCode::new(layers, &call, source);

        let no_matrix = Matrix::new();
        let matrix = layers.get(|table| &table.matrix).unwrap_or(&no_matrix);
        if entries.len() == MAX_ENTRIES {
            return Err(matrix::too_many_entries(&name.span));
        }
        matrix::check_keys_used(matrix, &written.snippets(), &name)?;
        let combinations = matrix::combinations(matrix, MAX_ENTRIES - entries.len())?;
        if let Some(budgets) = &table.value.budgets {
            matrix::check_budgets_match(budgets, &combinations)?;
        }
        expanded_bytes +=
            combinations.len() * written.snippets().iter().map(|snippet| snippet.text().len()).sum::<usize>();
        if expanded_bytes > MAX_EXPANDED_BYTES {
            return Err(Problem::at(
                &name.span,
                format!(
                    "the file expands to more than the limit of {} MiB of code",
                    MAX_EXPANDED_BYTES >> 20
                ),
            )
            .help("use fewer matrix values, or move shared code into the crate"));
        }
        for combination in &combinations {
            let label = combination.label();
            let for_combination = layers
                .get(|table| &table.budgets)
                .map(|budgets| combination.budget(budgets))
                .transpose()?
                .flatten();
            entries.push(Entry {
                name: full_name(&name, label.as_deref())?,
                span: name.span.clone(),
                table: index,
                combination: label,
                code: written.resolve(combination),
                build: build(layers),
                env: env(layers)?,
                warmup: layers.get(|table| &table.warmup).map_or(DEFAULT_WARMUP, |count| count.0),
                iterations: iterations(layers)?,
                timeout: timeout(layers)?,
                threads: layers.get(|table| &table.threads).copied().unwrap_or_default(),
                allow: layers
                    .get(|table| &table.allow)
                    .iter()
                    .flat_map(|globs| globs.list())
                    .map(|glob| glob.value)
                    .collect(),
                budget: for_combination
                    .or(layers.get(|table| &table.budget).map(|budget| &budget.0))
                    .cloned()
                    .unwrap_or_default(),
            });
        }
    }
    check_unique(&entries)?;
    Ok(entries)
}

fn full_name(name: &Located<String>, label: Option<&str>) -> Result<String, Problem> {
    let full = label.map_or_else(|| name.value.clone(), |label| format!("{}[{label}]", name.value));
    if name.value.trim().is_empty() {
        Err(Problem::at(&name.span, "this name is empty").help("name the entry after what it measures"))
    } else if full.len() > MAX_NAME_BYTES {
        Err(Problem::at(
            &name.span,
            format!("this name, with its matrix values, is longer than the limit of {MAX_NAME_BYTES} bytes"),
        )
        .help("shorten it; a long matrix value can become a constant in `prelude`"))
    } else {
        Ok(full)
    }
}

fn check_unique(entries: &[Entry]) -> Result<(), Problem> {
    let mut seen = BTreeMap::new();
    for entry in entries {
        if let Some(first) = seen.insert(&entry.name, entry) {
            let problem = Problem::at(&entry.span, format!("duplicate entry name `{}`", entry.name));
            return Err(if first.table == entry.table {
                problem.help("remove the repeated value from the matrix")
            } else {
                problem.label(&first.span, "first used here").help("rename one of them")
            });
        }
    }
    Ok(())
}

fn build(layers: Layers<'_>) -> Build {
    let features = layers.get(|table| &table.features).map(|features| features.list()).unwrap_or_default();
    let split = |Located { value, span }: &Located<String>| -> Vec<_> {
        value
            .split([',', ' '])
            .filter(|name| !name.is_empty())
            .map(|name| Located { value: name.to_owned(), span: span.clone() })
            .collect()
    };
    Build {
        package: layers.get(|table| &table.package).cloned(),
        module: layers.get(|table| &table.module).cloned(),
        bin: layers.get(|table| &table.bin).cloned(),
        features: features.iter().flat_map(split).collect(),
        default_features: layers.get(|table| &table.default_features).copied().unwrap_or(true),
        profile: layers.get(|table| &table.profile).map_or("release", String::as_str).to_owned(),
        target: layers.get(|table| &table.target).cloned(),
        dev_dependencies: layers.get(|table| &table.dev_dependencies).copied().unwrap_or(false),
        counter: layers.get(|table| &table.counter).copied(),
    }
}

fn env(layers: Layers<'_>) -> Result<BTreeMap<String, String>, Problem> {
    let variables = layers.get(|table| &table.env).into_iter().flatten();
    variables
        .map(|(name, value)| {
            if name.value.is_empty() || name.value.contains(['=', '\0']) || value.0.contains('\0') {
                return Err(Problem::at(&name.span, "no process can have this variable")
                    .help("a name is not empty and has no `=`; neither name nor value has a NUL"));
            }
            Ok((name.value.clone(), value.0.clone()))
        })
        .collect()
}

fn iterations(layers: Layers<'_>) -> Result<u64, Problem> {
    match layers.get(|table| &table.iterations) {
        Some(count) if count.value.0 == 0 => {
            Err(Problem::at(&count.span, "`iterations = 0` would measure nothing").help("use 1 or more"))
        }
        count => Ok(count.map_or(DEFAULT_ITERATIONS, |count| count.value.0)),
    }
}

fn timeout(layers: Layers<'_>) -> Result<Duration, Problem> {
    match layers.get(|table| &table.timeout) {
        Some(seconds) if seconds.value > 0.0 && seconds.value <= MAX_TIMEOUT_SECONDS => {
            Ok(Duration::from_secs_f64(seconds.value))
        }
        Some(seconds) => Err(Problem::at(&seconds.span, "`timeout` is out of range")
            .help(format!("give seconds, above 0 and at most {MAX_TIMEOUT_SECONDS}"))),
        None => Ok(DEFAULT_TIMEOUT),
    }
}
