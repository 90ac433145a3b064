//! What `bless` says of a figure that varies, or that breaks a limit which it leaves alone.

use crate::report::Fixed;
use crate::report::bless::{Range, Remark};
use crate::support::text::printable;

/// One line about the figure, and one with the remedy if it needs one.
pub fn describe(remark: &Remark<'_>) -> String {
    let Remark { entry, limit, range: Range { low, high }, measurements, .. } = *remark;
    let figure = match remark.range.varies() {
        true => format!("`{limit}` varied from {low} to {high} over {measurements} measurements"),
        false => format!("`{limit}` measured {high}"),
    };
    let (level, outcome, help) = outcome(remark);
    let line = printable(&format!("{level}: `{}`: {figure}; {outcome}", entry.name));
    line + &help.map(|help| format!("\n  help: {help}")).unwrap_or_default() + "\n"
}

/// How grave it is, what became of the limit, and the remedy.
fn outcome(remark: &Remark<'_>) -> (&'static str, String, Option<String>) {
    let Remark { entry, limit, range, .. } = *remark;
    let level = if remark.is_broken() { "error" } else { "warning" };
    let steady_it = Some(match range.varies() {
        true => format!(
            "run `bless` with `--headroom {}`, or remove what varies, such as a clock, an address or a race",
            range.advised_headroom()
        ),
        false => "another combination of the matrix varies, and the two share this limit".to_owned(),
    });
    let Some(value) = remark.value else {
        return (level, "a limit would flake, so none is added".to_owned(), steady_it);
    };
    match remark.fixed {
        _ if value >= range.safe_limit() => ("note", format!("the limit {value} leaves room for that"), None),
        Some(Fixed::Formula) => (
            level,
            format!("the limit \"{}\" is {value}, and arithmetic stays as it is", entry.formulas[&limit]),
            remark.is_broken().then(|| "mend the code, or change the arithmetic by hand".to_owned()),
        ),
        Some(Fixed::Realtime) => (
            level,
            "the limit stays 0, because the entry is `realtime`".to_owned(),
            Some(format!(
                "mend the code, or make an exception by hand: `budget = {{ {limit} = {} }}`",
                range.high
            )),
        ),
        None => (level, format!("a limit at that figure would flake, so it stays {value}"), steady_it),
    }
}
