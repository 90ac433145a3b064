//! Every function of a package at once, as `scan` needs them.

use super::index::{Definition, Targets};
use super::macro_input::Handling;
use super::refusals::Obstacle;
use super::scope::Segment;
use super::{Finder, Function, distinct, output};
use cargo_metadata::Package;
use std::collections::BTreeSet;
use std::path::PathBuf;
use zeroalloc_config::Located;

/// The named functions of a package's library and binaries, less `main` and test code.
#[derive(Default)]
pub struct Survey {
    /// Those that can all be wrapped at once.
    pub functions: Vec<Function>,
    pub left_out: Vec<LeftOut>,
}

/// A function that would change, or not compile, inside a window.
pub struct LeftOut {
    pub path: String,
    pub file: PathBuf,
    pub line: u32,
    /// A clause that can follow "because".
    pub reason: &'static str,
}

impl Finder<'_> {
    pub fn survey(&mut self, package: &Package) -> Survey {
        // A function's path depends on the other targets too.
        let index = self.index(package, Targets::All, None);
        let mut survey = Survey::default();
        for definition in distinct(index.definitions.iter().filter(|it| is_work(it)).cloned().collect()) {
            let reason = match (Function::named(&definition), reason_to_leave_alone(&definition)) {
                (Err(Obstacle::NoBody), _) => continue,
                (Err(obstacle), _) => obstacle.reason(),
                (Ok(_), Some(reason)) => reason,
                (Ok(function), None) => {
                    survey.functions.push(function);
                    continue;
                }
            };
            let Definition { path, file, signature, .. } = &*definition;
            let line = *signature.lines.start();
            survey.left_out.push(LeftOut { path: path.clone(), file: file.clone(), line, reason });
        }
        survey
    }

    /// The shortest value of `watch` that means this function alone, and draws no warning. It keeps the type
    /// or the module, so that a new function of the same name elsewhere does not make it ambiguous.
    pub fn short_name(&mut self, package: &Package, function: &Function) -> Option<String> {
        let index = self.index(package, Targets::All, None);
        let definition = index.definitions.iter().find(|definition| definition.path == function.path)?;
        let scope = Vec::from_iter(definition.context.scope.iter().map(Segment::name));
        let ending = |start: usize| format!("{}::{}", scope[start..].join("::"), function.name);
        let mut names = Vec::new();
        // `Trait::method` would take in every later implementation.
        if definition.declaring_trait().is_none() {
            names.extend((0..scope.len()).rev().map(ending));
        }
        if let Some(header) = definition.impl_header()
            && let Some(implemented) = &header.trait_name
        {
            names.push(format!("<{} as {}>::{}", header.self_type.name, implemented.name, function.name));
        }
        names.push(function.path.clone());
        names.sort_by_key(String::len);
        names.into_iter().find(|name| {
            let found =
                self.resolve(package, &Located { value: name.clone(), span: 0..0 }).unwrap_or_default();
            let ids = BTreeSet::from_iter(found.iter().map(|other| other.id));
            ids == BTreeSet::from([function.id]) && found.iter().all(|other| other.warnings.is_empty())
        })
    }
}

/// Whether it is work that the package ships, and not what drives that.
fn is_work(Definition { signature, context, .. }: &Definition) -> bool {
    let is_main = signature.name == "main" && context.scope.len() == 1;
    !context.is_test_code && !is_main
}

/// Why a function that `watch` could name is not wrapped unasked.
fn reason_to_leave_alone(definition: &Definition) -> Option<&'static str> {
    let Definition { signature, context, handling, .. } = definition;
    let is_allocator =
        |segment: &Segment| matches!(segment, Segment::Impl(header) if header.implements("GlobalAlloc"));
    let reasons = [
        (context.is_in_exported_macro, "it is written in an exported macro"),
        (context.scope.iter().any(is_allocator), "it is part of an allocator"),
        (signature.attributes.has("track_caller"), "a window would change what `#[track_caller]` gives"),
        (signature.attributes.has("panic_handler"), "it is the panic handler"),
        (output::hides_closure_bound(&signature.output), "the closure that it returns could change its type"),
        (*handling != Handling::PassesOn, "a macro reads its body"),
    ];
    reasons.into_iter().find(|(holds, _)| *holds).map(|(_, reason)| reason)
}
