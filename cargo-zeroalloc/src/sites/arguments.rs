//! Which calls a place in a file is an argument of. It reads tokens, and so sees into macros too.

use proc_macro2::{Delimiter, LineColumn, TokenStream, TokenTree};
use std::ops::Range;

/// The first argument of each call in one file.
#[derive(Default)]
pub struct Arguments(Vec<(String, Range<LineColumn>)>);

impl Arguments {
    /// A file that is not Rust has none.
    pub fn of(text: &str) -> Self {
        let mut arguments = Self::default();
        arguments.read(text.parse().unwrap_or_default());
        arguments
    }

    fn read(&mut self, tokens: TokenStream) {
        let mut name = None;
        for token in tokens {
            if let TokenTree::Group(group) = &token {
                if let (Some(name), Delimiter::Parenthesis) = (name.take(), group.delimiter()) {
                    let is_comma =
                        |token: &TokenTree| matches!(token, TokenTree::Punct(mark) if mark.as_char() == ',');
                    let end = group
                        .stream()
                        .into_iter()
                        .find(is_comma)
                        .map_or(group.span_close(), |comma| comma.span());
                    self.0.push((name, group.span_open().end()..end.start()));
                }
                self.read(group.stream());
            }
            name = if let TokenTree::Ident(word) = &token { Some(word.to_string()) } else { None };
        }
    }

    /// The functions and methods whose first argument holds this place, innermost first. Both count from 1.
    /// Without a column, any part of the line will do.
    pub fn callees_around(&self, line: u32, column: Option<u32>) -> Vec<String> {
        let line = line as usize;
        let around = self.0.iter().rev().filter(|(_, argument)| match column {
            Some(column) => {
                argument.contains(&LineColumn { line, column: (column as usize).saturating_sub(1) })
            }
            None => (argument.start.line..=argument.end.line).contains(&line),
        });
        around.map(|(name, _)| name.clone()).collect()
    }
}

#[test]
fn a_place_is_in_the_first_argument_or_it_is_not() {
    let line = r#"assert!(found.map_or(Err(a.to_string()), |b| b.clone()).is_ok(), "ok_or(c)");"#;
    let around = |word| Arguments::of(line).callees_around(1, Some(line.find(word).unwrap() as u32 + 1));
    assert_eq!(around("to_string"), ["Err", "map_or"]);
    for outside in ["map_or", "clone", "c)"] {
        assert_eq!(around(outside), [""; 0], "{outside}");
    }
}
