//! Between the working types and the stored ones.

use super::Manifest;
use super::format::{
    DAMAGED, FORMAT, StoredBinary, StoredCounter, StoredEntry, StoredFile, StoredFramework, StoredFunction,
    StoredHarness, StoredLaunch, StoredListing, StoredManifest, StoredProblem, StoredProgram, StoredRevision,
    StoredShift, StoredSnippet, StoredSource, StoredSuite, StoredUnbuilt, StoredVariable, StoredWatched,
    UPGRADE,
};
use crate::project::EntryFile;
use crate::report::compare::Listed;
use crate::suite::{
    Binaries, Binary, BuiltEntry, EntrySource, Framework, Harness, Launch, PackageFolders, Program, Rejected,
    Revision, Shift, Suite, Unbuilt, Variable, Watched, WatchedFunction,
};
use anyhow::{Context, Result, ensure};
use zeroalloc_config::{Counter, Problem, Snippet, Source, Span};
use zeroalloc_harness::protocol;

/// The protocol of binaries whose manifest names none.
const FIRST_PROTOCOL: u32 = 1;

pub fn store(Manifest { suite, base }: Manifest) -> StoredManifest {
    StoredManifest { format: FORMAT, suite: store_suite(suite), base: base.map(store_revision) }
}

pub fn load(stored: StoredManifest) -> Result<Manifest> {
    Ok(Manifest { suite: load_suite(stored.suite)?, base: stored.base.map(load_revision).transpose()? })
}

fn store_revision(Revision { commit, suites, listed }: Revision) -> StoredRevision {
    let listing = |Listed { name, iterations, settings }| StoredListing { name, iterations, settings };
    StoredRevision {
        commit,
        suites: suites.map(|suites| suites.into_iter().map(store_suite).collect()),
        listed: listed.into_iter().map(listing).collect(),
    }
}

fn load_revision(StoredRevision { commit, suites, listed }: StoredRevision) -> Result<Revision> {
    let suites = match suites {
        Ok(suites) => Ok(suites.into_iter().map(load_suite).collect::<Result<_>>()?),
        Err(reason) => Err(reason),
    };
    let listing = |StoredListing { name, iterations, settings }| Listed { name, iterations, settings };
    Ok(Revision { commit, suites, listed: listed.into_iter().map(listing).collect() })
}

fn store_suite(
    Suite { file, root, provenance, packages, entries, mount: _, added_features: _ }: Suite,
) -> StoredSuite {
    let (name, text) = (file.source.name().to_owned(), file.source.text().to_owned());
    let entry = |(name, entry)| (name, store_entry(entry));
    StoredSuite {
        file: StoredFile { path: file.path, name, text },
        root,
        provenance,
        packages: packages.0,
        entries: entries.into_iter().map(entry).collect(),
    }
}

fn load_suite(StoredSuite { file, root, provenance, packages, entries }: StoredSuite) -> Result<Suite> {
    // The release that made the archive accepted this text, and no release refuses what an earlier one took.
    let file = EntryFile::new(file.path, Source::from_text(&file.name, &file.text))
        .ok()
        .with_context(|| format!("its entries use something that this release does not know; {UPGRADE}"))?;
    let entry = |(name, entry)| Ok((name, load_entry(entry)?));
    let entries = entries.into_iter().map(entry).collect::<Result<_>>()?;
    Ok(Suite {
        file,
        root,
        provenance,
        packages: PackageFolders(packages),
        entries,
        mount: None,
        added_features: Vec::new(),
    })
}

fn store_entry(BuiltEntry { package, profile, target, watched, binaries }: BuiltEntry) -> StoredEntry {
    let (harness, programs) = match binaries {
        Ok(Binaries::Harness(harness)) => (Some(Ok(store_harness(*harness))), Vec::new()),
        Ok(Binaries::Programs(programs)) => (None, programs.into_iter().map(store_program).collect()),
        Err(unbuilt) => (Some(Err(store_unbuilt(unbuilt))), Vec::new()),
    };
    let function = |WatchedFunction { id, path, file, shifts }| {
        let shifts = shifts.into_iter().map(|Shift { line, column, by }| StoredShift { line, column, by });
        StoredFunction { id, path, file, shifts: shifts.collect() }
    };
    let watched = watched.map(|Watched { functions, warnings, shares_build: _ }| StoredWatched {
        functions: functions.into_iter().map(function).collect(),
        warnings,
    });
    StoredEntry { package, profile, target, harness, programs, watched }
}

fn load_entry(
    StoredEntry { package, profile, target, harness, programs, watched }: StoredEntry,
) -> Result<BuiltEntry> {
    let binaries = match harness {
        Some(Ok(harness)) => Ok(Binaries::Harness(load_harness(harness)?.into())),
        Some(Err(unbuilt)) => Err(load_unbuilt(unbuilt)),
        None => {
            ensure!(!programs.is_empty() && watched.is_some(), DAMAGED);
            Ok(Binaries::Programs(programs.into_iter().map(load_program).collect::<Result<_>>()?))
        }
    };
    let function = |StoredFunction { id, path, file, shifts }| {
        let shifts = shifts.into_iter().map(|StoredShift { line, column, by }| Shift { line, column, by });
        WatchedFunction { id, path, file, shifts: shifts.collect() }
    };
    let watched = watched.map(|StoredWatched { functions, warnings }| Watched {
        shares_build: false,
        functions: functions.into_iter().map(function).collect(),
        warnings,
    });
    Ok(BuiltEntry { package, profile, target, watched, binaries })
}

fn store_program(Program { harness, name, flag, framework, children }: Program) -> StoredProgram {
    let framework = match framework {
        Framework::Libtest => StoredFramework::Libtest,
        Framework::LikeLibtest => StoredFramework::LikeLibtest,
        Framework::None => StoredFramework::None,
    };
    StoredProgram { harness: store_harness(harness), name, flag, framework, children }
}

fn load_program(
    StoredProgram { harness, name, flag, framework, children }: StoredProgram,
) -> Result<Program> {
    let framework = match framework {
        StoredFramework::Libtest => Framework::Libtest,
        StoredFramework::LikeLibtest => Framework::LikeLibtest,
        StoredFramework::None => Framework::None,
    };
    Ok(Program { harness: load_harness(harness)?, name, flag, framework, children })
}

fn store_harness(harness: Harness) -> StoredHarness {
    let Binary { path, checksum, allocator_crate } = harness.binary;
    let EntrySource { text, snippets, keys, call } = harness.source;
    let snippets = snippets.into_iter().map(store_snippet).collect();
    let Launch { runner: _, folder, variables, library_folders } = harness.launch;
    let variable = |Variable { name, value, force, is_path }| StoredVariable { name, value, force, is_path };
    let variables = variables.into_iter().map(variable).collect();
    StoredHarness {
        binary: StoredBinary { path, checksum, allocator_crate },
        stamp: harness.stamp,
        protocol: Some(harness.protocol),
        number: harness.number,
        source: StoredSource { text, snippets, keys, call },
        counter: match harness.counter {
            Counter::Libc => StoredCounter::Libc,
            Counter::Rust => StoredCounter::Rust,
        },
        preload: harness.preload,
        device_probe: harness.device_probe,
        launch: StoredLaunch { folder, variables, library_folders },
        is_optimised: harness.is_optimised,
    }
}

fn load_harness(stored: StoredHarness) -> Result<Harness> {
    let (spoken, known) = (stored.protocol.unwrap_or(FIRST_PROTOCOL), protocol::VERSION);
    ensure!(spoken <= known, "its binaries speak protocol {spoken}, and this release {known}; {UPGRADE}");
    let StoredBinary { path, checksum, allocator_crate } = stored.binary;
    let StoredSource { text, snippets, keys, call } = stored.source;
    let snippets = snippets.into_iter().map(load_snippet).collect::<Result<_>>()?;
    let StoredLaunch { folder, variables, library_folders } = stored.launch;
    let variable = |StoredVariable { name, value, force, is_path }| Variable { name, value, force, is_path };
    let variables = variables.into_iter().map(variable).collect();
    Ok(Harness {
        binary: Binary { path, checksum, allocator_crate },
        stamp: stored.stamp,
        protocol: spoken,
        number: stored.number,
        source: EntrySource { text, snippets, keys, call },
        counter: match stored.counter {
            StoredCounter::Libc => Counter::Libc,
            StoredCounter::Rust => Counter::Rust,
        },
        preload: stored.preload,
        device_probe: stored.device_probe,
        launch: Launch { runner: Vec::new(), folder, variables, library_folders },
        is_optimised: stored.is_optimised,
    })
}

fn store_snippet((filled, snippet): (Span, Snippet)) -> (Span, StoredSnippet) {
    let (text, anchors) = snippet.into_parts();
    (filled, StoredSnippet { text, anchors })
}

fn load_snippet((filled, stored): (Span, StoredSnippet)) -> Result<(Span, Snippet)> {
    Ok((filled, Snippet::from_parts(stored.text, stored.anchors).context(DAMAGED)?))
}

fn store_unbuilt(unbuilt: Unbuilt) -> StoredUnbuilt {
    let problem =
        |Problem { message, places, suggestion, helps }| StoredProblem { message, places, suggestion, helps };
    match unbuilt {
        Unbuilt::Rejected(Rejected { problems, output }) => {
            StoredUnbuilt::Faulty { problems: problems.into_iter().map(problem).collect(), output }
        }
        Unbuilt::Failed(message) => StoredUnbuilt::Failed(message),
        Unbuilt::Skipped(reason) => StoredUnbuilt::Skipped(reason),
    }
}

fn load_unbuilt(stored: StoredUnbuilt) -> Unbuilt {
    let problem =
        |StoredProblem { message, places, suggestion, helps }| Problem { message, places, suggestion, helps };
    match stored {
        StoredUnbuilt::Rejected(message) => {
            Unbuilt::Rejected(Rejected { problems: Vec::new(), output: Some(message) })
        }
        StoredUnbuilt::Faulty { problems, output } => {
            Unbuilt::Rejected(Rejected { problems: problems.into_iter().map(problem).collect(), output })
        }
        StoredUnbuilt::Failed(message) => Unbuilt::Failed(message),
        StoredUnbuilt::Skipped(reason) => Unbuilt::Skipped(reason),
    }
}
