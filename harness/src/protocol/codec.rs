//! The binary encoding of the protocol.
//!
//! | Value | Bytes |
//! |---|---|
//! | number | unsigned [LEB128](https://en.wikipedia.org/wiki/LEB128) |
//! | `bool` | 0 or 1 |
//! | `String`, `Vec` | the length, then the bytes or the items |
//! | `Option` | 0, or 1 and the value |
//! | struct | a frame: its length in bytes, then the fields in order, without the `None`s at the end |
//! | enum | the variant's position in one byte, then its value if it has one |
//! | message | [`VERSION`] in one byte, one value, then a checksum of both |
//!
//! The frame is what lets releases differ. A reader skips the fields that follow the last one that
//! it knows, and takes an `Option` that the frame lacks for `None`. It refuses a variant that it
//! does not know, because a guess at its meaning could be a false pass.

use super::VERSION;

/// A value that can travel between the tool and a harness process.
pub trait Wire: Sized {
    /// Appends the value's bytes.
    fn put(&self, out: &mut Vec<u8>);

    /// Reads one value off the front. `None` means that it is cut short, malformed or unknown.
    fn take(input: &mut &[u8]) -> Option<Self>;

    /// What a field of this type is when its frame ends before it. Only an `Option` may be absent.
    fn absent() -> Option<Self> {
        None
    }

    /// Whether this is the value that [`Wire::absent`] gives.
    fn is_absent(&self) -> bool {
        false
    }

    /// The value as a whole message.
    fn encode(&self) -> Vec<u8> {
        let mut message = vec![VERSION as u8];
        self.put(&mut message);
        message.extend(checksum(&message));
        message
    }

    /// Reads a whole message. After a refusal, [`is_intact`] tells damage from another release's content.
    fn decode(message: &[u8]) -> Option<Self> {
        let mut payload = payload(message)?;
        let value = Self::take(&mut payload)?;
        payload.is_empty().then_some(value)
    }
}

/// Whether the bytes are a whole message of this version, whatever it holds.
pub fn is_intact(message: &[u8]) -> bool {
    payload(message).is_some()
}

fn payload(message: &[u8]) -> Option<&[u8]> {
    let (checked, sum) = message.split_last_chunk()?;
    let (&version, payload) = checked.split_first()?;
    (u32::from(version) == VERSION && *sum == checksum(checked)).then_some(payload)
}

/// 32-bit [FNV-1a](http://www.isthe.com/chongo/tech/comp/fnv/). Without it, a damaged length
/// could pass for a frame from another release.
fn checksum(bytes: &[u8]) -> [u8; 4] {
    const OFFSET_BASIS: u32 = 0x811C_9DC5;
    const PRIME: u32 = 0x0100_0193;
    let mut hash = OFFSET_BASIS;
    for &byte in bytes {
        hash = (hash ^ u32::from(byte)).wrapping_mul(PRIME);
    }
    hash.to_le_bytes()
}

/// Writes the frame of one struct.
pub struct FrameWriter {
    /// Where the first field starts. The byte before it is kept for the length.
    start: usize,
    /// Where the last field that is not absent ends.
    end: usize,
}

impl FrameWriter {
    #[inline]
    pub fn open(out: &mut Vec<u8>) -> Self {
        out.push(0);
        Self { start: out.len(), end: out.len() }
    }

    pub fn put_field(&mut self, field: &impl Wire, out: &mut Vec<u8>) {
        field.put(out);
        if !field.is_absent() {
            self.keep_written(out);
        }
    }

    /// Makes everything that has been written so far part of the frame.
    #[inline]
    pub fn keep_written(&mut self, out: &[u8]) {
        self.end = out.len();
    }

    #[inline]
    pub fn close(self, out: &mut Vec<u8>) {
        out.truncate(self.end);
        let length = (self.end - self.start) as u64;
        if length < u64::from(MORE_DIGITS) {
            out[self.start - 1] = length as u8;
        } else {
            let mut digits = Vec::new();
            length.put(&mut digits);
            out.splice(self.start - 1..self.start, digits);
        }
    }
}

/// Reads a length off the front, and then that many bytes.
#[inline]
pub fn take_frame<'a>(input: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(u64::take(input)?).ok()?;
    let frame = input.get(..length)?;
    *input = &input[length..];
    Some(frame)
}

/// Reads the next field of a frame, which an earlier release may have ended already.
pub(super) fn take_field<T: Wire>(frame: &mut &[u8]) -> Option<T> {
    if frame.is_empty() {
        return T::absent();
    }
    T::take(frame)
}

/// The bit that is set in every byte of a LEB128 number but its last.
const MORE_DIGITS: u8 = 0x80;

impl Wire for u64 {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        let mut rest = *self;
        while rest >= u64::from(MORE_DIGITS) {
            out.push(rest as u8 | MORE_DIGITS);
            rest >>= 7;
        }
        out.push(rest as u8);
    }

    #[inline]
    fn take(input: &mut &[u8]) -> Option<Self> {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = u8::take(input)?;
            // The tenth byte has room for one bit.
            if shift == 63 && byte > 1 {
                return None;
            }
            number |= u64::from(byte & !MORE_DIGITS) << shift;
            if byte & MORE_DIGITS == 0 {
                return Some(number);
            }
            shift += 7;
        }
    }
}

impl Wire for u8 {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        out.push(*self);
    }

    #[inline]
    fn take(input: &mut &[u8]) -> Option<Self> {
        let (byte, rest) = input.split_first()?;
        *input = rest;
        Some(*byte)
    }
}

impl Wire for bool {
    #[inline]
    fn put(&self, out: &mut Vec<u8>) {
        u8::from(*self).put(out);
    }

    #[inline]
    fn take(input: &mut &[u8]) -> Option<Self> {
        match u8::take(input)? {
            0 => Some(false),
            1 => Some(true),
            _ => None,
        }
    }
}

impl Wire for String {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        out.extend_from_slice(self.as_bytes());
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(take_frame(input)?.to_vec()).ok()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn put(&self, out: &mut Vec<u8>) {
        (self.len() as u64).put(out);
        for item in self {
            item.put(out);
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        (0..u64::take(input)?).map(|_| T::take(input)).collect()
    }
}

impl<T: Wire> Wire for Option<T> {
    fn put(&self, out: &mut Vec<u8>) {
        self.is_some().put(out);
        if let Some(value) = self {
            value.put(out);
        }
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        if bool::take(input)? {
            T::take(input).map(Some)
        } else {
            Some(None)
        }
    }

    fn absent() -> Option<Self> {
        Some(None)
    }

    fn is_absent(&self) -> bool {
        self.is_none()
    }
}

/// Declares structs, and enums whose variants hold at most one value, with their encodings.
macro_rules! wire {
    () => {};
    (
        $(#[$about:meta])*
        pub struct $name:ident { $($(#[$doc:meta])* pub $field:ident: $kind:ty,)* }
        $($rest:tt)*
    ) => {
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub struct $name { $($(#[$doc])* pub $field: $kind,)* }

        impl $crate::protocol::Wire for $name {
            fn put(&self, out: &mut Vec<u8>) {
                let mut frame = $crate::protocol::FrameWriter::open(out);
                $(frame.put_field(&self.$field, out);)*
                frame.close(out);
            }

            fn take(input: &mut &[u8]) -> Option<Self> {
                let mut frame = $crate::protocol::take_frame(input)?;
                Some(Self { $($field: $crate::protocol::codec::take_field(&mut frame)?,)* })
            }
        }

        wire!($($rest)*);
    };
    (
        $(#[$about:meta])*
        pub enum $name:ident { $($(#[$doc:meta])* $variant:ident $(($value:ident: $kind:ty))?,)* }
        $($rest:tt)*
    ) => {
        $(#[$about])*
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$doc])* $variant $(($kind))?,)* }

        const _: () = {
            use $crate::protocol::Wire;

            enum Tag { $($variant,)* }

            impl Wire for $name {
                fn put(&self, out: &mut Vec<u8>) {
                    match self {
                        $(Self::$variant $(($value))? => {
                            out.push(Tag::$variant as u8);
                            $($value.put(out);)?
                        })*
                    }
                }

                fn take(input: &mut &[u8]) -> Option<Self> {
                    let tag = u8::take(input)?;
                    $(if tag == Tag::$variant as u8 {
                        return Some(Self::$variant $((<$kind>::take(input)?))?);
                    })*
                    None
                }
            }
        };

        wire!($($rest)*);
    };
}
