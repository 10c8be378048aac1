//! What Flink has planned for each node, read from the node's type and flags. Unlike the translation, this
//! takes any node, since it describes those that stay on Flink.

use serde::Deserialize;

use crate::function::{Expression, SqlType, TypeKind};
use crate::plan::catalog::CatalogTable;
use crate::plan::compiled::{CompiledNode, CompiledPlan};
use crate::plan::job::{Changelog, Column, Stream};
use crate::plan::settings::Settings;
use crate::plan::translate::plain_column;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::plan) enum Role {
    /// A scan, VALUES or a lookup join.
    ReadsTable,
    /// An assigner of watermarks, or of mini-batches by them. Only Flink's own emits a watermark after
    /// the very rows that it does in a stock job, and can tell back pressure from an idle source.
    TimesRows,
    Sink {
        materializes: bool,
        /// Whether Flink has planned to give it updates with no `-U`.
        takes_upserts: bool,
    },
    /// It has one input, which is no exchange.
    Exchange,
    /// A phase of an aggregate that gives Flink's accumulators.
    EarlyPhase,
    Other,
}

pub(in crate::plan) struct Planned {
    pub role: Role,
    /// That of its table, or else of its type.
    pub name: String,
    /// Its columns. Empty if their types cannot be read.
    pub fields: Vec<(String, SqlType)>,
    /// None if it cannot be known for sure.
    pub changelog: Option<Changelog>,
    /// The places of an upsert key, or of a sink's primary key. Empty if none is known.
    pub key: Vec<usize>,
}

impl Planned {
    pub fn of_nodes(plan: &CompiledPlan, settings: &Settings) -> Vec<Self> {
        let mut all: Vec<Self> = Vec::new();
        for node in &plan.nodes {
            let inputs = Vec::from_iter(node.inputs.iter().map(|&input| &all[input]));
            all.push(Self::of(node, &inputs, plan.version, settings));
        }
        all
    }

    fn of(node: &CompiledNode, inputs: &[&Self], version: (u32, u32), settings: &Settings) -> Self {
        let output = SqlType::from_json(node.field("outputType"));
        let mut planned = Self {
            role: role(node, inputs, version),
            name: family(node).to_owned(),
            fields: output.map_or(Vec::new(), |row| row.fields().to_vec()),
            changelog: changelog(node, inputs, settings),
            key: upsert_key(node, inputs).unwrap_or_default(),
        };
        let holder = if node.is_sink() { "dynamicTableSink" } else { "scanTableSource" };
        if let Ok(described) = CatalogTable::deserialize(&node.field(holder)["table"])
            && let Ok(table) = described.with_columns(&[])
        {
            let names = match node.is_sink() {
                false => planned.fields.iter().map(|(name, _)| name.as_str()).collect(),
                true => described.physical_names(),
            };
            planned.key = described.key_among(&names);
            planned.changelog = settings.changelog(&table).ok();
            planned.name = table.name;
        }
        if planned.key.iter().any(|&place| place >= planned.fields.len()) {
            planned.key.clear();
        }
        planned
    }

    /// Its output, under the names of `columns`.
    pub fn stream(&self, columns: Vec<Column>) -> Stream {
        let changelog = self.changelog.unwrap_or(Changelog::Append);
        let key = Vec::from_iter(self.key.iter().map(|&place| columns[place].name.clone()));
        let has_key = changelog != Changelog::Append && !key.is_empty();
        Stream { columns, changelog, upsert_keys: Vec::from_iter(has_key.then_some(key)) }
    }

    /// Why its rows cannot go from one engine to the other.
    pub fn obstacle(&self) -> Option<String> {
        if self.role == Role::EarlyPhase {
            return Some("the phases of an aggregate cannot be parted".into());
        }
        if self.fields.is_empty() {
            return Some("rows with no columns of known types cannot cross".into());
        }
        if let Some((name, sql_type)) = self.fields.iter().find(|(_, it)| !can_cross(it)) {
            return Some(format!(
                "the column '{name}' has the type {sql_type}, which cannot cross"
            ));
        }
        let unknown = || "the kinds of change of the rows that would cross are not known".into();
        self.changelog.is_none().then(unknown)
    }
}

fn can_cross(sql_type: &SqlType) -> bool {
    match &sql_type.kind {
        TypeKind::Null | TypeKind::Symbol | TypeKind::Other(_) => false,
        TypeKind::Row(fields) if fields.is_empty() => false,
        _ => sql_type.children().all(can_cross),
    }
}

/// A node's type without its version, as in `calc`.
pub(super) fn family(node: &CompiledNode) -> &str {
    node.short_type().rsplit_once('_').map_or("", |(family, _)| family)
}

fn role(node: &CompiledNode, inputs: &[&Planned], version: (u32, u32)) -> Role {
    match family(node) {
        _ if node.is_sink() => {
            let kinds = node.field("inputChangelogMode").as_array().map_or(&[][..], Vec::as_slice);
            let only_inserts = kinds == ["INSERT"];
            Role::Sink {
                materializes: node.field("requireUpsertMaterialize") == true
                    && (!only_inserts || version >= (2, 0)),
                takes_upserts: !only_inserts && kinds.iter().all(|kind| kind != "UPDATE_BEFORE"),
            }
        }
        _ if node.inputs.is_empty() => Role::ReadsTable,
        "lookup-join" => Role::ReadsTable,
        "watermark-assigner" => Role::TimesRows,
        "mini-batch-assigner" if node.field("miniBatchInterval")["mode"] == "RowTime" => {
            Role::TimesRows
        }
        "exchange" if matches!(inputs, [input] if input.role != Role::Exchange) => Role::Exchange,
        "local-group-aggregate" | "incremental-group-aggregate" | "local-window-aggregate" => {
            Role::EarlyPhase
        }
        _ => Role::Other,
    }
}

/// For all but scans. The rules are those of Flink's `FlinkChangelogModeInferenceProgram`.
fn changelog(node: &CompiledNode, inputs: &[&Planned], settings: &Settings) -> Option<Changelog> {
    use Changelog::{Append, Retract, Upsert};
    let flag = |name| node.field(name).as_bool();
    let own = || Some(if flag("generateUpdateBefore")? { Retract } else { Upsert });
    let all = inputs.iter().map(|input| input.changelog).collect::<Option<Vec<_>>>();
    let mixed = all.map(Changelog::of_all);
    let fires_again = ["early", "late"].iter().any(|when| {
        let option = settings.option(&format!("table.exec.emit.{when}-fire.enabled"));
        option.is_some_and(|value| !value.trim().eq_ignore_ascii_case("false"))
    });
    match node.short_type().strip_suffix("_1")? {
        "group-window-aggregate" if fires_again => None,
        "values"
        | "match"
        | "sort"
        | "temporal-sort"
        | "interval-join"
        | "window-join"
        | "window-aggregate"
        | "global-window-aggregate"
        | "group-window-aggregate"
        | "window-rank"
        | "window-deduplicate" => Some(Append),
        "over-aggregate" => is_ordered_by_time(node, inputs.first()?).then_some(Append),
        "limit" if mixed? == Append => Some(Append),
        "deduplicate" if flag("outputInsertOnly") == Some(true) => Some(Append),
        "deduplicate" if !flag("keepLastRow")? && !flag("isRowtime")? => Some(Append),
        "group-aggregate"
        | "global-group-aggregate"
        | "changelog-normalize"
        | "deduplicate"
        | "rank"
        | "sort-limit"
        | "limit" => own(),
        "drop-update-before" => Some(if mixed? == Append { Append } else { Upsert }),
        "join" => match node.field("joinSpec")["joinType"].as_str()? {
            "INNER" | "SEMI" => mixed,
            _ => Some(Changelog::of_all([mixed?, Retract])),
        },
        "temporal-join" => inputs.first()?.changelog,
        "calc"
        | "async-calc"
        | "python-calc"
        | "correlate"
        | "async-correlate"
        | "python-correlate"
        | "lookup-join"
        | "exchange"
        | "expand"
        | "union"
        | "mini-batch-assigner"
        | "watermark-assigner"
        | "window-table-function" => mixed,
        _ => None,
    }
}

fn is_ordered_by_time(over: &CompiledNode, input: &Planned) -> bool {
    let place = &over.field("overSpec")["groups"][0]["orderBy"]["fields"][0]["index"];
    let field = usize::deserialize(place).ok().and_then(|place| input.fields.get(place));
    field.is_some_and(|(_, sql_type)| sql_type.time_attribute.is_some())
}

/// Only a key that surely holds. With none, the check takes Flink's word for the keys that it claims.
fn upsert_key(node: &CompiledNode, inputs: &[&Planned]) -> Option<Vec<usize>> {
    match node.short_type().strip_suffix("_1")? {
        "group-aggregate" | "global-group-aggregate" => {
            Some((0..node.field("grouping").as_array()?.len()).collect())
        }
        "changelog-normalize" | "deduplicate" => Vec::deserialize(node.field("uniqueKeys")).ok(),
        "drop-update-before" | "mini-batch-assigner" | "watermark-assigner" => {
            Some(inputs.first()?.key.clone())
        }
        "calc" => {
            let projection = Vec::<Expression>::deserialize(node.field("projection")).ok()?;
            let place =
                |&from: &usize| projection.iter().position(|it| plain_column(it) == Some(from));
            inputs.first()?.key.iter().map(place).collect()
        }
        _ => None,
    }
}
