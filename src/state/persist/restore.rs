//! Follows each key group through the snapshots and chunks that it is restored from, and refuses a
//! gap, a repeat or a wrong order.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::frame::{Contents, Frame, GroupSlice, Identity, StreamPosition};
use crate::error::{Error, Result};
use crate::state::budget::Budget;
use crate::state::table::{Loader, Migration, RecordFormat, SlicesOfVersion2, Table};
use crate::state::wire::{Reader, damaged};

/// The state of the operator that wrote a snapshot, and how it becomes that of this one.
pub(crate) struct Former {
    format: Arc<RecordFormat>,
    migration: Migration,
}

impl Former {
    /// Refuses a change that would give wrong answers.
    pub fn new(old: &Table, new: &Table) -> Result<Self> {
        Ok(Self {
            format: old.format().clone(),
            migration: Migration::new(old.format(), new.format())?,
        })
    }
}

pub(crate) enum LoadError {
    /// Nothing has changed.
    Refused(Error),
    /// A part has been loaded, and cannot be taken back.
    Broken(Error),
}

impl From<Error> for LoadError {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

#[derive(Clone, Default)]
enum Group {
    #[default]
    Unseen,
    /// A chunk of another group has shown that this one is in the same checkpoint.
    Expected,
    Seen(Arc<Seen>),
}

/// The last slice of a key group.
struct Seen {
    identity: Option<Identity>,
    number: u64,
    is_last: bool,
    position: StreamPosition,
}

fn name_of(identity: Option<Identity>) -> String {
    identity.map_or("a snapshot".into(), |identity| format!("checkpoint {}", identity.id))
}

impl Group {
    /// Refuses a slice that is not the next of its group.
    fn check_next(&self, slice: &GroupSlice, identity: Option<Identity>) -> Result<()> {
        let (name, base) = (name_of(identity), identity.and_then(|identity| identity.base));
        let cause = match self {
            Self::Seen(seen) if !seen.is_last && seen.identity != identity => {
                format!(
                    "lacks the last chunks of {}, and cannot go on with {name}",
                    name_of(seen.identity)
                )
            }
            Self::Seen(seen)
                if seen.identity == identity && (seen.is_last || slice.number <= seen.number) =>
            {
                format!("has already been restored from this part of {name}")
            }
            Self::Seen(seen) if !seen.is_last && slice.number == seen.number + 1 => return Ok(()),
            _ if slice.number > 0 => format!("lacks an earlier chunk of {name}"),
            Self::Seen(seen) => match (seen.identity, identity, base) {
                (_, _, None) => "has already been restored".into(),
                (Some(last), Some(next), Some(base))
                    if last.id == base && last.life == next.life =>
                {
                    return Ok(());
                }
                (Some(last), _, Some(base)) if last.id == base => {
                    format!(
                        "has a checkpoint {base} of another operator than the one that {name} builds on"
                    )
                }
                (last, _, Some(base)) => {
                    format!("is at {}, but {name} builds on checkpoint {base}", name_of(last))
                }
            },
            _ => match base {
                Some(base) => format!("lacks checkpoint {base}, which {name} builds on"),
                None => return Ok(()),
            },
        };
        Err(Error::invalid_argument(format!("key group {} {cause}", slice.group))
            .with_detail("key_group", slice.group))
    }
}

/// A restore that is under way.
pub(crate) struct Restore {
    groups: Vec<Group>,
    /// For each key group, the start of a record whose rest is in a later chunk.
    cut_records: Vec<Vec<u8>>,
    inputs: usize,
    /// Whether any piece has been accepted, even one with none of the owned groups.
    has_begun: bool,
    old_slices: SlicesOfVersion2,
}

impl Restore {
    pub fn new(inputs: usize, group_count: usize) -> Self {
        Self {
            groups: vec![Group::Unseen; group_count],
            cut_records: vec![Vec::new(); group_count],
            inputs,
            has_begun: false,
            old_slices: SlicesOfVersion2::default(),
        }
    }

    /// Loads what `frame` has of the `owned` groups. `former` is needed unless this very operator could
    /// have written it. `read_version_1` reads what that version has after a key.
    pub fn load(
        &mut self,
        frame: &Frame,
        owned: &RangeInclusive<u16>,
        table: Option<&mut Table>,
        former: Option<&Former>,
        budget: &mut Budget,
        read_version_1: impl Fn(&mut Reader, &mut Loader) -> Result<()>,
    ) -> Result<(), LoadError> {
        let mut contents = frame.contents(self.inputs, self.groups.len())?;
        contents.slices.retain(|slice| owned.contains(&slice.group));
        for slice in &contents.slices {
            self.groups[usize::from(slice.group)].check_next(slice, contents.identity)?;
        }
        let (Some(first), Some(last)) = (contents.slices.first(), contents.slices.last()) else {
            self.has_begun = true;
            return Ok(());
        };
        if let Some(table) = table {
            let format = former.map_or(table.format(), |former| &former.format).clone();
            let migration = former.map(|former| &former.migration);
            let ttls =
                migration.map_or_else(|| format.state.ttls().collect(), |it| it.ttls.clone());
            if contents.identity.is_some() && !table.keep_write_times(&ttls) {
                let cause = "a checkpoint with a TTL cannot follow state without one in an operator that has none";
                return Err(Error::invalid_argument(cause).into());
            }
            let time = contents.position.processing_time;
            let mut loader = Loader::from_snapshot(table, budget, &format, migration, time);
            let is_whole = contents.identity.is_none_or(|identity| identity.base.is_none());
            loader.has_each_old_key_once = is_whole && frame.version < 3;
            let loaded = match frame.version {
                1 => load_version_1(&contents, &mut loader, read_version_1),
                version => {
                    let has_old_slices = version == 2 && format.state.is_sliced();
                    self.load_records(&contents, &mut loader, has_old_slices)
                }
            };
            loaded.and_then(|()| loader.finish()).map_err(|error| {
                if loader.undo() { LoadError::Refused(error) } else { LoadError::Broken(error) }
            })?;
            table.restore_time(time, &ttls, first.group..=last.group);
        } else if contents.slices.iter().any(|slice| !slice.records.is_empty()) {
            return Err(damaged("it has keys, which this operator keeps none of").into());
        }
        self.has_begun = true;
        self.mark_received(contents, owned);
        Ok(())
    }

    fn load_records(
        &mut self,
        contents: &Contents,
        loader: &mut Loader,
        has_old_slices: bool,
    ) -> Result<()> {
        let is_delta = contents.identity.is_some_and(|identity| identity.base.is_some());
        let mut load = |loader: &mut Loader, group, records: &[u8]| match has_old_slices {
            true => self.old_slices.load(loader, group, records, is_delta),
            false => loader.records(group, records).map(<[u8]>::len),
        };
        let mut cut = Vec::new();
        for slice in &contents.slices {
            let (start, mut records) =
                (&mut self.cut_records[usize::from(slice.group)], slice.records);
            if !start.is_empty() {
                loader.forbid_undo();
                records = complete_record(start, records, loader)?;
                if load(loader, slice.group, start)? == 0 {
                    *start = Vec::new();
                }
            }
            let rest = &records[records.len() - load(loader, slice.group, records)?..];
            if slice.is_last && !(rest.is_empty() && start.is_empty()) {
                return Err(damaged("a value runs past the end of its section"));
            }
            cut.extend((!rest.is_empty()).then_some((slice.group, rest)));
        }
        cut.into_iter()
            .for_each(|(group, rest)| self.cut_records[usize::from(group)] = rest.to_vec());
        Ok(())
    }

    fn mark_received(&mut self, contents: Contents, owned: &RangeInclusive<u16>) {
        let Contents { identity, groups, position, slices } = contents;
        let expected = usize::from(*groups.start().max(owned.start()))
            ..=usize::from(*groups.end().min(owned.end()));
        if matches!(self.groups[usize::from(slices[0].group)], Group::Unseen) {
            for group in
                self.groups[expected].iter_mut().filter(|group| matches!(group, Group::Unseen))
            {
                *group = Group::Expected;
            }
        }
        for GroupSlice { group, number, is_last, .. } in slices {
            let seen = Seen { identity, number, is_last, position: position.clone() };
            self.groups[usize::from(group)] = Group::Seen(Arc::new(seen));
        }
    }

    fn seen(&self) -> impl Iterator<Item = (u16, &Seen)> {
        self.groups.iter().zip(0..).filter_map(|(group, number)| match group {
            Group::Seen(seen) => Some((number, &**seen)),
            _ => None,
        })
    }

    /// The id of the earliest checkpoint at which a restored key group stands. A snapshot has none.
    pub fn checkpoint_id(&self) -> Option<i64> {
        self.seen().filter_map(|(_, seen)| Some(seen.identity?.id)).min()
    }

    /// The key groups from the first to the last that have been restored.
    pub fn span(&self) -> Option<RangeInclusive<u16>> {
        Some(self.seen().next()?.0..=self.seen().last()?.0)
    }

    /// The least watermarks of all key groups, with the latest time and the greatest count.
    pub fn position(&self) -> Option<StreamPosition> {
        self.seen().map(|(_, seen)| seen.position.clone()).reduce(|a, b| StreamPosition {
            watermarks: a.watermarks.iter().zip(b.watermarks).map(|(&a, b)| a.min(b)).collect(),
            processing_time: a.processing_time.max(b.processing_time),
            sequence: a.sequence.max(b.sequence),
        })
    }

    /// Refuses a restore that has stopped halfway through a checkpoint, or that lacks any of the
    /// `required` key groups.
    pub fn check_complete(&self, required: Option<&RangeInclusive<u16>>) -> Result<()> {
        let (required, mut first_checkpoint) = (required.filter(|_| self.has_begun), None);
        for (group, number) in self.groups.iter().zip(0..) {
            let cause = match group {
                Group::Unseen if !required.is_some_and(|required| required.contains(&number)) => {
                    continue;
                }
                Group::Unseen | Group::Expected => {
                    "has not been restored, although others have".into()
                }
                Group::Seen(seen) if !seen.is_last => {
                    format!("lacks the last chunks of {}", name_of(seen.identity))
                }
                Group::Seen(seen) => {
                    let Some(Identity { id, .. }) = seen.identity else { continue };
                    match *first_checkpoint.get_or_insert((number, id)) {
                        (_, first) if first == id => continue,
                        (other, first) => format!(
                            "ends at checkpoint {id}, but key group {other} at checkpoint {first}"
                        ),
                    }
                }
            };
            let cause = format!(
                "key group {number} {cause}. Restore every piece that overlaps this operator's key groups"
            );
            return Err(Error::invalid_argument(cause).with_detail("key_group", number));
        }
        Ok(())
    }
}

/// Moves from `records` to the `start` of a record what that lacks, and returns the rest.
fn complete_record<'a>(
    start: &mut Vec<u8>,
    records: &'a [u8],
    loader: &Loader,
) -> Result<&'a [u8]> {
    let (length, records) = records.split_at(8usize.saturating_sub(start.len()).min(records.len()));
    start.extend_from_slice(length);
    let Some(&length) = start.first_chunk() else { return Ok(records) };
    let len = usize::try_from(u64::from_le_bytes(length)).unwrap_or(usize::MAX).saturating_add(8);
    loader.check_record_fits(len)?;
    let (lacking, rest) = records.split_at((len - start.len()).min(records.len()));
    start.extend_from_slice(lacking);
    Ok(rest)
}

fn load_version_1(
    contents: &Contents,
    loader: &mut Loader,
    read_value: impl Fn(&mut Reader, &mut Loader) -> Result<()>,
) -> Result<()> {
    for slice in &contents.slices {
        let mut reader = Reader::new(slice.records);
        while !reader.is_empty() {
            loader.key(slice.group, &mut reader)?;
            read_value(&mut reader, loader)?;
        }
    }
    loader.flush()
}
