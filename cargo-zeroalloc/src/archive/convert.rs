//! Between the working types and the stored ones.

use super::Manifest;
use super::format::{
    DAMAGED, FORMAT, StoredBinary, StoredCounter, StoredEntry, StoredFile, StoredHarness, StoredLaunch,
    StoredListing, StoredManifest, StoredProblem, StoredRevision, StoredSnippet, StoredSource, StoredSuite,
    StoredUnbuilt, StoredVariable, UPGRADE,
};
use crate::project::EntryFile;
use crate::report::compare::Listed;
use crate::suite::{
    Binary, BuiltEntry, EntrySource, Harness, Launch, PackageFolders, Rejected, Revision, Suite, Unbuilt,
    Variable,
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

fn store_suite(Suite { file, root, provenance, packages, entries, mount: _ }: Suite) -> StoredSuite {
    let (name, text) = (file.source.name().to_owned(), file.source.text().to_owned());
    let entry = |(name, BuiltEntry { package, profile, target, harness })| {
        let harness = harness.map(store_harness).map_err(store_unbuilt);
        (name, StoredEntry { package, profile, target, harness })
    };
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
    let entry = |(name, StoredEntry { package, profile, target, harness })| {
        let harness = match harness {
            Ok(harness) => Ok(load_harness(harness)?),
            Err(unbuilt) => Err(load_unbuilt(unbuilt)),
        };
        Ok((name, BuiltEntry { package, profile, target, harness }))
    };
    let entries = entries.into_iter().map(entry).collect::<Result<_>>()?;
    Ok(Suite { file, root, provenance, packages: PackageFolders(packages), entries, mount: None })
}

fn store_harness(harness: Harness) -> StoredHarness {
    let Binary { path, checksum, allocator_crate } = harness.binary;
    let EntrySource { text, snippets, keys, call } = harness.source;
    let snippets = snippets.into_iter().map(store_snippet).collect();
    let Launch { runner: _, folder, variables, library_folders } = harness.launch;
    let variable = |Variable { name, value, force }| StoredVariable { name, value, force };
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
    let variable = |StoredVariable { name, value, force }| Variable { name, value, force };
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
