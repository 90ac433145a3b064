//! The tables of limits under `budget` and `device`. Their keys are the rows of [`Limit`].

use super::values::{Quantity, Size, WrittenCall, WrittenLimit};
use crate::budget::{Scope, Unit};
use crate::{DriverCall, Limit, Located};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, MapAccess};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

const EXPECT: &str = "The exact allocation, free, copy and synchronisation calls of each call, \
    such as \"cuMemAllocAsync(41128)\".";

/// The limits that have a key in one table.
fn keys(scope: Scope) -> impl Iterator<Item = Limit> {
    let expect = (scope == Scope::Device).then_some(Limit::DeviceExpect);
    Limit::written_in(scope).chain(expect)
}

/// The limit that a key names, with hyphens or underscores.
pub(super) fn find(scope: Scope, key: &str) -> Option<Limit> {
    let key = key.replace('_', "-");
    keys(scope).find(|limit| limit.key() == key)
}

/// Reads one key. An error that is raised here gets the key's position, and not the table's.
struct Key(Scope);

impl<'de> DeserializeSeed<'de> for Key {
    type Value = Limit;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<Limit, D::Error> {
        let key = String::deserialize(input)?;
        find(self.0, &key).ok_or_else(|| {
            // These are serde's words for it, so `syntax_error` explains this as it does any unknown key.
            let known: Vec<_> = keys(self.0).map(|limit| format!("`{}`", limit.key())).collect();
            D::Error::custom(format!("unknown field `{key}`, expected one of {}", known.join(", ")))
        })
    }
}

/// What one table holds.
#[derive(Default)]
pub(crate) struct LimitTable {
    pub limits: Vec<(Limit, Located<WrittenLimit>)>,
    pub expect: Option<Vec<DriverCall>>,
}

pub(super) fn read<'de, A: MapAccess<'de>>(scope: Scope, mut table: A) -> Result<LimitTable, A::Error> {
    let mut written = LimitTable::default();
    let mut seen = BTreeSet::new();
    while let Some(limit) = table.next_key_seed(Key(scope))? {
        // TOML lets both spellings of one key through.
        if !seen.insert(limit) {
            return Err(A::Error::duplicate_field(limit.key()));
        }
        match limit.unit() {
            Unit::Count => {
                let Located { value: Quantity(value), span } = table.next_value()?;
                written.limits.push((limit, Located { value, span }));
            }
            Unit::Bytes => {
                let Located { value: Size(value), span } = table.next_value()?;
                written.limits.push((limit, Located { value, span }));
            }
            Unit::Implied => {
                let calls: Vec<WrittenCall> = table.next_value()?;
                written.expect = Some(calls.into_iter().map(|call| call.0).collect());
            }
        }
    }
    Ok(written)
}

fn schema(scope: Scope, description: &str, generator: &mut SchemaGenerator) -> Schema {
    let mut properties = BTreeMap::new();
    for limit in keys(scope) {
        let (mut value, about) = match limit.unit() {
            Unit::Count => (generator.subschema_for::<Option<Quantity>>(), limit.description()),
            Unit::Bytes => (generator.subschema_for::<Option<Size>>(), limit.description()),
            Unit::Implied => (generator.subschema_for::<Option<Vec<WrittenCall>>>(), EXPECT),
        };
        value.insert("description".to_owned(), about.into());
        properties.insert(limit.key(), value);
    }
    json_schema!({
        "description": description,
        "type": "object",
        "properties": properties,
        "additionalProperties": false,
    })
}

/// The table under `budget`, as the JSON Schema defines it.
pub(super) struct HostLimits;

impl JsonSchema for HostLimits {
    fn schema_name() -> Cow<'static, str> {
        "Limits".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let about = "`allocs = 0` holds unless `allocs`, `total-allocs` or `bytes` is given.";
        schema(Scope::Host, about, generator)
    }
}

/// The table under `device`, as the JSON Schema defines it.
pub(super) struct DeviceLimits;

impl JsonSchema for DeviceLimits {
    fn schema_name() -> Cow<'static, str> {
        "DeviceLimits".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        schema(Scope::Device, "`allocs = 0` holds unless it is given.", generator)
    }
}
