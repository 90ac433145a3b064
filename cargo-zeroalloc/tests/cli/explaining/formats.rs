//! Each format, read back by a parser that is not ours, with names and messages that try to be markup.

use crate::support::{Output, Project, Report, assert_has};
use pulldown_cmark::{Event, Tag, TagEnd};
use std::sync::LazyLock;

const NAME: &str = "a|b `c` <img src=x> @octocat #1 __d__ ]]> ##[error]e %0A";
const PANIC: &str = "</pre><script>x()</script> @octocat\n::error::forged\n```\n\u{1b}[2J";

/// A workspace below its repository's root, with a saved report.
static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::empty().shared();
    project.write(".git/HEAD", "").write("a b,c/Cargo.toml", crate::support::manifest("sim"));
    project.write(
        "a b,c/src/lib.rs",
        "pub fn make(n: usize) -> Vec<u8> {\n    vec![1; n] // </code><b>@octocat|\n}\n",
    );
    let entries = format!(
        "[[entry]]\nname = {NAME:?}\ncall = \"sim::make(8)\"\n\
         [[entry]]\nname = \"::error::named\"\ncall = '''panic!(\"{{}}\", {PANIC:?})'''\n\
         [[entry]]\nname = \"sized\"\nmatrix = {{ n = [1, 10, 1000] }}\ncall = \"sim::make($n)\"\n\
         budget = {{ allocs = 1 }}\n"
    );
    project.write("a b,c/zeroalloc.toml", entries);
    project.run(&["check", "--config-file", "a b,c/zeroalloc.toml", "--report", "saved.json"]).exits(2);
    project
});

/// The saved report in one format, which must not command a CI runner or a terminal.
fn render(format: &str) -> String {
    let Output { stdout, stderr, .. } = PROJECT.run(&["report", "saved.json", "--format", format]).exits(2);
    if format != "json" {
        let said = format!("{}\n{stderr}", if format == "github" { "" } else { &stdout });
        let is_command = |line: &str| line.trim_start().starts_with("::") || line.contains("##[");
        assert!(!said.lines().any(is_command) && !said.contains('\x1b'), "{said}");
    }
    stdout
}

#[test]
fn json_is_rendered_as_it_was_saved() {
    assert_eq!(render("json"), PROJECT.read("saved.json"));
}

#[test]
fn the_terminal_format_escapes_control_characters() {
    assert_has(&render("human"), &["a|b `c` <img src=x>", "\\u{1b}[2J"]);
}

#[test]
fn markdown_keeps_names_and_messages_in_code() {
    let text = &render("markdown");
    let (mut in_block, mut code, mut rows) = (false, String::new(), Vec::new());
    for event in pulldown_cmark::Parser::new_ext(text, pulldown_cmark::Options::all()) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Start(Tag::TableRow) => rows.push(Vec::new()),
            Event::Text(text) if in_block => code += &text,
            Event::Text(text) => {
                assert!(!text.contains(['@', '#', '<']), "{text}");
                rows.last_mut().into_iter().for_each(|row| row.push(text.to_string()));
            }
            Event::Code(text) => code += &text,
            Event::Html(tags) | Event::InlineHtml(tags) => {
                assert!(["details", "sub"].iter().any(|ours| tags.contains(ours)), "{tags}")
            }
            _ => {}
        }
    }
    assert_has(
        &code,
        &["a|b `c` <img src=x> @octocat #1 __d__", "<script>x()</script>", "a b,c/src/lib.rs:2"],
    );
    assert_eq!((rows.len(), &rows[0][..4]), (5, &["❌ FAIL", "1000", "1", "8000 B"].map(String::from)[..]));
}

#[test]
fn junit_has_a_case_for_each_entry() {
    let text = &render("junit");
    let document = roxmltree::Document::parse(text).unwrap();
    let suite = document.descendants().find(|node| node.has_tag_name("testsuite")).unwrap();
    assert_eq!(["tests", "failures", "errors"].map(|count| suite.attribute(count).unwrap()), ["5", "1", "1"]);
    let only = |tag| document.descendants().find(|node| node.has_tag_name(tag)).unwrap();
    assert!(only("failure").parent().unwrap().attribute("name").unwrap().starts_with(&NAME[..40]));
    assert_has(only("failure").text().unwrap(), &["src/lib.rs:2", "with-capacity"]);
    assert_has(only("error").text().unwrap(), &["<script>x()</script>"]);
}

#[test]
fn sarif_has_a_located_result_for_each_site_and_error() {
    let text = &render("sarif");
    let log: serde_sarif::sarif::Sarif = serde_json::from_str(text).unwrap();
    let rules: Vec<_> = log.runs[0].tool.driver.rules.iter().flatten().map(|rule| rule.id.as_str()).collect();
    assert_eq!(rules, ["not-measured", "with-capacity"]);
    let summary = |result: &serde_sarif::sarif::Result| {
        let place = result.locations.as_ref().unwrap()[0].physical_location.clone().unwrap();
        let (uri, line) =
            (place.artifact_location.unwrap().uri.unwrap(), place.region.unwrap().start_line.unwrap());
        assert!(result.partial_fingerprints.is_some());
        format!("{} {uri}:{line}", result.rule_id.as_ref().unwrap())
    };
    let results: Vec<_> = log.runs[0].results.iter().flatten().map(summary).collect();
    assert_eq!(results, ["with-capacity a%20b%2Cc/src/lib.rs:2", "not-measured a%20b%2Cc/zeroalloc.toml:5"]);
}

#[test]
fn annotations_escape_their_properties_and_messages() {
    let text = &render("github");
    let [site, error] = text.lines().collect::<Vec<_>>()[..] else { panic!("{text}") };
    assert!(
        site.starts_with("::error file=a b%2Cc/src/lib.rs,line=2,col=5,title=zeroalloc%3A a|b"),
        "{site}"
    );
    assert!(site.contains("%250A") && !text.contains("##[") && !text.contains('\x1b'));
    assert!(error.starts_with(
        "::error file=a b%2Cc/zeroalloc.toml,line=5,title=zeroalloc%3A %3A%3Aerror%3A%3Anamed::"
    ));
}

#[test]
fn html_escapes_text_and_loads_nothing() {
    let text = &render("html");
    assert_has(
        text,
        &["&lt;img src=x&gt;", "&lt;script&gt;x()", "&lt;/code&gt;&lt;b&gt;", "class=\"flame\""],
    );
    assert_has(
        text,
        &["Allocations over calls", "Bytes in the worst call, by n (logarithmic)", "default-src 'none'"],
    );
    assert_eq!((text.matches("<script").count(), text.matches("<img").count()), (1, 0));
    assert!(!text.replace("http://www.w3.org/2000/svg", "").contains("://"));
}

/// Runs `report` on a file with this content, which has an entry in error if it opens at all.
fn open(content: impl AsRef<[u8]>) -> Output {
    Project::empty().write("other.json", content).run(&["report", "other.json", "--format=json"]).exits(2)
}

#[test]
fn a_report_in_utf_16_opens() {
    let text = format!("\u{FEFF}{}", PROJECT.read("saved.json"));
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(open(utf16).json::<Report>().entries.len(), 5);
}

#[test]
fn a_report_that_is_cut_short_is_refused() {
    let saved = PROJECT.read("saved.json");
    open(&saved.as_bytes()[..saved.len() / 2]).says(&["cannot use other.json", "--report"]);
}

#[test]
fn a_report_of_a_later_schema_asks_for_an_upgrade() {
    let later = PROJECT.read("saved.json").replacen("\"schema\": 1", "\"schema\": 2", 1);
    open(later).says(&["schema 2", "upgrade"]);
}

#[test]
fn a_pass_without_figures_is_refused() {
    open(PROJECT.read("saved.json").replace("\"error\"", "\"pass\"")).says(&["passes without figures"]);
}

#[test]
fn a_missing_report_is_named() {
    Project::empty().run(&["report", "absent.json"]).exits(2).says(&["could not read absent.json"]);
}
