//! The file as it is written: its keys, their types, and the JSON Schema made from them.

mod limits;
mod syntax_error;
mod values;

pub use values::Located;
pub(crate) use values::{
    Count, OneOrMany, Scalar, Words, WrittenBudget, WrittenDevice, WrittenLimit, WrittenTest, parse_size,
};

use crate::{Counter, Problem, Returns, Runtime, Source, Threads};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

/// The hot paths that cargo-zeroalloc keeps free of allocations.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "zeroalloc.toml")]
pub(crate) struct File {
    /// Values for every entry. An entry's own value replaces one whole.
    #[serde(default)]
    #[schemars(schema_with = "defaults_schema")]
    pub defaults: Table,
    /// One hot path.
    #[serde(default)]
    #[schemars(schema_with = "entries_schema")]
    pub entry: Vec<Located<Table>>,
}

/// Keys that only an entry can have.
const OWN_KEYS: [&str; 5] = ["name", "call", "args", "watch", "extends"];

pub(crate) type Matrix = BTreeMap<Located<String>, Vec<Located<Scalar>>>;
pub(crate) type Budgets = BTreeMap<Located<String>, WrittenBudget>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case", expecting = "a table of entry keys")]
pub(crate) struct Table {
    /// A unique name.
    pub name: Option<Located<String>>,
    /// Another entry, whose keys this one starts from.
    pub extends: Option<Located<String>>,
    /// Count each call of this function: its path, or an ending that is unique, such as `Engine::process`.
    pub watch: Option<Located<String>>,
    /// What follows `cargo`: `test`, `bench` or `run`, with flags and arguments. `test` by default.
    pub run: Option<Words>,
    /// With `args`, a function path or closure. Without, one expression.
    pub call: Option<Located<String>>,
    /// Up to 12 expressions, evaluated before each call and not counted.
    pub args: Option<Located<Vec<Located<Scalar>>>>,
    /// Items that the other snippets need: `use` lines, types, functions.
    pub prelude: Option<Located<String>>,
    /// Statements that run once, and are not counted.
    pub setup: Option<Located<String>>,
    /// Statements that run before every call, and are not counted.
    pub each: Option<Located<String>>,
    /// A condition on `result`, checked after every call and not counted.
    pub verify: Option<Located<String>>,
    /// Accept a result that shows that the work did not run.
    pub returns: Option<Located<Returns>>,
    /// The workspace member. By default the only one, or the one beside this file.
    pub package: Option<Located<String>>,
    /// Compile the entry inside this module (`crate::solver`), so that private items are visible.
    pub module: Option<Located<String>>,
    /// The binary target that holds the code. By default the library does.
    pub bin: Option<Located<String>>,
    /// Compile the snippets in a test build: `true` for the unit tests, or an integration test's name.
    pub test: Option<Located<WrittenTest>>,
    /// Compile the snippets in this benchmark target.
    pub bench: Option<Located<String>>,
    /// Compile the snippets in this example.
    pub example: Option<Located<String>>,
    /// Cargo features to turn on.
    pub features: Option<Words>,
    /// Whether the package's default features are on. True by default.
    #[serde(alias = "default_features")]
    pub default_features: Option<bool>,
    /// The Cargo profile. `release` by default, and `bench` for `run = "bench"`.
    pub profile: Option<String>,
    /// The target triple. Cargo's configured runner starts the binary.
    pub target: Option<String>,
    /// Build with dev-dependencies too. Their features can change counts.
    #[serde(alias = "dev_dependencies")]
    pub dev_dependencies: Option<Located<bool>>,
    /// Environment variables for the measured process.
    #[schemars(with = "Option<BTreeMap<String, Scalar>>")]
    pub env: Option<BTreeMap<Located<String>, Scalar>>,
    /// One entry per combination of values. It fills `$key` in snippets, `features`, `watch` and `run`.
    #[schemars(with = "Option<BTreeMap<String, Vec<Scalar>>>")]
    pub matrix: Option<Matrix>,
    /// Uncounted calls before the measured ones. 16 by default, and 0 with `run` or `realtime`.
    pub warmup: Option<Count>,
    /// Measured calls. 1000 by default; with `run`, all calls of a test or a program.
    pub iterations: Option<Located<Count>>,
    /// Seconds that one process may take. 60 by default.
    pub timeout: Option<Located<f64>>,
    /// Which threads count. All by default, and the caller with `watch` or `realtime`.
    pub threads: Option<Threads>,
    /// Guard a real-time thread: no allocation, free or system call, from the first call on.
    pub realtime: Option<bool>,
    /// How many fixed seeds of the hashers to measure under. 5 by default, and 1 with `run`.
    pub seeds: Option<Located<Count>>,
    /// What counts the allocations. By default whichever sees everything.
    pub counter: Option<Counter>,
    /// What drives snippets that use `.await`. By default a built-in executor.
    pub runtime: Option<Located<Runtime>>,
    /// Globs of function paths. Allocations under such a frame are listed, and left out of the figures.
    pub allow: Option<Words>,
    /// The same, held against a site's own function only, and not its callers.
    #[serde(alias = "allow_sites")]
    pub allow_sites: Option<Words>,
    /// Limits, or "none" to track only. `{ allocs = 0 }` by default.
    pub budget: Option<WrittenBudget>,
    /// A budget for each matrix combination, such as `budgets."n=64"`.
    #[schemars(with = "Option<BTreeMap<String, WrittenBudget>>")]
    pub budgets: Option<Budgets>,
    /// Probe GPU memory too: `true`, or a table of device limits.
    pub device: Option<WrittenDevice>,
    /// Whether `check` also demands that `prove` finds no path to an allocator. False by default.
    pub prove: Option<bool>,
    /// Globs of functions and imports that `prove` may take not to allocate. Runs still count them.
    pub trust: Option<Words>,
}

pub(crate) fn parse(source: &Source) -> Result<File, Problem> {
    let file: File = toml::from_str(source.text()).map_err(|error| syntax_error::explain(&error, source))?;
    let Table { name, call, args, watch, extends, .. } = &file.defaults;
    let spans = [
        name.as_ref().map(|it| &it.span),
        call.as_ref().map(|it| &it.span),
        args.as_ref().map(|it| &it.span),
        watch.as_ref().map(|it| &it.span),
        extends.as_ref().map(|it| &it.span),
    ];
    if let Some((key, span)) = OWN_KEYS.iter().zip(spans).find_map(|(key, span)| Some((key, span?))) {
        return Err(
            Problem::at(span, format!("`{key}` cannot have a default")).help("move it into each `[[entry]]`")
        );
    }
    Ok(file)
}

/// The JSON Schema of the file, for editors.
pub fn json_schema() -> String {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(without_null));
    let schema = settings.into_generator().into_root_schema_for::<File>();
    format!("{:#}\n", schema.as_value())
}

/// An optional key is absent, never null: TOML has no null for an editor to offer.
fn without_null(schema: &mut Schema) {
    if let Some(Value::Array(types)) = schema.get_mut("type") {
        types.retain(|name| name != "null");
    }
    if let Some(Value::Array(forms)) = schema.get_mut("anyOf") {
        forms.retain(|form| form["type"] != "null");
    }
}

fn defaults_schema(generator: &mut SchemaGenerator) -> Schema {
    let table = generator.subschema_for::<Table>();
    schemars::json_schema!({ "allOf": [table], "propertyNames": { "not": { "enum": OWN_KEYS } } })
}

fn entries_schema(generator: &mut SchemaGenerator) -> Schema {
    let table = generator.subschema_for::<Table>();
    let subjects = ["call", "watch", "extends"].map(|key| serde_json::json!({ "required": [key] }));
    let entry = serde_json::json!({ "allOf": [table], "required": ["name"], "anyOf": subjects });
    schemars::json_schema!({ "type": "array", "items": entry })
}
