//! Projects that several tests use, so that one build serves them all.

use super::Project;
use std::path::PathBuf;
use std::sync::Mutex;

/// The folders of shared projects. A `static` is never dropped, so they are removed when the process exits.
static FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

unsafe extern "C" {
    /// <https://pubs.opengroup.org/onlinepubs/9699919799/functions/atexit.html>
    safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
}

extern "C" fn remove_folders() {
    for folder in FOLDERS.lock().unwrap().drain(..) {
        let _ = std::fs::remove_dir_all(folder);
    }
}

impl Project {
    /// Readies the project to be kept in a `static`. Its tests run at once, so none may edit its sources.
    pub fn shared(self) -> Self {
        let mut folders = FOLDERS.lock().unwrap();
        if folders.is_empty() {
            assert_eq!(atexit(remove_folders), 0);
        }
        folders.push(self.folder.path().to_owned());
        self
    }
}
