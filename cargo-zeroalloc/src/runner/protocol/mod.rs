//! Speaks to a harness binary in its own version of the protocol.
//!
//! The rest of the tool sees only the current types. The file names and the progress word are the
//! same in every version.

#[cfg(test)]
mod tests;
mod version_1;

use anyhow::{Context, Result, bail};
use zeroalloc_harness::protocol::{self, CallRecord, Outcome, Request, Wire};

/// The error for a request that is newer than the binary.
pub const TOO_OLD: &str = "an earlier release built this binary, and it cannot do what was asked\n\
                           help: build the archive again with this release";
const TOO_NEW: &str = "a later release built this binary, and this one cannot understand it\n\
                       help: upgrade cargo-zeroalloc";

/// A version of the protocol that this tool can speak.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Version1,
    Current,
}

impl Protocol {
    pub fn of_version(version: u32) -> Result<Self> {
        match version {
            1 => Ok(Self::Version1),
            protocol::VERSION => Ok(Self::Current),
            _ => bail!(TOO_NEW),
        }
    }

    /// The contents of the request file.
    pub fn write_request(self, request: &Request) -> Result<Vec<u8>> {
        match self {
            Self::Version1 => version_1::write_request(request).context(TOO_OLD),
            Self::Current => Ok(request.encode()),
        }
    }

    /// The outcome in an outcome file, or `None` if that is damaged or cut short.
    pub fn read_outcome(self, file: &[u8]) -> Result<Option<Outcome>> {
        match self {
            Self::Version1 => Ok(version_1::read_outcome(file)),
            Self::Current => match Outcome::decode(file) {
                None if protocol::is_intact(file) => bail!(TOO_NEW),
                outcome => Ok(outcome),
            },
        }
    }

    /// The records in a calls file, decoded one at a time. Nothing follows an error.
    pub fn read_calls(self, file: Vec<u8>) -> impl Iterator<Item = Result<CallRecord>> + use<> {
        let mut position = 0;
        std::iter::from_fn(move || {
            let mut rest = &file[position..];
            if rest.is_empty() {
                return None;
            }
            let record = match self {
                Self::Version1 => version_1::take_call_record(&mut rest),
                Self::Current => CallRecord::take(&mut rest),
            };
            position = if record.is_some() { file.len() - rest.len() } else { file.len() };
            Some(record.context("the trace is damaged or cut short"))
        })
    }
}
