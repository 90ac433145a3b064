//! The matrix values that an entry stands for.

use serde::{Deserialize, Serialize};
use zeroalloc_config::Entry;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Combination {
    /// The name that the file gives, which all combinations of one matrix share.
    pub name: String,
    /// In the file's order.
    pub values: Vec<MatrixValue>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MatrixValue {
    pub key: String,
    pub value: String,
}

impl Combination {
    pub fn of(entry: &Entry) -> Option<Self> {
        let combination = entry.combination.as_ref()?;
        let pair = |(key, value): &(String, String)| MatrixValue { key: key.clone(), value: value.clone() };
        Some(Self { name: combination.name.clone(), values: combination.pairs.iter().map(pair).collect() })
    }

    /// The combination in a name such as `encode[n=64]`. Reports of the first release have it nowhere else.
    ///
    /// The label is like `T=(u8, u8),n=64`. A comma ends a value only where a key follows it.
    pub fn in_name(full_name: &str) -> Option<Self> {
        let (name, label) = full_name.strip_suffix(']')?.split_once('[')?;
        let is_key = |key: &str| key.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        let mut values = Vec::new();
        for piece in label.split(',') {
            match piece.split_once('=') {
                Some((key, value)) if is_key(key) => {
                    values.push(MatrixValue { key: key.to_owned(), value: value.to_owned() });
                }
                _ => values.last_mut()?.value += &format!(",{piece}"),
            }
        }
        Some(Self { name: name.to_owned(), values })
    }
}

impl MatrixValue {
    /// The value as a finite number, if it is one.
    pub fn number(&self) -> Option<f64> {
        self.value.replace('_', "").parse().ok().filter(|number: &f64| number.is_finite())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use zeroalloc_config::Source;

    #[test]
    fn an_entry_gives_its_own_name_and_values() {
        let text = r#"
            [[entry]]
            name = "dot[fast]"
            call = "dot::<$T>($n)"
            matrix = { T = ["Pair<u8,N=3>"], n = ["1_024"] }
            [[entry]]
            name = "plain[n=1]"
            call = "plain()""#;
        let entries = zeroalloc_config::read(&Source::from_text("zeroalloc.toml", text)).ok().unwrap();
        let Combination { name, values } = Combination::of(&entries[0]).unwrap();
        let values: Vec<_> = values.iter().map(|pair| (&*pair.key, &*pair.value, pair.number())).collect();
        assert_eq!(name, "dot[fast]");
        assert_eq!(values, [("T", "Pair<u8,N=3>", None), ("n", "1_024", Some(1024.0))]);
        assert_eq!(Combination::of(&entries[1]), None);
    }
}
