//! The one rule by which the watermarks and the idleness of several inputs become those of one
//! stream. Operators follow it, and so do the Velox adapter's chains, unions and channels.
//!
//! An input that has reached the greatest watermark is over, and takes no part. The stream follows
//! the least watermark of the active inputs. If the inputs that are left are all idle, it rises to
//! the greatest of their watermarks and goes idle. Its time ends once no input is left.

use smallvec::{SmallVec, smallvec};

/// What an input says of its event time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Signal {
    /// A watermark never goes back, and one that arrives shows that its input is active.
    Watermark(i64),
    Idle,
    Active,
    /// Acts as the greatest watermark.
    End,
}

/// What a signal does to the combined stream, in the order in which that is passed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Change {
    pub becomes_active: bool,
    /// The watermark, if it has risen.
    pub watermark: Option<i64>,
    pub becomes_idle: bool,
}

#[derive(Clone, Copy, Debug)]
struct Input {
    watermark: i64,
    /// The last one below the greatest, which only says that the input has ended and is not state.
    saved: i64,
    idle: bool,
    ended: bool,
}

impl Input {
    const NEW: Self = Self { watermark: i64::MIN, saved: i64::MIN, idle: false, ended: false };

    fn raise(&mut self, watermark: i64) {
        self.watermark = self.watermark.max(watermark);
        self.saved = self.saved.max(as_state(watermark));
        self.idle = false;
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Watermarks {
    inputs: SmallVec<[Input; 2]>,
    /// The combined watermark, which never falls.
    combined: i64,
    idle: bool,
    /// The last watermark below the greatest that the operator has emitted.
    saved: i64,
}

fn as_state(watermark: i64) -> i64 {
    if watermark == i64::MAX { i64::MIN } else { watermark }
}

impl Watermarks {
    pub fn new(inputs: usize) -> Self {
        let inputs = smallvec![Input::NEW; inputs];
        Self { inputs, combined: i64::MIN, idle: false, saved: i64::MIN }
    }

    /// Adds an active input that has no watermark yet, and returns its index.
    pub fn add_input(&mut self) -> usize {
        self.inputs.push(Input::NEW);
        self.inputs.len() - 1
    }

    pub fn input_count(&self) -> usize {
        self.inputs.len()
    }

    /// Whether an input has ended, or none if there is no such input.
    pub fn has_ended(&self, input: usize) -> Option<bool> {
        self.inputs.get(input).map(|input| input.ended)
    }

    pub fn all_ended(&self) -> bool {
        self.inputs.iter().all(|input| input.ended)
    }

    pub fn is_idle(&self) -> bool {
        self.idle
    }

    /// Whether every input has reached the greatest watermark.
    pub fn is_over(&self) -> bool {
        self.combined == i64::MAX
    }

    /// Takes a signal of an input, which must exist.
    pub fn apply(&mut self, input: usize, signal: Signal) -> Change {
        let input = &mut self.inputs[input];
        match signal {
            Signal::Watermark(watermark) => input.raise(watermark),
            Signal::Idle => input.idle = true,
            Signal::Active => input.idle = false,
            Signal::End => (input.watermark, input.ended) = (i64::MAX, true),
        }

        let left = || self.inputs.iter().filter(|input| input.watermark < i64::MAX);
        let least_active = left().filter(|input| !input.idle).map(|input| input.watermark).min();
        let greatest = left().map(|input| input.watermark).max();
        let watermark = least_active.or(greatest).unwrap_or(i64::MAX);
        let idle = least_active.is_none() && greatest.is_some();

        let change = Change {
            becomes_active: self.idle && !idle,
            watermark: (watermark > self.combined).then_some(watermark),
            becomes_idle: !self.idle && idle,
        };
        (self.combined, self.idle) = (self.combined.max(watermark), idle);
        change
    }

    pub fn mark_emitted(&mut self, watermark: i64) {
        self.saved = self.saved.max(as_state(watermark));
    }

    /// What a snapshot holds: the watermark of each input, and then the operator's own.
    pub fn saved(&self) -> SmallVec<[i64; 3]> {
        self.inputs.iter().map(|input| input.saved).chain([self.saved]).collect()
    }

    /// Takes what [`Self::saved`] gave, and returns the operator's own watermark.
    pub fn restore(&mut self, saved: &[i64]) -> i64 {
        for (input, &saved) in self.inputs.iter_mut().zip(saved) {
            (input.watermark, input.saved) = (as_state(saved), as_state(saved));
        }
        self.saved = as_state(saved[self.inputs.len()]);
        self.combined = self.saved;
        self.saved
    }
}
