//! Messages of a market data feed: `ACME,10125,300`.

#[derive(Debug, PartialEq)]
pub struct Quote<'a> {
    pub symbol: &'a str,
    pub cents: u64,
    pub quantity: u32,
}

#[derive(Debug, PartialEq)]
pub enum ParseError {
    MissingField,
    NotANumber,
}

/// Borrows from the line, and so needs no memory.
pub fn parse(line: &str) -> Result<Quote<'_>, ParseError> {
    let mut fields = line.trim_end().split(',');
    let mut field = || fields.next().ok_or(ParseError::MissingField);
    Ok(Quote {
        symbol: field()?,
        cents: field()?.parse().map_err(|_| ParseError::NotANumber)?,
        quantity: field()?.parse().map_err(|_| ParseError::NotANumber)?,
    })
}

/// One allocation for the whole packet, however many quotes it has.
pub fn parse_packet(packet: &str) -> Result<Vec<Quote<'_>>, ParseError> {
    let mut quotes = Vec::with_capacity(packet.lines().count());
    for line in packet.lines() {
        quotes.push(parse(line)?);
    }
    Ok(quotes)
}
