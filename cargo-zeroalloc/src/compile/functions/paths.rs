//! Gives each function a path that stands for nothing else.

use super::impls::{self, Implementation};
use super::index::{Definition, LIBRARY, Surroundings};
use super::name::{self, OWN_LABEL};
use super::scope::{self, Spelling};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// `dependencies` has the names by which the package knows other crates.
pub fn give(definitions: &mut [Definition], surroundings: &Surroundings, dependencies: &BTreeSet<String>) {
    spell(definitions, surroundings);
    label_targets(definitions, dependencies);
    // A file that is compiled twice has one copy of each function, which keeps its first path.
    let mut first = HashMap::new();
    for definition in definitions {
        let names = (definition.path.clone(), definition.family.clone());
        let position = (definition.file.clone(), definition.signature.offset);
        (definition.path, definition.family) = first.entry(position).or_insert(names).clone();
    }
}

/// Spells out generic arguments only where they tell two functions apart.
fn spell(definitions: &mut [Definition], surroundings: &Surroundings) {
    let declared: BTreeSet<_> = surroundings.types.iter().map(|known| known.name.as_str()).collect();
    let is_declared = |name: &str| declared.contains(name);
    let spell = |definition: &Definition, spelling| {
        scope::path(&definition.context.scope, &definition.signature.name, spelling)
    };
    let rivals = Rivals::new(definitions, surroundings);
    let mut families: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for definition in definitions.iter_mut() {
        definition.family = spell(definition, Spelling::Family);
        definition.path = spell(definition, Spelling::Full(&is_declared));
        families.entry(definition.family.clone()).or_default().insert(definition.path.clone());
    }
    for definition in definitions {
        let has_rival = rivals.exist_for(definition);
        if families[&definition.family].len() == 1 && !has_rival {
            definition.path = spell(definition, Spelling::Short(&is_declared));
        }
        // A type whose arguments all have defaults is written without any.

        let has_defaults = || {
            let header = definition.impl_header();
            header.is_some_and(|header| surroundings.instances(header, &definition.context.scope).is_empty())
        };
        if has_rival && has_defaults() || !definition.alternatives.is_empty() {
            definition.path += OWN_LABEL;
        }
    }
}

/// Finds the methods whose name another instance of their type has too.
struct Rivals<'a> {
    surroundings: &'a Surroundings,
    /// The impls of each type, by every name of that type, each with the instances that it is for.
    impls: BTreeMap<String, Vec<(&'a Implementation, String)>>,
    /// The trait and the name of each default body.
    defaults: BTreeSet<(String, String)>,
}

impl<'a> Rivals<'a> {
    fn new(definitions: &[Definition], surroundings: &'a Surroundings) -> Self {
        let mut impls: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for block in &surroundings.impls {
            let instances = surroundings.instances(&block.header, &block.scope);
            for known in surroundings.self_types(&block.header, &block.scope) {
                impls.entry(known.name).or_default().push((block, instances.clone()));
            }
        }
        let with_body = definitions.iter().filter(|definition| definition.signature.body.is_some());
        let defaults = with_body
            .filter_map(|method| Some((method.declaring_trait()?.to_owned(), method.signature.name.clone())));
        Self { surroundings, impls, defaults: defaults.collect() }
    }

    fn exist_for(&self, method: &Definition) -> bool {
        let Some(header) = method.impl_header() else { return false };
        let own = self.surroundings.instances(header, &method.context.scope);
        let name = &method.signature.name;
        let is_rival = |(other, instances): &(&Implementation, String)| {
            let other_trait = other.header.trait_name.as_ref();
            // A type's own method hides a trait's, unless a `cfg` leaves it out.
            let is_optional = header.trait_name.is_none() && method.context.is_conditional;
            let is_covered = match other_trait {
                Some(_) => impls::covers(&own, instances) && !is_optional,
                None => *instances == own,
            };
            if is_covered {
                return false;
            }
            if let Some(own_trait) = &header.trait_name {
                return other.header.implements(&own_trait.name);
            }
            let members = other.members.expanded(&[self.surroundings]);
            members.functions.contains(name)
                || members.has_unnamed && self.surroundings.is_passed_to_a_macro(name)
                || other_trait
                    .is_some_and(|other| self.defaults.contains(&(other.name.clone(), name.clone())))
        };
        let (own_type, scope) =
            (&header.self_type.name, &method.context.scope[..method.context.scope.len() - 1]);
        let mut rivals = self.impls.get(own_type).into_iter().flatten().filter(|other| is_rival(other));
        rivals.any(|(other, _)| !self.surroundings.are_namesakes(own_type, scope, &other.scope))
    }
}

/// Adds the kind of target to the crate's name, where another crate has that name: a binary may have the
/// library's or a dependency's, and a benchmark a test's.
fn label_targets(definitions: &mut [Definition], dependencies: &BTreeSet<String>) {
    let mut families: BTreeMap<&str, Vec<&Definition>> = BTreeMap::new();
    for definition in definitions.iter() {
        families.entry(&definition.family).or_default().push(definition);
    }
    let needs_label = |definition: &Definition| {
        let family = &families[definition.family.as_str()];
        let is_in_own_target = |other: &Definition| {
            let mut own = family.iter().filter(|own| own.context.target == definition.context.target);
            own.any(|own| own.position() == other.position())
        };
        // A name stands for a test only where it fits nothing else.
        let gives_way = |other: &Definition| {
            other.signature.attributes.mark_a_test() && !definition.signature.attributes.mark_a_test()
        };
        family.iter().any(|other| !is_in_own_target(other) && !gives_way(other))
            || definition.context.target != LIBRARY && dependencies.contains(definition.crate_name())
    };
    let labelled = Vec::from_iter((0..definitions.len()).filter(|&at| needs_label(&definitions[at])));
    for at in labelled {
        let definition = &mut definitions[at];
        let (length, label) = (definition.crate_name().len(), format!("[{}]", definition.context.target));
        for path in [&mut definition.path, &mut definition.family] {
            path.insert_str(name::crate_start(path) + length, &label);
        }
    }
}
