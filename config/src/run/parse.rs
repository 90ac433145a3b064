//! Reads the words of `run` as Cargo would, and refuses what an entry cannot mean.
//!
//! <https://doc.rust-lang.org/cargo/commands/cargo-test.html>

use super::{Run, Subcommand, Targets};
use crate::snippet::{CURLY_QUOTES, CURLY_QUOTES_HELP};
use crate::{Located, Problem, Span, nearest};

type Word = Located<String>;

/// The most flags that select targets in one command.
const MAX_TARGETS: usize = 1000;

/// The flags that mean something here, for suggestions.
const FLAGS: [&str; 17] = [
    "--lib",
    "--bin",
    "--bins",
    "--test",
    "--tests",
    "--bench",
    "--benches",
    "--example",
    "--examples",
    "--all-targets",
    "--package",
    "--features",
    "--all-features",
    "--no-default-features",
    "--release",
    "--profile",
    "--target",
];

/// Flags that change neither what is built nor what runs.
const IGNORED: [&str; 8] =
    ["-q", "--quiet", "-v", "--verbose", "--locked", "--offline", "--frozen", "--no-fail-fast"];

/// The flags of a command that stand for keys of an entry.
#[derive(Default)]
pub(crate) struct BuildFlags {
    pub package: Option<Word>,
    /// Each is a list that commas or spaces separate.
    pub features: Vec<Word>,
    pub all_features: bool,
    /// Where the flag is written, if it is.
    pub no_default_features: Option<Span>,
    pub profile: Option<Word>,
    pub target: Option<Word>,
}

/// `span` is where the whole command is written.
pub(crate) fn parse(words: &[Word], span: &Span) -> Result<(Run, BuildFlags), Problem> {
    if let Some(word) = words.iter().find(|word| word.value.contains('\0')) {
        return Err(Problem::at(&word.span, "no process can have this argument").help("remove its NUL"));
    }
    let words = match words {
        [cargo, rest @ ..] if cargo.value == "cargo" => rest,
        _ => words,
    };
    let [first, rest @ ..] = words else {
        return Err(Problem::at(span, "`run` has no command").help("write `test`, `bench` or `run`"));
    };
    let run = Run {
        only: None,
        span: span.clone(),
        subcommand: subcommand(first)?,
        targets: Vec::new(),
        filters: Vec::new(),
        arguments: Vec::new(),
    };
    let mut parser = Parser { rest: rest.iter(), run, flags: BuildFlags::default() };
    parser.read_all()?;
    Ok((parser.run, parser.flags))
}

fn subcommand(word: &Word) -> Result<Subcommand, Problem> {
    let name = word.value.as_str();
    let help = match name {
        "test" | "t" => return Ok(Subcommand::Test),
        "bench" => return Ok(Subcommand::Bench),
        "run" | "r" => return Ok(Subcommand::Run),
        "nextest" => {
            "write `test` for `nextest run`: each test gets a process of its own here too".to_owned()
        }
        "criterion" => "write `bench`, which runs criterion's benchmarks".to_owned(),
        _ if name.starts_with('+') => {
            format!("choose the toolchain for the whole tool: `cargo {name} zeroalloc`")
        }
        _ if name.starts_with('-') => "put the subcommand first, as in `test --lib`".to_owned(),
        _ if name == "env" || name.contains('=') => {
            "no shell runs it; variables go in the key `env`: `env = { NAME = \"value\" }`".to_owned()
        }
        _ if name.contains(char::is_whitespace) => "in a list, each word is a string of its own".to_owned(),
        _ => match nearest(name, &["test", "bench", "run"]) {
            Some(right) => format!("did you mean `{right}`?"),
            None => "write what follows `cargo`, such as `test --lib` or `run --example NAME`".to_owned(),
        },
    };
    let message = format!("`run` starts with `test`, `bench` or `run`, and not `{name}`");
    Err(Problem::at(&word.span, message).help(help))
}

struct Parser<'a> {
    rest: std::slice::Iter<'a, Word>,
    run: Run,
    flags: BuildFlags,
}

/// A flag, and the value that its own word holds: `--test=name` or `-pname`.
struct WrittenFlag<'a> {
    name: &'a str,
    attached: Option<&'a str>,
    span: &'a Span,
}

impl<'a> WrittenFlag<'a> {
    fn new(word: &'a Word) -> Self {
        let text = word.value.as_str();
        let (name, attached) = if text.len() > 2 && (text.starts_with("-p") || text.starts_with("-F")) {
            let (name, value) = text.split_at(2);
            (name, Some(value.strip_prefix('=').unwrap_or(value)))
        } else {
            text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)))
        };
        Self { name, attached, span: &word.span }
    }
}

impl Parser<'_> {
    fn read_all(&mut self) -> Result<(), Problem> {
        while let Some(word) = self.rest.next() {
            if word.value == "--" {
                break;
            } else if word.value.starts_with('-') && word.value != "-" {
                self.read_flag(WrittenFlag::new(word))?;
            } else if self.run.subcommand == Subcommand::Run {
                // From its first positional word on, `cargo run` gives everything to the program.
                self.run.arguments.push(word.value.clone());
                break;
            } else if word.value.starts_with(CURLY_QUOTES) {
                return Err(Problem::at(&word.span, "curly quotes join no words").help(CURLY_QUOTES_HELP));
            } else {
                self.run.filters.push(word.value.clone());
            }
        }
        self.run.arguments.extend(self.rest.by_ref().map(|word| word.value.clone()));
        Ok(())
    }

    fn read_flag(&mut self, mut flag: WrittenFlag<'_>) -> Result<(), Problem> {
        let (name, span) = (flag.name, flag.span);
        let mut value = || value_of(&mut flag, &mut self.rest);
        let mut targets = None;
        match name {
            "--lib" => targets = Some(Targets::Lib),
            "--bins" => targets = Some(Targets::Bins),
            "--tests" => targets = Some(Targets::Tests),
            "--benches" => targets = Some(Targets::Benches),
            "--examples" => targets = Some(Targets::Examples),
            "--all-targets" => targets = Some(Targets::All),
            "--bin" => targets = Some(Targets::Bin(value()?.value)),
            "--test" => targets = Some(Targets::Test(value()?.value)),
            "--bench" => targets = Some(Targets::Bench(value()?.value)),
            "--example" => targets = Some(Targets::Example(value()?.value)),
            "-p" | "--package" => set_once(&mut self.flags.package, value()?, "packages")?,
            "--profile" => set_once(&mut self.flags.profile, value()?, "profiles")?,
            "--target" => set_once(&mut self.flags.target, value()?, "target triples")?,
            "-r" | "--release" => {
                let release = Located { value: "release".to_owned(), span: span.clone() };
                set_once(&mut self.flags.profile, release, "profiles")?;
            }
            "-F" | "--features" => self.flags.features.push(value()?),
            "--all-features" => self.flags.all_features = true,
            "--no-default-features" => self.flags.no_default_features = Some(span.clone()),
            _ if IGNORED.contains(&name) => {}
            _ => return Err(refusal(name, span)),
        }
        if flag.attached.is_some() {
            return Err(Problem::at(span, format!("`{name}` takes no value")).help("write the flag alone"));
        }
        targets.map_or(Ok(()), |targets| self.add_targets(targets, name, span))
    }

    fn add_targets(&mut self, targets: Targets, flag: &str, span: &Span) -> Result<(), Problem> {
        if self.run.targets.contains(&targets) {
            return Ok(());
        }
        if self.run.targets.len() == MAX_TARGETS {
            return Err(Problem::at(
                span,
                format!("`run` has more than the limit of {MAX_TARGETS} target flags"),
            )
            .help("select all targets of a kind, as with `--tests`"));
        }
        if self.run.subcommand == Subcommand::Run {
            if !matches!(targets, Targets::Bin(_) | Targets::Example(_)) {
                return Err(Problem::at(span, format!("`cargo run` has no `{flag}`")).help(
                    "name one program with `--bin NAME` or `--example NAME`, or use `test` or `bench`",
                ));
            }
            if !self.run.targets.is_empty() {
                return Err(Problem::at(span, "`cargo run` starts one program, and this names several")
                    .help("write an entry for each, or a `matrix` with `--example $name`"));
            }
        }
        self.run.targets.push(targets);
        Ok(())
    }
}

/// Takes the value from the flag's own word, or else the next word.
fn value_of(flag: &mut WrittenFlag<'_>, rest: &mut std::slice::Iter<'_, Word>) -> Result<Word, Problem> {
    if let Some(value) = flag.attached.take() {
        return Ok(Located { value: value.to_owned(), span: flag.span.clone() });
    }
    match rest.next() {
        Some(word) if !word.value.starts_with('-') => Ok(word.clone()),
        _ => Err(Problem::at(flag.span, format!("`{}` needs a value", flag.name))
            .help(format!("write `{} NAME`", flag.name))),
    }
}

fn set_once(slot: &mut Option<Word>, word: Word, plural: &str) -> Result<(), Problem> {
    if let Some(first) = slot
        && first.value != word.value
    {
        let message = format!("`run` names two {plural}, `{}` and `{}`", first.value, word.value);
        return Err(Problem::at(&word.span, message).help("keep one, or write an entry for each"));
    }
    *slot = Some(word);
    Ok(())
}

/// Why `run` cannot have this flag.
fn refusal(flag: &str, span: &Span) -> Problem {
    let refused = |cause: &str| Problem::at(span, format!("`run` cannot have `{flag}`: {cause}"));
    match flag {
        "--doc" => refused("documentation tests cannot be watched").help("move the example into a `#[test]`"),
        "--no-run" => refused("nothing would run").help("remove it; `cargo zeroalloc archive` only builds"),
        "--workspace" | "--all" | "--exclude" => {
            refused("an entry runs one package").help("name it with `-p NAME`, and write an entry for each")
        }
        "-j" | "--jobs" | "--manifest-path" | "--target-dir" | "--color" => {
            refused("it would hold for every entry").help("give it to `cargo zeroalloc` itself")
        }
        _ => {
            let mut problem = Problem::at(span, format!("`run` has the unknown flag `{flag}`"));
            let names = FLAGS.map(|known| known.trim_start_matches('-'));
            if let Some(right) = nearest(flag.trim_start_matches('-'), &names) {
                problem = problem.help(format!("did you mean `--{right}`?"));
            }
            problem.help(format!("a flag for the tests or the program goes after `--`: `-- {flag}`"))
        }
    }
}
