//! The fields that every node may have: its options, its TTLs, and how its inputs are spread.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::Translator;
use super::operator::Distribution;
use crate::error::{Error, Result};
use crate::plan::{json, settings};

/// The options that a node may state. Those that no translation reads change only Flink's speed, or
/// were spent when it planned.
const NODE_OPTIONS: &[&str] = &[
    settings::TIME_ZONE,
    "table.exec.mini-batch.enabled",
    "table.exec.mini-batch.size",
    "table.exec.rank.topn-cache-size",
    "table.exec.deduplicate.insert-update-after-sensitive-enabled",
    "table.exec.deduplicate.mini-batch.compact-changes-enabled",
    "table.exec.sink.keyed-shuffle",
    "table.exec.sink.not-null-enforcer",
    "table.exec.sink.rowtime-inserter",
    "table.exec.sink.type-length-enforcer",
    "table.exec.sink.upsert-materialize",
];

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Common {
    configuration: BTreeMap<String, String>,
    pub input_properties: Vec<InputProperty>,
    state: Option<Vec<StateMetadata>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct InputProperty {
    pub required_distribution: Distribution,
    #[serde(rename = "damBehavior")]
    _dam_behavior: IgnoredAny,
    #[serde(rename = "priority")]
    _priority: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StateMetadata {
    index: usize,
    ttl: String,
    #[serde(rename = "name")]
    _name: IgnoredAny,
}

impl Common {
    /// Leaves the fields of the node's own type.
    pub fn take_from(fields: &mut Map<String, Value>) -> Result<Self> {
        fields.remove("description");
        let names = ["configuration", "inputProperties", "state"];
        let taken = Map::from_iter(names.iter().filter_map(|name| fields.remove_entry(*name)));
        let common: Self = json::typed(taken.into())?;
        match common.configuration.keys().find(|option| !NODE_OPTIONS.contains(&option.as_str())) {
            Some(option) => Err(Error::unsupported(format!("it has the unknown option {option}"))),
            None => Ok(common),
        }
    }
}

impl Translator<'_> {
    /// As in Flink, what the node states comes before the host's options.
    pub(super) fn option(&self, name: &str) -> Option<&str> {
        let stated = self.node.common.configuration.get(name);
        stated.map(String::as_str).or_else(|| self.settings.option(name))
    }

    pub(super) fn choice(&self, name: &str, choices: &[&'static str]) -> Result<&'static str> {
        settings::choice(name, self.option(name), choices)
    }

    pub(super) fn is_on(&self, name: &str) -> Result<bool> {
        Ok(self.choice(name, &["false", "true"])? == "true")
    }

    pub(super) fn has_mini_batches(&self) -> Result<bool> {
        self.is_on("table.exec.mini-batch.enabled")
    }

    /// The TTL of the node's state for its input `index`, or none for ever.
    pub(super) fn ttl_ms(&self, index: usize) -> Result<Option<i64>> {
        let stated = self.node.common.state.iter().flatten().find(|state| state.index == index);
        let ttl =
            stated.map_or(Ok(self.settings.state_ttl_ms), |it| settings::milliseconds(&it.ttl));
        Ok(Some(ttl?).filter(|&ttl| ttl != 0))
    }
}
