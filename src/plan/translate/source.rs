//! Scans, with what Flink has pushed down into their connectors.

use std::rc::Rc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::calc::{Item, all_of};
use super::{FlinkNode, Flow, Translator, column_at};
use crate::error::{Error, Result};
use crate::function::{Expression, SqlType, TimeAttribute, TypeKind};
use crate::plan::catalog::CatalogTable;
use crate::plan::graph::{Reads, Work};
use crate::plan::job::{Changelog, Source, SourceWatermarks, Stream, Table};
use crate::plan::names::Names;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct TableSource {
    pub table: CatalogTable,
    pub abilities: Option<Vec<Ability>>,
}

/// What the planner has left to the connector. Any other ability is refused.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all_fields = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "the node's own type repeats what an ability produces")]
pub(super) enum Ability {
    ProjectPushDown {
        projected_fields: Vec<Vec<usize>>,
        produced_type: SqlType,
    },
    ReadingMetadata {
        metadata_keys: Vec<String>,
        produced_type: SqlType,
    },
    FilterPushDown {
        predicates: Vec<Expression>,
    },
    SourceWatermark {
        source_watermark_enabled: bool,
        produced_type: IgnoredAny,
    },
    WatermarkPushDown {
        watermark_expr: Expression,
        rowtime_expr: Option<Expression>,
        idle_timeout_millis: i64,
        /// They repeat the table's options.
        watermark_params: Option<Value>,
        produced_type: IgnoredAny,
    },
}

impl Ability {
    /// Refuses what the host could not tell from the names of the columns.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::ProjectPushDown { projected_fields, .. }
                if projected_fields.iter().any(|path| path.len() != 1) =>
            {
                Err(Error::unsupported("a nested field is pushed down into its connector"))
            }
            _ => Ok(()),
        }
    }

    /// The row that is left, if this changes the columns.
    fn projects_to(&self) -> Option<&SqlType> {
        match self {
            Self::ProjectPushDown { produced_type, .. }
            | Self::ReadingMetadata { produced_type, .. } => Some(produced_type),
            _ => None,
        }
    }
}

impl TableSource {
    /// The filter that Flink has left to the connector, on the columns that the connector gives. The job
    /// applies it, so that the host need not.
    fn pushed_filter(&self, output: &[(String, SqlType)]) -> Result<Option<Expression>> {
        let abilities = self.abilities.as_deref().unwrap_or_default();
        let (mut read, mut conditions) = (self.table.physical_names(), Vec::new());
        for (at, ability) in abilities.iter().enumerate() {
            if let Some(row) = ability.projects_to() {
                read = row.fields().iter().map(|(name, _)| name.as_str()).collect();
            }
            let Ability::FilterPushDown { predicates } = ability else { continue };
            let is_projected_later = abilities[at..].iter().any(|it| it.projects_to().is_some());
            let place = |index: usize| match is_projected_later {
                true => output.iter().position(|(name, _)| read.get(index) == Some(&name.as_str())),
                false => Some(index),
            };
            for mut predicate in predicates.iter().cloned() {
                if predicate.inputs().into_iter().any(|index| place(index).is_none()) {
                    return Err(Error::unsupported(
                        "a filter is pushed down into its connector, on a column that is then left out",
                    ));
                }
                predicate.renumber(|index| place(index).unwrap_or(index));
                conditions.push(predicate);
            }
        }
        Ok(all_of(conditions))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Scan {
    scan_table_source: TableSource,
}

impl FlinkNode for Scan {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        let [] = translator.inputs()?;
        let table = self.scan_table_source.table.with_columns(&translator.node.output)?;
        let changelog = translator.settings.changelog(&table)?;
        translator.node.tables = vec![Rc::new([table.name.clone()].into())];
        let (id, stage, metadata) = Default::default();
        let mut source =
            Source { id, stage, table, changelog, metadata, watermarks: None, entry: None };
        for ability in self.scan_table_source.abilities.iter().flatten() {
            ability.check()?;
            apply(ability, &mut source)?;
        }
        let filter = self.scan_table_source.pushed_filter(&translator.node.output)?;
        if filter.is_some() && changelog == Changelog::Upsert {
            return Err(Error::unsupported("a filter is pushed down into a connector of upserts"));
        }
        let Table { name, columns, primary_key, .. } = source.table.clone();
        let mut names = Names::beside([]);
        let qualified = columns.iter().enumerate().map(|(index, column)| {
            Item::column(index).named(names.fresh(&format!("{name}.{}", column.name)))
        });
        let qualified = Vec::from_iter(qualified);
        let has_key = changelog != Changelog::Append && !primary_key.is_empty();
        let output = Stream {
            columns,
            changelog,
            upsert_keys: Vec::from_iter(has_key.then_some(primary_key)),
        };
        let scan = translator.add(Work::Source(Box::new(source)), &[], output, Reads::All);
        translator.calc(scan, filter, qualified).map(Flow::Rows)
    }
}

fn apply(ability: &Ability, source: &mut Source) -> Result<()> {
    let columns = &source.table.columns;
    match ability {
        Ability::ReadingMetadata { metadata_keys, .. } => {
            let names = columns.iter().rev().map(|column| column.name.clone());
            source.metadata = names.zip(metadata_keys.iter().rev().cloned()).collect();
        }
        Ability::SourceWatermark { source_watermark_enabled: true, .. } => {
            let time =
                columns.iter().find(|it| it.time_attribute() == Some(TimeAttribute::Rowtime));
            source.watermarks = time.map(|column| SourceWatermarks {
                time_column: column.name.clone(),
                delay_ms: None,
                idle_timeout_ms: None,
            });
        }
        Ability::WatermarkPushDown {
            watermark_expr,
            idle_timeout_millis,
            watermark_params,
            ..
        } => {
            let own = watermark_params.as_ref().and_then(|it| it["sourceIdleTimeout"].as_i64());
            let idle_timeout = own.filter(|&timeout| timeout >= 0).unwrap_or(*idle_timeout_millis);
            let (index, delay) = bounded_delay(watermark_expr).ok_or_else(|| {
                Error::unsupported(format!(
                    "the watermark {watermark_expr} is pushed down into its connector, but is not a \
                     column less a fixed delay"
                ))
            })?;
            source.watermarks = Some(SourceWatermarks {
                time_column: column_at(columns, index)?.name.clone(),
                delay_ms: Some(delay),
                idle_timeout_ms: Some(idle_timeout).filter(|&timeout| timeout > 0),
            });
        }
        _ => {}
    }
    Ok(())
}

/// The column and the delay of a watermark such as `ts - INTERVAL '5' SECOND`.
pub(super) fn bounded_delay(watermark: &Expression) -> Option<(usize, i64)> {
    match watermark.as_call() {
        Some(("-", [time, delay])) if delay.sql_type().kind == TypeKind::DayTimeInterval => {
            time.as_input().zip(delay.as_integer().filter(|&delay| delay >= 0))
        }
        _ => watermark.as_input().zip(Some(0)),
    }
}
