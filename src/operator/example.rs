//! The example of docs/architecture.md, which only tests are built with.
//!
//! An operator with timers also implements `on_timers`, as `join/window.rs` does. One without keys
//! implements `Logic` instead, as `partition.rs` does. Setting `plan.state.ttl_ms` and calling
//! `key.renew()` add expiry.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use serde::{Deserialize, Serialize};

use super::Operator;
use super::description::{Changelog, Description, InputDescription};
use super::keyed::{Plan, Rule, Step};
use super::logic::Built;
use super::output::Flow;
use super::spec::{Setup, Spec};
use super::split::Split;
use crate::changelog::ChangelogBatch;
use crate::element::{StreamElement, StreamRecord};
use crate::error::Result;
use crate::kind::{Kinds, RowKind};
use crate::state::{Columns, Pick, RowState};

/// Passes on each row that differs from the last one of its key.
#[derive(Deserialize, Serialize)]
pub(super) struct DropRepeatsSpec {
    key_columns: Vec<String>,
}

impl Spec for DropRepeatsSpec {
    fn build(&self, setup: &Setup) -> Result<Built> {
        let keys = setup.columns(0, "key_columns", &self.key_columns)?;
        let mut plan = Plan::new(setup, &[&keys])?;
        // The output has the input's columns: those of the key, and the payload.
        let Split { payload, .. } = Split::new(&mut plan, &[]);
        let last = plan.state.row("the last row", &payload);
        let input = InputDescription::keyed(&keys, [], Changelog::Append);
        plan.build(DropRepeats { payload, last }, Description::passing_on(input, &setup.inputs[0]))
    }
}

struct DropRepeats {
    payload: Columns,
    last: RowState,
}

impl Rule for DropRepeats {
    fn on_rows(&mut self, step: Step) -> Flow {
        step.each_row(|row, mut key, out, _| {
            if key.row(self.last) != Some(row.get(&self.payload)) {
                key.set_row(self.last, row.get(&self.payload));
                out.push(RowKind::Insert, [Pick::input(row.index); 2]);
            }
            Ok(())
        })
    }
}

#[test]
fn the_example_drops_repeats_across_a_restore() {
    let rows = |keys: &[i64], values: &[i64]| {
        let column = |values: &[i64]| Arc::new(Int64Array::from(values.to_vec())) as ArrayRef;
        RecordBatch::try_from_iter([("k", column(keys)), ("v", column(values))]).unwrap()
    };
    let record =
        |rows| StreamRecord::new("", ChangelogBatch::new(rows, Kinds::AppendOnly).unwrap());
    let spec = r#"{"operator": "drop_repeats", "key_columns": ["k"]}"#;
    let [mut first, mut second] =
        [(); 2].map(|()| Operator::new(spec, &[rows(&[], &[]).schema()]).unwrap());
    first.push(0, &record(rows(&[1], &[5]))).unwrap();
    while first.pull().unwrap().is_some() {}
    second.restore(0, 127, &first.snapshot(0, 127).unwrap()).unwrap();
    second.push(0, &record(rows(&[1, 2, 1, 1], &[5, 5, 6, 6]))).unwrap();
    let Some(StreamElement::Record(output)) = second.pull().unwrap() else { panic!("no output") };
    assert_eq!(*output.value(), rows(&[2, 1], &[5, 6]));
}
