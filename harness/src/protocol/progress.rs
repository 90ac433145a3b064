//! Where a process has got to, in one word that the tool can read after the process has died.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Starting,
    Setup,
    /// `each` and `args`.
    BeforeCall,
    Call,
    /// `verify`, and dropping the result.
    AfterCall,
    Finishing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub step: Step,
    /// Counted from 0, warm-up included.
    pub call: u64,
}

impl Progress {
    const STEP_BITS: u32 = 3;

    pub fn to_word(self) -> u64 {
        self.call << Self::STEP_BITS | self.step as u64
    }

    pub fn from_word(word: u64) -> Option<Self> {
        let steps =
            [Step::Starting, Step::Setup, Step::BeforeCall, Step::Call, Step::AfterCall, Step::Finishing];
        let step = *steps.get((word % (1 << Self::STEP_BITS)) as usize)?;
        Some(Self { step, call: word >> Self::STEP_BITS })
    }
}
