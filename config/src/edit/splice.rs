//! Changes to TOML as replacements in its text. Printing a parsed document again would regroup
//! dotted keys; this way no other byte can move.

use crate::Span;
use std::collections::BTreeMap;
use toml_edit::{Item, Key, TableLike};

/// How a new key joins its neighbours.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Layout {
    Lines { indent: String },
    AfterComma,
    InEmptyBraces,
}

/// A table of the document, and where a new key of it would go.
#[derive(Clone)]
pub(super) struct Place<'a> {
    /// Absent if the document does not have the table yet.
    table: Option<&'a dyn TableLike>,
    /// The dotted keys that lead from the nearest header or brace to this table.
    prefix: String,
    end: usize,
    layout: Layout,
    text: &'a str,
}

impl<'a> Place<'a> {
    /// A table with a header or braces of its own.
    pub(super) fn of(item: &'a Item, text: &'a str) -> Option<Self> {
        let table = item.as_table_like()?;
        let start = item.span()?.start;
        let layout = match item.is_inline_table() {
            true => Layout::InEmptyBraces,
            false => Layout::Lines { indent: String::new() },
        };
        let end = if item.is_inline_table() { start + 1 } else { line_end(text, start) };
        Some(Self { table: Some(table), prefix: String::new(), end, layout, text }.after_last_value())
    }

    pub(super) fn get(&self, key: &str) -> Option<&'a Item> {
        self.table?.get(key)
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.table.into_iter().flat_map(|table| table.iter().map(|(key, _)| key))
    }

    /// The table under `key`, whether or not it is written yet.
    pub(super) fn child(&self, key: &str) -> Option<Self> {
        match self.get(key) {
            Some(item) if has_own_body(item) => Self::of(item, self.text),
            item => {
                let prefix = format!("{}{}.", self.prefix, Key::new(key));
                let table = item.and_then(Item::as_table_like);
                Some(Self { table, prefix, ..self.clone() }.after_last_value())
            }
        }
    }

    fn after_last_value(self) -> Self {
        let Some(last) = self.table.and_then(last_pair) else { return self };
        if !matches!(self.layout, Layout::Lines { .. }) {
            return Self { end: last.end, layout: Layout::AfterComma, ..self };
        }
        let line = self.text[..last.start].rsplit('\n').next().unwrap_or_default();
        let indent = line[..line.len() - line.trim_start().len()].to_owned();
        Self { end: line_end(self.text, last.end), layout: Layout::Lines { indent }, ..self }
    }
}

#[derive(Default)]
pub(super) struct Splices {
    replaced: Vec<(Span, String)>,
    added: BTreeMap<(usize, Layout), Vec<String>>,
}

impl Splices {
    /// Replaces the key's value, or adds the key after the table's last one.
    pub(super) fn set(&mut self, place: &Place<'_>, key: &str, value: &str) -> Option<()> {
        match place.get(key) {
            Some(old) => self.replaced.push((old.as_value()?.span()?, value.to_owned())),
            None => {
                let pair = format!("{}{} = {value}", place.prefix, Key::new(key));
                self.added.entry((place.end, place.layout.clone())).or_default().push(pair);
            }
        }
        Some(())
    }

    pub(super) fn rename(&mut self, place: &Place<'_>, old: &str, new: &str) -> Option<()> {
        self.replaced.push((place.table?.key(old)?.span()?, Key::new(new).to_string()));
        Some(())
    }

    pub(super) fn apply(mut self, text: &str) -> Option<String> {
        for ((at, layout), pairs) in self.added {
            let addition = match layout {
                Layout::Lines { indent } => pairs.iter().map(|pair| format!("\n{indent}{pair}")).collect(),
                Layout::AfterComma => format!(", {}", pairs.join(", ")),
                Layout::InEmptyBraces if text[at..].starts_with('}') => format!(" {} ", pairs.join(", ")),
                Layout::InEmptyBraces => format!(" {}", pairs.join(", ")),
            };
            self.replaced.push((at..at, addition));
        }
        self.replaced.sort_by_key(|(range, _)| (range.start, range.end));
        let mut edited = String::new();
        let mut copied = 0;
        for (range, new) in self.replaced {
            edited += text.get(copied..range.start)?;
            edited += &new;
            copied = range.end;
        }
        Some(edited + &text[copied..])
    }
}

/// False for a table that exists only as part of a longer key or header.
fn has_own_body(item: &Item) -> bool {
    let is_implied = item.as_table().is_some_and(|table| table.is_implicit());
    !is_implied && !item.as_table_like().is_some_and(|table| table.is_dotted())
}

/// From the final key to the end of the value, for the last pair in the table's own body.
fn last_pair(table: &dyn TableLike) -> Option<Span> {
    let pairs = table.iter().filter_map(|(key, item)| match item.as_table_like() {
        Some(inner) if inner.is_dotted() => last_pair(inner),
        _ => Some(table.key(key)?.span()?.start..item.as_value()?.span()?.end),
    });
    pairs.max_by_key(|pair| pair.end)
}

fn line_end(text: &str, from: usize) -> usize {
    text[from..].find('\n').map_or(text.len(), |length| from + length)
}
