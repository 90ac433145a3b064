//! Makes a watched function's stacks read as its source does.

use super::frames::{Part, RawFrame};
use super::names::spellings;
use crate::report::{Code, Frame};
use crate::suite::{Watched, generated};
use std::rc::Rc;

/// How the two schemes of symbol names spell the closure that a watched body has become.
pub const BODY: [&str; 2] = ["::{{closure}}", "::{closure#0}"];

/// Cuts the frames at the outermost window of the watched functions, and removes what watching added inside
/// it. Says whether there was such a window: another thread's stack has none.
pub(super) fn trim(frames: &mut Vec<RawFrame>, watched: &Watched) -> bool {
    let is_own =
        |raw: &RawFrame| generated::watched_by(&raw.frame.function).is_some_and(|id| watched.has(id));
    let outermost = frames.iter().rposition(is_own);
    let windows = frames.iter().filter(|raw| raw.part == Part::Window);
    let mut owners = Vec::from_iter(windows.filter_map(|raw| owner_of_window(&raw.frame.function)));
    // A closure that is written in a watched function may run on a thread that has no window.
    let named = watched.functions.iter().filter(|function| !function.path.contains('{'));
    owners.extend(named.map(|function| plain_path(&without_labels(&function.path))));
    frames.truncate(outermost.unwrap_or(frames.len()));

    // Outside an inner window is the function's new body, which does nothing but open it.
    let mut is_outside_window = false;
    frames.retain(|raw| {
        if raw.part == Part::Window || raw.frame.function.contains(generated::WATCHED_CALL) {
            is_outside_window = true;
            return false;
        }
        let is_written = raw.part == Part::Measured && raw.frame.code != Code::Std;
        !(is_written && std::mem::take(&mut is_outside_window))
    });
    for raw in frames {
        let plain = plain_path(&raw.frame.function);
        if owners.iter().any(|owner| plain.strip_prefix(owner).is_some_and(|rest| rest.starts_with("::{"))) {
            let function = without_body(&raw.frame.function);
            raw.frame = Rc::new(Frame { function, ..Frame::clone(&raw.frame) });
        }
    }
    outermost.is_some()
}

/// The plain path of the function that a window is declared in.
fn owner_of_window(window: &str) -> Option<String> {
    let (owner, _) = window.split_once(&format!("::{}", generated::WATCHED_CALL))?;
    Some(plain_path(owner))
}

fn plain_path(function: &str) -> String {
    let mut spellings = spellings(function);
    spellings.swap_remove(usize::from(spellings.len() > 1))
}

/// A watched function's path without what tells it from its namesakes, which no symbol has.
fn without_labels(path: &str) -> String {
    let labels = ["[lib]", "[bin]", "[own]"];
    labels.iter().fold(path.trim_start_matches("::").to_owned(), |path, label| path.replace(label, ""))
}

fn without_body(function: &str) -> String {
    let body = BODY.iter().find(|body| function.contains(*body));
    body.map_or_else(|| function.to_owned(), |body| function.replacen(body, "", 1))
}
