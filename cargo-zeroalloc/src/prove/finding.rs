//! What can stand between an entry and its proof.

use super::locks::LockUse;
use crate::report::causes::{Cause, obstacles};
use crate::sites::ChainEnd;

/// `c_function` is the function of another language that is called, if it is one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Finding {
    Allocation {
        c_function: Option<String>,
    },
    Free {
        c_function: Option<String>,
    },
    /// A free whose allocator may give the memory back to the kernel, where only system calls are banned.
    FreeIntoKernel {
        c_function: Option<String>,
    },
    /// `name` is the kernel's name for the call.
    SystemCall {
        name: Option<&'static str>,
        c_function: Option<String>,
    },
    /// `callee` is the lock's function, unless that is inlined.
    Lock {
        usage: LockUse,
        callee: Option<String>,
    },
    Panic,
    Obstacle(Obstacle),
}

/// Something that only stopped the analysis, and may be harmless.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Obstacle {
    DynamicCall,
    ForeignFunction(String),
    /// A system call that may take memory.
    SystemCall,
    CaughtPanic,
    UnreadableCode,
}

impl Finding {
    pub fn is_obstacle(&self) -> bool {
        matches!(self, Self::Obstacle(_))
    }

    /// The function that is called and not read, if it has to be added to the stack.
    pub fn foreign_function(&self) -> Option<&str> {
        match self {
            Self::Allocation { c_function }
            | Self::Free { c_function }
            | Self::FreeIntoKernel { c_function }
            | Self::SystemCall { c_function, .. }
            | Self::Lock { callee: c_function, .. } => c_function.as_deref(),
            Self::Obstacle(Obstacle::ForeignFunction(name)) => Some(name),
            Self::Obstacle(_) | Self::Panic => None,
        }
    }

    pub fn lock_use(&self) -> Option<LockUse> {
        match self {
            Self::Lock { usage, .. } => Some(*usage),
            _ => None,
        }
    }

    /// What the last call of a chain to this does.
    pub fn chain_end(&self) -> ChainEnd {
        match self {
            Self::Allocation { .. } => ChainEnd::Allocation,
            Self::Free { .. } => ChainEnd::Free,
            Self::FreeIntoKernel { .. } => ChainEnd::FreeIntoKernel,
            Self::SystemCall { name, .. } => ChainEnd::SystemCall(*name),
            Self::Lock { .. } => ChainEnd::Lock,
            Self::Panic => ChainEnd::Panic,
            Self::Obstacle(obstacle) => ChainEnd::Obstacle(obstacle.cause()),
        }
    }

    /// What a reader needs in order to see why this is a site.
    pub fn note(&self) -> Option<&'static str> {
        match self {
            Self::FreeIntoKernel { .. } => {
                Some("this frees memory, and the allocator may then give some back to the kernel")
            }
            Self::SystemCall { name: Some("clock_gettime"), c_function: Some(function) }
                if function == "clock_gettime" =>
            {
                Some("this clock is not known to be one that the vDSO reads without the kernel")
            }
            Self::Lock { usage: LockUse::Release, .. } => Some(
                "this releases the lock, which enters the kernel if another thread waits for it, even after \
                 `try_lock`",
            ),
            Self::Lock { usage: LockUse::Initialise, .. } => Some(
                "this waits only until the value is initialised; do that at start-up, and use `get` here",
            ),
            _ => None,
        }
    }
}

impl Obstacle {
    fn cause(&self) -> &'static Cause {
        match self {
            Self::DynamicCall => &obstacles::DYNAMIC_CALL,
            Self::ForeignFunction(_) => &obstacles::FOREIGN_FUNCTION,
            Self::SystemCall => &obstacles::SYSTEM_CALL,
            Self::CaughtPanic => &obstacles::CAUGHT_PANIC,
            Self::UnreadableCode => &obstacles::UNREADABLE_CODE,
        }
    }
}

impl From<Obstacle> for Finding {
    fn from(obstacle: Obstacle) -> Self {
        Self::Obstacle(obstacle)
    }
}
