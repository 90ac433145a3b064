//! What a process records of its system calls.
//!
//! A signal handler writes these records, and may not allocate. So they are whole words in the machine's byte
//! order: a kind, the length of the rest in bytes, and then the rest.

use super::Module;

/// A stream of [`SyscallRecord`]s.
pub const SYSCALLS_FILE: &str = "syscalls";
/// One word that holds an [`Interception`].
pub const INTERCEPTION_FILE: &str = "interception";

const WORD_BYTES: usize = 8;

/// Whether a process sees all its system calls. One that cannot ends at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interception {
    Starting,
    Working,
    /// The system has no way to do it, or refuses.
    Unsupported,
    /// Other threads count, and some were running before the harness.
    EarlierThreads,
    /// The program traps system calls itself.
    OwnTraps,
    /// It made a 32-bit system call.
    LegacyCall,
    TooManyInstructions,
    LogLost,
}

impl Interception {
    pub fn from_word(word: u64) -> Option<Self> {
        let all = [
            Self::Starting,
            Self::Working,
            Self::Unsupported,
            Self::EarlierThreads,
            Self::OwnTraps,
            Self::LegacyCall,
            Self::TooManyInstructions,
            Self::LogLost,
        ];
        all.into_iter().find(|&state| state as u64 == word)
    }
}

/// One entry into the kernel, and the call that it counts for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Syscall {
    /// The kernel's number for it.
    pub number: u64,
    /// The index of the watch, or 0 where the window is a snippet's.
    pub watch: u64,
    /// Counted from 0, warm-up included.
    pub call: u64,
    pub on_caller: bool,
    /// The key of a stack, whose record may come later.
    pub stack: u64,
}

impl Syscall {
    pub fn to_words(self) -> [u64; 5] {
        [self.number, self.watch, self.call, self.on_caller.into(), self.stack]
    }
}

/// The first word of a record.
#[derive(Clone, Copy)]
pub enum SyscallRecordKind {
    /// The bias, the start and the end, and then the bytes of the path.
    Module,
    /// The key, and then the return addresses.
    Stack,
    /// [`Syscall::to_words`]
    Made,
}

#[derive(Debug, PartialEq, Eq)]
pub enum SyscallRecord {
    Module(Module),
    /// Its first address follows the system call's instruction.
    Stack {
        key: u64,
        addresses: Vec<u64>,
    },
    Made(Syscall),
}

impl SyscallRecord {
    /// Reads one record off the front. `None` means that it is cut short or unknown.
    pub fn take(input: &mut &[u8]) -> Option<Self> {
        let [kind, length] = take_words(input)?;
        let mut body = input.get(..usize::try_from(length).ok()?)?;
        *input = &input[body.len()..];
        if kind == SyscallRecordKind::Module as u64 {
            let [bias, start, end] = take_words(&mut body)?;
            Some(Self::Module(Module { path: String::from_utf8_lossy(body).into_owned(), bias, start, end }))
        } else if kind == SyscallRecordKind::Stack as u64 {
            let [key] = take_words(&mut body)?;
            let addresses = std::iter::from_fn(|| take_words(&mut body).map(|[address]| address)).collect();
            Some(Self::Stack { key, addresses })
        } else if kind == SyscallRecordKind::Made as u64 {
            let [number, watch, call, on_caller, stack] = take_words(&mut body)?;
            Some(Self::Made(Syscall { number, watch, call, on_caller: on_caller != 0, stack }))
        } else {
            None
        }
    }
}

fn take_words<const COUNT: usize>(input: &mut &[u8]) -> Option<[u64; COUNT]> {
    let mut words = [0; COUNT];
    for word in &mut words {
        let (bytes, rest) = input.split_first_chunk::<WORD_BYTES>()?;
        (*word, *input) = (u64::from_ne_bytes(*bytes), rest);
    }
    Some(words)
}
