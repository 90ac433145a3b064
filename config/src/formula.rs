//! A limit that is arithmetic over the keys of a matrix, such as `8 * $n + 256`.
//!
//! The arithmetic is exact, in fractions. Only the result is rounded, and down: a figure is a whole number, so
//! it is within 2.5 exactly when it is within 2.

use crate::budget::Unit;
use crate::file::parse_size;
use crate::matrix::{Combination, split_name};
use crate::{Located, Problem, Snippet, Source, Span};
use num_traits::{CheckedAdd, CheckedDiv, CheckedMul, CheckedSub, Signed, Zero};

type Fraction = num_rational::Ratio<i128>;

const MAX_BYTES: usize = 1000;
const MAX_DEPTH: usize = 32;
const SYNTAX: &str =
    "a limit's arithmetic has numbers, `$key`, `+ - * /` and round brackets: \"8 * $n + 256\"";
const OWN_LIMIT: &str = "change the arithmetic, or give this combination a limit of its own in `budgets`";

/// Whether a string that is no number and no size is meant as arithmetic.
pub(crate) fn is_meant(text: &str) -> bool {
    // `-1` is a negative number, and `1-` no more than a slip.
    text.trim_matches([' ', '+', '-']).contains(['$', '+', '-', '*', '/', '(', ')'])
}

/// What a formula is worked out for.
pub(crate) struct Context<'a> {
    /// The entry's full name.
    pub name: &'a str,
    pub combination: &'a Combination<'a>,
    pub source: &'a Source,
}

pub(crate) fn evaluate(formula: &Located<String>, unit: Unit, context: &Context<'_>) -> Result<u64, Problem> {
    if formula.value.len() > MAX_BYTES {
        let message = format!("this arithmetic is longer than the limit of {MAX_BYTES} bytes");
        return Err(Problem::at(&formula.span, message).help("give each combination a number in `budgets`"));
    }
    let formula = Snippet::new(&formula.value, &formula.span, context.source);
    Reader { formula: &formula, at: 0, depth: 0, unit, context }.limit()
}

/// Works a formula out as it reads it, by recursive descent.
struct Reader<'a> {
    formula: &'a Snippet,
    /// How much of the text has been read.
    at: usize,
    /// The brackets and signs that are open.
    depth: usize,
    unit: Unit,
    context: &'a Context<'a>,
}

impl<'a> Reader<'a> {
    fn limit(mut self) -> Result<u64, Problem> {
        let value = self.sum()?;
        match self.peek() {
            Some(')') => return Err(self.unexpected("this `)` has no matching opening bracket")),
            Some(_) => return Err(self.unexpected("expected `+`, `-`, `*` or `/`")),
            None => {}
        }
        if value.is_negative() {
            let message =
                format!("this limit is {value} for `{}`, which no figure can keep", self.context.name);
            return Err(Problem::at(&self.since(0), message).help(OWN_LIMIT));
        }
        value.to_integer().try_into().map_err(|_| self.too_large(0))
    }

    fn sum(&mut self) -> Result<Fraction, Problem> {
        let start = self.next_start();
        let mut value = self.product()?;
        while let Some(sign) = self.take(&['+', '-']) {
            let term = self.product()?;
            let result = if sign == '+' { value.checked_add(&term) } else { value.checked_sub(&term) };
            value = self.in_range(result, start)?;
        }
        Ok(value)
    }

    fn product(&mut self) -> Result<Fraction, Problem> {
        let start = self.next_start();
        let mut value = self.operand()?;
        while let Some(sign) = self.take(&['*', '/']) {
            let factor_start = self.next_start();
            let factor = self.operand()?;
            if sign == '/' && factor.is_zero() {
                let message = format!("this limit divides by zero for `{}`", self.context.name);
                return Err(Problem::at(&self.since(factor_start), message).help(OWN_LIMIT));
            }
            let result = if sign == '*' { value.checked_mul(&factor) } else { value.checked_div(&factor) };
            value = self.in_range(result, start)?;
        }
        Ok(value)
    }

    fn operand(&mut self) -> Result<Fraction, Problem> {
        match self.peek() {
            Some('(') => self.bracket(),
            Some('-') => Ok(-self.nested(Self::operand)?),
            Some('$') => self.key(),
            Some('0'..='9') => self.number(),
            _ => {
                let mut problem = self.unexpected("expected a number, a `$key` or `(`");
                let (word, _) = split_name(self.rest());
                if self.context.combination.value_of(word).is_some() {
                    problem.helps = vec![format!("a key of the matrix is written `${word}`")];
                }
                Err(problem)
            }
        }
    }

    /// Steps over a bracket or a sign, and reads what it applies to.
    fn nested(&mut self, read: fn(&mut Self) -> Result<Fraction, Problem>) -> Result<Fraction, Problem> {
        self.at += 1;
        if self.depth == MAX_DEPTH {
            let message = format!("this arithmetic nests deeper than the limit of {MAX_DEPTH}");
            return Err(Problem::at(&self.since(self.at - 1), message).help("multiply the brackets out"));
        }
        self.depth += 1;
        let value = read(self)?;
        self.depth -= 1;
        Ok(value)
    }

    fn bracket(&mut self) -> Result<Fraction, Problem> {
        let start = self.at;
        let value = self.nested(Self::sum)?;
        match (self.take(&[')']), self.peek()) {
            (Some(_), _) => Ok(value),
            (None, Some(_)) => Err(self.unexpected("expected `+`, `-`, `*`, `/` or `)`")),
            (None, None) => Err(Problem::at(&self.since(start), "this `(` is never closed").help(SYNTAX)),
        }
    }

    fn key(&mut self) -> Result<Fraction, Problem> {
        let Context { name, combination, .. } = self.context;
        let start = self.at;
        let (key, _) = split_name(&self.rest()[1..]);
        if key.is_empty() {
            return Err(self.unexpected("expected the name of a matrix key straight after `$`"));
        }
        self.at += 1 + key.len();
        let Some(value) = combination.value_of(key) else {
            let problem = Problem::at(&self.since(start), format!("`{name}` has no matrix key `{key}`"));
            return Err(match &combination.keys()[..] {
                [] => problem.help("give the entry a `matrix`, or a limit of its own that has no `$key`"),
                keys => problem.suggest(key, "keys", keys),
            });
        };
        literal(value).ok_or_else(|| {
            Problem::at(&self.since(start), format!("`${key}` is `{value}` in `{name}`, which is no number"))
                .help("write the values of this key as plain numbers, or give each a limit in `budgets`")
        })
    }

    /// A number, or in a limit on bytes a size.
    fn number(&mut self) -> Result<Fraction, Problem> {
        let start = self.at;
        let digits = self.take_while(|next| next.is_ascii_digit() || matches!(next, '_' | '.'));
        if !self.peek().is_some_and(char::is_alphabetic) {
            return decimal(digits).ok_or_else(|| {
                Problem::at(&self.since(start), format!("`{digits}` is no number, or has too many digits"))
                    .help("write a number such as `256` or `1.5`")
            });
        }
        let unit = self.take_while(char::is_alphanumeric);
        let fault = |message: String| Problem::at(&self.since(start), message);
        // In `2 m`, the key is more likely meant than mebibytes.
        if self.context.combination.value_of(unit).is_some() {
            let problem = fault(format!("`{unit}` is a key of the matrix"));
            return Err(problem.help(format!("write `{digits} * ${unit}`")));
        }
        match parse_size(&format!("{digits} {unit}")) {
            Some(bytes) if self.unit == Unit::Bytes => Ok(i128::from(bytes).into()),
            Some(_) => {
                Err(fault("this limit is a count, and takes no size".to_owned()).help("remove the unit"))
            }
            None => Err(fault(format!("`{digits} {unit}` is no number and no size"))
                .help("the units are B, kB, MB, GB, KiB, MiB and GiB")
                .help(SYNTAX)),
        }
    }

    fn in_range(&self, result: Option<Fraction>, start: usize) -> Result<Fraction, Problem> {
        // The least `i128` cannot be negated.
        result.filter(|value| *value.numer() != i128::MIN).ok_or_else(|| self.too_large(start))
    }

    fn too_large(&self, start: usize) -> Problem {
        Problem::at(&self.since(start), format!("this is too large for `{}`", self.context.name))
            .help("a limit is below 2^64; leave out one that should bound nothing")
    }

    /// The problem with the next character, or with the end.
    fn unexpected(&self, message: &str) -> Problem {
        let at = self.formula.origin(self.at);
        Problem::at(&(at..at + 1), message).help(SYNTAX)
    }

    /// Where the file has what was read from this offset on.
    fn since(&self, start: usize) -> Span {
        let end = self.formula.text()[..self.at].trim_end().len();
        self.formula.origin(start)..self.formula.origin(end)
    }

    fn rest(&self) -> &'a str {
        &self.formula.text()[self.at..]
    }

    /// Steps over white space, to the offset of whatever comes next.
    fn next_start(&mut self) -> usize {
        self.take_while(char::is_whitespace);
        self.at
    }

    fn peek(&mut self) -> Option<char> {
        self.next_start();
        self.rest().chars().next()
    }

    fn take(&mut self, wanted: &[char]) -> Option<char> {
        let next = self.peek().filter(|next| wanted.contains(next))?;
        self.at += next.len_utf8();
        Some(next)
    }

    fn take_while(&mut self, belongs: fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.len() - rest.trim_start_matches(belongs).len();
        self.at += length;
        &rest[..length]
    }
}

/// The value of digits that may have a decimal point.
fn decimal(text: &str) -> Option<Fraction> {
    let text = text.replace('_', "");
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let digits = format!("{whole}{fraction}").parse().ok().filter(|&digits| digits != i128::MIN)?;
    Some(Fraction::new(digits, 10i128.checked_pow(fraction.len().try_into().ok()?)?))
}

/// The number that a matrix's value is in a snippet: `64`, `1_024usize`, `0x40` or `0.5`.
fn literal(value: &str) -> Option<Fraction> {
    // Any word passes as a literal's suffix, and `4k` is not 4.
    let is_type = |suffix: &str| suffix.is_empty() || suffix.starts_with(['i', 'u', 'f']);
    match syn::parse_str(value).ok()? {
        syn::Lit::Int(number) if is_type(number.suffix()) => decimal(number.base10_digits()),
        syn::Lit::Float(number) if is_type(number.suffix()) => decimal(number.base10_digits()),
        _ => None,
    }
}
