//! The settings that decide an entry's build, from its keys and from the flags in `run`.

use super::layers::{Found, Layers};
use crate::file::Words;
use crate::matrix::Combination;
use crate::run::BuildFlags;
use crate::{Build, Located, Problem, Span, TestBuild};

/// The build as the keys alone have it, in no particular target.
pub(super) fn from_keys(layers: &Layers<'_>, combination: &Combination<'_>) -> Build {
    let features = layers.get(|table| &table.features).map(Words::list).unwrap_or_default();
    Build {
        package: layers.get(|table| &table.package).cloned(),
        module: None,
        bin: None,
        test: None,
        bench: None,
        example: None,
        features: features.iter().flat_map(|list| feature_names(&combination.fill_text(list))).collect(),
        all_features: false,
        default_features: layers.get(|table| &table.default_features).copied().unwrap_or(true),
        profile: layers.get(|table| &table.profile).map_or("release", String::as_str).to_owned(),
        target: layers.get(|table| &table.target).cloned(),
        dev_dependencies: false,
        counter: layers.get(|table| &table.counter).copied(),
    }
}

/// Applies the flags of `run`. They rank as keys of the table that has `run`, which is at `layer`.
pub(super) fn apply_flags(
    build: &mut Build,
    layers: &Layers<'_>,
    flags: BuildFlags,
    layer: usize,
) -> Result<(), Problem> {
    let flag = Flag { layer };
    if let Some(package) = flags.package {
        let key = layers.find(|table| &table.package);
        if flag.decides("package", key, |key| key.value == package.value, &package.span)? {
            build.package = Some(package);
        }
    }
    if let Some(Located { value, span }) = flags.profile
        && flag.decides("profile", layers.find(|table| &table.profile), |key| *key == value, &span)?
    {
        build.profile = value;
    }
    if let Some(Located { value, span }) = flags.target
        && flag.decides("target", layers.find(|table| &table.target), |key| *key == value, &span)?
    {
        build.target = Some(value);
    }
    if let Some(span) = flags.no_default_features
        && flag.decides("default-features", layers.find(|table| &table.default_features), |on| !on, &span)?
    {
        build.default_features = false;
    }
    // Features that one table gives in both ways add up, as several `--features` do.
    let key_layer = layers.find(|table| &table.features).map_or(usize::MAX, |key| key.layer);
    if layer <= key_layer && (flags.all_features || !flags.features.is_empty()) {
        if layer < key_layer {
            build.features.clear();
        }
        build.features.extend(flags.features.iter().flat_map(feature_names));
        build.all_features = flags.all_features;
    }
    Ok(())
}

/// A flag of `run` that has a key too.
struct Flag {
    layer: usize,
}

impl Flag {
    /// Whether the flag is in a nearer table than the key. In one table, the two have to agree.
    fn decides<T>(
        &self,
        name: &str,
        key: Option<Found<'_, T>>,
        agrees: impl Fn(&T) -> bool,
        span: &Span,
    ) -> Result<bool, Problem> {
        let Some(key) = key else { return Ok(true) };
        if key.layer == self.layer && !agrees(key.value) {
            return Err(Problem::at(span, format!("a flag in `run` contradicts the key `{name}`"))
                .help("remove either the flag or the key"));
        }
        Ok(self.layer < key.layer)
    }
}

/// The features in a list that commas or spaces separate.
fn feature_names(list: &Located<String>) -> Vec<Located<String>> {
    let names = list.value.split([',', ' ']).filter(|name| !name.is_empty());
    names.map(|name| Located { value: name.to_owned(), span: list.span.clone() }).collect()
}

/// What one key says of the target in which snippets are compiled.
enum Home<'a> {
    Test(&'a TestBuild),
    Bin(&'a Located<String>),
    Bench(&'a Located<String>),
    Example(&'a Located<String>),
}

impl Home<'_> {
    fn key(&self) -> &'static str {
        match self {
            Self::Test(_) => "test",
            Self::Bin(_) => "bin",
            Self::Bench(_) => "bench",
            Self::Example(_) => "example",
        }
    }

    /// Only a binary's unit tests take two keys to name.
    fn goes_with(&self, other: &Self) -> bool {
        matches!(
            (self, other),
            (Self::Test(TestBuild::Unit), Self::Bin(_)) | (Self::Bin(_), Self::Test(TestBuild::Unit))
        )
    }
}

/// Says where the snippets are compiled. Of keys that exclude each other, the nearest table's holds.
pub(super) fn place_snippets(build: &mut Build, layers: &Layers<'_>) -> Result<(), Problem> {
    let test = layers.find(|table| &table.test);
    let (bin, bench) = (layers.find(|table| &table.bin), layers.find(|table| &table.bench));
    let example = layers.find(|table| &table.example);
    let written = [
        test.and_then(|key| Some((key.layer, &key.value.span, Home::Test(key.value.value.0.as_ref()?)))),
        bin.map(|key| (key.layer, &key.value.span, Home::Bin(key.value))),
        bench.map(|key| (key.layer, &key.value.span, Home::Bench(key.value))),
        example.map(|key| (key.layer, &key.value.span, Home::Example(key.value))),
    ];
    let mut written: Vec<_> = written.into_iter().flatten().collect();
    written.sort_by_key(|&(layer, ..)| layer);

    let mut kept = Vec::<(usize, &Span, Home<'_>)>::new();
    for (layer, span, home) in written {
        match kept.iter().find(|(.., nearer)| !nearer.goes_with(&home)) {
            None => kept.push((layer, span, home)),
            Some((other_layer, other_span, other)) if *other_layer == layer => {
                let message = format!("`{}` and `{}` name two targets", other.key(), home.key());
                let help =
                    "snippets are compiled in one, so keep one key; only `test = true` goes with `bin`";
                return Err(Problem::at(span, message).label(other_span, "").help(help));
            }
            Some(_) => {}
        }
    }
    for (_, span, home) in kept {
        match home {
            Home::Test(test) => build.test = Some(Located { value: test.clone(), span: span.clone() }),
            Home::Bin(name) => build.bin = Some(name.clone()),
            Home::Bench(name) => build.bench = Some(name.clone()),
            Home::Example(name) => build.example = Some(name.clone()),
        }
    }
    build.module = layers.get(|table| &table.module).cloned();
    build.dev_dependencies = layers.get(|table| &table.dev_dependencies).is_some_and(|is_on| is_on.value);
    Ok(())
}
