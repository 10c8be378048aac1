//! A sink, with what Flink puts in front of one: the table's constraints, a shuffle by its primary key,
//! and the materializer.

use serde::Deserialize;
use serde_json::{Value, json};

use super::calc::{Item, all_of, null, predicate};
use super::{FlinkNode, Flow, Translator};
use crate::error::{Error, Result};
use crate::function::{Expression, Literal, SqlType, TypeKind};
use crate::plan::catalog::CatalogTable;
use crate::plan::graph::{Step, StepId, Work};
use crate::plan::job::{Changelog, NodeKind, Projection, Sink};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct FlinkSink {
    dynamic_table_sink: TableSink,
    input_changelog_mode: Vec<Kind>,
    #[serde(default)]
    require_upsert_materialize: bool,
    input_upsert_key: Option<Vec<usize>>,
    conflict_strategy: Option<ConflictStrategy>,
    upsert_materialize_strategy: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct TableSink {
    table: CatalogTable,
    abilities: Option<Vec<Value>>,
    target_columns: Option<Vec<Vec<usize>>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Kind {
    Insert,
    UpdateBefore,
    UpdateAfter,
    Delete,
    /// A `-D` that has only its key, in Flink 2.
    #[serde(rename = "~DELETE")]
    DeleteByKey,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConflictStrategy {
    behavior: String,
}

type Fields = [(String, SqlType)];

impl TableSink {
    /// The physical columns.
    fn fields(&self) -> Result<Vec<(String, SqlType)>> {
        let table = self.table.resolved_table.as_ref().ok_or_else(|| {
            Error::unsupported(
                "the plan lacks its table's schema, as it does for a temporary table; use CREATE TABLE",
            )
        })?;
        let physical = table.schema.columns.iter().filter(|column| column.kind.is_none());
        let fields = physical.map(|column| {
            // A type that has a Java class of its own is wrapped.
            let sql_type = column.data_type.get("logicalType").unwrap_or(&column.data_type);
            let sql_type =
                SqlType::from_json(sql_type).map_err(|error| error.in_column(&column.name));
            Ok((column.name.clone(), sql_type?))
        });
        fields.collect()
    }

    fn check_abilities(&self) -> Result<()> {
        let mut names = self.abilities.iter().flatten().map(|ability| &ability["type"]);
        match names.find(|&name| name != "TargetColumnWriting") {
            Some(name) => {
                Err(Error::unsupported(format!("its connector needs the ability {name}")))
            }
            None => Ok(()),
        }
    }

    fn target_columns(&self) -> Result<Option<Vec<String>>> {
        let columns = self.table.resolved_table.as_ref().map_or(&[][..], |it| &it.schema.columns);
        let name = |path: &Vec<usize>| match path[..] {
            [index] if index < columns.len() => Ok(columns[index].name.clone()),
            _ => Err(Error::unsupported("its INSERT lists something other than whole columns")),
        };
        let paths = self.target_columns.as_ref().filter(|paths| !paths.is_empty());
        paths.map(|paths| paths.iter().map(name).collect()).transpose()
    }
}

impl FlinkNode for FlinkSink {
    fn translate(self, translator: &mut Translator) -> Result<Flow> {
        let (input, sink) = (translator.input()?, &self.dynamic_table_sink);
        sink.check_abilities()?;
        if let Some(ConflictStrategy { behavior }) = &self.conflict_strategy
            && behavior != "DEDUPLICATE"
        {
            return Err(Error::unsupported(format!("ON CONFLICT DO {behavior} is not supported")));
        }
        // With no materializer of its own, Flink would deal the rows out to a sink of another parallelism.
        let keyed_shuffle = translator.choice(KEYED_SHUFFLE, &["AUTO", "NONE", "FORCE"])?;
        if keyed_shuffle == "NONE" && translator.sites.is_some() {
            return Err(Error::unsupported(format!("the option {KEYED_SHUFFLE} is NONE")));
        }
        let fields = sink.fields()?;
        let table = sink.table.with_columns(&fields)?;
        if sink.table.has_primary_key() && table.primary_key.is_empty() {
            return Err(Error::invalid_data("its primary key has a column that its table lacks"));
        }
        let needed = match &self.input_changelog_mode[..] {
            [Kind::Insert] => Changelog::Append,
            kinds if kinds.contains(&Kind::UpdateBefore) => Changelog::Retract,
            _ => Changelog::Upsert,
        };
        translator.check_changelog(input, needed)?;

        // The columns get the table's names last, since the materializer's state goes by theirs.
        let step = translator.convert(input, &fields)?;
        let step = translator.enforce_not_null(step, &fields, &table.name)?;
        let mut step = translator.enforce_lengths(step, &fields, &table.name)?;
        let key = translator.names(step, &sink.table.key_among(&sink.table.physical_names()))?;
        if self.require_upsert_materialize && key.is_empty() {
            return Err(Error::invalid_data("it needs a materializer, but has no primary key"));
        }
        let is_doubted =
            needed == Changelog::Upsert && !key.is_empty() && translator.is_in_doubt(step);
        if is_doubted && self.input_changelog_mode.contains(&Kind::DeleteByKey) {
            return Err(Error::unsupported(
                "it needs a materializer, but its deletes have only a key",
            ));
        }
        let skips = needed == Changelog::Append && translator.version < (2, 0);
        if self.require_upsert_materialize && !skips || is_doubted {
            // Flink's newer materializers have no TTL.
            let expires = self.upsert_materialize_strategy.is_none_or(|name| name == "LEGACY");
            let upsert_key = self.input_upsert_key.as_deref();
            let upsert_key = upsert_key.filter(|key| !key.is_empty() && !is_doubted);
            let spec = json!({
                "operator": "upsert_materialize",
                "key_columns": key,
                "input_upsert_key": upsert_key.map(|key| translator.names(step, key)).transpose()?,
                "state_ttl_ms": translator.ttl_ms(0)?.filter(|_| expires),
            });
            step = translator.operator(spec, &[step])?;
        } else if keyed_shuffle == "FORCE" && !key.is_empty() {
            step = translator.shuffle(step, key)?;
        }
        if let Some(sites) = translator.sites {
            return translator.materialized_exit(sites, step).map(|()| Flow::Nothing);
        }
        let step = translator.rename(step, fields.iter().map(|(name, _)| name))?;
        let sink = Sink {
            id: String::new(),
            from: String::new(),
            flink_node: translator.node.id,
            table,
            changelog: translator.stream(step).changelog,
            target_columns: sink.target_columns()?,
            exit: None,
        };
        translator.graph.sinks.push((step, sink));
        Ok(Flow::Nothing)
    }
}

const KEYED_SHUFFLE: &str = "table.exec.sink.keyed-shuffle";
const NOT_NULL_ENFORCER: &str = "table.exec.sink.not-null-enforcer";
const LENGTH_ENFORCER: &str = "table.exec.sink.type-length-enforcer";
const NESTED_ENFORCER: &str = "table.exec.sink.nested-constraint-enforcer";

/// A condition that is true, or that fails the job with `message` where `value` is null.
fn require_not_null(value: Expression, message: String) -> Expression {
    let message = Expression::literal(Literal::Text(message), TypeKind::STRING.into());
    predicate("REQUIRE_NOT_NULL", vec![value, message])
}

impl Translator<'_> {
    /// Whether Flink may have been wrong to plan these rows as upserts for the current node.
    pub(super) fn is_in_doubt(&self, step: StepId) -> bool {
        let Step { output, gives_update_before, .. } = &self.graph.steps[step];
        *gives_update_before
            || output.changelog == Changelog::Retract && self.doubted.contains(&self.node.id)
    }

    fn enforce_not_null(&mut self, input: StepId, fields: &Fields, table: &str) -> Result<StepId> {
        self.choice(NESTED_ENFORCER, &["IGNORE"])?;
        let drops = self.choice(NOT_NULL_ENFORCER, &["ERROR", "DROP"])? == "DROP";
        let required = fields.iter().enumerate().filter(|(index, (_, sql_type))| {
            !sql_type.nullable && !self.is_never_null(input, *index)
        });
        let conditions = required.map(|(index, (name, sql_type))| {
            let value = Expression::input(index, SqlType { nullable: true, ..sql_type.clone() });
            match drops {
                true => predicate("IS NOT NULL", vec![value]),
                false => require_not_null(
                    value,
                    format!("the column '{name}' of '{table}' is NOT NULL, but gets a null"),
                ),
            }
        });
        self.filter(input, all_of(conditions))
    }

    fn enforce_lengths(&mut self, input: StepId, fields: &Fields, table: &str) -> Result<StepId> {
        let enforcer = self.choice(LENGTH_ENFORCER, &["IGNORE", "TRIM_PAD", "ERROR"])?;
        if enforcer == "IGNORE" {
            return Ok(input);
        }
        let (mut conditions, mut items) = (Vec::new(), Vec::new());
        for (index, (name, sql_type)) in fields.iter().enumerate() {
            let text = Expression::input(index, TypeKind::STRING.into());
            let item = match (&sql_type.kind, enforcer) {
                (unbounded, _) if [TypeKind::STRING, TypeKind::BYTES].contains(unbounded) => None,
                (TypeKind::Char(_) | TypeKind::VarChar(_), "TRIM_PAD") => {
                    Some(text.cast(sql_type.kind.clone().into()))
                }
                (TypeKind::Char(length) | TypeKind::VarChar(length), _) => {
                    let message =
                        format!("a value does not fit the {sql_type} '{name}' of '{table}'");
                    let comparison =
                        if sql_type.kind == TypeKind::Char(*length) { "<>" } else { ">" };
                    conditions
                        .push(require_not_null(null_if_length(text, comparison, *length), message));
                    None
                }
                (TypeKind::Binary(_) | TypeKind::VarBinary(_), _) => {
                    let cause = format!("{LENGTH_ENFORCER} is not supported for {sql_type}");
                    return Err(Error::unsupported(cause).in_column(name));
                }
                _ => None,
            };
            items.push(item.map_or(Item::column(index), Item::computed));
        }
        let step = self.calc(input, all_of(conditions), items)?;
        if let Work::Node(NodeKind::Calc(calc), _) = &mut self.graph.steps[step].work {
            for projection in &mut calc.projections {
                // A legacy cast would leave the length as it is.
                if let Projection::Formula(formula) = projection {
                    formula.settings.legacy_cast = false;
                }
            }
        }
        Ok(step)
    }
}

fn null_if_length(text: Expression, comparison: &str, length: u32) -> Expression {
    let (int, boolean) = (SqlType::from(TypeKind::Int), SqlType::from(TypeKind::Boolean));
    let actual = Expression::call("CHAR_LENGTH", vec![text], int.clone());
    let limit = Expression::literal(Literal::Integer(length.into()), int);
    let fits = Expression::literal(Literal::Boolean(true), boolean.clone());
    predicate("CASE", vec![predicate(comparison, vec![actual, limit]), null(&boolean), fits])
}
