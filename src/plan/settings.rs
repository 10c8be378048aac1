//! What the host knows and a compiled plan lacks: the time zone, the options and the sources' changelogs.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;

use super::job::{Changelog, Job, Table};
use super::json;
use crate::error::{Error, Result};
use crate::function;

pub(super) const TIME_ZONE: &str = "table.local-time-zone";
const LEGACY_CAST: &str = "table.exec.legacy-cast-behaviour";

/// The JSON of the settings.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Given {
    /// Flink's `table.local-time-zone`, which is required here or among the `options`.
    time_zone: Option<String>,
    /// Those under which the plan was compiled, by Flink's names.
    #[serde(default)]
    options: BTreeMap<String, String>,
    /// By a table's identifier or its last name.
    #[serde(default)]
    sources: BTreeMap<String, SourceSettings>,
    /// That of the tables that `sources` does not list. Without it, those are refused.
    default_changelog: Option<Changelog>,
    /// The names of the host's scalar functions.
    #[serde(default)]
    functions: Vec<String>,
    /// The names of those that may give another result for the same arguments.
    #[serde(default)]
    nondeterministic_functions: Vec<String>,
    placement: Option<PlacementSettings>,
}

/// Asks for a job inside Flink's own, in which a node that cannot run natively stays on Flink. Scans,
/// watermark assigners, `VALUES`, lookup joins and sinks always stay there, and an exchange runs wherever
/// its readers do.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PlacementSettings {
    /// The ids of nodes that ran on Flink before a restore. All that stayed in one job yield that job again.
    pub on_flink: HashSet<u64>,
    /// The ids of sinks whose materializer must stay on Flink.
    pub materializers_on_flink: HashSet<u64>,
    /// Whether nodes run natively even where that gains nothing.
    pub everything: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SourceSettings {
    changelog: Changelog,
}

pub(super) struct Settings {
    given: Given,
    pub expressions: function::Settings,
    /// For the nodes that state none of their own. 0 is for ever.
    pub state_ttl_ms: i64,
    /// 0 is never.
    pub idle_timeout_ms: i64,
}

impl Settings {
    pub fn read(text: &[u8]) -> Result<Self> {
        let given: Given = json::typed(json::read(text)?)?;
        let option = |name| given.options.get(name).map(String::as_str);
        let zone_option = option(TIME_ZONE).filter(|&zone| zone != "default");
        let time_zone = match (given.time_zone.as_deref(), zone_option) {
            (Some(zone), Some(other)) if zone != other => {
                Err(format!("time_zone is '{zone}', but the option {TIME_ZONE} is '{other}'"))
            }
            (Some(zone), _) | (_, Some(zone)) => Ok(zone.to_owned()),
            (None, None) => Err("time_zone is missing; the plan does not state it".into()),
        };
        let time_zone = time_zone.map_err(Error::invalid_argument)?;
        crate::time_zone::parse(&time_zone)?;
        let legacy_cast = choice(LEGACY_CAST, option(LEGACY_CAST), &["DISABLED", "ENABLED"])?;
        let duration =
            |name| option(name).map_or(Ok(0), milliseconds).map_err(|error| error.within(name));
        Ok(Self {
            expressions: function::Settings { time_zone, legacy_cast: legacy_cast == "ENABLED" },
            state_ttl_ms: duration("table.exec.state.ttl")?,
            idle_timeout_ms: duration("table.exec.source.idle-timeout")?,
            given,
        })
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.given.options.get(name).map(String::as_str)
    }

    /// The host's functions, and whether each is deterministic.
    pub fn functions(&self) -> BTreeMap<String, bool> {
        let all = self.given.functions.iter().map(|name| (name.clone(), true));
        let varying = self.given.nondeterministic_functions.iter();
        all.chain(varying.map(|name| (name.clone(), false))).collect()
    }

    pub fn placement(&self) -> Option<&PlacementSettings> {
        self.given.placement.as_ref()
    }

    pub fn changelog(&self, table: &Table) -> Result<Changelog> {
        let listed = names_of(table).iter().find_map(|name| self.given.sources.get(name));
        listed.map(|source| source.changelog).or(self.given.default_changelog).ok_or_else(|| {
            Error::invalid_argument(format!(
                "the settings do not give the changelog of the source '{}'",
                table.name
            ))
        })
    }

    /// A source whose name is misspelt would get the default changelog in silence.
    pub fn check_source_names(&self, job: &Job) -> Result<()> {
        let lookups = job.lookups.iter().map(|lookup| &lookup.table);
        let tables = job.sources.iter().map(|source| &source.table).chain(lookups);
        let known: HashSet<_> = tables.flat_map(names_of).collect();
        match self.given.sources.keys().find(|name| !known.contains(*name)) {
            Some(name) if self.given.default_changelog.is_some() => {
                Err(Error::invalid_argument(format!(
                    "the settings give the changelog of '{name}', which the plan does not read"
                )))
            }
            _ => Ok(()),
        }
    }
}

/// The names by which the settings may list a table, from the most exact on.
fn names_of(table: &Table) -> [String; 3] {
    [table.identifier.clone(), table.identifier.replace('`', ""), table.name.clone()]
}

/// Which of `choices` an option's value is, in any case. The first is the default.
pub(super) fn choice(
    name: &str,
    value: Option<&str>,
    choices: &[&'static str],
) -> Result<&'static str> {
    let value = value.unwrap_or(choices[0]).trim();
    choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(value)).ok_or_else(|| {
        let choices = choices.join(" or ");
        Error::invalid_argument(format!("the option {name} must be {choices}, but is '{value}'"))
    })
}

/// Reads a duration as Flink's options and hints have it, such as `90 s`, `1d` or `PT1H`.
pub(super) fn milliseconds(text: &str) -> Result<i64> {
    let text = text.trim();
    if text.starts_with('P') {
        return iso_milliseconds(text);
    }
    let (number, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let factor = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "ms" | "milli" | "millis" | "millisecond" | "milliseconds" => Some(1),
        "s" | "sec" | "secs" | "second" | "seconds" => Some(1000),
        "m" | "min" | "minute" | "minutes" => Some(60_000),
        "h" | "hour" | "hours" => Some(3_600_000),
        "d" | "day" | "days" => Some(86_400_000),
        _ => None,
    };
    let product = factor.and_then(|factor| number.parse::<i64>().ok()?.checked_mul(factor));
    product.ok_or_else(|| no_duration(text))
}

/// Reads a duration as Java writes it, which gives each part of a negative one a sign.
pub(super) fn iso_milliseconds(text: &str) -> Result<i64> {
    let length = text.replace('-', "").parse::<jiff::SignedDuration>().ok();
    let length = length.and_then(|length| i64::try_from(length.as_millis()).ok());
    length.map(|ms| if text.contains('-') { -ms } else { ms }).ok_or_else(|| no_duration(text))
}

fn no_duration(text: &str) -> Error {
    Error::invalid_argument(format!("'{text}' is no duration that can be read"))
}
