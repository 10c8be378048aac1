//! The local time in which windows are laid out.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use crate::error::{Error, Result};
use crate::time_zone;

#[derive(Clone)]
pub(in crate::operator) struct Zone(TimeZone);

impl Zone {
    pub fn named(name: &str) -> Result<Self> {
        time_zone::parse(name).map(Self).map_err(|error| error.within("time_zone"))
    }

    /// The local time of each instant, in place. An error has the row of the first that has none.
    pub fn make_local(&self, times: &mut [i64]) -> Result<()> {
        // Neighbouring rows nearly always have the same offset.
        let (mut known, mut offset) = (0..0, 0);
        for (row, time) in times.iter_mut().enumerate() {
            if !known.contains(time) {
                (known, offset) = self.offset_at(*time).ok_or_else(|| {
                    let cause = format!(
                        "the time {time} ms lies outside the years -9999 to 9999, \
                         so a window in time_zone would overflow"
                    );
                    Error::invalid_data(cause).at_row(row)
                })?;
            }
            *time += offset;
        }
        Ok(())
    }

    /// The instant of a local time. As in Java, one that the clocks skip or repeat is read with the offset
    /// from before they change.
    pub fn instant(&self, local: i64) -> i64 {
        let second = local.div_euclid(1_000);
        let nearest = if second < 0 { Timestamp::MIN } else { Timestamp::MAX };
        let shown = Offset::UTC.to_datetime(Timestamp::from_second(second).unwrap_or(nearest));
        let (AmbiguousOffset::Unambiguous { offset }
        | AmbiguousOffset::Gap { before: offset, .. }
        | AmbiguousOffset::Fold { before: offset, .. }) =
            self.0.to_ambiguous_timestamp(shown).offset();
        local.saturating_sub(1_000 * i64::from(offset.seconds()))
    }

    /// The greatest local time that no instant after `watermark` has, nor any local time before it.
    /// It stands still during the first pass through an hour that the clocks will repeat.
    pub(super) fn progress(&self, watermark: i64) -> i64 {
        let Some((known, offset)) = self.offset_at(watermark) else {
            // Offsets are less than a day, and no row lies out here.
            return watermark.saturating_add(watermark.signum() * 2 * 86_400_000);
        };
        let after_change = self.offset_at(known.end).map(|(_, offset)| known.end + offset);
        (watermark + offset).min(after_change.map_or(i64::MAX, |local| local - 1))
    }

    /// The offset at an instant in milliseconds, and the instants around it that share it.
    fn offset_at(&self, time: i64) -> Option<(Range<i64>, i64)> {
        // Clocks change at whole seconds.
        let second = Timestamp::from_second(time.div_euclid(1_000)).ok()?;
        let next_second = Timestamp::from_second(second.as_second() + 1).ok()?;
        let start = self.0.preceding(next_second).next().map_or(Timestamp::MIN, |t| t.timestamp());
        let end = self.0.following(second).next().map_or(Timestamp::MAX, |t| t.timestamp());
        let offset = i64::from(self.0.to_offset(second).seconds());
        Some((1_000 * start.as_second()..1_000 * end.as_second(), 1_000 * offset))
    }
}
