//! The allocators that a program may link and call under their own names, past `malloc` and every counter.

use super::analysis::Analysis;
use super::assumptions::Assumptions;
use super::call_graph::CallGraph;
use super::finding::Finding;
use super::scope::Scope;
use super::summaries::Summary;
use crate::binary::Image;
use std::collections::BTreeSet;

/// How the names start in mimalloc, jemalloc, tcmalloc, snmalloc, rpmalloc, oneTBB and glibc.
const PREFIXES: &str = "mi_ mi_heap_ mi_theap_ _rjem_ _rjem_je_ je_ tc_ sn_ sn_rust_ rp rpmalloc_heap_ \
    scalable_ __libc_";
/// jemalloc's own interface, which may also be linked with no prefix.
const UNPREFIXED: [&str; 3] = ["mallocx", "rallocx", "xallocx"];

const ALLOCATING: &str = "aligned_alloc aligned_calloc aligned_malloc aligned_realloc alloc calloc malloc \
    mallocn mallocx memalign new newarray posix_memalign pvalloc rallocx realloc reallocarr reallocarray \
    reallocf reallocn recalloc rezalloc strdup strndup valloc xallocx zalloc";
const FREEING: &str = "dallocx dealloc delete deletearray free sdallocx";
/// The words that may follow either kind, as in `mi_zalloc_aligned_at`.
const VARIANTS: &str = "aligned at n nothrow small zeroed";
/// Those that may follow only the second: `mi_free_size` frees, but `mi_malloc_size` only asks.
const FREEING_VARIANTS: &str = "size sized";

/// What a function does, if it is one of theirs that takes or frees memory.
pub fn summary(function: &str) -> Option<Summary> {
    if UNPREFIXED.contains(&function) {
        return Some(Summary::Allocates);
    }
    for operation in PREFIXES.split(' ').filter_map(|prefix| function.strip_prefix(prefix)) {
        if is_one_of(operation, ALLOCATING, &[VARIANTS]) {
            return Some(Summary::Allocates);
        }
        if is_one_of(operation, FREEING, &[VARIANTS, FREEING_VARIANTS]) {
            return Some(Summary::Frees);
        }
    }
    None
}

pub fn allocates(function: &str) -> bool {
    summary(function) == Some(Summary::Allocates)
}

/// Whether a binary has or imports any of the allocating functions. This reads only its symbol table.
pub fn is_any_in(image: &Image) -> bool {
    // Rust's own symbols are most of the table.
    let is_mangled = |name: &str| name.starts_with("_Z") || name.starts_with("_R");
    image.symbols().mangled_names().any(|name| !is_mangled(name) && allocates(name))
}

/// The allocating functions that a window can reach, sorted. The call graph ends at the global allocator,
/// so it never reaches those that serve it.
pub fn reachable(window: &str, analysis: &mut Analysis, assumptions: &mut Assumptions<'_>) -> Vec<String> {
    let [window] = &analysis.image.symbols().functions_named(window)[..] else { return Vec::new() };
    let graph = CallGraph::build(window.start, analysis, assumptions, Scope::ALLOCATIONS);
    let called: BTreeSet<_> = graph.findings().filter_map(Finding::foreign_function).collect();
    called.into_iter().filter(|function| allocates(function)).map(str::to_owned).collect()
}

/// Whether a name is one of the operations, followed by nothing but variants.
fn is_one_of(name: &str, operations: &str, variants: &[&str]) -> bool {
    let is_variant = |word: &str| variants.iter().flat_map(|list| list.split(' ')).any(|known| known == word);
    operations.split(' ').filter_map(|operation| name.strip_prefix(operation)).any(|rest| {
        rest.is_empty() || rest.strip_prefix('_').is_some_and(|words| words.split('_').all(is_variant))
    })
}

#[test]
fn only_the_functions_that_take_or_free_memory_are_known() {
    let allocating = "mi_malloc mi_zalloc_aligned_at mi_heap_malloc_small _rjem_malloc _rjem_mallocx \
        je_calloc mallocx tc_malloc tc_newarray_nothrow sn_malloc sn_rust_alloc_zeroed rpmalloc \
        rpaligned_alloc __libc_malloc";
    for name in allocating.split(' ') {
        assert_eq!(summary(name), Some(Summary::Allocates), "{name}");
    }
    for name in ["mi_free", "mi_free_size_aligned", "_rjem_sdallocx", "sn_rust_dealloc", "rpfree"] {
        assert_eq!(summary(name), Some(Summary::Frees), "{name}");
    }
    for name in
        ["malloc", "mi_malloc_size", "_rjem_nallocx", "rpmalloc_initialize", "mi_heap_new_in_arena", "rpc"]
    {
        assert_eq!(summary(name), None, "{name}");
    }
}
