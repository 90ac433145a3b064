//! What unit tests share, and the tests that cross stages.

mod fuzz;
mod layers;
mod verdicts;
pub mod watched;

/// Holds a page of the manual against what `current` makes of it. `UPDATE_DOCS=1` rewrites the page.
pub fn assert_page(name: &str, current: impl FnOnce(&str) -> String) {
    let path = format!("{}/../docs/{name}", env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    let current = current(&page);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, current).unwrap();
    } else {
        assert_eq!(page, current, "run this test with UPDATE_DOCS=1");
    }
}
