//! What the wrapper learns about one compiled crate, which Cargo's messages do not say.

use super::plan::Wrapping;
use crate::support::files;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;

/// It is kept in the build folder, because Cargo may take the crate for fresh the next time.
#[derive(Serialize, Deserialize)]
pub struct UnitNote {
    /// Whether rustc wrote its `main`.
    pub is_libtest: bool,
    pub unwatched: Vec<Unwatched>,
}

/// A function that does not compile inside a window.
#[derive(Serialize, Deserialize)]
pub struct Unwatched {
    pub id: u64,
    /// Of its file, so that a note from before an edit is not believed.
    pub checksum: u32,
    pub errors: String,
}

impl UnitNote {
    /// The name of the note for the crate with this output.
    pub fn unit_of(output: &Path) -> Option<String> {
        Some(output.file_stem()?.to_str()?.to_owned())
    }

    /// A note that says nothing has no file.
    pub(super) fn write(&self, wrapping: &Wrapping, output: &Path) -> Result<()> {
        let file = wrapping.notes.join(Self::unit_of(output).unwrap_or_default());
        if self.is_libtest || !self.unwatched.is_empty() {
            files::write(&file, serde_json::to_vec(self)?)
        } else {
            files::remove_file(&file)
        }
    }

    /// By [`Self::unit_of`].
    pub fn read_all(wrapping: &Wrapping) -> BTreeMap<String, Self> {
        let read = |file: std::fs::DirEntry| {
            let mut note: Self = serde_json::from_slice(&std::fs::read(file.path()).ok()?).ok()?;
            note.unwatched.retain(|noted| {
                wrapping
                    .watched
                    .iter()
                    .any(|function| (function.id, function.checksum) == (noted.id, noted.checksum))
            });
            Some((Self::unit_of(&file.path())?, note))
        };
        std::fs::read_dir(&wrapping.notes).into_iter().flatten().flatten().filter_map(read).collect()
    }
}
