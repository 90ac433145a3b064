use zeroalloc_config::{Budget, BudgetEdit, Call, Entry, Limit, Located, Problem, Snippet, Source};

/// A whole entry on lines 1 to 3.
pub const ENTRY: &str = "[[entry]]\nname = 'step'\ncall = 'step()'\n";

/// A whole entry on lines 1 to 3, which watches a function under the tests.
pub const WATCH: &str = "[[entry]]\nname = 'mix'\nwatch = 'Mixer::mix'\n";

pub fn source(text: &str) -> Source {
    Source::from_text("zeroalloc.toml", text)
}

#[track_caller]
pub fn entries(text: &str) -> Vec<Entry> {
    let source = source(text);
    zeroalloc_config::read(&source).unwrap_or_else(|problem| panic!("{}\n{text}", problem.render(&source)))
}

/// The fault of the file, or else of its first faulty entry.
pub fn problem(source: &Source) -> Option<Problem> {
    match zeroalloc_config::read(source) {
        Ok(entries) => entries.into_iter().find_map(|entry| entry.driver.err()),
        Err(problem) => Some(problem),
    }
}

/// The message names this line, and holds each text.
#[track_caller]
pub fn assert_refused(text: &str, line: usize, causes: &[&str]) {
    let source = source(text);
    let message = problem(&source).expect("the file was accepted").render(&source);
    for part in causes.iter().copied().chain([format!("zeroalloc.toml:{line}:").as_str()]) {
        assert!(message.contains(part), "`{part}` is not in:\n{message}");
    }
}

/// The call and its arguments.
pub fn call(entry: &Entry) -> Vec<&str> {
    match &entry.code().unwrap().call {
        Call::Expression(expression) => vec![expression.text()],
        Call::Function { function, args } => [function].into_iter().chain(args).map(Snippet::text).collect(),
    }
}

pub fn features(entry: &Entry) -> Vec<&str> {
    entry.build.features.iter().map(|feature| feature.value.as_str()).collect()
}

pub fn text(value: &Option<Located<String>>) -> Option<&str> {
    value.as_ref().map(|text| text.value.as_str())
}

/// Everything that an entry says but its budget, without positions.
pub fn meaning(entry: &Entry) -> String {
    let Entry { name, build, env, warmup, iterations, timeout, threads, allow, .. } = entry;
    let code = entry.code().unwrap();
    let snippets = [&code.prelude, &code.setup, &code.each, &code.verify];
    let snippets = snippets.map(|snippet| snippet.as_ref().map(Snippet::text));
    let names = [&build.package, &build.module, &build.bin].map(|name| name.as_ref().map(|name| &name.value));
    let features: Vec<_> = build.features.iter().map(|feature| &feature.value).collect();
    let cargo = (names, features, build.default_features, build.dev_dependencies, &build.profile);
    format!("{:#?}", (name, call(entry), snippets, cargo, env, warmup, iterations, timeout, threads, allow))
}

pub fn budget(limits: &[(Limit, u64)]) -> Budget {
    Budget::new(limits.iter().copied())
}

/// The text with new budgets for the entries at these indices.
#[track_caller]
pub fn edited(text: &str, budgets: &[(usize, Budget)]) -> String {
    let entries = entries(text);
    let edit = |(index, budget): &(usize, Budget)| BudgetEdit {
        entry: &entries[*index],
        budget: budget.clone(),
        device: None,
    };
    zeroalloc_config::with_budgets(&source(text), &budgets.iter().map(edit).collect::<Vec<_>>())
        .unwrap_or_else(|problem| panic!("{}: {budgets:?}\n{text}", problem.message))
}

/// The ways in which an editor saves text. The first is the plain one.
pub const SAVED_FORMS: [fn(&str) -> Vec<u8>; 8] = [
    |text| text.into(),
    |text| text.replace('\n', "\r\n").into(),
    |text| format!("\u{FEFF}{text}").into(),
    |text| utf16(&format!("\u{FEFF}{text}"), u16::to_le_bytes),
    |text| utf16(&format!("\u{FEFF}{text}"), u16::to_be_bytes),
    |text| utf16(&format!("\u{FEFF}{text}").replace('\n', "\r\n"), u16::to_le_bytes),
    |text| utf16(text, u16::to_le_bytes),
    |text| utf16(text, u16::to_be_bytes),
];

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}
