//! Advice on a buffer or a table that grows. To reserve helps only if it is then kept, and stays within that.

use super::{Advice, Evidence};
use crate::report::{Code, Frame};
use crate::sites::names::last_segment;
use crate::sites::realtime::type_in_drop_glue;
use crate::support::text::{counted, size};
use zeroalloc_harness::protocol::History;

/// The most bytes that are sensible inside another value, which may be moved.
const INLINE: u64 = 512;
const REMOVING: [&str; 7] =
    ["remove", "swap_remove", "shift_remove", "remove_entry", "take", "retain", "extract_if"];
/// Methods of a collection that drop its items.
const EMPTYING: [&str; 6] = ["clear", "truncate", "retain", "pop", "remove", "fill"];

impl Evidence<'_> {
    /// Whether its blocks were freed, so that it has to start again.
    fn is_lost(&self) -> bool {
        self.site.escapes.is_some()
            && self
                .history
                .is_some_and(|history| history.calls > 1 || self.is_temporary() || history.handed_over > 0)
    }

    /// Whether the buffer that grows is one that the function's caller lends it.
    pub(super) fn is_lent(&self) -> bool {
        let outline = self.sources.outline(self.frame);
        let function = self.frame.line.and_then(|line| outline.function_at(line));
        let (Some(function), Some(receiver)) = (function, self.receiver()) else { return false };
        let variable = receiver.split('.').next().unwrap_or_default();
        self.is_growth() && function.inputs.contains(&format!(" {variable}: &"))
    }

    /// Whether it grew in few of the calls and no call freed it, as a buffer does that each test keeps to its end.
    fn lasts_many_calls(&self) -> bool {
        let is_rare =
            |history: History| history.freed_by_later_call == 0 && history.calls <= history.last_call / 4;
        self.site.temporary == 0 && self.history.is_some_and(is_rare)
    }

    fn reason_of_loss(&self) -> String {
        format!("The buffer starts from nothing each time, because it is freed{}.", self.at_free())
    }

    /// The nearest line that has one of these texts as a whole, and whether it is in the site's function. Only a
    /// field is looked for outside that.
    fn line_with(&self, receiver: &str, texts: &[String]) -> Option<(u32, bool)> {
        let is_in_name = |character: char| character.is_alphanumeric() || "_.".contains(character);
        let has_text = |line: &str| {
            let mut found = texts.iter().flat_map(|text| line.match_indices(text.as_str()));
            found.any(|(at, text)| {
                let is_longer = text.ends_with(is_in_name) && line[at + text.len()..].starts_with(is_in_name);
                !is_longer && !line[..at].ends_with(is_in_name)
            })
        };
        let outline = self.sources.outline(self.frame);
        let own_lines = &outline.function_at(self.frame.line?)?.lines;
        let mut lines = self
            .sources
            .lines_that(self.frame, has_text)
            .into_iter()
            .map(|line| (line, own_lines.contains(&(line as usize))));
        lines.find(|&(_, is_own)| is_own || receiver.starts_with("self."))
    }
}

/// A buffer that `mem::take` or `mem::replace` moves out of its place.
pub fn taken(evidence: &Evidence<'_>) -> Option<Advice> {
    let receiver = evidence.receiver().filter(|_| evidence.is_lost())?;
    let (line, _) =
        evidence.line_with(&receiver, &["take", "replace"].map(|verb| format!("{verb}(&mut {receiver}")))?;
    let help = format!(
        "Line {line} takes it away with its capacity. Use `drain(..)` there, or put it back after use."
    );
    Advice::new(evidence.reason_of_loss(), help)
}

/// A field that grows, and is dropped with its owner between calls.
pub fn in_fresh_owner(evidence: &Evidence<'_>) -> Option<Advice> {
    let field = evidence.receiver().filter(|receiver| receiver.starts_with("self."))?;
    let (history, outline) = (evidence.history?, evidence.sources.outline(evidence.frame));
    let owner = outline.function_at(evidence.frame.line?)?.owner.as_deref()?;
    let drops_owner =
        |function: &str| type_in_drop_glue(function).is_some_and(|dropped| last_segment(dropped) == owner);
    let ends_with_owner = evidence.free?.frames.iter().any(|frame| drops_owner(&frame.function));
    let outlasts_calls = evidence.site.temporary == 0 && history.freed_by_later_call == 0;
    Advice::new(
        format!("`{field}` grows in each new `{owner}`."),
        format!("Reserve its final size where the `{owner}` is created, and do that outside the hot path."),
    )
    .filter(|_| evidence.is_growth() && ends_with_owner && outlasts_calls)
}

/// Any other buffer that grows from nothing, because the one before it was freed.
pub fn lost(evidence: &Evidence<'_>) -> Option<Advice> {
    if !evidence.is_growth() || !evidence.is_lost() || evidence.lasts_many_calls() {
        return None;
    }
    let reason = evidence.reason_of_loss();
    let mut help = match (evidence.freed_by(), evidence.receiver()) {
        (Some(method), _) if method.starts_with("shrink_to") => {
            return Advice::new(reason, format!("Leave out the `{method}`, which gives its memory back."));
        }
        (Some(method), _) if EMPTYING.contains(&&*method) => {
            let help = format!(
                "`{method}` drops it with the item that holds it. Keep the items, and `clear()` each one's buffer."
            );
            return Advice::new(reason, help);
        }
        (_, Some(field)) if field.contains('.') => {
            format!("Keep `{field}` alive, and empty it with `clear()` or `drain(..)`.")
        }
        _ if evidence.is_lent() => {
            "It is the caller's. Have the caller keep it, and `clear()` it between uses.".to_owned()
        }
        _ => "Keep it in your state, or let the caller pass it in, and `clear()` it between uses.".to_owned(),
    };
    let largest = evidence.site.largest;
    if evidence.has_cause(&["vec-growth"]) && evidence.is_temporary() && largest <= INLINE {
        help += &format!(
            " It took at most {}, so a `SmallVec` of that size would do too.",
            counted(largest, "byte")
        );
    }
    Advice::new(reason, help)
}

/// A table that grew only now and then, and from which the same file removes keys.
pub fn removals(evidence: &Evidence<'_>) -> Option<Advice> {
    if !evidence.has_cause(&["hash-growth"])
        || evidence.site.keeps_growing == Some(true)
        || evidence.is_lost()
    {
        return None;
    }
    let table = evidence.receiver()?;
    let reason = match evidence.line_with(&table, &REMOVING.map(|method| format!("{table}.{method}(")))? {
        (line, true) => format!(
            "The table grows. Removals, as on line {line}, leave tombstones that use up its capacity."
        ),
        (line, false) => format!(
            "The table grows. If line {line} has removed keys, their tombstones use up its capacity too."
        ),
    };
    Advice::new(
        reason,
        "Reserve twice the most keys that it holds at once. It then clears any tombstones in place.",
    )
}

/// A buffer that grows in the very closure which borrows a thread-local, and is no field of anything else.
pub fn in_thread_local(evidence: &Evidence<'_>) -> Option<Advice> {
    let callers = evidence.site.stack[evidence.site.frame + 1..].iter();
    let is_key = |frame: &Frame| frame.function.contains("thread::local::LocalKey");
    let is_in_closure = evidence.frame.function.ends_with('}')
        && callers.take_while(|frame| frame.code == Code::Std).any(is_key);
    let is_field = evidence.receiver().is_some_and(|receiver| receiver.contains('.'));
    if !evidence.is_growth() || !is_in_closure || is_field {
        return None;
    }
    Advice::new(
        "A thread-local buffer grows, which it does anew on each thread.",
        "Keep the buffer in the state that the hot path is given, and reserve its largest size there.",
    )
}

/// A buffer that is kept, and grew to a size at which it stayed.
pub fn settled(evidence: &Evidence<'_>) -> Option<Advice> {
    let has_settled = evidence.history?.has_stopped && evidence.site.escapes.is_none();
    let help = format!(
        "It stopped growing at {}. Reserve that much when you create it.",
        size(evidence.site.largest)
    );
    Advice::help(help).filter(|_| has_settled && evidence.has_cause(&["vec-growth", "string-growth"]))
}
