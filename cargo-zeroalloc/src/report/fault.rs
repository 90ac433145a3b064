//! What is wrong with an entry as it is written, in parts that each format can place for itself.

use serde::{Deserialize, Serialize};

/// A fault in the file of entries, such as a snippet that does not compile.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fault {
    /// What is wrong, without the source lines and the remedies.
    pub summary: String,
    /// The position of the fault in the entry's file, counted from 1.
    pub line: Option<u32>,
    pub column: Option<u32>,
    /// The name that was probably meant, where one is misspelt.
    pub suggestion: Option<String>,
}
