//! Adds entries at the end of the file, and leaves everything else as it was.

use crate::Source;
use toml_edit::Document;

/// The keys of a new table, each with its value as TOML.
pub type Keys = Vec<(&'static str, String)>;

/// The table as text, under a header such as `[[entry]]`.
pub fn table_text(header: &str, keys: &Keys) -> String {
    let lines = keys.iter().map(|(key, value)| format!("{key} = {value}\n"));
    format!("{header}\n{}", String::from_iter(lines))
}

/// The text with more entries after its last one.
pub fn with_entries(source: &Source, entries: &[Keys]) -> String {
    let mut text = source.text().to_owned();
    if let Some((end, is_empty)) = end_of_inline_entries(&text) {
        let comma = if is_empty { "" } else { "," };
        let tables = Vec::from_iter(entries.iter().map(inline_table)).join(",\n  ");
        text.insert_str(end, &format!("{comma}\n  {tables}"));
        return text;
    }
    for keys in entries {
        while !text.is_empty() && !text.ends_with("\n\n") {
            text.push('\n');
        }
        text += &table_text("[[entry]]", keys);
    }
    text
}

/// Where the next item of `entry = [ … ]` goes, and whether it is the first. TOML lets no `[[entry]]` add
/// to such an array.
fn end_of_inline_entries(text: &str) -> Option<(usize, bool)> {
    let document = Document::parse(text).ok()?;
    let array = document.get("entry")?.as_array()?;
    Some(match array.iter().last() {
        Some(last) => (last.span()?.end, false),
        None => (array.span()?.start + 1, true),
    })
}

fn inline_table(keys: &Keys) -> String {
    let pairs = Vec::from_iter(keys.iter().map(|(key, value)| format!("{key} = {value}")));
    format!("{{ {} }}", pairs.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_follow_those_of_a_file_in_any_form() {
        let new = ["b", "c"].map(|name| vec![("name", crate::quoted(name)), ("watch", crate::quoted("f"))]);
        let forms = [
            ("", "bc"),
            ("[defaults]\nwarmup = 1 # no line break follows", "bc"),
            ("[[entry]]\nname = 'a'\ncall = 'f()'\n[entry.budget]\nallocs = 1\n", "abc"),
            ("entry = []\n[defaults]\n", "bc"),
            ("entry = [{ name = 'a', call = 'f()' }, # the first\n]\n", "abc"),
        ];
        for (text, expected) in forms {
            let added = with_entries(&Source::from_text("", text), &new);
            let entries = crate::read(&Source::from_text("", &added)).unwrap();
            assert_eq!(String::from_iter(entries.into_iter().map(|entry| entry.name)), expected, "{added}");
        }
    }
}
