//! The changes that a rule emits in one step. Each is a kind, and for each [`Source`] a [`Pick`] that
//! names a row of the input or a copy. Arrow columns are built only when a record is wanted.

mod build;
mod format;
mod scan;
mod small_records;

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::SchemaRef;
pub(super) use build::{RecordOrigin, cut_between_pairs, is_passed_on};
use format::SourceFormat;
pub(super) use format::{OutputFormat, Source};
use scan::Scans;
pub(super) use scan::{Flow, Stop};
use small_records::SmallRecords;

use crate::kind::RowKind;
use crate::state::{KeyIndex, List, OwnedRow, Pick, Row, Rows, Scalar};

/// A step emits about this many changes, and copies about this many bytes out of the state.
const STEP_ROWS: usize = 1 << 16;
pub(super) const STEP_BYTES: usize = 2 << 20;

/// The most picks in a change.
const PICKS: usize = 4;

/// So many copies of each source are remembered by the address of their original.
const SHARED_COPIES: usize = 1024;

/// A row of up to so many bytes is more quickly copied again than looked for.
const SHORT_ROW_BYTES: usize = 48;

/// So many rows of a list are emitted without a pause.
const FEW_ROWS: usize = 8;

/// What a step has for one source.
struct SourceRows {
    format: SourceFormat,
    copies: Rows,
    /// Whether a column that is shown varies in length.
    needs_blob: bool,
    nulls: OwnedRow,
    copy_of_nulls: Option<Pick>,
    shared: Option<Box<[SharedCopy; SHARED_COPIES]>>,
    /// Unless it is empty, a pick names one of these, which names the row.
    renumbered: Vec<Pick>,
}

#[derive(Clone, Copy, Default)]
struct SharedCopy {
    address: usize,
    epoch: u64,
    pick: Pick,
    /// For a list, how many copies there are from that one on.
    count: u32,
}

#[cold]
fn no_shared_copies() -> Box<[SharedCopy; SHARED_COPIES]> {
    Box::new([SharedCopy::default(); SHARED_COPIES])
}

pub(super) struct Output {
    pub schema: SchemaRef,
    sources: Vec<SourceRows>,
    keys: Vec<Vec<usize>>,
    /// These are longer than `len`, so that a change can be written before it is known to count.
    kinds: Vec<i8>,
    picks: [Vec<Pick>; PICKS],
    len: usize,
    /// How many of the changes are in records.
    built: usize,
    copied_bytes: usize,
    /// Rises whenever the shared copies stop being valid.
    epoch: u64,
    scans: Scans,
    small_records: SmallRecords,
}

impl Output {
    pub fn new(format: OutputFormat) -> Self {
        let rows = |mut format: SourceFormat| {
            format.shown.sort_unstable();
            SourceRows {
                copies: Rows::new(format.layout.size()),
                needs_blob: format.shown.iter().any(|&(column, _)| format.layout.varies(column)),
                nulls: format.layout.nulls(),
                copy_of_nulls: None,
                shared: None,
                renumbered: Vec::new(),
                format,
            }
        };
        let schema = Arc::new(format.schema());
        Self {
            small_records: SmallRecords::new(&format.sources, &schema),
            schema,
            sources: format.sources.into_iter().map(rows).collect(),
            keys: format.keys,
            kinds: Vec::new(),
            picks: Default::default(),
            len: 0,
            built: 0,
            copied_bytes: 0,
            epoch: 1,
            scans: Scans::default(),
        }
    }

    /// Starts a step.
    #[inline]
    pub fn clear(&mut self) {
        (self.len, self.built, self.copied_bytes) = (0, 0, 0);
        self.forget_shared();
        for source in self.sources.iter_mut().filter(|source| source.copies.len() > 0) {
            source.copies.clear();
            source.renumbered.clear();
            source.copy_of_nulls = None;
        }
    }

    /// Whether some changes are not in a record yet.
    #[inline]
    pub fn has_changes(&self) -> bool {
        self.built < self.len
    }

    /// The pick of the next change, in a source that gets one copy for each change.
    #[inline(always)]
    pub fn next_copy(&self) -> Pick {
        Pick::copy(self.len)
    }

    /// Whether a step should stop. It goes on a little after a `-U`, so that the `+U` joins it.
    #[inline(always)]
    pub fn is_full(&self) -> bool {
        let exceeds =
            |times| self.len >= times * STEP_ROWS || self.copied_bytes >= times * STEP_BYTES;
        let last = || self.kinds[..self.len].last().copied();
        exceeds(1) && (last() != Some(RowKind::UpdateBefore as i8) || exceeds(8))
    }

    #[inline(always)]
    pub fn push<const N: usize>(&mut self, kind: RowKind, picks: [Pick; N]) {
        let is_new = !self.scans.is_replaying;
        self.append(1, |changes| changes.push_if(is_new, kind, picks));
    }

    /// Lets `add` add at most `most` changes, without a branch.
    #[inline(always)]
    pub fn append<const N: usize>(&mut self, most: usize, add: impl FnOnce(&mut Appender<N>)) {
        let room = self.len + most;
        if room > self.kinds.len() {
            self.grow(room);
        }
        let picks = self.picks.first_chunk_mut::<N>().expect("few enough picks");
        let picks = picks.each_mut().map(|picks| &mut picks[..room]);
        let mut appender = Appender { kinds: &mut self.kinds[..room], picks, len: self.len };
        add(&mut appender);
        self.len = appender.len;
    }

    #[cold]
    fn grow(&mut self, room: usize) {
        let room = room.next_power_of_two();
        self.kinds.resize(room, 0);
        self.picks.iter_mut().for_each(|picks| picks.resize(room, Pick::default()));
    }

    /// Copies a row, or as much of it as the output shows.
    #[inline(always)]
    pub fn copy(&mut self, source: Source, row: Row) -> Pick {
        let source = &mut self.sources[source.0];
        let row = if source.needs_blob { row } else { row.without_blob() };
        self.copied_bytes += row.bytes();
        Pick::copy(source.copies.push(row) as usize)
    }

    /// As [`Self::copy`], but mostly only once for a row that is emitted often. The rows that this is
    /// used for must stay as and where they are until the step or the timer ends, or until
    /// [`Self::forget_shared`].
    #[inline(always)]
    pub fn copy_shared(&mut self, source: Source, row: Row) -> Pick {
        let (address, source) = (row.address(), &mut self.sources[source.0]);
        let row = if source.needs_blob { row } else { row.without_blob() };
        if row.bytes() > SHORT_ROW_BYTES {
            let place =
                address.wrapping_mul(0x9e37_79b9_7f4a_7c15) / (usize::MAX / SHARED_COPIES + 1);
            let known = &mut source.shared.get_or_insert_with(no_shared_copies)[place];
            if (known.address, known.epoch) == (address, self.epoch) {
                return known.pick;
            }
            *known = SharedCopy {
                address,
                epoch: self.epoch,
                pick: Pick::copy(source.copies.len()),
                count: 1,
            };
        }
        self.copied_bytes += row.bytes();
        Pick::copy(source.copies.push(row) as usize)
    }

    /// Copies the rows of a list and gives the numbers of the copies, unless they are more than a few or
    /// fill the step. They can then be emitted without a scan.
    #[inline(always)]
    pub fn copy_few(&mut self, source: Source, list: List) -> Option<Range<usize>> {
        let first = self.sources[source.0].copies.len();
        let mut copies = first..first;
        for (_, entry) in list.iter() {
            let bytes = self.copied_bytes + entry.row.bytes();
            if copies.len() == FEW_ROWS || bytes > 2 * STEP_BYTES || self.scans.is_replaying {
                return None;
            }
            copies.end = self.copy(source, entry.row).row() + 1;
        }
        Some(copies)
    }

    /// As [`Self::copy_few`], but mostly only once for a key that many rows of a batch have. Its list must
    /// stay as it is until the step ends.
    #[inline(always)]
    pub fn copy_few_shared(
        &mut self,
        source: Source,
        key: KeyIndex,
        list: List,
    ) -> Option<Range<usize>> {
        // No row has an odd address.
        let (address, place) = (2 * key.number() + 1, key.number() % SHARED_COPIES);
        let known = self.sources[source.0].shared.get_or_insert_with(no_shared_copies)[place];
        if (known.address, known.epoch) == (address, self.epoch) {
            return Some(known.pick.row()..known.pick.row() + known.count as usize);
        }
        let copies = list.iter().nth(FEW_ROWS).is_none().then(|| self.copy_few(source, list))??;
        let (pick, count) = (Pick::copy(copies.start), copies.len() as u32);
        self.sources[source.0].shared.as_mut()?[place] =
            SharedCopy { address, epoch: self.epoch, pick, count };
        Some(copies)
    }

    #[inline(always)]
    pub fn forget_shared(&mut self) {
        self.epoch += 1;
    }

    /// As [`Self::copy`] for a number that the operator has computed.
    #[inline(always)]
    pub fn copy_scalar<T: Scalar>(&mut self, source: Source, value: Option<T>) -> Pick {
        Pick::copy(self.sources[source.0].copies.push_scalar(value))
    }

    /// As [`Self::copy`], with a row of nulls in place of none.
    #[inline(always)]
    pub fn copy_or_nulls(&mut self, source: Source, row: Option<Row>) -> Pick {
        let Some(row) = row else {
            let source = &mut self.sources[source.0];
            return Pick::copy(source.copies.push(source.nulls.get()) as usize);
        };
        self.copy(source, row)
    }

    /// The one row of nulls that all padded rows share.
    #[inline(always)]
    pub fn nulls(&mut self, source: Source) -> Pick {
        let known = self.sources[source.0].copy_of_nulls;
        let pick = known.unwrap_or_else(|| self.copy_or_nulls(source, None));
        *self.sources[source.0].copy_of_nulls.insert(pick)
    }

    /// The copies of a source, for a rule that adds many at once and sees to their size itself.
    #[inline(always)]
    pub fn copies(&mut self, source: Source) -> &mut Rows {
        &mut self.sources[source.0].copies
    }

    /// From now on `Pick::copy(i)` names, in this source, the `i`th of `picks`.
    pub fn renumber(&mut self, source: Source, picks: impl Iterator<Item = Pick>) {
        let renumbered = &mut self.sources[source.0].renumbered;
        renumbered.clear();
        renumbered.extend(picks);
    }

    /// Makes `Pick::copy(index)` name a copy of `row` instead.
    pub fn replace_copy(&mut self, source: Source, index: usize, row: Row) {
        let (pick, source) = (self.copy(source, row), &mut self.sources[source.0]);
        if source.renumbered.is_empty() {
            source.renumbered.extend((0..pick.row()).map(Pick::copy));
        }
        source.renumbered[index] = pick;
    }

    /// [`Self::copied`] for a loop over many numbers, if a source has nothing else.
    #[inline(always)]
    pub fn copied_scalars<'a>(&'a self, source: Source) -> Option<impl Fn(usize) -> Row<'a>> {
        let source = &self.sources[source.0];
        source.copies.scalars().filter(|_| source.renumbered.is_empty())
    }

    /// The row that `Pick::copy(index)` names.
    #[inline(always)]
    pub fn copied(&self, source: Source, index: usize) -> Row<'_> {
        let source = &self.sources[source.0];
        source.copies.get(source.renumbered.get(index).map_or(index, |pick| pick.row()))
    }
}

pub(super) struct Appender<'a, const N: usize> {
    kinds: &'a mut [i8],
    picks: [&'a mut [Pick]; N],
    len: usize,
}

/// One end of an update: a key's row before it, or after it.
#[derive(Clone, Copy)]
pub(super) struct Version<const N: usize> {
    pub exists: bool,
    pub is_emitted: bool,
    pub picks: [Pick; N],
}

impl<const N: usize> Appender<'_, N> {
    /// Emits that a key went from one row to another. This counts as two changes.
    #[inline(always)]
    pub fn push_update(&mut self, before: Version<N>, after: Version<N>) {
        let kind = select_unpredictable(after.exists, RowKind::UpdateBefore, RowKind::Delete);
        self.push_if(before.is_emitted, kind, before.picks);
        let kind = select_unpredictable(before.exists, RowKind::UpdateAfter, RowKind::Insert);
        self.push_if(after.is_emitted, kind, after.picks);
    }

    /// Does not branch, because whether a row is emitted is as good as random.
    #[inline(always)]
    pub fn push_if(&mut self, is_emitted: bool, kind: RowKind, picks: [Pick; N]) {
        self.kinds[self.len] = kind as i8;
        self.picks.iter_mut().zip(picks).for_each(|(picks, pick)| picks[self.len] = pick);
        self.len += usize::from(is_emitted);
    }
}
