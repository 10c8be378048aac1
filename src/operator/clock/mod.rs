//! The time that timers run on.

mod zone;

pub(super) use zone::Zone;

use super::context::Context;
use crate::state::{Key, Timer};

/// Turns the watermark or the processing time into the *progress*: the latest timer that is due.
pub(super) struct Clock {
    pub is_event_time: bool,
    /// That of the timers, if they are in local time.
    zone: Option<Zone>,
    /// The last time that a record came at, and its progress.
    last: Option<(i64, i64)>,
}

impl Clock {
    pub fn new(is_event_time: bool, zone: Option<Zone>) -> Self {
        Self { is_event_time, zone, last: None }
    }

    pub fn progress_at(&self, time: i64) -> i64 {
        // Rows can still come in the millisecond that the clock shows.
        let time = if self.is_event_time { time } else { time.saturating_sub(1) };
        self.zone.as_ref().map_or(time, |zone| zone.progress(time))
    }

    /// The progress for a record that comes now.
    #[inline]
    pub fn progress(&mut self, context: &Context) -> i64 {
        let time = if self.is_event_time { context.watermark } else { context.now };
        let known = self.last.filter(|last| last.0 == time);
        self.last.insert(known.unwrap_or_else(|| (time, self.progress_at(time)))).1
    }
}

/// Makes the timer of a key no later than `time`. It keeps its place among the timers that tie.
#[inline(always)]
pub(super) fn fire_by(key: &mut Key, time: i64, context: &mut Context) {
    let timer = key.timer();
    if timer.is_none_or(|timer| time < timer.time) {
        let sequence = timer.map_or_else(|| context.next_sequence(), |timer| timer.sequence);
        key.set_timer(Some(Timer { time, sequence }));
    }
}
