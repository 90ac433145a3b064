//! The one table of figures. Budgets, `bless`, comparisons, `bisect` and every format read it.
//!
//! A new limit is a row of `zeroalloc_config::Limit`, which makes its key, and a row of [`METRICS`].

use super::{Device, Host, Kind};
use crate::support::text::{change, counted, size};
use zeroalloc_config::Limit;

/// What was measured of one entry on one side of a comparison.
#[derive(Clone, Copy)]
pub struct Measured<'a> {
    pub host: Option<&'a Host>,
    pub device: Option<&'a Device>,
    /// What stands against a proof, if one was tried.
    pub objections: Option<u64>,
}

/// One number that is measured of an entry.
pub struct Metric {
    /// What a comparison or a bisection calls it.
    pub name: &'static str,
    pub unit: Unit,
    pub span: Span,
    read: Read,
    pub bound: Option<Bound>,
    pub compared: Compared,
    /// The limit on the worst call whose total this is. `bisect --metric` follows the two together.
    pub total_of: Option<Limit>,
    /// Its heading, if the table of entries has a column for it.
    pub column: Option<&'static str>,
    /// Its caption, if it is plotted across a matrix.
    pub plot: Option<&'static str>,
}

type Read = fn(Measured<'_>) -> Option<u64>;

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Count,
    Bytes,
}

/// The calls that a figure covers.
#[derive(Clone, Copy, PartialEq)]
pub enum Span {
    /// The worst call or the first, however many there are.
    OneCall,
    MeasuredCalls,
    WarmupCalls,
}

/// When a move in a figure makes an entry `worse` or `better`.
#[derive(Clone, Copy, PartialEq)]
pub enum Compared {
    Always,
    /// Where the entry limits the figure. One that has no limit is never compared.
    WhereLimited,
    /// Also where the sides made different numbers of calls, so that its total says nothing.
    InPlaceOfTotal,
    /// Always, but only a move from or to 0 counts.
    WhetherZero,
}

/// The limit on a figure, and how a breach of it is told.
pub struct Bound {
    pub limit: Limit,
    noun: &'static str,
    /// `{}` stands for the figure with its noun.
    phrase: &'static str,
    pub evidence: Evidence,
}

/// Where the sites are that account for a figure.
#[derive(Clone, Copy, PartialEq)]
pub enum Evidence {
    /// In the measured calls, on the host.
    OnHost,
    Frees,
    Syscalls,
    OnDevice(Kind),
    InFirstCall,
    /// In the first call, and in the later warm-up calls.
    InWarmup,
    Nowhere,
}

const IN_WORST_CALL: &str = "{} in the worst call";

/// Columns and moved figures are shown in this order.
pub static METRICS: &[Metric] = {
    use Compared::{Always, InPlaceOfTotal, WhetherZero};
    use Evidence::{Frees, InFirstCall, InWarmup, Nowhere, OnDevice, OnHost, Syscalls};
    use Span::{MeasuredCalls, OneCall, WarmupCalls};
    &[
        count("allocations", MeasuredCalls, |of| Some(of.host?.allocs.total))
            .limited(Limit::TotalAllocs, "allocation", "{} over all calls", OnHost)
            .total_of(Limit::Allocs)
            .compared(Always)
            .column("allocs"),
        count("worst call", OneCall, |of| Some(of.host?.allocs.max))
            .limited(Limit::Allocs, "allocation", IN_WORST_CALL, OnHost)
            .compared(Always)
            .column("worst call")
            .plot("Allocations in the worst call"),
        bytes("bytes", MeasuredCalls, |of| Some(of.host?.bytes.total))
            .total_of(Limit::Bytes)
            .compared(Always)
            .column("bytes"),
        bytes("bytes in the worst call", OneCall, |of| Some(of.host?.bytes.max))
            .limited(Limit::Bytes, "byte", IN_WORST_CALL, OnHost)
            .compared(InPlaceOfTotal)
            .plot("Bytes in the worst call"),
        count("frees", MeasuredCalls, |of| Some(of.host?.frees.total)).total_of(Limit::Frees).column("frees"),
        count("frees in the worst call", OneCall, |of| Some(of.host?.frees.max)).limited(
            Limit::Frees,
            "free",
            IN_WORST_CALL,
            Frees,
        ),
        count("system calls", MeasuredCalls, |of| Some(of.host?.syscalls?.total))
            .total_of(Limit::Syscalls)
            .column("syscalls"),
        count("system calls in the worst call", OneCall, |of| Some(of.host?.syscalls?.max)).limited(
            Limit::Syscalls,
            "system call",
            IN_WORST_CALL,
            Syscalls,
        ),
        bytes("peak bytes", OneCall, |of| of.host?.peak_live_bytes).limited(
            Limit::PeakBytes,
            "byte",
            "one call held {} at once",
            OnHost,
        ),
        bytes("largest request", OneCall, |of| of.host?.largest_bytes).limited(
            Limit::LargestBytes,
            "byte",
            "the largest request was for {}",
            OnHost,
        ),
        count("allocations in the first call", OneCall, |of| Some(of.host?.first_call_allocs))
            .limited(Limit::FirstCallAllocs, "allocation", "{} in the first call", InFirstCall)
            .column("first call"),
        count("allocations in the warm-up", WarmupCalls, |of| of.host?.warmup_allocs).limited(
            Limit::WarmupAllocs,
            "allocation",
            "{} over the warm-up calls",
            InWarmup,
        ),
        bytes("leaked bytes", MeasuredCalls, |of| of.host?.leaked_bytes)
            .limited(Limit::LeakedBytes, "byte", "the heap grew by {}", OnHost)
            .compared(Always),
        count("objections to the proof", OneCall, |of| of.objections)
            .limited(Limit::Prove, "objection", "not proved: {}", Nowhere)
            .compared(WhetherZero),
        count("device allocations", MeasuredCalls, |of| Some(of.device?.allocs?.total))
            .total_of(Limit::DeviceAllocs)
            .compared(Always)
            .column("gpu allocs"),
        count("worst call on the device", OneCall, |of| Some(of.device?.allocs?.max))
            .limited(Limit::DeviceAllocs, "device allocation", IN_WORST_CALL, OnDevice(Kind::Device))
            .compared(Always),
        bytes("device bytes", MeasuredCalls, |of| Some(of.device?.bytes?.total))
            .total_of(Limit::DeviceBytes)
            .compared(Always)
            .column("gpu bytes"),
        bytes("device bytes in the worst call", OneCall, |of| Some(of.device?.bytes?.max))
            .limited(Limit::DeviceBytes, "device byte", IN_WORST_CALL, OnDevice(Kind::Device))
            .compared(InPlaceOfTotal),
        bytes("leaked device bytes", MeasuredCalls, |of| of.device?.leaked_bytes)
            .limited(Limit::DeviceLeakedBytes, "byte", "device memory grew by {}", OnDevice(Kind::Device))
            .compared(Always)
            .column("gpu leak"),
        count("synchronisations", MeasuredCalls, |of| Some(of.device?.syncs?.total))
            .total_of(Limit::DeviceSyncs)
            .column("syncs"),
        count("synchronisations in the worst call", OneCall, |of| Some(of.device?.syncs?.max)).limited(
            Limit::DeviceSyncs,
            "synchronisation",
            IN_WORST_CALL,
            OnDevice(Kind::Sync),
        ),
        bytes("copied bytes", MeasuredCalls, |of| Some(of.device?.copied_bytes?.total))
            .total_of(Limit::DeviceCopiedBytes)
            .column("copied"),
        bytes("copied bytes in the worst call", OneCall, |of| Some(of.device?.copied_bytes?.max)).limited(
            Limit::DeviceCopiedBytes,
            "byte",
            "{} copied in the worst call",
            OnDevice(Kind::Copy),
        ),
        count("calls that differ from `expect`", MeasuredCalls, |of| of.device?.unexpected_calls).limited(
            Limit::DeviceExpect,
            "call",
            "{} made other driver calls than `expect` lists",
            Nowhere,
        ),
    ]
};

const fn count(name: &'static str, span: Span, read: Read) -> Metric {
    Metric {
        name,
        unit: Unit::Count,
        span,
        read,
        bound: None,
        compared: Compared::WhereLimited,
        total_of: None,
        column: None,
        plot: None,
    }
}

const fn bytes(name: &'static str, span: Span, read: Read) -> Metric {
    Metric { unit: Unit::Bytes, ..count(name, span, read) }
}

/// The parts of a row.
impl Metric {
    const fn limited(
        self,
        limit: Limit,
        noun: &'static str,
        phrase: &'static str,
        evidence: Evidence,
    ) -> Self {
        Self { bound: Some(Bound { limit, noun, phrase, evidence }), ..self }
    }

    const fn compared(self, compared: Compared) -> Self {
        Self { compared, ..self }
    }

    const fn total_of(self, limit: Limit) -> Self {
        Self { total_of: Some(limit), ..self }
    }

    const fn column(self, heading: &'static str) -> Self {
        Self { column: Some(heading), ..self }
    }

    const fn plot(self, caption: &'static str) -> Self {
        Self { plot: Some(caption), ..self }
    }
}

impl Metric {
    /// The figure that a limit bounds.
    pub fn of(limit: Limit) -> &'static Self {
        METRICS.iter().find(|metric| metric.limit() == Some(limit)).expect("every limit has a row")
    }

    /// The figure that a limit bounds, and its total if it has one.
    pub fn with_total(limit: Limit) -> impl Iterator<Item = &'static Self> {
        METRICS.iter().filter(move |metric| [metric.limit(), metric.total_of].contains(&Some(limit)))
    }

    pub fn limit(&self) -> Option<Limit> {
        self.bound.as_ref().map(|bound| bound.limit)
    }

    pub fn is_on_device(&self) -> bool {
        self.limit().or(self.total_of).is_some_and(Limit::is_device)
    }

    /// The figure, if it was measured.
    pub fn read(&self, measured: Measured<'_>) -> Option<u64> {
        (self.read)(measured)
    }
}

impl Bound {
    pub fn of(limit: Limit) -> &'static Self {
        Metric::of(limit).bound.as_ref().expect("the row was found by its limit")
    }

    /// `3 allocations in the worst call`
    pub fn describe(&self, figure: u64) -> String {
        self.phrase.replace("{}", &counted(figure, self.noun))
    }
}

impl Unit {
    /// `6`, or `6 B`
    pub fn format(self, figure: u64) -> String {
        match self {
            Self::Count => figure.to_string(),
            Self::Bytes => size(figure),
        }
    }

    /// `0 → 6 (+6)`, or `6` alone if it has not moved.
    pub fn format_change(self, before: u64, after: u64) -> String {
        change(before, after, |figure| self.format(figure))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_limit_has_exactly_one_row() {
        let mut limited: Vec<_> = METRICS.iter().filter_map(Metric::limit).collect();
        limited.sort();
        assert_eq!(limited, Limit::ALL);
    }
}
