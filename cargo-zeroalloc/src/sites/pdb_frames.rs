//! Gives the frames from a PDB file the names and paths that DWARF would have.
//!
//! Their lines are right. But two inlined calls on one line may share the first one's name, so each name is
//! held against its line.

use super::frames::{Symboliser, code_of, is_harness_source};
use super::impls::{self, Method, UNKNOWN};
use super::lost_frames::called_names;
use super::outline::Definition;
use super::twins::modules_of_file;
use crate::binary::{DebugFrame, Image, NUMBERED_IMPL};
use crate::report::{Code, Frame};
use crate::suite::generated;
use crate::support::files;

/// The frames at an address, innermost first.
pub fn at(address: u64, image: &Image, symboliser: &Symboliser<'_>) -> Vec<DebugFrame> {
    let (mut frames, mut caller) = (Vec::new(), None);
    for mut frame in image.frames_at(address).into_iter().rev() {
        let file = frame.file.as_deref().map(|file| symboliser.measured.suite.source_in_pdb(file));
        let code =
            file.as_deref().map_or(Code::Native, |file| code_of(file, &symboliser.measured.suite.packages));
        let shown = file.as_deref().map(|file| symboliser.shown_path(file, code));
        frame.file = file.as_deref().map(files::with_slashes);
        let place = Frame { file: shown, line: frame.line, code, ..Frame::default() };
        let reader = Reader { symboliser, place: &place };

        let Some(recorded) = frame.function.take() else {
            frames.push(frame);
            continue;
        };
        frame.function = match caller.replace(place.clone()) {
            None => {
                let name = reader.with_owner(recorded);
                Some(impls::symbol_of(&name, image.symbols().names_at(address)).unwrap_or(name))
            }
            Some(caller) => reader.inlined_name(recorded, &frame, &caller),
        };
        // The standard library's inner frames say enough of one whose name is lost.
        frames.extend(frame.function.is_some().then_some(frame));
    }
    frames.reverse();
    frames
}

/// Reads the source around one frame's line.
struct Reader<'a> {
    symboliser: &'a Symboliser<'a>,
    place: &'a Frame,
}

impl Reader<'_> {
    fn inlined_name(&self, recorded: String, frame: &DebugFrame, caller: &Frame) -> Option<String> {
        match self.place.code {
            _ if frame.file.as_deref().is_some_and(is_harness_source) => Some(self.with_owner(recorded)),
            Code::Std | Code::Native => (!frame.has_stray_line).then(|| self.with_owner(recorded)),
            Code::Entry if generated::entry_named_in(&recorded).is_none() => Some(String::new()),
            Code::Entry => Some(self.with_owner(recorded)),
            Code::Own | Code::Dependency => Some(self.checked(recorded, frame.has_stray_line, caller)),
        }
    }

    /// The recorded name if the line is that function's, and otherwise the name that the source shows.
    fn checked(&self, recorded: String, is_stray: bool, caller: &Frame) -> String {
        let sources = &self.symboliser.sources;
        let (outline, line) = (sources.outline(self.place), self.place.line.unwrap_or(0));
        let Some(innermost) = outline.function_at(line) else {
            // A macro wrote it, so only a caller's line with no other call can vouch for the name.
            let is_doubted =
                is_stray || self.symboliser.measured.entry.leaves_sites_out() && !is_derived(&recorded);
            let is_one_of_several = is_doubted && called_names(caller, sources).len() > 1;
            return if is_one_of_several {
                self.path_in_file(&[], UNKNOWN)
            } else {
                self.with_owner(recorded)
            };
        };
        let shares_line =
            |other: &&Definition| [other.lines.start(), other.lines.end()].contains(&&(line as usize));
        let is_other = |other: &&Definition| !std::ptr::eq(*other, innermost);
        let mut candidates = Vec::from_iter(outline.functions.iter().filter(shares_line).filter(is_other));
        candidates.push(innermost);
        // Where a name decides the verdict and another call could have lent it, a likeness is not enough.
        let is_doubted =
            self.symboliser.measured.entry.leaves_sites_out() && called_names(caller, sources).len() > 1;
        if is_doubted && candidates.len() > 1 {
            let is_common = candidates.iter().all(|function| function.modules == innermost.modules);
            return self.path_in_file(if is_common { &innermost.modules } else { &[] }, UNKNOWN);
        }
        let in_this_file = !is_stray || recorded.starts_with(&self.path_in_file(&[], ""));
        let is_right = if is_doubted {
            self.is_path_of(&recorded, innermost)
        } else {
            in_this_file && candidates.iter().any(|function| may_be(&recorded, function))
        };
        if is_right {
            return self.with_owner(recorded);
        }
        let Definition { name, modules, owner, .. } = innermost;
        let Some(owner) = owner else { return self.path_in_file(modules, name) };
        let numbered = self.path_in_file(modules, &format!("{NUMBERED_IMPL}0::{name}"));
        let in_block =
            Method::parse(&numbered).and_then(|method| Some(method.name(Some(self.owner_of(&method)?))));
        in_block.unwrap_or_else(|| self.path_in_file(modules, &format!("{owner}::{name}")))
    }

    /// Whether a name is just that of this function, or of something inside it.
    fn is_path_of(&self, recorded: &str, function: &Definition) -> bool {
        let Some(rest) = recorded.strip_prefix(&self.path_in_file(&function.modules, "")) else {
            return false;
        };
        let mut segments = rest.split("::");
        let is_owner = |owner: &String| {
            let is_plain = |segment: &str| function.implemented_trait.is_none() && segment == owner;
            segments.next().is_some_and(|segment| segment.starts_with(NUMBERED_IMPL) || is_plain(segment))
        };
        function.owner.as_ref().is_none_or(is_owner)
            && segments.next() == Some(function.name.trim_start_matches("r#"))
    }

    /// Puts a type and a trait in place of the number of a method's `impl` block.
    fn with_owner(&self, function: String) -> String {
        Method::parse(&function).map(|method| method.name(self.owner_of(&method))).unwrap_or(function)
    }

    fn owner_of(&self, method: &Method<'_>) -> Option<String> {
        let file =
            self.place.file.as_ref().filter(|_| matches!(self.place.code, Code::Own | Code::Dependency))?;
        self.symboliser.sources.owner_of(method, file, self.place.line?)
    }

    /// The path of an item in the frame's file, by the usual layout of a package.
    fn path_in_file(&self, inline_modules: &[String], item: &str) -> String {
        let file = self.place.file.as_deref().unwrap_or_default();
        let root = self.symboliser.sources.crate_name(file).unwrap_or_else(|| UNKNOWN.to_owned());
        [&[root], &modules_of_file(file)[..], inline_modules, &[item.to_owned()]].concat().join("::")
    }
}

/// Whether a name is that of this function, or of something inside it.
fn may_be(recorded: &str, function: &Definition) -> bool {
    let has = |name: &String| recorded.split("::").any(|segment| segment == name.trim_start_matches("r#"));
    let is_in_place = match &function.owner {
        Some(owner) if !recorded.contains(NUMBERED_IMPL) => {
            function.implemented_trait.is_none() && has(owner)
        }
        _ => function.modules.iter().all(has),
    };
    has(&function.name) && is_in_place
}

/// The line of a derived method shows its type, whichever call gave it the name.
fn is_derived(recorded: &str) -> bool {
    recorded.contains(NUMBERED_IMPL)
        && ["::clone", "::default", "::fmt"].iter().any(|end| recorded.ends_with(end))
}
