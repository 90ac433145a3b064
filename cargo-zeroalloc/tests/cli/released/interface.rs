//! The names that users' scripts, files and workflows depend on. Each list is read from the release itself.

use super::sample::{self, RELEASED, RELEASED_DEVICE, REPORTS};
use super::{Tool, from_script};
use crate::support::{Output, Project, repository};
use serde_json::Value;
use std::collections::BTreeSet;

/// Today's names include all of the release's. `example` is one of those, and shows that they were found.
#[track_caller]
fn assert_kept(released: &BTreeSet<String>, today: &BTreeSet<String>, example: &str) {
    assert!(released.contains(example), "`{example}` is not among {released:#?}");
    let lost: Vec<_> = released.difference(today).collect();
    assert!(lost.is_empty(), "the release had these, and today's tool does not: {lost:#?}");
}

#[test]
#[ignore = "needs a released tool"]
fn its_commands_flags_and_values_are_accepted() {
    let project = Project::empty();
    let help = |command: &[&str]| Tool::Released.run(&project, &[command, &["-h"]].concat()).exits(0).stdout;
    let mut released = BTreeSet::new();
    for command in commands_in(&help(&[])) {
        let arguments = help_items(&help(&[&command])).into_iter().flat_map(|item| spellings(&item));
        released.extend(arguments.map(|argument| format!("{command} {argument}")));
        released.insert(command);
    }

    // Words are parsed in order, so one that is refused ends the command before `--help` is reached.
    let is_accepted = |words: &str| {
        let words: Vec<_> = words.split(' ').chain(["--help"]).collect();
        project.run(&words).status == Some(0)
    };
    for unknown in ["no-such-command", "check --no-such-flag", "check --format no-such-format"] {
        assert!(!is_accepted(unknown), "{unknown}");
    }
    let accepted = released.iter().filter(|words| is_accepted(words)).cloned().collect();
    for example in ["check --format sarif", "archive -o 1", "check --deny-slack", "completions bash"] {
        assert_kept(&released, &accepted, example);
    }
}

fn commands_in(help: &str) -> Vec<String> {
    let section = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let rows = section.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let names = rows.filter_map(|row| row.split_whitespace().next());
    names.filter(|name| *name != "help").map(str::to_owned).collect()
}

/// The flags and positional arguments of a help page, each with its description on one line.
fn help_items(help: &str) -> Vec<String> {
    let mut items: Vec<String> = Vec::new();
    for line in help.lines().filter(|line| line.starts_with(' ')) {
        let is_continuation = line.starts_with("       ");
        match items.last_mut() {
            Some(item) if is_continuation => *item += &format!(" {}", line.trim()),
            _ => items.push(format!("{}  ", line.trim())),
        }
    }
    items
}

/// Every way to write an item such as `-o, --output <FILE>  The archive`: each name with each listed value.
fn spellings(item: &str) -> Vec<String> {
    let (syntax, description) = item.split_once("  ").unwrap();
    let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    let values = match description.split_once("[possible values: ") {
        Some((_, listed)) => listed.split_once(']').unwrap().0.split(", ").collect(),
        None if syntax.contains("<K/N>") => vec!["1/2"],
        None if syntax.contains('<') || !syntax.starts_with('-') => vec!["1"],
        None => vec![""],
    };
    let words = syntax.split(' ').map(|word| word.trim_end_matches([',', '.']));
    let mut names: Vec<_> = words.filter(|word| word.starts_with('-')).collect();
    if names.is_empty() {
        names.push("");
    }
    let pairs = names.iter().flat_map(|name| values.iter().map(move |value| format!("{name} {value}")));
    pairs.map(|pair| pair.trim().to_owned()).collect()
}

#[test]
#[ignore = "needs a released tool"]
fn its_keys_and_their_values_are_in_the_schema() {
    let [released, today] = [Tool::Released, Tool::Today].map(|tool| {
        let schema: Value = tool.run(&Project::empty(), &["schema"]).exits(0).json();
        let mut keys = BTreeSet::new();
        collect_keys(&schema, &schema, "", &mut keys);
        keys
    });
    for example in [".entry[].budget.allocs", ".entry[].budgets.*.bytes", ".defaults.counter = \"libc\""] {
        assert_kept(&released, &today, example);
    }
}

/// Adds the path of each key that `node` allows, and each fixed value that it names.
fn collect_keys(root: &Value, node: &Value, path: &str, keys: &mut BTreeSet<String>) {
    if !node.is_object() {
        return;
    }
    keys.insert(path.to_owned());
    let list = |keyword: &str| node[keyword].as_array().into_iter().flatten();
    keys.extend(list("enum").chain(node.get("const")).map(|value| format!("{path} = {value}")));

    let referred = node["$ref"].as_str().map(|pointer| root.pointer(&pointer[1..]).unwrap());
    for alternative in list("allOf").chain(list("anyOf")).chain(list("oneOf")).chain(referred) {
        collect_keys(root, alternative, path, keys);
    }
    for (key, value) in node["properties"].as_object().into_iter().flatten() {
        collect_keys(root, value, &format!("{path}.{key}"), keys);
    }
    collect_keys(root, &node["additionalProperties"], &format!("{path}.*"), keys);
    collect_keys(root, &node["items"], &format!("{path}[]"), keys);
}

#[test]
#[ignore = "needs a released tool"]
fn its_json_fields_are_still_written_with_their_types() {
    let today = sample::with_stored_files(Tool::Today);
    let files = REPORTS.map(|(file, ..)| file);
    let example = "check.json.entries[].sites[].stack[].line: number";
    assert_kept(&fields(&RELEASED, &files), &fields(&today, &files), example);
}

#[test]
#[ignore = "needs a released tool"]
fn its_device_fields_are_still_written_with_their_types() {
    let today = sample::with_device_files(Tool::Today);
    let files = ["device.json"];
    let example = "device.json.entries[].device.syncs.max: number";
    assert_kept(&fields(&RELEASED_DEVICE, &files), &fields(&today, &files), example);
}

/// The path of every field in these files, alone and, unless it is null, with its type.
fn fields(project: &Project, files: &[&str]) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for file in files {
        collect_fields(&serde_json::from_str(&project.read(file)).unwrap(), file, &mut found);
    }
    found
}

fn collect_fields(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    found.insert(path.to_owned());
    let kind = match value {
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            for item in items {
                collect_fields(item, &format!("{path}[]"), found);
            }
            "array"
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                collect_fields(field, &format!("{path}.{name}"), found);
            }
            "object"
        }
    };
    found.insert(format!("{path}: {kind}"));
}

#[test]
#[ignore = "needs a released tool"]
fn its_action_inputs_defaults_and_outputs_are_declared_and_passed_on() {
    let file = format!("{}:action/action.yml", from_script("ZEROALLOC_RELEASED_COMMIT"));
    let mut git = Project::empty().program("git");
    let released = Output::of(git.current_dir(repository()).args(["show", &file])).exits(0).stdout;
    let today = std::fs::read_to_string(repository().join("action/action.yml")).unwrap();
    for example in ["inputs.key", "inputs.device, default: auto", "outputs.verdict", "passes inputs.filter"] {
        assert_kept(&action_names(&released), &action_names(&today), example);
    }
}

/// The inputs, defaults and outputs that an `action.yml` declares, and the inputs that reach the program.
fn action_names(text: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let (mut section, mut name) = ("", String::new());
    for line in text.lines() {
        let content = line.trim();
        let is_declaration = ["inputs", "outputs"].contains(&section);
        match line.len() - line.trim_start().len() {
            0 if !content.is_empty() => section = content.trim_end_matches(':'),
            2 if is_declaration => {
                name = format!("{section}.{}", content.trim_end_matches(':'));
                names.insert(name.clone());
            }
            4 if is_declaration && content.starts_with("default:") => {
                names.insert(format!("{name}, {content}"));
            }
            _ => {
                if let Some((_, input)) = content.split_once(": ${{ inputs.") {
                    names.insert(format!("passes inputs.{}", input.trim_end_matches([' ', '}'])));
                }
            }
        }
    }
    names
}
