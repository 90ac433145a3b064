//! The manual, as input for tests.

/// The language and the text of each fenced block on a page, in order.
pub fn fenced_blocks(page: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(super::repository().join(page)).unwrap().replace("\r\n", "\n");
    let block = |inside: &str| {
        let (language, text) = inside.split_once('\n').unwrap();
        (language.to_owned(), format!("{text}\n"))
    };
    text.split("\n```").skip(1).step_by(2).map(block).collect()
}

/// The text of those in one language.
pub fn code_blocks(page: &str, language: &str) -> Vec<String> {
    fenced_blocks(page).into_iter().filter(|(own, _)| own == language).map(|(_, text)| text).collect()
}
