//! An operator's snapshots, checkpoints and restores.

use std::hash::{BuildHasher, RandomState};
use std::ops::RangeInclusive;

use serde_json::{Map, Value, json};

use super::Operator;
use super::former::FormerOperator;
use crate::error::{Error, Result};
use crate::operator::column_changes::ColumnChanges;
use crate::operator::condition::ConditionCheck;
use crate::operator::saved_schema;
use crate::operator::spec::{Setup, key_group_range};
use crate::state::Table;
use crate::state::persist::{
    self, Checkpoint, Frame, LoadError, Request, Restore, StreamPosition, write_snapshot,
};

/// What an operator keeps in order to write and to read snapshots.
pub(super) struct Persistence {
    /// The spec's fields that a snapshot holds, with their defaults, and those that may change.
    pub fields: Map<String, Value>,
    pub may_change: &'static [&'static str],
    pub column_changes: ColumnChanges,
    pub condition: Option<ConditionCheck>,
    /// The fields as JSON, with the input columns and the condition.
    pub description: String,
    pub restore: Option<Restore>,
    pub former: Option<FormerOperator>,
    /// Tells this operator's checkpoints from those of another with the same ids.
    pub life: u64,
    pub last_id: Option<i64>,
}

impl Persistence {
    pub fn new(
        name: &str,
        setup: &Setup,
        mut fields: Map<String, Value>,
        may_change: &'static [&'static str],
        column_changes: ColumnChanges,
        condition: Option<ConditionCheck>,
    ) -> Self {
        fields.insert("operator".into(), name.into());
        fields.insert("max_parallelism".into(), setup.max_parallelism.into());
        let mut persistence = Self {
            fields,
            may_change,
            column_changes,
            condition,
            description: String::new(),
            restore: None,
            former: None,
            life: RandomState::new().hash_one(0),
            last_id: None,
        };
        persistence.describe(setup);
        persistence
    }

    fn describe(&mut self, setup: &Setup) {
        let mut described = self.fields.clone();
        described.retain(|_, value| !value.is_null());
        let inputs = Vec::from_iter(setup.inputs.iter().map(saved_schema::save));
        described.insert("inputs".into(), json!(inputs));
        described.extend(self.condition.iter().map(|it| ("condition".into(), json!(it.own()))));
        self.description = Value::Object(described).to_string();
    }

    pub fn describe_callback(&mut self, setup: &Setup) {
        self.condition.iter_mut().for_each(|condition| condition.has_callback = true);
        self.describe(setup);
    }
}

impl Operator {
    /// The state of an inclusive range of key groups. All output must have been pulled. Unless the
    /// spec has `key_groups`, the range must hold every key.
    pub fn snapshot(&self, first_key_group: i32, last_key_group: i32) -> Result<Vec<u8>> {
        let groups = self.among(self.owned_groups(), first_key_group, last_key_group)?;
        let request = self.request(groups.clone(), "snapshot")?;
        if self.setup.key_groups.is_none() {
            self.check_no_key_outside(&groups).map_err(|error| error.within(self.name))?;
        }
        write_snapshot(request, self.logic.table()).map_err(|error| error.within(self.name))
    }

    /// Freezes the state of all owned key groups. `flags` are those of [`Checkpoint`]. Ids are not
    /// negative, and rise within the operator's life. All output must have been pulled.
    pub fn checkpoint(&mut self, id: i64, flags: u32) -> Result<Checkpoint> {
        if flags & !(Checkpoint::DELTA | Checkpoint::BY_KEY_GROUP) != 0 {
            return Err(self.misuse(format!("unknown checkpoint flags {flags}")));
        }
        if let Some(last) = self.persistence.last_id.or(Some(-1)).filter(|&last| id <= last) {
            return Err(self.misuse(format!("the checkpoint id {id} is not above {last}")));
        }
        let request = self.request(self.owned_groups(), "checkpoint")?;
        self.finish_restore()?;
        let (life, table) = (self.persistence.life, self.logic.table_mut());
        let checkpoint = Checkpoint::new(request, life, id, flags, table, &mut self.context.budget);
        self.settle();
        self.persistence.last_id =
            checkpoint.as_ref().map_or(self.persistence.last_id, |_| Some(id));
        checkpoint.map_err(|error| error.within(self.name))
    }

    /// Tells the operator that a checkpoint is durable, so that later deltas build on it. One that is
    /// older than the last confirmed checkpoint is ignored.
    pub fn confirm(&mut self, id: i64) -> Result<()> {
        self.check_usable()?;
        if id < 0 || self.persistence.last_id.is_none_or(|last| id > last) {
            return Err(
                self.misuse(format!("cannot confirm checkpoint {id}, which has not been taken"))
            );
        }
        self.logic.table_mut().into_iter().for_each(|table| persist::confirm(table, id));
        self.settle();
        Ok(())
    }

    /// Loads what one snapshot, or one chunk of a checkpoint, holds of the key groups that this
    /// operator owns. Call it for each piece, before the first push. Unless the spec has
    /// `key_groups`, the operator then owns just the groups that were restored.
    pub fn restore(
        &mut self,
        first_key_group: i32,
        last_key_group: i32,
        data: &[u8],
    ) -> Result<()> {
        let owned = self.among(self.declared_groups(), first_key_group, last_key_group)?;
        self.check_not_started("restore")?;
        let loaded = self.load(&owned, data);
        self.settle();
        match loaded {
            Ok(()) => Ok(()),
            Err(LoadError::Refused(error)) => Err(error.within(self.name)),
            Err(LoadError::Broken(error)) => Err(self.fail(error)),
        }
    }

    /// While a restore is under way, the id of the checkpoint that all restored key groups have
    /// reached. Comparing it with the id that the host has stored finds a missing last delta.
    pub fn restored_checkpoint(&self) -> Option<i64> {
        self.persistence.restore.as_ref()?.checkpoint_id()
    }

    /// Ends restoring, and reports a piece that is missing. The first push does so too.
    pub fn finish_restore(&mut self) -> Result<()> {
        self.check_usable()?;
        self.take_restored_position()?;
        self.start();
        Ok(())
    }

    fn load(&mut self, owned: &RangeInclusive<u16>, data: &[u8]) -> Result<(), LoadError> {
        let frame = Frame::open(data)?;
        self.persistence.find_former(
            &frame,
            &self.setup,
            self.logic.as_ref(),
            &self.description,
        )?;
        let saved_condition = self.persistence.saved_condition();
        let Persistence { restore, former, condition, .. } = &mut self.persistence;
        let condition = condition.as_mut().zip(saved_condition);
        condition.iter().try_for_each(|(own, saved)| own.check_piece(saved))?;
        let restore = restore.get_or_insert_with(|| {
            Restore::new(self.setup.inputs.len(), self.setup.max_parallelism as usize)
        });
        let (table, former) = (self.logic.table_mut(), former.as_ref());
        restore.load(
            &frame,
            owned,
            table,
            former.map(|former| &former.state),
            &mut self.context.budget,
            |reader, loader| {
                let keyed = former.and_then(|former| former.logic.keyed());
                keyed.map_or(Ok(()), |keyed| keyed.read_version_1(reader, loader))
            },
        )?;
        condition.into_iter().for_each(|(own, saved)| own.add_restored(saved));
        Ok(())
    }

    /// How far the restored pieces had come, if there are any. Refuses if they are not complete.
    fn restored_position(&self) -> Result<Option<StreamPosition>> {
        let Some(restore) = &self.persistence.restore else { return Ok(None) };
        let is_keyed = self.logic.table().is_some();
        let required =
            if is_keyed { Some(self.owned_groups()) } else { self.setup.key_groups.clone() };
        restore.check_complete(required.as_ref()).map_err(|error| error.within(self.name))?;
        self.check_condition(ConditionCheck::check_restored)?;
        Ok(restore.position())
    }

    /// Goes on from the restored pieces. More may still follow, until [`Self::start`].
    pub(super) fn take_restored_position(&mut self) -> Result<()> {
        self.check_condition(ConditionCheck::check_callback)?;
        let Some(position) = self.restored_position()? else {
            return Ok(());
        };
        self.context.watermark = self.watermarks.restore(&position.watermarks);
        self.context.now = self.context.now.max(position.processing_time);
        self.context.sequence = position.sequence;
        self.context.key_groups =
            Some(self.owned_groups()).filter(|owned| *owned != self.all_groups());
        Ok(())
    }

    pub(super) fn start(&mut self) {
        if !self.context.is_started {
            self.logic.table_mut().into_iter().for_each(Table::end_restore);
        }
        (self.context.is_started, self.persistence.restore, self.persistence.former) =
            (true, None, None);
    }

    fn request(&self, groups: RangeInclusive<u16>, what: &str) -> Result<Request> {
        self.check_usable()?;
        if self.is_working || !self.context.output.is_empty() {
            return Err(
                self.misuse(format!("cannot take a {what} while output waits to be pulled"))
            );
        }
        let (watermarks, now) = (self.watermarks.saved(), self.context.now);
        let position = match self.restored_position()? {
            Some(restored) => {
                StreamPosition { processing_time: restored.processing_time.max(now), ..restored }
            }
            None => {
                StreamPosition { watermarks, processing_time: now, sequence: self.context.sequence }
            }
        };
        Ok(Request { description: self.persistence.description.clone(), groups, position })
    }

    fn check_condition(&self, check: fn(&ConditionCheck) -> Result<()>) -> Result<()> {
        self.persistence
            .condition
            .iter()
            .try_for_each(check)
            .map_err(|error| error.within(self.name))
    }

    /// With no `key_groups`, nothing else would tell the host that it has sent a row to the wrong subtask.
    fn check_no_key_outside(&self, groups: &RangeInclusive<u16>) -> Result<()> {
        let outside =
            self.logic.table().map_or(Ok(None), |table| table.used_group_outside(groups))?;
        let Some(group) = outside else { return Ok(()) };
        let (first, last) = (groups.start(), groups.end());
        let cause = format!(
            "a snapshot of key groups {first} to {last} would leave behind the keys of key group \
             {group}. Partition the input by the operator's key, or set key_groups to take its \
             state in several snapshots"
        );
        Err(Error::invalid_argument(cause).with_detail("key_group", group))
    }

    fn all_groups(&self) -> RangeInclusive<u16> {
        0..=(self.setup.max_parallelism - 1) as u16
    }

    fn declared_groups(&self) -> RangeInclusive<u16> {
        self.setup.key_groups.clone().unwrap_or(self.all_groups())
    }

    /// The key groups of the spec, or else those whose state has been restored, or else all.
    fn owned_groups(&self) -> RangeInclusive<u16> {
        let restore = self.persistence.restore.as_ref().filter(|_| self.logic.table().is_some());
        let restored = || restore.and_then(Restore::span).or(self.context.key_groups.clone());
        self.setup.key_groups.clone().or_else(restored).unwrap_or(self.all_groups())
    }

    /// Those of the key groups from `first` to `last` that are `owned`.
    fn among(
        &self,
        owned: RangeInclusive<u16>,
        first: i32,
        last: i32,
    ) -> Result<RangeInclusive<u16>> {
        let given = key_group_range(first.into(), last.into(), self.setup.max_parallelism);
        let given = given.map_err(|error| error.within(self.name))?;
        let both = *given.start().max(owned.start())..=*given.end().min(owned.end());
        if both.is_empty() {
            let (start, end) = owned.into_inner();
            return Err(self.misuse(format!(
                "key groups {first} to {last} are outside its key_groups, {start} to {end}"
            )));
        }
        Ok(both)
    }
}
