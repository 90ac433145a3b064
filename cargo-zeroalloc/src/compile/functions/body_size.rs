//! How much a body has in it, by which `scan` tells real work from a getter.

use crate::support::tokens::{self, is_word};
use proc_macro2::TokenTree;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BodySize {
    /// A pair of brackets is one.
    pub tokens: usize,
    /// Whether it has `for`, `while` or `loop`.
    pub has_loop: bool,
}

impl BodySize {
    pub(super) fn of(body: &[TokenTree]) -> Self {
        let mut size = Self::default();
        size.add(body);
        size
    }

    fn add(&mut self, content: &[TokenTree]) {
        self.tokens += content.len();
        self.has_loop |=
            content.iter().any(|token| ["for", "while", "loop"].iter().any(|word| is_word(token, word)));

        for token in content {
            if let TokenTree::Group(group) = token {
                self.add(&tokens::inside(group));
            }
        }
    }
}
