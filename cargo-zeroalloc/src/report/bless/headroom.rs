//! How far above a figure `bless` writes its limit.

use std::str::FromStr;

const MOST_PERCENT: f64 = 10_000.0;
/// The steps in a whole figure. Whole steps keep 10% above 100 at 110, where floats would give 111.
const STEPS: u128 = 1_000_000;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Headroom {
    steps: u128,
}

impl Headroom {
    pub fn is_none(self) -> bool {
        self.steps == 0
    }

    /// The limit for a figure, rounded up. 0 stays 0.
    pub fn above(self, figure: u64) -> u64 {
        let limit = (u128::from(figure) * (STEPS + self.steps)).div_ceil(STEPS);
        // TOML has no larger integer.
        limit.min(i64::MAX as u128) as u64
    }
}

impl FromStr for Headroom {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().trim_end_matches('%').trim_end().parse::<f64>() {
            Ok(percent @ 0.0..=MOST_PERCENT) => {
                Ok(Self { steps: (percent / 100.0 * STEPS as f64).round() as u128 })
            }
            _ => Err(format!("give a percentage from 0 to {MOST_PERCENT}, such as 10 or 2.5")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_that_much_above_its_figure_and_rounded_up() {
        let cases = [("10", 100, 110), ("10%", 1, 2), ("2.5", 1000, 1025), ("0", 7, 7), ("500", 0, 0)];
        for (percent, figure, limit) in cases {
            assert_eq!(percent.parse::<Headroom>().unwrap().above(figure), limit, "{percent}");
        }
    }

    #[test]
    fn only_a_percentage_is_accepted() {
        for text in ["-1", "nan", "inf", "10001", "ten", "", "2,5"] {
            assert!(text.parse::<Headroom>().is_err(), "{text}");
        }
    }
}
