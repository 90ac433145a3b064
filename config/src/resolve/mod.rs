//! From tables as written to entries: applies defaults, expands matrices and checks values.

mod code;

use crate::file::{File, Matrix, Table, Words};
use crate::matrix::{self, Combination, MAX_ENTRIES};
use crate::{Build, Driver, Entry, Located, Problem, Source};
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
    let mut room = Room(MAX_EXPANDED_BYTES);
    let mut all_combinations = Vec::new();
    let no_matrix = Matrix::new();
    for (index, table) in file.entry.iter().enumerate() {
        let layers = Layers { own: &table.value, defaults: &file.defaults };
        let required = |key: &str, value: &Option<Located<String>>| {
            value.clone().ok_or_else(|| {
                Problem::at(&table.span, format!("this entry has no `{key}`"))
                    .help("every entry needs a `name` and a `call`")
            })
        };
        let (name, call) = (required("name", &table.value.name)?, required("call", &table.value.call)?);
        if entries.len() == MAX_ENTRIES {
            return Err(matrix::too_many_entries(&name.span));
        }
        let written = WrittenCode::new(layers, &call, source);
        let matrix = layers.get(|table| &table.matrix).unwrap_or(&no_matrix);
        let combinations = matrix::combinations(matrix, MAX_ENTRIES - entries.len())?;
        let written_bytes: usize = written.snippets().iter().map(|snippet| snippet.text().len()).sum();
        let device = layers.get(|table| &table.device).and_then(|device| device.0.as_ref());
        let expected = device.iter().flat_map(|device| device.expect.iter().flatten());
        let expected_bytes: usize = expected.map(|call| call.name.len()).sum();
        let copied_bytes = written_bytes + expected_bytes + settings_bytes(layers);
        room.take(combinations.len().saturating_mul(copied_bytes), &name)?;
        matrix::check_keys_used(matrix, &written.snippets(), &name)?;
        let names = combinations.iter().map(|combination| full_name(&name, combination));
        let names: Vec<_> = names.collect::<Result<_, _>>()?;
        room.take(matrix::filled_bytes(&written.snippets(), &combinations), &name)?;

        let budgets = layers.get(|table| &table.budgets);
        budgets.map_or(Ok(()), matrix::check_budgets_size)?;
        if let Some(own) = &table.value.budgets {
            matrix::check_budgets_match(own, &combinations)?;
        }
        all_combinations.extend(combinations.iter().cloned());
        for (combination, full_name) in combinations.iter().zip(names) {
            let for_combination = budgets.map_or(Ok(None), |budgets| combination.budget(budgets))?;
            let for_all = layers.get(|table| &table.budget).map(|budget| &budget.0);
            entries.push(Entry {
                name: full_name,
                span: name.span.clone(),
                table: index,
                combination: combination.of_entry(&name.value),
                driver: written.resolve(combination).map(Driver::Snippets),
                watch: None,
                allow_sites: Vec::new(),
                build: build(layers),
                env: env(layers)?,
                warmup: layers.get(|table| &table.warmup).map_or(DEFAULT_WARMUP, |count| count.0),
                iterations: iterations(layers)?,
                timeout: timeout(layers)?,
                threads: layers.get(|table| &table.threads).copied().unwrap_or_default(),
                allow: globs(layers.get(|table| &table.allow)),
                budget: for_combination.or(for_all).cloned().unwrap_or_default(),
                device: device.cloned(),
                prove: layers.get(|table| &table.prove).copied().unwrap_or(false),
                trust: globs(layers.get(|table| &table.trust)),
            });
        }
    }
    if let Some(budgets) = &file.defaults.budgets {
        matrix::check_budgets_match(budgets, &all_combinations)?;
    }
    check_unique(&entries)?;
    Ok(entries)
}

/// The bytes that expansion may still make. They are taken before anything is copied.
struct Room(usize);

impl Room {
    fn take(&mut self, bytes: usize, entry: &Located<String>) -> Result<(), Problem> {
        self.0 = self.0.checked_sub(bytes).ok_or_else(|| {
            let limit = MAX_EXPANDED_BYTES >> 20;
            Problem::at(&entry.span, format!("the file expands to more than the limit of {limit} MiB"))
                .help("use fewer matrix values, or move shared code into the crate")
        })?;
        Ok(())
    }
}

/// The text outside snippets that every combination gets a copy of.
fn settings_bytes(layers: Layers<'_>) -> usize {
    let names = [
        layers.get(|table| &table.package),
        layers.get(|table| &table.module),
        layers.get(|table| &table.bin),
    ];
    let lists = [
        layers.get(|table| &table.features),
        layers.get(|table| &table.allow),
        layers.get(|table| &table.trust),
    ];
    let plain = [layers.get(|table| &table.profile), layers.get(|table| &table.target)];
    let variables = layers.get(|table| &table.env).into_iter().flatten();
    let located = names.into_iter().flatten().map(|name| name.span.len());
    located
        .chain(lists.into_iter().flatten().map(|list| list.span.len()))
        .chain(plain.into_iter().flatten().map(String::len))
        .chain(variables.map(|(name, value)| name.span.len() + value.0.len()))
        .sum()
}

fn full_name(name: &Located<String>, combination: &Combination<'_>) -> Result<String, Problem> {
    let label = combination.label();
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
        test: None,
        bench: None,
        example: None,
        all_features: false,
        features: features.iter().flat_map(split).collect(),
        default_features: layers.get(|table| &table.default_features).copied().unwrap_or(true),
        profile: layers.get(|table| &table.profile).map_or("release", String::as_str).to_owned(),
        target: layers.get(|table| &table.target).cloned(),
        dev_dependencies: layers.get(|table| &table.dev_dependencies).copied().unwrap_or(false),
        counter: layers.get(|table| &table.counter).copied(),
    }
}

fn globs(written: Option<&Words>) -> Vec<String> {
    written.into_iter().flat_map(Words::list).map(|glob| glob.value).collect()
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
