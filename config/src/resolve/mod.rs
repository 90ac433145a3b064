//! From tables as written to entries: applies `extends` and defaults, expands matrices and checks values.

mod budget;
mod build;
mod code;
mod driver;
mod layers;
mod selectors;

pub(crate) use layers::{Layers, layers};

use crate::file::{File, Matrix, Table, Words};
use crate::matrix::{self, Combination, MAX_ENTRIES, Placeholders};
use crate::{Driver, Entry, Located, Problem, Source, Subcommand, Threads, formula};
use budget::Limits;
use driver::WrittenDriver;
use selectors::Selectors;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

const DEFAULT_WARMUP: u64 = 16;
const DEFAULT_ITERATIONS: u64 = 1000;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_TIMEOUT_SECONDS: f64 = 1e7;
const MAX_SEEDS: u64 = 1000;
const MAX_NAME_BYTES: usize = 1000;
const MAX_EXPANDED_BYTES: usize = 32 << 20;

pub(crate) fn entries(file: &File, source: &Source) -> Result<Vec<Entry>, Problem> {
    if file.entry.is_empty() {
        return Err(Problem::at(&(0..0), format!("{} has no entries", source.name()))
            .help("add an `[[entry]]` table with a `name`, and a `watch` or a `call`"));
    }
    let mut entries = Vec::new();
    let mut room = Room(MAX_EXPANDED_BYTES);
    let mut all_combinations = Vec::new();
    let mut used_defaults = BTreeSet::new();
    let no_matrix = Matrix::new();
    for (index, (table, layers)) in file.entry.iter().zip(&layers(file)?).enumerate() {
        let name = check_required_keys(table, layers)?;
        if entries.len() == MAX_ENTRIES {
            return Err(matrix::too_many_entries(&name.span));
        }
        let written = WrittenDriver::new(layers, source);
        let matrix = layers.get(|table| &table.matrix).unwrap_or(&no_matrix);
        let combinations = matrix::combinations(matrix, MAX_ENTRIES - entries.len())?;
        let driver_bytes =
            written.as_ref().map_or_else(|problem| problem.message.len(), WrittenDriver::bytes);
        room.take(combinations.len().saturating_mul(driver_bytes + settings_bytes(layers)), name)?;
        let placeholders = placeholders(written.as_ref().ok(), layers);
        // A faulty driver is reported as that, which is the more useful message.
        if written.is_ok() {
            placeholders.check_keys_used(matrix, name)?;
        }
        let names = combinations.iter().map(|combination| full_name(name, combination));
        let names: Vec<_> = names.collect::<Result<_, _>>()?;
        room.take(placeholders.filled_bytes(&combinations), name)?;

        let budgets = layers.get(|table| &table.budgets);
        let selectors =
            budgets.map(|budgets| Selectors::new(budgets, matrix)).transpose()?.unwrap_or_default();
        if let Some(own) = &table.value.budgets {
            selectors::check_all_used(own, &selectors.used().collect(), &combinations)?;
        }
        if let Some(defaults) = &file.defaults.budgets {
            used_defaults.extend(Selectors::new(defaults, matrix)?.used());
        }
        all_combinations.extend(combinations.iter().cloned());
        for (combination, full_name) in combinations.iter().zip(names) {
            let context = formula::Context { name: &full_name, combination, source };
            let Limits { budget, device, formulas } =
                budget::limits(layers, selectors.budget(combination)?, &context)?;
            room.take(formulas.values().map(String::len).sum(), name)?;
            let mut build = build::from_keys(layers, combination);
            let driver = written.as_ref().map_err(Problem::clone);
            let driver = driver.and_then(|written| written.resolve(layers, combination, &mut build));
            let (driver, watch) = match watch(layers, combination) {
                Ok(watch) => (driver, watch),
                Err(problem) => (Err(problem), None),
            };
            let usual = Usual::for_driver(driver.as_ref().ok());
            let realtime = layers.is_realtime();
            let usual_threads = if watch.is_some() || realtime { Threads::Caller } else { Threads::All };
            entries.push(Entry {
                name: full_name,
                span: name.span.clone(),
                table: index,
                combination: combination.of_entry(&name.value),
                driver,
                watch,
                build,
                env: env(layers)?,
                warmup: warmup(layers).unwrap_or(if realtime { 0 } else { usual.warmup }),
                iterations: iterations(layers)?.unwrap_or(usual.iterations),
                timeout: timeout(layers)?,
                threads: layers.get(|table| &table.threads).copied().unwrap_or(usual_threads),
                realtime,
                seeds: seeds(layers)?,
                allow: globs(layers.get(|table| &table.allow)),
                allow_sites: globs(layers.get(|table| &table.allow_sites)),
                budget,
                device,
                formulas,
                prove: layers.get(|table| &table.prove).copied().unwrap_or(false),
                trust: globs(layers.get(|table| &table.trust)),
            });
        }
    }
    if let Some(budgets) = &file.defaults.budgets {
        selectors::check_all_used(budgets, &used_defaults, &all_combinations)?;
    }
    check_unique(&entries)?;
    Ok(entries)
}

/// Returns the entry's name.
fn check_required_keys<'a>(
    table: &'a Located<Table>,
    layers: &Layers<'_>,
) -> Result<&'a Located<String>, Problem> {
    let missing = |what: &str| {
        Problem::at(&table.span, format!("this entry has {what}"))
            .help("every entry needs a `name`, and a `call` to measure or a function to `watch`")
    };
    let name = table.value.name.as_ref().ok_or_else(|| missing("no `name`"))?;
    let says_what_runs =
        |table: &&Table| table.call.is_some() || table.watch.is_some() || table.run.is_some();
    if !layers.entries().iter().any(says_what_runs) {
        return Err(missing("no `call` and no `watch`"));
    }
    Ok(name)
}

/// The numbers of calls where no table gives them.
struct Usual {
    warmup: u64,
    iterations: u64,
}

impl Usual {
    fn for_driver(driver: Option<&Driver>) -> Self {
        match driver {
            // A benchmark would repeat the same call for seconds.
            Some(Driver::Run(run)) if run.subcommand == Subcommand::Bench => {
                Self { warmup: 0, iterations: DEFAULT_ITERATIONS }
            }
            Some(Driver::Run(_)) => Self { warmup: 0, iterations: 0 },
            Some(Driver::Snippets(_)) | None => {
                Self { warmup: DEFAULT_WARMUP, iterations: DEFAULT_ITERATIONS }
            }
        }
    }
}

/// Every `$key` that the entry's combinations fill in.
fn placeholders(driver: Option<&WrittenDriver>, layers: &Layers<'_>) -> Placeholders {
    let mut placeholders = Placeholders::default();
    if let Some(driver) = driver {
        driver.add_placeholders(&mut placeholders);
    }
    let features = layers.get(|table| &table.features).map(Words::list).unwrap_or_default();
    for text in features.iter().chain(layers.get(|table| &table.watch)) {
        placeholders.add_text(&text.value);
    }
    placeholders
}

fn watch(layers: &Layers<'_>, combination: &Combination<'_>) -> Result<Option<Located<String>>, Problem> {
    let Some(written) = layers.get(|table| &table.watch) else { return Ok(None) };
    let Located { value, span } = combination.fill_text(written);
    if value.trim().is_empty() {
        return Err(Problem::at(&span, "`watch` is empty").help("name a function, such as `Engine::process`"));
    }
    Ok(Some(Located { value: value.trim().to_owned(), span }))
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

/// The text outside the driver that every combination gets a copy of.
fn settings_bytes(layers: &Layers<'_>) -> usize {
    let names = [
        layers.get(|table| &table.package),
        layers.get(|table| &table.module),
        layers.get(|table| &table.bin),
        layers.get(|table| &table.bench),
        layers.get(|table| &table.example),
        layers.get(|table| &table.watch),
    ];
    let lists = [
        layers.get(|table| &table.features),
        layers.get(|table| &table.allow),
        layers.get(|table| &table.allow_sites),
        layers.get(|table| &table.trust),
    ];
    let plain = [layers.get(|table| &table.profile), layers.get(|table| &table.target)];
    let variables = layers.get(|table| &table.env).into_iter().flatten();
    let device = layers.get(|table| &table.device).and_then(|device| device.0.as_ref());
    let expected = device.into_iter().flat_map(|device| device.expect.iter().flatten());
    let located = names.into_iter().flatten().map(|name| name.span.len());
    located
        .chain(layers.get(|table| &table.test).map(|test| test.span.len()))
        .chain(expected.map(|call| call.name.len()))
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

fn globs(written: Option<&Words>) -> Vec<String> {
    written.into_iter().flat_map(Words::list).map(|glob| glob.value).collect()
}

fn env(layers: &Layers<'_>) -> Result<BTreeMap<String, String>, Problem> {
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

fn warmup(layers: &Layers<'_>) -> Option<u64> {
    let written = layers.find(|table| &table.warmup)?;
    layers.may_loosen(written.layer).then_some(written.value.0)
}

fn seeds(layers: &Layers<'_>) -> Result<Option<u64>, Problem> {
    let Some(Located { value: count, span }) = layers.get(|table| &table.seeds) else { return Ok(None) };
    match count.0 {
        0 => Err(Problem::at(span, "`seeds = 0` would measure nothing").help("use 1 or more")),
        count @ 1..=MAX_SEEDS => Ok(Some(count)),
        _ => Err(Problem::at(span, format!("`seeds` is above the limit of {MAX_SEEDS}")).help(
            "this is how many seeds to measure under, each in a run of its own, and not a seed's value",
        )),
    }
}

fn iterations(layers: &Layers<'_>) -> Result<Option<u64>, Problem> {
    match layers.get(|table| &table.iterations) {
        Some(count) if count.value.0 == 0 => {
            Err(Problem::at(&count.span, "`iterations = 0` would measure nothing").help("use 1 or more"))
        }
        count => Ok(count.map(|count| count.value.0)),
    }
}

fn timeout(layers: &Layers<'_>) -> Result<Duration, Problem> {
    match layers.get(|table| &table.timeout) {
        Some(seconds) if seconds.value > 0.0 && seconds.value <= MAX_TIMEOUT_SECONDS => {
            Ok(Duration::from_secs_f64(seconds.value))
        }
        Some(seconds) => Err(Problem::at(&seconds.span, "`timeout` is out of range")
            .help(format!("give seconds, above 0 and at most {MAX_TIMEOUT_SECONDS}"))),
        None => Ok(DEFAULT_TIMEOUT),
    }
}
