//! Time per call, from as many fresh processes as fit the time given.
//!
//! Each makes the calls that `check` makes and no more: a setup may have room for only that many.

use crate::report::Timing;
use crate::runner::Runner;
use anyhow::{Context, Result};
use std::time::{Duration, Instant};
use syn::Expr;
use zeroalloc_config::{Call, Code};
use zeroalloc_harness::protocol::{Batch, Timer, Times};

/// How long one sample should take: far above a clock's resolution, and below the time between interrupts.
const SAMPLE_NANOS: f64 = 2000.0;
const MOST_SAMPLES_IN_A_PROCESS: u64 = 10_000;
const MOST_SAMPLES: usize = 1_000_000;

/// Times the entry for about `duration`. A pilot run first decides how many calls make one sample.
pub fn per_call(runner: &Runner<'_>, duration: Duration) -> Result<Timing> {
    let start = Instant::now();
    let iterations = runner.entry.iterations;
    let first = Timer { batch: iterations.div_ceil(MOST_SAMPLES_IN_A_PROCESS), clock_per_call: true };
    let pilot = runner.time(first)?;
    let summary = |samples, timer: Timer| {
        Timing::new(samples, timer.batch, timer.clock_per_call).context("the harness returned no times")
    };
    let estimate = summary(samples_of(&pilot, first), first)?;

    let batch = ((SAMPLE_NANOS / estimate.median_ns.max(1.0)).ceil() as u64).clamp(first.batch, iterations);
    let is_bare = runner.entry.code().is_some_and(has_nothing_between_calls) && !pilot.result_needs_drop;
    // Equal batches leave the fewest calls over.
    let timer = Timer { batch: iterations / (iterations / batch), clock_per_call: !is_bare };
    let mut samples = if estimate.median_ns >= SAMPLE_NANOS { samples_of(&pilot, first) } else { Vec::new() };
    while samples.is_empty() || start.elapsed() < duration && samples.len() < MOST_SAMPLES {
        samples.extend(samples_of(&runner.time(timer)?, timer));
    }
    summary(samples, timer)
}

/// The nanoseconds per call in each batch, less the cost of reading the clock.
fn samples_of(times: &Times, timer: Timer) -> Vec<f64> {
    let per_call = |&Batch { calls, nanos }: &Batch| {
        let readings = if timer.clock_per_call { calls } else { 1 };
        (nanos as f64 - (readings * times.empty_picos) as f64 / 1000.0).max(0.0) / calls as f64
    };
    times.batches.iter().map(per_call).collect()
}

/// Whether no snippet runs between two calls, so that one reading of the clock can cover a whole batch.
fn has_nothing_between_calls(code: &Code) -> bool {
    let evaluated = match &code.call {
        Call::Expression(_) => Vec::new(),
        Call::Function { function, args } => std::iter::once(function).chain(args).collect(),
    };
    let is_free = |text: &str| syn::parse_str(text).is_ok_and(|expression| costs_nothing(&expression));
    code.each.is_none() && code.verify.is_none() && evaluated.iter().all(|snippet| is_free(snippet.text()))
}

fn costs_nothing(expression: &Expr) -> bool {
    match expression {
        Expr::Path(_) | Expr::Lit(_) | Expr::Closure(_) => true,
        Expr::Reference(syn::ExprReference { expr: inner, .. })
        | Expr::Paren(syn::ExprParen { expr: inner, .. })
        | Expr::Unary(syn::ExprUnary { expr: inner, .. })
        | Expr::Cast(syn::ExprCast { expr: inner, .. })
        | Expr::Field(syn::ExprField { base: inner, .. }) => costs_nothing(inner),
        _ => false,
    }
}
