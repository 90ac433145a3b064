//! A fault in the file, shown the way rustc shows one in source code.

use crate::{Source, Span};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub message: String,
    /// The first place is the fault itself, and the rest give context.
    pub places: Vec<(Span, String)>,
    /// The name that was probably meant.
    pub suggestion: Option<String>,
    pub helps: Vec<String>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), places: Vec::new(), suggestion: None, helps: Vec::new() }
    }

    pub fn at(span: &Span, message: impl Into<String>) -> Self {
        Self::new(message).label(span, "")
    }

    pub fn label(mut self, span: &Span, label: impl Into<String>) -> Self {
        self.places.push((span.clone(), label.into()));
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.helps.push(help.into());
        self
    }

    /// Suggests the nearest of `known` to a misspelt name, and lists them.
    pub fn suggest(mut self, wrong: &str, plural: &str, known: &[&str]) -> Self {
        const MOST_LISTED: usize = 40;
        let mut listed =
            known.iter().take(MOST_LISTED).map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
        if known.len() > MOST_LISTED {
            listed += &format!(" and {} more", known.len() - MOST_LISTED);
        }
        self.suggestion = nearest(wrong, known).map(str::to_owned);
        if let Some(right) = self.suggestion.clone() {
            self = self.help(format!("did you mean `{right}`?"));
        }
        self.help(if known.is_empty() {
            format!("there are no {plural}")
        } else {
            format!("the {plural} are {listed}")
        })
    }

    /// The message, the lines at fault and the remedies, with no colour and no `error:` in front.
    pub fn render(&self, source: &Source) -> String {
        if self.places.is_empty() {
            return self
                .helps
                .iter()
                .fold(self.message.clone(), |text, help| format!("{text}\nhelp: {help}"));
        }
        let text = source.shown();
        let annotations = self.places.iter().enumerate().map(|(index, (span, label))| {
            let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            let span =
                text.floor_char_boundary(span.start)..text.ceil_char_boundary(span.end.max(span.start));
            kind.span(span).label((!label.is_empty()).then_some(label.as_str()))
        });
        let group = Group::with_title(Level::ERROR.no_name().primary_title(&self.message))
            .element(annotate_snippets::Snippet::source(text).path(source.name()).annotations(annotations))
            .elements(self.helps.iter().map(|help| Level::HELP.message(help)));
        Renderer::plain().render(&[group])
    }
}

/// The name that was probably meant, if any is close.
pub fn nearest<'a>(wrong: &str, known: &[&'a str]) -> Option<&'a str> {
    const LONGEST_NAME: usize = 200;
    let wrong: String = wrong.to_lowercase().replace('_', "-").chars().take(LONGEST_NAME).collect();
    known
        .iter()
        .map(|&name| (strsim::jaro_winkler(&wrong, &name.to_lowercase().replace('_', "-")), name))
        .filter(|&(likeness, _)| likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}
