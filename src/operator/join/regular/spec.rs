//! Reads a join's spec, and works out its state, its output and what it tells a planner.

use serde::{Deserialize, Serialize};

use super::Join;
use super::side::{Side, SideSpec};
use crate::error::{Error, Result};
use crate::operator::description::{Changelog, Description, InputChangelog, InputDescription};
use crate::operator::effect::Effect;
use crate::operator::join::pairs::Pairs;
use crate::operator::join::{JoinType, LEFT, NullSafe, RIGHT, other_side};
use crate::operator::keyed::{KeyOrder, Plan};
use crate::operator::logic::Built;
use crate::operator::spec::{Setup, Spec, ttl_ms};

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(in crate::operator) struct JoinSpec {
    #[serde(default)]
    join_type: JoinType,
    left_key_columns: Vec<String>,
    right_key_columns: Vec<String>,
    #[serde(default)]
    null_safe: NullSafe,
    #[serde(default)]
    left_unique_key: Vec<String>,
    #[serde(default)]
    right_unique_key: Vec<String>,
    #[serde(default)]
    left_input_changelog: InputChangelog,
    #[serde(default)]
    right_input_changelog: InputChangelog,
    /// Whether left rows only look their matches up, and are not kept.
    #[serde(default)]
    lookup: bool,
    left_state_ttl_ms: Option<i64>,
    right_state_ttl_ms: Option<i64>,
}

/// The columns that a join's spec names, for each side.
struct SideColumns {
    keys: [Vec<usize>; 2],
    /// Empty for none.
    unique_keys: [Vec<usize>; 2],
}

impl JoinSpec {
    /// Nothing could take back the output of a left row that is not kept.
    fn check_lookup(&self) -> Result<()> {
        let cause = if !self.lookup {
            return Ok(());
        } else if !matches!(self.join_type, JoinType::Inner | JoinType::Left) {
            "a lookup must be an INNER or a LEFT join"
        } else if self.left_input_changelog != InputChangelog::Append {
            "a lookup needs the left_input_changelog \"append\""
        } else if !self.left_unique_key.is_empty() || self.left_state_ttl_ms.is_some() {
            "a lookup keeps no left rows, and so takes no left_unique_key or left_state_ttl_ms"
        } else {
            return Ok(());
        };
        Err(Error::invalid_argument(cause))
    }
}

impl Spec for JoinSpec {
    const INPUTS: usize = 2;

    fn build(&self, setup: &Setup) -> Result<Built> {
        let (join_type, keys) =
            (self.join_type, setup.join_keys(&self.left_key_columns, &self.right_key_columns)?);
        let mut plan = Plan::new(setup, &[&keys[LEFT], &keys[RIGHT]])?;
        plan.options.key_order = KeyOrder::FreeAmongInserts;
        plan.state.only_retractions_empty_keys = true;
        let strict_nulls = self.null_safe.strict_nulls(&plan.key(LEFT))?;
        let unique_keys = [
            setup.columns(LEFT, "left_unique_key", &self.left_unique_key)?,
            setup.columns(RIGHT, "right_unique_key", &self.right_unique_key)?,
        ];
        let ttls = [
            ttl_ms("left_state_ttl_ms", self.left_state_ttl_ms)?,
            ttl_ms("right_state_ttl_ms", self.right_state_ttl_ms)?,
        ];
        self.check_lookup()?;
        let changelogs = [self.left_input_changelog, self.right_input_changelog];
        let pairs = Pairs::new(&mut plan, join_type, [&unique_keys[LEFT], &unique_keys[RIGHT]])?;
        let sides = [LEFT, RIGHT].map(|side| {
            let spec = SideSpec {
                has_unique_key: !unique_keys[side].is_empty(),
                is_append_only: changelogs[side] == InputChangelog::Append,
                keeps_rows: side == RIGHT || !self.lookup,
                ttl_ms: ttls[side],
            };
            Side::new(&mut plan, join_type, &pairs, side, spec)
        });
        let summary = join_type.emits_left_alone().then(|| plan.state.values.add("summary"));
        let rule = Join { join_type, pairs, sides, strict_nulls, summary, versions: None };
        let description = SideColumns { keys, unique_keys }.describe(setup, &rule);
        plan.build(rule, description)
    }

    fn effect(&self) -> Effect {
        let key_claims = ["left_unique_key", "right_unique_key"].map(|field| Some(field.into()));
        Effect { holds_rows: [!self.lookup, true], key_claims, ..self.join_type.effect() }
    }
}

impl SideColumns {
    fn describe(&self, setup: &Setup, join: &Join) -> Description {
        let changelogs = [LEFT, RIGHT].map(|side| match self.takes_upserts(side) {
            _ if join.sides[side].spec.is_append_only => Changelog::Append,
            true => Changelog::Upsert,
            false => Changelog::Retract,
        });
        let input = |side: usize| {
            let (changelog, unique_key) = (changelogs[side], &self.unique_keys[side]);
            InputDescription {
                upsert_key: (changelog == Changelog::Upsert).then(|| unique_key.clone()),
                ..InputDescription::keyed(&self.keys[side], unique_key.iter().copied(), changelog)
            }
        };
        let retracts_upserts = changelogs.contains(&Changelog::Upsert) && !join.passes_upserts_on();
        let follows_inputs =
            matches!(join.join_type, JoinType::Inner | JoinType::Semi) && !retracts_upserts;
        Description {
            inputs: vec![input(LEFT), input(RIGHT)],
            changelog: match follows_inputs {
                _ if !join.sides[LEFT].spec.keeps_rows => Changelog::Append,
                true => Changelog::Input,
                false => Changelog::Retract,
            },
            unique_key: self.output_key(join, setup.inputs[LEFT].fields().len()),
            origins: Pairs::origins(setup, join.join_type),
        }
    }

    /// Whether no update of a row can move it to another join key.
    fn takes_upserts(&self, side: usize) -> bool {
        let mut unique_key = self.unique_keys[side].clone();
        unique_key.sort_unstable();
        !unique_key.is_empty()
            && self.keys[side].iter().all(|column| unique_key.binary_search(column).is_ok())
    }

    fn output_key(&self, join: &Join, left_width: usize) -> Option<Vec<usize>> {
        let key_of = |side: usize| {
            self.unique_keys[side].iter().map(move |column| side * left_width + column)
        };
        // A side's own key is enough if each of its rows is in at most one output row, and no other is.
        let is_enough = |side: usize| {
            let other = other_side(side);
            join.sides[other].unique_columns == Some(0) && !join.join_type.is_outer(other)
        };
        match join.join_type {
            JoinType::Semi | JoinType::Anti => {
                join.sides[LEFT].is_unique().then(|| key_of(LEFT).collect())
            }
            // Two padded rows could have the same nulls for a key.
            JoinType::Full => None,
            _ if !join.sides.iter().all(Side::is_unique) => None,
            _ if is_enough(LEFT) => Some(key_of(LEFT).collect()),
            _ if is_enough(RIGHT) => Some(key_of(RIGHT).collect()),
            _ => Some(key_of(LEFT).chain(key_of(RIGHT)).collect()),
        }
    }
}
