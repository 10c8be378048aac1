//! The rows decoded since the last flush: a builder for each column, and the kinds.

use arrow_schema::SchemaRef;

use super::builder::{ColumnBuilder, ColumnOptions};
use super::context::MessageContext;
use super::metadata::{MetadataColumn, MetadataKeys};
use super::offsets::hand_over;
use super::placeholder::Placeholder;
use super::restate::ColumnSort;
use crate::cdc::fault::{Decoded, Fault};
use crate::cdc::meaning::Meanings;
use crate::cdc::names::{Matching, count_missing};
use crate::cdc::options::DecoderSpec;
use crate::cdc::reader::{DataColumns, RowImage};
use crate::cdc::value::{Excerpt, WireValue};
use crate::changelog::{ChangelogBatch, batch_of};
use crate::error::{Error, Result};
use crate::kind::{Kinds, RowKind};

/// The values of the data columns, as one member of a message holds them.
#[derive(Clone, Copy)]
pub struct MessageRow<'a> {
    /// The member's name, for errors. It is empty if the row is the whole message.
    member: &'a str,
    values: &'a [WireValue<'a>],
    meanings: &'a Meanings,
    /// As [`RowImage::has_every_column`].
    is_known_whole: bool,
}

impl<'a> MessageRow<'a> {
    #[inline]
    pub fn new(member: &'a str, image: &'a RowImage<'_>) -> Self {
        let RowImage { values, meanings, has_every_column, .. } = image;
        Self { member, values, meanings, is_known_whole: *has_every_column }
    }

    /// The first data column that this row lacks and `other` has.
    #[inline]
    pub fn first_lacking(self, other: Self) -> Option<usize> {
        if self.is_known_whole {
            return None;
        }
        let mut pairs = self.values.iter().zip(other.values);
        pairs.position(|(own, other)| own.is_missing() && !other.is_missing())
    }

    pub fn has_every_column(self) -> bool {
        count_missing(self.values) == 0
    }

    pub fn has_no_column(self) -> bool {
        !self.values.is_empty() && self.values.iter().all(WireValue::is_missing)
    }
}

/// What all rows of one message share.
#[derive(Clone, Copy, Default)]
pub struct MessageFacts<'a> {
    /// A value for each of the format's metadata keys, or none.
    pub metadata: &'a [WireValue<'a>],
    pub placeholder: Option<&'a Placeholder>,
    /// Gives the columns that the row lacks.
    pub key: Option<MessageRow<'a>>,
    /// The row is an upsert's delete. Columns that it lacks, or has a placeholder for, are null.
    pub only_key_matters: bool,
    /// The row is the `after` of an update whose `before` has these values, or none. Only where that
    /// has a column can Debezium fill in an unchanged large value.
    pub before: Option<&'a [WireValue<'a>]>,
}

impl MessageFacts<'_> {
    /// Whether a null in the data column at `index` may stand for an unchanged large value.
    fn may_be_unchanged(&self, index: usize) -> bool {
        let lacks = |before: &[WireValue<'_>]| before.get(index).is_none_or(WireValue::is_missing);
        self.placeholder.is_some() && self.before.is_some_and(lacks)
    }
}

pub struct PendingTable {
    pub schema: SchemaRef,
    pub data_columns: DataColumns,
    /// One for each data column.
    data: Vec<ColumnBuilder>,
    /// In the schema's order.
    metadata: Vec<(ColumnBuilder, MetadataColumn)>,
    kinds: Vec<i8>,
    flushed_rows: u64,
    /// For each data column, how many rows there were before the first that had it, if any has.
    rows_without: Vec<u64>,
    row_bytes: usize,
}

impl PendingTable {
    /// `keys` are the format's metadata keys.
    pub fn new(schema: SchemaRef, spec: &mut DecoderSpec, keys: &MetadataKeys) -> Result<Self> {
        let mut metadata_keys = spec.with_prefix("metadata.");
        let ignore_case = spec.switch("ignore-case", "false", "true")?;
        let mut units = [spec.unit("time-unit")?, spec.unit("timestamp-unit")?];
        let (mut data_fields, mut data, mut metadata) = (Vec::new(), Vec::new(), Vec::new());
        let mut row_bytes = 1;
        for (position, field) in schema.fields().iter().enumerate() {
            let source = metadata_keys.remove(field.name());
            let source =
                source.map(|key| MetadataColumn::new(field, position, &key, keys)).transpose()?;
            let [time_unit, timestamp_unit] =
                units.each_ref().map(|it| it.by_column.get(field.name()).copied().or(it.for_all));
            let builder = ColumnBuilder::new(
                field,
                ColumnOptions { ignore_case, time_unit, timestamp_unit },
            )?;
            let has_time = builder.holds(ColumnSort::Time) || builder.holds(ColumnSort::Duration);
            for (unit, applies) in
                units.iter_mut().zip([has_time, builder.holds(ColumnSort::Timestamp)])
            {
                if unit.by_column.remove(field.name()).is_some() && !applies {
                    return Err(Error::invalid_argument(format!(
                        "option '{}.{}' does not apply to a column of {}",
                        unit.name,
                        field.name(),
                        field.data_type()
                    )));
                }
            }
            row_bytes += builder.row_bytes();
            match source {
                Some(source) => metadata.push((builder, source)),
                None => {
                    data_fields.push(field.clone());
                    data.push(builder);
                }
            }
        }
        let unit_names =
            units.iter().flat_map(|it| it.by_column.keys().map(|name| (it.name, name)));
        if let Some((option, name)) =
            metadata_keys.keys().map(|name| ("metadata", name)).chain(unit_names).next()
        {
            return Err(Error::invalid_argument(format!(
                "option '{option}.{name}': the schema has no column '{name}'"
            )));
        }
        Ok(Self {
            schema,
            data_columns: DataColumns::new(data_fields.into(), ignore_case)?,
            row_bytes,
            flushed_rows: 0,
            rows_without: vec![0; data.len()],
            data,
            metadata,
            kinds: Vec::new(),
        })
    }

    pub fn len(&self) -> usize {
        self.kinds.len()
    }

    /// Whether a column is read from the metadata key at `index`.
    pub fn reads_metadata(&self, index: usize) -> bool {
        self.metadata.iter().any(|(_, source)| source.index == index)
    }

    /// Checks that `image` is an object, and matches its names ignoring case if that is called for.
    #[inline]
    pub fn match_names(&self, member: &str, image: &mut RowImage<'_>) -> Decoded<()> {
        let WireValue::Object(object) = image.whole else {
            return Err(within(image.whole.is_not("an object that holds a row"), member));
        };
        let names = &self.data_columns.names;
        if !image.has_every_column
            && image.matching == Matching::Exact
            && names.matching(count_missing(&image.values)) == Matching::IgnoringCase
        {
            image.matching = Matching::IgnoringCase;
            names
                .read_as(image.matching, object, &mut image.values)
                .map_err(|it| within(it, member))?;
        }
        Ok(())
    }

    /// The row in `image`, which must have some of the columns.
    #[inline]
    pub fn row_in<'a>(
        &self,
        member: &'a str,
        image: &'a mut RowImage<'_>,
        context: &MessageContext<'_>,
    ) -> Decoded<MessageRow<'a>> {
        self.match_names(member, image)?;
        let row = MessageRow::new(member, image);
        if row.has_no_column() && !context.options.omitted_nulls {
            return Err(no_column_in(member, image));
        }
        Ok(row)
    }

    /// The row in a message's key, which must have some of the columns, and all of `key.fields`.
    pub fn row_in_key<'a>(
        &self,
        key: &'a mut RowImage<'_>,
        context: &MessageContext<'_>,
    ) -> Decoded<MessageRow<'a>> {
        let DataColumns { names, key_fields, .. } = &self.data_columns;
        match self.data_columns.lone_key_field() {
            _ if key.whole.is_object() => self.match_names("key", key)?,
            Some(column) => {
                names.reset(&mut key.values);
                key.values[column] = key.whole;
            }
            None => {
                let cause = format!(
                    "{} is a bare value; name its one column in the option \"key.fields\"",
                    key.whole
                );
                return Err(Fault::new(cause).within("key"));
            }
        }
        let row = MessageRow::new("key", key);
        let cause = match key_fields.iter().find(|column| row.values[**column].is_missing()) {
            _ if row.has_no_column() => "has none of the schema's columns".to_owned(),
            Some(column) if !context.options.omitted_nulls => {
                format!(
                    "lacks '{}', which the option \"key.fields\" names",
                    names.in_order()[*column]
                )
            }
            _ => return Ok(row),
        };
        Err(Fault::new(format!("{} {cause}", key.whole)).within("key"))
    }

    /// After a failure the caller must `truncate`.
    pub fn append(
        &mut self,
        kind: RowKind,
        row: MessageRow<'_>,
        facts: &MessageFacts<'_>,
        context: &mut MessageContext<'_>,
    ) -> Decoded<()> {
        context.admit(self.row_bytes)?;
        let all_literal = row.meanings.has_literal_children;
        for (index, (builder, value)) in self.data.iter_mut().zip(row.values).enumerate() {
            let is_appended = match *value {
                _ if !(all_literal || row.meanings.child(index).own.is_literal()) => false,
                WireValue::Integer(number) => builder.append_integer(number),
                WireValue::Text(text) => {
                    !facts.placeholder.is_some_and(|placeholder| placeholder.is_text(text))
                        && builder.append_text(text, context)
                }
                _ => false,
            };
            if !is_appended {
                append_any(builder, index, &row, facts, context)?;
            }
        }
        if !row.is_known_whole {
            self.track_missing(kind, &row, facts, context);
        }
        for (builder, source) in &mut self.metadata {
            let value = facts.metadata.get(source.index).unwrap_or(&WireValue::Missing);
            let appended = builder.append(value, &source.meanings, context);
            appended.map_err(|fault| fault.within(builder.name()))?;
        }
        self.kinds.push(kind as i8);
        Ok(())
    }

    /// Keeps `rows_without` for the row that is being appended. If that is a retraction, it must have
    /// each column that an earlier row had.
    #[inline(never)]
    fn track_missing(
        &mut self,
        kind: RowKind,
        row: &MessageRow<'_>,
        facts: &MessageFacts<'_>,
        context: &mut MessageContext<'_>,
    ) {
        let earlier_rows = self.flushed_rows + self.kinds.len() as u64;
        let must_be_whole = matches!(kind, RowKind::UpdateBefore | RowKind::Delete)
            && !(facts.only_key_matters || context.options.omitted_nulls);
        for (index, _) in row.values.iter().enumerate().filter(|(_, value)| value.is_missing()) {
            if self.rows_without[index] == earlier_rows {
                self.rows_without[index] += 1;
            } else if must_be_whole && context.partial_row.is_none() {
                let fault = not_whole("earlier rows had it").within(self.data[index].name());
                context.partial_row = Some(within(fault, row.member));
            }
        }
    }

    /// Appends both halves of Canal's or Maxwell's update, whose `old` may have only the columns
    /// that changed. Its names have been matched as those of `data`.
    pub fn append_update<'a>(
        &mut self,
        old: &mut RowImage<'a>,
        data: &RowImage<'a>,
        facts: &MessageFacts<'_>,
        context: &mut MessageContext<'_>,
    ) -> Decoded<()> {
        for (old, new) in old.values.iter_mut().zip(&data.values) {
            if old.is_missing() {
                *old = *new;
            }
        }
        old.meanings = data.meanings;
        let start = self.len();
        let before =
            self.append(RowKind::UpdateBefore, MessageRow::new("old", old), facts, context);
        if before.is_err() {
            // The bad value may have come from `data`, and the error should then name that.
            self.truncate(start);
        }
        self.append(RowKind::UpdateAfter, MessageRow::new("data", data), facts, context).and(before)
    }

    pub fn truncate(&mut self, rows: usize) {
        self.kinds.truncate(rows);
        let kept = self.flushed_rows + rows as u64;
        self.rows_without.iter_mut().for_each(|count| *count = kept.min(*count));
        self.data.iter_mut().for_each(|builder| builder.truncate(rows));
        self.metadata.iter_mut().for_each(|(builder, _)| builder.truncate(rows));
    }

    /// Hands over the rows and starts afresh.
    pub fn finish(&mut self) -> Result<ChangelogBatch> {
        let kinds = hand_over(&mut self.kinds);
        self.flushed_rows += kinds.len() as u64;
        let columns = self.data.iter_mut().map(ColumnBuilder::finish);
        let mut columns = columns.collect::<Result<Vec<_>>>()?;
        for (builder, source) in &mut self.metadata {
            columns.insert(source.position, builder.finish()?);
        }
        let value = batch_of(self.schema.clone(), columns, kinds.len())?;
        Ok(ChangelogBatch::from_checked(value, Kinds::PerRow(kinds.into())))
    }
}

/// Appends the value that `row` has for the data column at `index`, whatever it is.
#[inline(never)]
fn append_any(
    builder: &mut ColumnBuilder,
    index: usize,
    row: &MessageRow<'_>,
    facts: &MessageFacts<'_>,
    context: &mut MessageContext<'_>,
) -> Decoded<()> {
    let value = &row.values[index];
    let is_placeholder = facts.placeholder.is_some_and(|placeholder| placeholder.matches(value));
    match value {
        WireValue::Missing => return append_missing(builder, index, *row, facts, context),
        WireValue::Null
            if row.meanings.child(index).lacks_placeholder && facts.may_be_unchanged(index) =>
        {
            builder.append_bad(Placeholder::null_fault(), context)
        }
        _ if is_placeholder && facts.only_key_matters => builder.append_null(),
        _ if is_placeholder => builder.append_bad(Placeholder::fault(), context),
        _ => builder.append(value, row.meanings.child(index), context),
    }
    .map_err(|fault| within(fault.within(builder.name()), row.member))
}

/// Fills a column that `row` lacks: from the key if that has it, and otherwise with a null.
fn append_missing(
    builder: &mut ColumnBuilder,
    index: usize,
    row: MessageRow<'_>,
    facts: &MessageFacts<'_>,
    context: &mut MessageContext<'_>,
) -> Decoded<()> {
    let (appended, member) = match facts.key.filter(|key| !key.values[index].is_missing()) {
        Some(key) => {
            (builder.append(&key.values[index], key.meanings.child(index), context), key.member)
        }
        None if facts.only_key_matters => (builder.append_null(), row.member),
        None if context.options.refuse_missing_columns => (
            Err(Fault::new("is missing, and the option \"fail-on-missing-field\" is true")),
            row.member,
        ),
        None => {
            context.counts.missing_columns += 1;
            (builder.append_null(), row.member)
        }
    };
    appended.map_err(|fault| within(fault.within(builder.name()), member))
}

/// A column is missing from a row that is to be retracted, though `evidence`.
#[cold]
pub fn not_whole(evidence: &str) -> Fault {
    Fault::new(format!(
        "is missing, though {evidence}, so the old row is not whole; have the database log whole \
         rows, or set the option \"changelog-mode\": \"upsert\" for Debezium, or \"omitted-nulls\": \
         \"true\" if the producer leaves nulls out; if the column was dropped, do not declare it"
    ))
}

fn within(fault: Fault, member: &str) -> Fault {
    if member.is_empty() { fault } else { fault.within(member) }
}

#[cold]
fn no_column_in(member: &str, image: &RowImage<'_>) -> Fault {
    const SHOWN: usize = 12;
    let (mut names, mut holds_objects) = (Vec::new(), false);
    if let WireValue::Object(object) = image.whole {
        object.count_if_all(|index, name, value| {
            names.push(if index < SHOWN { format!("'{}'", Excerpt(name)) } else { "...".into() });
            holds_objects |= value.is_object();
            index < SHOWN
        });
    }
    let members = if names.is_empty() { "no members".into() } else { names.join(", ") };
    let advice = match (holds_objects, member) {
        (true, "") => "if it is a change event, use its producer's format, such as debezium-json",
        (true, _) => {
            "if a member wraps the row, as when Avro is shown as JSON, read the topic itself with \
             the format debezium-avro-confluent"
        }
        (false, _) => {
            "declare the columns by the producer's names or, if it leaves nulls out, set the option \
             \"omitted-nulls\": \"true\""
        }
    };
    let cause = format!("the row has none of the schema's columns, but {members}; {advice}");
    within(Fault::new(cause), member)
}
