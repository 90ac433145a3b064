//! Time per call, summarised from samples. It never decides a verdict.

use serde::{Deserialize, Serialize};

const BINS: usize = 48;

#[derive(Clone, Serialize, Deserialize)]
pub struct Timing {
    pub min_ns: f64,
    pub median_ns: f64,
    pub mean_ns: f64,
    pub deviation_ns: f64,
    pub samples: u64,
    pub calls_per_sample: u64,
    /// Whether uncounted code runs between calls, so that each had to be timed on its own.
    pub clock_per_call: bool,
    pub histogram: Histogram,
}

/// Equal bins from the fastest sample to the 99th percentile. The last also holds the slower ones.
#[derive(Clone, Serialize, Deserialize)]
pub struct Histogram {
    pub from_ns: f64,
    pub to_ns: f64,
    pub counts: Vec<u64>,
}

impl Timing {
    /// Summarises samples, each of which is the mean time of `calls_per_sample` calls.
    pub fn new(mut samples: Vec<f64>, calls_per_sample: u64, clock_per_call: bool) -> Option<Self> {
        samples.sort_by(f64::total_cmp);
        let (count, min_ns) = (samples.len(), *samples.first()?);
        let mean_ns = samples.iter().sum::<f64>() / count as f64;
        let squares: f64 = samples.iter().map(|sample| (sample - mean_ns).powi(2)).sum();
        let to_ns = samples[(count * 99).div_ceil(100) - 1];
        let mut counts = vec![0; BINS];
        for sample in &samples {
            let share = (sample - min_ns) / (to_ns - min_ns).max(f64::MIN_POSITIVE);
            counts[((share * BINS as f64) as usize).min(BINS - 1)] += 1;
        }
        Some(Self {
            min_ns,
            median_ns: samples[(count - 1) / 2].midpoint(samples[count / 2]),
            mean_ns,
            deviation_ns: (squares / (count - 1).max(1) as f64).sqrt(),
            samples: count as u64,
            calls_per_sample,
            clock_per_call,
            histogram: Histogram { from_ns: min_ns, to_ns, counts },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistics_are_those_of_the_samples() {
        let timing = Timing::new(vec![9.0, 1.0, 1.0, 3.0, 3.0, 7.0], 1, false).unwrap();
        assert_eq!((timing.min_ns, timing.median_ns, timing.mean_ns), (1.0, 3.0, 4.0));
        assert_eq!(timing.deviation_ns, (54.0f64 / 5.0).sqrt());
        let filled: Vec<_> =
            timing.histogram.counts.into_iter().enumerate().filter(|&(_, count)| count > 0).collect();
        assert_eq!(filled, [(0, 2), (12, 2), (36, 1), (47, 1)]);
        assert_eq!(Timing::new(vec![5.0], 1, false).unwrap().deviation_ns, 0.0);
        assert!(Timing::new(Vec::new(), 1, false).is_none());
    }
}
