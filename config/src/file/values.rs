//! Values that people write in more than one way.

use super::limits::{self, DeviceLimits, HostLimits, LimitTable};
use crate::budget::Scope;
use crate::{DriverCall, Limit, Span, TestBuild, formula};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::SeqAccessDeserializer;
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Unexpected, Visitor};
use std::borrow::Cow;
use std::fmt;

/// A value, and where the file has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Located<T> {
    pub value: T,
    pub span: Span,
}

/// Located keys sort in file order.
impl<T: Ord> Ord for Located<T> {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        (self.span.start, self.span.end, &self.value).cmp(&(other.span.start, other.span.end, &other.value))
    }
}

impl<T: Ord> PartialOrd for Located<T> {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let spanned = toml::Spanned::<T>::deserialize(input)?;
        Ok(Self { span: spanned.span(), value: spanned.into_inner() })
    }
}

impl<T: JsonSchema> JsonSchema for Located<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Located{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// Implements `Deserialize` from the given visitor methods, and `JsonSchema` from the given schema.
macro_rules! written_as {
    (
        $name:ident, $expecting:literal, |$generator:pat_param| $schema:tt,
        impl<$de:lifetime> { $($methods:tt)* }
    ) => {
        impl<$de> Deserialize<$de> for $name {
            fn deserialize<D: Deserializer<$de>>(input: D) -> Result<Self, D::Error> {
                struct Forms;
                impl<$de> Visitor<$de> for Forms {
                    type Value = $name;
                    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                        out.write_str($expecting)
                    }
                    $($methods)*
                }
                input.deserialize_any(Forms)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }
            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    };
}

#[derive(Clone, Copy)]
pub(crate) struct Count(pub u64);

written_as!(Count, "a whole number, 0 or more", |_| { "type": "integer", "minimum": 0 }, impl<'de> {
    fn visit_i64<E: Error>(self, number: i64) -> Result<Count, E> {
        number.try_into().map(Count).map_err(|_| E::invalid_value(Unexpected::Signed(number), &self))
    }
});

/// The value of one limit.
#[derive(Clone)]
pub(crate) enum WrittenLimit {
    Number(u64),
    /// Arithmetic, which is checked when it is worked out for an entry.
    Formula(String),
}

impl WrittenLimit {
    fn from_number(number: i64) -> Option<Self> {
        number.try_into().ok().map(Self::Number)
    }

    fn from_text(text: &str, as_number: Option<u64>) -> Option<Self> {
        as_number
            .map(Self::Number)
            .or_else(|| formula::is_meant(text).then(|| Self::Formula(text.to_owned())))
    }
}

/// A limit on a number of things.
pub(crate) struct Quantity(pub WrittenLimit);

written_as!(Quantity, "a whole number, 0 or more, or arithmetic such as \"2 * $n\"",
    |_| { "type": ["integer", "string"], "minimum": 0 }, impl<'de> {
    fn visit_i64<E: Error>(self, number: i64) -> Result<Quantity, E> {
        let limit = WrittenLimit::from_number(number);
        limit.map(Quantity).ok_or_else(|| E::invalid_value(Unexpected::Signed(number), &self))
    }
    fn visit_str<E: Error>(self, text: &str) -> Result<Quantity, E> {
        let limit = WrittenLimit::from_text(text, text.trim().replace('_', "").parse().ok());
        limit.map(Quantity).ok_or_else(|| E::invalid_value(Unexpected::Str(text), &self))
    }
});

/// A limit on bytes.
pub(crate) struct Size(pub WrittenLimit);

written_as!(Size,
    "a number of bytes, or a size such as \"4 KiB\" (B, kB, MB, GB, KiB, MiB, GiB), \
     or arithmetic such as \"8 * $n\"",
    |_| { "type": ["integer", "string"], "minimum": 0 }, impl<'de> {
    fn visit_i64<E: Error>(self, number: i64) -> Result<Size, E> {
        let limit = WrittenLimit::from_number(number);
        limit.map(Size).ok_or_else(|| E::invalid_value(Unexpected::Signed(number), &self))
    }
    fn visit_str<E: Error>(self, text: &str) -> Result<Size, E> {
        let limit = WrittenLimit::from_text(text, parse_size(text));
        limit.map(Size).ok_or_else(|| E::invalid_value(Unexpected::Str(text), &self))
    }
});

/// The bytes in a size such as `1.5 MiB`, with any part of a byte dropped. The arithmetic is exact, so that a
/// limit never moves by a rounding error.
pub(crate) fn parse_size(text: &str) -> Option<u64> {
    let text = text.replace('_', "").to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale: u128 = match unit.trim() {
        "" | "b" | "byte" | "bytes" => 1,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "k" | "kib" => 1 << 10,
        "m" | "mib" => 1 << 20,
        "g" | "gib" => 1 << 30,
        _ => return None,
    };
    let (whole, fraction) = number.trim().split_once('.').unwrap_or((number.trim(), ""));
    // "1.024" with no unit may mean 1024.
    if scale == 1 && !fraction.is_empty() {
        return None;
    }
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    (digits.checked_mul(scale)? / 10u128.checked_pow(fraction.len().try_into().ok()?)?).try_into().ok()
}

/// A string, or a number or boolean that stands for its own spelling.
#[derive(Clone)]
pub(crate) struct Scalar(pub String);

written_as!(Scalar, "a string, a number or a boolean",
    |_| { "type": ["string", "number", "boolean"] }, impl<'de> {
    fn visit_str<E: Error>(self, text: &str) -> Result<Scalar, E> {
        Ok(Scalar(text.to_owned()))
    }
    fn visit_i64<E: Error>(self, number: i64) -> Result<Scalar, E> {
        Ok(Scalar(number.to_string()))
    }
    fn visit_u64<E: Error>(self, number: u64) -> Result<Scalar, E> {
        Ok(Scalar(number.to_string()))
    }
    fn visit_f64<E: Error>(self, number: f64) -> Result<Scalar, E> {
        if number.is_finite() {
            Ok(Scalar(format!("{number:?}")))
        } else {
            Err(E::custom("Rust has no literal for this number: write \"f64::INFINITY\" or \"f64::NAN\""))
        }
    }
    fn visit_bool<E: Error>(self, truth: bool) -> Result<Scalar, E> {
        Ok(Scalar(truth.to_string()))
    }
});

/// A list of strings, or one string on its own.
pub(crate) type Words = Located<OneOrMany>;

#[derive(Clone)]
pub(crate) enum OneOrMany {
    One(String),
    Many(Vec<Located<String>>),
}

written_as!(OneOrMany, "a list of strings",
    |_| { "type": ["array", "string"], "items": { "type": "string" } }, impl<'de> {
    fn visit_str<E: Error>(self, text: &str) -> Result<OneOrMany, E> {
        Ok(OneOrMany::One(text.to_owned()))
    }
    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<OneOrMany, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(OneOrMany::Many)
    }
});

impl Words {
    pub(crate) fn list(&self) -> Vec<Located<String>> {
        match &self.value {
            OneOrMany::One(word) => vec![Located { value: word.clone(), span: self.span.clone() }],
            OneOrMany::Many(words) => words.clone(),
        }
    }
}

pub(crate) struct WrittenTest(pub Option<TestBuild>);

written_as!(WrittenTest, "true, false, or the name of an integration test",
    |_| { "type": ["boolean", "string"] }, impl<'de> {
    fn visit_bool<E: Error>(self, is_on: bool) -> Result<WrittenTest, E> {
        Ok(WrittenTest(is_on.then_some(TestBuild::Unit)))
    }
    fn visit_str<E: Error>(self, name: &str) -> Result<WrittenTest, E> {
        Ok(WrittenTest(Some(TestBuild::Integration(name.to_owned()))))
    }
});

/// The limits that are given. `"none"` has no table at all.
#[derive(Clone)]
pub(crate) struct WrittenBudget(pub Option<Vec<(Limit, Located<WrittenLimit>)>>);

written_as!(WrittenBudget, "a table of limits such as { allocs = 1 }, or \"none\"",
    |generator| { "anyOf": [generator.subschema_for::<HostLimits>(), { "const": "none" }] }, impl<'de> {
    fn visit_str<E: Error>(self, text: &str) -> Result<WrittenBudget, E> {
        match text {
            "none" => Ok(WrittenBudget(None)),
            _ => Err(E::invalid_value(Unexpected::Str(text), &self)),
        }
    }
    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<WrittenBudget, A::Error> {
        Ok(WrittenBudget(Some(limits::read(Scope::Host, table)?.limits)))
    }
});

pub(crate) struct WrittenDevice(pub Option<LimitTable>);

written_as!(WrittenDevice, "true, false, or a table of device limits such as { allocs = 1 }",
    |generator| { "anyOf": [generator.subschema_for::<DeviceLimits>(), { "type": "boolean" }] }, impl<'de> {
    fn visit_bool<E: Error>(self, is_on: bool) -> Result<WrittenDevice, E> {
        Ok(WrittenDevice(is_on.then(LimitTable::default)))
    }
    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<WrittenDevice, A::Error> {
        Ok(WrittenDevice(Some(limits::read(Scope::Device, table)?)))
    }
});

pub(crate) struct WrittenCall(pub DriverCall);

written_as!(WrittenCall,
    "a driver function with no `_v2`, `_ptsz` or `_ptds`, and an optional size: \"cuMemAlloc(4096)\"",
    |_| { "type": "string" }, impl<'de> {
    fn visit_str<E: Error>(self, text: &str) -> Result<WrittenCall, E> {
        let call = parse_call(text.trim()).ok_or_else(|| E::invalid_value(Unexpected::Str(text), &self))?;
        Ok(WrittenCall(call))
    }
});

/// An item of `expect`. A runtime function, such as `cudaMalloc`, is refused: the probe sees the driver's.
fn parse_call(text: &str) -> Option<DriverCall> {
    let (name, bytes) = match text.split_once('(') {
        Some((name, size)) => (name.trim_end(), Some(parse_size(size.strip_suffix(')')?)?)),
        None => (text, None),
    };
    let rest = name.strip_prefix("cu")?;
    let is_name =
        rest.starts_with(|first: char| first.is_ascii_uppercase()) && rest.chars().all(char::is_alphanumeric);
    is_name.then(|| DriverCall { name: name.to_owned(), bytes })
}
