//! What the source says of the functions in vtables.
//!
//! It rules out the methods of other traits that are in the same slot. Names cannot do that: the compiler
//! merges equal functions, both those that call and those that are called, and keeps one name. But it merges
//! only those whose parameters and results are passed alike. So a call in the source cannot lead to a method
//! that certainly passes them differently.

mod methods;
mod packages;
mod passing;

use super::analysis::{Analysis, InlineFrame};
use crate::binary::Target;
use crate::report::Code;
use methods::{Methods, UNNAMED};
use packages::PackageText;
use passing::Signature;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The source files that have been read, by their paths in the debug information.
#[derive(Default)]
pub struct Signatures {
    files: FxHashMap<PathBuf, Rc<Methods>>,
    /// The folder of each file's package.
    packages: FxHashMap<PathBuf, Option<PathBuf>>,
    texts: FxHashMap<PathBuf, Rc<PackageText>>,
    /// The methods that have a name, by that name and the folder of their package.
    namesakes: FxHashMap<(PathBuf, String), Vec<Signature>>,
}

/// Removes from `methods` those that the call at this address cannot lead to.
pub fn narrow(call: u64, methods: &mut BTreeSet<Target>, analysis: &mut Analysis) {
    // With one method, no other can be ruled out.
    if methods.len() < 2 {
        return;
    }
    let frames = analysis.frames(call);
    let Some((name, arity)) =
        analysis.signatures.called_by(&frames[0]).filter(|_| has_one_name(call, analysis))
    else {
        return;
    };
    let (mut named, mut namesakes) = (Vec::new(), Vec::new());
    for entry in methods.iter().filter_map(|method| method.address()) {
        let frames = analysis.frames(entry);
        let Some(frame) = frames.last().filter(|frame| frame.function.contains(&name)) else { continue };
        if let Some(signature) = analysis.signatures.signature_of(frame).filter(|it| it.name == name) {
            namesakes.extend(analysis.signatures.namesakes(&name, frame));
            named.push(signature);
        }
    }
    if !named.iter().any(|it| it.may_take(arity)) {
        return;
    }
    namesakes.extend(named);
    // The line may be that of a merged caller, whose own method is no target.
    namesakes.extend(analysis.signatures.namesakes(&name, &frames[0]));
    namesakes.retain(|it| it.may_take(arity));
    let mut is_another = |entry: u64| {
        let signature =
            analysis.frames(entry).last().and_then(|frame| analysis.signatures.signature_of(frame));
        signature.is_some_and(|signature| namesakes.iter().all(|it| it.certainly_differs(&signature)))
            && has_one_name(entry, analysis)
    };
    methods.retain(|method| !method.address().is_some_and(&mut is_another));
}

/// Those functions of a vtable that could be in a constant of the program's own which only looks like one. Code
/// may copy them out of that, to anywhere. Where the program cannot have put one method of an `impl` there, rustc
/// has put them all.
pub fn plain_pointers(functions: Vec<Target>, analysis: &mut Analysis) -> Vec<Target> {
    let (mut plain, from_rustc): (Vec<_>, Vec<_>) = functions
        .into_iter()
        .partition(|function| function.address().is_none_or(|entry| may_be_plain_pointer(entry, analysis)));
    let impls = Vec::from_iter(from_rustc.iter().filter_map(|&function| trait_impl_of(function, analysis)));
    plain.retain(|&function| trait_impl_of(function, analysis).is_none_or(|it| !impls.contains(&it)));
    plain
}

/// The `<Type as Trait` with which a method's name starts, unless it is the standard library's.
fn trait_impl_of(function: Target, analysis: &mut Analysis) -> Option<String> {
    let frames = analysis.frames(function.address()?);
    let name = &frames.last().filter(|frame| frame.code != Code::Std)?.function;
    let (owner, method) = name.rsplit_once(">::")?;
    (owner.contains(" as ") && !method.contains("::")).then(|| owner.to_owned())
}

fn may_be_plain_pointer(entry: u64, analysis: &mut Analysis) -> bool {
    let frames = analysis.frames(entry);
    let Some(frame) = frames.last() else { return true };
    if frame.code == Code::Std {
        // Without `vtable` in its name, this shim makes a function pointer of a closure.
        return frame.paths.iter().any(|path| path.ends_with("FnOnce::call_once"))
            && !frame.function.contains("vtable");
    }
    if frame.paths.iter().any(|path| path.ends_with('}')) {
        return false;
    }
    let Some(method) = analysis.signatures.signature_of(frame) else { return true };
    let mut packages = Vec::from_iter(analysis.packages.own().map(Path::to_owned));
    packages.extend(frame.file.as_ref().and_then(|file| analysis.signatures.package_of(file)));
    packages
        .iter()
        .any(|package| analysis.signatures.text_of(package).may_take_address(&method.name, &frame.function))
}

impl Signatures {
    fn called_by(&mut self, frame: &InlineFrame) -> Option<(String, usize)> {
        self.methods_around(frame)?.call_at(frame.line? as usize, frame.column? as usize)
    }

    fn signature_of(&mut self, frame: &InlineFrame) -> Option<Signature> {
        let signature = self.methods_around(frame)?.at(frame.line? as usize)?.clone();
        let is_it = |path: &String| path.rsplit("::").next() == Some(&signature.name);
        let package = self.package_of(frame.file.as_ref()?)?;
        frame.paths.iter().any(is_it).then(|| self.as_compiled(signature, &package))
    }

    fn as_compiled(&mut self, written: Signature, package: &Path) -> Signature {
        if self.text_of(package).tracks_callers { written.with_hidden_parameters() } else { written }
    }

    fn methods_around(&mut self, frame: &InlineFrame) -> Option<Rc<Methods>> {
        let file = frame.file.as_ref().filter(|_| matches!(frame.code, Code::Own | Code::Dependency))?;
        Some(self.methods_in(file))
    }

    /// Every method that may have this name in the package of a frame's file.
    fn namesakes(&mut self, name: &str, frame: &InlineFrame) -> Vec<Signature> {
        let Some(package) = frame.file.as_ref().and_then(|file| self.package_of(file)) else {
            return Vec::new();
        };
        let key = (package.clone(), name.to_owned());
        if let Some(known) = self.namesakes.get(&key) {
            return known.clone();
        }
        let (text, mut found) = (self.text_of(&package), Vec::new());
        for name in [name].into_iter().chain(text.may_pass_to_macro(name).then_some(UNNAMED)) {
            for file in text.files_that_may_define(name) {
                let methods = self.methods_in(file);
                found.extend(methods.named(name).map(|method| self.as_compiled(method.clone(), &package)));
            }
        }
        self.namesakes.entry(key).or_insert(found).clone()
    }

    fn package_of(&mut self, file: &Path) -> Option<PathBuf> {
        let find = || file.ancestors().find(|folder| folder.join("Cargo.toml").is_file()).map(Path::to_owned);
        self.packages.entry(file.to_owned()).or_insert_with(find).clone()
    }

    fn text_of(&mut self, package: &Path) -> Rc<PackageText> {
        Rc::clone(self.texts.entry(package.to_owned()).or_insert_with(|| Rc::new(PackageText::read(package))))
    }

    fn methods_in(&mut self, file: &Path) -> Rc<Methods> {
        let read = || Rc::new(Methods::of(&std::fs::read_to_string(file).unwrap_or_default()));
        Rc::clone(self.files.entry(file.to_owned()).or_insert_with(read))
    }
}

/// A linker folds equal machine code whatever its parameters are, but it keeps every name.
fn has_one_name(address: u64, analysis: &Analysis) -> bool {
    analysis.names_of(Target::Address(address)).len() == 1
}
