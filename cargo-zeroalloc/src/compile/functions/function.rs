//! Turns what a name stands for into functions that are ready to be watched.

use super::body_size::BodySize;
use super::closures::{self, Anonymous, Form, Step};
use super::index::Definition;
use super::refusals::{self, Obstacle};
use super::{warnings, wrap};
use crate::support::tokens;
use sha2::{Digest, Sha256};
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;
use std::rc::Rc;
use zeroalloc_config::{Located, Problem};

/// One function, closure or async block as it is written. `cfg` alternatives are several with one
/// `path` and one `id`.
#[derive(Clone, Debug)]
pub struct Function {
    /// A hash of `path` without any `::` before its crate. It is never 0.
    pub id: u64,
    /// Starts with the crate. As the value of `watch`, it names exactly this function. It has generic
    /// arguments only where they tell two impls apart.
    pub path: String,
    /// Its own identifier. For a closure, that of the function around it.
    pub name: String,
    /// The type, trait, module or function that it is written in.
    pub owner: String,
    /// Absolute.
    pub file: PathBuf,
    pub lines: RangeInclusive<u32>,
    pub is_async: bool,
    pub has_parameters: bool,
    /// Whether its package comes from a registry or from git.
    pub is_in_dependency: bool,
    /// Replacements in the file's text without its byte-order mark. The new code trips lints, so they
    /// must be capped.
    pub edits: Vec<(Range<usize>, String)>,
    pub warnings: Vec<String>,
    pub body: BodySize,
}

impl Function {
    pub(super) fn named(definition: &Definition) -> Result<Self, Obstacle> {
        if let Some(obstacle) = Obstacle::of(definition) {
            return Err(obstacle);
        }
        let Definition { path, signature, file, context, .. } = definition;
        let body = signature.body.as_ref().ok_or(Obstacle::NoBody)?;
        Ok(Self {
            id: id(path),
            path: path.clone(),
            name: signature.name.clone(),
            owner: definition.owner().to_owned(),
            has_parameters: !signature.parameters.is_empty(),
            file: file.clone(),
            lines: signature.lines.clone(),
            is_async: signature.is_async,
            is_in_dependency: context.is_in_dependency,
            edits: wrap::function(id(path), signature, body),
            warnings: warnings::of_function(definition),
            body: BodySize::of(&tokens::inside(body)),
        })
    }

    fn anonymous(definition: &Definition, anonymous: &Anonymous) -> Self {
        let path = anonymous.path(&definition.path);
        Self {
            id: id(&path),
            name: definition.signature.name.clone(),
            owner: definition.owner().to_owned(),
            has_parameters: !definition.signature.parameters.is_empty(),
            file: definition.file.clone(),
            lines: anonymous.lines.clone(),
            is_async: match &anonymous.form {
                Form::Closure(closure) => closure.is_async,
                Form::AsyncBlock { .. } => true,
            },
            is_in_dependency: definition.context.is_in_dependency,
            edits: wrap::anonymous(id(&path), anonymous),
            warnings: warnings::of_anonymous(definition, anonymous),
            body: BodySize::of(&anonymous.tokens),
            path,
        }
    }
}

fn id(path: &str) -> u64 {
    Sha256::digest(path)[..8].iter().fold(0, |id, &byte| id << 8 | u64::from(byte)).max(1)
}

/// The definitions that can be wrapped, with a warning for each body that cannot.
pub fn named(watch: &Located<String>, definitions: &[Rc<Definition>]) -> Result<Vec<Function>, Problem> {
    let (mut functions, mut left_out) = (Vec::new(), Vec::new());
    for definition in definitions {
        match Function::named(definition) {
            Ok(function) => functions.push(function),
            Err(obstacle) => left_out.push((obstacle, definition)),
        }
    }
    // An implementation's obstacle says more than that its trait has no default body.
    left_out.sort_by_key(|(obstacle, _)| *obstacle == Obstacle::NoBody);
    for (obstacle, definition) in left_out {
        let Some(first) = functions.first_mut() else { return Err(obstacle.refuse(watch, definition)) };
        if obstacle != Obstacle::NoBody || definition.declaring_trait().is_none() {
            first.warnings.push(format!(
                "`{}` on line {} is not watched, because {}. To count it, watch a caller.",
                definition.path,
                definition.signature.lines.start(),
                obstacle.reason()
            ));
        }
    }
    Ok(functions)
}

/// The closure or async block that `steps` lead to, in each definition that has one.
pub fn anonymous(
    watch: &Located<String>,
    steps: &[Step],
    definitions: &[Rc<Definition>],
) -> Result<Vec<Function>, Problem> {
    let (mut functions, mut refusal) = (Vec::new(), None);
    for definition in definitions {
        let Some(body) = &definition.signature.body else { continue };
        let known = closures::find(body).map_err(|error| refusals::unparsed(watch, definition, &error))?;
        match known.iter().find(|anonymous| anonymous.steps == steps) {
            Some(anonymous) => functions.push(Function::anonymous(definition, anonymous)),
            None => {
                refusal = refusal.or_else(|| Some(refusals::unknown_closure(watch, &definition.path, &known)))
            }
        }
    }
    if functions.is_empty() {
        return Err(refusal.unwrap_or_else(|| Obstacle::NoBody.refuse(watch, &definitions[0])));
    }
    Ok(functions)
}
