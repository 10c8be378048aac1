//! The join of each row to those that a table has for its key.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::calc::{Item, all_of, input_ref};
use super::source::{Ability, TableSource};
use super::{FlinkNode, Flow, Translator, column_at};
use crate::error::{Error, Result};
use crate::function::{Expression, SqlType};
use crate::plan::graph::{Reads, Work};
use crate::plan::job::{FanOut, LookupKey, NodeKind};
use crate::plan::names::Names;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "some fields only tell Flink how to spread or to order its requests")]
pub(super) struct LookupJoin {
    join_type: FanOut,
    temporal_table: TemporalTable,
    /// By the index of the table's column.
    lookup_keys: BTreeMap<usize, KeyValue>,
    projection_on_temporal_table: Option<Vec<Expression>>,
    filter_on_temporal_table: Option<Expression>,
    /// It reads only the input.
    pre_filter_condition: Option<Expression>,
    join_condition: Option<Expression>,
    #[serde(default)]
    require_upsert_materialize: bool,
    retry_options: Option<IgnoredAny>,
    async_options: Option<IgnoredAny>,
    prefer_custom_shuffle: Option<bool>,
    lookup_key_contains_primary_key: Option<bool>,
    input_changelog_mode: Option<IgnoredAny>,
    input_upsert_key: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct TemporalTable {
    lookup_table_source: TableSource,
    output_type: SqlType,
}

#[derive(Deserialize)]
#[serde(tag = "type", deny_unknown_fields)]
enum KeyValue {
    FieldRef {
        index: usize,
    },
    Constant {
        literal: Expression,
        #[serde(rename = "sourceType")]
        _source_type: IgnoredAny,
    },
}

impl LookupJoin {
    fn check(&self) -> Result<()> {
        for ability in self.temporal_table.lookup_table_source.abilities.iter().flatten() {
            ability.check()?;
            if matches!(ability, Ability::FilterPushDown { predicates } if !predicates.is_empty()) {
                return Err(Error::unsupported("a filter is pushed down into its connector"));
            }
            if matches!(ability, Ability::ReadingMetadata { metadata_keys, .. } if !metadata_keys.is_empty())
            {
                return Err(Error::unsupported("a lookup cannot read metadata columns"));
            }
        }
        let cause = match self {
            Self { retry_options: Some(_), .. } => "a lookup that is retried is not supported",
            Self { require_upsert_materialize: true, .. } => {
                "a lookup that keeps its results for later retractions is not supported"
            }
            _ if self.lookup_keys.is_empty() => "it has no key",
            _ => return Ok(()),
        };
        Err(Error::unsupported(cause))
    }
}

impl FlinkNode for LookupJoin {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        self.check()?;
        let input = translator.input()?;
        let fields = self.temporal_table.output_type.fields();
        let table = self.temporal_table.lookup_table_source.table.with_columns(fields)?;

        // Each part of the key gets a column of its own, with the table's type.
        let (width, mut key_items) = (translator.columns(input).len(), Vec::new());
        for (&place, value) in &self.lookup_keys {
            let wanted = input_ref(&table.columns, place)?.sql_type().clone();
            key_items.push(match value {
                KeyValue::FieldRef { index } => {
                    Item::converted(translator.columns(input), *index, &wanted)?
                }
                KeyValue::Constant { literal, .. } => Item::computed(literal.clone().cast(wanted)),
            });
        }
        let keyed = translator.extend(input, key_items)?;
        let mut output = translator.stream(keyed).clone();
        let keys = self.lookup_keys.keys().zip(&output.columns[width..]).map(|(&place, column)| {
            let table_column = column_at(&table.columns, place)?.name.clone();
            Ok(LookupKey { column: column.name.clone(), table_column })
        });
        let keys = keys.collect::<Result<Vec<_>>>()?;

        let items: Vec<_> = match self.projection_on_temporal_table {
            Some(projection) => projection.into_iter().map(Item::computed).collect(),
            None => (0..fields.len()).map(Item::column).collect(),
        };
        let (table_calc, found) =
            translator.select(&table.columns, self.filter_on_temporal_table, items)?;
        let (first_found, mut names) = (output.columns.len(), Names::beside(&output.columns));
        for mut column in found {
            column.name = names.fresh(&format!("{}.{}", table.name, column.name));
            output.columns.push(column);
        }
        output.upsert_keys.clear();

        let mut condition =
            all_of(self.pre_filter_condition.into_iter().chain(self.join_condition));
        if let Some(condition) = &mut condition {
            condition.renumber(|index| {
                if index < width { index } else { index.saturating_add(keys.len()) }
            });
        }
        let condition = translator.condition(&output.columns, condition)?;
        let by_condition = condition.iter().flat_map(|condition| &condition.inputs);
        let reads = Reads::PassingOn(
            keys.iter().map(|key| &key.column).chain(by_condition).cloned().collect(),
        );
        let (join_type, columns) =
            (self.join_type, (0..width).chain(first_found..output.columns.len()));
        let kind = NodeKind::Lookup {
            table: String::new(),
            keys,
            join_type,
            table_calc: Box::new(table_calc),
            condition,
        };
        let step = translator.add(Work::Node(kind, Some(Box::new(table))), &[keyed], output, reads);
        translator.pick(step, columns).map(Flow::Rows)
    }
}
