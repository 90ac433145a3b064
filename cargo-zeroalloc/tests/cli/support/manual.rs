//! The manual, as input for tests.

/// The fenced blocks of one language on a page, in order.
pub fn code_blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(super::repository().join(page)).unwrap().replace("\r\n", "\n");
    let opening = format!("\n```{language}\n");
    text.split(&opening).skip(1).map(|rest| rest.split_once("```\n").unwrap().0.to_owned()).collect()
}
