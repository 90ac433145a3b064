//! An entry that is given as flags.

use super::args::Inline;
use crate::project::EntryFile;
use crate::report::COMMAND_LINE;
use anyhow::{Result, bail, ensure};
use zeroalloc_config::{Source, quoted};

/// A flag that stands for the key of the same name.
struct Flag {
    name: &'static str,
    /// As TOML. A switch has none.
    value: Option<String>,
}

impl Flag {
    fn as_key(&self) -> String {
        format!("{} = {}\n", self.name, self.value.as_deref().unwrap_or("true"))
    }

    /// `--name ` is as long as `name = `, so a place in the key's value is the same place here.
    fn as_written(&self) -> String {
        let value = self.value.as_deref().unwrap_or("    ");
        // TOML puts several lines between three quotes, where a shell has one.
        let with_one_quote = |quotes: &str| {
            let (inside, quote) = (value.strip_prefix(quotes)?.strip_suffix(quotes)?, &quotes[..1]);
            Some(format!("  {quote}{inside}{quote}  "))
        };
        let shown = ["\"\"\"", "'''"].into_iter().find_map(with_one_quote);
        format!("--{} {}\n", self.name, shown.as_deref().unwrap_or(value))
    }
}

/// The flags as the file that would say the same, so that one reader checks both.
pub fn file(inline: &Inline) -> Result<Option<EntryFile>> {
    let flags = flags(inline);
    let name = match (&inline.call, &inline.watch) {
        (Some(_), _) => "call",
        (None, Some(function)) if function.trim().is_empty() => "watch",
        (None, Some(function)) => function.trim(),
        (None, None) => {
            // The parser does not ask for `--watch` where another argument excludes it.
            ensure!(
                inline.run.is_none(),
                "`--run` needs `--watch`; an entry of a file has the key `run` for it"
            );
            if let Some(Flag { name, .. }) = flags.first() {
                bail!(
                    "`--{name}` needs `--watch` or `--call`; an entry of a file has the key `{name}` for it"
                );
            }
            return Ok(None);
        }
    };
    let keys = String::from_iter(flags.iter().map(Flag::as_key));
    let written = String::from_iter(flags.iter().map(Flag::as_written));
    let name = quoted(name);
    // `zeroalloc` is as long as `[[entry]]`.
    let source = Source::from_text(COMMAND_LINE, &format!("[[entry]]\n{keys}name = {name}\n"))
        .written_as(&format!("zeroalloc\n{written}       {name}\n"));
    EntryFile::new(std::env::current_dir()?.join(COMMAND_LINE), source).map(Some)
}

fn flags(inline: &Inline) -> Vec<Flag> {
    let strings = [
        ("module", &inline.module),
        ("bin", &inline.bin),
        ("bench", &inline.bench),
        ("example", &inline.example),
        ("returns", &inline.returns),
        ("prelude", &inline.prelude),
        ("setup", &inline.setup),
        ("each", &inline.each),
        ("call", &inline.call),
        ("watch", &inline.watch),
        ("run", &inline.run),
    ];
    let mut flags = Vec::new();
    if let Some(target) = &inline.test {
        flags.push(Flag { name: "test", value: target.as_deref().map(quoted) });
    }
    for (name, text) in strings {
        flags.extend(text.as_deref().map(|text| Flag { name, value: Some(quoted(text)) }));
    }
    for (name, count) in [("warmup", inline.warmup), ("iterations", inline.iterations)] {
        flags.extend(count.map(|count| Flag { name, value: Some(count.to_string()) }));
    }
    flags.extend(inline.realtime.then_some(Flag { name: "realtime", value: None }));
    flags
}
